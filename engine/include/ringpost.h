/* ringpost: named endpoints with lock-free inboxes, reached by one API on the same core, another
 * core, another process or another machine.
 *
 * Unless a call says otherwise:
 *  - it returns 0 or a negative errno;
 *  - any thread may make it, and it does not block;
 *  - it copies the bytes that it is given, which stay the caller's on success and on failure;
 *  - a timeout of 0 means the node's default, and RPOST_FOREVER means none;
 *  - an `error` argument may be NULL, and is written only on failure.
 *
 * A call marked "Blocks" is for plain threads, lent threads between polls, and blocking
 * endpoints. In a core's callback it returns -EDEADLK.
 *
 * Refs, futures, tokens and channels may be used until their node's rpost_node_close()
 * begins. A node is unusable in the child after fork().
 */
#ifndef RINGPOST_H
#define RINGPOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#define RPOST_SIZED(type)                     \
	[] {                                  \
		struct type value_ = {};      \
		value_.size = sizeof(value_); \
		return value_;                \
	}()
#else
#define RPOST_SIZED(type) ((struct type){ .size = sizeof(struct type) })
#endif

#pragma GCC visibility push(default)

/* For the calls that are made once a message: they skip the shared library's jump table. */
#if __has_attribute(noplt)
#define RPOST_HOT __attribute__((noplt))
#else
#define RPOST_HOT
#endif

/* This header's version. A program runs with any library of the same major and no lower minor. */
#define RPOST_VERSION_MAJOR 1
#define RPOST_VERSION_MINOR 0
#define RPOST_VERSION_PATCH 0
#define RPOST_VERSION_OF(major, minor, patch) (1000000U * (major) + 1000U * (minor) + (patch))
#define RPOST_VERSION \
	RPOST_VERSION_OF(RPOST_VERSION_MAJOR, RPOST_VERSION_MINOR, RPOST_VERSION_PATCH)

/* The RPOST_VERSION of the library that is running. */
uint32_t rpost_version(void);

#define RPOST_MICROSECONDS(count) (UINT64_C(1000) * (count))
#define RPOST_MILLISECONDS(count) (UINT64_C(1000000) * (count))
#define RPOST_SECONDS(count) (UINT64_C(1000000000) * (count))
#define RPOST_FOREVER UINT64_MAX

/* In an option where 0 is the default, asks for none. */
#define RPOST_NONE UINT32_MAX

/* The longest endpoint name and node name, in bytes. */
#define RPOST_NAME_MAX 255
#define RPOST_NODE_NAME_MAX 63
#define RPOST_INTERFACE_MAX 63
/* Room for any node's "ringpost://HOST:PORT" and its terminator. */
#define RPOST_NODE_ADDRESS_SIZE 288
/* The longest text that a failed ask carries. A longer one is cut. */
#define RPOST_TEXT_MAX 1023

struct rpost_node;
struct rpost_endpoint;
struct rpost_future;
struct rpost_channel;
struct rpost_core;
struct rpost_frame;

/* Why a call failed: the cause and the remedy, as one printable line. */
struct rpost_error {
	char text[RPOST_TEXT_MAX + 1];
};

/* Names one incarnation of an endpoint. Copy it freely; its fields are private. A zeroed ref names
 * nothing. A ref to another node's endpoint holds an outbox until rpost_release(). */
struct rpost_ref {
	void *mailbox;
	uint64_t id;
};

/* A fencing token. All zero is none. */
struct rpost_fence {
	uint64_t high;
	uint64_t low;
};

/* A ref, and the token that messages through it carry. To re-fence it, assign `fence`. */
struct rpost_fenced_ref {
	struct rpost_ref ref;
	struct rpost_fence fence;
};

/* What an endpoint serves, for lookups to check. The name is 1 to RPOST_INTERFACE_MAX bytes. */
struct rpost_interface {
	const char *name;
	uint32_t version;
};

/* A message in a handler. It and its bytes last until the handler returns. */
struct rpost_message {
	const void *data; /* 8-byte aligned, and not NULL even when empty */
	size_t size;
	uint32_t type;
	bool is_ask;
};

/* How an ask, a lookup or a flush ended. `status` is one of:
 *
 *	0		a reply
 *	-EREMOTEIO	the handler failed the ask, with `code` and `text`
 *	-ENOMSG		the handler returned without answering
 *	-ETIMEDOUT	no answer in time, or the message expired or was held past its deadline
 *	-ECANCELED	the future was cancelled, or the asking endpoint stopped
 *	-ENOENT		no such endpoint, or it stopped first
 *	-ENXIO		the endpoint is not started, and refuses messages until it is
 *	-ENOKEY		the endpoint is fenced, and its token is unset
 *	-EKEYREJECTED	the endpoint is fenced, and has another token
 *	-EACCES		the endpoint is fenced, and the message carried no token
 *	-EPROTOTYPE	the endpoint serves another interface or version (lookups only)
 *	-ECONNRESET	the peer was lost
 *	-ECONNREFUSED	the peer refused a connection (lookups only)
 *	-ESHUTDOWN	the node is closing
 *	-EMSGSIZE	the reply is over the size limit
 *	-ENOMEM		a node ran out of memory
 */
struct rpost_result {
	int status;
	int code;
	bool may_have_run; /* on failure, false promises that handlers at most held or forwarded it
			    */
	const char *text;  /* on failure, the cause; never NULL. It may come from a peer */
	const void *data;  /* the reply, 8-byte aligned */
	size_t size;
	struct rpost_ref ref; /* what a lookup found, which is the caller's to release */
};

