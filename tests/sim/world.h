/* What the simulator's tests share: a world of nodes, and endpoints that record what reaches
 * them. */
#pragma once

#include <criterion/criterion.h>

#include "base.h"
#include "sim/random.h"
#include "simulator/simulator.h"

#define SERVER "10.0.0.1:7000"
#define CLIENT "10.0.0.2:7000"
#define AT(node, name) "ringpost://" node "/" name
#define DELAY_NS (5 * MICROSECOND)

/* What a node's hooks saw. */
struct witness {
	uint32_t dead_letters;
	int dead_reason;
	uint32_t peers_lost;
	char cause[64];
};

/* An endpoint that echoes asks, and counts on each message's type being its number. */
struct echo {
	struct rpost_ref ref;
	uint32_t handled;
	uint32_t out_of_order;
	uint64_t bytes;
	bool holds;
	size_t reply_size; /* instead of the echo, unless 0 */
};

/* On a network with a small delay and no faults. */
struct rpost_sim *world_open(uint64_t seed);

/* It fills in the size. */
void world_set_faults(struct rpost_sim *world, struct rpost_sim_faults faults);
struct rpost_sim_counters world_count(const struct rpost_sim *world);

/* `witness` may be NULL. Settings are pairs of key and value, ending in NULL. */
struct rpost_node *world_add(struct rpost_sim *world, const char *listen, uint32_t queues,
			     struct witness *witness, const char *const settings[]);
#define SETTINGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* `core` counts from 1. */
void echo_spawn(struct rpost_node *node, const char *name, uint32_t core, struct echo *echo);

int world_lookup(struct rpost_sim *world, struct rpost_node *node, const char *address,
		 struct rpost_ref *ref);
struct rpost_ref world_connect(struct rpost_sim *world, struct rpost_node *node,
			       const char *address);

/* Waits for it. */
const struct rpost_result *result_of(struct rpost_future *future);

/* These wait for the future, release it and return its status. An echo's bytes are checked. */
int world_finish(struct rpost_sim *world, struct rpost_future *future);
int world_ask(struct rpost_sim *world, struct rpost_ref to, uint32_t type, size_t size);
int world_flush(struct rpost_sim *world, struct rpost_ref to);

/* Tells `to` until it has taken nothing for a while. Returns how many messages it took. */
uint32_t world_fill(struct rpost_sim *world, struct rpost_ref to, size_t size);

/* 16 MiB and more of bytes that differ with their place. */
const uint8_t *pattern(void);

struct rpost_counters counters_of(const struct rpost_node *node);

struct seeds {
	uint64_t first;
	uint64_t end;
};

/* RINGPOST_SEED alone replays one seed, and RINGPOST_SEEDS says how many to run. */
struct seeds seeds_to_run(uint64_t usual_count);
