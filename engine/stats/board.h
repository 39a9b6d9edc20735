/* A node's board: the memory that holds its counters, which other processes can map.
 *
 * It is a file with no name, so it goes with the process, and it is reached only through
 * /proc/PID/fd, which the kernel opens to the same user and to root. Nobody serves it: a reader
 * needs nothing of the node's threads. It holds names and counts, and no message.
 *
 * Any thread may make these calls, under any lock. Its memory stays until it is closed. */
#pragma once

#include <pthread.h>

#include "cards.h"

/* Where cards of one kind and size come from. It starts zeroed. */
struct rack {
	void *free;
	uint8_t *unused;
	uint8_t *end;
};

struct board {
	pthread_mutex_t lock;
	int fd; /* -1 if it is private */
	uint32_t segment_count;
	struct segment *first;
	struct segment *last;
	uint32_t used; /* of the last segment */
	struct node_card *card;
	uint64_t serial;
	struct rack channels;
};

/* Close it even if it has no `card`, for lack of memory. Returns why the file could not be made,
 * and the board is then private. */
int board_open(struct board *board, bool is_shared);
void board_close(struct board *board);

/* Zeroed cards that are never given back, from the start of a cache line. NULL without memory. */
void *board_add(struct board *board, enum card_kind kind, uint32_t card_size, uint32_t card_count,
		uint32_t first_slot);

/* A zeroed card that begins with an id. `size` is a multiple of 16. NULL without memory. */
void *board_take(struct board *board, struct rack *rack, enum card_kind kind, uint32_t size);
void board_give(struct board *board, struct rack *rack, void *card, uint32_t size);

/* An id for a card whose tenant has none. */
uint64_t board_serial(struct board *board);

static inline void card_publish(_Atomic uint64_t *card_id, uint64_t id)
{
	/* Release, paired with the reader's first look at the id: it then sees the name. */
	atomic_store_explicit(card_id, id, memory_order_release);
}
