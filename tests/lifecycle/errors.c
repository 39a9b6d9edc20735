/* A handler or a task that fails, in an endpoint with no supervisor. */
#include "actor.h"

SUITE(errors);

RoundTest(ON_EVERY, ALL, errors, fail_the_ask_and_reach_on_error_and_the_endpoint_lives)
{
	struct actor *actor = RUNNING(.failure = -EDOM);

	poison(actor);
	CHECK_TRACE(actor, "start message error");
	CHECK_EQ(actor->error, -EDOM);
	CHECK_EQ(actor->error_type, 0);
	CHECK_OK(rig_tell(actor->ref, POISON));
	CHECK_TRACE(actor, "start message error message error");
	CHECK_EQ(actor->error_type, 1);
	rig_expect_echo(actor->ref, 8);
	CHECK_OK(rpost_stop(actor->local));
	CHECK_OK(end_of(actor));
	CHECK_EQ(rig.dead_letters, 0);
}

static int reply_and_fail(struct actor *actor, const struct rpost_message *message)
{
	actor->notes[0] = rpost_reply(message, message->data, message->size);
	return actor->failure;
}

RoundTest(ON_EVERY, ALL, errors, after_a_reply_leave_the_reply_and_still_reach_on_error)
{
	struct actor *actor = RUNNING(.act = reply_and_fail);

	rig_expect_echo(actor->ref, 100);
	CHECK_TRACE(actor, "start message error");
	CHECK_OK(actor->notes[0]);
}

static int refuse_politely(struct actor *actor, const struct rpost_message *message)
{
	(void)actor;
	return rpost_fail(message, 404, "no such job") + 1;
}

RoundTest(ON_NODE, ALL, errors, neither_a_failed_ask_nor_a_positive_result_is_one)
{
	struct actor *actor = RUNNING(.act = refuse_politely);

	CHECK_EQ(outcome_wait(rig_ask(actor->ref, 8, 0)), -EREMOTEIO);
	CHECK_OK(rpost_stop(actor->local));
	CHECK_TRACE(actor, "start message stop destroy");
}

RoundTest(ON_NODE, ALL, errors, of_a_task_reach_on_error_with_no_message)
{
	struct actor *actor = RUNNING(.name = "worker");

	SCHEDULE(actor, .result = -EDOM);
	CHECK_TRACE(actor, "start task error");
	CHECK_EQ(actor->error, -EDOM);
	CHECK_EQ(actor->error_type, -1);
	rig_expect_echo(actor->ref, 8);
}

RoundTest(ON_NODE, ALL, errors, an_endpoints_own_policy_is_for_its_children_only)
{
	struct actor *actor = RUNNING(.supervision.directive = RPOST_STOP);

	poison(actor);
	CHECK_TRACE(actor, "start message error");
	rig_expect_echo(actor->ref, 8);
}
