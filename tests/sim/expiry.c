/* Times to live between nodes whose clocks differ: never late, and early by no more than about a
 * round trip. */
#include <inttypes.h>

#include "world.h"

#define THIRD "10.0.0.3:7000"
#define MESSAGES_MAX 400

/* An endpoint that notes when it ran each type, or forwards it if it has a `next`. */
struct clerk {
	struct rpost_ref ref;
	struct rpost_ref next;
	bool holds;
};

static struct scene {
	struct rpost_sim *world;
	struct rpost_node *server;
	struct rpost_node *client;
	struct witness server_saw;
	struct witness client_saw;
	struct clerk clerk;
	struct rpost_ref ref;
	uint32_t sent;
	uint32_t handled;
	uint64_t ran_ns[MESSAGES_MAX]; /* 0 if it never did */
} scene;

static int note_run(struct rpost_endpoint *self, const struct rpost_message *message)
{
	const struct clerk *clerk = rpost_state(self);

	if (clerk->holds)
		return rpost_hold(message, RPOST_FOREVER);
	if (clerk->next.mailbox)
		return rpost_forward(message, clerk->next);
	scene.ran_ns[message->type % MESSAGES_MAX] = rpost_sim_now(scene.world);
	scene.handled++;
	return message->is_ask ? rpost_reply(message, NULL, 0) : 0;
}

static void clerk_spawn(struct rpost_node *node, uint32_t core, struct clerk *clerk)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	options.state = clerk;
	options.core = core;
	options.on_message = note_run;
	cr_assert_eq(rpost_spawn(node, "clerk", &options, &clerk->ref, NULL), 0);
}

static void run(uint64_t duration_ns)
{
	rpost_sim_run(scene.world, duration_ns);
}

static void let_go(struct clerk *clerk)
{
	clerk->holds = false;
	rpost_retry_held(clerk->ref);
}

static void open_seeded(uint64_t seed)
{
	scene = (struct scene){ .world = world_open(seed) };
	scene.server =
		world_add(scene.world, SERVER, 1, &scene.server_saw, SETTINGS("shared_cores", "2"));
	scene.client = world_add(scene.world, CLIENT, 1, &scene.client_saw, NULL);
	clerk_spawn(scene.server, 2, &scene.clerk);
	scene.ref = world_connect(scene.world, scene.client, AT(SERVER, "clerk"));
}

static void open_scene(void)
{
	open_seeded(1);
}

static void close_scene(void)
{
	rpost_sim_close(scene.world);
}

TestSuite(expiry, .init = open_scene, .fini = close_scene);

static int try_send(size_t size, uint64_t ttl, struct rpost_future **future)
{
	struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;

	envelope.to = scene.ref;
	envelope.type = scene.sent;
	envelope.data = pattern();
	envelope.size = size;
	envelope.ttl_ns = ttl;
	envelope.timeout_ns = RPOST_FOREVER;
	envelope.future = future;
	int status = rpost_send(&envelope);

	scene.sent += status == 0;
	return status;
}

/* Returns the message's type. */
static uint32_t tell(size_t size, uint64_t ttl)
{
	cr_assert_eq(try_send(size, ttl, NULL), 0);
	return scene.sent - 1;
}

static struct rpost_future *ask(uint64_t ttl)
{
	struct rpost_future *future;

	cr_assert_eq(try_send(8, ttl, &future), 0);
	return future;
}

static void expect_never_ran(struct rpost_future *future)
{
	const struct rpost_result *result = result_of(future);

	cr_assert_not_null(result, "the ask never ended");
	cr_assert_eq(result->status, -ETIMEDOUT, "the status is %d", result->status);
	cr_assert_not(result->may_have_run);
	rpost_future_release(future);
}

static uint32_t dead_letters(void)
{
	return scene.server_saw.dead_letters + scene.client_saw.dead_letters;
}

/* Lets everything arrive. All but `expired` messages must have run. */
static void expect_expired(uint32_t expired)
{
	run(2 * SECOND);
	cr_assert_eq(dead_letters(), expired, "%u dead letters", dead_letters());
	cr_assert_eq(scene.handled, scene.sent - expired);
	cr_assert(!scene.server_saw.dead_letters || scene.server_saw.dead_reason == -ETIMEDOUT);
	cr_assert(!scene.client_saw.dead_letters || scene.client_saw.dead_reason == -ETIMEDOUT);
	cr_assert_eq(scene.server_saw.peers_lost + scene.client_saw.peers_lost, 0);
}

