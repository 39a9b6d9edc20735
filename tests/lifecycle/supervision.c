/* What a parent's policy makes of a child's failure. */
#include "actor.h"

SUITE(supervision);

#define SUPERVISOR(...) RUNNING(.minor = true, .supervision = { __VA_ARGS__ })

RoundTest(ON_EVERY, ALL, supervision, resumes_by_default)
{
	struct actor *parent = RUNNING(.minor = true);
	struct actor *child = CHILD(parent, .name = "child");

	poison(child);
	CHECK_TRACE(child, "start message error");
	rig_expect_echo(child->ref, 8);
	CHECK_TRACE(child, "start message error message");
	CHECK_TRACE(parent, "start");
}

RoundTest(ON_EVERY, SERIAL, supervision, a_restart_keeps_ref_and_inbox_and_does_not_retry)
{
	struct actor *parent = SUPERVISOR(.directive = RPOST_RESTART);
	struct actor *child = actor_pause(CHILD(parent, .holds = true, .failure = -EDOM));
	struct outcome *failing = rig_ask(child->ref, POISON, 0);
	struct outcome *behind = send_backlog(child, 5);

	CHECK_OK(rpost_start(child->local));
	CHECK_EQ(outcome_wait(failing), -EREMOTEIO);
	CHECK_OK(outcome_wait(behind));
	CHECK_TRACE(child, "start message error restart start message*6");
	CHECK_EQ(child->restart_cause, -EDOM);
	CHECK(rpost_is_running(child->local));
	CHECK_EQ(rig.dead_letters, 0);
	CHECK_TRACE(parent, "start");
}

RoundTest(ON_EVERY, ALL, supervision, messages_during_a_restart_are_kept_too)
{
	struct actor *child = CHILD(SUPERVISOR(.directive = RPOST_RESTART), .name = "child");
	struct actor *grandchild = CHILD(child, .minor = true, .stops_later = true);

	poison(child);
	CHECK_TRACE(grandchild, "start stop");
	struct outcome *ask = send_backlog(child, 5);

	CHECK_TRACE(child, "start message error");
	CHECK_OK(rpost_finish_stop(grandchild->local, 0));
	CHECK_OK(outcome_wait(ask));
	CHECK_TRACE(child, "start message error restart start message*6");
	CHECK(grandchild->ticks[DESTROY] < child->ticks[RESTART]);
}

RoundTest(ON_NODE, POOL, supervision, a_restart_waits_for_the_other_threads_and_runs_alone)
{
	struct actor *child = CHILD(SUPERVISOR(.directive = RPOST_RESTART), .gates = GATE(TASK));

	SCHEDULE(child, .delay_ns = 0);
	AWAIT(child->entered[TASK] == 1);
	poison(child);
	settle();
	CHECK_TRACE(child, "start message error");
	child->gates = 0;
	CHECK_TRACE(child, "start message error task restart start");
	rig_expect_echo(child->ref, 8);
}

static int ask_and_watch(struct actor *actor)
{
	int status = rpost_ask(actor->next, 0, NULL, 0, RPOST_FOREVER, actor_on_result, actor);

	return status < 0 ? status : rpost_watch(actor->self, actor->next);
}

RoundTest(ON_NODE, ALL, supervision, a_restart_cancels_asks_and_timers_and_keeps_watches)
{
	struct probe *keeper = PROBE(.act = act_keep);
	struct actor *child = CHILD(SUPERVISOR(.directive = RPOST_RESTART), .next = keeper->ref);
	struct chore *timer = SCHEDULE(child, .delay_ns = RPOST_SECONDS(3600));

	CHECK_OK(actor_run(child, ask_and_watch));
	probe_expect(keeper, 1);
	poison(child);
	CHECK_TRACE(child, "start message error result restart start");
	CHECK_EQ(child->result, -ECANCELED);
	AWAIT(timer->releases == 1);
	CHECK_EQ(rpost_timer_cancel(timer->timer), -EALREADY);
	CHECK_OK(rpost_token_reply(keeper->tokens[0], NULL, 0));
	CHECK_OK(rpost_stop(keeper->local));
	CHECK_TRACE(child, "start message error result restart start notice");
}

static int take_token(struct actor *actor)
{
	return rpost_set_fence(actor->self, (struct rpost_fence){ 0, 7 });
}

static int read_token(struct actor *actor)
{
	return (int)rpost_fence_of(actor->self).low;
}

static int watch_next(struct actor *actor)
{
	return rpost_watch(actor->self, actor->next);
}

