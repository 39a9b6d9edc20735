/* `ringpost-bench load`: what a run is asked to do, and what came of it. */
#pragma once

#include "deck.h"
#include "histogram.h"

#define LOAD_WINDOW_MAX 65536
/* No ask is sent while this many bytes are unanswered, so window times size cannot exhaust
 * memory. */
#define LOAD_BYTES_IN_FLIGHT_MAX (64 << 20)

struct load_plan {
	const char *address;
	uint64_t count;	      /* UINT64_MAX for no limit */
	uint64_t duration_ns; /* 0 for no limit */
	uint64_t rate;	      /* asks a second; 0 for as fast as the window allows */
	uint64_t stall_ns;    /* how long the endpoint may have no room */
	uint32_t window;      /* of each core */
	uint32_t cores;
	double tick_rate;
	struct deck deck;
};

enum cause {
	CAUSE_WRONG_SIZE,
	CAUSE_WRONG_BYTES,
	CAUSE_HANDLER_FAILED,
	CAUSE_NO_REPLY,
	/* The rest end the run, since the asks that follow would only fail in the same way. */
	CAUSE_TIMEOUT,
	CAUSE_NO_ROOM,
	CAUSE_NO_ENDPOINT,
	CAUSE_PEER_LOST,
	CAUSE_TOO_LARGE,
	CAUSE_OTHER,
	CAUSE_COUNT
};

struct load_tally {
	const char *path; /* NULL until the endpoint is found */
	uint64_t sent;
	uint64_t correct;
	uint64_t bytes; /* of correct replies, as is `largest` */
	uint32_t largest;
	uint64_t ticks;
	uint64_t abandoned; /* still in flight at an interrupt */
	bool interrupted;
	uint64_t failed;
	uint64_t failures[CAUSE_COUNT];
	struct rpost_error first_failure;
	struct rpost_counters counters;
	struct histogram latency;
};

/* Reads a flag's value, from 1 to `max`. Returns an exit status, having reported what is wrong. */
int parse_number(const char *flag, const char *text, uint64_t max, uint64_t *number);

/* The command; returns its exit status. */
int load_main(int argc, char *argv[]);

/* Runs until the plan is done or `signals`, a descriptor, is readable. Returns an exit status,
 * having reported why if the run could not start; failed asks are only counted in `tally`. */
int load_run(struct rpost_node *node, const struct load_plan *plan, int signals,
	     struct load_tally *tally);

void load_print(const struct load_plan *plan, const struct load_tally *tally);
void load_print_json(const struct load_plan *plan, const struct load_tally *tally);
