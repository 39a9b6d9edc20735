/* The flags that set up a node, shared by every command that opens one:
 *
 *	static const struct option table[] = { { "lines", no_argument, NULL, 'l' }, NODE_FLAGS_END
 *}; struct rpost_node_options options = node_flags_defaults();
 *
 *	while ((flag = node_flags_next(argc, argv, table, &options)) > 0)
 *		...the command's own flags, with optarg...
 *	if (flag == NODE_FLAGS_WRONG)
 *		return EXIT_USAGE;
 *	...the operands are argv[optind] onwards...
 */
#pragma once

#include <getopt.h>

#include "report.h"
#include "ringpost.h"

/* A command's own flags take values from 1 to just below these. */
enum {
	NODE_FLAG_NAMED = 0x1000,
	NODE_FLAG_SET = 0x2000,
	NODE_FLAG_VERBOSE,
};

/* Ends a getopt_long() table. A flag's name, with "_" for "-", is its option's key. */
/* clang-format off */
#define NODE_FLAGS_END                                                     \
	{ "driver",        required_argument, NULL, NODE_FLAG_NAMED },     \
	{ "listen",        required_argument, NULL, NODE_FLAG_NAMED + 1 }, \
	{ "cpus",          required_argument, NULL, NODE_FLAG_NAMED + 2 }, \
	{ "idle",          required_argument, NULL, NODE_FLAG_NAMED + 3 }, \
	{ "timeout",       required_argument, NULL, NODE_FLAG_NAMED + 4 }, \
	{ "mtu",           required_argument, NULL, NODE_FLAG_NAMED + 5 }, \
	{ "dpdk-device",   required_argument, NULL, NODE_FLAG_NAMED + 6 }, \
	{ "prefix-length", required_argument, NULL, NODE_FLAG_NAMED + 7 }, \
	{ "gateway",       required_argument, NULL, NODE_FLAG_NAMED + 8 }, \
	{ "key-file",      required_argument, NULL, NODE_FLAG_NAMED + 9 }, \
	{ "set",           required_argument, NULL, NODE_FLAG_SET },       \
	{ "verbose",       no_argument,       NULL, NODE_FLAG_VERBOSE },   \
	{ NULL,            0,                 NULL, 0 }
/* clang-format on */

enum {
	NODE_FLAGS_DONE = 0,
	NODE_FLAGS_WRONG = -1,
};

/* The "Node flags:" part of a --help text. */
extern const char node_flags_help[];

/* The library's defaults, and a log on stderr. */
struct rpost_node_options node_flags_defaults(void);

/* Runs getopt_long(), puts node flags in `options`, and returns the next of the command's own, or
 * NODE_FLAGS_DONE, or NODE_FLAGS_WRONG once it has said what is wrong. -h is returned as 'h'.
 * `options` keeps pointers into `argv`. */
int node_flags_next(int argc, char *argv[], const struct option table[],
		    struct rpost_node_options *options);

/* Opens the node and returns an exit status, having reported any failure. */
int node_flags_open(const struct rpost_node_options *options, struct rpost_node **node);
