/* The ways in which an ask ends. rig_close() checks that each ended exactly once, and that a
 * callback ran in the endpoint that asked. */
#include "rig.h"

#define SHORT RPOST_MILLISECONDS(30)

PathTest(asks, many_in_flight_each_get_their_own_reply)
{
	struct probe *probe = PROBE(.stalled = true);
	struct outcome *asks[100];

	for (size_t i = 0; i < COUNT_OF(asks); i++)
		asks[i] = rig_ask(probe->ref, 8 + i, 0);
	probe_resume(probe);
	for (size_t i = 0; i < COUNT_OF(asks); i++) {
		CHECK_OK(outcome_wait(asks[i]));
		CHECK_EQ(asks[i]->size, 8 + i);
		CHECK(asks[i]->intact);
	}
}

static int fail_with_context(struct probe *probe, const struct rpost_message *message)
{
	return rpost_fail(message, -123456, probe->context);
}

PathTest(asks, a_failure_carries_its_code_and_text)
{
	char text[] = "no such caf\xc3\xa9";
	struct outcome *ask = rig_ask(PROBE(.act = fail_with_context, .context = text)->ref, 8, 0);

	CHECK_EQ(outcome_wait(ask), -EREMOTEIO);
	CHECK_EQ(ask->code, -123456);
	CHECK(ask->may_have_run);
	cr_assert_str_eq(ask->text, text);
}

PathTest(asks, a_long_failure_text_is_cut)
{
	char *text = memset(rig_allocate(5001), 'x', 5000);
	struct outcome *ask = rig_ask(PROBE(.act = fail_with_context, .context = text)->ref, 8, 0);

	CHECK_EQ(outcome_wait(ask), -EREMOTEIO);
	CHECK_EQ(strspn(ask->text, "x"), RPOST_TEXT_MAX);
	CHECK_EQ(strlen(ask->text), RPOST_TEXT_MAX);
}

/* Type 0 is ignored, type 1 gets an error, and later types get a reply and then an error. */
static int answer_badly(struct probe *probe, const struct rpost_message *message)
{
	if (message->type > 1)
		probe->notes[0] = rpost_reply(message, message->data, message->size);
	return message->type == 0 ? 0 : -EDOM;
}

PathTest(asks, a_handler_that_does_not_answer_fails_the_ask_at_once)
{
	struct probe *probe = PROBE(.act = answer_badly);
	struct outcome *ignored = rig_ask(probe->ref, 8, RPOST_FOREVER);
	struct outcome *failed = rig_ask(probe->ref, 8, RPOST_FOREVER);

	CHECK_EQ(outcome_wait(ignored), -ENOMSG);
	CHECK(ignored->may_have_run);
	CHECK_EQ(outcome_wait(failed), -EREMOTEIO);
	CHECK_EQ(failed->code, -EDOM);
	rig_expect_echo(probe->ref, 8);
}

static int settle_twice(struct probe *probe, const struct rpost_message *message)
{
	probe->notes[0] = rpost_reply(message, message->data, message->size);
	probe->notes[1] = rpost_reply(message, "again", 5);
	probe->notes[2] = rpost_fail(message, 1, "again");
	probe->notes[3] = rpost_keep(message, &probe->tokens[0]);
	if (message->is_ask) {
		probe->notes[4] = rpost_forward(message, rpost_self(probe->self));
		probe->notes[5] = rpost_hold(message, 0);
	}
	return 0;
}

PathTest(asks, are_settled_once_and_tells_never)
{
	struct probe *probe = PROBE(.act = settle_twice);

	rig_expect_echo(probe->ref, 8);
	probe_expect(probe, 1);
	CHECK_OK(probe->notes[0]);
	for (size_t i = 1; i <= 5; i++)
		CHECK_EQ(probe->notes[i], -EALREADY);
	CHECK_OK(rig_tell(probe->ref, 8));
	probe_expect(probe, 2);
	for (size_t i = 0; i <= 3; i++)
		CHECK_EQ(probe->notes[i], -EINVAL);
}

PathTest(asks, time_out_and_the_late_reply_is_dropped_and_counted)
{
	struct probe *probe = PROBE(.act = act_keep);
	struct outcome *ask = rig_ask(probe->ref, 8, SHORT);

	CHECK_EQ(outcome_wait(ask), -ETIMEDOUT);
	CHECK(ask->may_have_run);
	CHECK(ask->elapsed_ns >= SHORT);
	probe_expect(probe, 1);

	/* This one may take the first one's slot, and must not take its reply. */
	struct outcome *next = rig_ask(probe->ref, 8, 0);

	probe_expect(probe, 2);
	CHECK_EQ(rig_late_replies(), 0);
	CHECK_OK(rpost_token_reply(probe->tokens[0], "late", 4));
	AWAIT(rig_late_replies() == 1);
	CHECK(!outcome_ended(next));
	CHECK_OK(rpost_token_reply(probe->tokens[1], "on time", 7));
	CHECK_OK(outcome_wait(next));
	CHECK_EQ(next->size, 7);
}

