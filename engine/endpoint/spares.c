#include "spares.h"

#define KEPT_BYTES_MAX (64 * MIB)

static_assert(SPARE_BYTES_MIN << SPARE_CLASSES / 4 == SPARE_BYTES_MAX, "the classes span them");

size_t spare_class_bytes(uint32_t spare_class)
{
	return (SPARE_BYTES_MIN / 4 << spare_class / 4) * (5 + spare_class % 4);
}

uint32_t spare_class_for(size_t size)
{
	uint32_t spare_class = 0;

	assert(size <= SPARE_BYTES_MAX);
	while (spare_class_bytes(spare_class) < size)
		spare_class++;
	return spare_class;
}

void *spare_take(struct spares *spares, uint32_t spare_class)
{
	for (size_t i = 0; i < SPARE_PLACES; i++) {
		_Atomic(void *) *place = &spares->places[spare_class][i];
		void *block = load_relaxed(place) ? atomic_exchange(place, NULL) : NULL;

		if (block) {
			atomic_fetch_sub(&spares->kept_bytes, spare_class_bytes(spare_class));
			return block;
		}
	}
	return NULL;
}

/* Sizes change, and blocks of the old ones must not keep the new out for good. */
static void free_others(struct spares *spares, uint32_t wanted_class)
{
	for (uint32_t spare_class = SPARE_CLASSES; spare_class-- > 0;)
		for (void *block; spare_class != wanted_class &&
				  load_relaxed(&spares->kept_bytes) > KEPT_BYTES_MAX &&
				  (block = spare_take(spares, spare_class));)
			free(block);
}

bool spare_give(struct spares *spares, uint32_t spare_class, void *block)
{
	size_t bytes = spare_class_bytes(spare_class);

	if (atomic_fetch_add(&spares->kept_bytes, bytes) + bytes > KEPT_BYTES_MAX)
		free_others(spares, spare_class);
	bool has_room = load_relaxed(&spares->kept_bytes) <= KEPT_BYTES_MAX;

	for (size_t i = 0; has_room && i < SPARE_PLACES; i++) {
		_Atomic(void *) *place = &spares->places[spare_class][i];
		void *none = NULL;

		if (!load_relaxed(place) && atomic_compare_exchange_strong(place, &none, block))
			return true;
	}
	atomic_fetch_sub(&spares->kept_bytes, bytes);
	return false;
}

void spares_free(struct spares *spares)
{
	if (load_relaxed(&spares->kept_bytes) == 0)
		return;
	for (uint32_t spare_class = 0; spare_class < SPARE_CLASSES; spare_class++)
		for (void *block; (block = spare_take(spares, spare_class));)
			free(block);
}
