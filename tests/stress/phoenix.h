/* An endpoint that is ended and spawned again under one name, life after life, while threads
 * send. */
#pragma once

#include "stress.h"

#define LIVES_MAX 100000

struct phoenix_plan {
	uint64_t duration_ns;
	uint32_t threads;
	void (*on_dead_letter)(void *context, const struct rpost_dead_letter *letter);
	/* Sets a life's state and callbacks, and returns where its ref goes. */
	struct rpost_ref *(*prepare)(uint32_t life, struct rpost_endpoint_options *options);
	/* On each of the threads. Returns once a send has said that the life ended. */
	void (*send_to)(uint32_t life, uint32_t thread);
	int (*end)(uint32_t life);
	bool (*has_seen_all)(void); /* as for stress_continues() */
};

/* Returns how many lives there were, once the node has closed. */
uint32_t phoenix_run(const struct phoenix_plan *given);
