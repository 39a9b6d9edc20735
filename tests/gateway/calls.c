/* Gateways at run time, on one node and over loopback. Compiles as C11 and as C++17. */
#include <criterion/criterion.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#include "counter.h"

#define PATIENCE_S 30

/* Criterion gives each test a process. What a callback writes here is read only after a reply or
 * `event` has followed it. */
static struct rpost_node *server, *client;
static struct rpost_error error;
static sem_t event;
static struct total tally;
static const void *request_seen, *message_seen;
static struct counter_defer_token deferred;
static int dead_letter_reasons[4], dead_letter_count, failures;

static void await_event(void)
{
	struct timespec deadline = { time(NULL) + PATIENCE_S, 0 };

	cr_assert_eq(sem_timedwait(&event, &deadline), 0, "the event never came");
}

#define CHECK_STATUS(actual, expected)                                         \
	do {                                                                   \
		int status_ = (int)(actual);                                   \
		cr_assert_eq(status_, expected, "%s is %d", #actual, status_); \
	} while (0)

static void check_says(const char *text, const char *part)
{
	cr_assert_not_null(strstr(text, part), "\"%s\" lacks \"%s\"", text, part);
}

static struct amount amount_of(uint64_t value)
{
	struct amount amount = { value };

	return amount;
}

static struct total total_of(const struct total *reply)
{
	if (reply)
		return *reply;
	cr_assert_fail("the ask has no reply");
	abort();
}

/* ---- The servers ---- */

static int counter_add(struct rpost_endpoint *self, struct counter_add_call call)
{
	(void)self;
	request_seen = call.request;
	message_seen = call.message->data;
	tally.sum += call.request->value;
	tally.calls++;
	return counter_add_reply(call, tally);
}

static int counter_label(struct rpost_endpoint *self, struct counter_label_call call)
{
	struct total total = { call.request->value, ++tally.calls };

	(void)self;
	return counter_label_reply(call, total, call.tail);
}

static int counter_echo(struct rpost_endpoint *self, struct counter_echo_call call)
{
	(void)self;
	return counter_echo_reply(call, call.tail);
}

static int counter_reset(struct rpost_endpoint *self, struct counter_reset_call call)
{
	(void)self;
	tally.sum = 0;
	tally.calls++;
	return counter_reset_reply(call);
}

static int counter_defer(struct rpost_endpoint *self, struct counter_defer_call call)
{
	(void)self;
	deferred = counter_defer_keep(call);
	return sem_post(&event);
}

static int counter_add_to_self(struct rpost_endpoint *self, struct counter_add_to_self_call call)
{
	if (stranger_self(self).status != -EPROTOTYPE ||
	    next_version_self(self).status != -EPROTOTYPE)
		return rpost_fail(call.message, 0, "a self gateway has the wrong interface");
	int status = counter_add_tell(counter_self(self), *call.request);
	return status ? status : counter_add_to_self_reply(call);
}

static int counter_fail(struct rpost_endpoint *self, struct counter_fail_call call)
{
	(void)self;
	return rpost_fail(call.message, 42, "as asked");
}

RPOST_SERVER(counter, counter, COUNTER_METHODS);

static int older_add(struct rpost_endpoint *self, struct older_add_call call)
{
	struct total total = { call.request->value, 0 };

	(void)self;
	return older_add_reply(call, total);
}

static int older_reset(struct rpost_endpoint *self, struct older_reset_call call)
{
	(void)self;
	return older_reset_reply(call);
}

RPOST_SERVER(older, older, OLDER_METHODS);

/* Claims the counter's interface, and replies with as many bytes as the request's amount. */
static int reply_any_length(struct rpost_endpoint *self, const struct rpost_message *message)
{
	static const char zeroes[64] = { 0 };

	(void)self;
	return rpost_reply(message, zeroes, ((const struct amount *)message->data)->value);
}

static void liar_serve(struct rpost_endpoint_options *options)
{
	options->interface = &counter_interface;
	options->on_message = reply_any_length;
}

static const struct rpost_fence token = { 7, 9 };

static int set_token(struct rpost_endpoint *self)
{
	return rpost_set_fence(self, token);
}

static void fenced_serve(struct rpost_endpoint_options *options)
{
	counter_serve(options);
	options->fenced = true;
	options->on_start = set_token;
}

/* ---- The nodes ---- */

static void note_dead_letter(void *context, const struct rpost_dead_letter *letter)
{
	(void)context;
	dead_letter_reasons[dead_letter_count++ % 4] = letter->reason;
	sem_post(&event);
}

static void note_failure(struct rpost_endpoint *self, int failure,
			 const struct rpost_message *message)
{
	(void)self;
	(void)failure;
	(void)message;
	failures++;
}

static struct rpost_ref spawn(const char *name, void (*serve)(struct rpost_endpoint_options *))
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref ref;

	serve(&options);
	options.on_error = note_failure;
	cr_assert_eq(rpost_spawn(server, name, &options, &ref, &error), 0, "%s", error.text);
	return ref;
}

