#include "arena.h"

#include <glob.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "list.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(bytes, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(bytes, size) ((void)0)
#endif

/* Pieces come in a few sizes for each doubling. Over the largest, each is a mapping of its own. */
#define STEPS 4
#define ORDER_MAX 20
#define PIECE_BYTES_MAX ((size_t)1 << ORDER_MAX)
/* Pieces under a page share pages only with their own size, which is how those that are never
 * written stay off the pages of those that are. */
#define SLAB_BYTES (64 * KIB)
#define BLOCK_BYTES_MAX (64 * MIB)
#define NUMA_NODES_MAX 1024

struct mapping {
	struct list link;
	uint8_t *bytes;
	size_t size;
};

/* Memory that has yet to be cut. */
struct rest {
	uint8_t *bytes;
	size_t size;
};

/* The free pieces of one size. They are listed apart, since a link in each would cost it a page. */
struct shelf {
	void **pieces;
	size_t count;
	size_t cut; /* how many were ever made, which `pieces` has room for */
	struct rest slab;
};

struct arena {
	pthread_mutex_t lock;
	size_t holders; /* the opener, and each piece */
	bool is_retired;
	int numa_node;
	struct list mappings;
	struct rest block;
	size_t block_bytes;
	struct shelf shelves[ORDER_MAX * STEPS];
};

