#include "ring.h"

/* Small enough that one wipe does not show in an ask's tail latency. */
#define RELEASE_BYTES_MAX 4096U

#define STREAM_RELEASE_BYTES_MAX 32768U

static void plan_release(struct ring *ring)
{
	ring->released_own = ring->head;
	/* At most an eighth is held back, so an empty ring still takes the largest record. */
	ring->release_at = ring->head + MIN(ring->capacity / 8, RELEASE_BYTES_MAX);
}

int ring_open(struct ring *ring, struct arena *arena, uint32_t capacity)
{
	ring->bytes = arena_take(arena, ring_extent(capacity));
	if (!ring->bytes)
		return -ENOMEM;
	ring->arena = arena;
	ring->capacity = capacity;
	store_relaxed(&ring->released, ring->head);
	plan_release(ring);
	return 0;
}

void ring_close(struct ring *ring)
{
	arena_give(ring->arena, ring->bytes, ring_extent(ring->capacity));
	ring->bytes = NULL;
}

uint32_t ring_capacity_for(uint32_t bytes)
{
	if (bytes < RING_BYTES_MIN || bytes > RING_BYTES_MAX)
		return 0;
	return 1U << (32 - __builtin_clz(bytes - 1));
}

static void wipe(const struct ring *ring)
{
	size_t start = ring->released_own & (ring->capacity - 1);
	size_t size = ring->head - ring->released_own;
	size_t before_end = MIN(size, ring->capacity - start);

	/* The spare bytes past the end need no wipe: no mark is ever there. */
	memset(ring->bytes + start, 0, before_end);
	if (size > before_end)
		memset(ring->bytes, 0, size - before_end);
}

uint64_t ring_release(struct ring *ring)
{
	if (!ring->has_one_writer)
		wipe(ring);
	plan_release(ring);
	/* At least a release, paired with the writers' loads of `released`. Without it the wipe,
	 * or a read, could land on a new record. ring_take_waiters() needs it sequentially
	 * consistent. */
	atomic_store(&ring->released, ring->head);
	return ring_take_waiters(ring);
}

void ring_release_seldom(struct ring *ring)
{
	ring->release_at = ring->released_own + MIN(ring->capacity / 8, STREAM_RELEASE_BYTES_MAX);
}
