/* Reading a board while its node writes it, from that process or another.
 *
 * Everything is copied before it is looked at, and checked, since root may be reading what any user
 * has made. */
#pragma once

#include "cards.h"

/* With its head, and for any kind but mailboxes. Readers pass over a larger one. */
#define BLOCK_BYTES_MAX 4096U

struct view {
	const struct segment *first;
	size_t mapped_bytes; /* of another process's board, which is in one piece; else 0 */
};

/* The cards of one block. */
struct cards {
	const uint8_t *bytes;
	uint32_t size;
	uint32_t count;
	uint32_t first_slot;
};

/* Where a walk has got to. It starts zeroed. */
struct walk {
	const struct segment *segment;
	uint32_t offset;
};

/* The next block of this kind. False after the last. */
bool view_next(const struct view *view, struct walk *walk, enum card_kind kind,
	       struct cards *cards);

static inline const uint8_t *cards_at(const struct cards *cards, uint32_t index)
{
	return cards->bytes + (size_t)index * cards->size;
}

/* Copies a card into `size` bytes, and zeroes what a shorter one leaves. Both are multiples of 8.
 */
void cards_copy(const struct cards *cards, uint32_t index, void *to, size_t size);

/* The same for a card that begins with an id. False if it is free, or changed hands meanwhile. */
bool cards_copy_tenant(const struct cards *cards, uint32_t index, void *to, size_t size);

/* A field of `width` 4 or 8 at an offset from struct board_layout, or 0 if that is impossible. */
uint64_t cards_field(const struct cards *cards, uint32_t index, uint32_t offset, uint32_t width);
