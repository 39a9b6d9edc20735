/* Futures: polling, waiting, joining, cancelling and releasing; and blocking calls on a core. */
#include "rig.h"

static struct rpost_future *ask(struct rpost_ref to, uint64_t timeout_ns)
{
	struct rpost_future *future = NULL;
	char data[24];

	payload_fill(data, sizeof(data), rig.next_type);
	CHECK_OK(rpost_ask_future(to, rig.next_type++, data, sizeof(data), timeout_ns, &future));
	return future;
}

PathTest(futures, many_can_be_joined_and_keep_their_results)
{
	struct probe *probe = PROBE(.stalled = true);
	struct rpost_future *futures[200];

	for (size_t i = 0; i < COUNT_OF(futures); i++)
		futures[i] = ask(probe->ref, 0);
	CHECK(!rpost_future_poll(futures[0]));
	probe_resume(probe);
	CHECK_OK(rpost_future_wait_all(futures, COUNT_OF(futures)));
	for (size_t i = 0; i < COUNT_OF(futures); i++) {
		const struct rpost_result *result = rpost_future_poll(futures[i]);

		CHECK_OK(rpost_future_wait(futures[i]));
		CHECK_EQ(rpost_future_cancel(futures[i]), -EALREADY);
		CHECK_EQ(result->size, 24);
		CHECK(payload_intact(result->data, result->size, i));
		rpost_future_release(futures[i]);
	}
}

NodeTest(futures, joining_reports_the_first_failure_in_the_array)
{
	struct probe *probe = PROBE(.act = act_keep);
	const uint64_t timeouts_ns[] = { 0, RPOST_MILLISECONDS(30), 0, RPOST_MILLISECONDS(60) };
	struct rpost_future *futures[4];

	for (size_t i = 0; i < 4; i++)
		futures[i] = ask(probe->ref, timeouts_ns[i]);
	AWAIT(probe->handled == 4);
	CHECK_OK(rpost_future_cancel(futures[2]));
	CHECK_OK(rpost_token_reply(probe->tokens[0], NULL, 0));
	CHECK_EQ(rpost_future_wait_all(futures, 4), -ETIMEDOUT);
	CHECK(rpost_future_poll(futures[3]));
	CHECK_OK(rpost_future_wait_all(futures, 0));
}

PathTest(futures, waiting_for_any_finds_the_one_that_ended)
{
	struct probe *probe = PROBE(.act = act_keep);
	struct rpost_future *futures[3];
	const size_t order[] = { 1, 2, 0 };

	for (size_t i = 0; i < 3; i++)
		futures[i] = ask(probe->ref, 0);
	probe_expect(probe, 3);
	for (size_t i = 0; i < 3; i++) {
		CHECK_OK(rpost_token_reply(probe->tokens[order[i]], NULL, 0));
		CHECK_EQ(rpost_future_wait_any(futures, 3), order[i]);
		rpost_future_release(futures[order[i]]);
		futures[order[i]] = NULL;
	}
	CHECK_EQ(rpost_future_wait_any(futures, 3), -EINVAL);
	rpost_future_release(NULL);
}

static int cancel(void *future)
{
	return rpost_future_cancel(future);
}

PathTest(futures, a_cancelled_one_stays_cancelled)
{
	struct probe *probe = PROBE(.act = act_keep);
	struct rpost_future *future = ask(probe->ref, RPOST_FOREVER);

	probe_expect(probe, 1);
	CHECK_OK(rig_run(cancel, future));
	CHECK_EQ(rpost_future_wait(future), -ECANCELED);
	CHECK_EQ(rpost_future_cancel(future), -EALREADY);
	CHECK_OK(rpost_token_reply(probe->tokens[0], "late", 4));
	AWAIT(rig_late_replies() == 1);
	CHECK_EQ(rpost_future_poll(future)->status, -ECANCELED);
	CHECK(rpost_future_poll(future)->may_have_run);
	rpost_future_release(future);
}

