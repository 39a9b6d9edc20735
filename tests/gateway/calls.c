/* Typed calls, and what the wire can make of them, on one node and over loopback. */
#include "scene.h"

ON_BOTH_PATHS(tells_and_a_blocking_ask_reach_the_method_with_the_request_in_place)
{
	struct counter_gateway counter = start(serve_counter);

	CHECK_STATUS(counter_add_tell(counter, amount_of(1)), 0);
	CHECK_STATUS(counter_add_tell_wait(counter, amount_of(20)), 0);
	struct counter_add_result result = counter_add_ask_wait(counter, amount_of(300));
	CHECK_STATUS(result.status, 0);
	cr_assert(result.reply->sum == 321 && result.reply->calls == 3);
	cr_assert_eq(result.tail.size, 0);
	cr_assert(request_seen == message_seen);
	cr_assert((const void *)result.reply == rpost_future_poll(result.future)->data);

	CHECK_STATUS(counter_reset_ask_wait(counter).status, 0);
	cr_assert_eq(tally.sum, 0);
}

ON_BOTH_PATHS(tails_of_any_size_travel_both_ways)
{
	static char bytes[300000];
	const size_t sizes[] = { 0, 1, 13, 5000, sizeof(bytes) };
	struct counter_gateway counter = start(serve_counter);

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (char)(i % 127);
	for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
		struct rpost_bytes tail = rpost_bytes_of(sizes[i] ? bytes : NULL, sizes[i]);
		struct counter_label_result label =
			counter_label_ask_wait(counter, amount_of(i), tail);
		struct counter_echo_result echo = counter_echo_ask_wait(counter, tail);

		CHECK_STATUS(label.status, 0);
		CHECK_STATUS(echo.status, 0);
		cr_assert_eq(label.reply->sum, i);
		cr_assert(label.tail.size == tail.size &&
			  !memcmp(label.tail.data, bytes, tail.size));
		cr_assert(echo.tail.size == tail.size && !memcmp(echo.tail.data, bytes, tail.size));
	}
}

struct asking {
	struct counter_gateway gateway;
	uint64_t amount;
	int status;
	bool had_reply;
	uint64_t sum;
};

static void on_added(struct rpost_endpoint *self, struct counter_add_result result, void *context)
{
	struct asking *asking = (struct asking *)context;

	(void)self;
	asking->status = result.status;
	asking->had_reply = result.reply != NULL;
	asking->sum = result.reply ? result.reply->sum : 0;
	sem_post(&event);
}
RPOST_CALLBACK(counter_add, on_added);

static int ask_to_add(struct rpost_endpoint *self)
{
	struct asking *asking = (struct asking *)rpost_state(self);

	return counter_add_ask(asking->gateway, amount_of(asking->amount), on_added_callback,
			       asking);
}

ON_BOTH_PATHS(an_ask_ends_in_a_typed_callback)
{
	struct asking asking = { start(serve_counter), 5, 1, false, 0 };

	run_in_endpoint("asker", ask_to_add, &asking);
	CHECK_STATUS(asking.status, 0);
	cr_assert_eq(asking.sum, 5);
	CHECK_STATUS(counter_add_ask(asking.gateway, amount_of(1), on_added_callback, NULL),
		     -EPERM);
}

ON_BOTH_PATHS(a_kept_token_ends_a_future_once)
{
	struct counter_defer_future future = counter_defer_ask_future(start(serve_counter));
	struct total total = { 11, 12 };

	CHECK_STATUS(future.status, 0);
	await_event();
	CHECK_STATUS(counter_defer_poll(future).status, -EINPROGRESS);
	cr_assert_null(counter_defer_poll(future).reply);
	CHECK_STATUS(counter_defer_token_reply(deferred, total, rpost_bytes_of("late", 5)), 0);
	CHECK_STATUS(counter_defer_token_reply(deferred, total, rpost_bytes_of("", 0)), -EALREADY);

	struct counter_defer_result result = counter_defer_wait(future);
	CHECK_STATUS(result.status, 0);
	cr_assert(total_of(result.reply).sum == 11 && total_of(result.reply).calls == 12);
	cr_assert_eq(result.tail.size, 5);
	cr_assert_str_eq((const char *)result.tail.data, "late");
	cr_assert(result.future == future.future);
	rpost_future_release(result.future);
}

ON_BOTH_PATHS(a_failed_ask_has_code_and_text_and_no_reply)
{
	struct counter_fail_result result = counter_fail_ask_wait(start(serve_counter));

	CHECK_STATUS(result.status, -EREMOTEIO);
	cr_assert(result.code == 42 && result.may_have_run && !result.reply);
	cr_assert_str_eq(result.text, "as asked");
}

ON_BOTH_PATHS(a_self_gateway_follows_the_token_and_a_client_sets_its_own)
{
	struct counter_gateway counter = start(serve_fenced);

	CHECK_STATUS(counter_reset_ask_wait(counter).status, -EACCES);
	counter.to.fence.low = 1;
	CHECK_STATUS(counter_reset_ask_wait(counter).status, -EKEYREJECTED);
	counter.to.fence = token;
	CHECK_STATUS(counter_add_to_self_ask_wait(counter, amount_of(8)).status, 0);
	cr_assert_eq(total_of(counter_add_ask_wait(counter, amount_of(0)).reply).sum, 8);
}

