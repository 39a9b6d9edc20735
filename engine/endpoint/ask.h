/* A core's open asks. Only that core touches them: answers from elsewhere come through its inbox.
 *
 * An ask ends in a callback, or is a relay that passes the answer on: one that stands for another
 * thread's ask on this core's link, or for a peer's ask that has left the handler.
 *
 * Slots are reused newest first, and stay on their lists and in the timer heap while they are free.
 * So an asker that goes on as it did last time pays for neither (dpdk-rate). */
#pragma once

#include "core/timer.h"
#include "list.h"
#include "ringpost.h"

#define ASKS_MAX (1U << 20)

/* An ask's id: future (1 bit), core (8 bits), slot, generation. Never 0. */
#define ASK_SLOT_BITS 22
#define ASK_GENERATION_BITS 33
#define ASK_GENERATION_MASK ((UINT64_C(1) << ASK_GENERATION_BITS) - 1)
#define ASK_IS_FUTURE (UINT64_C(1) << 63)

struct route;
struct shard;

/* A result on its way. A failure's text, if it has its own, is `data`, with no terminator. */
struct answer {
	int status;
	int code;
	bool may_have_run;
	const void *data;
	size_t size;
	struct parcel **parcel; /* if set, `data` is its bytes, and answer_keep() may take it */
};

enum ask_kind {
	ASK_FREE,
	ASK_CALLBACK,
	ASK_LOOKUP,   /* a callback whose answer becomes a ref */
	ASK_INTERNAL, /* the engine's own */
	ASK_RELAY,    /* to an ask or a future of this node */
	ASK_FOR_PEER, /* to an ask of a peer */
};

struct ask {
	uint64_t id;
	enum ask_kind kind;
	bool is_sent; /* on `route`, where its answer will come from */
	bool is_stamped;
	union {
		rpost_result_fn *on_result;
		void (*on_answer)(void *context, const struct answer *answer);
		uint64_t relay_to;
	};
	void *context;
	void *owner; /* the endpoint that asked, or the route to answer on */
	struct route *route;
	struct list *awaited; /* the list of that route that it is on */
	uint64_t time_ns;     /* the timeout, and once it is stamped the deadline */
	struct ask *next_free;
	struct ask *next_unstamped;
	bool is_listed_unstamped;
	struct timer timer;
	struct list by_owner;
	struct list by_route;
};

struct asks {
	struct ask *slots;
	struct ask *free;
	struct ask *unstamped;
	uint32_t used;
	/* Relays have room of their own, so that asks waiting in an outbox cannot starve them. So
	 * do peers' asks, or two nodes whose relays were all waiting for each other would stop. */
	uint32_t room[3];
	bool is_wanted;
	struct list waiting_outboxes;
	size_t slots_bytes;
};

static inline uint64_t ask_id_make(uint32_t core, uint32_t slot)
{
	return ((uint64_t)core << ASK_SLOT_BITS | slot) << ASK_GENERATION_BITS | 1;
}

static inline uint32_t ask_id_slot(uint64_t id)
{
	return (uint32_t)(id >> ASK_GENERATION_BITS) & ((1U << ASK_SLOT_BITS) - 1);
}

static inline uint32_t ask_id_core(uint64_t id)
{
	return (uint8_t)(id >> (ASK_GENERATION_BITS + ASK_SLOT_BITS));
}

/* Generations are odd, so that no id is 0 even when they wrap. */
static inline uint64_t ask_id_next(uint64_t id)
{
	return (id & ~ASK_GENERATION_MASK) | ((id + 2) & ASK_GENERATION_MASK);
}

int asks_open(struct shard *shard);
void asks_close(struct shard *shard);
struct ask *asks_add_slot(struct shard *shard);

/* Gives the asks of the last turn their deadlines. That turn's time was read before its handlers
 * ran, so a deadline counted from it could come early. */
void asks_stamp(struct shard *shard);

