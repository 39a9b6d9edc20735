/* The bytes that a link has yet to get acknowledged: a ring that grows on demand, indexed by stream
 * offset. acked <= sent <= written, all multiples of 8.
 *
 * Long runs of bytes may be borrowed instead of copied in. They have their places in the ring like
 * any others, but those are never written, and reading takes the bytes from where they lie. */
#pragma once

#include "frame.h"

/* A busy stream is larger than the first-level cache (dpdk-rate). */
#define STREAM_PREFETCH_BYTES 512
/* What an idle link may keep. */
#define STREAM_BYTES_MIN 1024U

/* Fewer bytes are cheaper to copy than to keep track of. */
#define LOAN_BYTES_MIN 4096U

struct stream {
	uint8_t *bytes;
	struct loans *loans; /* NULL while none is open */
	uint32_t capacity;
	uint32_t usable; /* the capacity, or 0 while the stream is held */
	uint32_t acked;
	uint32_t sent;
	uint32_t written;
	uint32_t clear_to; /* see stream_clear_way() */
	struct loans *spare_loans;
};

bool stream_grow(struct stream *stream, uint32_t size);

/* The bytes are between `acked` and `written`. */
void stream_read(struct stream *stream, uint32_t offset, uint8_t *to, uint32_t size);

/* Between stream_reserve() and stream_commit(): the reserved bytes from `skip` on are these, which
 * must last until `acked` has passed them. False if they must be copied after all. */
bool stream_borrow(struct stream *stream, uint32_t skip, const void *bytes, uint32_t size);

/* Frees the buffer, whatever it holds. */
void stream_free(struct stream *stream);

/* Contiguous space for up to FRAME_BYTES_MAX, or NULL if the window or memory has run out. */
HOT_INLINE void *stream_reserve(struct stream *stream, uint32_t size)
{
	if (unlikely(stream->written - stream->acked + size > stream->usable) &&
	    !stream_grow(stream, size))
		return NULL;
	uint8_t *space = stream->bytes + (stream->written & (stream->capacity - 1));

	prefetch_for_write(space, STREAM_PREFETCH_BYTES);
	return space;
}

/* While it is held, what was reserved stays where it is and stream_reserve() fails. */
static inline void stream_hold(struct stream *stream, bool is_held)
{
	stream->usable = is_held ? 0 : stream->capacity;
	stream->clear_to = stream->written;
}

HOT_INLINE void stream_commit(struct stream *stream, uint32_t size)
{
	uint32_t end = (stream->written & (stream->capacity - 1)) + size;

	/* What ran into the spare bytes past the end belongs at the start. */
	if (unlikely(end > stream->capacity))
		memcpy(stream->bytes, stream->bytes + stream->capacity, end - stream->capacity);
	stream->clear_to = stream->written += size;
}

/* Lets stream_append() take up to `size` bytes in all, or as many as need no growth and no wrap.
 * That lasts until the stream is next committed to, held or freed. */
static inline void stream_clear_way(struct stream *stream, uint32_t size)
{
	uint32_t room = stream->capacity - MAX(stream->written - stream->acked,
					       stream->written & (stream->capacity - 1));

	stream->clear_to = stream->written + MIN(size, room);
}

HOT_INLINE bool stream_is_clear(const struct stream *stream, uint32_t size)
{
	return size <= stream->clear_to - stream->written;
}

/* Reserves and commits at once, after stream_is_clear(). */
HOT_INLINE void *stream_append(struct stream *stream, uint32_t size)
{
	uint8_t *space = stream->bytes + (stream->written & (stream->capacity - 1));

	stream->written += size;
	return space;
}

static inline uint32_t stream_unsent(const struct stream *stream)
{
	return stream->written - stream->sent;
}
