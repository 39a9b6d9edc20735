/* Watching endpoints. tests/sim/watch.c has lost nodes, lost packets and stalled credit. */
#include "model.h"

/* An actor where the path's sender is. */
#define WATCHER(...) ACTOR(.site = rig.away, .options.core = rig.sender->core, __VA_ARGS__)

static int watch(struct actor *watcher, struct rpost_ref ref)
{
	return actor_run(watcher, task_watch, &ref);
}

static int unwatch(struct actor *watcher, struct rpost_ref ref)
{
	return actor_run(watcher, task_unwatch, &ref);
}

/* Waits for notice number `count`, which must be the last and say that `ref` has ended. */
static void expect_end(struct actor *watcher, uint32_t count, struct rpost_ref ref)
{
	AWAIT(watcher->ends >= count);
	settle();
	CHECK_EQ(watcher->ends, count);
	CHECK_OK(watcher->notices[count - 1].reason);
	CHECK(rpost_ref_equal(watcher->notices[count - 1].ref, ref));
}

EndpointTest(watch, tells_once_of_each_end_however_often_it_was_asked_for)
{
	struct actor *watcher = WATCHER();
	struct probe *closed = PROBE();
	struct probe *aborted = PROBE();

	CHECK_OK(watch(watcher, closed->ref));
	CHECK_OK(watch(watcher, closed->ref));
	CHECK_OK(watch(watcher, site_connect(rig.away, site_address(rig.home, closed->name))));
	CHECK_OK(watch(watcher, aborted->ref));
	rig_expect_echo(closed->ref, 8);
	CHECK_EQ(watcher->ends, 0);
	CHECK_OK(rpost_stop(closed->local));
	expect_end(watcher, 1, closed->ref);
	CHECK_EQ(closed->stops, 1);
	CHECK_OK(rpost_abort(aborted->local));
	expect_end(watcher, 2, aborted->ref);
	CHECK_EQ(unwatch(watcher, closed->ref), -ENOENT);
}

EndpointTest(watch, tells_of_an_end_that_came_before_it_even_with_a_successor)
{
	struct actor *watcher = WATCHER();
	struct probe *old = PROBE(.name = "post");

	end_endpoint(old->local);
	PROBE(.name = "post");
	CHECK_OK(watch(watcher, old->ref));
	expect_end(watcher, 1, old->ref);
	CHECK_EQ(outcome_wait(rig_try_ask(old->ref, 8, 0)), -ENOENT);
	CHECK_OK(watch(watcher, old->ref));
	expect_end(watcher, 2, old->ref);
}

static struct rpost_ref from_home(const struct actor *watcher)
{
	return site_connect(rig.home, site_address(rig.away, watcher->name));
}

/* Tells `next` until it has no room, and counts in `amount`. */
static int say_last_words(struct probe *probe)
{
	while (probe->amount < 20000 && rpost_tell(probe->next, 0, NULL, 0) == 0)
		probe->amount++;
	return 0;
}

static int say_last_words_by_channel(struct probe *probe)
{
	struct rpost_channel *channel;
	int status = rpost_channel_open(probe->next, 0, &channel);

	if (status != 0)
		return status;
	while (probe->amount < 20000 && rpost_channel_tell(channel, 0, NULL, 0) == 0)
		probe->amount++;
	rpost_channel_close(channel);
	return 0;
}

static void expect_last_words_first(struct actor *watcher, int (*on_stop)(struct probe *probe))
{
	struct probe *talker = PROBE(.on_stop = on_stop, .next = from_home(watcher));

	CHECK_OK(watch(watcher, talker->ref));
	actor_pause(watcher);
	end_endpoint(talker->local);
	settle();
	CHECK_EQ(watcher->ends, 0);
	CHECK_OK(rpost_start(watcher->local));
	expect_end(watcher, 1, talker->ref);
	CHECK(talker->amount > 0);
	CHECK_EQ(watcher->notices[0].handled, talker->amount);
}

EndpointTest(watch, the_notice_needs_no_room_and_follows_the_last_messages)
{
	expect_last_words_first(WATCHER(.options.inbox_bytes = 4 * KIB), say_last_words);
}

EndpointTest(watch, the_notice_follows_what_went_through_a_channel)
{
	expect_last_words_first(WATCHER(), say_last_words_by_channel);
}

EndpointTest(watch, a_blocking_endpoint_can_watch)
{
	expect_last_words_first(ACTOR(.site = rig.away, .options.placement = RPOST_BLOCKING),
				say_last_words);
}

EndpointTest(watch, a_fence_does_not_stop_the_notice)
{
	struct actor *watcher = WATCHER(.options.fenced = true);
	struct actor *watched = ACTOR(.fence = old_token);

	CHECK_OK(watch(watcher, watched->ref));
	CHECK_OK(rpost_stop(watched->local));
	expect_end(watcher, 1, watched->ref);
}

