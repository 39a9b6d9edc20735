/* What the doctor prints. A finding is one line, and the indented lines under it are for a shell:
 * commands that mend it, and comments. */
#pragma once

#include "machine.h"

enum level {
	LEVEL_OK,
	LEVEL_NOTE, /* it could be better, but these settings do not depend on it */
	LEVEL_WARN, /* the node works, but more slowly or less safely */
	LEVEL_FAIL, /* the node will not open */
	LEVELS,
};

FORMAT(3) void finding(enum level level, const char *subject, const char *format, ...);
unsigned int findings_at(enum level level);

/* Pass whatever comes from the machine or the user through shell_word(). */
FORMAT(1) void command(const char *format, ...);

/* A comment: what no command can do, or what to know first. */
FORMAT(1) void advice(const char *format, ...);

/* While this is on, commands are printed as comments, so that pasting them does no harm. */
void withhold_commands(bool withheld);

/* The commands that add a parameter to the kernel's command line. `name` names their file. */
void add_kernel_parameter(const char *name, const char *parameter);

/* `text` as one word that a shell takes literally, in printable ASCII. */
struct line shell_word(const char *text);
