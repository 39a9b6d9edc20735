/* Notices of ended endpoints and lost nodes, under faults. */
#include <inttypes.h>

#include "watch_scene.h"

#define LAST_WORDS 40

TestSuite(watch, .init = watch_open_scene, .fini = watch_close_scene);

static int start_watch(struct rpost_endpoint *self, void *context)
{
	(void)context;
	return rpost_watch(self, scene.watched);
}

static int end_watch(struct rpost_endpoint *self, void *context)
{
	(void)context;
	return rpost_unwatch(self, scene.watched);
}

static void in_watcher(int (*task_run)(struct rpost_endpoint *self, void *context))
{
	struct rpost_task task = RPOST_TASK_INIT;
	struct rpost_future *future;

	task.run = task_run;
	cr_assert_eq(rpost_schedule_future(scene.watcher.ref, &task, 0, &future), 0);
	cr_assert_eq(world_finish(scene.world, future), 0);
}

static void watch(void)
{
	in_watcher(start_watch);
	run(MILLISECOND);
}

static void end_talker(uint32_t words)
{
	scene.words = words;
	cr_assert_eq(rpost_stop(scene.talker), 0);
	run(MILLISECOND);
	cr_assert_eq(scene.said, words, "the talker said %u", scene.said);
}

static void expect_notice(int reason, uint32_t after)
{
	const struct watcher *watcher = &scene.watcher;

	run(3 * LIVENESS);
	cr_assert_eq(watcher->notices, 1, "%u notices", watcher->notices);
	cr_assert_eq(watcher->reason, reason, "the reason is %d", watcher->reason);
	cr_assert_eq(watcher->handled_at_notice, after, "it came after %u of %u messages",
		     watcher->handled_at_notice, after);
}

static void let_watcher_go(void)
{
	scene.watcher.holds = false;
	rpost_retry_held(scene.watcher.ref);
}

Test(watch, the_notice_waits_behind_messages_that_are_stalled_on_credit)
{
	struct rpost_future *flush;

	watch();
	scene.watcher.holds = true;
	end_talker(LAST_WORDS);
	cr_assert_eq(rpost_flush_future(scene.to_watcher, RPOST_FOREVER, &flush), 0);
	run(30 * SECOND);
	cr_assert_null(rpost_future_poll(flush), "nothing waited for credit");
	let_watcher_go();
	expect_notice(0, LAST_WORDS);
	rpost_future_release(flush);
}

Test(watch, a_late_watch_also_waits_behind_the_last_messages)
{
	rpost_sim_pause(scene.world, scene.server, 2, SECOND);
	end_talker(LAST_WORDS);
	watch();
	cr_assert_eq(scene.watcher.handled, 0, "the messages were not held up");
	expect_notice(0, LAST_WORDS);
}

static bool drop_large(void *context, const struct datagram *datagram, const struct address *to)
{
	(void)context;
	(void)to;
	return datagram->size > 500;
}

Test(watch, the_notice_waits_behind_messages_that_were_lost)
{
	watch();
	sim_network_set_filter(simulator_network(scene.world), drop_large, NULL);
	end_talker(1);
	run(500 * MILLISECOND);
	cr_assert_neq(sim_network_counters(simulator_network(scene.world))->filtered, 0,
		      "the fault never fired");
	cr_assert_eq(scene.watcher.handled + scene.watcher.notices, 0);
	sim_network_set_filter(simulator_network(scene.world), NULL, NULL);
	expect_notice(0, 1);
}

Test(watch, the_notice_waits_behind_messages_on_another_cores_link)
{
	watch();
	rpost_sim_pause(scene.world, scene.server, 2, SECOND);
	end_talker(3);
	run(900 * MILLISECOND);
	cr_assert_eq(scene.watcher.handled + scene.watcher.notices, 0);
	expect_notice(0, 3);
}

Test(watch, the_notice_waits_behind_an_outbox_that_was_released)
{
	watch();
	rpost_sim_pause(scene.world, scene.server, 2, SECOND);
	end_talker(LAST_WORDS);
	rpost_ref_release(scene.to_watcher);
	expect_notice(0, LAST_WORDS);
}

