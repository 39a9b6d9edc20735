/* A server on loopback with one honest echo, and one for each way of being wrong. Each of those
 * misbehaves on every tenth ask. It writes "ready ADDRESS" to stderr, and runs until it is
 * killed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ringpost.h"

#define SIZE_MAX_WRONG (1 << 20)

typedef int fault_fn(const struct rpost_message *message);

struct echo {
	const char *name;
	fault_fn *fault;
	uint64_t asks;
};

static uint8_t previous[SIZE_MAX_WRONG];

static int reply_honestly(const struct rpost_message *message)
{
	return rpost_reply(message, message->data, message->size);
}

static int flip_last_bit(const struct rpost_message *message)
{
	memcpy(previous, message->data, message->size);
	previous[message->size - 1] ^= 1;
	return rpost_reply(message, previous, message->size);
}

static int drop_last_byte(const struct rpost_message *message)
{
	return rpost_reply(message, message->data, message->size - 1);
}

static int repeat_previous(const struct rpost_message *message)
{
	return rpost_reply(message, previous, message->size);
}

static int fail_the_ask(const struct rpost_message *message)
{
	return rpost_fail(message, 7, "out of \033[31morder");
}

static int ignore_the_ask(const struct rpost_message *message)
{
	(void)message;
	return 0;
}

static int keep_the_ask(const struct rpost_message *message)
{
	struct rpost_token token;

	return rpost_keep(message, &token);
}

static int stall(const struct rpost_message *message)
{
	usleep(200000);
	return reply_honestly(message);
}

static int announce(const struct rpost_message *message)
{
	static bool announced;

	if (!announced)
		fputs("ten asks came\n", stderr);
	announced = true;
	return reply_honestly(message);
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct echo *echo = rpost_state(self);

	if (message->size == 0 || message->size > SIZE_MAX_WRONG)
		return reply_honestly(message);
	if (++echo->asks % 10 == 0)
		return echo->fault(message);
	memcpy(previous, message->data, message->size);
	return reply_honestly(message);
}

static void check(int status, const struct rpost_error *error)
{
	if (status < 0) {
		fprintf(stderr, "%s\n", error->text);
		exit(EXIT_FAILURE);
	}
}

int main(void)
{
	static struct echo echoes[] = {
		{ "echo", announce, 0 },	{ "flip", flip_last_bit, 0 },
		{ "short", drop_last_byte, 0 }, { "stale", repeat_previous, 0 },
		{ "fail", fail_the_ask, 0 },	{ "ignore", ignore_the_ask, 0 },
		{ "keep", keep_the_ask, 0 },	{ "stall", stall, 0 },
	};
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_node *node;
	struct rpost_error error;

	options.listen = "127.0.0.1:0";
	options.shm = "off";
	check(rpost_node_open(&options, &node, &error), &error);
	for (size_t i = 0; i < sizeof(echoes) / sizeof(*echoes); i++) {
		struct rpost_endpoint_options endpoint = RPOST_ENDPOINT_OPTIONS_INIT;

		endpoint.state = &echoes[i];
		endpoint.on_message = on_message;
		check(rpost_spawn(node, echoes[i].name, &endpoint, NULL, &error), &error);
	}
	fprintf(stderr, "ready %s\n", rpost_node_identity(node)->address);
	return rpost_node_wait(node) < 0;
}
