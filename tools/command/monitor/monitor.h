/* `ringpost stats` and `ringpost top`, which look at nodes from outside. */
#pragma once

#include "ringpost_stats.h"

/* Each takes the words from its own name on, and returns an exit status, having reported any
 * failure. `show_help` is what --help does. */
int command_stats(int argc, char *argv[], int (*show_help)(void));
int command_top(int argc, char *argv[], int (*show_help)(void));