PathTest(futures, releasing_an_open_one_frees_its_place, "asks_max=4")
{
	struct probe *probe = PROBE(.stalled = true);

	for (size_t i = 0; i < 40; i++)
		rpost_future_release(ask(probe->ref, RPOST_FOREVER));
	struct rpost_future *last = ask(probe->ref, 0);

	probe_resume(probe);
	CHECK_OK(rpost_future_wait(last));
	CHECK(payload_intact(rpost_future_poll(last)->data, 24, 40));
}

NodeTest(futures, count_against_the_limit_until_released, "asks_max=4")
{
	struct probe *probe = PROBE();
	struct rpost_future *futures[4];
	struct rpost_future *extra;

	for (size_t i = 0; i < 4; i++)
		futures[i] = ask(probe->ref, 0);
	CHECK_OK(rpost_future_wait_all(futures, 4));
	CHECK_EQ(rpost_ask_future(probe->ref, 0, NULL, 0, 0, &extra), -ENOBUFS);
	rpost_future_release(futures[2]);
	CHECK_OK(rpost_future_wait(ask(probe->ref, 0)));
}

PathTest(futures, a_blocking_ask_stores_one_only_if_it_was_accepted, "message_max=64KiB")
{
	struct probe *echo = PROBE();
	struct probe *silent = PROBE(.act = act_keep);
	struct rpost_future *future;

	CHECK_OK(rpost_ask_wait(echo->ref, 0, "hello", 6, 0, &future));
	cr_assert_str_eq(rpost_future_poll(future)->data, "hello");
	rpost_future_release(future);
	CHECK_EQ(rpost_ask_wait(silent->ref, 0, NULL, 0, RPOST_MILLISECONDS(20), &future),
		 -ETIMEDOUT);
	CHECK_EQ(rpost_future_poll(future)->status, -ETIMEDOUT);
	rpost_future_release(future);
	CHECK_EQ(rpost_ask_wait(echo->ref, 0, rig_allocate(MIB), MIB, 0, &future), -EMSGSIZE);
	CHECK(!future);
}

static int ask_for_a_future(void *argument)
{
	struct probe *probe = argument;

	return rpost_ask_future(probe->ref, 0, NULL, 0, 0, (struct rpost_future **)probe->context);
}

EndpointTest(futures, one_made_in_a_handler_can_be_awaited_by_a_thread)
{
	struct rpost_future *future;
	struct probe *probe = PROBE(.context = (void *)&future);

	CHECK_OK(rig_run(ask_for_a_future, probe));
	CHECK_OK(rpost_future_wait(future));
	rpost_future_release(future);
}

struct blocking_calls {
	struct rpost_ref to;
	struct rpost_future *future;
	struct rpost_channel *channel;
	int statuses[11];
};

static int call_all_that_block(void *argument)
{
	struct blocking_calls *calls = argument;
	struct rpost_node *node = rig.away->node;
	struct rpost_future *future;
	struct rpost_ref ref;
	int *status = calls->statuses;

	*status++ = rpost_tell_wait(calls->to, 0, NULL, 0, 0);
	*status++ = rpost_wait_writable(calls->to, 0, 0);
	*status++ = rpost_ask_wait(calls->to, 0, NULL, 0, 0, &future);
	*status++ = rpost_flush_wait(calls->to, 0);
	*status++ = rpost_channel_tell_wait(calls->channel, 0, NULL, 0, 0);
	*status++ = rpost_future_wait(calls->future);
	*status++ = rpost_future_wait_all(&calls->future, 1);
	*status++ = rpost_future_wait_any(&calls->future, 1);
	*status++ = rpost_connect(node, "sender", 0, &ref, NULL);
	*status++ = rpost_node_wait(node);
	*status = rpost_node_close(node);
	return 0;
}

EndpointTest(futures, every_blocking_call_is_refused_on_a_core)
{
	struct probe *probe = PROBE();
	struct blocking_calls calls = { .to = probe->ref,
					.future = ask(PROBE(.act = act_keep)->ref, 0),
					.channel = rig_channel(probe->ref, 0) };

	rig_run(call_all_that_block, &calls);
	for (size_t i = 0; i < COUNT_OF(calls.statuses); i++)
		cr_assert_eq(calls.statuses[i], -EDEADLK, "call %zu gave %d", i, calls.statuses[i]);
	rig_expect_echo(probe->ref, 8);
	probe_expect(probe, 1);
}
