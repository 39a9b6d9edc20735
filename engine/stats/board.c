#include "board.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "file_limit.h"
#include "view.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#define WATCH(bytes, size) __lsan_register_root_region(bytes, size)
#define UNWATCH(bytes, size) \
	(ASAN_UNPOISON_MEMORY_REGION(bytes, size), __lsan_unregister_root_region(bytes, size))
#else
#define ASAN_POISON_MEMORY_REGION(bytes, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(bytes, size) ((void)0)
#define WATCH(bytes, size) ((void)0)
#define UNWATCH(bytes, size) ((void)0)
#endif

struct free_card {
	_Atomic uint64_t id;
	void *next;
};

static int open_file(void)
{
	if (!file_limit_allows(SEGMENT_BYTES))
		return -EFBIG;
	int fd = memfd_create(BOARD_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return -errno;
	/* The seal promises readers that their mapping will not fault. */
	if (fchmod(fd, S_IRUSR) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0)
		return fd;
	int status = -errno;

	close(fd);
	return status;
}

static struct segment *map_shared(const struct board *board)
{
	off_t offset = (off_t)board->segment_count * SEGMENT_BYTES;

	if (ftruncate(board->fd, offset + SEGMENT_BYTES) < 0)
		return NULL;
	void *bytes =
		mmap(NULL, SEGMENT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, board->fd, offset);

	if (bytes == MAP_FAILED)
		return NULL;
	/* A forked child that sent would claim room in its parent's inboxes, and never fill it. */
	madvise(bytes, SEGMENT_BYTES, MADV_DONTFORK);
	return bytes;
}

static bool add_segment(struct board *board)
{
	if (board->fd >= 0 && board->card &&
	    !file_limit_allows((board->segment_count + UINT64_C(1)) * SEGMENT_BYTES))
		board->card->is_partial = true;
	bool is_shared = board->fd >= 0 && !(board->card && board->card->is_partial);
	struct segment *segment = is_shared ? map_shared(board) : allocate_pages(SEGMENT_BYTES);

	if (!segment)
		return false;
	WATCH(segment, SEGMENT_BYTES);
	if (board->last)
		board->last->next = segment;
	else
		board->first = segment;
	board->last = segment;
	board->used = sizeof(*segment);
	board->segment_count++;
	return true;
}

static void *add_block(struct board *board, enum card_kind kind, uint32_t card_size,
		       uint32_t card_count, uint32_t first_slot)
{
	uint32_t size =
		(uint32_t)sizeof(struct block) + roundup(card_size * card_count, CACHE_LINE);

	assert(size <=
	       (kind == CARD_MAILBOX ? SEGMENT_BYTES - sizeof(struct segment) : BLOCK_BYTES_MAX));
	if (size > SEGMENT_BYTES - board->used && !add_segment(board))
		return NULL;
	struct block *block = (struct block *)(void *)((uint8_t *)board->last + board->used);

	board->used += size;
	block->kind = kind;
	block->card_size = card_size;
	block->first_slot = first_slot;
	/* Release, paired with the reader's look at the size: it then sees the rest of the head. */
	atomic_store_explicit(&block->size, size, memory_order_release);
	return block + 1;
}

int board_open(struct board *board, bool is_shared)
{
	int fd = is_shared ? open_file() : -1;

	*board = (struct board){ .fd = MAX(fd, -1), .used = SEGMENT_BYTES };
	pthread_mutex_init(&board->lock, NULL);
	board->card = add_block(board, CARD_NODE, sizeof(struct node_card), 1, 0);
	return is_shared ? MIN(fd, 0) : 0;
}

void board_close(struct board *board)
{
	if (board->card)
		board->card->magic = 0;
	for (struct segment *at = board->first, *next; at; at = next) {
		next = at->next;
		UNWATCH(at, SEGMENT_BYTES);
		munmap(at, SEGMENT_BYTES);
	}
	if (board->fd >= 0)
		close(board->fd);
	pthread_mutex_destroy(&board->lock);
}

void *board_add(struct board *board, enum card_kind kind, uint32_t card_size, uint32_t card_count,
		uint32_t first_slot)
{
	pthread_mutex_lock(&board->lock);
	void *cards = add_block(board, kind, card_size, card_count, first_slot);

	pthread_mutex_unlock(&board->lock);
	return cards;
}

static void *take_unused(struct board *board, struct rack *rack, enum card_kind kind, uint32_t size)
{
	if (rack->unused == rack->end) {
		uint32_t card_count = (BLOCK_BYTES_MAX - (uint32_t)sizeof(struct block)) / size;
		uint8_t *cards = add_block(board, kind, size, card_count, 0);

		if (!cards)
			return NULL;
		rack->unused = cards;
		rack->end = cards + (size_t)card_count * size;
	}
	rack->unused += size;
	return rack->unused - size;
}

void *board_take(struct board *board, struct rack *rack, enum card_kind kind, uint32_t size)
{
	pthread_mutex_lock(&board->lock);
	struct free_card *card = rack->free;

	if (card) {
		rack->free = card->next;
		ASAN_UNPOISON_MEMORY_REGION(card, size);
		memset((void *)&card->next, 0, size - sizeof(card->id));
	} else {
		card = take_unused(board, rack, kind, size);
	}
	pthread_mutex_unlock(&board->lock);
	return card;
}

void board_give(struct board *board, struct rack *rack, void *card, uint32_t size)
{
	struct free_card *freed = card;

	/* An exchange, so that no later write to the card is seen under the old id. */
	atomic_exchange(&freed->id, 0);
	pthread_mutex_lock(&board->lock);
	freed->next = rack->free;
	rack->free = freed;
	ASAN_POISON_MEMORY_REGION(freed + 1, size - sizeof(*freed));
	pthread_mutex_unlock(&board->lock);
	(void)size;
}

uint64_t board_serial(struct board *board)
{
	pthread_mutex_lock(&board->lock);
	uint64_t serial = ++board->serial;

	pthread_mutex_unlock(&board->lock);
	return serial;
}
