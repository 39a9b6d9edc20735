/* `ringpost top`: looks at the nodes again and again, and takes keys in between. It holds nothing
 * of theirs between looks, so they may come, go and restart. */
#include <curses.h>
#include <errno.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "monitor.h"
#include "report.h"
#include "screen.h"
#include "target.h"

#define FLAG_INTERVAL 0x100
#define INTERVAL_MIN_NS RPOST_MILLISECONDS(50)
#define INTERVAL_MAX_NS RPOST_SECONDS(3600)
/* Rates need two looks, so the second comes soon. */
#define FIRST_INTERVAL_NS RPOST_MILLISECONDS(250)
/* How long it says that a node has ended, while it has others to show. */
#define ENDED_NOTICE_NS RPOST_SECONDS(10)

struct top {
	const char *target;
	struct screen screen;
	struct rpost_stats *now;
	struct rpost_stats *before;
	struct sample sample;
	struct rpost_error trouble; /* why there is no node */
	char ended[160];
	uint64_t ended_ns;
};

static const struct option flags[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "interval", required_argument, NULL, FLAG_INTERVAL },
	{ 0 },
};

static volatile sig_atomic_t is_over;

static void end_on_signal(int number)
{
	(void)number;
	is_over = true;
}

static uint64_t clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return RPOST_SECONDS((uint64_t)now.tv_sec) + (uint64_t)now.tv_nsec;
}

static void note_ended(struct top *top)
{
	for (const struct rpost_stats *old = top->before; old; old = rpost_stats_next(old)) {
		const struct rpost_node_stats *node = rpost_stats_node(old);
		const struct rpost_stats *at = top->now;

		while (at && rpost_stats_node(at)->identity.id != node->identity.id)
			at = rpost_stats_next(at);
		if (at)
			continue;
		snprintf(top->ended, sizeof(top->ended), "the node \"%s\" of process %d has ended",
			 node->identity.name, node->pid);
		top->ended_ns = clock_ns();
	}
}

/* Returns what target_find() did. */
static int look(struct top *top)
{
	sample_free(&top->sample);
	rpost_stats_free(top->before);
	top->before = top->now;
	int status = target_find(top->target, &top->now, &top->trouble);

	if (status == 0 && !top->now)
		target_explain_none(top->target, &top->trouble);
	if (status == 0 || status == -ESRCH)
		note_ended(top);
	if (!sample_make(&top->sample, top->now, top->before))
		snprintf(top->trouble.text, sizeof(top->trouble.text),
			 "there is no memory for the rows; name one node");
	return status;
}

static void draw(struct top *top)
{
	const char *notice = top->sample.node_count > 0 ? "" : top->trouble.text;

	if (top->ended[0] && (!top->now || clock_ns() - top->ended_ns < ENDED_NOTICE_NS))
		notice = top->ended;
	screen_draw(&top->screen, &top->sample, notice);
}

static void turn_page(struct screen *screen, unsigned pages)
{
	screen->page = (screen->page + pages) % (PAGE_ALL + 1);
	screen->first_row = 0;
}

static void take_key(struct screen *screen, int key)
{
	size_t step = key == KEY_UP || key == KEY_DOWN ? 1 : screen->page_rows;

	if (key == 'q' || key == 'Q')
		is_over = true;
	else if (key == ' ')
		screen->is_paused = !screen->is_paused;
	else if (key == '\t' || key == KEY_RIGHT)
		turn_page(screen, 1);
	else if (key == KEY_BTAB || key == KEY_LEFT)
		turn_page(screen, PAGE_ALL);
	else if (key == KEY_DOWN || key == KEY_NPAGE)
		screen->first_row += step;
	else if (key == KEY_UP || key == KEY_PPAGE)
		screen->first_row -= MIN(step, screen->first_row);
	else if (key == KEY_HOME || key == KEY_END)
		screen->first_row = key == KEY_HOME ? 0 : SIZE_MAX / 2;
	else if (key == ('L' & 0x1f))
		clearok(curscr, TRUE);
}

/* A resize ends the wait with a signal, and then comes as a key. */
static void wait_until(struct top *top, uint64_t due_ns)
{
	for (uint64_t now_ns;
	     !is_over && ((now_ns = clock_ns()) < due_ns || top->screen.is_paused);) {
		struct pollfd keys = { .fd = STDIN_FILENO, .events = POLLIN };
		uint64_t wait_ms =
			now_ns < due_ns ? (due_ns - now_ns) / RPOST_MILLISECONDS(1) + 1 : 500;

		poll(&keys, 1, (int)MIN(wait_ms, 500));
		if (keys.revents & (POLLHUP | POLLERR | POLLNVAL))
			is_over = true;
		for (int key; !is_over && (key = getch()) != ERR;) {
			take_key(&top->screen, key);
			draw(top);
		}
	}
}

static int watch(struct top *top)
{
	const struct sigaction ending = { .sa_handler = end_on_signal };
	const char *kind = getenv("TERM");

	/* A name may yet appear, but a process that is absent or closed to us will stay so. */
	if (look(top) < 0)
		return report(EXIT_FAILED, "%s", top->trouble.text);
	sigaction(SIGINT, &ending, NULL);
	sigaction(SIGTERM, &ending, NULL);
	if (!screen_open())
		return report(
			EXIT_FAILED,
			"top cannot draw on a terminal of the kind \"%.80s\"; set TERM to one "
			"such as xterm, or use ringpost stats",
			kind ? kind : "");
	for (uint64_t wait_ns = MIN(FIRST_INTERVAL_NS, top->screen.interval_ns); !is_over;
	     wait_ns = top->screen.interval_ns) {
		draw(top);
		wait_until(top, clock_ns() + wait_ns);
		if (!is_over)
			look(top);
	}
	screen_close();
	return EXIT_DONE;
}

static int take_interval(const char *text, uint64_t *interval_ns)
{
	struct rpost_error error;

	if (rpost_parse_duration(text, interval_ns, &error) < 0)
		return report(EXIT_USAGE, "--interval: %s", error.text);
	if (*interval_ns < INTERVAL_MIN_NS || *interval_ns > INTERVAL_MAX_NS)
		return report(EXIT_USAGE, "--interval %.80s is out of range; give 50ms to 60min",
			      text);
	return EXIT_DONE;
}

int command_top(int argc, char *argv[], int (*show_help)(void))
{
	struct top top = { .screen = { .page = PAGE_ALL, .interval_ns = RPOST_SECONDS(1) } };
	int outcome = EXIT_DONE;

	for (int flag;
	     outcome == EXIT_DONE && (flag = getopt_long(argc, argv, ":h", flags, NULL)) > 0;) {
		if (flag == 'h')
			return show_help();
		outcome = flag == FLAG_INTERVAL ? take_interval(optarg, &top.screen.interval_ns)
						: target_refuse_flag("top", argv, flag);
	}
	if (outcome == EXIT_DONE)
		outcome = target_parse("top", argc - optind, argv + optind, &top.target);
	if (outcome != EXIT_DONE)
		return outcome;
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return report(EXIT_FAILED, "top needs a terminal for its input and output; use "
					   "ringpost stats in a script, or ssh -t");
	outcome = watch(&top);
	sample_free(&top.sample);
	rpost_stats_free(top.now);
	rpost_stats_free(top.before);
	return outcome;
}
