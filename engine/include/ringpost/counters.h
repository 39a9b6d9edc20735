/* A node's totals. ringpost_stats.h has them by core, endpoint and link, and for other processes.
 */
#ifndef RINGPOST_COUNTERS_H
#define RINGPOST_COUNTERS_H

#include "base.h"

RPOST_BEGIN_

/* Since the node opened. Shared memory carries no packets, and of their counters it moves only
 * `packets_malformed` and, for handshakes, `packets_unauthentic`. */
struct rpost_counters {
	size_t struct_size;
	uint64_t messages_handled;
	uint64_t late_replies;
	uint64_t slow_runs; /* times that callbacks held a core for `slow_handler_ns` */
	uint64_t sleeps;
	uint64_t peers_connected;
	uint64_t peers_lost;

	uint64_t dead_letters;		   /* the sum of the next five */
	uint64_t dead_letters_expired;	   /* -ETIMEDOUT */
	uint64_t dead_letters_no_endpoint; /* -ENOENT, -ENXIO, -ESHUTDOWN */
	uint64_t dead_letters_peer_lost;   /* -ECONNRESET */
	uint64_t dead_letters_fenced;	   /* -ENOKEY, -EKEYREJECTED, -EACCES */
	uint64_t dead_letters_other;

	uint64_t packets_sent;
	uint64_t packets_received;
	uint64_t packets_resent;    /* probes included */
	uint64_t packets_forwarded; /* arrived on one core's queue for another core */

	/* Dropped by the protocol. */
	uint64_t packets_malformed;   /* not ringpost's format, or impossible values */
	uint64_t packets_unknown;     /* for a peering or a core that the node lacks */
	uint64_t packets_unauthentic; /* forged, damaged, under another key or none, or a reset */
	uint64_t packets_replayed;    /* with a key: seen before, or too old to tell */

	/* Dropped on their way. */
	uint64_t packets_dropped;    /* the sum of the next five */
	uint64_t packets_overflowed; /* the driver's receive queue was full */
	uint64_t packets_foreign;    /* the driver found them damaged, too large or another's */
	uint64_t packets_unsent;     /* the driver had no room, route or neighbour */
	uint64_t packets_core_full;  /* another core's queue was full */
	uint64_t packets_stale;	     /* delayed for too long to be placed in their link */

	uint64_t shm_peers_connected; /* they count in `peers_connected` too */
	uint64_t shm_bytes_sent;      /* with their framing */
	uint64_t shm_bytes_received;

	/* With the setting `capture`: datagrams in its file, and those that could not be. */
	uint64_t packets_captured;
	uint64_t packets_uncaptured;
};
#define RPOST_COUNTERS_INIT RPOST_SIZED_(rpost_counters)

/* Takes no lock and allocates nothing, so a handler may call it. */
void rpost_node_counters(const struct rpost_node *node, struct rpost_counters *counters);

RPOST_END_

#endif