Test(expiry, runs_out_while_waiting_for_credit)
{
	struct rpost_future *flush;

	scene.clerk.holds = true;
	for (int i = 0; i < 30; i++)
		tell(20000, 0);
	struct rpost_future *brief = ask(10 * MILLISECOND);
	uint32_t large = tell(100000, 10 * MILLISECOND);
	uint32_t lasting = tell(8, SECOND);

	cr_assert_eq(rpost_flush_future(scene.ref, 0, &flush), 0);
	run(900 * MILLISECOND);
	cr_assert_null(rpost_future_poll(flush), "nothing waited for credit");
	let_go(&scene.clerk);
	expect_never_ran(brief);
	cr_assert_eq(world_finish(scene.world, flush), 0);
	expect_expired(2);
	cr_assert_eq(scene.ran_ns[large], 0);
	cr_assert_neq(scene.ran_ns[lasting], 0);
}

Test(expiry, runs_out_while_being_resent_across_a_partition)
{
	cr_assert_eq(world_finish(scene.world, ask(SECOND)), 0);
	rpost_sim_partition(scene.world, scene.server, NULL, true);
	struct rpost_future *brief = ask(100 * MILLISECOND);

	tell(5000, 400 * MILLISECOND);
	uint32_t lasting = tell(8, 2 * SECOND);

	run(500 * MILLISECOND);
	cr_assert_neq(world_count(scene.world).partitioned, 0);
	cr_assert_neq(counters_of(scene.client).packets_resent, 0);
	rpost_sim_partition(scene.world, scene.server, NULL, false);
	expect_never_ran(brief);
	expect_expired(2);
	cr_assert_neq(scene.ran_ns[lasting], 0);
}

Test(expiry, runs_out_between_the_fragments_of_a_large_message)
{
	uint64_t before = world_count(scene.world).delivered;

	tell(8 * MIB, 100 * MILLISECOND);
	run(200 * MICROSECOND);
	cr_assert_gt(world_count(scene.world).delivered - before, 50, "the message has not begun");
	cr_assert_eq(scene.handled, 0);
	rpost_sim_partition(scene.world, scene.server, NULL, true);
	run(200 * MILLISECOND);
	rpost_sim_partition(scene.world, scene.server, NULL, false);
	uint32_t next = tell(8 * MIB, 2 * SECOND);

	expect_expired(1);
	cr_assert_neq(scene.ran_ns[next], 0);
}

Test(expiry, runs_out_on_a_slow_wire)
{
	cr_assert_eq(world_finish(scene.world, ask(SECOND)), 0);
	world_set_faults(scene.world, (struct rpost_sim_faults){ .delay_ns = 50 * MILLISECOND });
	uint64_t sent_ns = rpost_sim_now(scene.world);

	tell(8, 49 * MILLISECOND);
	uint32_t lasting = tell(8, 300 * MILLISECOND);

	expect_expired(1);
	cr_assert_geq(scene.ran_ns[lasting], sent_ns + 50 * MILLISECOND);
}

Test(expiry, runs_out_while_either_node_is_paused)
{
	struct rpost_node *nodes[] = { scene.server, scene.client };

	for (uint32_t i = 0; i < count_of(nodes); i++) {
		cr_assert_eq(world_finish(scene.world, ask(SECOND)), 0);
		rpost_sim_pause(scene.world, nodes[i], RPOST_SIM_EVERY_CORE, SECOND);
		expect_never_ran(ask(990 * MILLISECOND));
		expect_expired(i + 1);
	}
}

static void expect_limit_in_the_inbox(uint64_t margin_ns)
{
	scene.clerk.holds = true;
	tell(8, 0);
	uint32_t brief = tell(8, 100 * MILLISECOND - 1);
	uint32_t lasting = tell(8, 100 * MILLISECOND + margin_ns);

	run(100 * MILLISECOND);
	let_go(&scene.clerk);
	expect_expired(1);
	cr_assert_eq(scene.server_saw.dead_letters, 1);
	cr_assert_eq(scene.ran_ns[brief], 0);
	cr_assert_neq(scene.ran_ns[lasting], 0);
}

Test(expiry, runs_out_in_a_remote_inbox_on_time)
{
	expect_limit_in_the_inbox(200 * MICROSECOND);
}

Test(expiry, runs_out_in_a_local_inbox_on_time_after_a_long_sleep)
{
	run(60 * SECOND + 123 * MILLISECOND);
	scene.ref = scene.clerk.ref;
	expect_limit_in_the_inbox(10 * MICROSECOND);
}

static void expect_a_millisecond_suffices(void)
{
	int status = world_finish(scene.world, ask(MILLISECOND));

	cr_assert_eq(status, 0, "the status is %d", status);
}

Test(expiry, does_not_come_early_on_a_new_link_or_after_a_long_idle_time)
{
	expect_a_millisecond_suffices();
	for (uint64_t idle_ns = MILLISECOND; idle_ns < 2000 * SECOND; idle_ns *= 7) {
		run(idle_ns);
		expect_a_millisecond_suffices();
	}
}

