#include "options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base.h"
#include "error.h"
#include "text.h"

#define VALUE_MAX 4095

/* A replaced string is kept too, since a copy of the struct may still point to it. */
struct copy {
	struct copy *older;
	char text[];
};

static_assert(sizeof(enum rpost_idle) == sizeof(uint32_t), "it is stored as a count is");

static void *field(struct rpost_node_options *options, const struct setting *setting)
{
	return (char *)options + setting->offset;
}

static bool is_narrow(const struct setting *setting)
{
	return setting->form == FORM_COUNT || setting->form == FORM_IDLE;
}

static uint64_t get_number(struct rpost_node_options *options, const struct setting *setting)
{
	void *at = field(options, setting);

	return is_narrow(setting) ? *(uint32_t *)at : *(uint64_t *)at;
}

static void put_number(struct rpost_node_options *options, const struct setting *setting,
		       uint64_t value)
{
	if (is_narrow(setting))
		*(uint32_t *)field(options, setting) = (uint32_t)value;
	else
		*(uint64_t *)field(options, setting) = value;
}

static int put_string(struct rpost_node_options *options, const struct setting *setting,
		      const char *text, struct rpost_error *error)
{
	size_t size = strlen(text) + 1;
	struct copy *copy = malloc(sizeof(*copy) + size);

	if (!copy)
		return fail(error, -ENOMEM, "there is no memory for %s", setting->about.key);
	copy->older = options->copies;
	options->copies = copy;
	*(const char **)field(options, setting) = memcpy(copy->text, text, size);
	return 0;
}

void options_free_copies(struct rpost_node_options *options, const void *mark)
{
	while (options->copies != mark) {
		struct copy *copy = options->copies;

		options->copies = copy->older;
		free(copy);
	}
}

/* The place of `text` among the setting's choices. */
static int find_choice(const struct setting *setting, const char *text, struct rpost_error *error)
{
	int index = 0;

	for (const char *at = setting->about.allowed; *at; index++) {
		size_t length = strcspn(at, ",");

		if (strlen(text) == length && strncasecmp(at, text, length) == 0)
			return index;
		at += length + strspn(at + length, ", ");
	}
	return fail(error, -EINVAL, "%s cannot be \"%.80s\"; choose one of %s", setting->about.key,
		    text, setting->about.allowed);
}

bool options_is_switch_word(const char *text)
{
	static const char *const words[] = { "none", "off", "on", "no", "yes", "false", "true" };

	for (size_t i = 0; i < count_of(words); i++)
		if (strcasecmp(text, words[i]) == 0)
			return true;
	return false;
}

static int check_string(const struct setting *setting, const char *text, struct rpost_error *error)
{
	const char *key = setting->about.key;
	struct rpost_error cause;

	if (setting->form == FORM_CHOICE)
		return find_choice(setting, text, error);
	if (strlen(text) > VALUE_MAX)
		return fail(error, -EINVAL, "%s is longer than %d bytes; shorten it", key,
			    VALUE_MAX);
	/* An unset shell variable must not pass for "no key". */
	if (setting->form == FORM_PATH && !*text)
		return fail(error, -EINVAL, "%s is empty; give a path, or leave it out", key);
	/* "capture = off" must not write every message to a file of that name. */
	if (setting->form == FORM_PATH && options_is_switch_word(text))
		return fail(error, -EINVAL,
			    "%s is a path, and not a switch; leave it out to have none, or write "
			    "./%s for a file of that name",
			    key, text);
	if (setting->check && setting->check(text, &cause) < 0)
		return fail(error, -EINVAL, "%s: %.900s", key, cause.text);
	return 0;
}

static int parse_number(const struct setting *setting, const char *text, uint64_t *value,
			struct rpost_error *error)
{
	if (setting->form == FORM_SIZE)
		return rpost_parse_size(text, value, error);
	if (setting->form == FORM_DURATION)
		return rpost_parse_duration(text, value, error);
	return parse_count(text, value, error);
}

static int set_number(struct rpost_node_options *options, const struct setting *setting,
		      const char *text, struct rpost_error *error)
{
	const struct rpost_setting *about = &setting->about;
	struct rpost_error cause;
	uint64_t value;

	if (parse_number(setting, text, &value, &cause) < 0)
		return fail(error, -EINVAL, "%s: %.800s (allowed: %s)", about->key, cause.text,
			    about->allowed);
	if (value < setting->min || value > setting->max)
		return fail(error, -EINVAL, "%s cannot be %.80s; choose %s", about->key, text,
			    about->allowed);
	/* In the struct, 0 would mean the default. */
	put_number(options, setting, value ? value : RPOST_NONE);
	return 0;
}

static void unset(struct rpost_node_options *options, const struct setting *setting)
{
	if (setting_is_string(setting))
		*(const char **)field(options, setting) = NULL;
	else
		put_number(options, setting, 0);
}

int options_set(struct rpost_node_options *options, const struct setting *setting, const char *text,
		struct rpost_error *error)
{
	if (setting->offset >= options->struct_size)
		return fail(error, -EINVAL,
			    "the options have no room for %s; start from RPOST_NODE_OPTIONS_INIT",
			    setting->about.key);
	if (!text) {
		unset(options, setting);
		return 0;
	}
	if (setting_is_string(setting))
		return check_string(setting, text, error) < 0
			       ? -EINVAL
			       : put_string(options, setting, text, error);
	if (setting->form != FORM_IDLE)
		return set_number(options, setting, text, error);
	int choice = find_choice(setting, text, error);

	if (choice < 0)
		return choice;
	put_number(options, setting, (uint64_t)choice);
	return 0;
}

int rpost_node_options_set(struct rpost_node_options *options, const char *key, const char *value,
			   struct rpost_error *error)
{
	const struct setting *setting = setting_find(key, error);

	return setting ? options_set(options, setting, value, error) : -EINVAL;
}

static bool is_copy(const struct rpost_node_options *options, const char *text)
{
	const struct copy *copy = options->copies;

	while (copy && copy->text != text)
		copy = copy->older;
	return copy != NULL;
}

void rpost_node_options_release(struct rpost_node_options *options)
{
	const struct setting *setting;

	for (size_t i = 0; (setting = setting_at(i)); i++)
		if (setting_is_string(setting) && setting->offset < options->struct_size &&
		    is_copy(options, *(const char **)field(options, setting)))
			unset(options, setting);
	options_free_copies(options, NULL);
}

static int complete(struct rpost_node_options *options, const struct setting *setting,
		    struct rpost_error *error)
{
	if (setting_is_string(setting)) {
		const char *text = *(const char **)field(options, setting);

		return text ? check_string(setting, text, error) : 0;
	}
	uint64_t value = get_number(options, setting);
	bool is_none = setting->form == FORM_COUNT && setting->min == 0 && value == RPOST_NONE;

	if (value == 0) {
		if (parse_number(setting, setting->about.by_default, &value, NULL) == 0)
			put_number(options, setting, value);
		return 0;
	}
	if (is_none || (value >= setting->min && value <= setting->max))
		return 0;
	return fail(error, -EINVAL, "%s cannot be %" PRIu64 "%s; choose %s", setting->about.key,
		    value, setting->form == FORM_DURATION ? "ns" : "", setting->about.allowed);
}

int options_complete(struct rpost_node_options *options, struct rpost_error *error)
{
	const struct setting *setting;

	for (size_t i = 0; (setting = setting_at(i)); i++)
		if (complete(options, setting, error) < 0)
			return -EINVAL;
	return 0;
}
