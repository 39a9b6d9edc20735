/* The `ringpost` command line: picks the subcommand and checks its flags and operands. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "commands.h"
#include "monitor/monitor.h"
#include "node_flags.h"
#include "streams.h"

enum {
	FLAG_HELP = 'h',
	FLAG_DEDICATED = 0x100,
	FLAG_LINES,
	FLAG_ROOT,
	FLAG_STRICT,
};

struct command {
	const char *name;
	const struct option *flags;
	bool sends;
	int (*run)(const struct request *request);
};

static const char usage[] =
	"Usage: ringpost serve --listen HOST:PORT [--dedicated] [node flags]\n"
	"       ringpost ask  ADDRESS [TEXT] [node flags]\n"
	"       ringpost tell ADDRESS [TEXT] [--lines] [node flags]\n"
	"       ringpost top   [NAME|PID] [--interval TIME]\n"
	"       ringpost stats [NAME|PID] [--json | --prometheus] [--limit N|all]\n"
	"       ringpost doctor [--strict] [--root DIR] [node flags]\n"
	"       ringpost keygen FILE\n"
	"       ringpost --help | --version\n"
	"\n"
	"serve  Runs the endpoints echo, sink and print (each message, then a newline, to "
	"stdout).\n"
	"       Writes \"ready ADDRESS\" to stderr. SIGINT and SIGTERM drain and exit 0.\n"
	"       With --key-file, SIGHUP reads the file again.\n"
	"         --dedicated  give echo a CPU of its own\n"
	"ask    Sends TEXT, or all of stdin, and writes the reply's bytes to stdout.\n"
	"tell   Sends TEXT, or all of stdin, and exits 0 once it has arrived.\n"
	"         --lines      send a message for each line of stdin\n"
	"top    Shows this user's nodes on this host live, or those of a NAME or a PID, with the\n"
	"       endpoint that holds things up first. q quits, Tab turns the page, Space pauses.\n"
	"         --interval TIME  between looks (1s)\n"
	"stats  Prints the same once, as a table of totals.\n"
	"         --json, --prometheus  in that format instead\n"
	"         --limit N|all    the most endpoints and links to list (a table: 40)\n"
	"doctor Checks that this machine suits the settings, and prints the commands that mend "
	"it.\n"
	"       It changes nothing. It exits 1 if the node would not open.\n"
	"         --strict     exit 1 on a warning too\n"
	"         --root DIR   look at a copy of another machine's /sys and /proc\n"
	"keygen Writes a new cluster key to FILE, with mode 0600. It never overwrites.\n"
	"\n"
	"ADDRESS is ringpost://HOST:PORT/NAME. Put -- before a TEXT that starts with a dash.\n"
	"Exit status: 0 done, 1 failed, 2 wrong usage.\n"
	"\n";

static const struct option serve_flags[] = {
	{ "help", no_argument, NULL, FLAG_HELP },
	{ "dedicated", no_argument, NULL, FLAG_DEDICATED },
	NODE_FLAGS_END,
};

static const struct option ask_flags[] = {
	{ "help", no_argument, NULL, FLAG_HELP },
	NODE_FLAGS_END,
};

static const struct option tell_flags[] = {
	{ "help", no_argument, NULL, FLAG_HELP },
	{ "lines", no_argument, NULL, FLAG_LINES },
	NODE_FLAGS_END,
};

static const struct option doctor_flags[] = {
	{ "help", no_argument, NULL, FLAG_HELP },
	{ "root", required_argument, NULL, FLAG_ROOT },
	{ "strict", no_argument, NULL, FLAG_STRICT },
	NODE_FLAGS_END,
};

static const struct command commands[] = {
	{ "serve", serve_flags, false, command_serve },
	{ "ask", ask_flags, true, command_ask },
	{ "tell", tell_flags, true, command_tell },
	{ "doctor", doctor_flags, false, command_doctor },
};

static int finish_output(void)
{
	return fflush(stdout) != 0 || ferror(stdout) ? stdout_report(-errno) : EXIT_DONE;
}

static int show_help(void)
{
	fputs(usage, stdout);
	node_flags_help(stdout);
	return finish_output();
}

static int show_version(void)
{
	puts("ringpost " VERSION);
	return finish_output();
}

static int take_operands(const struct command *command, int count, char *operands[],
			 struct request *request)
{
	if (!command->sends) {
		if (count > 0)
			return report(EXIT_USAGE,
				      "%s takes only flags, but got \"%.80s\"; an address goes "
				      "after --listen, and a file after --config",
				      command->name, operands[0]);
		return EXIT_DONE;
	}
	if (count == 0)
		return report(EXIT_USAGE,
			      "%s needs an address, such as ringpost://127.0.0.1:7000/echo",
			      command->name);
	/* The library would take this for the name of an endpoint in this process. */
	if (!strstr(operands[0], "://"))
		return report(EXIT_USAGE,
			      "\"%.300s\" is not an endpoint's address; write "
			      "ringpost://HOST:PORT/NAME",
			      operands[0]);
	if (count > 2)
		return report(EXIT_USAGE,
			      "%s takes one TEXT, but \"%.80s\" follows it; quote text that has "
			      "spaces",
			      command->name, operands[2]);
	if (count == 2 && request->lines)
		return report(EXIT_USAGE, "--lines reads stdin; give either it or TEXT");
	request->address = operands[0];
	request->text = count == 2 ? operands[1] : NULL;
	return EXIT_DONE;
}

