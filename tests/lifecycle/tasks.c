/* Functions that run in an endpoint's serial context: now, later, periodically or for a result.
 * Every chore also checks that it is never early and that it is released once. */
#include "actor.h"

SUITE(tasks);

#define NEVER_DUE RPOST_SECONDS(3600)

static int schedule(void *chore)
{
	return chore_schedule(chore);
}

RoundTest(ON_LOCAL, ALL, tasks, run_now_or_after_a_delay_from_any_thread)
{
	struct actor *actor = RUNNING(.name = "worker");

	for (uint64_t i = 0; i < 20; i++)
		CHECK_OK(rig_run(schedule,
				 CHORE(actor, .delay_ns = RPOST_MICROSECONDS(i * i * 30))));
	CHECK_TRACE(actor, "start task*20");
}

static int note_context(struct rpost_endpoint *self, void *context)
{
	struct actor *actor = actor_enter(self, TASK);

	actor->notes[0] = context == actor->notes;
	actor_leave(actor, TASK);
	return 0;
}

RoundTest(ON_NODE, ALL, tasks, a_bare_function_runs_with_its_context)
{
	struct actor *actor = RUNNING(.name = "worker");

	CHECK_OK(rpost_schedule_now(actor->local, note_context, actor->notes));
	CHECK_TRACE(actor, "start task");
	CHECK(actor->notes[0]);
}

RoundTest(ON_NODE, SERIAL, tasks, run_in_line_with_messages)
{
	struct actor *actor = RUNNING(.name = "worker");

	actor_occupy(actor);
	for (uint32_t i = 1; i <= 3; i++) {
		STREAM(.to = actor->ref, .count = i, .size = 8);
		SCHEDULE(actor, .delay_ns = 0);
	}
	CHECK_OK(rig_tell(actor->ref, 8));
	CHECK_OK(rpost_stop(actor->local));
	actor->gates = 0;
	CHECK_TRACE(actor,
		    "start message*2 task message*2 task message*3 task message stop destroy");
}

static int note_turn(struct chore *chore)
{
	chore->result = (int)chore->actor->count[TASK];
	return 0;
}

RoundTest(ON_NODE, SERIAL, tasks, need_no_room_keep_their_order_and_run_before_a_close)
{
	struct actor *actor = PAUSED(.inbox_bytes = 4096);
	uint32_t backlog = FILL(.to = actor->ref);
	struct chore *chores[500];

	for (size_t i = 0; i < COUNT_OF(chores); i++)
		chores[i] = SCHEDULE(actor, .act = note_turn);
	CHECK_OK(rpost_stop(actor->local));
	CHECK_TRACE(actor, rig_format("start message*%u task*500 stop destroy", backlog));
	for (size_t i = 0; i < COUNT_OF(chores); i++)
		CHECK_EQ(chores[i]->result, i);
}

RoundTest(ON_NODE, ALL, tasks, a_periodic_one_repeats_until_it_is_cancelled)
{
	struct actor *actor = RUNNING(.name = "worker");
	struct chore *chore = SCHEDULE(actor, .delay_ns = RPOST_MILLISECONDS(3),
				       .period_ns = RPOST_MILLISECONDS(1));

	AWAIT(chore->runs >= 5);
	CHECK_EQ(chore->releases, 0);
	int status = rpost_timer_cancel(chore->timer);
	unsigned int runs = chore->runs;

	CHECK(status == 0 || status == -EINPROGRESS);
	AWAIT(chore->releases == 1);
	CHECK(chore->runs <= runs + (status == -EINPROGRESS));
	CHECK_EQ(rpost_timer_cancel(chore->timer), -EALREADY);
}

RoundTest(ON_NODE, ALL, tasks, a_periodic_one_skips_the_runs_that_it_missed)
{
	const uint64_t period = RPOST_MILLISECONDS(2);
	struct actor *actor = RUNNING(.gates = GATE(TASK));
	struct chore *chore = SCHEDULE(actor, .period_ns = period);

	AWAIT(actor->entered[TASK] > 0);
	nap(30 * period);
	CHECK_EQ(actor->entered[TASK], 1);
	uint64_t opened_ns = now_ns();

	actor->gates = 0;
	AWAIT(chore->runs >= 8);
	/* One was running, one may have been overdue, and the rest keep to the period. */
	CHECK(now_ns() - opened_ns >= 5 * period);
}

