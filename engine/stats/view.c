#include "view.h"

/* Readers of version 1 look here. `struct counters` is followed by other fields, so a new counter
 * or drop reason goes at the end of its card instead. */
static_assert(BOARD_VERSION == 1 && offsetof(struct core_card, longest_run_ns) == 248 &&
		      offsetof(struct node_card, late_replies) == 512 &&
		      offsetof(struct endpoint_card, name) == 36 &&
		      offsetof(struct link_card, peer_name) == 84,
	      "moving a card's fields needs a new BOARD_VERSION");

/* The one racing read. A ring's head is a plain word, so that watching costs its reader nothing,
 * and a card can be freed under the copy. An aligned word is never torn, and callers check what
 * they get, as they must for another process's board, which no sanitizer sees either. */
OUT_OF_LINE __attribute__((no_sanitize("address", "thread"))) static uint64_t peek(const void *at)
{
	uint64_t word = *(const volatile uint64_t *)at;

	/* Acquire, paired with card_publish() and the size of a block. Later looks stay later. */
	atomic_thread_fence(memory_order_acquire);
	return word;
}

static void copy_words(void *to, const uint8_t *from, size_t size)
{
	for (size_t at = 0; at < size; at += 8)
		memcpy((uint8_t *)to + at, &(uint64_t){ peek(from + at) }, 8);
}

static const struct segment *next_segment(const struct view *view, const struct segment *segment)
{
	if (view->mapped_bytes == 0)
		return segment->next;
	const uint8_t *next = (const uint8_t *)segment + SEGMENT_BYTES;

	return (size_t)(next - (const uint8_t *)view->first) + SEGMENT_BYTES <= view->mapped_bytes
		       ? (const struct segment *)(const void *)next
		       : NULL;
}

/* False at the end of the segment. */
static bool read_block(const struct walk *walk, struct block *block)
{
	const uint8_t *at = (const uint8_t *)walk->segment + walk->offset;
	uint32_t room = SEGMENT_BYTES - walk->offset;

	if (room < sizeof(*block) || ((const struct block *)(const void *)at)->size == 0)
		return false;
	copy_words(block, at, sizeof(*block));
	return block->size >= sizeof(*block) && block->size <= room &&
	       block->size % CACHE_LINE == 0 && block->card_size > 0 && block->card_size % 8 == 0;
}

/* Each card costs a reader memory, and so does each hole in the file that it looks into. This keeps
 * both in proportion to what the file has cost its owner. */
static bool is_plausible(const struct block *block)
{
	uint32_t size_min = block->kind == CARD_CORE   ? offsetof(struct core_card, has_queue)
			    : block->kind == CARD_LINK ? offsetof(struct link_card, peer_address)
			    : block->kind == CARD_ENDPOINT ? offsetof(struct endpoint_card, name)
							   : 0;

	return block->card_size > size_min &&
	       (block->size <= BLOCK_BYTES_MAX || block->kind == CARD_MAILBOX);
}

bool view_next(const struct view *view, struct walk *walk, enum card_kind kind, struct cards *cards)
{
	struct block block;

	if (walk->offset == 0)
		*walk = (struct walk){ view->first, sizeof(struct segment) };
	while (walk->segment) {
		if (!read_block(walk, &block)) {
			/* An empty segment is the last, however large the file claims to be. */
			bool is_empty = walk->offset == sizeof(struct segment);

			*walk = (struct walk){ is_empty ? NULL : next_segment(view, walk->segment),
					       sizeof(struct segment) };
			continue;
		}
		*cards = (struct cards){ (const uint8_t *)walk->segment + walk->offset +
						 sizeof(block),
					 block.card_size,
					 (block.size - (uint32_t)sizeof(block)) / block.card_size,
					 block.first_slot };
		walk->offset += block.size;
		if (block.kind == kind && cards->count > 0 && is_plausible(&block))
			return true;
	}
	return false;
}

void cards_copy(const struct cards *cards, uint32_t index, void *to, size_t size)
{
	size_t copied = MIN(size, cards->size);

	copy_words(to, cards_at(cards, index), copied);
	memset((uint8_t *)to + copied, 0, size - copied);
}

bool cards_copy_tenant(const struct cards *cards, uint32_t index, void *to, size_t size)
{
	uint64_t id = peek(cards_at(cards, index));

	if (id == 0)
		return false;
	cards_copy(cards, index, to, size);
	memcpy(to, &id, sizeof(id));
	return peek(cards_at(cards, index)) == id;
}

uint64_t cards_field(const struct cards *cards, uint32_t index, uint32_t offset, uint32_t width)
{
	if (offset >= cards->size || offset % width != 0)
		return 0;
	uint64_t word = peek(cards_at(cards, index) + (offset & ~7U));
	uint32_t half;

	memcpy(&half, (const uint8_t *)&word + offset % 8, sizeof(half));
	return width == 8 ? word : half;
}