static inline uint32_t *asks_room(struct asks *asks, enum ask_kind kind)
{
	return &asks->room[(kind >= ASK_INTERNAL) + (kind == ASK_FOR_PEER)];
}

/* False promises that the shard's waiters are reviewed when an ask ends. */
static inline bool asks_have_room_or_enlist(struct asks *asks, enum ask_kind kind)
{
	asks->is_wanted |= *asks_room(asks, kind) == 0;
	return *asks_room(asks, kind) > 0;
}

/* The slot that the next ask will have, so that its id can be sent before it is filled in. NULL if
 * there is no room. */
HOT_INLINE struct ask *ask_next(struct shard *shard, struct asks *asks, enum ask_kind kind)
{
	if (unlikely(*asks_room(asks, kind) == 0))
		return NULL;
	return likely(asks->free) ? asks->free : asks_add_slot(shard);
}

/* Takes the slot that ask_next() gave. */
HOT_INLINE void ask_open(struct asks *asks, struct ask *ask, enum ask_kind kind,
			 uint64_t timeout_ns)
{
	asks->free = ask->next_free;
	--*asks_room(asks, kind);
	ask->kind = kind;
	ask->time_ns = timeout_ns;
	ask->is_stamped = false;
	if (likely(!ask->is_listed_unstamped)) {
		ask->is_listed_unstamped = true;
		ask->next_unstamped = asks->unstamped;
		asks->unstamped = ask;
	}
}

HOT_INLINE void ask_set_owner(struct ask *ask, void *owner, struct list *owned)
{
	if (likely(ask->owner == owner))
		return;
	ask->owner = owner;
	list_remove(&ask->by_owner);
	if (owned)
		list_append(owned, &ask->by_owner);
}

/* Takes the slot that ask_next() gave, for an ask of the engine's own. */
static inline void ask_open_internal(struct asks *asks, struct ask *ask, uint64_t timeout_ns,
				     void (*on_answer)(void *context, const struct answer *answer),
				     void *context)
{
	ask_open(asks, ask, ASK_INTERNAL, timeout_ns);
	ask_set_owner(ask, NULL, NULL);
	ask->on_answer = on_answer;
	ask->context = context;
}

HOT_INLINE void ask_set_sent(struct ask *ask, struct route *route, struct list *awaited)
{
	ask->is_sent = true;
	if (likely(ask->awaited == awaited))
		return;
	ask->awaited = awaited;
	ask->route = route;
	list_remove(&ask->by_route);
	list_append(awaited, &ask->by_route);
}

/* The open ask with this id, or NULL. Any number is safe. */
HOT_INLINE struct ask *ask_find(const struct asks *asks, uint64_t id)
{
	if (unlikely(ask_id_slot(id) >= asks->used))
		return NULL;
	struct ask *ask = &asks->slots[ask_id_slot(id)];

	return likely(ask->id == id && ask->kind != ASK_FREE) ? ask : NULL;
}

void asks_announce_room(struct shard *shard);

/* The slot's callback, context and owner stay until it is next taken. */
HOT_INLINE void ask_free(struct shard *shard, struct asks *asks, struct ask *ask)
{
	++*asks_room(asks, ask->kind);
	ask->kind = ASK_FREE;
	ask->is_sent = false;
	ask->id = ask_id_next(ask->id);
	ask->next_free = asks->free;
	asks->free = ask;
	if (unlikely(asks->is_wanted))
		asks_announce_room(shard);
}

/* Frees the slot, and then runs the callback or relays the answer. Never from within a callback. */
void ask_end(struct shard *shard, struct ask *ask, const struct answer *answer);

/* End every open ask on an owner's list, or on a route's, as one that may have run. */
void asks_end_owned(struct shard *shard, struct list *owned, int status);
void asks_end_awaited(struct shard *shard, struct list *awaited, int status);

/* Whether any is still open. Slots stay on the list when their asks end, and this takes some off.
 */
bool asks_are_awaited(struct list *awaited);