RoundTest(ON_NODE, ALL, tasks, a_cancelled_one_never_runs_even_if_it_was_due)
{
	struct actor *actor = PAUSED(.name = "worker");
	struct chore *chores[] = { SCHEDULE(actor, .delay_ns = 0),
				   SCHEDULE(actor, .delay_ns = RPOST_MILLISECONDS(1)),
				   SCHEDULE(actor, .period_ns = RPOST_MILLISECONDS(1)),
				   SCHEDULE(actor, .delay_ns = NEVER_DUE) };

	settle();
	for (size_t i = 0; i < COUNT_OF(chores); i++) {
		CHECK_OK(rpost_timer_cancel(chores[i]->timer));
		CHECK_EQ(rpost_timer_cancel(chores[i]->timer), -EALREADY);
	}
	CHECK_OK(rpost_start(actor->local));
	for (size_t i = 0; i < COUNT_OF(chores); i++)
		AWAIT(chores[i]->releases == 1);
	CHECK_TRACE(actor, "start");
}

RoundTest(ON_NODE, ALL, tasks, cancelling_a_running_one_says_so_and_it_does_not_start_again)
{
	struct actor *actor = RUNNING(.gates = GATE(TASK));
	struct chore *chore = SCHEDULE(actor, .period_ns = RPOST_MILLISECONDS(1));

	AWAIT(actor->entered[TASK] == 1);
	CHECK_EQ(rpost_timer_cancel(chore->timer), -EINPROGRESS);
	actor->gates = 0;
	AWAIT(chore->releases == 1);
	CHECK_TRACE(actor, "start task");
}

static int cancel_self(struct chore *chore)
{
	chore->result = rpost_timer_cancel(chore->timer);
	return 0;
}

RoundTest(ON_NODE, ALL, tasks, one_can_cancel_itself)
{
	struct actor *actor = PAUSED(.name = "worker");
	struct chore *chore =
		SCHEDULE(actor, .period_ns = RPOST_MILLISECONDS(1), .act = cancel_self);

	CHECK_OK(rpost_start(actor->local));
	AWAIT(chore->releases == 1);
	CHECK_OK(chore->result);
	CHECK_EQ(chore->runs, 1);
}

RoundTest(ON_NODE, ALL, tasks, the_timer_of_one_that_has_ended_cancels_no_other)
{
	struct actor *actor = RUNNING(.name = "worker");
	struct chore *ended = SCHEDULE(actor, .delay_ns = 0);

	AWAIT(ended->releases == 1);
	struct chore *next = SCHEDULE(actor, .delay_ns = NEVER_DUE);

	CHECK_EQ(rpost_timer_cancel(ended->timer), -EALREADY);
	CHECK_EQ(rpost_timer_cancel((struct rpost_timer){ 0 }), -EALREADY);
	CHECK_OK(rpost_timer_cancel(next->timer));
}

static int schedule_own(struct actor *actor)
{
	actor->notes[0] = chore_schedule(actor->context);
	return 0;
}

RoundTest(ON_NODE, ALL, tasks, none_runs_after_the_stop_and_all_are_released)
{
	struct actor *actor = RUNNING(.on_stop = schedule_own);
	struct chore *ticking = SCHEDULE(actor, .period_ns = RPOST_MICROSECONDS(100));
	struct chore *distant = SCHEDULE(actor, .delay_ns = NEVER_DUE);
	struct chore *endless = SCHEDULE(actor, .delay_ns = RPOST_FOREVER);
	struct chore *last = actor->context = CHORE(actor, .delay_ns = 0);

	AWAIT(ticking->runs > 0);
	CHECK_OK(rpost_stop(actor->local));
	CHECK_OK(end_of(actor));
	CHECK_OK(actor->notes[0]);
	CHECK_EQ(distant->runs + endless->runs + last->runs, 0);
	CHECK_EQ(rpost_timer_cancel(distant->timer), -EALREADY);
	CHECK_EQ(chore_schedule(CHORE(actor, .delay_ns = 0)), -ENOENT);
	CHECK_EQ(rpost_schedule_now(actor->local, note_context, NULL), -ENOENT);
}

static struct rpost_future *call(struct chore *chore, uint64_t timeout_ns)
{
	struct rpost_future *future;

