/* One kind of traffic, for callgrind to count. It runs on one thread, in the simulator, so the same
 * build always takes the same instructions. Only the part after the warm-up is instrumented.
 * Usage: cost KIND. Prints how many of that kind were counted. */
#include <valgrind/callgrind.h>

#include "common.h"
#include "ringpost_sim.h"

#define WARM_UP 2000
#define COUNTED 5000

struct kind {
	const char *name;
	bool is_remote;
	bool asks;
	bool has_channel;
	uint32_t width; /* how many are sent together */
};

static const struct kind kinds[] = {
	{ "tell", .width = 100 },
	{ "channel-tell", .has_channel = true, .width = 100 },
	{ "hop", .width = 1 },
	{ "ask", .asks = true, .width = 1 },
	{ "remote-tell", .is_remote = true, .width = 100 },
	{ "remote-ask", .is_remote = true, .asks = true, .width = 100 },
	{ "packet", .is_remote = true, .asks = true, .width = 1 },
};

static const struct kind *kind;
static struct rpost_ref client, server;
static struct rpost_channel *channel;
static uint64_t sent, done, goal;

static void require(bool is_true)
{
	if (!is_true)
		abort();
}

static rpost_result_fn on_result;

static int send_some(struct rpost_endpoint *self, const struct rpost_message *message)
{
	static const uint64_t bytes[4];

	(void)self;
	(void)message;
	for (; sent < goal && sent - done < kind->width; sent++)
		require(0 == (kind->asks ? rpost_ask(server, 0, bytes, 32, 0, on_result, NULL)
			      : channel	 ? rpost_channel_tell(channel, 0, bytes, 32)
					 : rpost_tell(server, 0, bytes, 32)));
	return 0;
}

static void on_result(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	(void)context;
	require(result->status == 0);
	if (++done == sent)
		send_some(self, NULL);
}

static int serve(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	if (message->is_ask)
		return rpost_reply(message, message->data, message->size);
	return ++done == sent ? rpost_tell(client, 0, &done, sizeof(done)) : 0;
}

static bool has_reached_goal(void *context)
{
	(void)context;
	return done == goal;
}

static void run(struct rpost_sim *sim, uint64_t count)
{
	goal += count;
	require(rpost_tell(client, 0, NULL, 0) == 0);
	require(rpost_sim_run_until(sim, has_reached_goal, NULL, 0) == 0);
}

static struct rpost_node *add_node(struct rpost_sim *sim, const char *listen)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_node *node;

	options.listen = listen;
	require(rpost_sim_add_node(sim, &options, 0, &node, NULL) == 0);
	return node;
}

static struct rpost_ref spawn(struct rpost_node *node, const char *name, rpost_handler_fn *handler)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref ref;

	options.on_message = handler;
	require(rpost_spawn(node, name, &options, &ref, NULL) == 0);
	return ref;
}

int main(int argc, char **argv)
{
	struct rpost_sim *sim;

	for (size_t i = 0; argc == 2 && i < COUNT_OF(kinds); i++)
		if (strcmp(argv[1], kinds[i].name) == 0)
			kind = &kinds[i];
	require(kind);
	require(rpost_sim_open(NULL, &sim, NULL) == 0);
	struct rpost_node *home = add_node(sim, "192.0.2.1:7000");
	struct rpost_node *away = kind->is_remote ? add_node(sim, "192.0.2.2:7000") : home;

	server = spawn(home, "server", serve);
	client = spawn(away, "client", send_some);
	require(rpost_connect(away, "ringpost://192.0.2.1:7000/server", 0, &server, NULL) == 0);
	require(!kind->has_channel || rpost_channel_open(server, 0, &channel) == 0);
	run(sim, WARM_UP);
	uint64_t packets = counters_of(home).packets_sent + counters_of(away).packets_sent;

	CALLGRIND_START_INSTRUMENTATION;
	run(sim, COUNTED);
	CALLGRIND_STOP_INSTRUMENTATION;
	packets = counters_of(home).packets_sent + counters_of(away).packets_sent - packets;
	printf("%lu\n", strcmp(kind->name, "packet") == 0 ? packets : COUNTED);
	return rpost_sim_close(sim);
}
