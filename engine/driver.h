/* What a driver is: something that moves UDP datagrams, and may lose, repeat or reorder them.
 *
 * A node opens one device, and each core that can have one opens a queue on it. Only that core's
 * thread uses the queue. Queue calls never block, lock or allocate, and take time from the caller.
 * tests/drivers/ holds the conformance suite that every driver passes. */
#pragma once

#include <stdatomic.h>

#include "address.h"
#include "ringpost.h"

/* The IPv4 and UDP headers: what an MTU holds besides the datagram. */
#define DATAGRAM_OVERHEAD 28
/* The most that any node sends: a 9000-byte MTU, less the headers. */
#define DATAGRAM_MAX 8972
/* The engine always offers receive() room for this many. */
#define RECEIVE_BURST 32

struct datagram {
	const uint8_t *bytes; /* any alignment, though 8 saves the engine a copy */
	uint32_t size;
	struct address from;
	bool is_congested; /* a router marked it CE. Drivers send every datagram as ECT(0) */
};

struct device_options {
	struct address bind;   /* the IP may be 0.0.0.0 and the port 0 */
	bool listening;	       /* whether the user named `bind` */
	uint32_t datagram_max; /* the largest that will be sent, and that must be received */
	const char *dpdk_device;
	const char *eal_args;
	uint32_t prefix_length;
	uint32_t gateway; /* network order; 0 for none */
	uint32_t vlan;	  /* 0 for none */
	/* For a device that must know before it starts: how many cores may ever ask for a queue,
	 * and how many of those are the first and are shared. 0 means 1. */
	uint32_t queues_wanted;
	uint32_t queues_shared;

	/* Either may be NULL. on_frame() is called within receive(), and may use the queue to send.
	 */
	void *context;
	void (*on_log)(void *context, enum rpost_log_level level, const char *line);
	void (*on_frame)(const struct rpost_frame *frame);
};

/* The head of a driver's own device struct. */
struct device {
	const struct driver *driver;
	struct address bound;  /* with the port that was picked */
	uint32_t datagram_max; /* as asked, or less if the device cannot carry that */
};

enum drop_reason {
	DROP_OVERFLOW, /* it arrived, and found the receive queue full */
	DROP_FOREIGN,  /* it arrived, and was damaged, too large or not a datagram for this node */
	DROP_UNSENT,   /* there was no room, route or neighbour to send it */
	DROP_REASONS
};

/* The head of a driver's own queue struct. */
struct queue {
	/* Readable to poll() when receive() has something, given that its last call returned 0.
	 * -1 if there is no such descriptor, and an idle core must nap and look again. */
	int fd;
	/* Frames discarded in either direction. The queue's thread writes it, and any reads it. */
	_Atomic uint64_t dropped;
	_Atomic uint64_t *drops; /* the engine's counts of those by reason, or NULL */
	struct capture_tap *tap; /* the engine's, while it writes a capture file */
};

/* Where a datagram names the core that it is for. A device with several queues should steer by
 * this byte if it can. The engine forwards whatever lands elsewhere. */
#define DATAGRAM_CORE_OFFSET 2

struct driver {
	const char *name;
	/* Its queues have no descriptor, so a core that mostly sleeps should take none.
	 * open_queue() allows gaps between indexes. */
	bool needs_polling;
	/* May block and allocate. On failure, leaves nothing to close. */
	int (*open)(const struct device_options *options, struct device **device,
		    struct rpost_error *error);
	/* Called on the thread that will use the queue, for index 0, 1, 2... one at a time, while
	 * earlier queues may be running. -ENOSPC if the device has no more; queue 0 always exists.
	 */
	int (*open_queue)(struct device *device, uint32_t index, struct queue **queue,
			  struct rpost_error *error);
	/* Stores up to `room` datagrams and returns how many. Their bytes stay the driver's, and
	 * last until the next receive(), whatever is sent meanwhile. Also runs the driver's own
	 * timers, so it is called on every turn. */
	uint32_t (*receive)(struct queue *queue, struct datagram datagrams[], uint32_t room,
			    uint64_t now_ns);
	/* Space for one datagram of up to `datagram_max` bytes, at any alignment, or NULL while the
	 * queue is full. Without a commit(), the next reserve() takes the space back. */
	uint8_t *(*reserve)(struct queue *queue);
	/* Queues the first `size` reserved bytes, at least one. It may send a burst that is full.
	 */
	void (*commit)(struct queue *queue, const struct address *to, uint32_t size);
	/* Sends what is queued. Returns true if some remains, and flush() should be called again.
	 */
	bool (*flush)(struct queue *queue);
	/* On the queue's thread. */
	void (*close_queue)(struct queue *queue);
	/* After every queue is closed. */
	void (*close)(struct device *device);

	/* NULL unless the driver owns an Ethernet port. Any thread, as the calls of
	 * ringpost_frames.h. `queue` is the calling thread's, or NULL if it has none. */
	int (*send_frame)(struct device *device, struct queue *queue, const void *bytes,
			  size_t size, uint32_t vlan);
	int (*set_membership)(struct device *device, const char *group, const char *source,
			      bool is_member, struct rpost_error *error);
};

static inline void queue_count_drops(struct queue *queue, enum drop_reason reason, uint64_t count)
{
	/* Relaxed: one writer, and readers want only a recent total. */
	uint64_t dropped = atomic_load_explicit(&queue->dropped, memory_order_relaxed);

	atomic_store_explicit(&queue->dropped, dropped + count, memory_order_relaxed);
	if (queue->drops)
		atomic_fetch_add_explicit(&queue->drops[reason], count, memory_order_relaxed);
}

extern const struct driver socket_driver;
extern const struct driver uring_driver;

/* The DPDK module exports one `const struct driver` under this name. */
#define DPDK_DRIVER_SYMBOL "rpost_dpdk_driver"
