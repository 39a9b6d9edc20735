/* Reading /sys, /proc and the like. Nothing here writes. A path is a printf() format that starts
 * with a slash, and is looked up under the current folder: the machine's root, or a copy of it. */
#pragma once

#include <glob.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define FORMAT(position) __attribute__((format(printf, position, (position) + 1)))

/* sysfs gives at most a page. */
struct line {
	char text[4096];
};

FORMAT(1) struct line line_of(const char *format, ...);
FORMAT(2) void line_add(struct line *line, const char *format, ...);

FORMAT(1) bool machine_has(const char *path, ...);
FORMAT(1) bool machine_may_write(const char *path, ...);

/* NULL if it cannot be read. */
FORMAT(1) FILE *machine_open(const char *path, ...);

/* A file's first line, or "". */
FORMAT(1) struct line machine_line(const char *path, ...);

/* What follows `start` and any spaces, on the first line that begins with it; or "". */
struct line machine_field(const char *path, const char *start);

/* The number that a file holds, in decimal or after "0x"; or -1. */
FORMAT(1) int64_t machine_number(const char *path, ...);

/* The last part of a link's target, or "". */
FORMAT(1) struct line machine_link(const char *path, ...);

/* The paths that match, sorted and without their first slash. Free them with globfree(). */
FORMAT(1) glob_t machine_find(const char *pattern, ...);
FORMAT(1) bool machine_has_match(const char *pattern, ...);

/* Whether this process has a capability, such as CAP_IPC_LOCK. */
bool machine_grants(unsigned int capability);

/* Whether it has it over the whole machine, and not only in a user namespace. */
bool machine_grants_fully(unsigned int capability);

/* Between sets and lists such as "0,2-3". A list that is empty or wrong gives no CPU. */
cpu_set_t cpus_parse(const char *list);
struct line cpus_print(const cpu_set_t *cpus);

/* Those of `cpus` that are not in `others`. */
cpu_set_t cpus_outside(const cpu_set_t *cpus, const cpu_set_t *others);
