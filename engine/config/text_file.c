#include "text_file.h"

#include <errno.h>
#include <stdlib.h>

#include "../error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* `bytes` has room for one more than `size_max`, which shows an excess. */
static int read_bytes(const char *path, char *bytes, size_t size_max, size_t *size,
		      struct rpost_error *error)
{
	FILE *file = fopen(path, "re");

	*size = file ? fread(bytes, 1, size_max + 1, file) : 0;
	int cause = !file || ferror(file) ? errno : 0;

	if (file)
		(void)fclose(file);
	if (cause != 0)
		return fail(error, -cause, "cannot read %.500s (%s); name a readable file", path,
			    strerrordesc_np(cause));
	if (*size > size_max)
		return fail(
			error, -EINVAL,
			"%.500s is over %zu MiB; check that it is the right file, or shorten it",
			path, size_max >> 20);
	return 0;
}

static char *put_utf8(char *out, uint32_t point)
{
	static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	*out++ = (char)(leads[more] | point >> 6 * more);
	while (more-- > 0)
		*out++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	return out;
}

static uint32_t get_unit(const uint8_t *at, bool is_big_endian)
{
	return (uint32_t)at[!is_big_endian] << 8 | at[is_big_endian];
}

/* iconv() loads a module for UTF-16, which a static program may lack. A lone surrogate comes out as
 * UTF-8 that is not valid. Returns the size of the text. */
static size_t convert_utf16(const uint8_t *bytes, size_t size, char *text)
{
	bool is_big_endian = bytes[0] == 0xfe;
	char *out = text;

	for (size_t at = 2; at + 2 <= size; at += 2) {
		uint32_t point = get_unit(bytes + at, is_big_endian);
		uint32_t next = at + 4 <= size ? get_unit(bytes + at + 2, is_big_endian) : 0;

		if (point >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
			point = 0x10000 + ((point & 0x3ff) << 10 | (next & 0x3ff));
			at += 2;
		}
		out = put_utf8(out, point);
	}
	return (size_t)(out - text);
}

static bool starts_with(const char *bytes, size_t size, const char *mark)
{
	return size >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

/* Returns the size of the text, which is at most one and a half times that of the bytes. */
static size_t decode(const char *bytes, size_t size, char *text)
{
	if (size % 2 == 0 &&
	    (starts_with(bytes, size, "\xff\xfe") || starts_with(bytes, size, "\xfe\xff")))
		return convert_utf16((const uint8_t *)bytes, size, text);
	size_t mark = starts_with(bytes, size, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

	memcpy(text, bytes + mark, size - mark);
	return size - mark;
}

int text_file_read(const char *path, size_t size_max, char **text, struct rpost_error *error)
{
	char *bytes = malloc(size_max + 1);
	size_t size = 0;
	int status = bytes ? read_bytes(path, bytes, size_max, &size, error) : 0;

	*text = bytes && status == 0 ? calloc(size + size / 2 + 1, 1) : NULL;
	if (*text)
		size = decode(bytes, size, *text);
	else if (status == 0)
		status = fail(error, -ENOMEM, "there is no memory to read %.500s", path);
	free(bytes);
	if (!*text || strlen(*text) == size)
		return status;
	free(*text);
	*text = NULL;
	return fail(error, -EINVAL,
		    "%.500s holds a NUL byte, so it is not text, or is UTF-32, or UTF-16 with no "
		    "byte-order mark; save it as UTF-8 text",
		    path);
}

char *text_next_line(char **rest)
{
	char *line = *rest;
	char *end = line + strcspn(line, "\r\n");

	*rest = end + (end[0] != '\0') + (end[0] == '\r' && end[1] == '\n');
	*end = '\0';
	return line;
}

/* Zero-width spaces, marks of direction, the byte-order mark that joining two files leaves in the
 * middle, and the character with which DOS ended a file. */
static bool is_invisible(uint32_t point)
{
	return point == 0x200b || point == 0x200e || point == 0x200f || point == 0x2060 ||
	       point == 0xfeff || point == 0x1a;
}

static bool is_space(uint32_t point)
{
	return point == ' ' || point == '\t' || point == '\f' || point == '\v' || point == 0xa0 ||
	       (point >= 0x2000 && point <= 0x200a) || point == 0x202f || point == 0x3000;
}

static size_t read_blank(const char *at, uint32_t *point)
{
	size_t length = *at ? utf8_decode((const uint8_t *)at, strnlen(at, 4), point) : 0;

	return length > 0 && (is_space(*point) || is_invisible(*point)) ? length : 0;
}

size_t text_blank_length(const char *at)
{
	uint32_t point;

	return read_blank(at, &point);
}

void text_plain_blanks(char *text)
{
	char *out = text;

	while (*text) {
		uint32_t point;
		size_t length = read_blank(text, &point);

		if (length == 0)
			*out++ = *text++;
		else if (is_space(point))
			*out++ = ' ';
		text += length;
	}
	*out = '\0';
}
