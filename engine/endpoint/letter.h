/* A letter is a message with what travels beside it. It has three forms: a struct on the stack
 * while it is sent or handled, a record in a ring, and a parcel on the heap. */
#pragma once

#include "address.h"
#include "link/frame.h"
#include "list.h"
#include "ring/ring.h"
#include "ringpost.h"
#include "spares.h"

struct inflow;
struct parcel;
struct parcel_cache;

enum __attribute__((packed)) letter_kind {
	LETTER_MESSAGE,
	/* In an outbox's backlog. None needs credit. */
	LETTER_FLUSH,
	LETTER_WATCH, /* `origin` is the watch's serial */
	LETTER_UNWATCH,
	/* In an endpoint's backlog. */
	LETTER_CLOSE,
	LETTER_TASK,
	LETTER_NOTICE,
	LETTER_PEER_EVENT,
	LETTER_CALL, /* only in a crew's queue */
};

/* What few letters have, so the rest need not carry it. In a FRAME_SELECT too. */
struct terms {
	uint64_t deadline_ns; /* on the clock of the node that holds the letter, or NEVER */
	struct rpost_fence fence;
	struct address origin_address; /* the port is 0 unless it was forwarded */
	uint8_t unused[6];
};

#define TERMS_WORDS 6U
static_assert(sizeof(struct terms) == 8 * TERMS_WORDS, "terms have no padding");

struct letter {
	struct rpost_message message;
	uint64_t sender; /* an endpoint's id on the origin node, or 0 */
	uint64_t origin; /* that node's id, or 0 for this node */
	uint64_t ask_id; /* where the answer goes: the peer's id for it if there is an inflow */
	uint64_t timeout_ns;
	struct inflow *inflow; /* whose credit it holds, if it came over a link */
	struct parcel *parcel; /* that holds its bytes, if any */
	const struct terms *terms;
	enum letter_kind kind;
	bool is_from_backlog;
	bool is_settled;
	bool changes_hands; /* its parcel: from the sender that is sending it, or to the handler */
};

/* Its bytes follow it. */
struct parcel {
	struct list link;
	struct letter letter;
	struct terms terms;
	uint64_t after; /* the position that it waits behind: an inbox's, or a stream's */
	uint64_t held_until_ns;
	const struct parcel_cache *maker; /* of the core that made it, if one did. Only compared */
	uint32_t size_class;
	bool waits_for_channels; /* until what they held when it came to the head has been read */
};

static inline void *parcel_bytes(const struct parcel *parcel)
{
	return (void *)(parcel + 1);
}

static inline struct parcel *parcel_around(void *bytes)
{
	return (struct parcel *)bytes - 1;
}

#define PARCEL_CLASSES 10 /* 64 bytes to 32 KiB */

/* Parcels are used again, so that a steady state calls no malloc(). A core keeps those that
 * it both made and freed. The others go to depots that every thread of the process draws on. */
struct parcel_cache {
	struct list free[PARCEL_CLASSES];
	size_t bytes;
	bool was_used;
	struct spares large;
};

/* Before the first parcel. Opening a cache does it. */
void parcels_prepare(void);

void parcel_cache_open(struct parcel_cache *cache);
void parcel_cache_empty(struct parcel_cache *cache);

/* Frees the large parcels that the core keeps, and those of the process. */
void parcel_cache_free_large(struct parcel_cache *cache);

/* A parcel with `letter`'s fields and room for its bytes, not yet copied. NULL without memory. */
struct parcel *parcel_new(const struct letter *letter);
struct parcel *parcel_copy(const struct letter *letter);
void parcel_free(struct parcel *parcel);

/* Gives a parcel the fields of a letter that is no larger, and leaves its bytes. */
void parcel_label(struct parcel *parcel, const struct letter *letter);

/* A parcel's bytes as plain memory, 8-aligned, for anything else that goes between threads. */
static inline void *parcel_allocate(size_t size)
{
	struct parcel *parcel = parcel_new(&(struct letter){ .message.size = size });

	return parcel ? parcel_bytes(parcel) : NULL;
}

static inline void parcel_deallocate(void *bytes)
{
	if (bytes)
		parcel_free(parcel_around(bytes));
}

/* Whether one of the application's buffers has this many bytes. */
static inline bool buffer_holds(void *buffer, size_t size)
{
	return buffer && size <= parcel_around(buffer)->letter.message.size;
}

/* Takes the letter's own parcel from it, or else makes one. */
struct parcel *letter_keep(struct letter *letter);