/* Runs in the serial context of the endpoint that asked. `result` lasts until it returns. */
typedef void rpost_result_fn(struct rpost_endpoint *self, const struct rpost_result *result,
			     void *context);

/* ---- Nodes ---- */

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

/* A node's identity. `id` is random, and new each time that the node opens. */
struct rpost_identity {
	uint64_t id;
	char name[RPOST_NODE_NAME_MAX + 1];
	char address[RPOST_NODE_ADDRESS_SIZE]; /* empty if the node does not listen */
};

/* Each field's name is also its key for rpost_node_options_set(). doc/settings.md has the limits.
 */
/* A cluster key: 32 random bytes, and never a password. A node holds one, or a new and an old. */
struct rpost_key {
	uint8_t bytes[32];
};
#define RPOST_KEYS_MAX 2

struct rpost_node_options {
	size_t size;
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
	uint64_t timeout;	 /* of asks, lookups and flushes, in ns. Default 10 s */
	uint64_t liveness;	 /* ns for which a peer may leave pings unanswered. Default 3 s */
	uint64_t linger;	 /* how long closing may drain and flush, in ns. Default 5 s */
	const char *dpdk_device; /* a PCI address or a vdev string */
	const char *eal_args;	 /* more EAL arguments, separated by spaces */
	const char *gateway;	 /* dpdk: the router for other subnets */
	uint32_t prefix_length;	 /* dpdk: of the subnet. Default 24 */
	uint32_t vlan;		 /* dpdk: the 802.1Q id, 1 to 4094. Default: untagged */

	/* Hooks run on any of the node's threads, perhaps on several at once, and must not block.
	 */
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
};
#define RPOST_NODE_OPTIONS_INIT RPOST_SIZED(rpost_node_options)

/* Sets one option from text, such as ("liveness", "500ms") or ("message_max", "64MiB"). "0" means
 * none where that is allowed. A string option keeps `value` itself, which must last until
 * rpost_node_open() returns. -EINVAL. */
int rpost_node_options_set(struct rpost_node_options *options, const char *key, const char *value,
			   struct rpost_error *error);

/* Parse "250us", "1.5s" (ns, us, ms, s, min) and "4096", "16MiB" (B, KiB, MiB, GiB). -EINVAL. */
int rpost_parse_duration(const char *text, uint64_t *duration_ns, struct rpost_error *error);
int rpost_parse_size(const char *text, uint64_t *bytes, struct rpost_error *error);

/* Starts a node's threads and opens its device. `options` may be NULL. -EINVAL for an option that
 * is wrong in itself; otherwise what the system said, such as -EADDRINUSE or -ENODEV. */
int rpost_node_open(const struct rpost_node_options *options, struct rpost_node **node,
		    struct rpost_error *error);

/* Asks the node to stop: it refuses new endpoints, closes all endpoints together, flushes until
 * `linger` has passed and fails the asks that remain. Idempotent, and safe in a handler. */
void rpost_node_shutdown(struct rpost_node *node);

/* Blocks until someone has asked the node to stop and it has. Returns the first failure of an
 * on_stop, else -ETIMEDOUT if `linger` ran out, else 0. May be called more than once. */
int rpost_node_wait(struct rpost_node *node);

/* Blocks. Shuts the node down, waits, joins its threads and frees it with all its refs, futures
 * and channels. Returns what rpost_node_wait() does. NULL is allowed. */
int rpost_node_close(struct rpost_node *node);

/* Writes a new random key to a new file with mode 0600. -EEXIST, or what the system said. */
int rpost_key_file_create(const char *path, struct rpost_error *error);

/* Any thread; the second reads a file. They replace the keys for handshakes from now on, and
 * peerings that are up go on. On failure nothing changes. -EINVAL, also if the node was opened with
 * no key; -EPERM if any user may write the file; or what the system said. */
int rpost_node_set_keys(struct rpost_node *node, const struct rpost_key keys[], uint32_t count,
			struct rpost_error *error);
int rpost_node_load_keys(struct rpost_node *node, const char *path, struct rpost_error *error);

/* Lasts as long as the node. `address` is "ringpost://HOST:PORT"; add "/NAME" for an endpoint. */
const struct rpost_identity *rpost_node_identity(const struct rpost_node *node);

/* The network driver in use: "socket", "uring" or "dpdk". */
const char *rpost_node_driver(const struct rpost_node *node);

/* Totals since the node opened. */
struct rpost_counters {
	size_t size;
	uint64_t messages_handled;
	uint64_t dead_letters;
	uint64_t late_replies;
	uint64_t packets_sent;
	uint64_t packets_received;
	uint64_t packets_resent;    /* probes included */
	uint64_t packets_malformed; /* dropped: not ringpost's format, or impossible values */
	uint64_t packets_unknown;   /* dropped: for a peering or a core that the node lacks */
	uint64_t packets_forwarded; /* arrived on one core's queue for another core */
	uint64_t packets_dropped;   /* by the driver or between cores: no room, foreign, corrupt */
	uint64_t peers_connected;
	uint64_t peers_lost;
	uint64_t sleeps;
	/* Shared memory carries no packets. Of their counters it moves only `packets_malformed`. */
	uint64_t shm_peers_connected; /* they count in `peers_connected` too */
	uint64_t shm_bytes_sent;      /* with their framing */
	uint64_t shm_bytes_received;
	/* Packets, and handshakes over shared memory, that a cluster key keeps out. */
	uint64_t packets_unauthentic; /* forged, damaged, under another key or none, or a reset */
	uint64_t packets_replayed; /* seen before, or too old to tell; networks repeat some too */
	/* With the setting `capture`: datagrams in its file, and those that could not be. */
	uint64_t packets_captured;
	uint64_t packets_uncaptured;
};
#define RPOST_COUNTERS_INIT RPOST_SIZED(rpost_counters)

