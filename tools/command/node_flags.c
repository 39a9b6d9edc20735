/* Turns node flags into node options. The library owns the keys and the meaning of their values. */
#include "node_flags.h"

#include <assert.h>
#include <sched.h>
#include <string.h>

#define FLAGS_MAX 128
#define NAME_SIZE 64
#define HELP_INDENT 25
#define HELP_WIDTH 100

enum {
	FLAG_CONFIG = 0x1000,
	FLAG_SET,
	FLAG_UNSET,
	FLAG_VERBOSE,
	FLAG_SETTING, /* plus the setting's index */
};

/* A command's own flags and the node's, for getopt_long(). */
struct flags {
	struct option table[FLAGS_MAX + 1];
	char names[FLAGS_MAX][NAME_SIZE];
	size_t count;
};

static void name_flag(const char *key, char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, "%s", key);
	for (char *at = name; (at = strchr(at, '_'));)
		*at = '-';
}

static void add_flag(struct flags *flags, const char *key, int has_arg, int value)
{
	assert(flags->count < FLAGS_MAX);
	name_flag(key, flags->names[flags->count]);
	flags->table[flags->count] =
		(struct option){ flags->names[flags->count], has_arg, NULL, value };
	flags->count++;
}

static void gather_flags(const struct option *own, struct flags *flags)
{
	const struct rpost_setting *setting;

	for (; own->name; own++)
		add_flag(flags, own->name, own->has_arg, own->val);
	add_flag(flags, "config", required_argument, FLAG_CONFIG);
	add_flag(flags, "set", required_argument, FLAG_SET);
	add_flag(flags, "unset", required_argument, FLAG_UNSET);
	add_flag(flags, "verbose", no_argument, FLAG_VERBOSE);
	for (size_t i = 0; (setting = rpost_setting_at(i)); i++)
		add_flag(flags, setting->key, required_argument, FLAG_SETTING + (int)i);
}

static void print_help(FILE *out, const char *key, const char *value_name, const char *text)
{
	char name[NAME_SIZE];

	name_flag(key, name);
	int column = fprintf(out, "  --%s %s", name, value_name);

	for (int length; *text; text += length + (text[length] == ' ')) {
		length = (int)strcspn(text, " ");
		if (column + 1 + length > HELP_WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%*s%.*s", column < HELP_INDENT ? HELP_INDENT - column : 1,
				  "", length, text);
	}
	fputc('\n', out);
}

void node_flags_help(FILE *out)
{
	const struct rpost_setting *setting;

	fputs("Node flags:\n", out);
	print_help(out, "config", "FILE",
		   "read settings from an INI file. Flags win over files, and a later file over an "
		   "earlier one");
	print_help(out, "set", "KEY=VALUE", "the same as --KEY VALUE");
	print_help(out, "unset", "KEY", "use the default, whatever a file says");
	print_help(out, "verbose", "",
		   "also show what the node notes, such as what its device offers");
	for (size_t i = 0; (setting = rpost_setting_at(i)); i++) {
		char text[512];

		snprintf(text, sizeof(text), "%s (%s; default: %s)", setting->summary,
			 setting->allowed, setting->by_default);
		print_help(out, setting->key, setting->value_name, text);
	}
}

struct rpost_node_options node_flags_defaults(void)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;

	options.on_log = report_log;
	return options;
}

static bool succeeded(int status, const struct rpost_error *error)
{
	if (status < 0)
		report(EXIT_USAGE, "%s", error->text);
	return status == 0;
}

static bool set(struct rpost_node_options *options, const char *key, const char *value)
{
	struct rpost_error error;

	return succeeded(rpost_node_options_set(options, key, value, &error), &error);
}

static bool set_pair(struct rpost_node_options *options, const char *pair)
{
	const char *equals = strchr(pair, '=');
	char key[NAME_SIZE];

	if (!equals || equals == pair) {
		report(EXIT_USAGE, "--set got \"%.80s\"; write KEY=VALUE, such as shm=off", pair);
		return false;
	}
	snprintf(key, sizeof(key), "%.*s", (int)(equals - pair), pair);
	return set(options, key, equals + 1);
}

/* getopt_long() leaves in optopt a known long flag's value, an unknown short flag, or zero. `word`
 * is the last one that it finished, which is not the culprit in the middle of "-xyz". */
static void report_refused(int flag, const char *word, const struct option table[])
{
	const struct option *known = table;

	while (known->name && known->val != optopt)
		known++;
	if (flag == ':')
		report(EXIT_USAGE, "--%s needs a value; see --help", known->name);
	else if (known->name && strncmp(word, "--", 2) == 0 && strchr(word, '=') &&
		 known->has_arg == no_argument)
		report(EXIT_USAGE, "--%s takes no value; leave out the \"=\" part", known->name);
	else if (optopt != 0)
		report(EXIT_USAGE,
		       "unknown flag -%c; see --help, and put -- before text that starts with a "
		       "dash",
		       optopt);
	else
		report(EXIT_USAGE, "unknown or ambiguous flag %.80s; see --help", word);
}

/* A second pass over the words, once every file has been read. */
static bool take_settings(int argc, char *argv[], const struct option table[],
			  struct rpost_node_options *options)
{
	bool is_right = true;

	optind = 0;
	for (int flag; is_right && (flag = getopt_long(argc, argv, ":h", table, NULL)) != -1;) {
		if (flag == FLAG_SET)
			is_right = set_pair(options, optarg);
		else if (flag == FLAG_UNSET)
			is_right = set(options, optarg, NULL);
		else if (flag >= FLAG_SETTING)
			is_right =
				set(options, rpost_setting_at((size_t)(flag - FLAG_SETTING))->key,
				    optarg);
	}
	return is_right;
}

int node_flags_next(int argc, char *argv[], const struct option own_flags[],
		    struct rpost_node_options *options)
{
	struct flags flags = { 0 };
	struct rpost_error error;

	gather_flags(own_flags, &flags);
	for (int flag; (flag = getopt_long(argc, argv, ":h", flags.table, NULL)) != -1;) {
		if (flag == ':' || flag == '?') {
			report_refused(flag, argv[optind - 1], flags.table);
			return NODE_FLAGS_WRONG;
		}
		if (flag < FLAG_CONFIG)
			return flag;
		if (flag == FLAG_VERBOSE)
			options->on_log = report_log_verbosely;
		if (flag == FLAG_CONFIG &&
		    !succeeded(rpost_node_options_load(options, optarg, &error), &error))
			return NODE_FLAGS_WRONG;
	}
	return take_settings(argc, argv, flags.table, options) ? NODE_FLAGS_DONE : NODE_FLAGS_WRONG;
}

uint32_t node_flags_cpu_count(const struct rpost_node_options *options)
{
	uint16_t cpus[CPU_SETSIZE];
	int count = options->cpus ? rpost_parse_cpus(options->cpus, cpus, CPU_SETSIZE, NULL) : 0;

	return count < 0 ? 0 : (uint32_t)count;
}

int node_flags_open(const struct rpost_node_options *options, struct rpost_node **node)
{
	struct rpost_error error;
	int status = rpost_node_open(options, node, &error);

	return status < 0 ? report_error(status, &error) : EXIT_DONE;
}