/* A record is its mark, the words for each of these that is set, and the bytes. */
#define RECORD_SENDER MARK_FLAG(0)
#define RECORD_ASK MARK_FLAG(1)
#define RECORD_ORIGIN MARK_FLAG(2)
#define RECORD_INFLOW MARK_FLAG(3)
#define RECORD_TERMS MARK_FLAG(5)
/* Instead, one word that points to a parcel. */
#define RECORD_PARCEL MARK_FLAG(4)
/* A draft that was discarded. */
#define RECORD_VOID MARK_FLAG(6)
#define RECORD_UNUSUAL (RECORD_VOID | RECORD_ORIGIN | RECORD_INFLOW | RECORD_TERMS | RECORD_PARCEL)
#define RECORD_NOT_PLAIN (RECORD_UNUSUAL | RECORD_ASK)
#define RECORD_HEAD_MAX (48U + 8 * TERMS_WORDS)
#define PARCEL_RECORD_BYTES 16U

/* What the parcels of one ring may hold in all. One alone may be larger. */
#define ATTACHED_BYTES_MAX (32 * MIB)

/* The largest message that lies in a ring of this capacity. It also fits a frame. */
static inline uint32_t inline_max_for(uint32_t capacity, uint32_t size_max)
{
	return MIN(ring_record_max(capacity) - RECORD_HEAD_MAX, MIN(size_max, FRAME_BODY_MAX));
}

static inline bool ring_may_attach(const struct ring *ring, size_t size)
{
	uint64_t attached = atomic_load(&ring->attached_bytes);

	return attached == 0 || attached + size <= ATTACHED_BYTES_MAX;
}

/* Fills a claimed record, and returns its mark. */
static inline uint64_t parcel_write(struct parcel *parcel, struct ring *ring, uint64_t *words)
{
	atomic_fetch_add(&ring->attached_bytes, parcel->letter.message.size);
	memcpy(&words[1], (const void *)&parcel, 8);
	return RECORD_PARCEL;
}

HOT_INLINE uint32_t letter_record_size(const struct letter *letter)
{
	uint32_t words = 1U + (letter->sender != 0) + 2U * letter->message.is_ask +
			 (letter->origin != 0) + (letter->inflow != NULL) +
			 (letter->terms ? TERMS_WORDS : 0);

	return 8 * words + pad8(letter->message.size);
}

/* Fills a claimed record, and returns its mark. */
HOT_INLINE uint64_t letter_write(const struct letter *letter, uint64_t *words)
{
	uint64_t flags = 0;

	words++;
	if (letter->sender) {
		flags |= RECORD_SENDER;
		*words++ = letter->sender;
	}
	if (letter->message.is_ask) {
		flags |= RECORD_ASK;
		*words++ = letter->ask_id;
		*words++ = letter->timeout_ns;
	}
	if (letter->origin) {
		flags |= RECORD_ORIGIN;
		*words++ = letter->origin;
	}
	if (letter->inflow) {
		flags |= RECORD_INFLOW;
		memcpy(words++, (const void *)&letter->inflow, 8);
	}
	if (letter->terms) {
		flags |= RECORD_TERMS;
		memcpy(words, letter->terms, sizeof(*letter->terms));
		words += TERMS_WORDS;
	}
	copy_bytes(words, letter->message.data, letter->message.size);
	return mark_make(letter->message.type, letter->message.size, flags);
}

/* `sender` is for records that name none. */
HOT_INLINE void letter_read(struct letter *letter, uint64_t mark, const uint64_t *words,
			    uint64_t sender)
{
	words++;
	if (unlikely(mark & RECORD_PARCEL)) {
		memcpy((void *)&letter->parcel, words, 8);
		*letter = letter->parcel->letter;
		return;
	}
	letter->sender = mark & RECORD_SENDER ? *words++ : sender;
	letter->message.is_ask = mark & RECORD_ASK;
	letter->ask_id = letter->timeout_ns = letter->origin = 0;
	letter->inflow = NULL;
	if (mark & RECORD_ASK) {
		letter->ask_id = *words++;
		letter->timeout_ns = *words++;
	}
	letter->terms = NULL;
	if (unlikely(mark & (RECORD_ORIGIN | RECORD_INFLOW | RECORD_TERMS))) {
		if (mark & RECORD_ORIGIN)
			letter->origin = *words++;
		if (mark & RECORD_INFLOW)
			memcpy((void *)&letter->inflow, words++, 8);
		if (mark & RECORD_TERMS) {
			letter->terms = (const void *)words;
			words += TERMS_WORDS;
		}
	}
	letter->message.data = words;
	letter->message.size = mark_size(mark);
	letter->message.type = mark_tag(mark);
	letter->parcel = NULL;
	letter->kind = LETTER_MESSAGE;
	letter->is_from_backlog = letter->is_settled = letter->changes_hands = false;
}
