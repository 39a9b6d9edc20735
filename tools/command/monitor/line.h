/* One line of a table as it is put together, cell by cell: either the headings or a row's values.
 *
 * A cell's `rank` is 0 if it is always shown, and higher the sooner it gives way. */
#pragma once

#include "columns.h"

#define RANK_MAX 4

struct line {
	const struct table *table;
	const struct row *row;
	bool is_heading;
	char *text;
	size_t used; /* bytes, which until the name are columns too */
};

struct words {
	char text[40];
};

/* Three digits and a unit at most. */
struct words words_for_duration(uint64_t ns);

/* ASCII. A negative width aligns it to the left. */
__attribute__((format(printf, 5, 6))) void put(struct line *line, int rank, const char *heading,
					       int width, const char *format, ...);

/* A number that goes up and down, or a total that is not shown as a rate. */
void put_level(struct line *line, int rank, const char *heading, uint64_t value);

/* A counter: its total, or with rates its growth each second. UINT64_MAX if it does not apply. */
void put_flow(struct line *line, int rank, const char *heading, uint64_t now, uint64_t before);

/* A dash for 0. */
void put_duration(struct line *line, int rank, const char *heading, uint64_t ns);
void put_share(struct line *line, int rank, const char *heading, double share);

/* Text from a node that should be ASCII. */
void put_foreign(struct line *line, int rank, const char *heading, int width, const char *text);

/* Ends the line. */
void put_name(struct line *line, const char *heading, const char *name);
