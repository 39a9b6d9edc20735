/* One look at the nodes, as rows: each part beside what it was at the look before, worst first. */
#pragma once

#include "ringpost_stats.h"

enum section {
	SECTION_NODES,
	SECTION_ENDPOINTS,
	SECTION_CORES,
	SECTION_LINKS,
	SECTION_DRIVERS, /* a row's part is the node's counters, and its `key` 1 for shared memory
			  */
	SECTION_DROPS,	 /* likewise, and its `key` is a place in counter_fields */
	SECTIONS
};

struct watched {
	const struct rpost_stats *stats;
	const struct rpost_node_stats *node;
	const struct rpost_stats *before; /* NULL if this is the first look at it */
	size_t number;			  /* from 1 */
	double seconds;			  /* since that look, or else since it opened */
	uint64_t stuck_ns;
};

struct row {
	const struct watched *watched;
	const void *now;
	const void *before; /* zeros, if the part is new */
	uint64_t key;
	double activity;
	uint32_t trouble;
};

struct rows {
	struct row *at;
	size_t count;
};

struct sample {
	struct watched *nodes;
	size_t node_count;
	struct rows sections[SECTIONS];
};

enum condition {
	CONDITION_FINE,
	CONDITION_HALTED,   /* it is not started, or paused */
	CONDITION_BEHIND,   /* its messages wait, because its core is stuck elsewhere */
	CONDITION_UNPOLLED, /* they wait, because nobody takes its core's turns */
	CONDITION_BLOCKED,  /* a blocking endpoint is long in a callback */
	CONDITION_STUCK,    /* its callback holds a core */
};

/* It points into both lists, of which either may be NULL. False without memory. */
bool sample_make(struct sample *sample, const struct rpost_stats *now,
		 const struct rpost_stats *before);
void sample_free(struct sample *sample);

enum condition endpoint_condition(const struct row *row);

/* The share of the time that its long runs took. */
double endpoint_held(const struct row *row);

/* A counter can step back by one, when a handler holds or refuses its message. */
static inline uint64_t growth(uint64_t now, uint64_t before)
{
	return now > before ? now - before : 0;
}
