/* Snapshots, from inside and from outside, while endpoints and channels come and go under them. */
#include <unistd.h>

#include "ringpost_stats.h"
#include "stress.h"

#define MESSAGES 5
#define SEEN_ENOUGH 100

static struct rpost_node *node;
static atomic_bool is_over;

static int ignore(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	(void)message;
	return 0;
}

/* A name is one letter repeated, so one that was mixed with its successor's would show. */
static void churn(uint32_t index)
{
	for (uint64_t round = 0; !is_over; round++) {
		struct rpost_future *future;
		struct rpost_channel *channel;
		char name[64] = "";

		memset(name, (int)((index ? 'a' : 'A') + round % 26), 40);
		struct rpost_ref ref = SPAWN(node, name, .on_message = ignore, .inbox_bytes = 256);

		REQUIRE_OK(rpost_channel_open(ref, 256, &channel));
		for (int i = 0; i < MESSAGES; i++)
			REQUIRE_OK(rpost_channel_tell(channel, 0, NULL, 0));
		rpost_channel_close(channel);
		REQUIRE_OK(rpost_termination_future(ref, 0, &future));
		REQUIRE_OK(rpost_stop(ref));
		REQUIRE_OK(rpost_future_wait(future));
		rpost_future_release(future);
	}
}

static size_t check(struct rpost_stats *stats)
{
	const struct rpost_endpoint_stats *endpoint;
	size_t seen = 0;

	for (; (endpoint = rpost_stats_endpoint(stats, seen)); seen++) {
		REQUIRE_EQ(strspn(endpoint->name, (char[]){ endpoint->name[0], 0 }), 40);
		REQUIRE(endpoint->messages_handled <= MESSAGES);
		REQUIRE(endpoint->waiting_bytes <= 256 && endpoint->backlog <= 1);
	}
	rpost_stats_free(stats);
	return seen;
}

int main(void)
{
	struct rpost_node_options options = stress_options();
	struct rpost_stats *stats;
	size_t inside = 0;
	size_t outside = 0;
	struct crew crew;

	node = stress_open(&options);
	crew_start(&crew, 2, churn);
	for (uint64_t start_ns = now_ns();
	     stress_continues(start_ns, RPOST_MILLISECONDS(500),
			      inside > SEEN_ENOUGH && outside > SEEN_ENOUGH);) {
		REQUIRE_OK(rpost_stats_take(node, &stats));
		inside += check(stats);
		REQUIRE_OK(rpost_stats_find(getpid(), NULL, &stats, NULL));
		outside += check(stats);
	}
	is_over = true;
	crew_join(&crew);
	REQUIRE(counters_of(node).messages_handled > 0);
	return rpost_node_close(node);
}