RoundTest(ON_NODE, ALL, supervision, a_restart_keeps_the_token_and_is_no_termination)
{
	struct actor *parent = SUPERVISOR(.directive = RPOST_RESTART);
	struct actor *child = CHILD(parent, .fenced = true);
	struct rpost_future *end;

	parent->next = child->local;
	CHECK_OK(actor_run(parent, watch_next));
	CHECK_OK(rpost_termination_future(child->local, PATIENCE, &end));
	CHECK_OK(actor_run(child, take_token));
	SCHEDULE(child, .result = -EIO);
	CHECK_TRACE(child, "start task error restart start");
	CHECK_EQ(actor_run(child, read_token), 7);
	CHECK(!rpost_future_poll(end));
	CHECK_TRACE(parent, "start");
	CHECK_OK(rpost_stop(child->local));
	CHECK_OK(result_of(end).status);
	CHECK_TRACE(parent, "start notice");
}

static int spawn_helper(struct actor *actor)
{
	struct actor **helpers = actor->context;

	return actor_register(helpers[actor->count[START]], actor->self);
}

RoundTest(ON_NODE, ALL, supervision, on_start_can_spawn_the_same_children_after_a_restart)
{
	struct actor *helpers[] = { DRAFT(.name = "helper", .minor = true),
				    DRAFT(.name = "helper", .minor = true) };
	struct actor *child = CHILD(SUPERVISOR(.directive = RPOST_RESTART),
				    .on_start = spawn_helper, .context = helpers);

	poison(child);
	CHECK_TRACE(child, "start message error restart start");
	CHECK_EQ(helpers[0]->count[DESTROY], 1);
	CHECK(helpers[1]->registered);
	rig_expect_echo(actor_start(helpers[1])->ref, 8);
}

static int fail_again(struct actor *actor)
{
	return actor->count[RESTART] > 0 ? -EPIPE : 0;
}

RoundTest(ON_NODE, FLINK, supervision, a_start_that_fails_after_a_restart_ends_the_child)
{
	struct actor *child = CHILD(SUPERVISOR(.directive = RPOST_RESTART), .on_start = fail_again);

	poison(child);
	CHECK_EQ(end_of(child), -EPIPE);
	CHECK_TRACE(child, "start message error restart start destroy");
}

static void expect_restarts(struct actor *child, unsigned int count)
{
	for (unsigned int i = 1; i <= count; i++) {
		poison(child);
		AWAIT(child->count[START] == 1 + i);
	}
}

static void expect_stop_after(struct actor *parent, unsigned int restarts)
{
	struct actor *child = CHILD(parent, .failure = -EDOM);

	expect_restarts(child, restarts);
	poison(child);
	CHECK_EQ(end_of(child), -EDOM);
	CHECK_EQ(child->count[RESTART], restarts);
	CHECK_EQ(child->count[STOP], 1);
	CHECK_TRACE(parent, "start");
}

RoundTest(ON_NODE, ALL, supervision, one_restart_too_many_in_the_window_stops_that_child)
{
	struct actor *parent = SUPERVISOR(.directive = RPOST_RESTART, .restarts_max = 3,
					  .window_ns = RPOST_SECONDS(3600));

	expect_stop_after(parent, 3);
	expect_stop_after(parent, 3);
	expect_stop_after(SUPERVISOR(.directive = RPOST_RESTART), 10);
	expect_stop_after(SUPERVISOR(.directive = RPOST_RESTART, .restarts_max = RPOST_NONE), 0);
}

RoundTest(ON_NODE, ALL, supervision, restarts_outside_the_window_do_not_count)
{
	const uint64_t window = RPOST_MILLISECONDS(3);
	struct actor *parent =
		SUPERVISOR(.directive = RPOST_RESTART, .restarts_max = 1, .window_ns = window);
	struct actor *child = CHILD(parent, .name = "child");

	for (unsigned int i = 1; i <= 4; i++) {
		poison(child);
		AWAIT(child->count[START] == 1 + i);
		nap(2 * window);
	}
	rig_expect_echo(child->ref, 8);
}

