/* Patterns of bytes: hex in wire order, "text", `*N` to repeat what it follows, `$name` for a
 * variable, and, where the node chooses, `$name:N` for any N bytes, which the variable then holds.
 */
#include <stdio.h>
#include <stdlib.h>

#include "player.h"

#define VARIABLES_MAX 64
#define NAME_SIZE 32

static struct variable {
	char name[NAME_SIZE];
	struct bytes value;
} variables[VARIABLES_MAX];

struct pattern {
	struct bytes bytes;
	size_t hole_count;
	struct hole {
		char name[NAME_SIZE];
		size_t at;
		size_t size;
	} holes[VARIABLES_MAX];
};

void bytes_append(struct bytes *bytes, const void *more, size_t size)
{
	require(size <= BYTES_MAX - bytes->size, "finding room for the bytes");
	memmove(bytes->at + bytes->size, more, size);
	bytes->size += size;
}

void bytes_drop(struct bytes *bytes, size_t size)
{
	bytes->size -= size;
	memmove(bytes->at, bytes->at + size, bytes->size);
}

/* Or the first free one. */
static struct variable *variable_named(const char *name)
{
	for (struct variable *at = variables; at < variables + VARIABLES_MAX; at++)
		if (!at->name[0] || strcmp(at->name, name) == 0)
			return at;
	give_up("there are too many variables");
}

void variable_set(const char *name, const void *bytes, size_t size)
{
	struct variable *variable = variable_named(name);

	if (snprintf(variable->name, NAME_SIZE, "%s", name) >= NAME_SIZE)
		give_up("the name of $%s is too long", name);
	variable->value.size = 0;
	bytes_append(&variable->value, bytes, size);
}

const struct bytes *variable_get(const char *name)
{
	const struct variable *variable = variable_named(name);

	if (!variable->name[0])
		give_up("$%s is not set", name);
	return &variable->value;
}

/* These take one item, and return what follows it. */
static const char *take_variable(struct pattern *pattern, const char *text)
{
	struct hole hole = { .at = pattern->bytes.size };
	size_t length = strcspn(text, ": \t");
	char *end;

	(void)snprintf(hole.name, NAME_SIZE, "%.*s", (int)length, text);
	if (text[length] != ':') {
		const struct bytes *value = variable_get(hole.name);

		bytes_append(&pattern->bytes, value->at, value->size);
		return text + length;
	}
	hole.size = strtoul(text + length + 1, &end, 10);
	require(pattern->hole_count < VARIABLES_MAX, "finding room for the variable");
	pattern->holes[pattern->hole_count++] = hole;
	for (size_t i = 0; i < hole.size; i++)
		bytes_append(&pattern->bytes, "", 1);
	return end;
}

static const char *take_literal(struct bytes *bytes, const char *text)
{
	const char *quote = text[0] == '"' ? strchr(text + 1, '"') : NULL;
	size_t digits = strspn(text, "0123456789abcdef");

	if (quote) {
		bytes_append(bytes, text + 1, (size_t)(quote - text - 1));
		return quote + 1;
	}
	if (digits == 0 || digits % 2 != 0)
		give_up("\"%.20s\" is no pattern", text);
	for (size_t i = 0; i < digits; i += 2) {
		const char pair[] = { text[i], text[i + 1], '\0' };

		bytes_append(bytes, &(uint8_t){ (uint8_t)strtoul(pair, NULL, 16) }, 1);
	}
	return text + digits;
}

static const char *take_repeat(struct bytes *bytes, size_t start, const char *text)
{
	size_t size = bytes->size - start;
	char *end;

	for (unsigned long count = strtoul(text, &end, 10); count > 1; count--)
		bytes_append(bytes, bytes->at + start, size);
	return end;
}

static struct pattern *parse(const char *text)
{
	static struct pattern pattern;

	pattern.bytes.size = pattern.hole_count = 0;
	while (*(text += strspn(text, " \t"))) {
		size_t start = pattern.bytes.size;

		text = *text == '$' ? take_variable(&pattern, text + 1)
				    : take_literal(&pattern.bytes, text);
		if (*text == '*')
			text = take_repeat(&pattern.bytes, start, text + 1);
	}
	return &pattern;
}

const struct bytes *pattern_make(const char *text)
{
	const struct pattern *pattern = parse(text);

	require(pattern->hole_count == 0, "knowing every byte");
	return &pattern->bytes;
}

size_t pattern_size(const char *text)
{
	return parse(text)->bytes.size;
}

bool pattern_matches(const char *text, const uint8_t *bytes, size_t size)
{
	struct pattern *pattern = parse(text);
	const struct hole *end = pattern->holes + pattern->hole_count;

	if (size != pattern->bytes.size)
		return false;
	for (const struct hole *hole = pattern->holes; hole < end; hole++)
		memcpy(pattern->bytes.at + hole->at, bytes + hole->at, hole->size);
	if (memcmp(pattern->bytes.at, bytes, size) != 0)
		return false;
	for (const struct hole *hole = pattern->holes; hole < end; hole++)
		variable_set(hole->name, bytes + hole->at, hole->size);
	return true;
}
