#include "pair.h"

struct pair pair;

void pair_open_server(uint32_t queues, const char *shared_cores)
{
	pair.echo = (struct echo){ 0 };
	pair.server = world_add(pair.world, SERVER, queues, &pair.server_saw,
				SETTINGS("shared_cores", shared_cores));
	echo_spawn(pair.server, "echo", 2, &pair.echo);
}

void pair_open(uint64_t seed, uint32_t queues, const char *shared_cores)
{
	pair = (struct pair){ .world = world_open(seed) };
	pair_open_server(queues, shared_cores);
	pair.client = world_add(pair.world, CLIENT, 1, &pair.client_saw, NULL);
	pair.ref = world_connect(pair.world, pair.client, AT(SERVER, "echo"));
}

void pair_close(void)
{
	rpost_sim_close(pair.world);
}

const struct sim_counters *pair_network(void)
{
	return sim_network_counters(simulator_network(pair.world));
}