	CHECK_OK(chore_call(chore, timeout_ns, &future));
	return future;
}

RoundTest(ON_NODE, ALL, tasks, a_call_gives_the_result_or_the_failure)
{
	struct actor *actor = RUNNING(.name = "worker");
	struct rpost_result good =
		result_of(call(CHORE(actor, .result = 42, .delay_ns = RPOST_MILLISECONDS(2)), 0));
	struct rpost_result bad = result_of(call(CHORE(actor, .result = -EDOM), 0));

	CHECK_OK(good.status);
	CHECK_EQ(good.code, 42);
	CHECK_EQ(bad.status, -EREMOTEIO);
	CHECK_EQ(bad.code, -EDOM);
	CHECK(bad.may_have_run);
	CHECK_TRACE(actor, "start task*2 error");
}

RoundTest(ON_NODE, ALL, tasks, a_call_does_not_start_once_its_future_has_ended)
{
	struct actor *actor = PAUSED(.name = "worker");
	struct chore *chores[] = { CHORE(actor, .delay_ns = 0), CHORE(actor, .delay_ns = 0),
				   CHORE(actor, .delay_ns = 0) };
	struct rpost_future *cancelled = call(chores[0], RPOST_FOREVER);

	CHECK_OK(rpost_future_cancel(cancelled));
	CHECK_EQ(result_of(cancelled).status, -ECANCELED);
	CHECK_EQ(result_of(call(chores[1], RPOST_MILLISECONDS(2))).status, -ETIMEDOUT);
	rpost_future_release(call(chores[2], RPOST_FOREVER));
	CHECK_OK(rpost_start(actor->local));
	for (size_t i = 0; i < COUNT_OF(chores); i++)
		AWAIT(chores[i]->releases == 1);
	CHECK_TRACE(actor, "start");
}

RoundTest(ON_NODE, ALL, tasks, a_call_that_the_endpoint_did_not_live_to_run_says_so)
{
	struct actor *actor = PAUSED(.name = "worker");
	struct rpost_future *futures[] = { call(CHORE(actor, .delay_ns = 0), RPOST_FOREVER),
					   call(CHORE(actor, .delay_ns = NEVER_DUE),
						RPOST_FOREVER) };

	CHECK_OK(rpost_abort(actor->local));
	for (size_t i = 0; i < COUNT_OF(futures); i++) {
		struct rpost_result result = result_of(futures[i]);

		CHECK_EQ(result.status, -ENOENT);
		CHECK(!result.may_have_run);
	}
	CHECK_TRACE(actor, "start stop destroy");
	CHECK_EQ(chore_call(CHORE(actor, .delay_ns = 0), 0, &futures[0]), -ENOENT);
}

RoundTest(ON_NODE, ALL, tasks, the_limit_refuses_more_until_one_ends, "tasks_max=16")
{
	struct actor *actor = RUNNING(.name = "worker");
	struct chore *last = NULL;
	struct rpost_future *future;

	for (size_t i = 0; i < 16; i++)
		last = SCHEDULE(actor, .delay_ns = NEVER_DUE);
	struct chore *extra = CHORE(actor, .delay_ns = 0);

	CHECK_EQ(chore_schedule(extra), -ENOBUFS);
	CHECK_EQ(chore_call(extra, 0, &future), -ENOBUFS);
	CHECK_OK(rpost_timer_cancel(last->timer));
	AWAIT(chore_schedule(extra) == 0);
	CHECK_TRACE(actor, "start task");
}

RoundTest(ON_REMOTE_THREAD, ONCE, tasks, need_a_function_a_size_and_a_local_endpoint)
{
	struct actor *actor = RUNNING(.name = "worker");
	struct rpost_task task = CHORE(actor, .delay_ns = 0)->task;
	struct rpost_future *future;

	CHECK_EQ(rpost_schedule(actor->ref, &task, NULL), -EINVAL);
	CHECK_EQ(rpost_schedule_future(actor->ref, &task, 0, &future), -EINVAL);
	CHECK_EQ(rpost_schedule_now(actor->local, NULL, NULL), -EINVAL);
	task.struct_size = 0;
	CHECK_EQ(rpost_schedule(actor->local, &task, NULL), -EINVAL);
	settle();
	CHECK_TRACE(actor, "start");
}
