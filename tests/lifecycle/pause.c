/* Pausing and starting again, and asking whether an endpoint is running or current. */
#include "actor.h"

SUITE(pause);

RoundTest(ON_EVERY, SPARK, pause, holds_messages_until_the_next_start_in_spark)
{
	struct actor *actor = RUNNING(.name = "resting");

	CHECK_OK(rpost_pause(actor->local));
	CHECK_OK(rpost_pause(actor->local));
	struct outcome *ask = send_backlog(actor, 10);

	settle();
	CHECK_TRACE(actor, "start");
	CHECK_OK(rpost_start(actor->local));
	CHECK_OK(outcome_wait(ask));
	CHECK_TRACE(actor, "start message*11");
}

RoundTest(ON_EVERY, FLINK, pause, refuses_messages_until_the_next_start_in_flink)
{
	struct actor *actor = RUNNING(.name = "resting");

	for (size_t i = 0; i < 3; i++) {
		CHECK_OK(rpost_pause(actor->local));
		expect_refusal(actor, -ENXIO);
		CHECK_OK(rpost_start(actor->local));
		rig_expect_echo(actor->ref, 8);
	}
	CHECK_TRACE(actor, "start message*3");
}

RoundTest(ON_NODE, ALL, pause, lets_running_handlers_finish_and_keeps_what_was_accepted)
{
	struct actor *actor = RUNNING(.name = "busy");
	struct outcome *running = actor_occupy(actor);
	struct outcome *queued = send_backlog(actor, 5);

	CHECK_OK(rpost_pause(actor->local));
	actor->gates = 0;
	CHECK_OK(outcome_wait(running));
	settle();
	CHECK_EQ(actor->entered[MESSAGE], this_round.threads);
	CHECK_OK(rpost_start(actor->local));
	CHECK_OK(outcome_wait(queued));
	AWAIT(actor->count[MESSAGE] == this_round.threads + 6);
	CHECK_EQ(rig.dead_letters, 0);
}

static int pause_self(struct actor *actor, const struct rpost_message *message)
{
	(void)message;
	return rpost_pause(rpost_self(actor->self));
}

RoundTest(ON_EVERY, SERIAL, pause, from_a_handler_stops_before_the_very_next_message)
{
	struct actor *actor = RUNNING(.holds = true, .act = pause_self);

	STREAM(.to = actor->ref, .count = 3, .size = 8);
	CHECK_OK(outcome_wait(rig_flush(actor->ref, 0)));
	CHECK_TRACE(actor, "start message");
	settle();
	CHECK_OK(rpost_start(actor->local));
	CHECK_TRACE(actor, "start message*2");
	CHECK_OK(rpost_start(actor->local));
	CHECK_TRACE(actor, "start message*3");
}

RoundTest(ON_LOCAL, ALL, pause, holds_a_channels_messages_too)
{
	struct actor *actor = RUNNING(.holds = true);
	struct rpost_channel *channel = rig_channel(actor->ref, 0);

	STREAM(.channel = channel, .count = 1, .size = 8);
	CHECK_TRACE(actor, "start message");
	CHECK_OK(rpost_pause(actor->local));
	STREAM(.channel = channel, .count = 10, .size = 8);
	settle();
	CHECK_TRACE(actor, "start message");
	CHECK_OK(rpost_stop(actor->local));
	CHECK_TRACE(actor, "start message*11 stop destroy");
	rpost_channel_close(channel);
}

static int ask_and_watch(struct actor *actor)
{
	int status = rpost_ask(actor->next, 0, NULL, 0, 0, actor_on_result, actor);

	return status < 0 ? status : rpost_watch(actor->self, actor->next);
}

RoundTest(ON_NODE, ALL, pause, tasks_timers_and_notices_wait_but_results_arrive)
{
	struct probe *keeper = PROBE(.act = act_keep);
	struct actor *actor = RUNNING(.next = keeper->ref);

	CHECK_OK(actor_run(actor, ask_and_watch));
	probe_expect(keeper, 1);
	CHECK_OK(rpost_pause(actor->local));
	SCHEDULE(actor, .delay_ns = 0);
	SCHEDULE(actor, .delay_ns = RPOST_MILLISECONDS(1));
	CHECK_OK(rpost_stop(keeper->local));
	AWAIT(keeper->stops == 1);
	settle();
	CHECK_OK(rpost_token_reply(keeper->tokens[0], NULL, 0));
	CHECK_TRACE(actor, "start result");
	CHECK_OK(actor->result);
	CHECK_OK(rpost_start(actor->local));
	AWAIT(actor->count[TASK] == 2 && actor->count[NOTICE] == 1);
	CHECK_EQ(actor->count[START], 1);
}

static void count_writable(struct rpost_endpoint *self, struct rpost_ref ref)
{
	(void)ref;
	actor_leave(actor_enter(self, NOTICE), NOTICE);
}

static int fill_next(struct actor *actor)
{
	int status;

	for (uint32_t type = 0; (status = rpost_tell(actor->next, type, NULL, 0)) == 0;)
		type++;
	return status;
}

RoundTest(ON_NODE, ALL, pause, writable_notices_still_arrive)
{
	struct actor *full = PAUSED(.minor = true, .inbox_bytes = 256);
	struct actor *actor = DRAFT(.next = full->local);

	actor->options.on_writable = count_writable;
	actor_start(actor_spawn(actor, NULL));
	CHECK_EQ(actor_run(actor, fill_next), -EAGAIN);
	CHECK_OK(rpost_pause(actor->local));
	CHECK_OK(rpost_start(full->local));
	CHECK_TRACE(actor, "start notice");
}

RoundTest(ON_NODE, ALL, pause, running_means_past_on_start_not_paused_and_before_on_stop)
{
	struct actor *actor = ACTOR(.waits = true, .gates = GATE(START) | GATE(STOP));

	CHECK(!rpost_is_running(actor->local));
	CHECK_OK(rpost_start(actor->local));
	AWAIT(actor->entered[START] == 1);
	CHECK(!rpost_is_running(actor->local));
	actor->gates = GATE(STOP);
	AWAIT(rpost_is_running(actor->local));
	CHECK_OK(rpost_pause(actor->local));
	CHECK(!rpost_is_running(actor->local));
	CHECK_OK(rpost_start(actor->local));
	rig_expect_echo(actor->ref, 8);
	CHECK(rpost_is_running(actor->local));
	CHECK_OK(rpost_stop(actor->local));
	AWAIT(actor->entered[STOP] == 1);
	CHECK(!rpost_is_running(actor->local));
}

static int is_next_current(struct actor *actor)
{
	return rpost_is_current(actor->next);
}

RoundTest(ON_NODE, ALL, pause, only_an_endpoints_own_callbacks_are_in_its_context)
{
	struct actor *actor = RUNNING(.name = "subject");
	struct actor *other = RUNNING(.minor = true, .next = actor->local);

	actor->next = actor->local;
	CHECK_EQ(actor_run(actor, is_next_current), true);
	CHECK_EQ(actor_run(other, is_next_current), false);
	actor_occupy(actor);
	CHECK(!rpost_is_current(actor->local));
}
