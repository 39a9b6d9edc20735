/* What all of a node's cores share: the settings, the names, and the slots that refs point to.
 *
 * `lock` guards the slow path: registering, closing, and refs to other nodes. A message takes
 * it only off the usual path, and no user code runs under it. */
#pragma once

#include <pthread.h>

#include "core/event.h"
#include "core/timer.h"
#include "driver.h"
#include "link/peering.h"
#include "ring/mpsc.h"
#include "ring/pool.h"
#include "simulation.h"
#include "stats/board.h"

/* A core's number is one byte on the wire. */
#define CORES_MAX 256U
#define SLOTS_MAX (1U << 22)
#define SLOTS_PER_CHUNK 64U

#define TERMINATIONS_KEPT 1024U

struct door;
struct mailbox;
struct shard;

enum node_phase {
	NODE_OPEN,
	NODE_STOPPING, /* endpoints are closing */
	NODE_FLUSHING, /* outboxes are closed, and links are draining */
	NODE_ENDING,   /* links are being given up */
};

struct termination {
	uint64_t id;
	int cause;
};

struct dispatcher {
	/* Fixed once the node is open. */
	struct rpost_node *node;
	struct rpost_node_options options; /* with defaults filled in, and no strings */
	struct rpost_identity identity;
	struct address dial_address; /* what its own refs carry */
	struct device *device;
	struct door *door; /* NULL if the node uses no shared memory */
	uint64_t (*clock)(const void *context);
	const void *clock_context;
	struct simulation *simulation; /* NULL for a real node */
	/* Called on an endpoint's core when it has left its place there. */
	void (*on_vacated)(struct shard *shard);
	/* Called on an endpoint's core after its last callback. */
	void (*on_stopped)(struct shard *shard);
	struct shard *shards[CORES_MAX];
	_Atomic uint32_t shard_count;
	_Atomic(enum node_phase) phase;
	atomic_bool online; /* the device is polled only once the node listens or has dialled */
	_Atomic(struct mailbox *) *chunks;

	alignas(CACHE_LINE) pthread_mutex_t lock;
	struct keyring keyring;
	uint32_t slots_used;
	struct list free_slots;
	void *names; /* tsearch() trees */
	void *traits;
	void *peers_by_id;
	void *peers_by_node;
	uint32_t endpoints_live;
	int stop_status;
	uint32_t peer_count;   /* up or sought */
	struct list listeners; /* endpoints that hear of peers */
	struct list workers;   /* the threads of blocking endpoints */
	pthread_t last_worker; /* that has ended, and is not joined yet */
	bool has_last_worker;
	struct event workers_change;
	uint64_t termination_count;
	struct termination terminations[TERMINATIONS_KEPT];

	alignas(CACHE_LINE) struct pool futures;
	alignas(CACHE_LINE) struct pool tokens;
	alignas(CACHE_LINE) struct pool tasks;
	alignas(CACHE_LINE) struct event room; /* for threads that wait to send */
	alignas(CACHE_LINE) struct board board;

	/* Core 0's own. */
	alignas(CACHE_LINE) struct peerings peerings;
	struct timer peerings_timer;
	struct trigger on_vigil; /* any core raises it, when it begins to wait long for a peer */
	struct list lookups[PEERING_BUCKETS]; /* by the address that each is dialling */
	struct list sought;		      /* peers that are being dialled for a ref */
};

/* A mailbox's id: these bits, then core (8 bits), slot (24 bits) and generation. Never 0. */
#define ID_OUTBOX (UINT64_C(1) << 63)
#define ID_ALIAS (UINT64_C(1) << 62)
#define ID_FENCED (UINT64_C(1) << 61)

static inline uint64_t id_make(uint32_t core, uint32_t slot, uint64_t generation)
{
	return ((uint64_t)core << 24 | slot) << GENERATION_BITS | generation;
}

static inline bool id_is_outbox(uint64_t id)
{
	return id & ID_OUTBOX;
}

static inline bool id_is_endpoint(uint64_t id)
{
	return !(id & (ID_OUTBOX | ID_ALIAS));
}

static inline uint64_t id_generation(uint64_t id)
{
	return id & GENERATION_MAX;
}

static inline uint32_t id_slot(uint64_t id)
{
	return (uint32_t)(id >> GENERATION_BITS) & 0xffffff;
}

static inline uint8_t id_core(uint64_t id)
{
	return (uint8_t)(id >> (GENERATION_BITS + 24));
}

/* The caller has zeroed it, filled in the fixed fields and opened the board. Close it even if this
 * fails. */
int dispatcher_open(struct dispatcher *dispatcher, const uint8_t seed[SEED_BYTES], bool listening);

/* After every core has stopped. Frees the shards too. */
void dispatcher_close(struct dispatcher *dispatcher);

static inline void dispatcher_lock(struct dispatcher *dispatcher)
{
	pthread_mutex_lock(&dispatcher->lock);
}

static inline void dispatcher_unlock(struct dispatcher *dispatcher)
{
	pthread_mutex_unlock(&dispatcher->lock);
}

static inline uint64_t dispatcher_now(const struct dispatcher *dispatcher)
{
	return dispatcher->clock(dispatcher->clock_context);
}

static inline uint64_t dispatcher_timeout(const struct dispatcher *dispatcher, uint64_t timeout_ns)
{
	return timeout_ns ? timeout_ns : dispatcher->options.timeout_ns;
}

static inline uint64_t dispatcher_deadline(const struct dispatcher *dispatcher, uint64_t timeout_ns)
{
	return time_after(dispatcher_now(dispatcher), dispatcher_timeout(dispatcher, timeout_ns));
}

/* Any thread. The slot, whatever generation is in it; NULL if there never was one. */
struct mailbox *dispatcher_slot(const struct dispatcher *dispatcher, uint32_t slot);

static inline struct rpost_ref dispatcher_ref(const struct dispatcher *dispatcher, uint64_t id)
{
	return (struct rpost_ref){ dispatcher_slot(dispatcher, id_slot(id)), id };
}

/* Under the lock. NULL at the limit or without memory. */
struct mailbox *dispatcher_take_slot(struct dispatcher *dispatcher);
void dispatcher_give_slot(struct dispatcher *dispatcher, struct mailbox *mailbox);

/* Under the lock. Calls `visit` for each slot that is in use. */
void dispatcher_visit(struct dispatcher *dispatcher, void (*visit)(struct mailbox *mailbox));

__attribute__((format(printf, 3, 4))) void dispatcher_log(const struct dispatcher *dispatcher,
							  enum rpost_log_level level,
							  const char *format, ...);
