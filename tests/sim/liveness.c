/* The margins of the liveness time, and links that are stuck while their peering is heard. */
#include <arpa/inet.h>

#include "link/wire.h"
#include "pair.h"

#define LIVENESS_NS (3 * SECOND)
#define ROUND_TRIP_NS (4 * DELAY_NS)
#define SURVIVED_NS (LIVENESS_NS / 32 * 31 - 2 * ROUND_TRIP_NS)
#define PHASES 24

/* The link that carries the messages is not the one between the two first cores. */
static void open_pair(uint64_t seed)
{
	pair_open(seed, 3, "3");
	cr_assert_eq(world_ask(pair.world, pair.ref, 0, 8), 0);
}

static struct rpost_future *start_ask(size_t size)
{
	struct rpost_future *future;

	cr_assert_eq(rpost_ask_future(pair.ref, 1, pattern(), size, RPOST_FOREVER, &future), 0);
	return future;
}

enum load {
	LOAD_NONE,
	LOAD_HELD,     /* an ask has arrived, and waits for its answer */
	LOAD_SENDING,  /* a large one is on its way, and its probes will back off */
	LOAD_STARTING, /* one is made as the fault begins */
	LOADS
};

/* Runs up to a fault, at a phase of the pings that the seed picks. */
static struct rpost_future *approach(enum load load, uint64_t seed)
{
	struct rpost_future *future = NULL;

	open_pair(seed);
	rpost_sim_run(pair.world, rpost_sim_random(pair.world, LIVENESS_NS));
	pair.echo.holds = load == LOAD_HELD;
	if (load != LOAD_NONE)
		future = start_ask(load == LOAD_SENDING ? 200 * KIB : 8);
	if (load == LOAD_HELD)
		rpost_sim_run(pair.world, rpost_sim_random(pair.world, LIVENESS_NS / 16));
	if (load == LOAD_SENDING)
		rpost_sim_run(pair.world, 10 * DELAY_NS);
	return future;
}

/* Returns whether the peering survived. */
static bool partition(enum load load, uint64_t seed, uint64_t length_ns)
{
	struct rpost_future *future = approach(load, seed);

	rpost_sim_partition(pair.world, pair.server, NULL, true);
	rpost_sim_run(pair.world, length_ns);
	rpost_sim_heal(pair.world);
	rpost_sim_run(pair.world, 2 * LIVENESS_NS);
	bool survived = pair.client_saw.peers_lost + pair.server_saw.peers_lost == 0;

	if (length_ns > LIVENESS_NS / 2)
		cr_assert_gt(pair_network()->partitioned, 0);
	if (survived && load >= LOAD_SENDING) {
		cr_assert_eq(result_of(future)->status, 0);
		cr_assert_eq(pair.echo.handled, 2);
	}
	if (future)
		rpost_future_release(future);
	pair_close();
	return survived;
}

Test(liveness, survives_any_partition_up_to_31_32nds_of_the_limit)
{
	for (enum load load = 0; load < LOADS; load++) {
		for (uint64_t seed = 1; seed <= PHASES; seed++) {
			cr_assert(partition(load, seed, SURVIVED_NS), "load %d, seed %zu", load,
				  seed);
			cr_assert(partition(load, seed, SURVIVED_NS / PHASES * seed));
		}
		cr_assert_not(partition(load, 1, load ? LIVENESS_NS : LIVENESS_NS * 3 / 2));
	}
}

static bool client_lost_it(void *context)
{
	(void)context;
	return pair.client_saw.peers_lost > 0;
}

Test(liveness, ends_asks_within_the_limit_of_a_kill_and_idle_peerings_within_half_as_much_again)
{
	for (enum load load = 0; load < LOADS; load++) {
		for (uint64_t seed = 1; seed <= PHASES; seed++) {
			struct rpost_future *future = approach(load, seed);
			uint64_t start_ns = rpost_sim_now(pair.world);

			rpost_sim_kill(pair.world, pair.server);
			if (future)
				cr_assert_eq(world_finish(pair.world, future), -ECONNRESET);
			cr_assert_eq(rpost_sim_run_until(pair.world, client_lost_it, NULL, 0), 0);
			cr_assert_leq(rpost_sim_now(pair.world) - start_ns,
				      future ? LIVENESS_NS : LIVENESS_NS * 3 / 2,
				      "load %d, seed %zu", load, seed);
			pair_close();
		}
	}
}