void rpost_node_counters(const struct rpost_node *node, struct rpost_counters *counters);

/* ---- The application's thread as a core ----
 *
 * A lent thread polls, and its core's callbacks run inside that call. Between polls it is a plain
 * thread, except that a call which blocks runs all of the thread's cores while it waits. Only that
 * thread may use the core: others get -EPERM. doc/embedding.md has the rest. */

/* As rpost_node_open(), but the calling thread is the first shared core. So by default the node
 * has no thread of its own. The thread's affinity is left alone. -EDEADLK in a callback. */
int rpost_node_open_lent(const struct rpost_node_options *options, struct rpost_node **node,
			 struct rpost_core **core, struct rpost_error *error);

/* Lends the calling thread as one more core, which gets only the endpoints that name it. -EEXIST if
 * it is a core of this node already; -EBUSY at 64 nodes a thread or 256 cores a node; -ESHUTDOWN;
 * -EDEADLK in a callback. */
int rpost_core_open(struct rpost_node *node, struct rpost_core **core, struct rpost_error *error);

/* Any thread. What to give as an endpoint's `core`, to place it there. */
uint32_t rpost_core_number(const struct rpost_core *core);

/* Does a bounded amount of work, and never waits. Returns 1 if it did any and 0 if not; -EDEADLK in
 * a callback; -ESHUTDOWN once the node has stopped, and then close the core or the node. */
RPOST_HOT int rpost_core_poll(struct rpost_core *core);

/* A descriptor for epoll, poll or an event library, level- or edge-triggered. Poll the core once
 * each time that it is readable; that covers messages, timers and work left over. Never read or
 * close it, and stop watching it before the core is closed. From this call on, each poll makes a
 * few system calls to keep it right. */
int rpost_core_fd(struct rpost_core *core);

/* A poll that leaves the descriptor readable, and so has no such cost: for spinning a while before
 * waiting. Call rpost_core_poll() before the wait. */
RPOST_HOT int rpost_core_spin(struct rpost_core *core);

/* When the core next needs a poll even if nothing arrives, in ns of CLOCK_MONOTONIC: 0 for now, or
 * RPOST_FOREVER. The descriptor turns readable then by itself. */
uint64_t rpost_core_deadline(const struct rpost_core *core);

/* Takes the thread back. Unless the node has stopped, a thread of its own takes the core over, with
 * its endpoints. rpost_node_close() on the lent thread does this too, as does the thread's end; on
 * another thread it waits for this. NULL is allowed. -EDEADLK in a callback, or -EAGAIN if no
 * thread can be started; the core is then still lent. */
int rpost_core_close(struct rpost_core *core, struct rpost_error *error);

/* ---- Endpoints ---- */

enum rpost_placement {
	RPOST_SHARED,	 /* on one of the node's shared cores, for life */
	RPOST_DEDICATED, /* on a CPU that no other thread of the node uses */
	RPOST_BLOCKING,	 /* on `threads` threads of its own, where callbacks may block */
};

/* A negative result is a failure: it fails an unanswered ask with that number as its code, and goes
 * to on_error and then to the endpoint's supervisor. */
typedef int rpost_handler_fn(struct rpost_endpoint *self, const struct rpost_message *message);

enum rpost_directive {
	RPOST_RESUME,	/* the child goes on */
	RPOST_RESTART,	/* see on_restart */
	RPOST_STOP,	/* the child is aborted, and terminates with the failure */
	RPOST_ESCALATE, /* as RPOST_STOP, and the parent fails too. One with no parent then stops */
};

/* What becomes of an endpoint's children when a handler or a task of theirs fails. */
struct rpost_supervision {
	enum rpost_directive directive;
	/* If set, chooses instead. It runs on the child's thread, so it gets no state. */
	enum rpost_directive (*decide)(int failure);
	uint32_t restarts_max; /* within `window`; one more stops the child. Default 10, limit 1024
				*/
	uint64_t window;       /* in ns. Default 1 min */
};

enum rpost_peer_change {
	RPOST_PEER_CONNECTED,
	RPOST_PEER_ERROR, /* it went silent, got stuck or broke the protocol. LOST follows */
	RPOST_PEER_LOST,  /* after the messages that came from it */
};

struct rpost_peer_event {
	enum rpost_peer_change change;
	struct rpost_identity peer;
	const char *cause; /* a few words; empty for RPOST_PEER_CONNECTED */
};

/* Callbacks are optional. They run one at a time, which is the endpoint's serial context, and must
 * not block, unless `placement` says otherwise. */
