#include "value.h"

#include "base.h"
#include "error.h"
#include "text_file.h"

#define COMMENT_MARKS ";#"

struct quotes {
	const char *open;
	const char *close;
};

/* With those that word processors put in their place. */
static const struct quotes quotes[] = {
	{ "\"", "\"" },		{ "'", "'" },		{ "\u201c", "\u201d" },
	{ "\u2018", "\u2019" }, { "\u201e", "\u201c" },
};

static size_t leading_blanks(const char *text)
{
	size_t length = 0;

	for (size_t more; (more = text_blank_length(text + length));)
		length += more;
	return length;
}

bool value_is_absent(const char *rest)
{
	return strchr(COMMENT_MARKS, rest[leading_blanks(rest)]) != NULL;
}

static int unquote(const char *key, char *inside, const char *close, struct rpost_error *error)
{
	char *end = strstr(inside, close);

	if (!end)
		return fail(
			error, -EINVAL,
			"the value of %s lacks its closing quote; end it with %s on the same line",
			key, close);
	if (!value_is_absent(end + strlen(close)))
		return fail(
			error, -EINVAL,
			"the value of %s goes on after its closing quote; quote all of it, with "
			"a kind of quote that it does not hold",
			key);
	*end = '\0';
	return 0;
}

/* A number, a choice, an address or a list holds no ";" or "#", so the first starts a comment. But
 * "0;2" is not the list "0". */
static void cut_comment(char *value)
{
	char *mark = value + strcspn(value, COMMENT_MARKS);
	const char *after = *mark ? mark + 1 + strspn(mark + 1, " ") : mark;

	if (mark[-1] == ' ' || *after < '0' || *after > '9')
		*mark = '\0';
}

/* In free text "a # b" has a comment, "a#b" has none, and "a #b" or "a# b" could be either. */
static int cut_comment_from_text(const char *key, char *value, struct rpost_error *error)
{
	for (char *mark = value; *(mark += strcspn(mark, COMMENT_MARKS));) {
		char *after = mark + strspn(mark, COMMENT_MARKS);
		bool is_apart = mark[-1] == ' ';
		bool is_last = after[strspn(after, " ")] == '\0';

		if (is_apart && (is_last || *after == ' ')) {
			*mark = '\0';
			break;
		}
		if (is_apart || (!is_last && *after == ' '))
			return fail(error, -EINVAL,
				    "\"%.40s\" could be a comment or a part of %s; put a space on "
				    "each side of the %c for a comment, or put the value in quotes",
				    mark, key, *mark);
		mark = after;
	}
	return 0;
}

static int trim_bare(const struct setting *setting, char *value, struct rpost_error *error)
{
	const char *key = setting->about.key;

	text_plain_blanks(value);
	if (!setting_is_free_text(setting))
		cut_comment(value);
	else if (cut_comment_from_text(key, value, error) < 0)
		return -EINVAL;
	size_t length = strlen(value);

	while (value[length - 1] == ' ')
		value[--length] = '\0';
	if (value[length - 1] == '\\')
		return fail(
			error, -EINVAL,
			"the value of %s ends in a backslash, but cannot go on to the next line; "
			"write it on one line, in quotes if the backslash is a part of it",
			key);
	return 0;
}

static int check_encoding(const char *key, const char *value, struct rpost_error *error)
{
	for (size_t left = strlen(value), length; left > 0; value += length, left -= length) {
		uint32_t point;

		length = utf8_decode((const uint8_t *)value, left, &point);
		if (length == 0)
			return fail(error, -EINVAL,
				    "the value of %s has the byte 0x%02x, which is not UTF-8; save "
				    "the file as UTF-8",
				    key, (uint8_t)*value);
	}
	return 0;
}

int value_extract(const struct setting *setting, char *rest, char **value,
		  struct rpost_error *error)
{
	const char *key = setting->about.key;
	const struct quotes *kind = quotes;
	int status;

	if (value_is_absent(rest))
		return fail(error, -EINVAL,
			    "%s has no value; give it one (%s), or remove the line for the default",
			    key, setting->about.allowed);
	*value = rest + leading_blanks(rest);
	while (kind < quotes + count_of(quotes) &&
	       strncmp(*value, kind->open, strlen(kind->open)) != 0)
		kind++;
	if (kind < quotes + count_of(quotes)) {
		*value += strlen(kind->open);
		status = unquote(key, *value, kind->close, error);
	} else {
		status = trim_bare(setting, *value, error);
	}
	return status < 0 ? status : check_encoding(key, *value, error);
}
