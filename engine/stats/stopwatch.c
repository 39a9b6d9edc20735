#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "endpoint/endpoint.h"
#include "laps.h"

#define LONG_RUN_NS (100 * MICROSECOND)
/* A long lap earns a clock read for each of these, which then costs about 1% of it. A slow one
 * earns ten times as many, to last until its cause comes again. */
#define NS_PER_READ (4 * MICROSECOND)
#define SLOW_READS_FACTOR 10
#define READS_MAX (UINT64_C(1) << 22)
#define GLANCES_PER_READ 61
#define COARSE_LAG_MAX_NS (20 * MILLISECOND)

/* A core logs a burst of lines, and then one in each period. */
#define LOG_BURST 5
#define LOG_PERIOD_NS (10 * SECOND)
#define SUSPECTS_NAMED 4
#define LOOK_PERIOD_NS SECOND

static void set_reads(struct stopwatch *stopwatch, uint64_t reads)
{
	stopwatch->reads_left = MIN(reads, READS_MAX);
	stopwatch->limit = reads > 0 ? 0 : STOPWATCH_TRAIL;
}

/* How long the thread has waited for a CPU since the last look: the second figure of schedstat. */
static uint64_t look_at_scheduler(struct shard *shard)
{
	struct stopwatch *stopwatch = &shard->stopwatch;
	uint64_t before_ns = stopwatch->waited_ns;
	char text[80] = "";
	int fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);

	stopwatch->looked_ns = shard->core.now_ns;
	stopwatch->looked_busy_ns = load_relaxed(&shard->card->busy_ns);
	if (fd < 0)
		return 0;
	if (read(fd, text, sizeof(text) - 1) > 0 && strchr(text, ' '))
		stopwatch->waited_ns = strtoull(strchr(text, ' '), NULL, 10);
	close(fd);
	return stopwatch->waited_ns - before_ns;
}

static bool may_log(const struct shard *shard)
{
	const struct rpost_node_options *options = &shard->dispatcher->options;

	return shard->stopwatch.is_on && options->on_log && options->slow_handler_ns != NEVER;
}

void stopwatch_open(struct shard *shard, bool is_on)
{
	shard->stopwatch.is_on = is_on;
	set_reads(&shard->stopwatch, 0);
	lap_begin(shard, is_on ? monotonic_now() : 0);
	if (may_log(shard))
		look_at_scheduler(shard);
}

/* Keeps old waits from excusing a new offence, and leaves an idle core alone. */
void stopwatch_before_sleep(struct shard *shard)
{
	const struct stopwatch *stopwatch = &shard->stopwatch;

	if (may_log(shard) && shard->core.now_ns - stopwatch->looked_ns >= LOOK_PERIOD_NS &&
	    load_relaxed(&shard->card->busy_ns) - stopwatch->looked_busy_ns >= MILLISECOND)
		look_at_scheduler(shard);
}

/* An endpoint ends the lap before it goes, so all on the trail are there. NULL for a hook. */
static struct endpoint_card *card_of(const struct shard *shard, uint64_t id)
{
	if (id == RUNNING_HOOK)
		return NULL;
	const struct mailbox *mailbox = dispatcher_slot(shard->dispatcher, id_slot(id));

	return mailbox->endpoint ? endpoint_card_of(mailbox->endpoint) : NULL;
}

static void describe(const struct shard *shard, uint64_t id, char *text, size_t room)
{
	const struct endpoint_card *card = card_of(shard, id);

	if (!card)
		(void)snprintf(text, room, "a hook of the node");
	else if (!card->name[0])
		(void)snprintf(text, room, "a task of the node");
	else
		(void)snprintf(text, room, "the endpoint \"%s\"", card->name);
}

static bool is_first_on_trail(const struct stopwatch *stopwatch, uint32_t index)
{
	for (uint32_t i = 0; i < index; i++)
		if (stopwatch->trail[i] == stopwatch->trail[index])
			return false;
	return true;
}

