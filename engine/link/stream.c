#include "stream.h"

#define LOAN_PREFETCH_BYTES 2048U
#define LOANS_MAX (STREAM_WINDOW / LOAN_BYTES_MIN)

struct loan {
	struct range range;
	const uint8_t *bytes;
};

/* A ring, in the order of the stream. */
struct loans {
	uint32_t first;
	uint32_t end;
	uint32_t cursor; /* where the last read ended, which is where most begin */
	struct loan at[LOANS_MAX];
};

HOT_INLINE void read_ring(const struct stream *stream, uint32_t offset, uint8_t *to, uint32_t size)
{
	uint32_t start = offset & (stream->capacity - 1);
	uint32_t before_end = MIN(size, stream->capacity - start);

	copy_bytes(to, stream->bytes + start, before_end);
	if (unlikely(before_end < size))
		memcpy(to + before_end, stream->bytes, size - before_end);
}

static struct loan *loan_at(struct loans *loans, uint32_t index)
{
	return &loans->at[index % LOANS_MAX];
}

static void end_loans(struct loans *loans, uint32_t acked)
{
	while (loans->first != loans->end &&
	       !is_before(acked, loan_at(loans, loans->first)->range.end))
		loans->first++;
}

/* The first loan that ends after `offset`, or NULL. */
static const struct loan *find_loan(struct loans *loans, uint32_t offset)
{
	uint32_t at = is_before(loans->cursor, loans->first) ? loans->first : loans->cursor;

	while (at != loans->first && is_before(offset, loan_at(loans, at - 1)->range.end))
		at--;
	while (at != loans->end && !is_before(offset, loan_at(loans, at)->range.end))
		at++;
	loans->cursor = at;
	return at == loans->end ? NULL : loan_at(loans, at);
}

/* A large message has left the nearer caches by the time it is sent, and the CPU's own prefetching
 * does not keep up with a packet's worth at a time (dpdk-bulk). */
static void read_loan(uint8_t *to, const uint8_t *from, uint32_t size)
{
#pragma GCC unroll 4
	for (uint32_t at = 0; at < size; at += CACHE_LINE)
		__builtin_prefetch(from + at + LOAN_PREFETCH_BYTES);
	memcpy(to, from, size);
}

OUT_OF_LINE static void read_with_loans(struct stream *stream, uint32_t offset, uint8_t *to,
					uint32_t size)
{
	struct loans *loans = stream->loans;

	end_loans(loans, stream->acked);
	for (uint32_t part; size > 0; offset += part, to += part, size -= part) {
		const struct loan *loan = find_loan(loans, offset);

		if (loan && !is_before(offset, loan->range.start)) {
			part = MIN(size, loan->range.end - offset);
			read_loan(to, loan->bytes + (offset - loan->range.start), part);
		} else {
			part = loan ? MIN(size, loan->range.start - offset) : size;
			read_ring(stream, offset, to, part);
		}
	}
	if (loans->first == loans->end) {
		stream->spare_loans = loans;
		stream->loans = NULL;
	}
}

void stream_read(struct stream *stream, uint32_t offset, uint8_t *to, uint32_t size)
{
	if (likely(!stream->loans)) {
		read_ring(stream, offset, to, size);
		return;
	}
	struct loans *loans = stream->loans;
	const struct loan *loan = loan_at(loans, loans->cursor);

	if (loans->cursor - loans->first < loans->end - loans->first &&
	    !is_before(offset, loan->range.start) && !is_before(loan->range.end, offset + size))
		read_loan(to, loan->bytes + (offset - loan->range.start), size);
	else
		read_with_loans(stream, offset, to, size);
}

static bool open_loans(struct stream *stream)
{
	stream->loans =
		stream->spare_loans ? stream->spare_loans : allocate_apart(sizeof(struct loans));
	stream->spare_loans = NULL;
	if (stream->loans)
		stream->loans->first = stream->loans->end = stream->loans->cursor = 0;
	return stream->loans;
}

bool stream_borrow(struct stream *stream, uint32_t skip, const void *bytes, uint32_t size)
{
	uint32_t start = stream->written + skip;

	if (size < LOAN_BYTES_MIN || size % 8 != 0 || (!stream->loans && !open_loans(stream)))
		return false;
	struct loans *loans = stream->loans;

	end_loans(loans, stream->acked);
	if (loans->end - loans->first == LOANS_MAX)
		return false;
	*loan_at(loans, loans->end++) = (struct loan){ { start, start + size }, bytes };
	return true;
}

bool stream_grow(struct stream *stream, uint32_t size)
{
	uint32_t held = stream->written - stream->acked;
	uint32_t capacity = MAX(stream->capacity, STREAM_BYTES_MIN);

	if (held + size > STREAM_WINDOW || stream->usable != stream->capacity)
		return false;
	while (capacity < held + size)
		capacity *= 2;
	uint8_t *bytes = allocate_apart(capacity + MIN(capacity, FRAME_BYTES_MAX));

	if (!bytes)
		return false;
	if (held > 0) {
		uint32_t start = stream->acked & (capacity - 1);
		uint32_t before_end = MIN(held, capacity - start);

		read_ring(stream, stream->acked, bytes + start, before_end);
		read_ring(stream, stream->acked + before_end, bytes, held - before_end);
	}
	free(stream->bytes);
	stream->bytes = bytes;
	stream->capacity = stream->usable = capacity;
	return true;
}

void stream_free(struct stream *stream)
{
	free(stream->bytes);
	free(stream->loans);
	free(stream->spare_loans);
	stream->bytes = NULL;
	stream->loans = stream->spare_loans = NULL;
	stream->capacity = stream->usable = 0;
	stream->clear_to = stream->written;
}
