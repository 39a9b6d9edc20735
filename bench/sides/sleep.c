/* ringpost's side of local-sleep. A timer wakes one core, whose endpoint asks an echo on the other.
 * An ask is timed only if the node has counted a sleep for each core since the ask before. */
#include <string.h>

#include "client.h"

static struct client client;
static uint64_t asked_at; /* 0 if this ask is not timed */

static int on_ask(struct rpost_endpoint *self, const struct rpost_message *message)
{
	static _Alignas(128) uint64_t expected;

	(void)self;
	message_check(message->data, message->size, sizeof(struct message), expected++);
	return rpost_reply(message, message->data, message->size);
}

static rpost_result_fn on_reply;

static int ask(struct rpost_endpoint *self, void *context)
{
	uint64_t *sleeps = &client.stage->proofs[0];
	uint64_t before = *sleeps;
	struct message request = { .number = client.sent };

	(void)self;
	(void)context;
	*sleeps = node_counters().sleeps;
	asked_at = *sleeps - before >= ROLES ? ticks_now() : 0;
	client_sent(&client,
		    rpost_ask(client.target, 0, &request, sizeof(request), 0, on_reply, NULL));
	return 0;
}

static void ask_later(void)
{
	struct rpost_task task = { .struct_size = sizeof(task),
				   .run = ask,
				   .delay_ns = SLEEP_GAP_NS };
	int status = rpost_schedule(client.self, &task, NULL);

	if (status < 0)
		side_fail("cannot set a timer: %s", strerror(-status));
}

static void on_reply(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	uint64_t now = ticks_now();

	(void)self;
	(void)context;
	if (result->status < 0)
		side_fail("an ask failed: %s", result->text);
	message_check(result->data, result->size, sizeof(struct message), client.sent - 1);
	if (asked_at)
		meter_keep(&client.stage->meter, asked_at, now, now);
	if (meter_done(&client.stage->meter))
		client_end_round(&client);
	else
		ask_later();
}

static void open_sleepers(struct stage *stage)
{
	node_serve(stage, on_ask, RPOST_IDLE_ADAPTIVE);
	client_start(&client, stage, stage->address, ask_later);
}

static void run_round(struct stage *stage)
{
	(void)stage;
	client_begin_round(&client);
	client_await_round(&client);
}

const struct side sleep_side = { .open = open_sleepers, .round = run_round, .close = node_close };
