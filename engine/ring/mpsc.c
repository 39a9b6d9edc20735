#include "mpsc.h"

#define QUARTERS 4

/* The claim word is read after `released`, which then cannot be ahead of it. */
static bool fits_after(const struct mpsc *mpsc, uint64_t released, uint32_t size,
		       uint32_t alignment)
{
	uint64_t claim = atomic_load_explicit(&mpsc->claim, memory_order_acquire);
	uint64_t stride = claim_stride(claim, size, alignment);

	return mpsc_fits(mpsc, claim + (stride << GENERATION_BITS), released);
}

bool mpsc_may_fit(struct mpsc *mpsc, uint32_t size, uint32_t alignment)
{
	if (fits_after(mpsc, atomic_load_explicit(&mpsc->released_seen, memory_order_acquire), size,
		       alignment))
		return true;
	uint64_t released = atomic_load(&mpsc->ring.released) << GENERATION_BITS;

	if (!fits_after(mpsc, released, size, alignment))
		return false;
	atomic_store_explicit(&mpsc->released_seen, released, memory_order_release);
	return true;
}

/* The reader claims room as a writer would, so that no record can land on pages while they are
 * discarded. It takes a quarter at a time, which leaves the writers the rest. */
uint64_t mpsc_trim(struct mpsc *mpsc)
{
	struct ring *ring = &mpsc->ring;
	uint32_t quarter = ring->capacity / QUARTERS;
	uint32_t spare = ring_record_max(ring->capacity);
	uint64_t waiters = ring_release(ring);

	/* Holding the last quarter must keep every record out of the spare bytes. */
	assert(quarter >= spare);
	for (int discarded = 0; discarded < QUARTERS;) {
		uint64_t claim = atomic_load(&mpsc->claim);
		uint64_t start = ring->head & (ring->capacity - 1);
		uint64_t size = quarter - start % quarter;

		if (claim_position(claim) != (ring->head & POSITION_MASK) ||
		    !atomic_compare_exchange_strong(&mpsc->claim, &claim,
						    claim + (size << GENERATION_BITS)))
			break;
		if (size == quarter) {
			bool is_last = start + size == ring->capacity;

			pages_discard(ring->bytes + start,
				      is_last ? ring_extent(ring->capacity) - start : size);
			discarded++;
		}
		ring->head += size;
		/* They are zero already, and a wipe would bring the pages back. */
		ring->released_own = ring->head;
		waiters |= ring_release(ring);
	}
	return waiters;
}