struct rpost_endpoint_options {
	size_t size;
	void *state;
	/* Runs first. A negative result ends the endpoint with that cause, and with no on_stop. */
	int (*on_start)(struct rpost_endpoint *self);
	rpost_handler_fn *on_message;
	/* Follows an -EAGAIN or -ENOTCONN from `ref` or a channel to it, once a send would get
	 * something else. */
	void (*on_writable)(struct rpost_endpoint *self, struct rpost_ref ref);
	/* Runs once, after the children have terminated. Its result is the termination's. Unless
	 * the endpoint serves while stopping, its name is free and its open asks are cancelled by
	 * then. It may tell; after rpost_stop_later() it may do anything. */
	int (*on_stop)(struct rpost_endpoint *self);
	enum rpost_placement placement;
	uint32_t core;	      /* shared: which core, counting from 1. Default: the least loaded */
	uint32_t inbox_bytes; /* 256 B to 1 GiB, rounded up to a power of two. Default 64 KiB */
	/* Blocking: up to 1024; default 1. With more, that many callbacks run at once and in no
	 * promised order, but on_start, on_restart, on_stop and on_destroy run alone. */
	uint32_t threads;
	bool local_only; /* other nodes can neither look it up nor send to it */
	bool fenced;	 /* see rpost_set_fence() */

	/* Where Spark and Flink differ. rpost_preset_spark() and rpost_preset_flink() set them. */
	bool explicit_start;	   /* it waits for rpost_start() */
	bool refuse_until_started; /* and while paused: -ENXIO, instead of holding messages */
	bool survive_failed_start; /* on_error hears of a failed on_start, and it serves on */
	bool serve_while_stopping; /* from the close request until the stop completes */

	/* `message` is NULL if what failed was on_start, a task or a child. */
	void (*on_error)(struct rpost_endpoint *self, int failure,
			 const struct rpost_message *message);
	/* A restart keeps the ref, the inbox, the state, the token and the watches. It closes the
	 * children, cancels asks and timers, undoes rpost_become(), and then calls this and
	 * on_start. The message that failed is not tried again. */
	void (*on_restart)(struct rpost_endpoint *self, int failure);
	/* Always the last callback of an endpoint that was registered, even if it never started. */
	void (*on_destroy)(void *state);
	/* See rpost_watch(). `reason` is 0 if the endpoint ended, and -ECONNRESET if its node was
	 * lost, which is no proof that it did. -ENOBUFS if its node takes no more watches. */
	void (*on_terminated)(struct rpost_endpoint *self, struct rpost_ref ref, int reason);
	/* Each change once per peering, in line with messages. The node's shutdown raises none. */
	void (*on_peer)(struct rpost_endpoint *self, const struct rpost_peer_event *event);
	struct rpost_supervision supervision;

	/* Gateways set these; see ringpost_gateway.h. Both must last as long as the endpoint. */
	const struct rpost_interface *interface;
	const void *methods;
};
#define RPOST_ENDPOINT_OPTIONS_INIT RPOST_SIZED(rpost_endpoint_options)

/* Spark: starts itself, holds messages meanwhile, survives a failed start, refuses once closed.
 * Flink: the opposite of each. */
void rpost_preset_spark(struct rpost_endpoint_options *options);
void rpost_preset_flink(struct rpost_endpoint_options *options);

/* Registers an endpoint. A name is 1 to 255 bytes of UTF-8 with no control characters.
 * `ref` may be NULL. May take a lock, and a dedicated endpoint may start a thread.
 * -EINVAL, -EEXIST, -ESHUTDOWN, -ENOMEM, or -EBUSY when no CPU is free for a dedicated one. */
int rpost_spawn(struct rpost_node *node, const char *name,
		const struct rpost_endpoint_options *options, struct rpost_ref *ref,
		struct rpost_error *error);

/* In the parent's callbacks. As rpost_spawn(), under the name "PARENT/NAME". -ESHUTDOWN also once
 * the parent has begun to stop. */
int rpost_spawn_child(struct rpost_endpoint *parent, const char *name,
		      const struct rpost_endpoint_options *options, struct rpost_ref *ref,
		      struct rpost_error *error);

/* Commands to a local endpoint. They need no room in its inbox, may take a lock, and do nothing if
 * repeated or after its end. -EINVAL for any other ref. */

/* Starts an endpoint that waits for it, or one that is paused, whose on_start does not run again.
 * What is sent after this call is accepted. */
int rpost_start(struct rpost_ref ref);

/* After the running handler, messages, tasks, timers and notices wait for rpost_start(). Results
 * of the endpoint's own asks, and writable notices, still arrive. */
int rpost_pause(struct rpost_ref ref);

/* Stops the endpoint once it has handled what it had accepted, paused or not. If it never started,
 * that becomes dead letters and only on_destroy runs. */
int rpost_close(struct rpost_ref ref);

/* As rpost_close(), but what waits becomes dead letters, the children are aborted too, and a stop
 * that was to finish later ends now, with -ECANCELED. */
int rpost_abort(struct rpost_ref ref);

/* In on_stop, which then returns 0: the stop completes at rpost_finish_stop(). Until then tasks,
 * timers, notices and results still run. -EINVAL elsewhere. */
int rpost_stop_later(struct rpost_endpoint *self);

/* A command. `status`, 0 or negative, is the termination's result. A running handler finishes
 * first; what still waits becomes dead letters. -EINVAL unless the stop was put off. */
int rpost_finish_stop(struct rpost_ref ref, int status);

/* A future that ends when the local endpoint has terminated: its name is free, and on_destroy has
 * run. A failure is -EREMOTEIO, with the cause as `code`. The node remembers its last 1024
 * terminations; for an older one the status is -ENOENT. */
int rpost_termination(struct rpost_ref ref, uint64_t timeout_ns, struct rpost_future **future);

