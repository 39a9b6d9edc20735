/* The flags that set up a node, shared by every command that opens one. There is one for each of
 * the library's settings, and --config, --set, --unset and --verbose.
 *
 *	struct rpost_node_options options = node_flags_defaults();
 *
 *	while ((flag = node_flags_next(argc, argv, own_flags, &options)) > 0)
 *		...the command's own flags, with optarg...
 *	if (flag == NODE_FLAGS_DONE)
 *		...the operands are argv[optind] onwards...
 *	rpost_node_options_release(&options);
 */
#pragma once

#include <getopt.h>
#include <stdio.h>

#include "report.h"
#include "ringpost.h"

/* Ends a command's getopt_long() table, whose flags take values from 1 to 0xfff. */
/* clang-format off */
#define NODE_FLAGS_END { NULL, 0, NULL, 0 }
/* clang-format on */

enum {
	NODE_FLAGS_DONE = 0,
	NODE_FLAGS_WRONG = -1,
};

/* Writes the "Node flags:" part of a --help text. */
void node_flags_help(FILE *out);

/* The library's defaults, and a log on stderr. */
struct rpost_node_options node_flags_defaults(void);

/* Runs getopt_long() and returns the next of the command's own flags, with -h as 'h'; or
 * NODE_FLAGS_WRONG once it has said what is wrong; or NODE_FLAGS_DONE, and then `options` holds the
 * settings of each --config file in turn, and over them those of the flags. */
int node_flags_next(int argc, char *argv[], const struct option own_flags[],
		    struct rpost_node_options *options);

/* How many CPUs the setting `cpus` names. */
uint32_t node_flags_cpu_count(const struct rpost_node_options *options);

/* Opens the node and returns an exit status, having reported any failure. */
int node_flags_open(const struct rpost_node_options *options, struct rpost_node **node);