static const char *address_of(const char *name)
{
	static char address[RPOST_REF_TEXT_SIZE];

	if (client == server)
		return name;
	snprintf(address, sizeof(address), "%s/%s", rpost_node_identity(server)->address, name);
	return address;
}

static struct counter_gateway reach(const char *name)
{
	struct counter_gateway gateway = counter_connect(client, address_of(name), 0, &error);

	cr_assert_eq(gateway.status, 0, "%s", error.text);
	cr_assert_eq(strcmp(rpost_ref_path(gateway.to.ref), "local") == 0, client == server);
	return gateway;
}

static struct counter_gateway start(void (*serve)(struct rpost_endpoint_options *))
{
	spawn("counter", serve);
	return reach("counter");
}

static void run_on(bool remote, void (*body)(void))
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;

	sem_init(&event, 0, 0);
	options.listen = "127.0.0.1:0";
	options.shm = "off";
	options.timeout_ns = options.liveness_ns = RPOST_SECONDS(PATIENCE_S);
	options.on_dead_letter = note_dead_letter;
	CHECK_STATUS(rpost_node_open(&options, &server, NULL), 0);
	client = server;
	if (remote)
		CHECK_STATUS(rpost_node_open(&options, &client, NULL), 0);
	body();
	if (remote)
		rpost_node_close(client);
	rpost_node_close(server);
	cr_assert_eq(failures, 0, "a handler failed");
}

#define ON_BOTH_PATHS(name)          \
	static void name(void);      \
	Test(local, name)            \
	{                            \
		run_on(false, name); \
	}                            \
	Test(loopback, name)         \
	{                            \
		run_on(true, name);  \
	}                            \
	static void name(void)

/* Runs `function` as the on_start of an endpoint of the client's, until it posts the event. */
static void run_in_endpoint(const char *name, int (*function)(struct rpost_endpoint *self),
			    void *state)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	options.on_start = function;
	options.state = state;
	CHECK_STATUS(rpost_spawn(client, name, &options, NULL, NULL), 0);
	await_event();
}

/* ---- Calls ---- */

ON_BOTH_PATHS(tells_and_a_blocking_ask_reach_the_method_with_the_request_in_place)
{
	struct counter_gateway counter = start(counter_serve);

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
	struct counter_gateway counter = start(counter_serve);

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
	struct asking asking = { start(counter_serve), 5, 1, false, 0 };

	run_in_endpoint("asker", ask_to_add, &asking);
	CHECK_STATUS(asking.status, 0);
	cr_assert_eq(asking.sum, 5);
	CHECK_STATUS(counter_add_ask(asking.gateway, amount_of(1), on_added_callback, NULL),
		     -EPERM);
}

ON_BOTH_PATHS(a_kept_token_ends_a_future_once)
{
	struct counter_defer_future future = counter_defer_ask_future(start(counter_serve));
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
	struct counter_fail_result result = counter_fail_ask_wait(start(counter_serve));

	CHECK_STATUS(result.status, -EREMOTEIO);
	cr_assert(result.code == 42 && result.may_have_run && !result.reply);
	cr_assert_str_eq(result.text, "as asked");
}