/* Whether a local endpoint is past its on_start, not paused, and not yet at its on_stop. */
bool rpost_is_running(struct rpost_ref ref);

/* Whether the caller is in one of this endpoint's callbacks. */
bool rpost_is_current(struct rpost_ref ref);

/* The rest of this section is for the endpoint's own callbacks. */
void *rpost_state(const struct rpost_endpoint *self);
const void *rpost_methods(const struct rpost_endpoint *self);
const struct rpost_interface *rpost_interface_of(const struct rpost_endpoint *self); /* or NULL */
const char *rpost_name(const struct rpost_endpoint *self);
struct rpost_node *rpost_node_of(const struct rpost_endpoint *self);

/* What a fenced endpoint sends to this ref with no token carries its token of that moment. */
struct rpost_ref rpost_self(const struct rpost_endpoint *self);

/* Zeroed if it has none. */
struct rpost_ref rpost_parent(const struct rpost_endpoint *self);

/* Later messages go to `handler`, until rpost_unbecome() brings back the one before. -ENOSPC
 * beyond 64 deep, and -ENOENT with none to go back to. */
int rpost_become(struct rpost_endpoint *self, rpost_handler_fn *handler);
int rpost_unbecome(struct rpost_endpoint *self);

/* Replaces the current handler instead, so a state machine can change state for ever. */
int rpost_switch(struct rpost_endpoint *self, rpost_handler_fn *handler);

/* A fenced endpoint runs a message or a task only if its token equals the endpoint's when it is
 * taken from the inbox. Otherwise it is a dead letter, and an ask fails. The token starts unset,
 * and a zeroed one unsets it. -EINVAL if the endpoint is not fenced, -EPERM from outside it. */
int rpost_set_fence(struct rpost_endpoint *self, struct rpost_fence fence);
struct rpost_fence rpost_get_fence(const struct rpost_endpoint *self);

/* on_terminated runs once for `ref`, also if it has ended already, and after that endpoint's
 * earlier messages to this one. Watching twice is watching once. A watch of a remote ref keeps that
 * retained, and a core may have half of `asks_max` such watches (-ENOBUFS). -EINVAL for a by-name
 * ref. */
int rpost_watch(struct rpost_endpoint *self, struct rpost_ref ref);

/* After this no notice comes, even one that was on its way. -ENOENT if `ref` is not watched. */
int rpost_unwatch(struct rpost_endpoint *self, struct rpost_ref ref);

/* ---- Tasks and timers ---- */

/* A function to run in a local endpoint's serial context, in line with its messages. */
struct rpost_task {
	size_t size;
	int (*run)(struct rpost_endpoint *self, void *context); /* a negative result is a failure */
	void *context;
	/* Runs once, in the endpoint's context, when the task will not run again for any reason.
	 * Not if it was refused. */
	void (*release)(void *context);
	uint64_t delay;	 /* in ns, from the call. It never runs earlier */
	uint64_t period; /* in ns, from when a run was due to the next. Runs missed are skipped */
	/* For a fenced endpoint. Default: its token at the call. A task that fails the check ends.
	 */
	struct rpost_fence fence;
	bool unfenced; /* skip the check, which is how a new token is installed */
};
#define RPOST_TASK_INIT RPOST_SIZED(rpost_task)

/* Names a task until it has ended. Its fields are private, and a zeroed one names none. */
struct rpost_timer {
	void *slot;
	uint64_t id;
};

/* A task needs no room in the inbox, is kept until the endpoint starts, and never runs once it has
 * stopped. `timer` may be NULL. May take a lock. -ENOENT once the endpoint refuses messages for
 * good, unless it schedules for itself; -ENOBUFS at `tasks_max`; -EINVAL; -ENOMEM. */
int rpost_schedule(struct rpost_ref ref, const struct rpost_task *task, struct rpost_timer *timer);

/* rpost_schedule() with nothing but a function. */
int rpost_run(struct rpost_ref ref, int (*run)(struct rpost_endpoint *self, void *context),
	      void *context);

/* Runs a task once, and ends in a future: status 0 with what it returned as `code`, -EREMOTEIO
 * with a negative one, or why it did not run. It does not start once the future has ended. */
int rpost_call(struct rpost_ref ref, const struct rpost_task *task, uint64_t timeout_ns,
	       struct rpost_future **future);

/* After 0 the task does not start again. -EINPROGRESS is the same, except that another thread is
 * running it now. -EALREADY if it has ended or was cancelled. May take a lock. */
int rpost_cancel(struct rpost_timer timer);

/* As rpost_schedule(), on a nameless shared endpoint of the node's own. */
int rpost_node_schedule(struct rpost_node *node, const struct rpost_task *task,
			struct rpost_timer *timer);

/* ---- Finding endpoints ---- */

/* Keep trying until the timeout while the node or the name is not there yet. */
#define RPOST_LOOKUP_WAIT 1U

/* Blocks. `address` is "ringpost://HOST:PORT/NAME", or a bare NAME on this node. -EINVAL for a
 * wrong address, -EHOSTUNREACH for an unknown host, or a status of struct rpost_result. */
int rpost_connect(struct rpost_node *node, const char *address, uint32_t flags, uint64_t timeout_ns,
		  struct rpost_ref *ref, struct rpost_error *error);

/* As rpost_connect(), from an endpoint's callback, where HOST must be numeric. The ref's outbox is
 * on that endpoint's core, so its messages reach the wire with no hop. -EPERM elsewhere. */