ON_BOTH_PATHS(the_timeout_is_the_gateways)
{
	struct counter_gateway counter = start(serve_counter);
	time_t began = time(NULL);

	counter.timeout_ns = RPOST_MILLISECONDS(20);
	CHECK_STATUS(counter_defer_ask_wait(counter).status, -ETIMEDOUT);
	cr_assert(time(NULL) - began < PATIENCE_S - 1, "that was the node's timeout");
}

static void serve_unstarted(struct rpost_endpoint_options *options)
{
	serve_counter(options);
	options->explicit_start = true;
}

ON_BOTH_PATHS(the_time_to_live_is_the_gateways)
{
	struct rpost_ref ref = spawn("counter", serve_unstarted);
	struct counter_gateway lasting = reach("counter"), fleeting = lasting;
	const struct timespec longer = { 0, 30000000 };

	fleeting.ttl_ns = RPOST_MILLISECONDS(10);
	CHECK_STATUS(counter_add_tell(fleeting, amount_of(1)), 0);
	CHECK_STATUS(counter_add_tell(lasting, amount_of(20)), 0);
	nanosleep(&longer, NULL);
	CHECK_STATUS(rpost_start(ref), 0);
	cr_assert_eq(total_of(counter_add_ask_wait(lasting, amount_of(0)).reply).sum, 20);
	await_event();
	CHECK_STATUS(dead_letter_reasons[0], -ETIMEDOUT);
}

/* ---- What comes from the wire ---- */

static void check_refused(struct rpost_ref to, uint32_t method, size_t size, int code,
			  const char *text)
{
	static const char zeroes[64] = { 0 };
	struct rpost_future *future;

	CHECK_STATUS(rpost_ask_wait(to, method, zeroes, size, 0, &future), -EREMOTEIO);
	const struct rpost_result *result = rpost_future_poll(future);
	CHECK_STATUS(result->code, code);
	cr_assert_not(result->may_have_run);
	check_says(result->text, text);
}

ON_BOTH_PATHS(a_wrong_length_or_method_fails_the_ask_and_reaches_no_handler)
{
	struct rpost_ref to = start(serve_counter).to.ref;

	check_refused(to, 1, 0, -EBADMSG, "counter.add takes 8 bytes but got 0");
	check_refused(to, 1, 7, -EBADMSG, "counter.add takes 8 bytes but got 7");
	check_refused(to, 1, 9, -EBADMSG, "counter.add takes 8 bytes but got 9");
	check_refused(to, 2, 7, -EBADMSG, "counter.label takes at least 8 bytes but got 7");
	check_refused(to, 4, 1, -EBADMSG, "counter.reset takes 0 bytes but got 1");
	check_refused(to, 99, 8, -ENOSYS, "test.counter version 3 has no method 99 (sent with 8");
	cr_assert_eq(tally.calls, 0);
}

ON_BOTH_PATHS(a_wrong_tell_is_a_dead_letter_and_no_failure_of_the_server)
{
	struct counter_gateway counter = start(serve_counter);

	CHECK_STATUS(rpost_tell(counter.to.ref, 1, "short", 5), 0);
	CHECK_STATUS(rpost_tell(counter.to.ref, 99, NULL, 0), 0);
	cr_assert_eq(total_of(counter_add_ask_wait(counter, amount_of(0)).reply).calls, 1);
	CHECK_STATUS(dead_letter_count, 2);
	CHECK_STATUS(dead_letter_reasons[0], -EBADMSG);
	CHECK_STATUS(dead_letter_reasons[1], -ENOSYS);
}

ON_BOTH_PATHS(a_reply_of_a_wrong_length_is_never_valid)
{
	struct counter_gateway liar = start(serve_liar);
	struct rpost_bytes none = { NULL, 0 };

	for (uint64_t size = 0; size <= 2 * sizeof(struct total); size++) {
		struct counter_add_result fixed = counter_add_ask_wait(liar, amount_of(size));
		struct counter_label_result tailed =
			counter_label_wait(counter_label_ask_future(liar, amount_of(size), none));

		CHECK_STATUS(fixed.status, size == sizeof(struct total) ? 0 : -EBADMSG);
		CHECK_STATUS(tailed.status, size >= sizeof(struct total) ? 0 : -EBADMSG);
		CHECK_STATUS(counter_add_to_self_ask_wait(liar, amount_of(size)).status,
			     size == 0 ? 0 : -EBADMSG);
		cr_assert_eq(fixed.reply == NULL, fixed.status != 0);
		cr_assert_eq(tailed.reply == NULL, tailed.status != 0);
		if (fixed.status) {
			cr_assert(fixed.may_have_run);
			check_says(fixed.text, "counter.add has the wrong length");
		}
	}
	struct asking asking = { liar, sizeof(struct total) - 1, 0, true, 0 };
	run_in_endpoint("asker", ask_to_add, &asking);
	CHECK_STATUS(asking.status, -EBADMSG);
	cr_assert_not(asking.had_reply);
}
