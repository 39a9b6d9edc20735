#include "target.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

#define PID_DIGITS_MAX 9

int target_refuse_flag(const char *command, char *argv[], int flag)
{
	if (flag == ':')
		return report(EXIT_USAGE, "%.80s needs a value; see --help", argv[optind - 1]);
	if (optopt > ' ' && optopt < 0x7f)
		return report(EXIT_USAGE, "%s has no flag -%c; see --help", command, optopt);
	return report(EXIT_USAGE, "%s has no flag %.80s; see --help", command, argv[optind - 1]);
}

int target_parse(const char *command, int count, char *operands[], const char **target)
{
	*target = count > 0 ? operands[0] : NULL;
	if (count > 1)
		return report(
			EXIT_USAGE,
			"%s takes one NAME or PID, but \"%.80s\" follows it; quote a name that "
			"has spaces, or give none to see every node",
			command, operands[1]);
	if (count == 1 && !operands[0][0])
		return report(EXIT_USAGE, "the NAME is empty; give none to see every node");
	return EXIT_DONE;
}

/* 0 unless it can be one. */
static int pid_of(const char *target)
{
	size_t digits = target ? strspn(target, "0123456789") : 0;

	return digits > 0 && digits <= PID_DIGITS_MAX && !target[digits]
		       ? (int)strtol(target, NULL, 10)
		       : 0;
}

int target_find(const char *target, struct rpost_stats **first, struct rpost_error *error)
{
	int pid = pid_of(target);

	if (pid == 0)
		return rpost_stats_find(0, target, first, error);
	int status = rpost_stats_find(pid, NULL, first, error);

	if (!*first && rpost_stats_find(0, target, first, NULL) == 0 && *first)
		return 0;
	return status;
}

void target_explain_none(const char *target, struct rpost_error *error)
{
	const char *hint = "other users' nodes, and those with stats=off, are hidden";

	if (pid_of(target))
		snprintf(error->text, sizeof(error->text),
			 "process %s has no open node, or only ones with stats=off; give no PID to "
			 "see every node",
			 target);
	else if (target && strstr(target, "://"))
		snprintf(error->text, sizeof(error->text),
			 "\"%.300s\" is an address, and only this host's nodes can be seen; give a "
			 "node's name or its process's id",
			 target);
	else if (target)
		snprintf(error->text, sizeof(error->text),
			 "no node is named \"%.80s\"; give no NAME to see every node (%s)", target,
			 hint);
	else
		snprintf(error->text, sizeof(error->text), "no node is running; %s", hint);
}