static void list_suspects(const struct shard *shard, char *text, size_t room)
{
	const struct stopwatch *stopwatch = &shard->stopwatch;
	char suspect[RPOST_NAME_MAX + 32];
	uint32_t named = 0;
	uint32_t others = 0;
	size_t used = 0;

	for (uint32_t i = 0; i < stopwatch->count; i++) {
		if (!is_first_on_trail(stopwatch, i))
			continue;
		describe(shard, stopwatch->trail[i], suspect, sizeof(suspect));
		if (named == SUSPECTS_NAMED || used + strlen(suspect) + 32 > room)
			others++;
		else
			used += (size_t)snprintf(text + used, room - used, "%s%s",
						 named++ > 0 ? ", " : "", suspect);
	}
	if (others > 0)
		(void)snprintf(text + used, room - used, " and %u more", others);
}

static bool has_credit(struct stopwatch *stopwatch, uint64_t blamed, enum rpost_log_level level,
		       uint64_t now_ns)
{
	/* The lines that only inform cannot use up the warnings'. */
	uint64_t burst = level == RPOST_LOG_WARNING ? LOG_BURST : 2;

	if (stopwatch->line[0] || stopwatch->credit_ns > now_ns + (burst - 1) * LOG_PERIOD_NS ||
	    (blamed == stopwatch->blamed && level >= stopwatch->level &&
	     now_ns < stopwatch->repeat_ns))
		return false;
	stopwatch->credit_ns = MAX(stopwatch->credit_ns, now_ns) + LOG_PERIOD_NS;
	stopwatch->repeat_ns = now_ns + LOG_PERIOD_NS;
	stopwatch->blamed = blamed;
	stopwatch->level = level;
	return true;
}

/* It says who ran, which is known, and not who is at fault, which is not. */
static void write_line(struct shard *shard, uint64_t length_ns)
{
	struct stopwatch *stopwatch = &shard->stopwatch;
	uint64_t waited_ns = look_at_scheduler(shard);
	bool is_excused = waited_ns > length_ns - shard->dispatcher->options.slow_handler_ns;
	bool is_sole = stopwatch->count == 1;
	char suspects[640] = "";
	char unlogged[64] = "";

	if (!has_credit(stopwatch, is_sole ? stopwatch->trail[0] : 0,
			is_excused ? RPOST_LOG_INFO : RPOST_LOG_WARNING,
			load_relaxed(&shard->card->since_ns) + length_ns)) {
		stopwatch->unlogged++;
		return;
	}
	list_suspects(shard, suspects, sizeof(suspects));
	if (stopwatch->unlogged > 0)
		(void)snprintf(unlogged, sizeof(unlogged), " (%" PRIu64 " more were not logged)",
			       stopwatch->unlogged);
	stopwatch->unlogged = 0;
	(void)snprintf(stopwatch->line, sizeof(stopwatch->line),
		       "core %u was held for %.1f ms while %s %s%s; %s%s", shard->index,
		       (double)length_ns / (double)MILLISECOND,
		       is_sole ? "only" : "these ran on it:", suspects, is_sole ? " ran on it" : "",
		       is_excused ? "its thread may have spent that time waiting for a CPU"
		       : is_sole  ? "unless the process was stopped, shorten its callbacks, move "
				    "them to a blocking endpoint, or raise slow_handler"
				  : "any of them may be the cause, so the core now times each",
		       unlogged);
}

static void charge(struct endpoint_card *card, uint64_t length_ns)
{
	uint32_t length_us = (uint32_t)MIN(length_ns / MICROSECOND, UINT32_MAX);

	if (length_us > load_relaxed(&card->longest_run_us))
		store_relaxed(&card->longest_run_us, length_us);
	if (length_ns >= LONG_RUN_NS)
		count_by(&card->long_runs_ns, length_ns);
}

