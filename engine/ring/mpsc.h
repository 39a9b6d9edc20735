/* Any number of writers to a ring.
 *
 * A writer takes its space with one compare-and-swap of the claim word and then fills it at
 * leisure, so one that is preempted holds up the reader at that record but never another writer.
 * The same word holds a generation, a closed bit and a scheduled bit, so that one step also proves
 * that the ring is the one meant and still open, and elects the writer that must wake the reader.
 *
 * The struct must outlive every writer, stale ones included. Its bytes need not: only a writer with
 * a claim touches them, and a closed ring is drained before they are freed. */
#pragma once

#include "ring.h"

/* The claim word: position in words (35 bits), unused, closed, scheduled, generation (26 bits). */
#define GENERATION_BITS 26
#define GENERATION_MAX ((UINT64_C(1) << GENERATION_BITS) - 1)
#define CLAIM_SCHEDULED (UINT64_C(1) << GENERATION_BITS)
#define CLAIM_CLOSED (UINT64_C(2) << GENERATION_BITS)
#define POSITION_MASK (UINT64_MAX >> GENERATION_BITS & ~UINT64_C(7))

struct mpsc {
	alignas(CACHE_LINE) _Atomic uint64_t claim;
	/* These two are shifted as the claim word's position is, so they compare with the whole
	 * word. */
	_Atomic uint64_t released_seen;
	_Atomic uint64_t span; /* the capacity */
	/* These and `span` are atomic because a stale writer may read them during a reopen. */
	_Atomic uint64_t mask; /* the capacity less a word */
	_Atomic(uint8_t *) bytes;
	struct ring ring;
};

enum claim_result {
	CLAIM_TAKEN,
	CLAIM_TAKEN_FIRST, /* and the caller must schedule the reader */
	CLAIM_FULL,
	CLAIM_REFUSED, /* closed, or another generation */
};

static inline uint64_t claim_position(uint64_t claim)
{
	return claim >> GENERATION_BITS & POSITION_MASK;
}

static inline bool claim_is_open(uint64_t claim, uint64_t generation)
{
	return (claim & (GENERATION_MAX | CLAIM_CLOSED)) == generation;
}

/* `flags` may be CLAIM_SCHEDULED, if the caller is about to schedule the reader. */
static inline int mpsc_open(struct mpsc *mpsc, struct arena *arena, uint32_t capacity,
			    uint64_t generation, uint64_t flags)
{
	int status = ring_open(&mpsc->ring, arena, capacity);

	if (status < 0)
		return status;
	store_relaxed(&mpsc->bytes, mpsc->ring.bytes);
	store_relaxed(&mpsc->mask, capacity - 8);
	store_relaxed(&mpsc->span, (uint64_t)capacity << GENERATION_BITS);
	store_relaxed(&mpsc->released_seen, mpsc->ring.head << GENERATION_BITS);
	/* Release, paired with the acquire in mpsc_claim(): this generation's writers see its
	 * bytes. */
	atomic_store_explicit(&mpsc->claim, mpsc->ring.head << GENERATION_BITS | flags | generation,
			      memory_order_release);
	return 0;
}

/* Reader only, for a ring of 64 KiB or more. Gives its pages back to the kernel, as far as it stays
 * empty, and returns the waiters to tell. Writers may go on meanwhile. */
uint64_t mpsc_trim(struct mpsc *mpsc);

/* Both are shifted. One word always stays free: the reader of a full ring must find a zero after
 * the last record. */
static inline bool mpsc_fits(const struct mpsc *mpsc, uint64_t end, uint64_t released)
{
	return end - released < load_relaxed(&mpsc->span);
}

HOT_INLINE uint64_t *mpsc_words(const struct mpsc *mpsc, uint64_t position)
{
	return (uint64_t *)(void *)(load_relaxed(&mpsc->bytes) +
				    (position & load_relaxed(&mpsc->mask)));
}

/* `size`, a multiple of 8, and then enough to end on a multiple of `alignment`. */
HOT_INLINE uint32_t claim_stride(uint64_t claim, uint32_t size, uint32_t alignment)
{
	return size +
	       (-((uint32_t)(claim >> GENERATION_BITS & POSITION_MASK) + size) & (alignment - 8));
}

/* One attempt at mpsc_claim(), on what the writers know already. CLAIM_FULL says only that it
 * failed. */
