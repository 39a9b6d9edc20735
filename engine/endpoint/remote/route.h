/* A route is a link put to work: the outboxes that write to it, the inflows that it feeds, and the
 * replies that go back. One core owns it, and it lasts as long as its peering. */
#pragma once

#include "link/clock.h"
#include "link/link.h"
#include "peer.h"
#include "vigil.h"

/* Unsent stream bytes above which outboxes queue up and take turns. A newcomer then waits behind
 * little, however large the messages ahead of it. */
#define ROUTE_SHARED_BYTES (64 * KIB)
/* Above this even replies and direct sends queue. */
#define ROUTE_DIRECT_BYTES (128 * KIB)
/* What one outbox may write in its turn. */
#define ROUTE_QUANTUM_BYTES (16 * 1024U)

/* What the messages in a stream share until the next FRAME_SELECT. */
struct selection {
	uint64_t sender;
	uint64_t origin;
	uint64_t timeout_ns;
	bool has_terms;
	struct terms terms; /* as on the wire: the deadline is on the receiver's clock */
};

/* Outboxes or inflows, by the number of their flow. */
struct flows {
	void **members;
	uint32_t capacity;
	uint32_t lowest_free;
};

struct route {
	struct route *next_in_bucket;
	uint32_t local_id;
	uint8_t remote_core;
	bool is_broken;
	bool is_choked; /* the peer's asks wait, because too many of its replies do */
	bool is_marked; /* with a seal: the packet being taken met congestion, if it is authentic */
	struct shard *shard;
	struct peer *peer;
	struct link_card *card;
	struct seal *seal;  /* NULL with no key, and on a lane */
	struct lane *lane;  /* if set, the link is only a stream, and this carries it */
	atomic_bool *heard; /* the peer's mark on this core */
	uint32_t reply_inline_max;
	struct list dirty;
	struct timer timer;

	/* Sending. */
	struct outbox *selected_outbox;
	struct selection sending;
	struct list pending; /* parcels full of whole frames that found no room */
	struct list waiting_outboxes;
	struct list large_replies;
	struct list retired;	   /* parcels that the stream may still read */
	uint64_t large_reply_sent; /* of the first, once it has begun */
	bool large_reply_has_begun;
	uint64_t replies_bytes;
	uint32_t pending_count;
	uint32_t pending_sent; /* bytes of the first parcel */
	uint32_t kept_asks;
	uint32_t served_at; /* the stream's `sent` when a waiter last had a turn */
	uint32_t served_to; /* its `written` when the last flush had served them */
	bool has_left_waiters;
	uint64_t brisk_until_ns;
	struct range chatter; /* the last run of frames that closing need not wait for */
	struct flows outboxes;
	struct list awaited;
	struct list watching; /* the asks of watches, which last too long to keep a vigil for */
	struct peer_clock clock;
	uint64_t clock_asked_ns; /* 0 unless the answer is awaited */
	struct list waiting_for_clock;

	/* Receiving. */
	struct inflow *selected_inflow;
	struct selection receiving;
	struct framer framer;
	struct parcel *reply_assembly; /* NULL also while an unwanted reply's pieces are skipped */
	uint64_t reply_left;
	struct flows inflows;
	struct list all_inflows; /* closed ones too, while their letters are about */
	struct list waiting_inflows;
	struct list kept;
	void *watches; /* a tsearch() tree */

	struct list by_shard;
	struct vigil vigil;
	struct timer trim_timer;
	uint32_t trim_seen;
	struct link link;

	/* Under the lock. */
	struct list by_peer;
	struct list by_review;
};

static inline struct route **route_bucket(struct network *network, uint32_t id, uint8_t remote_core)
{
	return &network->buckets[(id + remote_core) & network->bucket_mask];
}

