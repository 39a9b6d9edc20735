/* An endpoint's start, close, abort and stop. */
#include <pthread.h>

#include "rig.h"

static int check_own_details(struct probe *probe)
{
	probe->notes[0] = probe->handled + probe->stops + probe->starts;
	probe->notes[1] = strcmp(rpost_name(probe->self), "newborn");
	probe->notes[2] = rpost_node_of(probe->self) != probe->site->node;
	probe->notes[3] = pthread_equal(pthread_self(), *(pthread_t *)probe->context);
	probe->noted_ref = rpost_self(probe->self);
	return rpost_tell(probe->noted_ref, 0, NULL, 0);
}

PathTest(lifecycle, on_start_runs_first_on_the_core_with_a_valid_ref)
{
	pthread_t spawner = pthread_self();
	struct probe *probe =
		PROBE(.name = "newborn", .on_start = check_own_details, .context = &spawner);

	probe_expect(probe, 1);
	CHECK_EQ(probe->starts, 1);
	for (size_t i = 0; i < 4; i++)
		CHECK_EQ(probe->notes[i], 0);
	CHECK(rpost_ref_equal(probe->noted_ref, probe->local));
}

static int note_starts(struct probe *probe, const struct rpost_message *message)
{
	probe->notes[0] = probe->starts;
	return rpost_reply(message, message->data, message->size);
}

PathTest(lifecycle, a_send_straight_after_spawning_is_handled_after_on_start)
{
	for (size_t i = 0; i < 30; i++) {
		struct probe *probe = PROBE(.act = note_starts);

		rig_expect_echo(probe->ref, 8);
		probe_expect(probe, 1);
		CHECK_EQ(probe->notes[0], 1);
	}
}

static int fail_when_thawed(struct probe *probe)
{
	while (probe->frozen)
		nap(RPOST_MILLISECONDS(1));
	return -EIO;
}

NodeTest(lifecycle, a_failed_on_start_ends_the_endpoint_with_no_on_stop)
{
	struct probe *probe = PROBE(.name = "doomed", .on_start = fail_when_thawed, .frozen = true);

	CHECK_OK(rig_tell(probe->ref, 8));
	struct outcome *ask = rig_ask(probe->ref, 8, RPOST_FOREVER);

	probe->frozen = false;
	CHECK_EQ(outcome_wait(ask), -ENOENT);
	CHECK(!ask->may_have_run);
	rig_expect_fates(2);
	CHECK_EQ(rig_tell(probe->ref, 8), -ENOENT);
	AWAIT(outcome_wait(rig_lookup("doomed", 0, 0)) == -ENOENT);
	rig_expect_echo(PROBE(.name = "doomed")->ref, 8);
	CHECK_EQ(probe->handled, 0);
	CHECK_EQ(probe->stops, 0);
}

static int note_handled(struct probe *probe)
{
	probe->notes[0] = probe->handled;
	return 0;
}

PathTest(lifecycle, close_waits_its_turn_and_on_stop_runs_once)
{
	struct probe *probe = PROBE(.stalled = true, .on_stop = note_handled);

	STREAM(.to = probe->ref, .count = 20, .size = 100);
	struct outcome *ask = rig_ask(probe->ref, 8, 0);

	CHECK_OK(outcome_wait(rig_flush(probe->ref, 0)));
	CHECK_OK(rpost_stop(probe->local));
	CHECK_OK(rpost_stop(probe->local));
	CHECK_EQ(rpost_tell(probe->local, 0, NULL, 0), -ENOENT);
	settle();
	CHECK_EQ(probe->stops, 0);
	probe_resume(probe);
	CHECK_OK(outcome_wait(ask));
	AWAIT(probe->stops == 1);
	CHECK_EQ(probe->notes[0], 21);
	CHECK_OK(rpost_stop(probe->local));
	CHECK_OK(rpost_abort(probe->local));
	settle();
	CHECK_EQ(probe->stops, 1);
	CHECK_EQ(rig.dead_letters, 0);
}

LocalTest(lifecycle, close_needs_no_room_and_abort_can_overtake_it)
{
	struct probe *probe = PROBE(.stalled = true, .inbox_bytes = 4096);
	uint32_t accepted = FILL(.to = probe->ref);

	CHECK_OK(rpost_stop(probe->local));
	CHECK_EQ(rig_tell(probe->ref, FILL_SIZE), -ENOENT);
	CHECK_OK(rpost_abort(probe->local));
	AWAIT(probe->stops == 1);
	rig_expect_fates(accepted);
	CHECK_EQ(probe->handled, 0);
}

static int abort_and_reply(struct probe *probe, const struct rpost_message *message)
{
	probe->notes[0] = rpost_abort(rpost_self(probe->self));
	probe->notes[1] = probe->stops;
	return rpost_reply(message, message->data, message->size);
}

PathTest(lifecycle, an_abort_in_a_handler_lets_it_finish_and_skips_the_rest)
{
	struct probe *probe = PROBE(.stalled = true, .act = abort_and_reply);
	struct outcome *ask = rig_ask(probe->ref, 100, 0);

	STREAM(.to = probe->ref, .count = 10, .size = 100);
	probe_resume(probe);
	CHECK_OK(outcome_wait(ask));
	CHECK(ask->intact);
	rig_expect_fates(11);
	probe_expect(probe, 1);
	CHECK_OK(probe->notes[0]);
	CHECK_EQ(probe->notes[1], 0);
}

static void ignore_result(struct rpost_endpoint *self, const struct rpost_result *result,
			  void *context)
{
	(void)self;
	(void)result;
	(void)context;
}

static int say_goodbye(struct probe *probe)
{
	probe->notes[0] = rpost_tell(probe->next, 0, NULL, 0);
	probe->notes[1] = rpost_ask(probe->next, 1, NULL, 0, 0, ignore_result, NULL);
	return 0;
}

EndpointTest(lifecycle, on_stop_may_tell_but_not_ask)
{
	struct probe *probe = PROBE();

	rig.sender->next = probe->ref;
	rig.sender->on_stop = say_goodbye;
	CHECK_OK(rpost_stop(rig.sender->local));
	AWAIT(rig.sender->stops == 1);
	CHECK_OK(rig.sender->notes[0]);
	CHECK_EQ(rig.sender->notes[1], -ESHUTDOWN);
	probe_expect(probe, 1);
}

static int close_self(struct probe *probe)
{
	return rpost_stop(rpost_self(probe->self));
}

NodeTest(lifecycle, an_endpoint_closed_at_birth_still_starts_and_stops)
{
	struct probe *closed = PROBE();

	CHECK_OK(rpost_stop(closed->local));
	struct probe *quitter = PROBE(.on_start = close_self, .on_stop = close_self);

	AWAIT(closed->stops == 1 && quitter->stops == 1);
	CHECK_EQ(closed->starts, 1);
	CHECK_EQ(quitter->starts, 1);
}

static int always_fail(struct probe *probe, const struct rpost_message *message)
{
	(void)probe;
	(void)message;
	return -EIO;
}

NodeTest(lifecycle, a_handlers_error_does_not_end_the_endpoint)
{
	struct probe *probe = PROBE(.act = always_fail);

	STREAM(.to = probe->ref, .count = 3, .size = 8);
	probe_expect(probe, 3);
	CHECK_EQ(probe->stops, 0);
	CHECK_EQ(rig.dead_letters, 0);
}