Test(expiry, does_not_come_early_after_a_pause_of_either_node)
{
	for (uint32_t i = 0; i < 6; i++) {
		/* Packets are on their way as the pause begins, and wait it out. */
		tell(8, 0);
		run(i / 2 * DELAY_NS + 2 * MICROSECOND);
		rpost_sim_pause(scene.world, i % 2 ? scene.client : scene.server,
				RPOST_SIM_EVERY_CORE, 2 * SECOND);
		run(2 * SECOND);
		expect_a_millisecond_suffices();
	}
}

Test(expiry, does_not_come_early_after_a_partition_has_healed)
{
	expect_a_millisecond_suffices();
	rpost_sim_partition(scene.world, scene.server, NULL, true);
	run(2 * SECOND);
	cr_assert_neq(world_count(scene.world).partitioned, 0);
	rpost_sim_partition(scene.world, scene.server, NULL, false);
	expect_a_millisecond_suffices();
}

Test(expiry, does_not_come_early_for_a_ref_that_must_dial_first)
{
	struct rpost_packed_ref packed;

	cr_assert_eq(rpost_ref_pack(scene.clerk.ref, &packed), 0);
	cr_assert_eq(
		rpost_ref_unpack(world_add(scene.world, THIRD, 1, NULL, NULL), &packed, &scene.ref),
		0);
	expect_a_millisecond_suffices();
}

Test(expiry, forwarding_neither_renews_nor_shortens_it)
{
	struct witness third_saw = { 0 };
	struct rpost_node *third = world_add(scene.world, THIRD, 1, &third_saw, NULL);
	struct clerk last = { .holds = true };

	clerk_spawn(third, 1, &last);
	scene.clerk.next = world_connect(scene.world, scene.server, AT(THIRD, "clerk"));
	scene.clerk.holds = true;
	tell(8, 0);
	struct rpost_future *brief = ask(119 * MILLISECOND);
	struct rpost_future *lasting = ask(121 * MILLISECOND);

	run(60 * MILLISECOND);
	let_go(&scene.clerk);
	run(60 * MILLISECOND);
	let_go(&last);
	expect_never_ran(brief);
	cr_assert_eq(world_finish(scene.world, lasting), 0);
	cr_assert_eq(third_saw.dead_letters, 1);
	rpost_sim_kill(scene.world, third);
}

static void send_through_faults(uint64_t seed, uint64_t deadlines_ns[MESSAGES_MAX])
{
	struct sim_random random = { seed };

	world_set_faults(scene.world, (struct rpost_sim_faults){ .loss = 0.1,
								 .duplication = 0.05,
								 .reordering = 0.1,
								 .delay_ns = DELAY_NS,
								 .jitter_ns = 100 * MICROSECOND,
								 .holdback_ns = 2 * MILLISECOND });
	while (scene.sent < MESSAGES_MAX) {
		uint64_t ttl = scene.sent % 4 ? 1 + sim_random_below(&random, 3 * MILLISECOND)
					      : 2 * SECOND;

		deadlines_ns[scene.sent] = rpost_sim_now(scene.world) + ttl;
		int status = try_send(sim_random_below(&random, 4000), ttl, NULL);

		cr_assert(status == 0 || status == -EAGAIN);
		if (sim_random_chance(&random, 0.02))
			rpost_sim_pause(scene.world, scene.sent % 3 ? scene.server : scene.client,
					1 + (uint32_t)sim_random_below(&random, 2), MILLISECOND);
		run(sim_random_below(&random, 200 * MICROSECOND));
	}
	run(2 * SECOND);
}

Test(expiry, nothing_runs_late_and_nothing_is_lost_on_a_faulty_network)
{
	struct seeds seeds = seeds_to_run(30);
	uint64_t deadlines_ns[MESSAGES_MAX] = { 0 };

	for (uint64_t seed = seeds.first; seed < seeds.end; seed++) {
		close_scene();
		open_seeded(seed);
		send_through_faults(seed, deadlines_ns);
		for (uint32_t type = 0; type < MESSAGES_MAX; type++) {
			uint64_t ran_ns = scene.ran_ns[type];

			if (ran_ns > deadlines_ns[type] || (ran_ns == 0 && type % 4 == 0))
				cr_assert_fail("RINGPOST_SEED=%" PRIu64 ": message %u %s", seed,
					       type, ran_ns ? "ran late" : "never ran");
		}
		cr_assert_eq(scene.handled + dead_letters(), MESSAGES_MAX, "RINGPOST_SEED=%" PRIu64,
			     seed);
		cr_assert(world_count(scene.world).lost > 0 && dead_letters() > 0,
			  "the faults never fired");
	}
}
