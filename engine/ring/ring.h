/* A ring of packed records, and its one reader. mpsc.h and spsc.h add the writers.
 *
 * A record starts with a 64-bit mark that is written last and is never zero, so the reader polls
 * the line that holds the data and a hop costs one cache-line transfer. The place of the next mark
 * is always zero. A single writer sees to that itself. Of many, one could already be writing there,
 * so their reader wipes what it has consumed before it releases it. A record that starts near the
 * end runs on into spare bytes rather than wrapping, so records are always contiguous. */
#pragma once

#include "arena.h"

#define RING_BYTES_MIN 256U
#define RING_BYTES_MAX (1U << 30)
/* Room for a jumbo frame and its headers. */
#define RECORD_BYTES_MAX 9216U

/* A mark's low bits are the distance to the next record, in words. The rest are the writer's. */
#define MARK_STRIDE_BITS 11
#define MARK_SIZE_BITS 14
#define MARK_FLAG(number) (UINT64_C(1) << (MARK_STRIDE_BITS + MARK_SIZE_BITS + (number)))

/* Far enough ahead that the line is ours when we get there (local-tell). */
#define RING_PREFETCH_BYTES 512

struct ring {
	/* The reader's own. Positions count bytes and only grow. */
	alignas(CACHE_LINE) uint8_t *bytes;
	struct arena *arena;
	uint64_t head;
	uint64_t released_own; /* its copy of `released` */
	uint64_t release_at;
	uint64_t stream_end; /* where the writers were when a reader of a stream last looked */
	uint32_t capacity;
	bool has_one_writer;

	/* Writers look here only when the ring seems full. */
	alignas(CACHE_LINE) _Atomic uint64_t released;
	_Atomic uint64_t waiters;	 /* who wants to hear of room; the bits are the user's */
	_Atomic uint64_t attached_bytes; /* memory outside the ring that its records own */
};

/* Space that a writer has claimed and must publish. */
struct record {
	uint64_t *words; /* words[0] is the mark's place */
	uint32_t stride;
};

/* `capacity` is a power of two. A ring that is opened again carries on from its old position. */
int ring_open(struct ring *ring, struct arena *arena, uint32_t capacity);
void ring_close(struct ring *ring);

/* The power of two that holds `bytes`, or 0 if that is out of range. */
uint32_t ring_capacity_for(uint32_t bytes);

/* Reader only. Gives consumed bytes back, and takes and returns the waiters. */
uint64_t ring_release(struct ring *ring);

/* Reader only. Puts the next release off, for a stream. Each one costs the reader a round trip to a
 * writer that is waiting for it (local-tell). */
void ring_release_seldom(struct ring *ring);

/* The largest record that an empty ring is sure to take, before its end is aligned. */
static inline uint32_t ring_record_max(uint32_t capacity)
{
	return MIN(capacity / 2, RECORD_BYTES_MAX);
}

/* Its memory: the spare bytes too, and in a ring of some pages the rest of their last one. */
static inline size_t ring_extent(uint32_t capacity)
{
	size_t size = (size_t)capacity + ring_record_max(capacity);

	return size < 4 * KIB ? size : roundup(size, 4 * KIB);
}

static inline uint64_t mark_make(uint32_t tag, size_t size, uint64_t flags)
{
	return (uint64_t)tag << 32 | flags | size << MARK_STRIDE_BITS;
}

static inline uint32_t mark_tag(uint64_t mark)
{
	return (uint32_t)(mark >> 32);
}

static inline uint32_t mark_size(uint64_t mark)
{
	return (uint32_t)(mark >> MARK_STRIDE_BITS) & ((1U << MARK_SIZE_BITS) - 1);
}

static inline uint32_t mark_stride(uint64_t mark)
{
	return ((uint32_t)mark & ((1U << MARK_STRIDE_BITS) - 1)) * 8;
}

static inline uint64_t *ring_words(uint8_t *bytes, uint32_t capacity, uint64_t position)
{
	return (uint64_t *)(void *)(bytes + (position & (capacity - 1)));
}

/* Near the ring's end this misses, which costs less than wrapping it every time. */
static inline void record_prefetch_next(struct record record)
{
	prefetch_for_write(record.words, RING_PREFETCH_BYTES);
}

static inline void record_publish(struct record record, uint64_t mark)
{
	/* Release, paired with the acquire in record_mark(). Without it the reader could see the
	 * mark and still read zeros for the record's bytes. */
	atomic_store_explicit((_Atomic uint64_t *)record.words, mark | record.stride / 8,
			      memory_order_release);
}

static inline uint64_t record_mark(const uint64_t *words)
{
	return atomic_load_explicit((const _Atomic uint64_t *)words, memory_order_acquire);
}

/* Reader only. The next record's mark, or 0 if it is not published yet. */
static inline uint64_t ring_peek(const struct ring *ring, const uint64_t **words)
{
	*words = ring_words(ring->bytes, ring->capacity, ring->head);
	return record_mark(*words);
}

/* Reader only. Steps past records, and returns the waiters to tell if that made room. Room goes
 * back in chunks, so that the wipe and its fence are paid once for many records. */
static inline uint64_t ring_advance(struct ring *ring, uint64_t bytes)
{
	ring->head += bytes;
	return unlikely(ring->head >= ring->release_at) ? ring_release(ring) : 0;
}

static inline uint64_t ring_consume(struct ring *ring, uint64_t mark)
{
	return ring_advance(ring, mark_stride(mark));
}

/* Reader only. Records that start within this many bytes of the head can be read with no wrap, no
 * release and no look at the writers. */
static inline uint64_t ring_run_bytes(const struct ring *ring)
{
	uint64_t end = MIN(ring->stream_end, ring->release_at);

	return MIN(end - ring->head, ring->capacity - (ring->head & (ring->capacity - 1)));
}

/* Sequentially consistent, like the writer's fetch-or of `waiters` and its next look at the room.
 * So either the writer sees the room that was made before this call, or this call sees the writer.
 */
static inline uint64_t ring_take_waiters(struct ring *ring)
{
	return atomic_load(&ring->waiters) ? atomic_exchange(&ring->waiters, 0) : 0;
}
