/* Nodes that have used up their room for asks or for watches. */
#include "world.h"

static struct rpost_sim *world;
static struct rpost_node *server;
static struct witness server_saw;

static void open_server(void)
{
	world = world_open(1);
	server = world_add(world, SERVER, 1, &server_saw, NULL);
}

static void close_nodes(void)
{
	rpost_sim_close(world);
}

TestSuite(limits, .init = open_server, .fini = close_nodes);

/* Sends more than the endpoint's budget from nodes of their own, so that some wait for it. */
static uint32_t starve(const char *address)
{
	const uint32_t senders = 6;
	struct rpost_future *flush = NULL;

	for (uint32_t i = 0; i < senders; i++) {
		struct rpost_ref ref =
			world_connect(world, world_add(world, NULL, 1, NULL, NULL), address);

		rpost_future_release(flush);
		cr_assert_eq(rpost_tell(ref, 0, pattern(), 16 * MIB), 0);
		cr_assert_eq(rpost_flush_future(ref, 0, &flush), 0);
	}
	rpost_sim_run(world, SECOND);
	cr_assert_null(rpost_future_poll(flush), "no sender was starved");
	rpost_future_release(flush);
	return senders;
}

Test(limits, a_sender_with_no_room_for_asks_still_gives_its_credit_back)
{
	struct rpost_node *client = world_add(world, CLIENT, 1, NULL, SETTINGS("asks_max", "64"));
	static struct echo slow = { .holds = true };
	const uint32_t asks = 70;

	echo_spawn(server, "slow", 0, &slow);
	struct rpost_ref ref = world_connect(world, client, AT(SERVER, "slow"));

	/* An ask that was sent holds its room until it is answered, even with its future gone. */
	for (uint32_t i = 0; i < asks; i++) {
		struct rpost_future *future;

		cr_assert_eq(rpost_ask_future(ref, i, NULL, 0, RPOST_FOREVER, &future), 0);
		rpost_sim_run(world, MILLISECOND);
		rpost_future_release(future);
	}
	uint32_t others = starve(AT(SERVER, "slow"));

	rpost_sim_run(world, 10 * SECOND);
	cr_assert_eq(server_saw.peers_lost, 0);
	rpost_sim_pause(world, client, RPOST_SIM_EVERY_CORE, SECOND);
	slow.holds = false;
	rpost_retry_held(slow.ref);
	rpost_sim_run(world, 900 * MILLISECOND);
	cr_assert_lt(slow.handled, asks + others, "no ask waited for room");
	rpost_sim_run(world, SECOND);
	cr_assert_eq(slow.handled, asks + others);
}

/* More watches than a node takes from a peer, in a square of watchers and watched. */
#define CROWD 257
#define WATCHES_PER_PEER_MAX 65536

static struct {
	struct rpost_ref watched[CROWD];
	uint32_t watches;
	uint32_t ended;
	uint32_t refused;
} crowd;

static int watch_crowd(struct rpost_endpoint *self)
{
	for (size_t i = 0; i < CROWD; i++)
		crowd.watches += rpost_watch(self, crowd.watched[i]) == 0;
	return 0;
}

static void count_end(struct rpost_endpoint *self, struct rpost_ref ref, int reason)
{
	(void)self;
	(void)ref;
	crowd.ended += reason == 0;
	crowd.refused += reason == -ENOBUFS;
}

Test(limits, a_watch_past_a_nodes_limit_is_told_apart_from_an_end)
{
	struct rpost_node *node = world_add(world, NULL, 1, NULL, SETTINGS("asks_max", "262144"));
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	char address[64];

	for (size_t i = 0; i < CROWD; i++) {
		(void)snprintf(address, sizeof(address), AT(SERVER, "%zu"), i);
		cr_assert_eq(rpost_spawn(server, strrchr(address, '/') + 1, &options, NULL, NULL),
			     0);
		crowd.watched[i] = world_connect(world, node, address);
	}
	options.on_start = watch_crowd;
	options.on_terminated = count_end;
	for (size_t i = 0; i < CROWD; i++) {
		(void)snprintf(address, sizeof(address), "%zu", i);
		cr_assert_eq(rpost_spawn(node, address, &options, NULL, NULL), 0);
	}
	rpost_sim_run(world, SECOND);
	cr_assert_eq(crowd.watches, CROWD * CROWD);
	cr_assert_eq(crowd.refused, CROWD * CROWD - WATCHES_PER_PEER_MAX);
	cr_assert_eq(rpost_node_close(server), 0);
	rpost_sim_run(world, SECOND);
	cr_assert_eq(crowd.ended, WATCHES_PER_PEER_MAX, "%u ended", crowd.ended);
}
