/* Two nodes of two cores: a talker on the server, and on the client a watcher of it and of
 * peers. */
#pragma once

#include "world.h"

#define LIVENESS (3 * SECOND)
#define WORD_SIZE 20000

/* The client's endpoint. It watches the server's, which tells it its last words as it
 * stops. */
struct watcher {
	struct rpost_ref ref;
	bool holds;
	uint32_t handled;
	uint32_t last_type; /* other than 0 */
	uint32_t notices;
	int reason;
	uint32_t handled_at_notice;
	uint32_t handled_at_event;
	char events[16]; /* C, E and L, as they came */
	uint64_t peers[16];
};

struct watch_scene {
	struct rpost_sim *world;
	struct rpost_node *server;
	struct rpost_node *client;
	struct watcher watcher;
	struct rpost_ref talker;     /* on the server */
	struct rpost_ref watched;    /* the same, as the client has it */
	struct rpost_ref to_watcher; /* as the server has it */
	uint32_t words;		     /* how many the talker will say */
	uint32_t said;
};

extern struct watch_scene scene;

void watch_open_server(uint32_t talker_core);
void watch_note_found(struct rpost_endpoint *self, const struct rpost_result *result, void *ref);
void watch_note_end(struct rpost_endpoint *self, struct rpost_ref ref, int reason);
/* The talker's messages leave through an outbox on `outbox_core`. Cores count from 1. */
void watch_open_placed(uint64_t seed, uint32_t talker_core, uint32_t outbox_core,
		       uint32_t watcher_core);
void watch_open_scene(void);
void watch_close_scene(void);

static inline void run(uint64_t duration_ns)
{
	rpost_sim_run(scene.world, duration_ns);
}
