/* Reads a sizes file as editors and spreadsheets save it, and refuses what could mean two things.
 */
#include "sizes.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../engine/config/text_file.h"
#include "refuse.h"

#define SEPARATORS " \t,;|"
#define DIGITS "0123456789"
#define FREQUENCY_MAX 1e18

static char *trim(char *text)
{
	text += strspn(text, SEPARATORS);
	for (size_t length = strlen(text); length > 0 && strchr(SEPARATORS, text[length - 1]);)
		text[--length] = '\0';
	return text;
}

/* What a spreadsheet writes in a broken cell looks like a comment, but must not hide its line. */
static bool is_error_cell(const char *text)
{
	size_t length = 1 + strspn(text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");

	return strncmp(text, "#N/A", 4) == 0 ||
	       (length > 1 && (text[length] == '!' || text[length] == '?'));
}

/* Where the digits that end at `end` begin. */
static char *digits_before(const char *line, char *end)
{
	while (end > line && isdigit((unsigned char)end[-1]))
		end--;
	return end;
}

/* The last number's mark is a decimal comma if something else sets that number apart: 8;0,75 or
 * 8,"0,75". A lone space before three digits does not, as in 1 500,5. */
static char *find_decimal_comma(char *line)
{
	char *comma = NULL;

	for (char *at = line; (at = strchr(at, ',')); at++)
		if (isdigit((unsigned char)at[1]))
			comma = at;
	if (!comma)
		return NULL;
	char *whole = digits_before(line, comma);
	const char *rest = comma + 1 + strspn(comma + 1, DIGITS "eE+-");

	if (whole == comma || whole <= line + strspn(line, SEPARATORS "\"") ||
	    !strchr(" ;|\"", whole[-1]) || rest[strspn(rest, SEPARATORS "\"%")] != '\0')
		return NULL;
	return comma - whole == 3 && whole[-1] == ' ' && isdigit((unsigned char)whole[-2]) ? NULL
											   : comma;
}

/* Whether the number around `mark` is like 1,024 and could be a thousand times more. */
static bool could_be_thousands(const char *line, char *mark)
{
	const char *whole = digits_before(line, mark);

	return mark - whole >= 1 && mark - whole <= 3 && *whole != '0' &&
	       strspn(mark + 1, DIGITS) == 3 && !strpbrk(mark, "%eE");
}

/* Semicolons between columns come from places where a point may mark thousands. `*known` is the
 * mark that an earlier line has shown to be the decimal one. */
static bool settle_decimal_mark(char *line, char *known, struct rpost_error *error)
{
	char *mark = find_decimal_comma(line);
	char *semicolon = strchr(line, ';');

	if (!mark && semicolon)
		mark = strrchr(semicolon, '.');
	if (!mark || !isdigit((unsigned char)line[strspn(line, SEPARATORS "\"")]))
		return true;
	if (*mark != *known && could_be_thousands(line, mark))
		return refuse(error,
			      "the \"%c\" in \"%.80s\" could mark thousands or decimals; leave it "
			      "out, or add a 0 at the end",
			      *mark, line);
	*known = *mark;
	*mark = '.';
	return true;
}

static void drop_comment(char *line)
{
	char *comment = strchr(line, '#');

	if (comment && !is_error_cell(comment))
		*comment = '\0';
}

/* Drops the quotes, a space before a percent sign and the empty cells at either end. */
static char *clean(char *line)
{
	for (char *quote = line; (quote = strchr(quote, '"'));)
		*quote = ' ';
	char *space = strstr(line, " %");

	if (space && space > line && isdigit((unsigned char)space[-1])) {
		space[0] = '%';
		space[1] = ' ';
	}
	return trim(line);
}

/* A size may have a space before its unit, so a line is split from the right. */
static char *last_field(char *line)
{
	char *field = line + strlen(line);

	while (field > line && !strchr(SEPARATORS, field[-1]))
		field--;
	return field;
}

static bool parse_frequency(const char *text, double *frequency)
{
	char *end;

	/* "1,024" is a size with a thousands separator, and not the size 1 with frequency 024. */
	if (text[0] == '0' && isdigit((unsigned char)text[1]))
		return false;
	*frequency = strtod(text, &end);
	if (end == text)
		return false;
	if (*end == '%') {
		*frequency /= 100;
		end++;
	}
	return *end == '\0' && *frequency >= 0 && *frequency <= FREQUENCY_MAX;
}

/* A line with a number at either end is data, so that a mistyped first line is not skipped. */
static bool is_heading(char *line)
{
	double frequency;

	return !isdigit((unsigned char)line[0]) && !parse_frequency(last_field(line), &frequency);
}

static const char *find_any(const char *line, const char *const words[])
{
	const char *found = NULL;

	for (; *words && !found; words++)
		found = strcasestr(line, *words);
	return found;
}

/* A heading is skipped unless it says that the columns mean something else. */
static bool check_heading(const char *line, struct rpost_error *error)
{
	const char *size = find_any(line, (const char *const[]){ "size", "bytes", NULL });
	const char *frequency =
		find_any(line, (const char *const[]){ "freq", "count", "weight", "prob", NULL });

	if (size && frequency && frequency < size)
		return refuse(error,
			      "\"%.80s\" has the frequency first; put the size first, or "
			      "start the line with # if it is a title",
			      line);
	if (find_any(line, (const char *const[]){ "cdf", "cumul", NULL }))
		return refuse(error,
			      "\"%.80s\" names cumulative figures; give each size its own "
			      "frequency, or start the line with # if it is a title",
			      line);
	if (find_any(line, (const char *const[]){ "kb", "kib", "mb)", "_mb", " mb", "mib", NULL }))
		return refuse(error,
			      "\"%.80s\" names a unit; write it after each size, such as "
			      "16KiB, and start this line with #",
			      line);
	return true;
}

/* Spreadsheets write a whole number as 32.0 or 3.2E+01 too. */
static bool parse_size(char *text, uint64_t *size, struct rpost_error *error)
{
	char *point = strchr(text, '.');
	char *end;
	double number = strtod(text, &end);

	if (*end || !isdigit((unsigned char)*text) || text[strspn(text, DIGITS ".eE+")] ||
	    number > MESSAGE_SIZE_MAX || (point && could_be_thousands(text, point)) ||
	    number != (double)(uint64_t)number)
		return rpost_parse_size(text, size, error) == 0;
	*size = (uint64_t)number;
	return true;
}

static bool parse_entry(char *line, struct sizes *sizes, struct rpost_error *error)
{
	char *field = last_field(line);
	double frequency;
	uint64_t size;

	if (field == line || !parse_frequency(field, &frequency))
		return refuse(
			error,
			"\"%.80s\" does not end in a frequency from 0 to 1e18; write SIZE "
			"FREQUENCY with no other columns and no thousands separators, such as "
			"1024 0.25",
			line);
	field[-1] = '\0';
	line = trim(line);
	if (strpbrk(line, ",;|"))
		return refuse(
			error,
			"there is more than a size and a frequency; write two columns, "
			"with a decimal point and no thousands separators, such as 1024 0.25");
	if (!parse_size(line, &size, error))
		return false;
	if (size > MESSAGE_SIZE_MAX)
		return refuse(error, "%.80s is more than a message can hold; use at most 1GiB",
			      line);
	if (frequency == 0)
		return true;
	if (sizes->count == SIZES_COUNT_MAX)
		return refuse(error, "there are more than %d sizes; merge neighbouring ones",
			      SIZES_COUNT_MAX);
	sizes->entries[sizes->count++] = (struct size_entry){ (uint32_t)size, frequency };
	return true;
}

static bool parse_line(char *line, char *decimal_mark, struct sizes *sizes,
		       struct rpost_error *error)
{
	text_plain_blanks(line);
	drop_comment(line);
	if (!settle_decimal_mark(line, decimal_mark, error))
		return false;
	line = clean(line);
	if (*line == '\0')
		return true;
	return sizes->count == 0 && is_heading(line) ? check_heading(line, error)
						     : parse_entry(line, sizes, error);
}

bool sizes_parse(char *text, const char *file_name, struct sizes *sizes, struct rpost_error *error)
{
	char decimal_mark = '\0';

	sizes->count = 0;
	for (uint32_t number = 1; *text; number++) {
		struct rpost_error cause;

		if (!parse_line(text_next_line(&text), &decimal_mark, sizes, &cause))
			return refuse(error, "%.500s:%u: %.400s", file_name, number, cause.text);
	}
	if (sizes->count == 0)
		return refuse(error,
			      "%.500s has no size with a frequency above 0; write lines of "
			      "SIZE FREQUENCY, such as 1024 0.25",
			      file_name);
	return true;
}

bool sizes_read(const char *path, struct sizes *sizes, struct rpost_error *error)
{
	char *text;

	if (text_file_read(path, SIZES_FILE_MAX, &text, error) < 0)
		return false;
	bool done = sizes_parse(text, path, sizes, error);

	free(text);
	return done;
}
