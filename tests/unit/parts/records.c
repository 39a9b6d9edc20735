#include "records.h"

#include <criterion/criterion.h>

static uint64_t word_for(uint32_t number, uint32_t index)
{
	return (uint64_t)number << 32 | index;
}

uint32_t records_pick_size(struct sim_random *random, uint32_t capacity)
{
	uint32_t words_max = sim_random_chance(random, 0.1) ? ring_record_max(capacity) / 8 : 12;

	return 8 * (1 + (uint32_t)sim_random_below(random, words_max));
}

void records_publish(struct record record, uint32_t number, uint32_t size)
{
	if (record.words[0] != 0)
		cr_assert_fail("record %u was given a place whose mark was not zero", number);
	for (uint32_t i = 1; i < size / 8; i++)
		record.words[i] = word_for(number, i);
	record_publish(record, mark_make(number, size, 0));
}

uint64_t records_consume(struct ring *ring, uint32_t number)
{
	const uint64_t *words;
	uint64_t mark = ring_peek(ring, &words);

	if (!mark || mark_tag(mark) != number)
		cr_assert_fail("expected record %u, found the mark %#lx", number, mark);
	for (uint32_t i = 1; i < mark_size(mark) / 8; i++)
		if (words[i] != word_for(number, i))
			cr_assert_fail("word %u of record %u was overwritten", i, number);
	return ring_consume(ring, mark);
}

bool records_are_waiting(const struct ring *ring)
{
	const uint64_t *words;

	return ring_peek(ring, &words) != 0;
}

bool records_run_past_end(const struct ring *ring, struct record record, uint32_t size)
{
	return (size_t)((uint8_t *)record.words - ring->bytes) + size > ring->capacity;
}

uint64_t records_end(const struct ring *ring)
{
	uint64_t limit = ring->released_own + ring->capacity;
	uint64_t position = ring->head;

	while (position < limit) {
		uint64_t *words = ring_words(ring->bytes, ring->capacity, position);
		uint64_t mark = load_relaxed((_Atomic uint64_t *)words);

		if (!mark)
			break;
		position += mark_stride(mark);
	}
	return position;
}
