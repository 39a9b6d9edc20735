/* A simulated network with virtual time and seeded faults. One thread uses a network and all its
 * devices. The same seed and the same calls give the same run.
 *
 * Unlike a real driver it allocates each datagram, at its exact size, so that AddressSanitizer
 * catches a read past the end or after the next receive(). It aborts if memory runs out. */
#pragma once

#include "driver.h"

#define SIM_NEVER UINT64_MAX
#define SIM_QUEUES_MAX 256
/* How many datagrams may be on their way to one queue or waiting in it. More are dropped. */
#define SIM_PENDING_MAX 4096
#define SIM_SEND_QUEUE_MAX 64

/* What a datagram takes up on a wire besides itself: UDP, IPv4 and Ethernet with its gap. */
#define SIM_WIRE_OVERHEAD 66

struct sim_network;

/* The last hop to a device: a switch port, whose one buffer every sender shares. Zero is no
 * limit. */
struct sim_path {
	uint32_t mtu; /* larger IPv4 packets vanish, and nobody is told */
	uint64_t bits_per_second;
	uint32_t buffer_bytes; /* a datagram that does not fit is dropped */
	uint32_t mark_bytes;   /* one that finds more than this waiting is marked as congested */
};

/* Which of a device's open queues a datagram lands on. */
enum sim_steering {
	SIM_STEER_RIGHT,     /* the one that its core byte names, or else queue 0 */
	SIM_STEER_WRONG,     /* the one after that */
	SIM_STEER_BY_SENDER, /* as a hash of the addresses would */
	SIM_STEER_NONE,	     /* queue 0 */
};

/* All zero is a perfect network with no delay. Probabilities are per datagram, from 0 to 1. */
struct sim_faults {
	double loss;
	double duplication;
	double reordering;   /* of being held back, so that later ones overtake */
	double misalignment; /* of being delivered off an 8-byte boundary */
	double stall;	     /* of a flush stopping before the datagram, which stays queued */
	double corruption;   /* of failing its checksum, so that the receiving queue drops it */
	double damage;	     /* of arriving with up to 3 bits flipped and a checksum that passes */
	uint64_t delay_ns;
	uint64_t jitter_ns; /* up to this much more delay, which keeps each queue's order */
	/* The longest that a datagram or a duplicate is held back. Default: 4 delays and 100 us. */
	uint64_t holdback_ns;
	/* A send queue of this many is flushed, and is full if that stalls. Default and limit:
	 * SIM_SEND_QUEUE_MAX. */
	uint32_t send_queue_max;
	struct sim_path path; /* to each device that has none of its own */
	enum sim_steering steering;
};

/* What really happened, in datagrams unless stated. */
struct sim_counters {
	uint64_t sent; /* left a send queue */
	uint64_t injected;
	uint64_t delivered; /* returned by receive() */
	uint64_t lost;
	uint64_t duplicated;
	uint64_t
		reordered; /* delivered after a later one, not counting duplicates and injections */
	uint64_t misaligned;
	uint64_t partitioned;
	uint64_t filtered;
	uint64_t unreachable; /* no device at the address when it arrived, or closed unread */
	uint64_t overflowed;
	uint64_t oversize; /* for the receiving device */
	uint64_t over_mtu; /* for the path */
	uint64_t corrupted;
	uint64_t damaged;
	uint64_t tail_dropped; /* by a switch port */
	uint64_t marked;
	uint64_t missteered; /* put on another queue than SIM_STEER_RIGHT picks */
	uint64_t stalls;     /* flushes that stopped early */
	uint64_t queue_full; /* reserve() calls that returned NULL */
};

/* Sees each datagram that is sent, before any other fault, and returns true to drop it. It may
 * inject, partition and set faults. */
typedef bool sim_filter_fn(void *context, const struct datagram *datagram,
			   const struct address *to);

/* Sees each datagram that is sent, before the filter does. */
typedef void sim_tap_fn(void *context, const struct datagram *datagram, const struct address *to);

/* Time starts at 0. Close every device before the network. */
struct sim_network *sim_network_open(uint64_t seed);
void sim_network_close(struct sim_network *network);

/* Time never goes back. Queues use this time and ignore the one passed to receive(), so each node
 * may have a clock of its own. */
void sim_network_set_time(struct sim_network *network, uint64_t now_ns);
uint64_t sim_network_time(const struct sim_network *network);

/* When receive() will next have something, on any open queue or on this one. It is in the past if
 * a datagram is waiting, and SIM_NEVER if none is on its way. */
uint64_t sim_network_next_arrival(const struct sim_network *network);
uint64_t sim_queue_next_arrival(const struct queue *queue);

/* Calls `on_due` whenever a datagram for the queue becomes the next to arrive there. */
void sim_queue_watch(struct queue *queue, void (*on_due)(void *context), void *context);

/* These apply to what is sent from now on. `filter` may be NULL. */
void sim_network_set_faults(struct sim_network *network, const struct sim_faults *faults);
void sim_network_set_filter(struct sim_network *network, sim_filter_fn *filter, void *context);
void sim_network_set_tap(struct sim_network *network, sim_tap_fn *tap, void *context);
/* Cuts one direction, or joins it again. NULL is any address. A cut outlasts the devices. */
void sim_network_cut(struct sim_network *network, const struct address *from,
		     const struct address *to, bool cut);
/* Likewise, from and to `address`. */
void sim_network_partition(struct sim_network *network, const struct address *address, bool cut);
/* Undoes every cut. */
void sim_network_heal(struct sim_network *network);

/* Gives the device at `to` a path of its own, for as long as it is open. False if there is none. */
bool sim_network_set_path(struct sim_network *network, const struct address *to,
			  const struct sim_path *path);

/* Copies a datagram from any address, to arrive after `delay_ns`, past the filter and all
 * faults. */
void sim_network_inject(struct sim_network *network, const struct datagram *datagram,
			const struct address *to, uint64_t delay_ns);

/* Lasts as long as the network, and stays current. */
const struct sim_counters *sim_network_counters(const struct sim_network *network);

/* Stands in for the driver's open(). The device offers `queues` queues, none with a descriptor.
 * An IP of 0.0.0.0
 * becomes 10.255.255.1. What is still on its way to an earlier device at the same address arrives
 * at this one. -EADDRINUSE, or -EINVAL for a wrong number of queues. */
int sim_device_open(struct sim_network *network, const struct device_options *options,
		    uint32_t queues, struct device **device);

/* As if its process had died: it receives nothing more, and what it sends vanishes uncounted. */
void sim_device_mute(struct device *device);
