/* The single writer of a ring: plain stores, and no line that the reader writes until it is full.
 */
#pragma once

#include "ring.h"

struct spsc {
	/* The writer's own, with copies of what it would otherwise read from the reader's line. */
	alignas(CACHE_LINE) uint8_t *bytes;
	_Atomic uint64_t tail; /* atomic only so that another thread may ask spsc_has_room() */
	uint64_t limit;
	uint64_t mask; /* the capacity less one */
	struct ring ring;
};

static inline int spsc_open(struct spsc *spsc, struct arena *arena, uint32_t capacity)
{
	int status = ring_open(&spsc->ring, arena, capacity);

	spsc->ring.has_one_writer = true;
	spsc->bytes = spsc->ring.bytes;
	spsc->mask = capacity - 1;
	spsc->limit = capacity - 8;
	return status;
}

/* One word always stays free: the reader of a full ring must find a zero after the last record. */
static inline uint64_t spsc_limit(const struct spsc *spsc)
{
	return atomic_load(&spsc->ring.released) + spsc->mask - 7;
}

static inline bool spsc_has_room(const struct spsc *spsc, uint32_t size)
{
	return load_relaxed(&spsc->tail) + size <= spsc_limit(spsc);
}

/* Writer only. Takes all before `tail`, which is within the limit. The first mark of it is still to
 * be published, and that store's release also shows the reader this zero. So the reader need not
 * wipe, and take each line for writing, only to lose it again (local-tell, local-batch). */
HOT_INLINE void spsc_claim_to(struct spsc *spsc, uint64_t tail)
{
	store_relaxed((_Atomic uint64_t *)(void *)(spsc->bytes + (tail & spsc->mask)), 0);
	store_relaxed(&spsc->tail, tail);
}

/* Writer only. `size` is a multiple of 8, and at most ring_record_max(). */
HOT_INLINE bool spsc_claim(struct spsc *spsc, uint32_t size, struct record *record)
{
	uint64_t tail = load_relaxed(&spsc->tail);

	if (unlikely(tail + size > spsc->limit)) {
		spsc->limit = spsc_limit(spsc);
		if (tail + size > spsc->limit)
			return false;
	}
	*record = (struct record){ (uint64_t *)(void *)(spsc->bytes + (tail & spsc->mask)), size };
	spsc_claim_to(spsc, tail + size);
	record_prefetch_next(*record);
	return true;
}
