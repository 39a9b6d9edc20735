/* ringpost's simulator: whole nodes, the code that ships, on one thread and on virtual time, over a
 * network with faults. A seed decides every fault and which core runs when, so the same seed and
 * the same calls give the same run. doc/simulator.md has an example.
 *
 * The conventions are those of ringpost.h, except that one thread at a time uses a simulation and
 * all its nodes. Between runs that thread is a plain thread to them. A call of ringpost.h that
 * "Blocks" runs the simulation until it is done, and so does a call marked "Runs" here. Both return
 * -EDEADLK in a callback or a condition. Blocking endpoints and lent cores get -ENOTSUP.
 */
#ifndef RINGPOST_SIM_H
#define RINGPOST_SIM_H

#include "ringpost.h"

RPOST_BEGIN_

struct rpost_sim;

/* The longest duration that any call or option here takes: 1000 hours. */
#define RPOST_SIM_DURATION_MAX RPOST_SECONDS(3600000)

struct rpost_sim_options {
	size_t struct_size;
	uint64_t seed; /* any number */
	/* A wait with no timeout ends with -EDEADLK after this. Default 1 min. */
	uint64_t patience_ns;
};
#define RPOST_SIM_OPTIONS_INIT RPOST_SIZED_(rpost_sim_options)

/* The time starts at 0, and the network is perfect. `options` may be NULL. -EINVAL, -ENOMEM. If the
 * network runs out of memory for datagrams, the process aborts. */
int rpost_sim_open(const struct rpost_sim_options *options, struct rpost_sim **sim,
		   struct rpost_error *error);

/* Kills the nodes that are left, and frees the simulation. NULL is allowed. -EDEADLK. */
int rpost_sim_close(struct rpost_sim *sim);

/* ---- Time ---- */

/* In ns. Each node's own clock runs at the same rate, from an offset that the seed picks. */
uint64_t rpost_sim_now(const struct rpost_sim *sim);

/* Runs for this long. Time in which every core sleeps costs nothing. -EINVAL. */
int rpost_sim_run(struct rpost_sim *sim, uint64_t duration_ns);

/* Runs until `is_done`, which is asked at the start, after each turn of a core, and at the timeout.
 * -ETIMEDOUT. A timeout of 0 or RPOST_FOREVER ends with -EDEADLK after `patience_ns`. -EINVAL. */
int rpost_sim_run_until(struct rpost_sim *sim, bool (*is_done)(void *context), void *context,
			uint64_t timeout_ns);

/* From 0 to `bound` - 1, and 0 for a bound of 0: for choices of your own that the seed replays. */
uint64_t rpost_sim_random(struct rpost_sim *sim, uint64_t bound);

/* ---- Nodes ---- */

/* As rpost_node_open(), on a network card with up to 256 `queues`; 0 means 32. Any numeric address
 * is free to listen on, and any CPU to name. `driver`, `shm`, `memory`, `idle`, `capture` and
 * `stats` have no effect. rpost_node_close() ends the node in good order, while the others run on.
 * -EINVAL, -EADDRINUSE, -ENOMEM, -EDEADLK. */
int rpost_sim_add_node(struct rpost_sim *sim, const struct rpost_node_options *options,
		       uint32_t queues, struct rpost_node **node, struct rpost_error *error);

/* The rest of this section returns -EINVAL for a node that is not this simulation's. */

/* A crash, in no time: nothing more reaches the network, and no more messages are handled. The
 * node is freed with its refs. So that their state can be freed too, its endpoints are aborted, and
 * their last callbacks run. -EDEADLK. */
int rpost_sim_kill(struct rpost_sim *sim, struct rpost_node *node);

/* True in those callbacks, which should then save nothing that a crash would lose. */
bool rpost_sim_is_killing(const struct rpost_sim *sim);

/* Kills `*node`, and stores a new one with its address, options and queues, and no endpoints. If
 * that cannot be opened it stores NULL. Errors are those of the two calls. */
int rpost_sim_restart(struct rpost_sim *sim, struct rpost_node **node, struct rpost_error *error);

#define RPOST_SIM_EVERY_CORE 0U

/* The core takes no turn for this long, while its clock runs on and its queue fills. Cores count
 * from 1: the shared ones, and then the dedicated ones, except that a dedicated one that polls the
 * device is first. A callback may pause its own core, to seem slow. -EINVAL. */
