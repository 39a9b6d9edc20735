/* Presets, automatic and explicit start, what comes before the start, and a start that fails. */
#include "actor.h"

SUITE(start);

static unsigned int choices_of(const struct rpost_endpoint_options *options)
{
	return (options->explicit_start ? 1U : 0) | (options->refuse_until_started ? 2U : 0) |
	       (options->survive_failed_start ? 4U : 0) | (options->serve_while_stopping ? 8U : 0);
}

Test(start, each_preset_sets_all_four_choices_and_nothing_else)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	options.state = &options;
	options.threads = 3;
	options.local_only = true;
	rpost_preset_spark(&options);
	CHECK_EQ(choices_of(&options), 4);
	rpost_preset_flink(&options);
	CHECK_EQ(choices_of(&options), 1 | 2 | 8);
	rpost_preset_spark(&options);
	CHECK_EQ(choices_of(&options), 4);
	CHECK(options.state == &options && options.threads == 3 && options.local_only);
}

static int tell_self(struct actor *actor)
{
	actor->noted_ref = rpost_self(actor->self);
	actor->notes[0] = rpost_tell(actor->noted_ref, 0, NULL, 0);
	actor->notes[1] = rpost_is_running(actor->noted_ref);
	return 0;
}

RoundTest(ON_NODE, ALL, start, on_start_comes_first_and_can_use_its_own_ref)
{
	struct actor *actor = RUNNING(.on_start = tell_self);

	CHECK_TRACE(actor, "start message");
	CHECK_OK(actor->notes[0]);
	CHECK(!actor->notes[1]);
	CHECK(rpost_ref_equal(actor->noted_ref, actor->local));
}

RoundTest(ON_NODE, SPARK, start, is_automatic_in_spark)
{
	struct actor *actor = ACTOR(.name = "eager");

	CHECK_TRACE(actor, "start");
	CHECK_OK(rpost_start(actor->local));
	rig_expect_echo(actor->ref, 8);
	CHECK_TRACE(actor, "start message");
}

RoundTest(ON_NODE, FLINK, start, is_explicit_in_flink_and_happens_once)
{
	struct actor *actor = ACTOR(.name = "patient");

	settle();
	CHECK_TRACE(actor, "");
	CHECK(name_is_taken("patient"));
	CHECK(!rpost_is_running(actor->local));
	CHECK_OK(rpost_start(actor->local));
	CHECK_OK(rpost_start(actor->local));
	CHECK_TRACE(actor, "start");
	CHECK_OK(rpost_start(actor->local));
	rig_expect_echo(actor->ref, 8);
	CHECK_TRACE(actor, "start message");
}

RoundTest(ON_EVERY, SPARK, start, earlier_messages_are_held_in_spark)
{
	struct actor *actor = ACTOR(.waits = true);
	struct outcome *ask = send_backlog(actor, 20);

	settle();
	CHECK_TRACE(actor, "");
	CHECK_OK(rpost_start(actor->local));
	CHECK_OK(outcome_wait(ask));
	CHECK_TRACE(actor, "start message*21");
	CHECK_EQ(rig.dead_letters, 0);
}

RoundTest(ON_EVERY, FLINK, start, earlier_messages_are_refused_as_not_started_in_flink)
{
	struct actor *actor = ACTOR(.name = "unready");

	expect_refusal(actor, -ENXIO);
	CHECK_OK(rpost_start(actor->local));
	rig_expect_echo(actor->ref, 8);
	CHECK_TRACE(actor, "start message");
}

RoundTest(ON_APART, ALL, start, messages_wait_for_a_slow_on_start)
{
	struct actor *actor = ACTOR(.waits = true, .gates = GATE(START));

	CHECK_OK(rpost_start(actor->local));
	AWAIT(actor->entered[START] == 1);
	STREAM(.to = actor->ref, .count = 10, .size = 8);
	settle();
	CHECK_EQ(actor->entered[MESSAGE], 0);
	actor->gates = 0;
	CHECK_TRACE(actor, "start message*10");
}

static int start_and_tell(void *argument)
{
	struct actor *actor = argument;
	int status = rpost_start(actor->local);

	return status < 0 ? status : rpost_tell(actor->ref, 0, NULL, 0);
}

RoundTest(ON_EVERY, ALL, start, a_send_straight_after_it_is_delivered)
{
	for (size_t i = 0; i < 5; i++) {
		struct actor *actor = ACTOR(.waits = true);

		CHECK_OK(rig_run(start_and_tell, actor));
		CHECK_TRACE(actor, "start message");
		CHECK_OK(rpost_stop(actor->local));
		CHECK_OK(end_of(actor));
	}
}

RoundTest(ON_NODE, ALL, start, earlier_tasks_and_timers_are_kept)
{
	struct actor *actor = ACTOR(.waits = true);

	SCHEDULE(actor, .delay_ns = 0);
	SCHEDULE(actor, .delay_ns = RPOST_MILLISECONDS(1));
	SCHEDULE(actor, .delay_ns = RPOST_MILLISECONDS(40));
	settle();
	CHECK_TRACE(actor, "");
	CHECK_OK(rpost_start(actor->local));
	CHECK_TRACE(actor, "start task*3");
}

RoundTest(ON_EVERY, FLINK, start, a_failure_terminates_with_that_cause_and_no_on_stop_in_flink)
{
	struct actor *actor = ACTOR(.holds = true, .on_start = return_failure, .failure = -EDOM);
	struct outcome *ask = send_backlog(actor, 3);

	SCHEDULE(actor, .delay_ns = 0);
	CHECK_OK(rpost_start(actor->local));
	CHECK_EQ(end_of(actor), -EDOM);
	CHECK_TRACE(actor, "start destroy");
	CHECK(!name_is_taken(actor->name));
	expect_never_ran(ask, -ENOENT);
	rig_expect_fates(4);
	expect_refusal(actor, -ENOENT);
}

RoundTest(ON_EVERY, SPARK, start, a_failure_goes_to_on_error_and_it_serves_on_in_spark)
{
	struct actor *actor = ACTOR(.on_start = return_failure, .failure = -EDOM);

	CHECK_TRACE(actor, "start error");
	CHECK_EQ(actor->error, -EDOM);
	CHECK_EQ(actor->error_type, -1);
	rig_expect_echo(actor->ref, 8);
	CHECK(rpost_is_running(actor->local));
	CHECK_OK(rpost_stop(actor->local));
	CHECK_OK(end_of(actor));
	CHECK_TRACE(actor, "start error message stop destroy");
}

RoundTest(ON_EVERY, ALL, start, closing_before_it_leaves_dead_letters_and_only_on_destroy)
{
	struct actor *actor = ACTOR(.waits = true, .holds = true);
	struct outcome *ask = send_backlog(actor, 5);

	SCHEDULE(actor, .delay_ns = 0);
	CHECK_OK(rpost_stop(actor->local));
	CHECK_OK(end_of(actor));
	expect_never_ran(ask, -ENOENT);
	CHECK_OK(rpost_start(actor->local));
	rig_expect_fates(6);
	CHECK_TRACE(actor, "destroy");
}

RoundTest(ON_NODE, ALL, start, a_close_straight_after_it_still_runs_on_start_and_on_stop)
{
	for (size_t i = 0; i < 20; i++) {
		struct actor *actor = ACTOR(.waits = i % 2);

		if (actor->options.explicit_start)
			CHECK_OK(rpost_start(actor->local));
		CHECK_OK(rig_tell(actor->ref, 8));
		CHECK_OK(rpost_stop(actor->local));
		CHECK_OK(end_of(actor));
		CHECK_TRACE(actor, "start message stop destroy");
	}
}
