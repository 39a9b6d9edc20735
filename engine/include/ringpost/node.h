/* Nodes: their options, keys and life. */
#ifndef RINGPOST_NODE_H
#define RINGPOST_NODE_H

#include "base.h"

RPOST_BEGIN_

enum rpost_idle {
	RPOST_IDLE_DEFAULT,  /* spin on dedicated cores and on DPDK, otherwise adaptive */
	RPOST_IDLE_SPIN,     /* never sleep */
	RPOST_IDLE_ADAPTIVE, /* spin briefly, then sleep until woken; on DPDK, nap */
};

enum rpost_log_level {
	RPOST_LOG_ERROR,
	RPOST_LOG_WARNING,
	RPOST_LOG_INFO
};

/* A message that was accepted and will never be handled. */
struct rpost_dead_letter {
	const struct rpost_message *message;
	struct rpost_ref recipient; /* borrowed; zeroed if the endpoint is long gone */
	int reason;		    /* a status of struct rpost_result */
};

/* A cluster key: 32 random bytes, and never a password. A node holds one, or a new and an old. */
struct rpost_key {
	uint8_t bytes[32];
};
#define RPOST_KEYS_MAX 2

/* A field's name, less any `_ns`, is also its key for rpost_node_options_set(). doc/settings.md has
 * the limits. */
struct rpost_node_options {
	size_t struct_size;
	void *copies;	       /* private: see rpost_node_options_release() */
	const char *name;      /* default "ringpost" */
	const char *listen;    /* "HOST:PORT"; port 0 picks a free one. Default: accept no peers */
	const char *advertise; /* "HOST:PORT" that peers should dial. Default: the bound one */
	const char *driver;    /* "auto" (default), "socket", "uring" or "dpdk" */
	const char *shm;       /* "auto" (default) or "off" */
	/* "lazy" (default) or "locked", which touches and locks all that the whole process has
	 * mapped or ever maps, and keeps free() from giving memory back. Closing undoes neither. */
	const char *memory;
	const char *cpus; /* such as "0,2-3". Default: one unpinned shared core */
	/* How many of `cpus` run shared cores; the rest wait for dedicated endpoints. Default: all.
	 * With RPOST_NONE, the first dedicated core polls the device, and shared endpoints run on
	 * an unpinned core that sleeps when idle. */
	uint32_t shared_cores;
	enum rpost_idle idle;
	uint32_t mtu;		 /* the largest IP packet to send. Default 1428 */
	uint32_t asks_max;	 /* open asks per core, and futures per node. Default 65536 */
	uint32_t tasks_max;	 /* tasks and timers that wait, per node. Default 1048576 */
	uint32_t peers_max;	 /* default 4096 */
	uint32_t shm_peers_max;	 /* further peers of this host use the network. Default 64 */
	uint64_t message_max;	 /* bytes. Default 16 MiB */
	uint64_t timeout_ns;	 /* of asks, lookups and flushes. Default 10 s */
	uint64_t liveness_ns;	 /* how long a peer may leave pings unanswered. Default 3 s */
	uint64_t linger_ns;	 /* how long closing may drain and flush. Default 5 s */
	const char *dpdk_device; /* a PCI address or a vdev string */
	const char *eal_args;	 /* more EAL arguments, separated by spaces */
	const char *gateway;	 /* dpdk: the router for other subnets */
	uint32_t prefix_length;	 /* dpdk: of the subnet. Default 24 */
	uint32_t vlan;		 /* dpdk: the 802.1Q id, 1 to 4094. Default: untagged */

	/* Hooks run on any of the node's threads, even several at once, and must not block. */
	void *context;
	void (*on_log)(void *context, enum rpost_log_level level, const char *line);
	void (*on_dead_letter)(void *context, const struct rpost_dead_letter *letter);
	/* Once per peering, unless this node's shutdown ended it. Messages sent to the peer and not
	 * yet flushed may be lost. `cause` is a few words, such as "it restarted". */
	void (*on_peer_lost)(void *context, const struct rpost_identity *peer, const char *cause);
	/* dpdk: frames on the port that are not ringpost's. See ringpost_frames.h. */
	void (*on_frame)(void *context, struct rpost_node *node, const struct rpost_frame *frame);

	/* With either, only nodes that share a key can connect, and every packet is encrypted and
	 * authenticated. The node keeps a copy, which it wipes. See doc/security.md. */
	const char *key_file; /* as rpost_key_file_create() writes it, with a line for each key */
	uint32_t key_count;
	const struct rpost_key *keys;

	/* A new pcap file for the node's datagrams, or a folder to make one in. Shared memory
	 * carries none. See doc/capture.md. */
	const char *capture;
	uint64_t capture_max; /* the bytes at which that file is ended. Default 1 GiB */

	/* "on" (default) lets the user's other processes read the counters, or "off". */
	const char *stats;
	/* Callbacks that hold a core for this long are logged. Default 100 ms */
	uint64_t slow_handler_ns;
};
#define RPOST_NODE_OPTIONS_INIT RPOST_SIZED_(rpost_node_options)

/* Starts a node's threads and opens its device. `options` may be NULL. -EINVAL for an option that
 * is wrong in itself; otherwise what the system said, such as -EADDRINUSE or -ENODEV. */
int rpost_node_open(const struct rpost_node_options *options, struct rpost_node **node,
		    struct rpost_error *error);

/* Asks the node to stop: it refuses new endpoints, stops all endpoints together, flushes until
 * `linger_ns` has passed and fails the asks that remain. Idempotent, and safe in a handler. */
void rpost_node_shutdown(struct rpost_node *node);

/* Blocks until someone has asked the node to stop and it has. Returns the first failure of an
 * on_stop, else -ETIMEDOUT if `linger_ns` ran out, else 0. May be called more than once. */
int rpost_node_wait(struct rpost_node *node);

/* Blocks. Shuts the node down, waits, joins its threads and frees it with all its refs, futures
 * and channels. Returns what rpost_node_wait() does. NULL is allowed. */
int rpost_node_close(struct rpost_node *node);

/* Writes a new random key to a new file with mode 0600. -EEXIST, or what the system said. */
int rpost_key_file_create(const char *path, struct rpost_error *error);

/* Replace the keys, from memory or from a file, for handshakes from now on. Peerings that are up go
 * on. On failure nothing changes. -EINVAL, also if the node was opened with no key; -EPERM if any
 * user may write the file; or what the system said. */
int rpost_node_set_keys(struct rpost_node *node, const struct rpost_key keys[], uint32_t count,
			struct rpost_error *error);
int rpost_node_load_keys(struct rpost_node *node, const char *path, struct rpost_error *error);

/* Lasts as long as the node. `address` is "ringpost://HOST:PORT"; add "/NAME" for an endpoint. */
const struct rpost_identity *rpost_node_identity(const struct rpost_node *node);

/* The network driver in use: "socket", "uring" or "dpdk". */
const char *rpost_node_driver(const struct rpost_node *node);

RPOST_END_

#endif