int rpost_sim_pause(struct rpost_sim *sim, struct rpost_node *node, uint32_t core,
		    uint64_t duration_ns);

/* Drops what `from` sends to `to` from now on, or stops doing so. Either may be NULL, for any node.
 * A cut is between addresses, so it outlasts a restart, and only the same pair undoes it. */
int rpost_sim_cut(struct rpost_sim *sim, const struct rpost_node *from, const struct rpost_node *to,
		  bool is_cut);

/* rpost_sim_cut() in both directions. With a NULL, it isolates the other node. */
int rpost_sim_partition(struct rpost_sim *sim, const struct rpost_node *left,
			const struct rpost_node *right, bool is_cut);

/* Undoes every cut, and ends every pause. */
void rpost_sim_heal(struct rpost_sim *sim);

/* ---- Faults ---- */

/* Which of a card's queues a datagram lands on. */
enum rpost_sim_steering {
	RPOST_SIM_STEER_RIGHT,	   /* its core's, or the first if that has none */
	RPOST_SIM_STEER_WRONG,	   /* the one after that */
	RPOST_SIM_STEER_BY_SENDER, /* by a hash of the addresses, as RSS does */
	RPOST_SIM_STEER_NONE,	   /* the first */
};

/* All zero is a perfect network. Probabilities are for each datagram, from 0 to 1. */
struct rpost_sim_faults {
	size_t struct_size;
	double loss;
	double duplication;
	double reordering; /* of being held back, so that later ones overtake */
	double corruption; /* of failing its UDP checksum, so that the receiver drops it */
	/* Of having bits flipped under a checksum that passes. ringpost has none of its own, so
	 * messages may then be wrong, repeated or missing. */
	double damage;
	uint64_t delay_ns;    /* one way */
	uint64_t jitter_ns;   /* up to this much more, which keeps the order */
	uint64_t holdback_ns; /* the longest that one is held back. Default: 4 delays and 100 us */

	/* The switch port in front of each node, which all senders share. 0 is no limit. */
	uint64_t bits_per_second;
	uint32_t buffer_bytes; /* a datagram that does not fit is dropped */
	uint32_t mark_bytes;   /* one that finds more than this waiting gets an ECN mark */
	uint32_t path_mtu;     /* larger IP packets vanish, and nobody is told */

	/* The cards. */
	enum rpost_sim_steering steering;
	uint32_t send_queue; /* how many datagrams a card's queue holds. Default and limit 64 */
	double misalignment; /* of being delivered off an 8-byte boundary */
	double stall;	     /* of a card taking no more for the moment */
};
#define RPOST_SIM_FAULTS_INIT RPOST_SIZED_(rpost_sim_faults)

/* For what is sent from now on. NULL is a perfect network. -EINVAL, and nothing changes. */
int rpost_sim_set_faults(struct rpost_sim *sim, const struct rpost_sim_faults *faults,
			 struct rpost_error *error);

/* What really happened since the simulation opened. */
struct rpost_sim_counters {
	size_t struct_size;
	/* Of every datagram's time, addresses and bytes. A run and its replay have the same. */
	uint64_t digest;
	uint64_t turns;
	uint64_t node_pauses;
	uint64_t core_pauses;
	uint64_t kills; /* restarts included */
	uint64_t restarts;
	uint64_t number_wraps; /* times that a link's packet number passed 2^32 */
	uint64_t offset_wraps; /* datagrams with the last bytes before a stream's offset does */

	/* In datagrams. */
	uint64_t sent;
	uint64_t delivered;
	uint64_t lost;
	uint64_t duplicated;
	uint64_t reordered;   /* delivered after a later one */
	uint64_t partitioned; /* dropped at a cut */
	uint64_t unreachable; /* no node had the address */
	uint64_t overflowed;  /* 4096 were already waiting for the queue */
	uint64_t corrupted;
	uint64_t damaged;
	uint64_t tail_dropped; /* by a switch port */
	uint64_t marked;
	uint64_t over_mtu;
	uint64_t missteered;
	uint64_t misaligned;
	uint64_t stalls;
	uint64_t queue_full; /* had to wait for room in a card's queue */
};
#define RPOST_SIM_COUNTERS_INIT RPOST_SIZED_(rpost_sim_counters)

void rpost_sim_get_counters(const struct rpost_sim *sim, struct rpost_sim_counters *counters);

RPOST_END_

#endif
