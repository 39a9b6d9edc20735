/* Reply tokens: one answer, later, from any thread. */
#include "rig.h"

PathTest(tokens, answer_later_in_any_order_and_only_once)
{
	struct probe *probe = PROBE(.act = act_keep);
	struct outcome *first = rig_ask(probe->ref, 8, 0);
	struct outcome *second = rig_ask(probe->ref, 8, 0);
	char *reply = rig_allocate(100 * KIB);

	probe_expect(probe, 2);
	payload_fill(reply, 100 * KIB, second->type);
	CHECK_OK(rpost_token_reply(probe->tokens[1], reply, 100 * KIB));
	memset(reply, 0, 100 * KIB);
	CHECK_OK(outcome_wait(second));
	CHECK_EQ(second->size, 100 * KIB);
	CHECK(second->intact);
	CHECK(!outcome_ended(first));

	CHECK_OK(rpost_token_fail(probe->tokens[0], 7, "out of stock"));
	CHECK_EQ(outcome_wait(first), -EREMOTEIO);
	CHECK_EQ(first->code, 7);
	cr_assert_str_eq(first->text, "out of stock");
	for (size_t i = 0; i < 2; i++) {
		CHECK_EQ(rpost_token_reply(probe->tokens[i], NULL, 0), -EALREADY);
		CHECK_EQ(rpost_token_fail(probe->tokens[i], 1, "again"), -EALREADY);
	}
}

static int use_token(void *token)
{
	return rpost_token_reply(*(struct rpost_token *)token, "yes", 3);
}

PathTest(tokens, work_in_any_handler_and_outlive_their_endpoint)
{
	struct probe *probe = PROBE(.act = act_keep);
	struct probe *stranger = PROBE(.site = site_open(""));
	struct outcome *asks[3];

	for (size_t i = 0; i < 3; i++)
		asks[i] = rig_ask(probe->ref, 8, 0);
	probe_expect(probe, 3);
	CHECK_OK(probe_run(probe, use_token, &probe->tokens[0]));
	CHECK_OK(probe_run(stranger, use_token, &probe->tokens[1]));
	CHECK_OK(rpost_stop(probe->local));
	AWAIT(probe->stops == 1);
	CHECK_OK(rig_run(use_token, &probe->tokens[2]));
	for (size_t i = 0; i < 3; i++) {
		CHECK_OK(outcome_wait(asks[i]));
		CHECK_EQ(asks[i]->size, 3);
	}
}

LocalTest(tokens, a_used_one_cannot_answer_a_later_ask, "asks_max=2")
{
	struct probe *probe = PROBE(.act = act_keep);

	for (uint32_t i = 0; i < 10; i++) {
		struct outcome *ask = rig_ask(probe->ref, 8, 0);

		probe_expect(probe, i + 1);
		for (uint32_t used = 0; used < i; used++)
			CHECK_EQ(rpost_token_fail(probe->tokens[used], 1, "stale"), -EALREADY);
		CHECK_OK(use_token(&probe->tokens[i]));
		CHECK_OK(outcome_wait(ask));
	}
}

NodeTest(tokens, past_the_limit_are_refused_until_one_is_used, "asks_max=4")
{
	struct probe *probe = PROBE(.act = act_keep);

	for (size_t i = 0; i < 4; i++)
		CHECK_EQ(outcome_wait(rig_ask(probe->ref, 8, RPOST_MILLISECONDS(1))), -ETIMEDOUT);
	CHECK_EQ(outcome_wait(rig_ask(probe->ref, 8, 0)), -ENOMSG);
	probe_expect(probe, 5);
	CHECK_OK(probe->notes[3]);
	CHECK_EQ(probe->notes[4], -ENOBUFS);
	CHECK_OK(use_token(&probe->tokens[0]));
	rig_ask(probe->ref, 8, 0);
	probe_expect(probe, 6);
	CHECK_OK(probe->notes[5]);
	CHECK_OK(use_token(&probe->tokens[5]));
}

PathTest(tokens, a_reply_over_the_limit_fails_the_ask, "message_max=64KiB")
{
	struct probe *probe = PROBE(.act = act_keep);
	struct outcome *ask = rig_ask(probe->ref, 8, 0);

	probe_expect(probe, 1);
	CHECK_EQ(rpost_token_reply(probe->tokens[0], rig_allocate(MIB), MIB), -EMSGSIZE);
	CHECK_EQ(outcome_wait(ask), -EMSGSIZE);
}
