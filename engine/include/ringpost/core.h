/* The application's thread as a core.
 *
 * A lent thread polls, and its core's callbacks run inside that call. Between polls it is a plain
 * thread, except that a call which blocks runs all of the thread's cores while it waits. Only that
 * thread may use the core: others get -EPERM. doc/embedding.md has the rest. */
#ifndef RINGPOST_CORE_H
#define RINGPOST_CORE_H

#include "base.h"

RPOST_BEGIN_

struct rpost_node_options;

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
RPOST_HOT_ int rpost_core_poll(struct rpost_core *core);

/* A descriptor for epoll, poll or an event library, level- or edge-triggered. Poll the core once
 * each time that it is readable; that covers messages, timers and work left over. Never read or
 * close it, and stop watching it before the core is closed. From this call on, each poll makes a
 * few system calls to keep it right. */
int rpost_core_fd(struct rpost_core *core);

/* A poll that leaves the descriptor readable, and so has no such cost: for spinning a while before
 * waiting. Call rpost_core_poll() before the wait. */
RPOST_HOT_ int rpost_core_spin(struct rpost_core *core);

/* When the core next needs a poll even if nothing arrives, in ns of CLOCK_MONOTONIC: 0 for now, or
 * RPOST_FOREVER. The descriptor turns readable then by itself. */
uint64_t rpost_core_deadline(const struct rpost_core *core);

/* Takes the thread back. Unless the node has stopped, a thread of its own takes the core over, with
 * its endpoints. rpost_node_close() on the lent thread does this too, as does the thread's end; on
 * another thread it waits for this. NULL is allowed. -EDEADLK in a callback, or -EAGAIN if no
 * thread can be started; the core is then still lent. */
int rpost_core_close(struct rpost_core *core, struct rpost_error *error);

RPOST_END_

#endif