static void assert_lost(struct rpost_future *future, bool may_have_run, const char *words)
{
	const struct rpost_result *result = result_of(future);

	cr_assert_eq(result->status, -ECONNRESET);
	cr_assert_eq(result->may_have_run, may_have_run);
	cr_assert(strstr(result->text, words), "%s", result->text);
	rpost_future_release(future);
}

/* It is larger than the window, so it stays in the outbox until the tell has been handled. */
static struct rpost_future *start_ask_without_credit(void)
{
	pair.echo.holds = true;
	cr_assert_eq(rpost_tell(pair.ref, 1, pattern(), 8), 0);
	return start_ask(MIB);
}

Test(liveness, ends_an_ask_that_waits_for_credit_within_the_limit_of_a_kill)
{
	for (uint64_t seed = 1; seed <= PHASES; seed++) {
		open_pair(seed);
		struct rpost_future *future = start_ask_without_credit();

		rpost_sim_run(pair.world, LIVENESS_NS + rpost_sim_random(pair.world, LIVENESS_NS));
		cr_assert_eq(pair.client_saw.peers_lost, 0);
		uint64_t start_ns = rpost_sim_now(pair.world);

		rpost_sim_kill(pair.world, pair.server);
		assert_lost(future, false, "the peer was lost: it went silent");
		cr_assert_leq(rpost_sim_now(pair.world) - start_ns, LIVENESS_NS, "seed %zu", seed);
		pair_close();
	}
}

Test(liveness, sees_a_restart_at_once_and_sends_the_successor_nothing_old)
{
	for (enum load load = LOAD_HELD; load < LOADS; load++) {
		for (uint64_t seed = 1; seed <= 8; seed++) {
			struct rpost_future *future = approach(load, seed);
			uint64_t start_ns = rpost_sim_now(pair.world);
			struct echo successor = { 0 };

			cr_assert_eq(rpost_sim_restart(pair.world, &pair.server, NULL), 0);
			echo_spawn(pair.server, "echo", 2, &successor);
			assert_lost(future, true, "the peer was lost: it restarted");
			/* With nothing to send, it takes the next ping. */
			cr_assert_leq(rpost_sim_now(pair.world) - start_ns,
				      MILLISECOND + (load == LOAD_HELD ? LIVENESS_NS / 64 : 0));
			rpost_sim_run(pair.world, SECOND);
			cr_assert_str_eq(pair.client_saw.cause, "it restarted");
			cr_assert_eq(successor.handled, 0);
			pair_close();
		}
	}
}

Test(liveness, pings_many_idle_peers_in_one_batch_a_second, .fini = pair_close)
{
	const uint64_t peers = 50;

	open_pair(1);
	for (uint64_t i = 1; i < peers; i++) {
		world_connect(pair.world, world_add(pair.world, NULL, 1, NULL, NULL),
			      AT(SERVER, "echo"));
		rpost_sim_run(pair.world, 37 * MILLISECOND);
	}
	rpost_sim_run(pair.world, LIVENESS_NS);
	struct rpost_counters before = counters_of(pair.server);

	rpost_sim_run(pair.world, 30 * SECOND);
	struct rpost_counters after = counters_of(pair.server);

	cr_assert_leq(after.packets_sent - before.packets_sent, 30 * peers);
	cr_assert_leq(after.sleeps - before.sleeps, 30 * 20);
	cr_assert_eq(after.peers_lost, 0);
}

Test(liveness, pings_a_silent_idle_peer_seldom, .fini = pair_close)
{
	open_pair(1);
	rpost_sim_run(pair.world, SECOND);
	rpost_sim_kill(pair.world, pair.server);
	uint64_t before = counters_of(pair.client).packets_sent;

	cr_assert_eq(rpost_sim_run_until(pair.world, client_lost_it, NULL, 0), 0);
	/* On two links. A ping each tick would make 250. */
	cr_assert_leq(counters_of(pair.client).packets_sent - before, 50);
}

static int watch_echo(struct rpost_endpoint *self)
{
	cr_assert_eq(rpost_watch(self, pair.ref), 0);
	return 0;
}

static int ignore(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	(void)message;
	return 0;
}

Test(liveness, counts_a_peering_with_only_a_watch_as_idle, .fini = pair_close)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref watcher;

	open_pair(1);
	options.on_start = watch_echo;
	options.on_message = ignore;
	cr_assert_eq(rpost_spawn(pair.client, "watcher", &options, &watcher, NULL), 0);
	rpost_sim_run(pair.world, SECOND);
	uint64_t before = pair_network()->sent;

	rpost_sim_run(pair.world, 30 * SECOND);
	cr_assert_leq(pair_network()->sent - before, 2 * 30);
}