static int parse_and_run(const struct command *command, int argc, char *argv[],
			 struct request *request)
{
	int flag;

	while ((flag = node_flags_next(argc, argv, command->flags, &request->options)) > 0) {
		if (flag == FLAG_HELP)
			return show_help();
		request->dedicated |= flag == FLAG_DEDICATED;
		request->lines |= flag == FLAG_LINES;
		request->strict |= flag == FLAG_STRICT;
		if (flag == FLAG_ROOT)
			request->root = optarg;
	}
	if (flag == NODE_FLAGS_WRONG)
		return EXIT_USAGE;
	int outcome = take_operands(command, argc - optind, argv + optind, request);

	return outcome == EXIT_DONE ? command->run(request) : outcome;
}

static int run(const struct command *command, int argc, char *argv[])
{
	struct request request = { .options = node_flags_defaults() };
	int outcome = parse_and_run(command, argc, argv, &request);

	rpost_node_options_release(&request.options);
	return outcome;
}

static int keygen(int argc, char *argv[])
{
	struct rpost_error error;
	int first = argc > 1 && strcmp(argv[1], "--") == 0 ? 2 : 1;

	if (argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
		return show_help();
	if (argc != first + 1 || (first == 1 && argv[1][0] == '-'))
		return report(
			EXIT_USAGE,
			"keygen takes one FILE and no flags; write ringpost keygen cluster.key");
	int status = rpost_key_file_create(argv[first], &error);

	return status < 0 ? report_error(status, &error) : EXIT_DONE;
}

int main(int argc, char *argv[])
{
	streams_reserve();
	/* A reader that has left is then an error to report, not a silent death. */
	signal(SIGPIPE, SIG_IGN);
	if (argc < 2)
		return report(EXIT_USAGE, "name a command, such as serve, ask or tell; see --help");
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
		return show_help();
	if (strcmp(argv[1], "--version") == 0)
		return show_version();
	if (strcmp(argv[1], "keygen") == 0)
		return keygen(argc - 1, argv + 1);
	if (strcmp(argv[1], "top") == 0)
		return command_top(argc - 1, argv + 1, show_help);
	if (strcmp(argv[1], "stats") == 0)
		return command_stats(argc - 1, argv + 1, show_help);
	for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++)
		if (strcmp(argv[1], commands[i].name) == 0)
			return run(&commands[i], argc - 1, argv + 1);
	return report(EXIT_USAGE,
		      "\"%.80s\" is not a command; start with one such as serve, ask or tell, or "
		      "see --help",
		      argv[1]);
}
