/* The command line of `ringpost-bench load`: turns flags into a plan, and a tally into a status. */
#include "load.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "node_flags.h"
#include "ticks.h"

#define SCHEME "ringpost://"
#define COUNT_MAX UINT64_C(1000000000000000)
#define RATE_MAX 1000000000
#define SECONDS_MAX (365 * 24 * 3600)

static const char help[] =
	"Usage: ringpost-bench load ADDRESS [flags] [node flags]\n"
	"Asks the echo endpoint at ringpost://HOST:PORT/NAME and checks every reply's bytes.\n\n"
	"  --size BYTES   of each message, such as 4096 or 1MiB (default 32)\n"
	"  --sizes FILE   draw sizes from lines of SIZE FREQUENCY instead\n"
	"  --seconds N    how long to send (default 5)\n"
	"  --count N      how many asks to send instead\n"
	"  --window N     the most asks in flight from each core, up to 65536 (default 64)\n"
	"  --rate N       asks a second, each timed from when it was due (default: no limit)\n"
	"  --json         print the summary as one line of JSON\n\n"
	"Every shared core of --cpus sends. Progress goes to stderr.\n\n";

struct request {
	struct rpost_node_options options;
	const char *sizes_path;
	const char *size_text;
	bool json;
	bool help;
	char numeric_address[RPOST_REF_TEXT_SIZE];
	struct sizes sizes;
	struct load_plan plan;
};

int parse_number(const char *flag, const char *text, uint64_t max, uint64_t *number)
{
	char *end;

	*number = strtoull(text, &end, 10);
	if (isdigit((unsigned char)*text) && *end == '\0' && *number >= 1 && *number <= max)
		return EXIT_DONE;
	return report(EXIT_USAGE,
		      "--%s got \"%.80s\"; write a number from 1 to %" PRIu64 ", in digits only",
		      flag, text, max);
}

static int parse_seconds(const char *text, uint64_t *duration_ns)
{
	char *end;
	double seconds = strtod(text, &end);

	if ((*end != '\0' && strcmp(end, "s") != 0) ||
	    !(seconds >= 0.001 && seconds <= SECONDS_MAX))
		return report(EXIT_USAGE,
			      "--seconds got \"%.80s\"; write a number from 0.001 to %d, "
			      "such as 10 or 0.5",
			      text, SECONDS_MAX);
	*duration_ns = (uint64_t)(seconds * 1e9);
	return EXIT_DONE;
}

static int take_flag(struct request *request, int flag)
{
	struct load_plan *plan = &request->plan;
	uint64_t window;
	int status = EXIT_DONE;

	switch (flag) {
	case 'c':
		return parse_number("count", optarg, COUNT_MAX, &plan->count);
	case 'r':
		return parse_number("rate", optarg, RATE_MAX, &plan->rate);
	case 't':
		return parse_seconds(optarg, &plan->duration_ns);
	case 'w':
		status = parse_number("window", optarg, LOAD_WINDOW_MAX, &window);
		plan->window = (uint32_t)window;
		break;
	case 'f':
		request->sizes_path = optarg;
		break;
	case 's':
		request->size_text = optarg;
		break;
	case 'j':
		request->json = true;
		break;
	case 'h':
		request->help = true;
		break;
	default:
		return EXIT_USAGE;
	}
	return status;
}

