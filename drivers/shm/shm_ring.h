/* A ring of byte chunks in a sealed memfd, from one core to one core of another process.
 *
 * A chunk starts on a cache line with a mark that is written last, so the reader polls the line
 * that holds the data. The writer zeroes the place of the next mark first, so nothing is wiped.
 *
 * The other process may die at any instruction, or write anything anywhere in the mapping. So each
 * side keeps its own position, reads a shared word once and checks it, and never waits for one. The
 * reader copies a chunk out before anyone looks at it. doc/shared-memory.md has the layout. */
#pragma once

#include "base.h"

#define SHM_RING_BYTES (256 * 1024U)
/* With its mark, a whole number of lines. */
#define SHM_CHUNK_MAX (8192U - 8)

/* A mark: the chunk's size, these flags, and above them the low bits of its position. */
#define SHM_SIZE_MASK 0xffffU
#define SHM_PING (1U << 16)
#define SHM_PRESENT (1U << 31)

/* Two lines each, since the CPU fetches them in pairs. */
struct shm_memory {
	alignas(2 * CACHE_LINE) _Atomic uint64_t head;
	_Atomic uint64_t bytes_taken;
	alignas(2 * CACHE_LINE) _Atomic uint64_t reader_sleeps;
	alignas(4096) uint8_t bytes[SHM_RING_BYTES];
};

struct shm_writer {
	struct shm_memory *memory;
	uint64_t tail;
	uint64_t head_seen;
	uint64_t zeroed; /* a position beyond the tail whose mark is known to be zero */
	uint64_t bytes_written;
};

struct shm_reader {
	struct shm_memory *memory;
	uint64_t head;
	uint64_t bytes_taken;
};

/* Makes a ring with all its pages. Returns the descriptor for the reader, which the caller
 * closes. */
int shm_writer_open(struct shm_writer *writer);

/* The descriptor stays the caller's. -EPROTO unless it is memory that cannot raise SIGBUS. */
int shm_reader_open(struct shm_reader *reader, int fd);

/* Whether a write to a peer's descriptor returns at once and raises no signal, as an eventfd's
 * does. */
bool shm_is_waker(int fd);

/* NULL is allowed. */
void shm_memory_close(struct shm_memory *memory);

static inline _Atomic uint64_t *shm_mark_at(struct shm_memory *memory, uint64_t position)
{
	return (_Atomic uint64_t *)(void *)&memory->bytes[position % SHM_RING_BYTES];
}

static inline uint32_t shm_stride(uint32_t size)
{
	return (8 + size + CACHE_LINE - 1) & ~(CACHE_LINE - 1);
}

/* A chunk never wraps. */
static inline uint32_t shm_chunk_max_at(uint64_t position)
{
	return MIN(SHM_CHUNK_MAX, SHM_RING_BYTES - (uint32_t)(position % SHM_RING_BYTES) - 8);
}

/* Lowers `size` to what the next chunk can hold, and points to the space for it. -EAGAIN if the
 * ring is full, and -EBADMSG if the reader's position is impossible. */
HOT_INLINE int shm_reserve(struct shm_writer *writer, uint32_t *size, uint8_t **space)
{
	*size = MIN(*size, shm_chunk_max_at(writer->tail));
	/* The two lines after it are zeroed. */
	uint64_t end = writer->tail + shm_stride(*size) + 2 * CACHE_LINE;

	if (unlikely(end > writer->head_seen + SHM_RING_BYTES)) {
		/* Acquire, paired with shm_release(): the reader has copied what we overwrite. */
		uint64_t head = atomic_load_explicit(&writer->memory->head, memory_order_acquire);

		if (head < writer->head_seen || head > writer->tail)
			return -EBADMSG;
		writer->head_seen = head;
		if (end > head + SHM_RING_BYTES)
			return -EAGAIN;
	}
	*space = &writer->memory->bytes[writer->tail % SHM_RING_BYTES + 8];
	return 0;
}

