#include "letter.h"

#include "ring/depot.h"
#include "shard.h"

#define CLASS_BYTES_MIN 64U
#define CACHE_BYTES_MAX (4 * MIB)
#define DEPOT_BYTES_MAX (2 * MIB)
/* After the small classes come those of the spares, and then one that is never used again. */
#define CLASS_HUGE (PARCEL_CLASSES + SPARE_CLASSES)

static_assert(CLASS_BYTES_MIN << (PARCEL_CLASSES - 1) == SPARE_BYTES_MIN, "no size falls between");

static struct depot depots[PARCEL_CLASSES];
static alignas(CACHE_LINE) struct spares large_depot;
static pthread_once_t depots_once = PTHREAD_ONCE_INIT;

static size_t class_bytes(uint32_t size_class)
{
	return (size_t)CLASS_BYTES_MIN << size_class;
}

/* The smallest class that holds `size`. */
static uint32_t class_for(size_t size)
{
	uint32_t size_class = 0;

	if (size > SPARE_BYTES_MIN)
		return size > SPARE_BYTES_MAX ? CLASS_HUGE : PARCEL_CLASSES + spare_class_for(size);
	while (class_bytes(size_class) < size)
		size_class++;
	return size_class;
}

static void open_depots(void)
{
	for (uint32_t i = 0; i < PARCEL_CLASSES; i++)
		depot_open(&depots[i],
			   (uint32_t)MIN(DEPOT_BYTES_MAX / class_bytes(i), DEPOT_CELLS_MAX));
}

static struct parcel_cache *own_cache(void)
{
	return core_current ? &shard_current()->parcels : NULL;
}

void parcels_prepare(void)
{
	pthread_once(&depots_once, open_depots);
}

void parcel_cache_open(struct parcel_cache *cache)
{
	parcels_prepare();
	for (size_t i = 0; i < PARCEL_CLASSES; i++)
		list_init(&cache->free[i]);
}

void parcel_cache_free_large(struct parcel_cache *cache)
{
	spares_free(&cache->large);
	spares_free(&large_depot);
}

/* It empties the depots too, so that nothing is left after the last node. */
void parcel_cache_empty(struct parcel_cache *cache)
{
	cache->bytes = 0;
	for (size_t i = 0; i < PARCEL_CLASSES; i++) {
		list_for_each(at, &cache->free[i])
			free(container_of(at, struct parcel, link));
		list_init(&cache->free[i]);
		for (void *spare; (spare = depot_take(&depots[i]));)
			free(spare);
	}
	parcel_cache_free_large(cache);
}

static struct parcel *allocate_anew(size_t size)
{
	tidy_note(shard_current(), size);
	return allocate_apart(size);
}

static struct parcel *allocate_large(struct parcel_cache *cache, uint32_t size_class, size_t size)
{
	if (size_class == CLASS_HUGE)
		return allocate_anew(sizeof(struct parcel) + size);
	uint32_t spare_class = size_class - PARCEL_CLASSES;
	struct parcel *spare = cache ? spare_take(&cache->large, spare_class) : NULL;

	if (!spare)
		spare = spare_take(&large_depot, spare_class);
	return spare ? spare
		     : allocate_anew(sizeof(struct parcel) + spare_class_bytes(spare_class));
}

/* Only a core leaves a spare, since its tidying is what frees them once the traffic has ended. */
static void free_large(struct parcel *parcel)
{
	struct shard *shard = shard_current();

	tidy_note(shard, sizeof(*parcel) + parcel->letter.message.size);
	if (!shard || parcel->size_class == CLASS_HUGE ||
	    !spare_give(parcel->maker == &shard->parcels ? &shard->parcels.large : &large_depot,
			parcel->size_class - PARCEL_CLASSES, parcel))
		free(parcel);
}

static struct parcel *allocate(uint32_t size_class, size_t size)
{
	struct parcel_cache *cache = own_cache();

	if (size_class >= PARCEL_CLASSES)
		return allocate_large(cache, size_class, size);
	size = sizeof(struct parcel) + class_bytes(size_class);
	struct list *cached = cache ? list_pop(&cache->free[size_class]) : NULL;

	if (cached) {
		cache->bytes -= size;
		cache->was_used = true;
		return container_of(cached, struct parcel, link);
	}
	struct parcel *spare = depot_take(&depots[size_class]);

	return spare ? spare : allocate_anew(size);
}

void parcel_label(struct parcel *parcel, const struct letter *letter)
{
	*parcel = (struct parcel){ .letter = *letter,
				   .maker = parcel->maker,
				   .size_class = parcel->size_class };
	list_init(&parcel->link);
	parcel->letter.message.data = parcel_bytes(parcel);
	parcel->letter.parcel = parcel;
	parcel->letter.is_from_backlog = parcel->letter.is_settled = parcel->letter.changes_hands =
		false;
	if (letter->terms) {
		parcel->terms = *letter->terms;
		parcel->letter.terms = &parcel->terms;
	}
}

struct parcel *parcel_new(const struct letter *letter)
{
	uint32_t size_class = class_for(letter->message.size);
	struct parcel *parcel = allocate(size_class, letter->message.size);

	if (!parcel)
		return NULL;
	parcel->maker = own_cache();
	parcel->size_class = size_class;
	parcel_label(parcel, letter);
	return parcel;
}

struct parcel *parcel_copy(const struct letter *letter)
{
	struct parcel *parcel = parcel_new(letter);

	if (parcel)
		copy_bytes(parcel_bytes(parcel), letter->message.data, letter->message.size);
	return parcel;
}

void parcel_free(struct parcel *parcel)
{
	struct parcel_cache *cache = own_cache();
	uint32_t size_class = parcel->size_class;

	if (size_class >= PARCEL_CLASSES) {
		free_large(parcel);
	} else if (cache && parcel->maker == cache && cache->bytes <= CACHE_BYTES_MAX) {
		cache->bytes += sizeof(*parcel) + class_bytes(size_class);
		list_prepend(&cache->free[size_class], &parcel->link);
	} else if (!depot_give(&depots[size_class], parcel)) {
		tidy_note(shard_current(), sizeof(*parcel) + parcel->letter.message.size);
		free(parcel);
	}
}

struct parcel *letter_keep(struct letter *letter)
{
	struct parcel *parcel = letter->parcel;

	letter->parcel = NULL;
	return parcel ? parcel : parcel_copy(letter);
}