EndpointTest(watch, after_unwatch_that_watcher_alone_hears_nothing)
{
	struct actor *fickle = WATCHER();
	struct actor *steady = WATCHER();
	struct actor *returning = WATCHER();
	struct probe *probe = PROBE();

	CHECK_EQ(unwatch(fickle, probe->ref), -ENOENT);
	CHECK_OK(watch(fickle, probe->ref));
	CHECK_OK(watch(fickle, probe->ref));
	CHECK_OK(watch(steady, probe->ref));
	CHECK_OK(watch(returning, probe->ref));
	CHECK_OK(unwatch(fickle, probe->ref));
	CHECK_EQ(unwatch(fickle, probe->ref), -ENOENT);
	CHECK_OK(unwatch(returning, probe->ref));
	CHECK_OK(watch(returning, probe->ref));
	CHECK_OK(rpost_stop(probe->local));
	expect_end(steady, 1, probe->ref);
	expect_end(returning, 1, probe->ref);
	CHECK_EQ(fickle->ends, 0);
}

static int unwatch_next(struct actor *actor, const struct rpost_message *message)
{
	(void)message;
	actor->damaged += rpost_unwatch(actor->self, actor->next) != 0;
	return 0;
}

static int say_goodbye(struct probe *probe)
{
	return rpost_tell(probe->next, 0, NULL, 0);
}

EndpointTest(watch, unwatch_stops_a_notice_that_is_already_waiting)
{
	struct actor *watcher = WATCHER(.act = unwatch_next);
	struct actor *witness = WATCHER();
	struct probe *probe = PROBE(.on_stop = say_goodbye, .next = from_home(watcher));

	watcher->next = probe->ref;
	CHECK_OK(watch(watcher, probe->ref));
	CHECK_OK(watch(witness, probe->ref));
	actor_pause(watcher);
	CHECK_OK(rpost_stop(probe->local));
	expect_end(witness, 1, probe->ref);
	CHECK_OK(rpost_start(watcher->local));
	actor_expect(watcher, 1);
	settle();
	CHECK_EQ(watcher->ends, 0);
}

HostTest(watch, keeps_a_remote_ref_retained_until_it_ends)
{
	struct actor *watcher = WATCHER();
	struct probe *ending = PROBE();
	struct probe *dropped = PROBE();

	CHECK_OK(watch(watcher, ending->ref));
	CHECK_OK(watch(watcher, dropped->ref));
	rpost_ref_release(ending->ref);
	rpost_ref_release(dropped->ref);
	rig_expect_echo(dropped->ref, 8);
	CHECK_OK(unwatch(watcher, dropped->ref));
	AWAIT(rig_tell(dropped->ref, 8) == -ENOENT);
	CHECK_OK(rpost_stop(ending->local));
	AWAIT(watcher->ends == 1);
	CHECK_EQ(memcmp(&watcher->notices[0].ref, &ending->ref, sizeof(ending->ref)), 0);
}

EndpointTest(watch, many_watchers_each_hear_once_and_one_that_ended_hears_nothing)
{
	struct actor *watchers[50];
	struct probe *probe = PROBE();

	for (size_t i = 0; i < COUNT_OF(watchers); i++) {
		watchers[i] = WATCHER();
		CHECK_OK(watch(watchers[i], probe->ref));
	}
	for (size_t i = 0; i < COUNT_OF(watchers); i += 2)
		end_endpoint(watchers[i]->local);
	CHECK_OK(rpost_stop(probe->local));
	for (size_t i = 1; i < COUNT_OF(watchers); i += 2)
		AWAIT(watchers[i]->ends > 0);
	settle();
	for (size_t i = 0; i < COUNT_OF(watchers); i++)
		CHECK_EQ(watchers[i]->ends, i % 2);
	CHECK_EQ(rig.dead_letters, 0);
}

HostTest(watch, remote_ones_take_half_of_the_cores_asks_and_leave_the_rest, "asks_max=64")
{
	struct actor *watcher = WATCHER();
	struct probe *probes[33];

	for (size_t i = 0; i < COUNT_OF(probes); i++)
		probes[i] = PROBE();
	for (size_t i = 0; i < 32; i++)
		CHECK_OK(watch(watcher, probes[i]->ref));
	CHECK_EQ(watch(watcher, probes[32]->ref), -ENOBUFS);
	CHECK_OK(watch(watcher, rig.sender->local));
	CHECK_OK(outcome_wait(ASK(.to = PROBE()->ref, .ttl_ns = PATIENCE)));
	CHECK_OK(unwatch(watcher, probes[0]->ref));
	AWAIT(watch(watcher, probes[32]->ref) == 0);
	CHECK_OK(rpost_stop(probes[1]->local));
	expect_end(watcher, 1, probes[1]->ref);
	CHECK_OK(watch(watcher, probes[0]->ref));
}

EndpointTest(watch, endpoints_that_watch_each_other_and_themselves_close_with_their_nodes)
{
	struct actor *left = ACTOR();
	struct actor *right = WATCHER();

	CHECK_OK(watch(left, from_home(right)));
	CHECK_OK(watch(right, left->ref));
	CHECK_OK(watch(left, left->local));
	CHECK_OK(site_close(rig.away));
	CHECK_OK(site_close(rig.home));
	CHECK(left->ends <= 1 && right->ends <= 1);
}
