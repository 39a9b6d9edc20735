/* A simulated server with an echo on its second core, and a client that has looked it up. */
#pragma once

#include "world.h"

struct pair {
	struct rpost_sim *world;
	struct rpost_node *server;
	struct rpost_node *client;
	struct witness server_saw;
	struct witness client_saw;
	struct echo echo;
	struct rpost_ref ref;
};

extern struct pair pair;

/* `queues` and `shared_cores` are the server's. */
void pair_open(uint64_t seed, uint32_t queues, const char *shared_cores);
void pair_open_server(uint32_t queues, const char *shared_cores);
void pair_close(void);

const struct sim_counters *pair_network(void);