static inline struct route *route_find(struct network *network, uint32_t id, uint8_t remote_core)
{
	struct route *route = *route_bucket(network, id, remote_core);

	while (route && (route->local_id != id || route->remote_core != remote_core))
		route = route->next_in_bucket;
	return route;
}

/* Finds or opens it. NULL if the peering has ended, or without memory. */
struct route *route_to(struct shard *shard, struct peer *peer, uint8_t remote_core);

/* Takes an 8-aligned link packet, and runs the handlers that can run at once. */
void route_receive(struct route *route, const uint8_t *bytes, uint32_t size);

/* The same for the stream's next bytes. False if it cannot go on. */
bool route_take_chunk(struct route *route, struct chunk chunk);

/* Nothing of an ended peering is delivered once its successor may have begun. */
static inline bool route_has_ended(const struct route *route)
{
	return route->is_broken || load_relaxed(&route->peer->end_status);
}

/* Gives waiting outboxes their turns and sends what may be sent. False if the device took nothing.
 */
bool route_flush(struct route *route);
void route_ping(struct route *route);

/* Builds the link's next packet. False if the device is full. */
bool route_send_packet(struct route *route);

static inline bool route_has_large_buffers(const struct route *route)
{
	return link_has_large_buffers(&route->link) || route->framer.buffer;
}

/* They are freed once they have been idle for a while. */
void route_plan_trim(struct route *route);

/* Its stream cannot go on, so the peering must end; see peer_break(). Returns false. */
bool route_break(struct route *route, const char *cause);

/* Any thread, under the lock. Each of the peer's routes closes if it has ended, or else pings. */
void routes_ask_for_review(struct peer *peer);

/* The shard's trigger for that. */
void routes_review(struct trigger *trigger);

/* For closing: whether every message and reply is acknowledged; and the last acks, then the end. */
bool routes_are_flushed(const struct shard *shard);
void routes_shut_down(struct shard *shard);

/* Makes room for this number. False without memory. */
bool flows_reach(struct flows *flows, uint32_t number);

static inline void *flows_get(const struct flows *flows, uint32_t number)
{
	return number < flows->capacity ? flows->members[number] : NULL;
}

static inline void route_mark_dirty(struct route *route)
{
	if (list_is_empty(&route->dirty))
		list_append(&route->shard->network.dirty, &route->dirty);
}

/* Each core has marks of its own, so cores that serve one peer write no line in common. */
static inline void route_hear(struct route *route)
{
	if (unlikely(!load_relaxed(route->heard)))
		store_relaxed(route->heard, true);
}

/* Exact once asks_are_awaited() has said no. */
static inline bool route_may_be_waiting(const struct route *route)
{
	const struct link *link = &route->link;

	return !list_is_empty(&route->awaited) || link->stream.acked != link->stream.written ||
	       link->reorder.count > 0;
}

static inline uint32_t route_unsent(const struct route *route)
{
	return stream_unsent(&route->link.stream);
}

/* For a frame that was written where stream_reserve() said. It clears the way for the next ones,
 * as far as none of them would fill a packet or pass ROUTE_DIRECT_BYTES. */
void route_commit(struct route *route, uint32_t length);

/* Appends a frame that stream_is_clear() has allowed. */
HOT_INLINE void route_append(struct route *route, const struct frame *frame)
{
	route_mark_dirty(route);
	frame_write(stream_append(&route->link.stream, frame_length(frame)), frame);
}

/* Appends a frame to the stream. False if the stream's window is full. */
HOT_INLINE bool route_write(struct route *route, const struct frame *frame)
{
	uint32_t length = frame_length(frame);

	if (likely(stream_is_clear(&route->link.stream, length))) {
		route_append(route, frame);
		return true;
	}
	void *space = stream_reserve(&route->link.stream, length);

	if (unlikely(!space))
		return false;
	frame_write(space, frame);
	route_commit(route, length);
	return true;
}

/* As route_write(), for frames off the hot path. */
bool route_write_control(struct route *route, const struct frame *frame);