HOT_INLINE enum claim_result mpsc_try_claim(struct mpsc *mpsc, uint64_t generation, uint32_t size,
					    uint32_t alignment, struct record *record)
{
	uint64_t claim = atomic_load_explicit(&mpsc->claim, memory_order_acquire);
	uint32_t stride = claim_stride(claim, size, alignment);
	uint64_t end = claim + ((uint64_t)stride << GENERATION_BITS);

	if (unlikely(!claim_is_open(claim, generation)))
		return CLAIM_REFUSED;
	/* Acquire, paired with the release in mpsc_may_fit(), which hands on the reader's wipe. */
	if (unlikely(!mpsc_fits(mpsc, end,
				atomic_load_explicit(&mpsc->released_seen, memory_order_acquire))))
		return CLAIM_FULL;
	/* Acquire, paired with mpsc_unschedule(): the writer that schedules the reader next writes
	 * to its task, which the reader must have let go of. */
	if (unlikely(!atomic_compare_exchange_strong_explicit(
		    &mpsc->claim, &claim, end | CLAIM_SCHEDULED, memory_order_acquire,
		    memory_order_relaxed)))
		return CLAIM_FULL;
	*record = (struct record){ mpsc_words(mpsc, claim >> GENERATION_BITS), stride };
	record_prefetch_next(*record);
	return likely(claim & CLAIM_SCHEDULED) ? CLAIM_TAKEN : CLAIM_TAKEN_FIRST;
}

/* For a writer that is about to claim: the line that the reader polls is then on its way here while
 * the record is being made (local-ask). A stale writer prefetches some other line, in vain. */
HOT_INLINE void mpsc_expect_claim(const struct mpsc *mpsc)
{
	prefetch_for_write(mpsc_words(mpsc, load_relaxed(&mpsc->claim) >> GENERATION_BITS), 0);
}

/* After an attempt has failed: whether to make another. Catches up with the reader if need be. */
bool mpsc_may_fit(struct mpsc *mpsc, uint32_t size, uint32_t alignment);

/* Takes `size` bytes, a multiple of 8, and then enough to end on a multiple of `alignment`. */
HOT_INLINE enum claim_result mpsc_claim(struct mpsc *mpsc, uint64_t generation, uint32_t size,
					uint32_t alignment, struct record *record)
{
	enum claim_result result;

	do
		result = mpsc_try_claim(mpsc, generation, size, alignment, record);
	while (unlikely(result == CLAIM_FULL) && mpsc_may_fit(mpsc, size, alignment));
	return result;
}

static inline bool mpsc_is_open(const struct mpsc *mpsc, uint64_t generation)
{
	return claim_is_open(atomic_load(&mpsc->claim), generation);
}

/* Open in this generation, and its reader is not scheduled, which leaves nothing claimed. */
static inline bool mpsc_is_open_and_idle(const struct mpsc *mpsc, uint64_t generation)
{
	return (atomic_load(&mpsc->claim) & (GENERATION_MAX | CLAIM_CLOSED | CLAIM_SCHEDULED)) ==
	       generation;
}

static inline bool mpsc_has_room(const struct mpsc *mpsc, uint32_t size)
{
	/* In this order, so that `released` cannot be ahead of the position. */
	uint64_t released = atomic_load(&mpsc->ring.released);

	return mpsc_fits(mpsc, atomic_load(&mpsc->claim) + ((uint64_t)size << GENERATION_BITS),
			 released << GENERATION_BITS);
}

/* Sets the scheduled bit without a record. True if the caller must now schedule the reader. The
 * caller knows that the generation cannot change under it. */
static inline bool mpsc_schedule(struct mpsc *mpsc)
{
	return !(atomic_fetch_or(&mpsc->claim, CLAIM_SCHEDULED) & CLAIM_SCHEDULED);
}

/* The caller knows that the generation cannot change under it. */
static inline void mpsc_refuse(struct mpsc *mpsc)
{
	atomic_fetch_or(&mpsc->claim, CLAIM_CLOSED);
}

/* Takes back mpsc_refuse(), while the reader still has the ring. */
static inline void mpsc_admit(struct mpsc *mpsc)
{
	atomic_fetch_and(&mpsc->claim, ~CLAIM_CLOSED);
}

/* Reader only. The position after the last claim, published or not. */
static inline uint64_t mpsc_claimed_end(const struct mpsc *mpsc)
{
	uint64_t head = mpsc->ring.head;

	return head + ((claim_position(load_relaxed(&mpsc->claim)) - head) & POSITION_MASK);
}

static inline bool mpsc_is_drained(const struct mpsc *mpsc)
{
	return mpsc_claimed_end(mpsc) == mpsc->ring.head;
}

/* Reader only. Open in this generation, with nothing claimed: one load answers both. */
static inline bool mpsc_is_open_and_drained(const struct mpsc *mpsc, uint64_t generation)
{
	/* Acquire, paired with mpsc_open(): whoever finds it open may read what was set up. */
	return (atomic_load_explicit(&mpsc->claim, memory_order_acquire) & ~CLAIM_SCHEDULED) ==
	       (mpsc->ring.head << GENERATION_BITS | generation);
}

/* Reader only. Clears the scheduled bit unless something is claimed. After true, another thread
 * may schedule the reader at any moment. */
static inline bool mpsc_unschedule(struct mpsc *mpsc)
{
	uint64_t claim = load_relaxed(&mpsc->claim);

	return claim_position(claim) == (mpsc->ring.head & POSITION_MASK) &&
	       atomic_compare_exchange_strong(&mpsc->claim, &claim, claim & ~CLAIM_SCHEDULED);
}