Test(liveness, wakes_only_the_first_core_for_a_strangers_roll_call, .fini = pair_close)
{
	const struct notice call = { PACKET_ROLL_CALL, WIRE_VERSION, .to_id = 1, .from_id = 1 };
	const struct datagram datagram = { .bytes = (const uint8_t *)&call,
					   .size = sizeof(call),
					   .from = address_from_ipv4(inet_addr("10.0.0.9"), 7000) };
	const struct address to = address_from_ipv4(inet_addr("10.0.0.1"), 7000);
	const uint64_t calls = 100;

	open_pair(1);
	rpost_sim_run(pair.world, MILLISECOND);
	struct rpost_counters before = counters_of(pair.server);

	for (uint64_t i = 0; i < calls; i++) {
		sim_network_inject(simulator_network(pair.world), &datagram, &to, 0);
		rpost_sim_run(pair.world, MILLISECOND);
	}
	struct rpost_counters after = counters_of(pair.server);

	cr_assert_eq(after.packets_unknown - before.packets_unknown, calls);
	cr_assert_lt(after.sleeps - before.sleeps, 2 * calls);
}

static void assert_both_give_up(struct rpost_future *future, const char *words)
{
	uint64_t start_ns = rpost_sim_now(pair.world);

	assert_lost(future, true, words);
	cr_assert_geq(rpost_sim_now(pair.world) - start_ns, SURVIVED_NS);
	cr_assert_leq(rpost_sim_now(pair.world) - start_ns, LIVENESS_NS * 5 / 4);
	rpost_sim_run(pair.world, MILLISECOND);
	cr_assert(strstr(pair.client_saw.cause, words), "%s", pair.client_saw.cause);
	cr_assert(strstr(pair.server_saw.cause, words), "%s", pair.server_saw.cause);
}

Test(liveness, says_that_a_path_is_too_narrow, .fini = pair_close)
{
	open_pair(1);
	sim_network_set_faults(simulator_network(pair.world),
			       &(struct sim_faults){ .delay_ns = DELAY_NS, .path.mtu = 500 });
	assert_both_give_up(start_ask(5000), "MTU is below 576");
}

static bool drop_by_byte(void *offset, const struct datagram *datagram, const struct address *to)
{
	(void)to;
	return datagram->bytes[0] == PACKET_LINK && datagram->bytes[*(size_t *)offset] == 1;
}

Test(liveness, gives_up_when_packets_to_or_from_one_core_are_dropped)
{
	size_t offsets[] = { offsetof(struct link_header, to_core),
			     offsetof(struct link_header, from_core) };

	for (size_t i = 0; i < count_of(offsets); i++) {
		open_pair(1);
		sim_network_set_filter(simulator_network(pair.world), drop_by_byte, &offsets[i]);
		assert_both_give_up(start_ask(8), "two of their cores");
		pair_close();
	}
}

Test(liveness, gives_up_when_one_direction_is_dead, .fini = pair_close)
{
	open_pair(1);
	rpost_sim_cut(pair.world, pair.client, pair.server, true);
	cr_assert_eq(world_finish(pair.world, start_ask(8)), -ECONNRESET);
	cr_assert_leq(rpost_sim_now(pair.world), LIVENESS_NS * 3 / 2 + MILLISECOND);
	cr_assert_str_eq(pair.server_saw.cause, "it went silent");
	cr_assert_str_eq(pair.client_saw.cause, "it stopped hearing this node");
}

/* With wrong steering, the echo's packets land on the queue of the core after its own. */
Test(liveness, waits_for_a_stalled_core_whether_it_has_the_endpoint_or_only_its_queue)
{
	for (uint32_t core = 2; core <= 3; core++) {
		open_pair(1);
		sim_network_set_faults(
			simulator_network(pair.world),
			&(struct sim_faults){ .delay_ns = DELAY_NS,
					      .steering = core == 3 ? SIM_STEER_WRONG
								    : SIM_STEER_RIGHT });
		rpost_sim_pause(pair.world, pair.server, core, 10 * LIVENESS_NS);
		cr_assert_eq(world_finish(pair.world, start_ask(100 * KIB)), 0);
		cr_assert_geq(rpost_sim_now(pair.world), 10 * LIVENESS_NS);
		rpost_sim_run(pair.world, 2 * LIVENESS_NS);
		cr_assert_eq(pair.client_saw.peers_lost + pair.server_saw.peers_lost, 0);
		pair_close();
	}
}