static size_t page_bytes(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

bool pages_discard(void *bytes, size_t size)
{
	size_t skipped = MIN(-(uintptr_t)bytes % page_bytes(), size);
	size_t whole = (size - skipped) / page_bytes() * page_bytes();

	return whole == 0 || madvise((uint8_t *)bytes + skipped, whole, MADV_DONTNEED) == 0;
}

/* Preferred rather than bound: memory that is far away is better than none. */
static void place(const struct arena *arena, const struct mapping *mapping)
{
	uint64_t nodes[NUMA_NODES_MAX / 64] = { 0 };

	if (arena->numa_node == NO_NUMA_NODE)
		return;
	nodes[arena->numa_node / 64] = UINT64_C(1) << arena->numa_node % 64;
	/* The kernel reads one bit fewer than it is told. */
	syscall(SYS_mbind, mapping->bytes, mapping->size, MPOL_PREFERRED, nodes,
		NUMA_NODES_MAX + 1UL, MPOL_MF_MOVE);
}

static uint8_t *map(struct arena *arena, size_t size)
{
	struct mapping *mapping = malloc(sizeof(*mapping));
	uint8_t *bytes = mapping ? allocate_pages(size) : NULL;

	if (!bytes) {
		free(mapping);
		return NULL;
	}
	*mapping = (struct mapping){ .bytes = bytes, .size = size };
	list_prepend(&arena->mappings, &mapping->link);
	place(arena, mapping);
	return bytes;
}

/* With NULL, every mapping. */
static void unmap(struct arena *arena, const void *bytes)
{
	list_for_each(at, &arena->mappings) {
		struct mapping *mapping = container_of(at, struct mapping, link);

		if (bytes && mapping->bytes != bytes)
			continue;
		list_remove(at);
		if (!bytes)
			ASAN_UNPOISON_MEMORY_REGION(mapping->bytes, mapping->size);
		free_pages(mapping->bytes, mapping->size);
		free(mapping);
	}
}

static bool add_block(struct arena *arena)
{
	size_t size = MIN(2 * arena->block_bytes, BLOCK_BYTES_MAX);
	uint8_t *bytes = map(arena, size);

	if (!bytes)
		return false;
	/* One huge page would make many idle rings resident. */
	(void)madvise(bytes, size, MADV_NOHUGEPAGE);
	arena->block = (struct rest){ bytes, size };
	arena->block_bytes = size;
	return true;
}

static uint8_t *cut_from(struct rest *rest, size_t size)
{
	rest->bytes += size;
	rest->size -= size;
	return rest->bytes - size;
}

static uint8_t *cut_pages(struct arena *arena, size_t size)
{
	return arena->block.size >= size || add_block(arena) ? cut_from(&arena->block, size) : NULL;
}

static uint8_t *cut_small(struct arena *arena, struct rest *slab, size_t size)
{
	if (slab->size < size) {
		uint8_t *bytes = cut_pages(arena, SLAB_BYTES);

		if (!bytes)
			return NULL;
		*slab = (struct rest){ bytes, SLAB_BYTES };
	}
	return cut_from(slab, size);
}

static void *cut(struct arena *arena, struct shelf *shelf, size_t size)
{
	if (powerof2(shelf->cut)) {
		void **pieces = (void **)reallocarray((void *)shelf->pieces, MAX(2 * shelf->cut, 1),
						      sizeof(void *));

		if (!pieces)
			return NULL;
		shelf->pieces = pieces;
	}
	void *piece =
		size < page_bytes() ? cut_small(arena, &shelf->slab, size) : cut_pages(arena, size);

	shelf->cut += piece != NULL;
	return piece;
}

/* Rounds `size` up to that of the shelf's pieces. */
static struct shelf *shelf_for(struct arena *arena, size_t *size)
{
	size_t unit = *size > page_bytes() ? page_bytes() : CACHE_LINE;
	size_t order = (size_t)(63 - __builtin_clzll(MAX(*size, CACHE_LINE) - 1));
	size_t step = ((size_t)1 << order) / STEPS;

	*size = roundup(*size, MAX(step, unit));
	return &arena->shelves[order * STEPS + (*size - 1) / step - STEPS];
}

struct arena *arena_open(void)
{
	struct arena *arena = malloc(sizeof(*arena));

	if (!arena)
		return NULL;
	*arena = (struct arena){ .holders = 1,
				 .numa_node = NO_NUMA_NODE,
				 .block_bytes = PIECE_BYTES_MAX };
	pthread_mutex_init(&arena->lock, NULL);
	list_init(&arena->mappings);
	return arena;
}

void arena_close(struct arena *arena)
{
	pthread_mutex_lock(&arena->lock);
	bool is_last = --arena->holders == 0;

	pthread_mutex_unlock(&arena->lock);
	if (!is_last)
		return;
	unmap(arena, NULL);
	for (size_t i = 0; i < count_of(arena->shelves); i++)
		free((void *)arena->shelves[i].pieces);
	pthread_mutex_destroy(&arena->lock);
	free(arena);
}

void arena_retire(struct arena *arena)
{
	pthread_mutex_lock(&arena->lock);
	arena->is_retired = true;
	pthread_mutex_unlock(&arena->lock);
}

static void *take_small(struct arena *arena, size_t size)
{
	struct shelf *shelf = shelf_for(arena, &size);

	if (shelf->count == 0)
		return cut(arena, shelf, size);
	void *piece = shelf->pieces[--shelf->count];

	ASAN_UNPOISON_MEMORY_REGION(piece, size);
	return piece;
}

void *arena_take(struct arena *arena, size_t size)
{
	pthread_mutex_lock(&arena->lock);
	void *piece = size > PIECE_BYTES_MAX ? map(arena, size) : take_small(arena, size);

	arena->holders += piece != NULL;
	pthread_mutex_unlock(&arena->lock);
	return piece;
}

static void give_small(struct arena *arena, void *piece, size_t size)
{
	struct shelf *shelf = shelf_for(arena, &size);

	if (size < page_bytes() || !pages_discard(piece, size))
		memset(piece, 0, size);
	ASAN_POISON_MEMORY_REGION(piece, size);
	shelf->pieces[shelf->count++] = piece;
}

void arena_give(struct arena *arena, void *piece, size_t size)
{
	if (!piece)
		return;
	pthread_mutex_lock(&arena->lock);
	if (size > PIECE_BYTES_MAX)
		unmap(arena, piece);
	else if (!arena->is_retired)
		give_small(arena, piece, size);
	pthread_mutex_unlock(&arena->lock);
	arena_close(arena);
}

/* libnuma would do this, but it prints its warnings. */
static int numa_node_of(int cpu)
{
	char pattern[64];
	glob_t found;
	long node = NO_NUMA_NODE;

	(void)snprintf(pattern, sizeof(pattern), "/sys/devices/system/cpu/cpu%d/node[0-9]*", cpu);
	if (glob(pattern, 0, NULL, &found) == 0)
		node = strtol(strrchr(found.gl_pathv[0], 'e') + 1, NULL, 10);
	globfree(&found);
	return node < NUMA_NODES_MAX ? (int)node : NO_NUMA_NODE;
}

void arena_follow_cpu(struct arena *arena, int cpu)
{
	int node = numa_node_of(cpu);
	int policy = MPOL_DEFAULT;

	if (syscall(SYS_get_mempolicy, &policy, NULL, 0UL, NULL, 0UL) < 0 || policy != MPOL_DEFAULT)
		return;
	pthread_mutex_lock(&arena->lock);
	if (arena->numa_node != node) {
		arena->numa_node = node;
		list_for_each(at, &arena->mappings)
			place(arena, container_of(at, struct mapping, link));
	}
	pthread_mutex_unlock(&arena->lock);
}