static int parse_flags(int argc, char *argv[], struct request *request)
{
	static const struct option table[] = {
		{ "sizes", required_argument, NULL, 'f' },
		{ "size", required_argument, NULL, 's' },
		{ "count", required_argument, NULL, 'c' },
		{ "seconds", required_argument, NULL, 't' },
		{ "window", required_argument, NULL, 'w' },
		{ "rate", required_argument, NULL, 'r' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		NODE_FLAGS_END,
	};
	int status = EXIT_DONE;

	request->options = node_flags_defaults();
	request->plan.window = 64;
	for (int flag;
	     status == EXIT_DONE && (flag = node_flags_next(argc, argv, table, &request->options));)
		status = take_flag(request, flag);
	return status;
}

static int choose_sizes(struct request *request)
{
	struct rpost_error error;
	uint64_t size = 32;

	if (request->sizes_path && request->size_text)
		return report(EXIT_USAGE, "--sizes and --size exclude each other; give one");
	if (request->sizes_path)
		return sizes_read(request->sizes_path, &request->sizes, &error)
			       ? EXIT_DONE
			       : report(EXIT_USAGE, "%s", error.text);
	if (request->size_text && rpost_parse_size(request->size_text, &size, &error) < 0)
		return report(EXIT_USAGE, "--size: %s", error.text);
	if (size > MESSAGE_SIZE_MAX)
		return report(EXIT_USAGE,
			      "--size is more than a message can hold; use at most 1GiB");
	request->sizes.entries[0] = (struct size_entry){ (uint32_t)size, 1 };
	request->sizes.count = 1;
	return EXIT_DONE;
}

/* rpost_lookup() gives the fastest path but may not block, so a host name is dialled here first,
 * and the ref tells which of its addresses the node has. */
static int resolve_host(struct rpost_node *node, struct request *request)
{
	const char *host = strstr(request->plan.address, "://") + strlen("://");
	char *numeric = request->numeric_address;
	struct rpost_error error;
	struct rpost_ref ref;

	if (host[0] == '[' || host[strspn(host, "0123456789.")] == ':')
		return EXIT_DONE;
	int status = rpost_connect(node, request->plan.address, 0, &ref, &error);

	if (status < 0)
		return report_error(status, &error);
	status = rpost_ref_print(ref, numeric);
	rpost_ref_release(ref);
	if (status < 0)
		return report(EXIT_FAILED, "%s went away", request->plan.address);
	size_t length = strcspn(numeric, "#");

	snprintf(numeric + length, RPOST_REF_TEXT_SIZE - length, "%s", host + strcspn(host, "/"));
	request->plan.address = numeric;
	return EXIT_DONE;
}

/* As the node counts them. */
static uint32_t count_shared_cores(const struct rpost_node_options *options)
{
	if (options->shared_cores)
		return options->shared_cores == RPOST_NONE ? 1 : options->shared_cores;
	return options->cpus ? node_flags_cpu_count(options) : 1;
}

static int make_plan(struct request *request, int operand_count, char *operands[])
{
	struct load_plan *plan = &request->plan;

	if (operand_count != 1 || !strstr(operands[0], "://"))
		return report(EXIT_USAGE, "load takes one address, such as " SCHEME
					  "127.0.0.1:7000/echo; see --help");
	if (plan->count && plan->duration_ns)
		return report(EXIT_USAGE, "--count and --seconds exclude each other; give one");
	if (request->options.asks_max && plan->window > request->options.asks_max)
		return report(EXIT_USAGE,
			      "a window of %u is over asks_max; lower --window or raise "
			      "asks_max",
			      plan->window);
	int status = choose_sizes(request);

	if (status != EXIT_DONE)
		return status;
	if (!plan->count && !plan->duration_ns)
		plan->duration_ns = RPOST_SECONDS(5);
	if (!plan->count)
		plan->count = UINT64_MAX;
	plan->stall_ns =
		request->options.timeout_ns ? request->options.timeout_ns : RPOST_SECONDS(10);
	plan->cores = count_shared_cores(&request->options);
	plan->tick_rate = ticks_per_ns();
	deck_deal(&plan->deck, &request->sizes, plan->count);
	plan->address = operands[0];
	return EXIT_DONE;
}

static int summarise(const struct request *request, const struct load_tally *tally)
{
	(request->json ? load_print_json : load_print)(&request->plan, tally);
	fflush(stdout);
	if (tally->failed > 0)
		return report(EXIT_FAILED, "%" PRIu64 " failed; the first was %s", tally->failed,
			      tally->first_failure.text);
	if (tally->correct == 0)
		return report(EXIT_FAILED, "the run ended before any reply came");
	return EXIT_DONE;
}

static int execute(struct request *request)
{
	static struct load_tally tally;
	struct rpost_node *node;
	sigset_t stops;

	/* Blocked before the node's threads start, so that they inherit the mask. */
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &stops, NULL);
	int signals = signalfd(-1, &stops, SFD_CLOEXEC);

	if (signals < 0)
		return report(EXIT_FAILED, "cannot make a signalfd: %s", strerror(errno));
	int status = node_flags_open(&request->options, &node);

	if (status == EXIT_DONE) {
		status = resolve_host(node, request);
		if (status == EXIT_DONE)
			status = load_run(node, &request->plan, signals, &tally);
		if (status == EXIT_DONE)
			status = summarise(request, &tally);
		rpost_node_close(node);
	}
	close(signals);
	return status;
}

int load_main(int argc, char *argv[])
{
	static struct request request;
	int status = parse_flags(argc, argv, &request);

	if (status == EXIT_DONE && request.help) {
		fputs(help, stdout);
		node_flags_help(stdout);
	} else if (status == EXIT_DONE) {
		status = make_plan(&request, argc - optind, argv + optind);
		if (status == EXIT_DONE)
			status = execute(&request);
	}
	rpost_node_options_release(&request.options);
	return status;
}