static void judge(struct shard *shard, uint64_t length_ns)
{
	struct stopwatch *stopwatch = &shard->stopwatch;
	uint64_t slow_ns = shard->dispatcher->options.slow_handler_ns;
	bool is_slow = length_ns >= slow_ns;

	if (stopwatch->count == 0 || length_ns < LAP_NOTED_NS)
		return;
	struct endpoint_card *card =
		stopwatch->count == 1 ? card_of(shard, stopwatch->trail[0]) : NULL;

	if (length_ns > load_relaxed(&shard->card->longest_run_ns))
		store_relaxed(&shard->card->longest_run_ns, length_ns);
	if (card) {
		charge(card, length_ns);
		store_relaxed(&card->slow_runs, load_relaxed(&card->slow_runs) + is_slow);
	}
	if (slow_ns != NEVER && (is_slow || length_ns >= LONG_RUN_NS))
		set_reads(stopwatch,
			  stopwatch->reads_left +
				  length_ns / NS_PER_READ * (is_slow ? SLOW_READS_FACTOR : 1));
	count_by(&shard->card->counters.slow_runs, is_slow);
	if (is_slow && may_log(shard))
		write_line(shard, length_ns);
}

void stopwatch_lap(struct shard *shard)
{
	struct stopwatch *stopwatch = &shard->stopwatch;

	if (!stopwatch->is_on) {
		lap_begin(shard, 0);
		return;
	}
	uint64_t now_ns = monotonic_now();
	uint64_t length_ns = now_ns - load_relaxed(&shard->card->since_ns);

	if (stopwatch->reads_left > 0)
		set_reads(stopwatch, stopwatch->reads_left - 1);
	count_by(&shard->card->busy_ns, length_ns);
	judge(shard, length_ns);
	lap_begin(shard, length_ns >= shard->dispatcher->options.slow_handler_ns ? monotonic_now()
										 : now_ns);
}

bool stopwatch_judge(struct shard *shard, uint64_t length_ns)
{
	struct stopwatch *stopwatch = &shard->stopwatch;

	judge(shard, length_ns);
	lap_begin(shard, load_relaxed(&shard->card->since_ns) + length_ns);
	if (!stopwatch->line[0])
		return length_ns >= shard->dispatcher->options.slow_handler_ns;
	/* The hook is still a core's callback, in which a call that blocks is refused. */
	core_current = &shard->core;
	dispatcher_log(shard->dispatcher, stopwatch->level, "%s", stopwatch->line);
	core_current = NULL;
	stopwatch->line[0] = '\0';
	return true;
}

static uint64_t nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* The coarse clock is a few loads, and lags by up to two ticks. It finds every turn that is longer
 * than that, and a sample of the others finds an endpoint whose runs are often long. */
void stopwatch_glance(struct shard *shard)
{
	uint64_t since_ns = load_relaxed(&shard->card->since_ns);
	struct timespec coarse;

	if (shard->stopwatch.limit == 0 || shard->stopwatch.line[0] ||
	    ++shard->stopwatch.glances % GLANCES_PER_READ == 0 ||
	    shard->dispatcher->options.slow_handler_ns < COARSE_LAG_MAX_NS) {
		lap_end(shard);
		return;
	}
	clock_gettime(CLOCK_MONOTONIC_COARSE, &coarse);
	if (nanoseconds(coarse) <= since_ns)
		lap_begin(shard, since_ns);
	else
		lap_end(shard);
}

void stopwatch_begin_job(struct endpoint_card *card, uint64_t now_ns, bool is_first)
{
	if (is_first)
		store_relaxed(&card->running_since, run_stamp(now_ns));
}

void stopwatch_end_job(struct endpoint_card *card, uint64_t begun_ns, uint64_t now_ns, bool is_last)
{
	charge(card, now_ns - begun_ns);
	store_relaxed(&card->running_since, is_last ? 0 : run_stamp(now_ns));
}
