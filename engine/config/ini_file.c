/* Reads a settings file. inih finds the sections and the keys. It is shown only the start of one
 * line at a time, because it splits a line of 200 bytes in two, takes an indented line for more of
 * the value above, knows no quotes, and cuts a value at " ;" but not at " #". Debian's build has
 * switches for some of that, but they are global, and so the application's. */
#include <ini.h>
#include <limits.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base.h"
#include "error.h"
#include "options.h"
#include "text_file.h"
#include "value.h"

#define FILE_SIZE_MAX (1 << 20)
#define HEAD_SIZE 160
#define SECTION "node"

struct reader {
	const char *path;
	struct rpost_node_options *options;
	uint32_t line_number;
	/* The line that set each setting, by the offset of its field. */
	uint32_t set_on[sizeof(struct rpost_node_options) / sizeof(uint32_t)];
	struct rpost_error cause;
};

/* What inih found in a line. */
struct head {
	char section[HEAD_SIZE];
	char key[HEAD_SIZE];
	bool is_found;
};

static int note_head(void *context, const char *section, const char *key, const char *value)
{
	struct head *head = context;

	(void)snprintf(head->section, sizeof(head->section), "%s", section);
	(void)snprintf(head->key, sizeof(head->key), "%s", key ? key : "");
	head->is_found = key && value;
	return 1;
}

/* Runs of blanks are made one space, to fit. inih tells of a section only along with a key, so a
 * heading is given an empty one. */
static bool parse_head(const char *line, size_t length, bool is_heading, struct head *head)
{
	char text[HEAD_SIZE + sizeof("\n=")];
	size_t used = 0;

	for (size_t at = 0, blank; at < length && used < HEAD_SIZE - 1; at += MAX(blank, 1)) {
		blank = text_blank_length(line + at);
		if (!blank)
			text[used++] = line[at];
		else if (used > 0 && text[used - 1] != ' ')
			text[used++] = ' ';
	}
	text[used] = '\0';
	if (is_heading)
		memcpy(text + used, "\n=", sizeof("\n="));
	head->is_found = false;
	return ini_parse_string(text, note_head, head) == 0 && head->is_found;
}

static int read_heading(const char *line, struct rpost_error *error)
{
	const char *end = strchr(line, ']');
	struct head head;

	if (!end || !parse_head(line, (size_t)(end + 1 - line), true, &head) ||
	    !value_is_absent(end + 1))
		return fail(error, -EINVAL,
			    "\"%.80s\" is not a section's heading; write [" SECTION
			    "] on a line of its own",
			    line);
	const char *name = head.section + strspn(head.section, " ");
	size_t length = strcspn(name, " ");

	if (length == strlen(SECTION) && strncasecmp(name, SECTION, length) == 0 &&
	    !name[length + strspn(name + length, " ")])
		return 0;
	return fail(error, -EINVAL,
		    "there is no section [%s]; every setting goes under [" SECTION "]", name);
}

/* A pipe is in no folder, and /dev/stdin only seems to be. */
static size_t folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');
	struct stat file;

	if (!slash || stat(path, &file) < 0 || !S_ISREG(file.st_mode) ||
	    strcmp(path, "/dev/stdin") == 0 || strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0 ||
	    strncmp(path, "/proc/self/fd/", strlen("/proc/self/fd/")) == 0)
		return 0;
	return (size_t)(slash + 1 - path);
}

/* The path is made absolute, so that it still holds after a chdir(). Links are not followed, since
 * an orchestrator changes its files by pointing a link to a new folder. */
static int set_path(struct reader *reader, const struct setting *setting, const char *value)
{
	struct rpost_error *error = &reader->cause;
	int length = (int)folder_length(reader->path);
	char here[PATH_MAX] = "";
	char *path;

	if (value[0] == '~' || value[0] == '$')
		return fail(
			error, -EINVAL,
			"%s starts with %c, which only a shell expands; write the whole path, or "
			"put ./ before it",
			setting->about.key, value[0]);
	if (value[0] == '/' || value[0] == '\0' || options_is_switch_word(value))
		return options_set(reader->options, setting, value, error);
	if ((length == 0 || reader->path[0] != '/') && !getcwd(here, sizeof(here)))
		return fail(
			error, -EINVAL,
			"%s is relative, and the current folder is unknown; write the whole path",
			setting->about.key);
	const char *slash = here[0] && strcmp(here, "/") != 0 ? "/" : "";

	if (asprintf(&path, "%s%s%.*s%s", here, slash, length, reader->path, value) < 0)
		return fail(error, -ENOMEM, "there is no memory for %s", setting->about.key);
	int status = options_set(reader->options, setting, path, error);

	free(path);
	return status;
}

static int refuse_line(const char *line, struct rpost_error *error)
{
	return fail(error, -EINVAL,
		    "\"%.80s\" is not KEY = VALUE; write each setting whole on one line, and start "
		    "a comment with # or ;",
		    line);
}

/* "listen 127.0.0.1:7000" has a colon, which inih takes for the "=". */
static bool lacks_equals(char *key)
{
	char *space = strchr(key, ' ');

	if (!space)
		return false;
	*space = '\0';
	return setting_find(key, NULL) != NULL;
}

static int read_setting(struct reader *reader, char *line)
{
	struct rpost_error *error = &reader->cause;
	size_t length = strcspn(line, "=:") + 1;
	struct head head;
	char *value;

	if (!line[length - 1] || !parse_head(line, length, false, &head))
		return refuse_line(line, error);
	const struct setting *setting = setting_find(head.key, error);

	if (!setting)
		return line[length - 1] == ':' && lacks_equals(head.key) ? refuse_line(line, error)
									 : -EINVAL;
	uint32_t *set_on = &reader->set_on[setting->offset / sizeof(uint32_t)];

	if (*set_on)
		return fail(error, -EINVAL, "%s is already set on line %u; keep one of the two",
			    setting->about.key, *set_on);
	*set_on = reader->line_number;
	if (value_extract(setting, line + length, &value, error) < 0)
		return -EINVAL;
	return setting->form == FORM_PATH ? set_path(reader, setting, value)
					  : options_set(reader->options, setting, value, error);
}

static int read_lines(struct reader *reader, char *text)
{
	int status = 0;

	while (status == 0 && *text) {
		char *line = text_next_line(&text);

		reader->line_number++;
		while (text_blank_length(line))
			line += text_blank_length(line);
		if (*line == '[')
			status = read_heading(line, &reader->cause);
		else if (!value_is_absent(line))
			status = read_setting(reader, line);
	}
	return status;
}

int rpost_node_options_load(struct rpost_node_options *options, const char *path,
			    struct rpost_error *error)
{
	struct reader reader = { .path = path, .options = options };
	struct rpost_node_options before;
	size_t size = MIN(options->struct_size, sizeof(before));
	char *text;

	if (size <= offsetof(struct rpost_node_options, copies))
		return fail(error, -EINVAL,
			    "the options' size is not set; start from RPOST_NODE_OPTIONS_INIT");
	int status = text_file_read(path, FILE_SIZE_MAX, &text, error);

	if (status < 0)
		return status;
	memcpy(&before, options, size);
	status = read_lines(&reader, text);
	free(text);
	if (status == 0)
		return 0;
	options_free_copies(options, before.copies);
	memcpy(options, &before, size);
	/* A long path loses its start, and not the file's name. */
	return fail(error, status, "%s:%u: %.750s", path + (MAX(strlen(path), 250) - 250),
		    reader.line_number, reader.cause.text);
}
