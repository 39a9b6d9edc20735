/* Finding out who holds a core, with no clock read of its own for a message.
 *
 * A lap lasts from one of the core's clock reads to the next, which is usually one turn. The core
 * notes which endpoints run in it. If that is one, the lap is a run of that endpoint's. If it is
 * several, nobody is charged; but a long lap earns the core some extra clock reads, one each time
 * that another endpoint begins, so that the next offence has a single name.
 *
 * Only the core's thread uses it. */
#pragma once

#include "cards.h"

#define STOPWATCH_TRAIL 256U

struct shard;

struct stopwatch {
	uint32_t count;
	uint32_t limit; /* of `count`, at which a lap ends; 0 while there are reads to spend */
	uint64_t trail[STOPWATCH_TRAIL];
	uint64_t reads_left;
	uint32_t glances;
	bool is_on; /* not in a simulation, nor for crews */

	/* The log. */
	uint64_t waited_ns; /* for a CPU, over the thread's life, when it last looked */
	uint64_t looked_ns;
	uint64_t looked_busy_ns;
	uint64_t credit_ns; /* when it will have earned back the lines that it has logged */
	uint64_t repeat_ns; /* before this, `blamed` is not logged again at `level` */
	uint64_t blamed;
	uint64_t unlogged;
	enum rpost_log_level level;
	char line[RPOST_TEXT_MAX + 1]; /* that waits for the end of the turn */
};

/* On the thread that is about to take the core's turns. */
void stopwatch_open(struct shard *shard, bool is_on);

/* Within a turn: ends the lap, and begins another. */
void stopwatch_lap(struct shard *shard);

/* After a turn. Charges a lap that was long enough, and logs. True if that took time. */
bool stopwatch_judge(struct shard *shard, uint64_t length_ns);

/* After a lent core's turn, which no clock read follows. */
void stopwatch_glance(struct shard *shard);

void stopwatch_before_sleep(struct shard *shard);

/* A blocking endpoint's callbacks are timed by the clock reads of its threads. `is_first` and
 * `is_last` say that no other of them is running. */
void stopwatch_begin_job(struct endpoint_card *card, uint64_t now_ns, bool is_first);
void stopwatch_end_job(struct endpoint_card *card, uint64_t begun_ns, uint64_t now_ns,
		       bool is_last);