int rpost_lookup(const char *address, uint32_t flags, uint64_t timeout_ns,
		 rpost_result_fn *on_result, void *context, struct rpost_error *error);

/* As rpost_connect(), ending in a future. It blocks only to resolve a host name. */
int rpost_lookup_future(struct rpost_node *node, const char *address, uint32_t flags,
			uint64_t timeout_ns, struct rpost_future **future,
			struct rpost_error *error);

/* The three lookups again, which also fail with -EPROTOTYPE, naming both sides, unless the endpoint
 * serves this interface in this version. */
int rpost_connect_as(struct rpost_node *node, const char *address,
		     const struct rpost_interface *interface, uint32_t flags, uint64_t timeout_ns,
		     struct rpost_ref *ref, struct rpost_error *error);
int rpost_lookup_as(const char *address, const struct rpost_interface *interface, uint32_t flags,
		    uint64_t timeout_ns, rpost_result_fn *on_result, void *context,
		    struct rpost_error *error);
int rpost_lookup_future_as(struct rpost_node *node, const char *address,
			   const struct rpost_interface *interface, uint32_t flags,
			   uint64_t timeout_ns, struct rpost_future **future,
			   struct rpost_error *error);

/* A ref to whoever has the name now, and serves `interface` unless that is NULL. While nobody is
 * known to, sends and flushes get -ENOTCONN and it looks again, with back-off; a writable notice
 * follows, and the waiting calls wait. It takes no channel, watch or command, and cannot be packed.
 * Release it. It blocks only to resolve a host name, which a core cannot. */
int rpost_by_name(struct rpost_node *node, const char *address,
		  const struct rpost_interface *interface, struct rpost_ref *ref,
		  struct rpost_error *error);

/* A ref as bytes, to put in a message. It means the same on every node. */
struct rpost_packed_ref {
	uint64_t words[5];
};

/* May take a lock. -ENOENT for a zeroed or released ref, -EINVAL for a by-name one. */
int rpost_ref_pack(struct rpost_ref ref, struct rpost_packed_ref *packed);

/* The ref can be used at once; release it. If the node has no peering with the endpoint's, it
 * dials, and what is sent waits in the outbox. If that node is not found within the liveness time,
 * that is as if the peer were lost. May take a lock. -EINVAL, -ENOBUFS at `peers_max`, -ESHUTDOWN.
 */
int rpost_ref_unpack(struct rpost_node *node, const struct rpost_packed_ref *packed,
		     struct rpost_ref *ref);

/* The same as text, "ringpost://HOST:PORT#NODE-ENDPOINT-CHECK". A by-name ref prints as its
 * address, and an address parses as a by-name ref. */
#define RPOST_REF_TEXT_SIZE (RPOST_NODE_ADDRESS_SIZE + RPOST_NAME_MAX + 1)
int rpost_ref_print(struct rpost_ref ref, char text[RPOST_REF_TEXT_SIZE]);
int rpost_ref_parse(struct rpost_node *node, const char *text, struct rpost_ref *ref,
		    struct rpost_error *error);

/* Each ref that a call of this section or rpost_sender() gives is released once, and once more for
 * each rpost_retain(). What its outbox has
 * accepted is still sent. For local and zeroed refs both calls do nothing. May take a lock. */
void rpost_retain(struct rpost_ref ref);
void rpost_release(struct rpost_ref ref);

/* Whether two refs name the same incarnation of an endpoint. */
bool rpost_ref_equal(struct rpost_ref left, struct rpost_ref right);

/* The `id` of the node that `ref` leads to, or 0 if it leads nowhere now. May take a lock. */
uint64_t rpost_ref_node(struct rpost_ref ref);

/* What carries messages to `ref`: "local", "shm", the network driver's name, or "none" if it has
 * nobody to send to yet or any more. May take a lock. */
const char *rpost_ref_path(struct rpost_ref ref);

/* ---- Sending ----
 *
 * A send that returns 0 was accepted. Otherwise nothing was sent, and no callback follows:
 *
 *	-EAGAIN		no room. An endpoint gets on_writable; a thread can rpost_wait_writable()
 *	-ENOENT		the endpoint is closed or gone, or the ref is zeroed or released
 *	-ECONNRESET	the ref's peer was lost; look the endpoint up again
 *	-ENOTCONN	a by-name ref has nobody to send to yet. A notice follows, as for -EAGAIN
 *	-ENXIO		a local endpoint is not started, and refuses messages until it is
 *	-ESHUTDOWN	the node, or the endpoint that asks, is stopping
 *	-EMSGSIZE	over `message_max`, this node's or the peer's
 *	-ENOMEM
 *
 * In an endpoint's callback, that endpoint is the sender. If the ref came from another node in this
 * process, the send is as from a plain thread: it has no sender and gets no writable notice. */

RPOST_HOT int rpost_tell(struct rpost_ref to, uint32_t type, const void *data, size_t size);

/* Blocks while there is no room. -ETIMEDOUT. */
int rpost_tell_wait(struct rpost_ref to, uint32_t type, const void *data, size_t size,
		    uint64_t timeout_ns);

/* Blocks until `to` has room for a message of `size` bytes, or has ended. -ETIMEDOUT. */
int rpost_wait_writable(struct rpost_ref to, size_t size, uint64_t timeout_ns);

/* From an endpoint's callback: `on_result` runs exactly once, later. -EPERM elsewhere, and -EXDEV
 * if `to` came from another node in this process. A core with `asks_max` open asks has no room. */