RoundTest(ON_EVERY, SERIAL, supervision, stop_aborts_the_child_with_the_failure)
{
	struct actor *parent = SUPERVISOR(.directive = RPOST_STOP);
	struct actor *sibling = CHILD(parent, .minor = true);
	struct actor *child = actor_pause(CHILD(parent, .holds = true, .failure = -EDOM));
	struct outcome *failing = rig_ask(child->ref, POISON, 0);
	struct outcome *behind = send_backlog(child, 5);

	CHECK_OK(rpost_start(child->local));
	CHECK_EQ(outcome_wait(failing), -EREMOTEIO);
	expect_never_ran(behind, -ENOENT);
	CHECK_EQ(end_of(child), -EDOM);
	CHECK_TRACE(child, "start message error stop destroy");
	AWAIT(rig.dead_letters == 6);
	rig_expect_echo(sibling->ref, 8);
	CHECK_TRACE(parent, "start");
}

RoundTest(ON_NODE, ALL, supervision, escalating_stops_a_parent_that_has_none)
{
	struct actor *parent = RUNNING(.supervision.directive = RPOST_ESCALATE);
	struct actor *sibling = CHILD(parent, .minor = true);
	struct actor *child = CHILD(parent, .minor = true, .failure = -EDOM);

	poison(child);
	CHECK_EQ(end_of(child), -EDOM);
	CHECK_EQ(end_of(parent), -EDOM);
	CHECK_TRACE(parent, "start error stop destroy");
	CHECK_EQ(parent->error, -EDOM);
	CHECK_EQ(parent->error_type, -1);
	CHECK_TRACE(sibling, "start stop destroy");
}

static struct actor *escalate_under(struct actor *top)
{
	struct actor *parent = CHILD(top, .supervision.directive = RPOST_ESCALATE);
	struct actor *child = CHILD(parent, .minor = true, .failure = -EDOM);

	poison(child);
	CHECK_EQ(end_of(child), -EDOM);
	return parent;
}

RoundTest(ON_NODE, ALL, supervision, escalating_leaves_the_parent_to_its_own_supervisor)
{
	struct actor *top = SUPERVISOR(.directive = RPOST_ESCALATE);
	struct actor *parent = escalate_under(top);

	CHECK_EQ(end_of(parent), -EDOM);
	CHECK_EQ(end_of(top), -EDOM);

	parent = escalate_under(SUPERVISOR(.directive = RPOST_RESUME));
	CHECK_TRACE(parent, "start error");
	rig_expect_echo(parent->ref, 8);
	CHECK_OK(rpost_stop(parent->local));
	CHECK_OK(end_of(parent));

	parent = escalate_under(SUPERVISOR(.directive = RPOST_RESTART));
	CHECK_TRACE(parent, "start error restart start");
	CHECK_EQ(parent->restart_cause, -EDOM);
}

static enum rpost_directive decide(int failure)
{
	return failure == -EAGAIN ? RPOST_RESUME : failure == -EIO ? RPOST_RESTART : RPOST_STOP;
}

RoundTest(ON_NODE, ALL, supervision, a_deciding_function_chooses_by_the_failure)
{
	struct actor *parent = SUPERVISOR(.directive = RPOST_ESCALATE, .decide = decide);
	struct actor *child = CHILD(parent, .failure = -EAGAIN);

	poison(child);
	CHECK_TRACE(child, "start message error");
	child->failure = -EIO;
	poison(child);
	CHECK_TRACE(child, "start message error message error restart start");
	SCHEDULE(child, .result = -EDOM);
	CHECK_EQ(end_of(child), -EDOM);
	CHECK_TRACE(parent, "start");
}

RoundTest(ON_NODE, SERIAL, supervision, a_close_that_waits_behind_a_restart_still_completes)
{
	struct actor *child =
		actor_pause(CHILD(SUPERVISOR(.directive = RPOST_RESTART), .holds = true));

	CHECK_OK(rig_tell(child->ref, POISON));
	CHECK_OK(rig_tell(child->ref, 8));
	CHECK_OK(rpost_stop(child->local));
	CHECK_OK(end_of(child));
	CHECK_TRACE(child, "start message error restart start message stop destroy");
}

RoundTest(ON_NODE, ONCE, supervision, a_policy_beyond_the_limits_is_refused)
{
	struct actor *parent = DRAFT(.supervision.restarts_max = 1025);
	struct rpost_error error;

	CHECK_EQ(rpost_spawn(rig.home->node, "parent", &parent->options, NULL, &error), -EINVAL);
	CHECK_HAS(error.text, "1024");
	CHECK_EQ(actor_register(DRAFT(.supervision.directive = RPOST_ESCALATE + 1), NULL), -EINVAL);
	expect_stop_after(SUPERVISOR(.directive = RPOST_RESTART, .restarts_max = 1024,
				     .window_ns = RPOST_FOREVER),
			  1024);
}
