/* A sample's rows as lines of a table, for `stats` and for `top`.
 *
 * A name is always the last column. So it can be of any width, and a script that is written from
 * right to left cannot make a terminal move a number. */
#pragma once

#include "names.h"
#include "sample.h"

#define LINE_SIZE (512 + 2 * ESCAPED_SIZE)

struct table {
	const struct sample *sample;
	enum section section;
	bool has_rates; /* short numbers by the second, instead of exact totals */
	size_t width;	/* the less important columns give way to this */
	int detail;	/* table_fit() sets it */
};

enum tone {
	TONE_PLAIN,
	TONE_WARNING,
	TONE_ALARM,
};

/* The section has at least one row. */
void table_fit(struct table *table);
void table_heading(const struct table *table, char text[LINE_SIZE]);
enum tone table_row(const struct table *table, size_t index, char text[LINE_SIZE]);

/* What its rows are, such as "endpoints". */
const char *section_name(enum section section);
