/* The result of a termination, what is true once it is reported, and on_destroy. */
#include "actor.h"

SUITE(termination);

#define REMEMBERED 1024

RoundTest(ON_NODE, ALL, termination, every_waiter_gets_the_result_of_on_stop_before_or_after)
{
	struct actor *actor = RUNNING(.on_stop = return_failure, .failure = -EDOM);
	struct rpost_future *ends[3];

	for (size_t i = 0; i < COUNT_OF(ends); i++)
		CHECK_OK(rpost_termination_future(actor->local, PATIENCE, &ends[i]));
	CHECK(!rpost_future_poll(ends[0]));
	CHECK_OK(rpost_stop(actor->local));
	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		struct rpost_result result = result_of(ends[i]);

		CHECK_EQ(result.status, -EREMOTEIO);
		CHECK_EQ(result.code, -EDOM);
	}
	CHECK_EQ(end_of(actor), -EDOM);
}

RoundTest(ON_NODE, ALL, termination, the_name_is_free_by_the_time_it_is_reported)
{
	for (size_t i = 0; i < 30; i++) {
		struct actor *actor = RUNNING(.name = "phoenix");

		CHECK_OK(i % 2 ? rpost_stop(actor->local) : rpost_abort(actor->local));
		CHECK_OK(end_of(actor));
	}
}

RoundTest(ON_NODE, ALL, termination, is_not_reported_until_on_destroy_has_returned)
{
	struct actor *actor = RUNNING(.gates = GATE(DESTROY));
	struct rpost_future *before, *during;

	CHECK_OK(rpost_termination_future(actor->local, PATIENCE, &before));
	CHECK_OK(rpost_stop(actor->local));
	AWAIT(actor->entered[DESTROY] == 1);
	CHECK_OK(rpost_termination_future(actor->local, PATIENCE, &during));
	settle();
	CHECK(!rpost_future_poll(before) && !rpost_future_poll(during));
	actor->gates = 0;
	CHECK_OK(result_of(before).status);
	CHECK_OK(result_of(during).status);
}

RoundTest(ON_NODE, ALL, termination, a_wait_can_time_out_or_be_given_up_and_the_endpoint_lives)
{
	struct actor *actor = RUNNING(.name = "lasting");
	struct rpost_future *end;

	CHECK_OK(rpost_termination_future(actor->local, RPOST_MILLISECONDS(2), &end));
	CHECK_EQ(result_of(end).status, -ETIMEDOUT);
	CHECK_OK(rpost_termination_future(actor->local, RPOST_FOREVER, &end));
	CHECK_OK(rpost_future_cancel(end));
	CHECK_EQ(result_of(end).status, -ECANCELED);
	CHECK_OK(rpost_termination_future(actor->local, RPOST_FOREVER, &end));
	rpost_future_release(end);
	struct outcome *ask = rig_ask(actor->ref, 8, 0);

	CHECK_OK(outcome_wait(ask));
	CHECK_OK(rpost_stop(actor->local));
	CHECK_OK(end_of(actor));
}

static int fail_to_stop(struct rpost_endpoint *self)
{
	(void)self;
	return -EDOM;
}

static int status_of_end(struct rpost_ref ref)
{
	struct rpost_future *end;

	CHECK_OK(rpost_termination_future(ref, PATIENCE, &end));
	return result_of(end).status;
}

static struct rpost_ref live_and_die(int (*on_stop)(struct rpost_endpoint *), int status)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref ref;

	options.on_stop = on_stop;
	CHECK_OK(rpost_spawn(rig.home->node, "mayfly", &options, &ref, NULL));
	CHECK_OK(rpost_stop(ref));
	CHECK_EQ(status_of_end(ref), status);
	return ref;
}

NodeTest(termination, the_node_remembers_the_last_1024)
{
	struct rpost_ref first = live_and_die(fail_to_stop, -EREMOTEIO);

	for (size_t i = 1; i < REMEMBERED; i++)
		live_and_die(NULL, 0);
	CHECK_EQ(status_of_end(first), -EREMOTEIO);
	live_and_die(NULL, 0);
	CHECK_EQ(status_of_end(first), -ENOENT);
	CHECK_EQ(site_close(rig.home), -EDOM);
}

RoundTest(ON_NODE, ALL, termination, a_closing_node_ends_running_paused_and_unstarted_endpoints)
{
	struct site *site = site_open("");
	struct actor *paused = PAUSED(.site = site);
	struct actor *running = RUNNING(.site = site, .minor = true);
	struct actor *unstarted = ACTOR(.site = site, .minor = true, .waits = true, .holds = true);
	struct rpost_future *end;

	CHECK_OK(rig_tell(paused->ref, 8));
	CHECK_OK(rig_tell(unstarted->ref, 8));
	CHECK_OK(rpost_termination_future(running->local, RPOST_FOREVER, &end));
	rpost_node_shutdown(site->node);
	CHECK_OK(result_of(end).status);
	CHECK_OK(site_close(site));
	CHECK_TRACE(paused, "start message stop destroy");
	CHECK_TRACE(running, "start stop destroy");
	CHECK_TRACE(unstarted, "destroy");
	CHECK_EQ(rig.dead_letters, 1);
}

RoundTest(ON_NODE, ALL, termination, an_endpoint_that_was_refused_gets_no_on_destroy)
{
	struct actor *refused = DRAFT(.name = "taken");

	RUNNING(.name = "taken", .minor = true);
	CHECK_EQ(actor_register(refused, NULL), -EEXIST);
	settle();
	CHECK_TRACE(refused, "");
	RUNNING(.name = "free");
}