ON_BOTH_PATHS(a_self_gateway_follows_the_token_and_a_client_sets_its_own)
{
	struct counter_gateway counter = start(fenced_serve);

	CHECK_STATUS(counter_reset_ask_wait(counter).status, -EACCES);
	counter.to.fence.low = 1;
	CHECK_STATUS(counter_reset_ask_wait(counter).status, -EKEYREJECTED);
	counter.to.fence = token;
	CHECK_STATUS(counter_add_to_self_ask_wait(counter, amount_of(8)).status, 0);
	cr_assert_eq(total_of(counter_add_ask_wait(counter, amount_of(0)).reply).sum, 8);
}

ON_BOTH_PATHS(the_timeout_is_the_gateways)
{
	struct counter_gateway counter = start(counter_serve);
	time_t began = time(NULL);

	counter.timeout_ns = RPOST_MILLISECONDS(20);
	CHECK_STATUS(counter_defer_ask_wait(counter).status, -ETIMEDOUT);
	cr_assert(time(NULL) - began < PATIENCE_S - 1, "that was the node's timeout");
}

static void unstarted_serve(struct rpost_endpoint_options *options)
{
	counter_serve(options);
	options->explicit_start = true;
}

ON_BOTH_PATHS(the_time_to_live_is_the_gateways)
{
	struct rpost_ref ref = spawn("counter", unstarted_serve);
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
	struct rpost_ref to = start(counter_serve).to.ref;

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
	struct counter_gateway counter = start(counter_serve);

	CHECK_STATUS(rpost_tell(counter.to.ref, 1, "short", 5), 0);
	CHECK_STATUS(rpost_tell(counter.to.ref, 99, NULL, 0), 0);
	cr_assert_eq(total_of(counter_add_ask_wait(counter, amount_of(0)).reply).calls, 1);
	CHECK_STATUS(dead_letter_count, 2);
	CHECK_STATUS(dead_letter_reasons[0], -EBADMSG);
	CHECK_STATUS(dead_letter_reasons[1], -ENOSYS);
}

