#include "line.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SHORT_WIDTH 5
#define EXACT_WIDTH 10
#define CELL_SIZE 64

static struct words with_unit(double value, const char *unit)
{
	struct words words;

	snprintf(words.text, sizeof(words.text), "%.*f%s", value < 9.95 && *unit ? 1 : 0, value,
		 unit);
	return words;
}

static struct words words_for_count(double value)
{
	static const char *const units[] = { "", "k", "M", "G", "T", "P", "E" };
	size_t unit = 0;

	for (; value >= 999.5 && unit < sizeof(units) / sizeof(units[0]) - 1; unit++)
		value /= 1000;
	return with_unit(unit == 0 && value > 0 ? MAX(value, 1) : value, units[unit]);
}

struct words words_for_duration(uint64_t ns)
{
	static const struct {
		const char *name;
		double size;
		double most;
	} units[] = { { "us", 1e3, 999.5 },
		      { "ms", 1e6, 999.5 },
		      { "s", 1e9, 119.5 },
		      { "m", 60e9, 119.5 },
		      { "h", 3600e9, 47.5 } };

	for (size_t i = 0; i < sizeof(units) / sizeof(units[0]); i++)
		if ((double)ns / units[i].size < units[i].most)
			return with_unit((double)ns / units[i].size, units[i].name);
	return with_unit((double)ns / 86400e9, "d");
}

void put(struct line *line, int rank, const char *heading, int width, const char *format, ...)
{
	int columns = MAX(abs(width), (int)strlen(heading));
	char cell[CELL_SIZE];
	va_list arguments;

	if (rank > line->table->detail)
		return;
	va_start(arguments, format);
	vsnprintf(cell, sizeof(cell), format, arguments);
	va_end(arguments);
	line->used +=
		(size_t)snprintf(line->text + line->used, LINE_SIZE - line->used, "%*s ",
				 width < 0 ? -columns : columns, line->is_heading ? heading : cell);
}

void put_level(struct line *line, int rank, const char *heading, uint64_t value)
{
	if (line->table->has_rates)
		put(line, rank, heading, SHORT_WIDTH, "%s", words_for_count((double)value).text);
	else
		put(line, rank, heading, EXACT_WIDTH, "%" PRIu64, value);
}

void put_flow(struct line *line, int rank, const char *heading, uint64_t now, uint64_t before)
{
	const struct watched *watched = line->row->watched;
	char per_second[CELL_SIZE];

	snprintf(per_second, sizeof(per_second), "%s/S", heading);
	if (!line->table->has_rates && now == UINT64_MAX)
		put(line, rank, heading, EXACT_WIDTH, "-");
	else if (!line->table->has_rates)
		put_level(line, rank, heading, now);
	else if (now == UINT64_MAX || !watched->before)
		put(line, rank, per_second, SHORT_WIDTH, "-");
	else
		put(line, rank, per_second, SHORT_WIDTH, "%s",
		    words_for_count((double)growth(now, before) / watched->seconds).text);
}

void put_duration(struct line *line, int rank, const char *heading, uint64_t ns)
{
	put(line, rank, heading, SHORT_WIDTH, "%s", ns ? words_for_duration(ns).text : "-");
}

void put_share(struct line *line, int rank, const char *heading, double share)
{
	put(line, rank, heading, 4, "%.0f%%", MIN(share, 1) * 100);
}

void put_foreign(struct line *line, int rank, const char *heading, int width, const char *text)
{
	char cell[CELL_SIZE];
	size_t size = strnlen(text, sizeof(cell) - 1);

	for (size_t i = 0; i < size; i++)
		cell[i] = (char)(text[i] > ' ' && text[i] < 0x7f ? text[i] : '?');
	cell[size] = '\0';
	put(line, rank, heading, -width, "%s", size > 0 ? cell : "-");
}

void put_name(struct line *line, const char *heading, const char *name)
{
	size_t width = line->table->width;

	if (line->used >= width)
		line->text[width] = '\0';
	else
		name_for_terminal(line->is_heading ? heading : name, width - line->used,
				  line->text + line->used);
}