LocalTest(asks, a_timeout_of_zero_is_the_nodes_and_forever_is_none, "timeout=30ms")
{
	struct probe *probe = PROBE(.stalled = true);
	struct outcome *endless = rig_ask(probe->ref, 8, RPOST_FOREVER);
	struct outcome *longer = rig_ask(probe->ref, 8, 3 * SHORT);
	struct outcome *usual = rig_ask(probe->ref, 8, 0);

	CHECK_EQ(outcome_wait(usual), -ETIMEDOUT);
	CHECK(usual->elapsed_ns >= SHORT);
	CHECK_EQ(outcome_wait(longer), -ETIMEDOUT);
	CHECK(longer->elapsed_ns >= 3 * SHORT);
	CHECK(!outcome_ended(endless));
	probe_resume(probe);
	CHECK_OK(outcome_wait(endless));
}

NodeTest(asks, the_default_timeout_is_ten_seconds)
{
	struct site plain = { 0 };

	CHECK_OK(rpost_node_open(NULL, &plain.node, NULL));
	struct outcome *ask = rig_ask(PROBE(.site = &plain, .act = act_keep)->ref, 8, 0);

	nap(RPOST_SECONDS(9));
	CHECK_EQ(outcome_wait(ask), -ETIMEDOUT);
	CHECK(ask->elapsed_ns >= RPOST_SECONDS(10));
	CHECK_OK(rpost_node_close(plain.node));
}

PathTest(asks, to_an_endpoint_that_ended_never_ran)
{
	struct probe *probe = PROBE();

	CHECK_OK(rpost_stop(probe->local));
	AWAIT(probe->stops == 1);
	struct outcome *ask = rig_try_ask(probe->ref, 8, RPOST_FOREVER);

	CHECK_EQ(outcome_wait(ask), -ENOENT);
	CHECK(!ask->may_have_run);
	CHECK_EQ(probe->handled, 0);
}

PathTest(asks, waiting_when_the_endpoint_aborts_never_ran)
{
	struct probe *probe = PROBE(.stalled = true);

	CHECK_OK(rig_tell(probe->ref, 8));
	struct outcome *ask = rig_ask(probe->ref, 8, RPOST_FOREVER);

	CHECK_OK(outcome_wait(rig_flush(probe->ref, 0)));
	CHECK_OK(rpost_abort(probe->local));
	CHECK_EQ(outcome_wait(ask), -ENOENT);
	CHECK(!ask->may_have_run);
	rig_expect_fates(2);
}

static int note_ends(struct probe *probe)
{
	probe->notes[0] = ((struct outcome *)probe->context)->ends;
	return 0;
}

EndpointTest(asks, are_cancelled_before_the_askers_on_stop)
{
	struct probe *probe = PROBE(.act = act_keep);
	struct outcome *ask = rig_ask(probe->ref, 8, RPOST_FOREVER);

	probe_expect(probe, 1);
	rig.sender->context = ask;
	rig.sender->on_stop = note_ends;
	CHECK_OK(rpost_stop(rig.sender->local));
	AWAIT(rig.sender->stops == 1);
	CHECK_EQ(rig.sender->notes[0], 1);
	CHECK_EQ(ask->status, -ECANCELED);
	CHECK(ask->may_have_run);
	CHECK_OK(rpost_token_reply(probe->tokens[0], "late", 4));
	AWAIT(rig_late_replies() == 1);
}

static void count_result(struct rpost_endpoint *self, const struct rpost_result *result,
			 void *context)
{
	(void)self;
	(void)result;
	++*(atomic_uint *)context;
}

static atomic_uint results;

/* Returns the refusal, or how many results came before the call returned. */
static int ask_and_count(void *to)
{
	int status = rpost_ask(*(struct rpost_ref *)to, 0, NULL, 0, 0, count_result, &results);

	return status != 0 ? status : (int)results;
}

EndpointTest(asks, end_only_after_the_asking_callback_has_returned)
{
	CHECK_EQ(rig_run(ask_and_count, &PROBE()->ref), 0);
	AWAIT(results == 1);
}

NodeTest(asks, with_callbacks_are_only_for_endpoints_of_the_same_node)
{
	struct probe *here = PROBE();
	struct probe *there = PROBE(.site = site_open(""));

	CHECK_EQ(ask_and_count(&here->ref), -EPERM);
	CHECK_EQ(rpost_flush(here->ref, 0, count_result, &results), -EPERM);
	CHECK_EQ(rpost_lookup(here->name, NULL, 0, 0, count_result, &results, NULL), -EPERM);
	CHECK_EQ(probe_run(here, ask_and_count, &there->ref), -EXDEV);
	settle();
	CHECK_EQ(results, 0);
	CHECK_EQ(here->handled + there->handled, 0);
}

LocalTest(asks, past_the_limit_are_refused_until_one_ends, "asks_max=8")
{
	struct probe *probe = PROBE(.stalled = true);
	struct outcome *asks[8];

	for (size_t i = 0; i < COUNT_OF(asks); i++)
		asks[i] = rig_ask(probe->ref, 8, 0);
	CHECK_EQ(rig_try_ask(probe->ref, 8, 0)->refusal, rig.sender ? -EAGAIN : -ENOBUFS);
	probe_resume(probe);
	AWAIT(!rig.sender || rig.sender->writables == 1);
	for (size_t i = 0; i < COUNT_OF(asks); i++)
		CHECK_OK(outcome_wait(asks[i]));
	for (size_t i = 0; i < 4 * COUNT_OF(asks); i++)
		rig_expect_echo(probe->ref, 8);
}