Test(watch, a_notice_that_waits_for_a_channel_lets_no_message_overtake_another)
{
	struct rpost_channel *channel;
	static struct echo near;

	echo_spawn(scene.client, "near", 1, &near);
	scene.watched = near.ref;
	watch();
	scene.watcher.holds = true;
	cr_assert_eq(rpost_channel_open(scene.watcher.ref, 0, &channel), 0);
	for (uint32_t i = 0; i < 1000; i++)
		cr_assert_eq(rpost_channel_tell(channel, 0, NULL, 0), 0);
	cr_assert_eq(rpost_stop(near.ref), 0);
	run(MILLISECOND);
	cr_assert_eq(rpost_tell(scene.to_watcher, 1, pattern(), WORD_SIZE), 0);
	cr_assert_eq(rpost_tell(scene.to_watcher, 2, NULL, 0), 0);
	cr_assert_eq(world_flush(scene.world, scene.to_watcher), 0);
	let_watcher_go();
	run(SECOND);
	rpost_channel_close(channel);
	cr_assert(scene.watcher.handled == 1002 && scene.watcher.notices == 1);
	cr_assert_eq(scene.watcher.last_type, 2);
}

Test(watch, a_stalled_watcher_delays_no_other)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	static struct watcher other;

	options.state = &other;
	options.core = 2;
	options.on_terminated = watch_note_end;
	cr_assert_eq(rpost_spawn(scene.client, "other", &options, &other.ref, NULL), 0);
	cr_assert_eq(rpost_schedule_now(other.ref, start_watch, NULL), 0);
	watch();
	scene.watcher.holds = true;
	end_talker(LAST_WORDS);
	run(MILLISECOND);
	cr_assert_eq(other.notices, 1);
	cr_assert_eq(scene.watcher.notices, 0);
}

Test(watch, outlasts_idle_time_and_a_short_partition)
{
	watch();
	run(600 * SECOND);
	rpost_sim_partition(scene.world, scene.server, NULL, true);
	end_talker(1);
	run(SECOND);
	cr_assert(world_count(scene.world).partitioned > 0 && scene.watcher.notices == 0);
	rpost_sim_partition(scene.world, scene.server, NULL, false);
	expect_notice(0, 1);
}

Test(watch, a_node_that_closes_says_that_its_endpoints_ended)
{
	watch();
	scene.words = 3;
	cr_assert_eq(rpost_node_close(scene.server), 0);
	expect_notice(0, 3);
}

Test(watch, a_lost_node_is_told_apart_from_an_end_and_stays_the_only_notice)
{
	watch();
	rpost_sim_partition(scene.world, scene.server, NULL, true);
	expect_notice(-ECONNRESET, 0);
	cr_assert(rpost_is_running(scene.talker));
	rpost_sim_partition(scene.world, scene.server, NULL, false);
	world_connect(scene.world, scene.client, AT(SERVER, "talker"));
	end_talker(0);
	expect_notice(-ECONNRESET, 0);
}

Test(watch, a_loss_follows_the_messages_that_had_arrived)
{
	watch();
	scene.watcher.holds = true;
	for (uint32_t i = 0; i < 20; i++)
		cr_assert_eq(rpost_tell(scene.to_watcher, i, NULL, 0), 0);
	cr_assert_eq(world_flush(scene.world, scene.to_watcher), 0);
	rpost_sim_kill(scene.world, scene.server);
	run(2 * LIVENESS);
	let_watcher_go();
	expect_notice(-ECONNRESET, 20);
}

Test(watch, tells_of_a_loss_that_came_before_it)
{
	rpost_sim_kill(scene.world, scene.server);
	run(2 * LIVENESS);
	cr_assert_eq(rpost_tell(scene.watched, 0, NULL, 0), -ECONNRESET);
	watch();
	expect_notice(-ECONNRESET, 0);
}

Test(watch, does_not_pass_to_the_successor_on_a_restarted_node)
{
	watch();
	rpost_sim_kill(scene.world, scene.server);
	watch_open_server(1);
	expect_notice(-ECONNRESET, 0);
}

