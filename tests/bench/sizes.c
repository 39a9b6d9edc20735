/* Reading a sizes file, and dealing its sizes. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "load/deck.h"

static struct sizes sizes;
static struct deck deck;
static struct rpost_error error;

static bool parse(const char *text)
{
	char *copy = strdup(text);
	bool parsed = sizes_parse(copy, "mine.txt", &sizes, &error);

	free(copy);
	return parsed;
}

static uint32_t cards_of(uint32_t size)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < deck.count; i++)
		count += deck.cards[i] == size;
	return count;
}

Test(sizes, reads_the_same_however_the_file_was_saved)
{
	static const char *const forms[] = {
		"8 0.75\n16384 0.25\n",
		"8 0.75\n16384 0.25",
		"8 0.75\r\n16384 0.25\r\n",
		"8 0.75\r16384 0.25\r",
		"\357\273\2778 0.75\n16384 0.25\n",
		"8.0,0.75\n1.6384E+04,0.25\n",
		"8;0,75\n16384;0,250;\n",
		"8\t0,75\n16 KiB 2,5E-01\n",
		"8,\"0,75\"\n\"16384\",\"0,25\"\n",
		"8;75,0\u00a0%\n16\u202fKiB\u00a025 %\n",
		"sep=;\n8;0.750\n16384;0.25\n\x1a",
		"# sizes\n\n  8   0.75  # small\n \t\n16384 0.25\n\n",
		"8\t0.75\n16384\t0.25\n",
		"size,frequency\n8,0.75\n16384, 0.25\n",
		"Our messages;;\n;;\nSize (bytes);Frequency;\n8;0.75;\n16384;0.25;\n",
		"\"size\",\"frequency\"\n\"8\",\"0.75\"\n\"16384\",\"0.25\"\n",
		"8B 75%\n16 KiB 25%\n",
		"8 7.5E-01\n100 0\n16kib .25\n",
	};

	for (size_t i = 0; i < sizeof(forms) / sizeof(*forms); i++) {
		cr_assert(parse(forms[i]), "form %zu: %s", i, error.text);
		cr_assert_eq(sizes.count, 2, "form %zu", i);
		cr_assert(sizes.entries[0].size == 8 && sizes.entries[0].frequency == 0.75 &&
				  sizes.entries[1].size == 16384 &&
				  sizes.entries[1].frequency == 0.25,
			  "form %zu", i);
	}
}

Test(sizes, an_earlier_line_shows_which_mark_is_the_decimal_one)
{
	cr_assert(parse("8;0.9\n16;1.125\n") && sizes.entries[1].frequency == 1.125);
	cr_assert(parse("8;0,9\n16;1,125\n") && sizes.entries[1].frequency == 1.125);
}

Test(sizes, names_the_file_the_line_and_the_fix)
{
	static const char *const cases[][3] = {
		{ "8 1\r\n\r\n64\r\n", "mine.txt:3:", "write SIZE FREQUENCY" },
		{ "16 KiB\n", "mine.txt:1:", "write SIZE FREQUENCY" },
		{ "1,024\n", "mine.txt:1:", "no thousands separators" },
		{ "1,024 0.5\n", "mine.txt:1:", "no thousands separators" },
		{ "8,0,75\n", "mine.txt:1:", "decimal point" },
		{ "8;1,024\n", "mine.txt:1:", "could mark thousands or decimals" },
		{ "8;512\n16;1.024\n", "mine.txt:2:", "could mark thousands or decimals" },
		{ "8;0,5\n16;1.024\n", "mine.txt:2:", "could mark thousands or decimals" },
		{ "4.000;5\n", "mine.txt:1:", "not a size" },
		{ "8.5 1\n", "mine.txt:1:", "not a size" },
		{ "8,1,checked\n", "mine.txt:1:", "no other columns" },
		{ "1 500,5\n", "mine.txt:1:", "not a size" },
		{ "8 1\n16 MB 1\n", "mine.txt:2:", "in 1000s or in 1024s" },
		{ "8 1 2\n", "mine.txt:1:", "not a size" },
		{ "8 -1\n", "mine.txt:1:", "frequency from 0" },
		{ "8 nan\n", "mine.txt:1:", "frequency from 0" },
		{ "8 1e999\n", "mine.txt:1:", "frequency from 0" },
		{ "-8 1\n", "mine.txt:1:", "not a size" },
		{ "l28 1\n64 1\n", "mine.txt:1:", "not a size" },
		{ "8 1\n16kB 1\n", "mine.txt:2:", "KiB" },
		{ "8 1\nand so on\n", "mine.txt:2:", "write SIZE FREQUENCY" },
		{ "8,1\n#N/A,1\n", "mine.txt:2:", "not a size" },
		{ "#REF!,1\n8,1\n", "mine.txt:1:", "not a size" },
		{ "2GiB 1\n", "mine.txt:1:", "at most 1GiB" },
		{ "count,size\n5,8\n", "mine.txt:1:", "put the size first" },
		{ "size cdf\n8 0.5\n16 1\n", "mine.txt:1:", "its own frequency" },
		{ "size (KiB),count\n8,5\n", "mine.txt:1:", "after each size" },
		{ "", "mine.txt", "write lines of SIZE FREQUENCY" },
		{ "8 0\n", "mine.txt", "frequency above 0" },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		cr_assert_not(parse(cases[i][0]), "case %zu was accepted", i);
		cr_assert(strstr(error.text, cases[i][1]) && strstr(error.text, cases[i][2]),
			  "case %zu: %s", i, error.text);
	}
}

Test(sizes, takes_as_many_as_the_limit_and_no_more)
{
	static char text[(SIZES_COUNT_MAX + 1) * 4 + 1];
	char *end = text;

	for (int i = 0; i < SIZES_COUNT_MAX; i++)
		end = stpcpy(end, "8 1\n");
	cr_assert(parse(text));
	stpcpy(end, "8 1\n");
	cr_assert_not(parse(text));
	cr_assert(strstr(error.text, "mine.txt:65537: there are more than 65536") != NULL);
}

Test(deck, follows_the_frequencies)
{
	cr_assert(parse("1 6\n2 3\n3 1\n"));
	deck_deal(&deck, &sizes, 1000);
	cr_assert_eq(cards_of(1), 600);
	cr_assert_eq(cards_of(2), 300);
	cr_assert_eq(cards_of(3), 100);
}

Test(deck, holds_every_size_once_the_count_allows)
{
	cr_assert(parse("1 1e-12\n2 0.5\n3 1e-9\n4 0.5\n15000000 1e-9\n"));
	for (uint32_t asks = 1; asks < 200; asks++) {
		deck_deal(&deck, &sizes, asks);
		cr_assert_eq(deck.count, asks);
		for (uint32_t i = 0; asks >= sizes.count && i < sizes.count; i++)
			cr_assert_leq(1, cards_of(sizes.entries[i].size), "%u asks", asks);
	}
	cr_assert_eq(cards_of(2), 98);
	cr_assert_eq(deck.largest, 15000000);
	deck_deal(&deck, &sizes, UINT64_MAX);
	cr_assert_eq(deck.count, DECK_CARDS_MAX);
	cr_assert_eq(cards_of(15000000), 1);
}

Test(deck, is_shuffled_the_same_way_each_time)
{
	static struct deck again;
	uint32_t changes = 0;

	cr_assert(parse("1 1\n2 1\n"));
	deck_deal(&deck, &sizes, 1000);
	deck_deal(&again, &sizes, 1000);
	cr_assert_eq(memcmp(deck.cards, again.cards, sizeof(deck.cards)), 0);
	for (uint32_t i = 1; i < deck.count; i++)
		changes += deck.cards[i] != deck.cards[i - 1];
	cr_assert(changes > 400 && changes < 600, "%u changes of size", changes);
}
