/* `ringpost stats`: one look at the nodes, as a table or for a program. */
#include <errno.h>
#include <getopt.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "columns.h"
#include "formats.h"
#include "monitor.h"
#include "report.h"
#include "streams.h"
#include "target.h"

#define TABLE_LIMIT 40
#define LIMIT_DIGITS_MAX 9

enum {
	FLAG_JSON = 0x100,
	FLAG_PROMETHEUS,
	FLAG_LIMIT,
};

struct wish {
	bool (*print)(const struct sample *sample, size_t limit);
	const char *target;
	size_t limit;
	bool has_limit;
};

static const struct option flags[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "json", no_argument, NULL, FLAG_JSON },
	{ "prometheus", no_argument, NULL, FLAG_PROMETHEUS },
	{ "limit", required_argument, NULL, FLAG_LIMIT },
	{ 0 },
};

static void print_section(struct table *table, size_t limit)
{
	size_t count = table->sample->sections[table->section].count;
	char text[LINE_SIZE];

	table_fit(table);
	table_heading(table, text);
	printf("%s%s\n", table->section > 0 ? "\n" : "", text);
	for (size_t i = 0; i < MIN(count, limit) && !ferror(stdout); i++) {
		table_row(table, i, text);
		puts(text);
	}
	if (count > limit)
		printf("and %zu more %s; --limit all lists them\n", count - limit,
		       section_name(table->section));
}

static bool print_table(const struct sample *sample, size_t limit)
{
	/* As in messages, names are UTF-8 whatever the user's locale is. */
	setlocale(LC_CTYPE, "C.UTF-8");
	for (enum section section = 0; section < SECTIONS; section++) {
		struct table table = { .sample = sample, .section = section, .width = SIZE_MAX };
		bool is_limited = section == SECTION_ENDPOINTS || section == SECTION_LINKS;

		if (sample->sections[section].count > 0)
			print_section(&table, is_limited ? limit : SIZE_MAX);
	}
	return true;
}

static int take_limit(const char *text, struct wish *wish)
{
	size_t digits = strspn(text, "0123456789");

	wish->has_limit = true;
	if (strcmp(text, "all") == 0)
		wish->limit = SIZE_MAX;
	else if (digits > 0 && digits <= LIMIT_DIGITS_MAX && !text[digits])
		wish->limit = strtoul(text, NULL, 10);
	else
		return report(EXIT_USAGE,
			      "--limit \"%.80s\" is not a count; give 0 to 999999999, or all",
			      text);
	return EXIT_DONE;
}

static int take_format(int flag, struct wish *wish)
{
	if (wish->print == (flag == FLAG_JSON ? print_prometheus : print_json))
		return report(EXIT_USAGE, "--json and --prometheus are two formats; give one");
	wish->print = flag == FLAG_JSON ? print_json : print_prometheus;
	return EXIT_DONE;
}

static int print(const struct wish *wish, const struct rpost_stats *first)
{
	size_t usual_limit = wish->print == print_table ? TABLE_LIMIT : SIZE_MAX;
	struct sample sample;
	bool is_done = sample_make(&sample, first, NULL) &&
		       wish->print(&sample, wish->has_limit ? wish->limit : usual_limit);
	int status = fflush(stdout) != 0 || ferror(stdout) ? -errno : 0;

	sample_free(&sample);
	if (status < 0)
		return stdout_report(status);
	return is_done ? EXIT_DONE
		       : report(EXIT_FAILED, "there is no memory for the output; name one node");
}

static int look(const struct wish *wish)
{
	struct rpost_stats *first;
	struct rpost_error error;

	if (target_find(wish->target, &first, &error) < 0)
		return report(EXIT_FAILED, "%s", error.text);
	/* To a program that asked for every node, none is an answer. */
	if (!first && (wish->target || wish->print == print_table)) {
		target_explain_none(wish->target, &error);
		return report(EXIT_FAILED, "%s", error.text);
	}
	int outcome = print(wish, first);

	rpost_stats_free(first);
	return outcome;
}

int command_stats(int argc, char *argv[], int (*show_help)(void))
{
	struct wish wish = { .print = print_table };
	int outcome = EXIT_DONE;

	for (int flag;
	     outcome == EXIT_DONE && (flag = getopt_long(argc, argv, ":h", flags, NULL)) > 0;) {
		if (flag == 'h')
			return show_help();
		if (flag == FLAG_LIMIT)
			outcome = take_limit(optarg, &wish);
		else if (flag == FLAG_JSON || flag == FLAG_PROMETHEUS)
			outcome = take_format(flag, &wish);
		else
			outcome = target_refuse_flag("stats", argv, flag);
	}
	if (outcome == EXIT_DONE)
		outcome = target_parse("stats", argc - optind, argv + optind, &wish.target);
	return outcome == EXIT_DONE ? look(&wish) : outcome;
}