Test(watch, of_an_unpacked_ref_whose_node_is_never_found_ends_as_a_loss)
{
	struct rpost_node *third = world_add(scene.world, "10.0.0.3:7000", 1, NULL, NULL);
	struct rpost_packed_ref packed;
	struct echo echo = { 0 };

	echo_spawn(third, "echo", 0, &echo);
	cr_assert_eq(rpost_ref_pack(echo.ref, &packed), 0);
	rpost_sim_kill(scene.world, third);
	cr_assert_eq(rpost_ref_unpack(scene.client, &packed, &scene.watched), 0);
	watch();
	expect_notice(-ECONNRESET, 0);
	cr_assert_str_eq(scene.watcher.events, "C", "a dial that failed is no peering");
}

Test(watch, unwatch_stops_a_notice_that_is_on_the_wire)
{
	watch();
	world_set_faults(scene.world, (struct rpost_sim_faults){ .delay_ns = 50 * MILLISECOND });
	uint64_t sent = world_count(scene.world).sent;

	end_talker(0);
	cr_assert_gt(world_count(scene.world).sent, sent, "no notice was on its way");
	in_watcher(end_watch);
	run(3 * LIVENESS);
	cr_assert_eq(scene.watcher.notices, 0);
}

static int find_talker(struct rpost_endpoint *self, void *context)
{
	(void)self;
	(void)context;
	return rpost_lookup(AT(SERVER, "talker"), NULL, 0, 0, watch_note_found, &scene.watched,
			    NULL);
}

/* Replaces the scene's ref with an equal one whose outbox is on another core. */
static void find_talker_anew(void)
{
	struct rpost_ref first = scene.watched;
	static struct echo finders[2];

	for (uint32_t i = 0; i < count_of(finders) && scene.watched.id == first.id; i++) {
		echo_spawn(scene.client, i ? "second" : "first", i + 1, &finders[i]);
		cr_assert_eq(rpost_schedule_now(finders[i].ref, find_talker, NULL), 0);
		run(MILLISECOND);
	}
	cr_assert(scene.watched.id != first.id && rpost_ref_equal(scene.watched, first));
}

Test(watch, through_two_equal_refs_is_watching_once)
{
	watch();
	find_talker_anew();
	watch();
	end_talker(0);
	expect_notice(0, 0);
}

Test(watch, can_be_ended_through_an_equal_ref)
{
	watch();
	find_talker_anew();
	in_watcher(end_watch);
	end_talker(0);
	run(LIVENESS);
	cr_assert_eq(scene.watcher.notices, 0);
}

Test(watch, the_watched_node_forgets_a_watcher_whose_node_was_lost)
{
	watch();
	rpost_sim_kill(scene.world, scene.client);
	run(2 * LIVENESS);
	cr_assert_eq(counters_of(scene.server).peers_lost, 1);
	end_talker(0);
	cr_assert_eq(rpost_node_close(scene.server), 0);
}

Test(watch, the_notice_comes_once_and_last_on_any_cores_of_a_faulty_network)
{
	struct seeds seeds = seeds_to_run(64);

	for (uint64_t seed = seeds.first; seed < seeds.end; seed++) {
		watch_close_scene();
		watch_open_placed(seed, 1 + seed % 2, 1 + seed / 2 % 2, 1 + seed / 4 % 2);
		world_set_faults(scene.world, (struct rpost_sim_faults){ .loss = 0.1,
									 .duplication = 0.1,
									 .reordering = 0.2,
									 .delay_ns = DELAY_NS });
		bool is_late = seed / 8 % 2;

		if (!is_late)
			in_watcher(start_watch);
		scene.words = LAST_WORDS;
		cr_assert_eq(rpost_stop(scene.talker), 0);
		if (is_late)
			watch();
		run(2 * SECOND);
		cr_assert_neq(world_count(scene.world).lost, 0, "the fault never fired");
		cr_assert(scene.watcher.notices == 1 && scene.watcher.reason == 0 &&
				  scene.watcher.handled_at_notice == LAST_WORDS,
			  "RINGPOST_SEED=%" PRIu64 ": %u notices, the last after %u messages", seed,
			  scene.watcher.notices, scene.watcher.handled_at_notice);
	}
}