HOT_INLINE void shm_publish(struct shm_writer *writer, uint32_t size, uint32_t flags)
{
	uint64_t end = writer->tail + shm_stride(size);

	if (end != writer->zeroed)
		store_relaxed(shm_mark_at(writer->memory, end), 0);
	/* Release, paired with shm_peek(). Without it the reader could see old bytes, or take them
	 * for the next mark. */
	atomic_store_explicit(shm_mark_at(writer->memory, writer->tail),
			      writer->tail << 32 | SHM_PRESENT | flags | size,
			      memory_order_release);
	/* Now, so that a next chunk of one line need not wait for a second line (shm-ask). */
	writer->zeroed = end + CACHE_LINE;
	store_relaxed(shm_mark_at(writer->memory, writer->zeroed), 0);
	writer->tail = end;
	writer->bytes_written += size;
}

/* After publishing. True once for each sleep of the reader, which the caller must then wake. */
static inline bool shm_reader_needs_waking(struct shm_writer *writer)
{
	/* An exchange, paired with the one in shm_reader_doze(): either we see its flag, or it sees
	 * the chunk. That is on its way already, so this does not delay it, whereas membarrier()
	 * across processes would interrupt every node on the host. */
	return atomic_exchange(&writer->memory->reader_sleeps, 0);
}

static inline bool shm_reader_seems_asleep(const struct shm_writer *writer)
{
	return load_relaxed(&writer->memory->reader_sleeps);
}

/* Takes the lines of the next chunk from the reader while its bytes are being made (shm-tell). The
 * first is left, since the reader polls it. */
static inline void shm_prefetch(const struct shm_writer *writer, uint32_t size)
{
	for (uint32_t at = CACHE_LINE; at <= size + 2 * CACHE_LINE; at += CACHE_LINE)
		prefetch_for_write(shm_mark_at(writer->memory, writer->tail + at), 0);
}

/* Takes that first line too, for a chunk that is about to be written. */
static inline void shm_expect_chunk(const struct shm_writer *writer)
{
	prefetch_for_write(shm_mark_at(writer->memory, writer->tail), 0);
}

/* How many bytes the reader says that it has yet to act on. */
static inline uint64_t shm_bytes_waiting(const struct shm_writer *writer)
{
	return writer->bytes_written - load_relaxed(&writer->memory->bytes_taken);
}

/* The next chunk's mark, or 0. */
static inline uint64_t shm_peek(const struct shm_reader *reader)
{
	return atomic_load_explicit(shm_mark_at(reader->memory, reader->head),
				    memory_order_acquire);
}

/* Copies the chunk with this mark to SHM_CHUNK_MAX bytes, and returns its size, or -EBADMSG. */
HOT_INLINE int shm_take(struct shm_reader *reader, uint64_t mark, uint8_t *to)
{
	uint32_t size = mark & SHM_SIZE_MASK;
	const uint8_t *from = &reader->memory->bytes[reader->head % SHM_RING_BYTES + 8];

	if (unlikely((mark & ~(uint64_t)(SHM_SIZE_MASK | SHM_PING)) !=
			     (reader->head << 32 | SHM_PRESENT) ||
		     size % 8 != 0 || size > shm_chunk_max_at(reader->head)))
		return -EBADMSG;
	reader->head += shm_stride(size);
	reader->bytes_taken += size;
	copy_bytes(to, from, size);
	return (int)size;
}

/* Gives back what was taken. The writer reads this line only when it is short of room. */
static inline void shm_release(struct shm_reader *reader)
{
	store_relaxed(&reader->memory->bytes_taken, reader->bytes_taken);
	atomic_store_explicit(&reader->memory->head, reader->head, memory_order_release);
}

/* After true, the next chunk makes shm_reader_needs_waking() true. */
static inline bool shm_reader_doze(struct shm_reader *reader)
{
	atomic_exchange(&reader->memory->reader_sleeps, 1);
	return !shm_peek(reader);
}
