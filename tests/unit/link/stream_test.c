/* A stream gives back the same bytes whether they were copied in or borrowed. */
#include <criterion/criterion.h>

#include "link/stream.h"

#define SOURCE_BYTES (4 * STREAM_WINDOW)

static struct stream stream = { .acked = FIRST_OFFSET,
				.sent = FIRST_OFFSET,
				.written = FIRST_OFFSET };
static uint8_t source[SOURCE_BYTES];
static unsigned int seed = 1;

static uint32_t words_below(uint32_t size)
{
	return (uint32_t)rand_r(&seed) % (size / 8) * 8;
}

static uint8_t *source_at(uint32_t offset)
{
	return &source[offset - FIRST_OFFSET];
}

/* The head is always copied, as a frame's is. True if the rest was borrowed. */
static bool write_run(uint32_t size, bool may_borrow)
{
	const uint8_t *bytes = source_at(stream.written);
	uint8_t *space = stream_reserve(&stream, 8 + size);

	if (!space)
		return false;
	bool is_borrowed = may_borrow && stream_borrow(&stream, 8, bytes + 8, size);

	memcpy(space, bytes, is_borrowed ? 8 : 8 + size);
	stream_commit(&stream, 8 + size);
	return is_borrowed;
}

static void check_read(uint32_t offset, uint32_t size)
{
	static uint8_t bytes[2 * FRAME_BODY_MAX];

	size = MIN(size, stream.written - offset);
	stream_read(&stream, offset, bytes, size);
	if (memcmp(bytes, source_at(offset), size) != 0)
		cr_assert_fail("%u bytes at %u differ", size, offset);
}

/* What is acknowledged is spoilt, as its owner may do. */
static void acknowledge(uint32_t size)
{
	memset(source_at(stream.acked), 0, size);
	stream.acked += size;
}

static void fill_source(void)
{
	for (uint32_t at = 0; at < SOURCE_BYTES; at += sizeof(at))
		memcpy(&source[at], &at, sizeof(at));
}

static void close_stream(void)
{
	stream_free(&stream);
}

TestSuite(stream, .init = fill_source, .fini = close_stream);

Test(stream, reads_any_part_of_any_mix_while_the_ring_grows_and_wraps)
{
	uint32_t loans = 0;

	while (stream.written - FIRST_OFFSET < SOURCE_BYTES - FRAME_BYTES_MAX) {
		loans += write_run(words_below(FRAME_BODY_MAX), rand_r(&seed) % 4 != 0);
		uint32_t held = stream.written - stream.acked;
		uint32_t offset = stream.acked + words_below(held);

		check_read(offset, words_below(2 * FRAME_BODY_MAX));
		for (int i = 0; i < 3 && is_before(offset, stream.written); i++, offset += 1376)
			check_read(offset, 1376);
		if (rand_r(&seed) % 64 == 0)
			acknowledge(rand_r(&seed) % 2 ? held : words_below(held));
	}
	cr_assert_gt(loans, 500);
}

Test(stream, borrows_a_whole_window_in_the_shortest_runs)
{
	while (stream.written - stream.acked + 8 + LOAN_BYTES_MIN <= STREAM_WINDOW)
		cr_assert(write_run(LOAN_BYTES_MIN, true));
	for (uint32_t offset = stream.acked; is_before(offset, stream.written); offset += 1376)
		check_read(offset, 1376);
}

Test(stream, reads_its_ring_alone_once_every_loan_has_ended)
{
	cr_assert(write_run(LOAN_BYTES_MIN, true));
	acknowledge(8 + LOAN_BYTES_MIN);
	cr_assert_not(write_run(LOAN_BYTES_MIN - 8, true));
	check_read(stream.acked, LOAN_BYTES_MIN);
	cr_assert_null(stream.loans);
}

static void append(uint32_t size)
{
	const uint8_t *bytes = source_at(stream.written);
	uint8_t *space = stream_append(&stream, size);

	if (space + size > stream.bytes + stream.capacity)
		cr_assert_fail("%u bytes ran past the ring's end", size);
	memcpy(space, bytes, size);
}

Test(stream, appends_in_a_clear_stretch_neither_wrap_nor_reach_what_is_unacknowledged)
{
	uint32_t appends = 0;
	uint32_t cut_short = 0;

	for (int round = 0; round < 4000; round++) {
		uint32_t wanted = words_below(1500);

		write_run(words_below(256), false);
		uint32_t start = stream.written;

		stream_clear_way(&stream, wanted);
		cut_short += !stream_is_clear(&stream, wanted);
		/* The ring may grow under a stretch, for a frame that is then not written. */
		if (round % 1000 == 999)
			cr_assert_not_null(stream_reserve(&stream, stream.capacity));
		for (uint32_t size; stream_is_clear(&stream, size = 8 + words_below(128));
		     appends++)
			append(size);
		cr_assert_leq(stream.written - start, wanted);
		check_read(stream.acked, stream.written - stream.acked);
		acknowledge(stream.written - stream.acked -
			    words_below(MIN(stream.written - stream.acked, 800)));
	}
	cr_assert_gt(appends, 10000);
	cr_assert_gt(cut_short, 100);
}

static void open_stretch(void)
{
	write_run(8, false);
	stream_clear_way(&stream, 64);
	cr_assert(stream_is_clear(&stream, 64));
}

Test(stream, a_clear_stretch_ends_with_a_commit_a_hold_or_the_buffer)
{
	open_stretch();
	write_run(128, false);
	cr_assert_not(stream_is_clear(&stream, 8));
	open_stretch();
	stream_hold(&stream, true);
	cr_assert_not(stream_is_clear(&stream, 8));
	stream_hold(&stream, false);
	open_stretch();
	stream_free(&stream);
	cr_assert_not(stream_is_clear(&stream, 8));
}
