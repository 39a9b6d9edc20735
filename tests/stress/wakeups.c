/* Work arrives just as its core or thread falls asleep. The gap before it sweeps across the time
 * that an idle core spins, and nothing else is going on, so a lost wake-up is a wait without end.
 * The asks have no timeout, since a timer would wake the core and hide the loss.
 *
 * With the argument "lent", one core is a thread in an edge-triggered loop, and the thread that
 * waits for futures is lent too, to a node that has nothing to do. */
#include <inttypes.h>

#include "loop.h"

#define DURATION RPOST_MILLISECONDS(300)
#define SLEEPS_LEAST 50

enum order {
	COUNT,
	KEEP,
	ASK,
	FILL,
	GATE
};

static bool is_lent;
static struct rpost_node *node;
static struct rpost_ref near, far;
static struct rpost_channel *channel;
static struct rpost_token token;
static atomic_bool gate_shut;
static atomic_uint_fast64_t ready, done;
static uint64_t round_number;

/* Sleeping here would make the gap that follows unknown. */
static void watch(atomic_uint_fast64_t *counter)
{
	for (uint64_t since_ns = now_ns(); *counter < round_number;)
		if (now_ns() - since_ns > RPOST_MILLISECONDS(1))
			require_patience(since_ns, "a wake-up", __FILE__, __LINE__);
}

static void on_result(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	(void)self;
	(void)context;
	REQUIRE_OK(result->status);
	done++;
}

static void on_writable(struct rpost_endpoint *self, struct rpost_ref ref)
{
	(void)self;
	(void)ref;
	done = ready;
}

static int fill(void)
{
	int status;

	while ((status = rpost_tell(far, GATE, NULL, 0)) == 0)
		continue;
	REQUIRE_EQ(status, -EAGAIN);
	ready++;
	return 0;
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	switch ((enum order)message->type) {
	case COUNT:
		spin(message->size ? *(const uint64_t *)message->data : 0);
		done++;
		spin(LINGER);
		return echo(self, message);
	case KEEP:
		REQUIRE_OK(rpost_keep(message, &token));
		ready++;
		return 0;
	case ASK:
		REQUIRE_OK(rpost_ask(far, KEEP, NULL, 0, RPOST_FOREVER, on_result, NULL));
		return 0;
	case FILL:
		return fill();
	case GATE:
		return gate_shut ? rpost_hold(message, RPOST_FOREVER) : echo(self, message);
	}
	abort();
}

static void by_inbox(uint64_t gap_ns)
{
	spin(gap_ns);
	REQUIRE_OK(rpost_tell(near, COUNT, NULL, 0));
}

static void by_channel(uint64_t gap_ns)
{
	spin(gap_ns);
	REQUIRE_OK(rpost_channel_tell(channel, COUNT, NULL, 0));
}

static void by_new_channel(uint64_t gap_ns)
{
	struct rpost_channel *fresh;

	spin(gap_ns);
	REQUIRE_OK(rpost_channel_open(near, 256, &fresh));
	REQUIRE_OK(rpost_channel_tell(fresh, COUNT, NULL, 0));
	rpost_channel_close(fresh);
}

static void by_reply(uint64_t gap_ns)
{
	REQUIRE_OK(rpost_tell(near, ASK, NULL, 0));
	watch(&ready);
	spin(gap_ns);
	REQUIRE_OK(rpost_token_reply(token, NULL, 0));
}

/* The resume must wake one core, and the room that it makes must wake the other. */
static void by_writable_notice(uint64_t gap_ns)
{
	struct rpost_future *drained;

	gate_shut = true;
	REQUIRE_OK(rpost_tell(near, FILL, NULL, 0));
	watch(&ready);
	spin(gap_ns);
	gate_shut = false;
	REQUIRE_OK(rpost_retry_held(far));
	REQUIRE_OK(rpost_ask_wait(far, GATE, NULL, 0, RPOST_FOREVER, &drained));
	rpost_future_release(drained);
}

/* Here the sleeper is this thread, and the handler waits out the gap. A thread spins before it
 * sleeps, so the short gaps are moved to then. */
static void by_future(uint64_t gap_ns)
{
	struct rpost_future *future;

	if (round_number % 4 < 2)
		gap_ns = RPOST_MICROSECONDS(30) + scramble(round_number) % RPOST_MICROSECONDS(30);
	REQUIRE_OK(rpost_ask_future(near, COUNT, &gap_ns, sizeof(gap_ns), RPOST_FOREVER, &future));
	REQUIRE_OK(round_number % 2 ? rpost_future_wait(future)
				    : rpost_future_wait_any(&future, 1));
	rpost_future_release(future);
	spin(gap_for(round_number));
}

static void sweep(const char *name, void (*wake)(uint64_t gap_ns))
{
	struct rpost_node_options options = stress_options();
	uint64_t started_ns = now_ns();

	node = is_lent ? loop_open(&options) : stress_open(&options);
	near = SPAWN(node, "near", .on_message = on_message, .on_writable = on_writable, .core = 1);
	far = SPAWN(node, "far", .on_message = on_message, .core = last_core(), .inbox_bytes = 256);
	if (wake == by_channel)
		REQUIRE_OK(rpost_channel_open(near, 0, &channel));
	keep_to(wake == by_reply || wake == by_writable_notice ? EITHER_CPU : LAST_CPU);
	ready = done = round_number = 0;
	while (stress_continues(started_ns, DURATION, counters_of(node).sleeps >= SLEEPS_LEAST)) {
		wake(gap_for(++round_number));
		watch(&done);
	}
	printf("%s: %" PRIu64 " rounds, %" PRIu64 " sleeps\n", name, round_number,
	       counters_of(node).sleeps);
	keep_to(EITHER_CPU);
	REQUIRE_OK(rpost_node_close(node));
}

int main(int count, char *arguments[])
{
	struct rpost_node *idle = NULL;
	struct rpost_core *core;

	is_lent = count > 1 && strcmp(arguments[1], "lent") == 0;
	if (is_lent)
		idle = stress_lend(NULL, &core);
	sweep("inbox", by_inbox);
	sweep("channel", by_channel);
	sweep("new channel", by_new_channel);
	sweep("reply", by_reply);
	sweep("writable notice", by_writable_notice);
	sweep("future", by_future);
	REQUIRE_OK(rpost_node_close(idle));
	return 0;
}
