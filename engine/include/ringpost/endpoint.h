/* Endpoints: their callbacks, placement, life and supervision. */
#ifndef RINGPOST_ENDPOINT_H
#define RINGPOST_ENDPOINT_H

#include "base.h"

RPOST_BEGIN_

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
	/* One restart more than this within the window stops the child. */
	uint32_t restarts_max; /* default 10, limit 1024 */
	uint64_t window_ns;    /* default 1 min */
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
	size_t struct_size;
	void *state;
	/* Runs first. A negative result ends the endpoint with that cause, and with no on_stop. */
	int (*on_start)(struct rpost_endpoint *self);
	rpost_handler_fn *on_message;
	/* Follows an -EAGAIN or -ENOTCONN from `ref` or a channel to it, once a send would get
	 * something else. */
	void (*on_writable)(struct rpost_endpoint *self, struct rpost_ref ref);
	/* Runs once, after the children have terminated. Its result is the termination's. Unless
	 * the endpoint serves while stopping, its name is free and its open asks are cancelled by
	 * then. It may tell; after rpost_defer_stop() it may do anything. */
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
	bool serve_while_stopping; /* from rpost_stop() until the stop completes */

	/* `message` is NULL if what failed was on_start, a task or a child. */
	void (*on_error)(struct rpost_endpoint *self, int failure,
			 const struct rpost_message *message);
	/* A restart keeps the ref, the inbox, the state, the fence and the watches. It stops the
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
#define RPOST_ENDPOINT_OPTIONS_INIT RPOST_SIZED_(rpost_endpoint_options)

/* Spark: starts itself, holds messages meanwhile, survives a failed start, refuses once stopping.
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
 * the parent has begun to stop, and -EPERM elsewhere. */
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
int rpost_stop(struct rpost_ref ref);

/* As rpost_stop(), but what waits becomes dead letters, the children are aborted too, and a stop
 * that was to finish later ends now, with -ECANCELED. */
int rpost_abort(struct rpost_ref ref);

/* In on_stop, which then returns 0: the stop completes at rpost_finish_stop(). Until then tasks,
 * timers, notices and results still run. -EINVAL elsewhere. */
int rpost_defer_stop(struct rpost_endpoint *self);

/* A command. `status`, 0 or negative, is the termination's result. A running handler finishes
 * first; what still waits becomes dead letters. -EINVAL unless the stop was put off. */
int rpost_finish_stop(struct rpost_ref ref, int status);

/* A future that ends when the local endpoint has terminated: its name is free, and on_destroy has
 * run. A failure is -EREMOTEIO, with the cause as `code`. The node remembers its last 1024
 * terminations; for an older one the status is -ENOENT. -EINVAL, -ENOBUFS at `asks_max`. */
int rpost_termination_future(struct rpost_ref ref, uint64_t timeout_ns,
			     struct rpost_future **future);

/* Whether a local endpoint is past its on_start, not paused, and not yet at its on_stop. */
bool rpost_is_running(struct rpost_ref ref);

/* Whether the caller is in one of this endpoint's callbacks. */
bool rpost_is_current(struct rpost_ref ref);

/* The rest of this file is for the endpoint's own callbacks. */
void *rpost_state(const struct rpost_endpoint *self);
const void *rpost_methods(const struct rpost_endpoint *self);
const struct rpost_interface *rpost_interface_of(const struct rpost_endpoint *self); /* or NULL */
const char *rpost_name(const struct rpost_endpoint *self);
struct rpost_node *rpost_node_of(const struct rpost_endpoint *self);

/* What a fenced endpoint sends to this ref with no fence carries its fence of that moment. */
struct rpost_ref rpost_self(const struct rpost_endpoint *self);

/* Zeroed if it has none. */
struct rpost_ref rpost_parent(const struct rpost_endpoint *self);

/* Later messages go to `handler`, until rpost_unbecome() brings back the one before. -ENOSPC
 * beyond 64 deep, and -ENOENT with none to go back to. */
int rpost_become(struct rpost_endpoint *self, rpost_handler_fn *handler);
int rpost_unbecome(struct rpost_endpoint *self);

/* Replaces the current handler, with no way back, so a state machine can change state for ever. */
int rpost_become_instead(struct rpost_endpoint *self, rpost_handler_fn *handler);

/* A fenced endpoint runs a message or a task only if its fence equals the endpoint's when it is
 * taken from the inbox. Otherwise it is a dead letter, and an ask fails. The fence starts unset,
 * and a zeroed one unsets it. -EINVAL if the endpoint is not fenced, -EPERM from outside it. */
int rpost_set_fence(struct rpost_endpoint *self, struct rpost_fence fence);
struct rpost_fence rpost_fence_of(const struct rpost_endpoint *self);

/* on_terminated runs once for `ref`, also if it has ended already, and after that endpoint's
 * earlier messages to this one. Watching twice is watching once. A watch of a remote ref keeps that
 * retained, and a core may have half of `asks_max` such watches (-ENOBUFS). -EINVAL for a zeroed
 * or by-name ref, -ENOENT for a released one, -EXDEV for one from another node in this process. */
int rpost_watch(struct rpost_endpoint *self, struct rpost_ref ref);

/* After this no notice comes, even one that was on its way. -ENOENT if `ref` is not watched. */
int rpost_unwatch(struct rpost_endpoint *self, struct rpost_ref ref);

RPOST_END_

#endif
