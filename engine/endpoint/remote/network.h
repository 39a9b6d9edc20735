/* A core's end of the device: sorting the datagrams that come in, and sending.
 *
 * A datagram names its core. One that arrives on another core's queue is passed over that core's
 * inbox of packets, and a core with no queue sends through core 0 the same way. */
#pragma once

#include "core/core.h"
#include "driver.h"
#include "lane.h"
#include "link/credit.h"
#include "list.h"

struct outbox;
struct route;
struct shard;

struct network {
	struct queue *queue; /* NULL if the device had none for this core */
	struct route **buckets;
	uint32_t bucket_mask;
	struct list dirty; /* routes that may have something to send */
	bool needs_flush;
	bool is_closed;	 /* the node has given up its links, and packets are dropped */
	bool is_resting; /* the queue is watched instead of polled */
	bool is_behind;	 /* its last burst was a full one */
	uint32_t datagram_routes;
	uint64_t used_ns;     /* when the queue last had something */
	struct source source; /* the queue's; its `fd` is -1 while that is not watched */
	struct lanes lanes;
	struct outbox *drafting; /* whose stream the running callback has a draft in */
	uint32_t drafts;	 /* numbers them */
	struct list routes;
	struct budget budget;
	struct timer sweep_timer;
	struct list short_of_credit; /* endpoints, which the sweep visits */
	uint64_t assembling_bytes;   /* of large replies */
	bool *places;		     /* on core 0: which places in `heard` a peer has */
	struct datagram burst[RECEIVE_BURST];
	alignas(CACHE_LINE)
		uint8_t incoming[DATAGRAM_MAX]; /* a copy, if the driver's is unaligned */
	alignas(CACHE_LINE) uint8_t outgoing[DATAGRAM_MAX]; /* on its way to core 0 */
};

/* Close it even if this fails. */
int network_open(struct shard *shard);
void network_close(struct shard *shard);

/* Takes the first datagrams of `burst`. */
void network_sort(struct shard *shard, uint32_t received);

/* Returns whether it did anything. */
bool network_flush(struct shard *shard);

/* Before sleeping. False if a datagram could not wake the core, which must then nap. */
bool network_watch(struct shard *shard);
void network_unwatch(struct shard *shard);

static inline bool network_has_output(const struct network *network)
{
	return network->needs_flush || !list_is_empty(&network->dirty);
}

/* As a driver's reserve() and commit(). */
uint8_t *network_reserve(struct shard *shard);
void network_commit(struct shard *shard, const struct address *to, uint32_t size);

/* The task of a shard's `packets`. */
enum task_state packets_run(struct task *task);