RPOST_HOT int rpost_ask(struct rpost_ref to, uint32_t type, const void *data, size_t size,
			uint64_t timeout_ns, rpost_result_fn *on_result, void *context);

/* An ask that ends in a future. -ENOBUFS while `asks_max` futures are unreleased. */
int rpost_ask_future(struct rpost_ref to, uint32_t type, const void *data, size_t size,
		     uint64_t timeout_ns, struct rpost_future **future);

/* Blocks for room and then for the result, whose status it returns. If the ask was never accepted
 * it stores NULL; otherwise read the future with rpost_future_poll(), and release it. */
int rpost_ask_wait(struct rpost_ref to, uint32_t type, const void *data, size_t size,
		   uint64_t timeout_ns, struct rpost_future **future);

/* In `ttl`: an ask expires when it times out. */
#define RPOST_TTL_OF_TIMEOUT (UINT64_MAX - 1)

/* Everything that a send can say. It is a tell unless `on_result` or `future` is set. */
struct rpost_envelope {
	size_t size;
	struct rpost_ref to;
	struct rpost_fence fence; /* an endpoint that is not fenced ignores it */
	uint32_t type;
	const void *data;
	size_t data_size;
	const void *tail; /* more bytes, which arrive straight after the others */
	size_t tail_size;
	/* In ns; default none. Once it has run out the message never runs, wherever it waits, and
	 * is a dead letter. On another node it can expire early by about a round trip, never late.
	 */
	uint64_t ttl;
	uint64_t timeout; /* of the ask, and of waiting */
	rpost_result_fn *on_result;
	void *context;
	struct rpost_future **future;
	/* `data` is a buffer, handed over as by rpost_tell_buffer(). No `tail`. It is gone whenever
	 * `*future` is set, even if the wait for that then fails. */
	bool is_buffer;
	bool wait; /* blocks, as rpost_tell_wait() and rpost_ask_wait() do. Not with `on_result` */
};
#define RPOST_ENVELOPE_INIT RPOST_SIZED(rpost_envelope)

int rpost_send(const struct rpost_envelope *envelope);

/* Tells each ref, and returns how many accepted. `statuses`, unless NULL, gets each one's. */
int rpost_tell_many(const struct rpost_ref to[], size_t count, uint32_t type, const void *data,
		    size_t size, int statuses[]);

/* Tells every endpoint of the node, and returns how many accepted. `missed`, unless NULL, gets how
 * many had no room or were not started. A fenced one gets it under its own token. Takes a lock. */
int rpost_broadcast(struct rpost_node *node, uint32_t type, const void *data, size_t size,
		    size_t *missed);

/* Puts into words why a send of `size` bytes to `to` got `status`: for -EMSGSIZE, with the limit.
 */
void rpost_explain(int status, struct rpost_ref to, size_t size, struct rpost_error *error);

/* A flush ends when every message accepted earlier for `to`, through its channels too, has reached
 * its node. It needs no room in the outbox. For a local ref that is at once. The three forms are as
 * for asks. */
int rpost_flush(struct rpost_ref to, uint64_t timeout_ns, rpost_result_fn *on_result,
		void *context);
int rpost_flush_future(struct rpost_ref to, uint64_t timeout_ns, struct rpost_future **future);
int rpost_flush_wait(struct rpost_ref to, uint64_t timeout_ns);

/* ---- Futures ----
 *
 * One thread at a time uses a future, except that any thread may cancel it. */

/* The result, which lasts until the future is released, or NULL while there is none. */
const struct rpost_result *rpost_future_poll(struct rpost_future *future);

/* Blocks until the future has a result, and returns its status. */
int rpost_future_wait(struct rpost_future *future);

/* Blocks until all have results. Returns the status of the first in the array that failed. */
int rpost_future_wait_all(struct rpost_future *const futures[], size_t count);

/* Blocks until one has a result, and returns its index. NULL entries are skipped; -EINVAL if there
 * are no others. */
int rpost_future_wait_any(struct rpost_future *const futures[], size_t count);

/* Ends the future with -ECANCELED; the message may still run. -EALREADY if it had a result. */
int rpost_future_cancel(struct rpost_future *future);

/* Cancels the future if need be, and frees it. NULL is allowed. */
void rpost_future_release(struct rpost_future *future);

/* ---- In a handler ----
 *
 * An ask is settled by one of reply, fail, refuse, forward, keep and hold; a second is -EALREADY.
 * Reply, fail and keep return -EINVAL for a tell. A reply never waits for room. */

/* -EMSGSIZE and -ENOMEM also fail the ask. */
RPOST_HOT int rpost_reply(const struct rpost_message *message, const void *data, size_t size);
int rpost_fail(const struct rpost_message *message, int code, const char *text);

/* A reply of two parts, which arrive as one. */
int rpost_reply_parts(const struct rpost_message *message, const void *data, size_t size,
		      const void *tail, size_t tail_size);

/* Makes a tell or an ask a dead letter with `reason`, which is no failure of the endpoint. An ask
 * ends with -EREMOTEIO, `reason` as its code and `text`, as one that never ran. */
int rpost_refuse(const struct rpost_message *message, int reason, const char *text);

/* The token that the message carries, or a zeroed one. Also in the dead-letter hook. */
struct rpost_fence rpost_message_fence(const struct rpost_message *message);

/* Sends the message on with its sender, token and time to live, and an ask with its reply target.
 * Errors are those of a send, and leave the message unsettled. */
