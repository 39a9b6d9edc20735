/* Changing the handler for later messages, and changing back. */
#include "actor.h"

SUITE(become);

#define DEPTH_MAX 64

/* A message's size says what the handler does with it. The reply's size says which one ran. */
enum order {
	STAY = 1,
	BECOME_SECOND,
	BECOME_THIRD,
	GO_BACK
};

static rpost_handler_fn second, third;

static int obey(struct rpost_endpoint *self, const struct rpost_message *message, size_t mark)
{
	int status = 0;

	if (message->size == GO_BACK)
		status = rpost_unbecome(self);
	else if (message->size != STAY)
		status = rpost_become(self, message->size == BECOME_SECOND ? second : third);
	return status < 0 ? status : rpost_reply(message, "123", mark);
}

static int first(struct actor *actor, const struct rpost_message *message)
{
	return obey(actor->self, message, 1);
}

static int second(struct rpost_endpoint *self, const struct rpost_message *message)
{
	return obey(self, message, 2);
}

static int third(struct rpost_endpoint *self, const struct rpost_message *message)
{
	return obey(self, message, 3);
}

static size_t handler_of(struct outcome *ask)
{
	CHECK_OK(outcome_wait(ask));
	return ask->size;
}

static const struct {
	enum order order;
	size_t handler;
} script[] = { { STAY, 1 }, { BECOME_SECOND, 1 }, { STAY, 2 },	  { BECOME_THIRD, 2 },
	       { STAY, 3 }, { GO_BACK, 3 },	  { STAY, 2 },	  { GO_BACK, 2 },
	       { STAY, 1 }, { BECOME_THIRD, 1 },  { GO_BACK, 3 }, { STAY, 1 } };

RoundTest(ON_EVERY, ALL, become, changes_the_handler_for_later_messages_and_back)
{
	struct actor *actor = RUNNING(.act = first);

	for (size_t i = 0; i < COUNT_OF(script); i++)
		CHECK_EQ(handler_of(rig_ask(actor->ref, script[i].order, 0)), script[i].handler);
}

RoundTest(ON_EVERY, SERIAL, become, applies_to_messages_that_already_wait)
{
	struct actor *actor = PAUSED(.act = first);
	struct outcome *asks[COUNT_OF(script)];

	for (size_t i = 0; i < COUNT_OF(script); i++)
		asks[i] = rig_ask(actor->ref, script[i].order, 0);
	CHECK_OK(outcome_wait(rig_flush(actor->ref, 0)));
	CHECK_OK(rpost_start(actor->local));
	for (size_t i = 0; i < COUNT_OF(script); i++)
		CHECK_EQ(handler_of(asks[i]), script[i].handler);
}

static int become_second(struct actor *actor)
{
	return rpost_become(actor->self, second);
}

static int become_third(struct actor *actor)
{
	return rpost_become(actor->self, third);
}

static int go_back(struct actor *actor)
{
	return rpost_unbecome(actor->self);
}

RoundTest(ON_NODE, ALL, become, goes_64_deep_and_no_further_back_than_the_first)
{
	struct actor *actor = RUNNING(.act = first, .on_start = become_second);

	for (size_t depth = 1; depth < DEPTH_MAX; depth++)
		CHECK_OK(actor_run(actor, become_second));
	CHECK_EQ(actor_run(actor, become_third), -ENOSPC);
	for (size_t depth = 0; depth < DEPTH_MAX; depth++) {
		CHECK_EQ(handler_of(rig_ask(actor->ref, STAY, 0)), 2);
		CHECK_OK(actor_run(actor, go_back));
	}
	CHECK_EQ(actor_run(actor, go_back), -ENOENT);
	CHECK_EQ(handler_of(rig_ask(actor->ref, STAY, 0)), 1);
}

static int switch_back_and_forth(struct actor *actor)
{
	int status = 0;

	for (size_t i = 0; i < 2 * DEPTH_MAX && status == 0; i++)
		status = rpost_become_instead(actor->self, i % 2 ? third : second);
	return status;
}

RoundTest(ON_NODE, ALL, become, a_switch_replaces_the_handler_and_goes_no_deeper)
{
	struct actor *actor = RUNNING(.act = first, .on_start = become_second);

	CHECK_OK(actor_run(actor, switch_back_and_forth));
	CHECK_EQ(handler_of(rig_ask(actor->ref, GO_BACK, 0)), 3);
	CHECK_EQ(handler_of(rig_ask(actor->ref, STAY, 0)), 1);
	CHECK_EQ(actor_run(actor, go_back), -ENOENT);
}

RoundTest(ON_NODE, ALL, become, is_undone_by_a_restart)
{
	struct actor *parent = RUNNING(.minor = true, .supervision.directive = RPOST_RESTART);
	struct actor *child = CHILD(parent, .act = first);

	CHECK_OK(actor_run(child, become_second));
	CHECK_OK(actor_run(child, become_third));
	SCHEDULE(child, .result = -EIO);
	CHECK_TRACE(child, "start task error restart start");
	CHECK_EQ(handler_of(rig_ask(child->ref, STAY, 0)), 1);
	CHECK_EQ(actor_run(child, go_back), -ENOENT);
}