ON_BOTH_PATHS(a_reply_of_a_wrong_length_is_never_valid)
{
	struct counter_gateway liar = start(liar_serve);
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

/* ---- Releases ---- */

ON_BOTH_PATHS(an_old_client_works_with_a_server_that_has_more_methods)
{
	spawn("counter", counter_serve);
	struct older_gateway old = older_connect(client, address_of("counter"), 0, NULL);

	CHECK_STATUS(old.status, 0);
	cr_assert_eq(total_of(older_add_ask_wait(old, amount_of(4)).reply).sum, 4);
	CHECK_STATUS(older_reset_ask_wait(old).status, 0);
	cr_assert_eq(tally.sum, 0);
}

ON_BOTH_PATHS(a_new_method_fails_cleanly_on_an_old_server)
{
	struct counter_gateway counter = start(older_serve);
	struct counter_echo_result result = counter_echo_ask_wait(counter, rpost_bytes_of("x", 1));

	CHECK_STATUS(result.status, -EREMOTEIO);
	CHECK_STATUS(result.code, -ENOSYS);
	check_says(result.text, "no method 3");
	cr_assert_eq(total_of(counter_add_ask_wait(counter, amount_of(4)).reply).sum, 4);
}

/* ---- Connecting ---- */

ON_BOTH_PATHS(connecting_to_another_name_or_version_names_both_sides)
{
	spawn("target", counter_serve);
	struct stranger_gateway stranger =
		stranger_connect(client, address_of("target"), 0, &error);

	CHECK_STATUS(stranger.status, -EPROTOTYPE);
	check_says(error.text, "test.stranger");
	check_says(error.text, "test.counter");
	CHECK_STATUS(stranger_reset_tell(stranger), -ENOENT);
	CHECK_STATUS(stranger_reset_ask_wait(stranger).status, -ENOENT);
	CHECK_STATUS(stranger_reset_wait(stranger_reset_ask_future(stranger)).status, -ENOENT);

	CHECK_STATUS(next_version_connect(client, address_of("target"), 0, &error).status,
		     -EPROTOTYPE);
	check_says(error.text, "version 3");
	check_says(error.text, "version 4");
}

static void stranger_serve(struct rpost_endpoint_options *options)
{
	counter_serve(options);
	options->interface = &stranger_interface;
}

static void on_found(struct rpost_endpoint *self, struct counter_lookup_result result, void *found)
{
	(void)self;
	*(struct counter_gateway *)found = result.gateway;
	if (result.status)
		snprintf(error.text, sizeof(error.text), "%s", result.text);
	sem_post(&event);
}
RPOST_CALLBACK(counter_lookup, on_found);

static int look_up_own_name(struct rpost_endpoint *self)
{
	return counter_lookup(address_of(rpost_name(self) + strlen("seeker-of-")), 0, 0,
			      on_found_callback, rpost_state(self), NULL);
}

ON_BOTH_PATHS(a_lookup_with_a_callback_checks_the_interface)
{
	struct counter_gateway found;

	spawn("right", counter_serve);
	spawn("wrong", stranger_serve);
	run_in_endpoint("seeker-of-right", look_up_own_name, &found);
	CHECK_STATUS(found.status, 0);
	cr_assert_eq(total_of(counter_add_ask_wait(found, amount_of(2)).reply).sum, 2);

	run_in_endpoint("seeker-of-wrong", look_up_own_name, &found);
	CHECK_STATUS(found.status, -EPROTOTYPE);
	check_says(error.text, "test.stranger");
	check_says(error.text, "test.counter");
}

ON_BOTH_PATHS(a_by_name_gateway_passes_over_another_interface)
{
	struct rpost_ref impostor = spawn("counter", stranger_serve);
	struct counter_gateway counter = counter_by_name(client, address_of("counter"), NULL);
	struct rpost_future *ended;

	CHECK_STATUS(counter.status, 0);
	counter.timeout_ns = RPOST_MILLISECONDS(200);
	CHECK_STATUS(counter_add_tell_wait(counter, amount_of(1)), -ETIMEDOUT);

	CHECK_STATUS(rpost_termination_future(impostor, 0, &ended), 0);
	CHECK_STATUS(rpost_stop(impostor), 0);
	CHECK_STATUS(rpost_future_wait(ended), 0);
	spawn("counter", counter_serve);
	counter.timeout_ns = 0;
	struct counter_add_result result = counter_add_ask_wait(counter, amount_of(20));
	CHECK_STATUS(result.status, 0);
	cr_assert_eq(total_of(result.reply).sum, 20);
	CHECK_STATUS(counter_pack(counter).status, -EINVAL);
	rpost_ref_release(counter.to.ref);
}

ON_BOTH_PATHS(a_packed_gateway_carries_its_token_and_interface)
{
	struct counter_gateway original = counter_of(spawn("counter", fenced_serve));

	original.to.fence = token;
	struct counter_packed packed = counter_pack(original);
	CHECK_STATUS(packed.status, 0);
	struct counter_gateway copy = counter_unpack(client, packed, NULL);
	CHECK_STATUS(copy.status, 0);
	CHECK_STATUS(counter_reset_ask_wait(copy).status, 0);
	rpost_ref_release(copy.to.ref);

	struct stranger_packed as_stranger;
	memcpy(&as_stranger, &packed, sizeof(packed));
	CHECK_STATUS(stranger_unpack(client, as_stranger, &error).status, -EPROTOTYPE);
	check_says(error.text, "\"test.counter\" version 3, not \"test.stranger\" version 3");

	struct next_version_packed as_next;
	memcpy(&as_next, &packed, sizeof(packed));
	CHECK_STATUS(next_version_unpack(client, as_next, &error).status, -EPROTOTYPE);
	check_says(error.text, "version 3, not \"test.counter\" version 4");

	memset(&packed, '\033', sizeof(packed));
	CHECK_STATUS(counter_unpack(client, packed, &error).status, -EPROTOTYPE);
	cr_assert_null(strchr(error.text, '\033'));
}
