/* The one list of a node's settings. A row gives a field of struct rpost_node_options its key in a
 * file, its flag, its line of help, its default and its limits. Any thread. */
#pragma once

#include "ringpost.h"

/* The first four are kept as strings. */
enum form {
	FORM_TEXT,
	FORM_PATH,   /* in a file, relative to that file's folder */
	FORM_STRICT, /* a text with a syntax of its own, such as an address */
	FORM_CHOICE, /* one of `allowed` */
	FORM_IDLE,   /* the same, kept as its place in that list */
	FORM_COUNT,
	FORM_SIZE,
	FORM_DURATION,
};

struct setting {
	/* A number's default is read from `about.by_default`, if that is one. */
	struct rpost_setting about;
	size_t offset;
	enum form form;
	uint64_t min;
	uint64_t max;
	/* Of a text, as far as it can be judged alone and without blocking. */
	int (*check)(const char *text, struct rpost_error *error);
};

/* NULL past the last. */
const struct setting *setting_at(size_t index);

/* Whatever the letter case, and with dashes or spaces for underscores. If there is none, returns
 * NULL and names the nearest. */
const struct setting *setting_find(const char *key, struct rpost_error *error);

static inline bool setting_is_string(const struct setting *setting)
{
	return setting->form <= FORM_CHOICE;
}

/* Whether a value may hold any character. */
static inline bool setting_is_free_text(const struct setting *setting)
{
	return setting->form <= FORM_PATH;
}
