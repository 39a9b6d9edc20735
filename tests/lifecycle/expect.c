/* What several tests expect of an actor: its trace, its end, its refusals. Test's thread only. */
#include "actor.h"

static unsigned long count_events(const char *trace)
{
	unsigned long count = *trace != '\0';

	for (; *trace; trace++)
		count += *trace == '*' ? strtoul(trace + 1, NULL, 10) - 1 : *trace == ' ';
	return count;
}

static const char *print_trace(const struct actor *actor)
{
	static const char *const names[EVENTS] = {
		[START] = "start",     [MESSAGE] = "message", [TASK] = "task",
		[RESULT] = "result",   [NOTICE] = "notice",   [ERROR] = "error",
		[RESTART] = "restart", [STOP] = "stop",	      [DESTROY] = "destroy",
	};
	const char *text = "";

	for (size_t at = 0, run; at < TRACE_MAX && actor->trace[at]; at += run) {
		for (run = 1; at + run < TRACE_MAX && actor->trace[at + run] == actor->trace[at];)
			run++;
		text = rig_format("%s%s%s%s", text, at ? " " : "", names[actor->trace[at]],
				  run > 1 ? rig_format("*%zu", run) : "");
	}
	return text;
}

static bool has_traced(const struct actor *actor, size_t count)
{
	for (size_t at = 0; at < count; at++)
		if (!actor->trace[at])
			return false;
	return true;
}

void check_trace(struct actor *actor, const char *expected, const struct place *place)
{
	uint64_t since_ns = now_ns();

	while (!has_traced(actor, count_events(expected)) && now_ns() - since_ns < PATIENCE)
		nap(RPOST_MICROSECONDS(100));
	const char *trace = print_trace(actor);

	if (strcmp(trace, expected) != 0)
		cr_assert_fail("%s:%d: %s went \"%s\", not \"%s\"", place->file, place->line,
			       place->text, trace, expected);
}

struct rpost_result result_of(struct rpost_future *future)
{
	(void)rpost_future_wait(future);
	const struct rpost_result *polled = rpost_future_poll(future);

	if (!polled)
		abort();
	struct rpost_result result = *polled;

	result.text = NULL;
	result.data = NULL;
	rpost_future_release(future);
	return result;
}

int end_of(struct actor *actor)
{
	struct rpost_future *future;

	CHECK_OK(rpost_termination_future(actor->local, PATIENCE, &future));
	struct rpost_result result = result_of(future);

	CHECK_EQ(result.status, result.code < 0 ? -EREMOTEIO : 0);
	CHECK_EQ(actor->count[DESTROY], 1);
	return result.code;
}

void expect_never_ran(struct outcome *ask, int status)
{
	CHECK_EQ(outcome_wait(ask), status);
	CHECK(!ask->may_have_run);
}

void expect_refusal(struct actor *actor, int status)
{
	unsigned int handled = actor->entered[MESSAGE];
	unsigned int dead_letters = rig.dead_letters;
	int told = rig_tell(actor->ref, 8);

	if (told == 0 && rig.remote) {
		AWAIT(rig.dead_letters > dead_letters);
		CHECK_EQ(rig.dead_reason, status);
	} else {
		CHECK_EQ(told, status);
	}
	struct outcome *ask = rig_try_ask(actor->ref, 8, 0);

	expect_never_ran(ask, status);
	CHECK(rig.remote || ask->refusal != 0);
	AWAIT(rig.dead_letters == dead_letters + (told == 0) + (ask->refusal == 0));
	CHECK_EQ(actor->entered[MESSAGE], handled);
}

void poison(struct actor *actor)
{
	struct outcome *ask = rig_ask(actor->ref, POISON, 0);

	CHECK_EQ(outcome_wait(ask), -EREMOTEIO);
	CHECK_EQ(ask->code, actor->failure);
	CHECK(ask->may_have_run);
}

struct outcome *send_backlog(struct actor *actor, uint32_t count)
{
	STREAM(.to = actor->ref, .count = count, .size = 100);
	struct outcome *ask = rig_ask(actor->ref, 8, 0);

	CHECK_OK(outcome_wait(rig_flush(actor->ref, 0)));
	return ask;
}

bool name_is_taken(const char *name)
{
	struct rpost_ref ref;
	int status = rpost_connect(rig.home->node, name, PATIENCE, &ref, NULL);

	CHECK(status == 0 || status == -ENOENT);
	return status == 0;
}

int return_failure(struct actor *actor)
{
	return actor->failure;
}
