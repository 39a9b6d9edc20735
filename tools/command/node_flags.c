/* Turns node flags into node options. The library owns the keys and the meaning of their values. */
#include "node_flags.h"

#include <stdio.h>
#include <string.h>

#define KEY_SIZE 128

const char node_flags_help[] =
	"Node flags:\n"
	"  --driver NAME         auto (default), uring, socket or dpdk\n"
	"  --listen HOST:PORT    where to accept peers; port 0 picks a free one.\n"
	"                        On dpdk, HOST is the IPv4 address that the port takes\n"
	"  --key-file FILE       admit only nodes with this cluster key, and encrypt every packet\n"
	"  --cpus LIST           pin cores to these CPUs, such as 0,2-3\n"
	"  --idle POLICY         spin or adaptive (default, but for dpdk and dedicated cores)\n"
	"  --timeout TIME        of asks, lookups and flushes, such as 500ms (default 10s)\n"
	"  --mtu BYTES           the largest IP packet to send (default 1428)\n"
	"  --dpdk-device DEVICE  a PCI address or a vdev string\n"
	"  --prefix-length BITS  dpdk: of the subnet (default 24)\n"
	"  --gateway IP          dpdk: the router for other subnets\n"
	"  --verbose             also show what the node notes, such as what its device offers\n"
	"  --set KEY=VALUE       any setting, such as shm=off, message_max=64MiB, advertise,\n"
	"                        shared_cores or eal_args\n";

struct rpost_node_options node_flags_defaults(void)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;

	options.on_log = report_log;
	return options;
}

static int set_option(struct rpost_node_options *options, const char *name, size_t name_length,
		      const char *value)
{
	struct rpost_error error;
	char key[KEY_SIZE];

	snprintf(key, sizeof(key), "%.*s", (int)name_length, name);
	for (char *dash = key; (dash = strchr(dash, '-'));)
		*dash = '_';
	int status = rpost_node_options_set(options, key, value, &error);

	return status < 0 ? report_error(status, &error) : EXIT_DONE;
}

static int set_pair(struct rpost_node_options *options, const char *pair)
{
	const char *equals = strchr(pair, '=');

	if (!equals || equals == pair)
		return report(EXIT_USAGE, "--set got \"%.80s\"; write KEY=VALUE, such as shm=off",
			      pair);
	return set_option(options, pair, (size_t)(equals - pair), equals + 1);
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

int node_flags_next(int argc, char *argv[], const struct option table[],
		    struct rpost_node_options *options)
{
	for (int status = EXIT_DONE; status == EXIT_DONE;) {
		int index = 0;
		int flag = getopt_long(argc, argv, ":h", table, &index);

		if (flag == -1)
			return NODE_FLAGS_DONE;
		if (flag == ':' || flag == '?') {
			report_refused(flag, argv[optind - 1], table);
			break;
		}
		if (flag < NODE_FLAG_NAMED)
			return flag;
		const char *name = table[index].name;

		if (flag == NODE_FLAG_VERBOSE)
			options->on_log = report_log_verbosely;
		else if (flag == NODE_FLAG_SET)
			status = set_pair(options, optarg);
		else
			status = set_option(options, name, strlen(name), optarg);
	}
	return NODE_FLAGS_WRONG;
}

int node_flags_open(const struct rpost_node_options *options, struct rpost_node **node)
{
	struct rpost_error error;
	int status = rpost_node_open(options, node, &error);

	return status < 0 ? report_error(status, &error) : EXIT_DONE;
}
