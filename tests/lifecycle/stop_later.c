/* A stop that on_stop puts off, and what goes on until it is finished. */
#include "actor.h"

SUITE(stop_later);

static struct actor *stopping(struct actor *actor)
{
	CHECK_OK(rpost_stop(actor->local));
	AWAIT(actor->count[STOP] == 1);
	return actor;
}
#define STOPPING(...) stopping(RUNNING(.stops_later = true, __VA_ARGS__))

static int finish_with_failure(void *argument)
{
	struct actor *actor = argument;

	return rpost_finish_stop(actor->local, actor->failure);
}

RoundTest(ON_LOCAL, ALL, stop_later, completes_from_any_thread_with_that_result)
{
	struct actor *actor = STOPPING(.failure = -EDOM);
	struct rpost_future *end;

	CHECK_OK(rpost_termination_future(actor->local, PATIENCE, &end));
	CHECK_OK(rpost_stop(actor->local));
	settle();
	CHECK(!rpost_future_poll(end));
	CHECK(!rpost_is_running(actor->local));
	CHECK_TRACE(actor, "start stop");
	CHECK_OK(rig_run(finish_with_failure, actor));
	CHECK_OK(rpost_finish_stop(actor->local, -EPIPE));
	CHECK_EQ(result_of(end).code, -EDOM);
	CHECK_TRACE(actor, "start stop destroy");
}

static int finish_at_once(struct actor *actor)
{
	actor->notes[0] = finish_with_failure(actor);
	return 0;
}

RoundTest(ON_NODE, ALL, stop_later, can_complete_before_on_stop_returns)
{
	struct actor *actor = STOPPING(.on_stop = finish_at_once);

	CHECK_EQ(end_of(actor), -EIO);
	CHECK_OK(actor->notes[0]);
}

RoundTest(ON_APART, FLINK, stop_later, the_running_handlers_reply_arrives_and_queued_asks_fail)
{
	struct actor *actor = STOPPING(.name = "leaving");
	struct outcome *running = actor_occupy(actor);
	struct outcome *queued[] = { rig_ask(actor->ref, 8, RPOST_FOREVER),
				     rig_ask(actor->ref, 8, RPOST_FOREVER) };

	CHECK_OK(rpost_finish_stop(actor->local, 0));
	settle();
	CHECK_EQ(actor->entered[DESTROY], 0);
	actor->gates = 0;
	CHECK_OK(outcome_wait(running));
	CHECK(running->intact);
	for (size_t i = 0; i < COUNT_OF(queued); i++)
		expect_never_ran(queued[i], -ENOENT);
	CHECK_OK(end_of(actor));
	rig_expect_fates(this_round.threads + 2);
	CHECK_EQ(actor->count[MESSAGE], this_round.threads);
}

static int begin_farewells(struct actor *actor)
{
	actor->notes[0] = rpost_ask(actor->next, 0, NULL, 0, 0, actor_on_result, actor);
	actor->notes[1] = rpost_watch(actor->self, actor->next);
	actor->notes[2] = chore_schedule(actor->context);
	return 0;
}

RoundTest(ON_NODE, ALL, stop_later, tasks_timers_notices_and_results_still_run)
{
	struct probe *friend = PROBE();
	struct actor *actor =
		RUNNING(.stops_later = true, .on_stop = begin_farewells, .next = friend->ref);
	struct chore *earlier = SCHEDULE(actor, .period_ns = RPOST_MILLISECONDS(1));
	struct chore *later = actor->context = CHORE(actor, .delay_ns = RPOST_MILLISECONDS(1));

	stopping(actor);
	for (size_t i = 0; i < 3; i++)
		CHECK_OK(actor->notes[i]);
	unsigned int runs = earlier->runs;

	AWAIT(actor->count[RESULT] == 1 && later->runs == 1 && earlier->runs > runs);
	CHECK_OK(actor->result);
	CHECK_OK(rpost_stop(friend->local));
	AWAIT(actor->count[NOTICE] == 1);
	CHECK_OK(rpost_finish_stop(actor->local, 0));
	CHECK_OK(end_of(actor));
}

RoundTest(ON_NODE, ALL, stop_later, abort_ends_it_as_cancelled)
{
	struct actor *actor = STOPPING(.name = "slow");

	CHECK_OK(rpost_abort(actor->local));
	CHECK_EQ(end_of(actor), -ECANCELED);
	CHECK_TRACE(actor, "start stop destroy");
}

RoundTest(ON_NODE, ALL, stop_later, does_not_hold_up_an_abort_that_came_first)
{
	struct actor *actor = RUNNING(.stops_later = true);

	CHECK_OK(rpost_abort(actor->local));
	CHECK_EQ(end_of(actor), -ECANCELED);
	CHECK_TRACE(actor, "start stop destroy");
}

static int put_off(struct actor *actor)
{
	return rpost_defer_stop(actor->self);
}

RoundTest(ON_NODE, ALL, stop_later, is_refused_outside_on_stop_and_so_is_finishing)
{
	struct actor *actor = RUNNING(.name = "early");

	CHECK_EQ(actor_run(actor, put_off), -EINVAL);
	CHECK_EQ(rpost_finish_stop(actor->local, 0), -EINVAL);
	rig_expect_echo(actor->ref, 8);
	CHECK_OK(rpost_stop(actor->local));
	CHECK_OK(end_of(actor));
}

RoundTest(ON_NODE, ONCE, stop_later, a_positive_status_is_refused)
{
	struct actor *actor = STOPPING(.name = "slow");

	CHECK_EQ(rpost_finish_stop(actor->local, 1), -EINVAL);
	CHECK_OK(rpost_finish_stop(actor->local, 0));
	CHECK_OK(end_of(actor));
}

RoundTest(ON_NODE, ALL, stop_later, a_closing_node_waits_for_it_and_reports_its_failure)
{
	struct site *site = site_open("");
	struct actor *actor = RUNNING(.site = site, .stops_later = true);

	rpost_node_shutdown(site->node);
	CHECK_TRACE(actor, "start stop");
	settle();
	CHECK_TRACE(actor, "start stop");
	CHECK_OK(rpost_finish_stop(actor->local, -EDOM));
	CHECK_EQ(site_close(site), -EDOM);
}

RoundTest(ON_NODE, ALL, stop_later, a_closing_node_gives_up_on_it_at_the_deadline)
{
	struct site *site = site_open("linger=20ms");
	struct actor *actor = STOPPING(.site = site);

	CHECK_EQ(site_close(site), -ETIMEDOUT);
	CHECK_TRACE(actor, "start stop destroy");
}