int rpost_forward(const struct rpost_message *message, struct rpost_ref to);

/* Leaves the message first in line. The endpoint takes no messages until its next writable notice
 * or rpost_resume(), when the handler sees this one again. Once `timeout_ns` has passed since the
 * first hold it is a dead letter. Results of the endpoint's own asks still arrive; its tasks wait.
 * -ENOMEM, or -EPERM in an endpoint with several threads. */
int rpost_hold(const struct rpost_message *message, uint64_t timeout_ns);

/* From any thread: lets a local endpoint try its held message again. */
int rpost_resume(struct rpost_ref ref);

/* The right to answer one ask, once, later, from any thread. Its fields are private. */
struct rpost_token {
	void *slot;
	uint64_t id;
};

/* -ENOBUFS while `asks_max` tokens are unused, or, here and in rpost_forward(), while half as many
 * asks from the same core of a peer are kept or forwarded. */
int rpost_keep(const struct rpost_message *message, struct rpost_token *token);

/* -EALREADY for a token that was used, through any copy. */
int rpost_token_reply(struct rpost_token token, const void *data, size_t size);
int rpost_token_reply_parts(struct rpost_token token, const void *data, size_t size,
			    const void *tail, size_t tail_size);
int rpost_token_fail(struct rpost_token token, int code, const char *text);

/* The endpoint that first sent the message; release the ref. May take a lock. -ENOENT if a plain
 * thread sent it, and -ECONNRESET if its node is lost and cannot be dialled. */
int rpost_sender(const struct rpost_message *message, struct rpost_ref *sender);

/* The `id` of the node that first sent the message. */
uint64_t rpost_sender_node(const struct rpost_message *message);

/* The identity of this node or of a connected peer. May take a lock. -ENOENT. */
int rpost_node_identify(struct rpost_node *node, uint64_t id, struct rpost_identity *identity);

/* ---- Channels ----
 *
 * A channel is one sender's own ring into an inbox or an outbox: no atomic read-modify-write and
 * no line shared with other senders. One thread at a time uses it. Its messages are in order with
 * each other, and carry the endpoint that opened it, if one did, as their sender. */

/* `bytes` is as `inbox_bytes`; the default is 256 KiB. May take a lock. */
int rpost_channel_open(struct rpost_ref to, uint32_t bytes, struct rpost_channel **channel);

RPOST_HOT int rpost_channel_tell(struct rpost_channel *channel, uint32_t type, const void *data,
				 size_t size);

/* Blocks while there is no room. -ETIMEDOUT. */
int rpost_channel_tell_wait(struct rpost_channel *channel, uint32_t type, const void *data,
			    size_t size, uint64_t timeout_ns);

/* What the channel has accepted is still delivered. NULL is allowed. May take a lock. */
void rpost_channel_close(struct rpost_channel *channel);

/* ---- Zero copy and batches ----
 *
 * doc/zero-copy.md says which copies each path still makes. */

/* Room for one tell, to write in place. `data` is 8-byte aligned; `words` are private. */
struct rpost_draft {
	void *data;
	uint64_t words[6];
};

/* Errors are those of a send. After 0 the tell has its place in the order and is sure to be
 * accepted, and whatever is sent after it waits. So commit or discard it soon: on the same thread,
 * before its callback returns, and with no blocking call in between. */
RPOST_HOT int rpost_reserve(struct rpost_ref to, uint32_t type, size_t size,
			    struct rpost_draft *draft);
RPOST_HOT int rpost_channel_reserve(struct rpost_channel *channel, uint32_t type, size_t size,
				    struct rpost_draft *draft);

/* Sends the first `size` bytes. -EINVAL if that is more than was reserved, which leaves the draft
 * open, or if it is not open. */
RPOST_HOT int rpost_commit(struct rpost_draft *draft, size_t size);

/* Sends nothing. A draft that is not open is left alone. */
void rpost_discard(struct rpost_draft *draft);

struct rpost_item {
	const void *data;
	size_t size;
	uint32_t type;
};

/* Tell items in order, and return how many were accepted. They stop at the first that is refused,
 * and return its error if that was the very first. -EINVAL for more than INT_MAX. */
RPOST_HOT int rpost_tell_batch(struct rpost_ref to, const struct rpost_item items[], size_t count);
RPOST_HOT int rpost_channel_tell_batch(struct rpost_channel *channel,
				       const struct rpost_item items[], size_t count);

/* A buffer is 8-byte aligned memory that changes hands instead of being copied. It belongs to no
 * node or thread. NULL without memory, or beyond 1 GiB. */
void *rpost_buffer_new(size_t size);

/* NULL is allowed. */
void rpost_buffer_free(void *buffer);

/* As rpost_tell() and rpost_reply(), with the first `size` bytes of a buffer. After 0 it is no
 * longer the caller's; after a failure it still is. -EINVAL if it is smaller than `size`. */
int rpost_tell_buffer(struct rpost_ref to, uint32_t type, void *buffer, size_t size);
int rpost_reply_buffer(const struct rpost_message *message, void *buffer, size_t size);

/* In a handler: the message's bytes as a buffer that is the caller's, or NULL without memory. One
 * that came in a buffer, was too large for a ring or had to wait is not copied. So once the buffer
 * is freed or sent, do not read `message->data`, nor hold, forward or refuse the message. on_error
 * may see it empty. */
void *rpost_take(const struct rpost_message *message);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
