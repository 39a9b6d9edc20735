/* One core's share of the dispatcher, and its turn. Other threads touch only the inboxes, the
 * triggers and what is marked as under the lock. */
#pragma once

#include "ask.h"
#include "core/inbox.h"
#include "dispatcher.h"
#include "handoff.h"
#include "letter.h"
#include "remote/network.h"
#include "stats/stopwatch.h"
#include "stats/tenants.h"
#include "tidy.h"

#define WAITER_BUCKETS 1024U

struct shard {
	struct core core;
	struct inbox answers; /* to this core's asks */
	struct inbox packets; /* from the core that received them, or for the device */

	alignas(CACHE_LINE) struct dispatcher *dispatcher;
	struct core_card *card; /* its counters */
	struct arena *arena;
	atomic_bool
		*heard; /* by a peer's place: set by its packets, and cleared by core 0's tick */
	uint32_t index;

	alignas(CACHE_LINE) struct trigger on_signal;
	struct trigger on_room;
	struct trigger on_peer_change;
	pthread_mutex_t turn_lock; /* only on the core of blocking endpoints: see crew.h */
	struct list signalled;	   /* mailboxes, under the lock */
	struct list to_review;	   /* routes, under the lock */

	struct racks racks; /* under the board's lock */

	alignas(CACHE_LINE) struct stopwatch stopwatch;
	alignas(CACHE_LINE) struct asks asks;
	struct handoff handoff;
	struct network network;
	struct parcel_cache parcels;
	struct tidy tidy;
	struct list waiters;
	struct list spare_waiters;
	struct list outboxes;
	struct list waiters_by_key[WAITER_BUCKETS];
};

/* Those inboxes are never closed or reopened. */
#define SHARD_GENERATION 1

static inline struct shard *shard_current(void)
{
	return core_current ? container_of(core_current, struct shard, core) : NULL;
}

/* Makes the next core. It counts once shard_publish() is called, under the lock. */
int shard_open(struct dispatcher *dispatcher, struct shard **opened);
void shard_publish(struct shard *shard);
void shard_close(struct shard *shard);

/* Receives a burst, runs ready inboxes and due timers, and flushes. True if anything was done, and
 * then the next turn needs a fresh time. Work clears the core's `drowsy`; timers, pings and bare
 * acks leave it, so that an idle node with many peers does not spin after each. */
bool shard_turn(struct shard *shard, uint64_t now_ns);

/* After a turn that was taken drowsy and did nothing. If true, the core needs no turn until it is
 * woken, its queue has a datagram or shard_deadline() comes. */
bool shard_try_sleep(struct shard *shard);
uint64_t shard_deadline(const struct shard *shard);

/* For a core whose thread has ended. False once it has no tasks. */
bool shard_finish_tasks(struct shard *shard);
