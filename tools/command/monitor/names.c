#include "names.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "../../../engine/utf8.h"

#define GLYPH_SIZE 24
/* ncurses keeps a character and four marks in a cell. */
#define MARKS_MAX 4

/* Unicode's format characters and separators that show as nothing, or change what is around them:
 * direction marks, embeddings and isolates, joiners, variation selectors and tags. */
static bool is_invisible(uint32_t point)
{
	static const uint32_t ranges[][2] = {
		{ 0xad, 0xad },	    { 0x34f, 0x34f },	  { 0x61c, 0x61c },	{ 0x115f, 0x1160 },
		{ 0x180b, 0x180f }, { 0x200b, 0x200f },	  { 0x2028, 0x202e },	{ 0x2060, 0x206f },
		{ 0x3164, 0x3164 }, { 0xfe00, 0xfe0f },	  { 0xfeff, 0xfeff },	{ 0xffa0, 0xffa0 },
		{ 0xfff9, 0xfffb }, { 0x1d173, 0x1d17a }, { 0xe0000, 0xe0fff },
	};

	for (size_t i = 0; i < sizeof(ranges) / sizeof(ranges[0]); i++)
		if (point >= ranges[i][0] && point <= ranges[i][1])
			return true;
	return false;
}

/* Writes a character as it is to be shown, and returns the columns that it takes. */
static size_t show(uint32_t point, bool may_be_mark, char glyph[GLYPH_SIZE])
{
	int width = iswprint(point) && !is_invisible(point) ? wcwidth((wchar_t)point) : -1;
	size_t size = width > 0 || (width == 0 && may_be_mark)
			      ? wcrtomb(glyph, (wchar_t)point, &(mbstate_t){ 0 })
			      : (size_t)-1;

	if (point == '\\')
		return (size_t)snprintf(glyph, GLYPH_SIZE, "\\\\");
	if (size == (size_t)-1)
		return (size_t)snprintf(glyph, GLYPH_SIZE, "\\u{%x}", point);
	glyph[size] = '\0';
	return (size_t)width;
}

void name_for_terminal(const char *name, size_t columns, char out[ESCAPED_SIZE])
{
	size_t left = strnlen(name, RPOST_NODE_ADDRESS_SIZE - 1);
	size_t marks = MARKS_MAX;
	size_t used = 0;
	char *cut = out; /* the last place that leaves a column for the "~" */

	*out = '\0';
	for (size_t length; left > 0 && columns > 0; name += length, left -= length) {
		char glyph[GLYPH_SIZE];
		uint32_t point;
		size_t width;

		length = utf8_decode((const uint8_t *)name, left, &point);
		if (length > 0) {
			width = show(point, marks < MARKS_MAX, glyph);
		} else {
			width = (size_t)snprintf(glyph, sizeof(glyph), "\\x%02x", (uint8_t)*name);
			length = 1;
		}
		marks = width == 0 ? marks + 1 : 0;
		used += width;
		if (used > columns) {
			memcpy(cut, "~", 2);
			return;
		}
		out = stpcpy(out, glyph);
		cut = used < columns ? out : cut;
	}
}

void name_as_utf8(const char *name, bool keeps_controls, char out[ESCAPED_SIZE])
{
	for (size_t left = strnlen(name, RPOST_NODE_ADDRESS_SIZE - 1), length; left > 0;
	     name += length, left -= length) {
		uint32_t point;

		length = utf8_decode((const uint8_t *)name, left, &point);
		if (length > 0 && (keeps_controls || !is_control_character(point)))
			out = mempcpy(out, name, length);
		else
			out = stpcpy(out, "\xef\xbf\xbd");
		length += length == 0;
	}
	*out = '\0';
}
