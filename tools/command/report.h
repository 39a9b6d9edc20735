/* How the commands tell of trouble: one printable line on stderr, and an exit status. Any thread.
 */
#pragma once

#include "ringpost.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
};

/* Writes "PROGRAM: TEXT\n" in one piece and returns `exit_status`. Control characters and bytes
 * that are not UTF-8 come out as \xNN, so the text may hold anything that a user or a peer sent. */
int report(int exit_status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same escaping, for other output. `out` has REPORT_ESCAPE_LENGTH bytes for each of `text`. */
#define REPORT_ESCAPE_LENGTH (sizeof("\\xff") - 1)
void report_escape(const char *text, char *out);

/* Reports a failed set, open, spawn or connect: -EINVAL is EXIT_USAGE, and the rest EXIT_FAILED. */
int report_error(int status, const struct rpost_error *error);

/* A node's on_log hook. It shows errors and warnings, and drops them while stderr is full. */
void report_log(void *context, enum rpost_log_level level, const char *line);

/* The same, with the lines that only inform. */
void report_log_verbosely(void *context, enum rpost_log_level level, const char *line);
