/* The servers that scene.h declares. */
#include "scene.h"

struct total tally;
const void *request_seen, *message_seen;
struct counter_defer_token deferred;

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

void serve_counter(struct rpost_endpoint_options *options)
{
	counter_serve(options);
}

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

void serve_older(struct rpost_endpoint_options *options)
{
	older_serve(options);
}

static int reply_any_length(struct rpost_endpoint *self, const struct rpost_message *message)
{
	static const char zeroes[64] = { 0 };

	(void)self;
	return rpost_reply(message, zeroes, ((const struct amount *)message->data)->value);
}

void serve_liar(struct rpost_endpoint_options *options)
{
	options->interface = &counter_interface;
	options->on_message = reply_any_length;
}

const struct rpost_fence token = { 7, 9 };

static int set_token(struct rpost_endpoint *self)
{
	return rpost_set_fence(self, token);
}

void serve_fenced(struct rpost_endpoint_options *options)
{
	serve_counter(options);
	options->fenced = true;
	options->on_start = set_token;
}
