/* Snapshots of a node's cores, endpoints and links: of one's own node, or of any that the same user
 * runs. Taking one needs nothing of the node's threads, so it works while they are stuck or
 * stopped, and does not wake them. Each number is read at a slightly different moment.
 *
 * Any thread may make these calls. All that a snapshot gives lasts until it is freed, and its
 * structs may gain fields at their end. Names from another process or a peer may hold any byte but
 * 0, so escape them for where they go. doc/monitoring.md has the rest. */
#ifndef RINGPOST_STATS_H
#define RINGPOST_STATS_H

#include "ringpost.h"

RPOST_BEGIN_

struct rpost_stats;

struct rpost_node_stats {
	struct rpost_identity identity;
	const char *driver;
	const struct rpost_counters *counters;
	uint64_t taken_ns; /* on CLOCK_MONOTONIC, or a simulation's clock */
	uint64_t uptime_ns;
	uint64_t slow_handler_ns;
	size_t core_count;
	size_t endpoint_count;
	size_t link_count;
	int pid;
	bool is_stopped; /* its process is, by a signal or a debugger */
	bool is_partial; /* its limit on file size hides some of its parts from other processes */
};

enum rpost_core_role {
	RPOST_CORE_SHARED,
	RPOST_CORE_DEDICATED,
	RPOST_CORE_VACANT,   /* it waits for a dedicated endpoint */
	RPOST_CORE_ADDED,    /* by rpost_core_open() */
	RPOST_CORE_BLOCKING, /* it serves the blocking endpoints */
};

/* A run is the time from a core's clock read to its next, in which callbacks ran: most often a
 * turn. So it covers a batch of messages, and any time for which the thread was kept off its CPU.
 * Late replies and captured packets are counted only for the node, and are 0 here. */
struct rpost_core_stats {
	const struct rpost_counters *counters;	    /* its share */
	const struct rpost_endpoint_stats *running; /* in a callback now, or NULL */
	uint64_t running_ns;			    /* the run so far, also a hook's; or 0 */
	uint64_t unpolled_ns; /* since its last turn, unless it runs or its own thread sleeps */
	uint64_t busy_ns;     /* in turns that did something; 0 if lent */
	uint64_t longest_run_ns;
	uint32_t index; /* from 0, as in the names of the threads */
	enum rpost_core_role role;
	int cpu; /* -1 unless it is pinned */
	bool is_lent;
	bool is_asleep;
	bool has_queue; /* of the network driver */
};

struct rpost_endpoint_stats {
	const char *name; /* empty for the one that runs the node's tasks */
	uint64_t id;	  /* of this incarnation, within its node */
	uint64_t messages_handled;
	uint64_t dead_letters; /* this and `slow_runs` wrap at 2^32 */
	/* What waits in its inbox and channels, with the message being handled: the bytes, large
	 * messages included; and how full the fullest of those rings is, from 0 to 1. */
	uint64_t waiting_bytes;
	double fullness;
	uint64_t backlog; /* the messages, tasks and notices that wait beside those */
	uint64_t running_ns;
	/* Of runs that were its alone. Those under 10 us are not noted. */
	uint64_t longest_run_ns;
	uint64_t long_runs_ns; /* the sum of those of 100 us or more */
	uint64_t slow_runs;
	uint32_t core_index; /* an endpoint's option `core` counts from 1 instead */
	bool is_blocking;
	bool is_halted; /* not started, paused or restarting, so its messages wait */
};

/* Between one of the node's cores and one of a peer's. */
struct rpost_link_stats {
	const char *peer_name;
	const char *peer_address; /* "HOST:PORT"; empty for one of this host that does not listen */
	const char *path;	  /* "shm", or the network driver's name */
	uint64_t id;
	uint64_t peer_id;
	uint64_t packets_sent;
	uint64_t packets_received;
	uint64_t packets_resent;
	uint64_t bytes_sent; /* with headers and framing */
	uint64_t bytes_received;
	uint64_t waiting_bytes; /* written, and not yet acknowledged or in the peer's ring */
	uint64_t rtt_ns;	/* smoothed; 0 until it is known, and over shared memory */
	uint32_t core_index;
	uint32_t peer_core_index;
};

/* Its time and memory grow with the number of endpoints. -ENOMEM. */
int rpost_stats_take(const struct rpost_node *node, struct rpost_stats **stats);

/* Searches /proc. Gives the first of a list, in order of pid: one for each node that is open in
 * process `pid`, or with 0 in any process that the caller may look into. `name`, unless NULL, keeps
 * the nodes of that name. With none it stores NULL and returns 0. -ESRCH and -EACCES for a `pid`;
 * -EPROTO if the only ones found are of a release that this one cannot read; -ENOMEM. */
int rpost_stats_find(int pid, const char *name, struct rpost_stats **first,
		     struct rpost_error *error);

/* NULL after the last. */
const struct rpost_stats *rpost_stats_next(const struct rpost_stats *stats);

/* Frees the whole list. NULL is allowed. */
void rpost_stats_free(struct rpost_stats *first);

const struct rpost_node_stats *rpost_stats_node(const struct rpost_stats *stats);

/* NULL past the last. Cores are in order of index, and endpoints and links in order of id. */
const struct rpost_core_stats *rpost_stats_core(const struct rpost_stats *stats, size_t index);
const struct rpost_endpoint_stats *rpost_stats_endpoint(const struct rpost_stats *stats,
							size_t index);
const struct rpost_link_stats *rpost_stats_link(const struct rpost_stats *stats, size_t index);

RPOST_END_

#endif
