/* ringpost-bench: chooses the rows and the CPUs, or hands over to `load`. */
#include <errno.h>
#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "figures.h"
#include "load/load.h"
#include "report.h"
#include "rows/match.h"
#include "sides/loss.h"

/* A study takes the names of paths, and starts from each one's ask row. */
static const struct study {
	const char *name;
	struct row (*make_row)(const struct row *ask_row);
	match_fn *play;
} studies[] = { { "tails", tails_row, tails_play }, { "sweep", sweep_row, sweep_play } };

static const char *const path_names[] = { "local", "shm", "dpdk", "kernel", NULL };

static int print_help(void)
{
	puts("Usage: ringpost-bench [ROW...] [flags]         ringpost and a baseline, in turns\n"
	     "       ringpost-bench tails [PATH...] [flags]  latency at shares of capacity\n"
	     "       ringpost-bench sweep [PATH...] [flags]  sizes from 0 bytes to 16 MiB\n"
	     "       ringpost-bench scale [flags]            ten times the endpoints, peers and "
	     "asks\n"
	     "       ringpost-bench load ADDRESS [flags]     drive an echo; see load --help\n"
	     "All but load run on the first two allowed CPUs.\n\n"
	     "  --json     print each result as one line of JSON\n"
	     "  --quick    run a tenth of the rounds\n"
	     "  --pairs N  run this many pairs of rounds, up to 200\n\n"
	     "Paths (default: all): local, shm, dpdk, kernel\n"
	     "Rows (default: all):");
	for (const struct row *row = rows; row->name; row++)
		printf("  %-12s %s\n", row->name, row->ringpost.about);
	return EXIT_DONE;
}

static const struct row *find_in(const struct row *row, const char *name)
{
	while (row->name && strcmp(row->name, name) != 0)
		row++;
	return row->name ? row : NULL;
}

static const struct row *find_row(const struct study *study, const char *name)
{
	char ask_name[32];

	if (!study)
		return find_in(rows, name) ? find_in(rows, name) : find_in(scale_rows, name);
	for (const char *const *path = path_names; *path; path++) {
		snprintf(ask_name, sizeof(ask_name), "%s-ask", *path);
		if (strcmp(*path, name) == 0)
			return find_in(rows, ask_name);
	}
	return NULL;
}

static int choose_cpus(int cpus[ROLES])
{
	cpu_set_t allowed;
	int found = 0;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return report(EXIT_FAILED, "cannot read the allowed CPUs: %s", strerror(errno));
	for (size_t cpu = 0; cpu < CPU_SETSIZE && found < ROLES; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpus[found++] = (int)cpu;
	if (found < ROLES)
		return report(EXIT_FAILED,
			      "the rows need two CPUs and only CPU %d is allowed; widen taskset or "
			      "the container's CPU set, or use a machine with two",
			      cpus[0]);
	return EXIT_DONE;
}

/* A row that was asked for by name has failed if it is missing. */
static int print_missing(const struct row *row, const char *need, const char *remedy, bool json,
			 bool named)
{
	if (json)
		json_print_line(json_pack("{ss ss}", "row", row->name, "missing", need));
	else
		printf("%s: missing, since it needs %s\n", row->name, need);
	return report(named ? EXIT_FAILED : EXIT_DONE, "%s needs %s; %s", row->name, need, remedy);
}

static int run_row(const struct study *study, const struct row *given,
		   const struct settings *settings, bool named)
{
	struct row row = study ? study->make_row(given) : *given;
	/* The DPDK baselines are built exactly when the driver is, so a dpdk sweep asks for
	 * them. */
	const struct program *program = team_missing_program(
		row.workload.path == PATH_DPDK ? &given->baseline : &row.baseline);
	struct rpost_error error;

	if (program) {
		snprintf(error.text, sizeof(error.text),
			 "install %s and build again, which puts it beside this program",
			 program->package);
		return print_missing(&row, program->file, error.text, settings->json, named);
	}
	const char *need = row.workload.is_lossy ? loss_missing() : NULL;

	if (need)
		return print_missing(&row, need, "run as root, with nftables installed",
				     settings->json, named);
	if (!match_hold(&row, settings, study ? study->play : match_judge, &error))
		return report(EXIT_FAILED, "%s: %s", row.name, error.text);
	return EXIT_DONE;
}

static int run_rows(const char *const names[], struct settings *settings)
{
	const struct study *study = NULL;
	const struct row *table = rows;

	for (size_t i = 0; *names && i < sizeof(studies) / sizeof(*studies); i++)
		if (strcmp(*names, studies[i].name) == 0)
			study = &studies[i];
	if (*names && strcmp(*names, "scale") == 0 && !names[1])
		table = scale_rows;
	names += study || table == scale_rows;
	bool named = *names != NULL;

	if (study && !named)
		names = path_names;
	for (const char *const *name = names; *name; name++)
		if (!find_row(study, *name))
			return report(EXIT_USAGE, "there is no %s \"%.80s\"; --help lists them",
				      study ? "path" : "row", *name);
	int status = choose_cpus(settings->cpus);

	if (status != EXIT_DONE)
		return status;
	settings->tick_rate = ticks_per_ns();
	for (const char *const *name = names; *name; name++)
		status |= run_row(study, find_row(study, *name), settings, named);
	for (const struct row *row = table; !*names && row->name; row++)
		status |= run_row(NULL, row, settings, false);
	return status;
}

static int rows_main(int argc, char *argv[])
{
	static const struct option table[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "quick", no_argument, NULL, 'q' },
		{ "pairs", required_argument, NULL, 'p' },
		{ "help", no_argument, NULL, 'h' },
		{ NULL, 0, NULL, 0 },
	};
	struct settings settings = { 0 };
	uint64_t pairs = 0;

	for (int flag; (flag = getopt_long(argc, argv, ":h", table, NULL)) != -1;) {
		if (flag == 'h')
			return print_help();
		if (flag == '?' || flag == ':')
			return report(EXIT_USAGE,
				      "the rows take only --json, --quick and --pairs N, "
				      "and load comes before its flags; see --help");
		if (flag == 'p' && parse_number("pairs", optarg, PAIRS_MAX, &pairs) != EXIT_DONE)
			return EXIT_USAGE;
		settings.json |= flag == 'j';
		settings.quick |= flag == 'q';
	}
	settings.pairs = (uint32_t)pairs;
	return run_rows((const char *const *)argv + optind, &settings);
}

int main(int argc, char *argv[])
{
	int status = argc > 1 && strcmp(argv[1], "load") == 0 ? load_main(argc - 1, argv + 1)
							      : rows_main(argc, argv);

	if (fflush(stdout) != 0 || ferror(stdout))
		return report(EXIT_FAILED,
			      "cannot write the results to stdout; check where it goes");
	return status;
}
