/* Tasks and timers: functions that run in an endpoint's serial context. */
#ifndef RINGPOST_TASK_H
#define RINGPOST_TASK_H

#include "base.h"

RPOST_BEGIN_

/* A function to run in a local endpoint's serial context, in line with its messages. */
struct rpost_task {
	size_t struct_size;
	int (*run)(struct rpost_endpoint *self, void *context); /* a negative result is a failure */
	void *context;
	/* Runs once, in the endpoint's context, when the task will not run again for any reason.
	 * Not if it was refused. */
	void (*release)(void *context);
	uint64_t delay_ns;  /* from the call. It never runs earlier */
	uint64_t period_ns; /* from when a run was due to the next. Runs missed are skipped */
	bool unfenced;	    /* skip the check of `fence`, which is how a new one is installed */
	/* For a fenced endpoint; by default its fence at the call. On a mismatch the task ends. */
	struct rpost_fence fence;
};
#define RPOST_TASK_INIT RPOST_SIZED_(rpost_task)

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
int rpost_schedule_now(struct rpost_ref ref, int (*run)(struct rpost_endpoint *self, void *context),
		       void *context);

/* Runs a task once, and ends in a future: status 0 with what it returned as `code`, -EREMOTEIO
 * with a negative one, or why it did not run. It does not start once the future has ended. */
int rpost_schedule_future(struct rpost_ref ref, const struct rpost_task *task, uint64_t timeout_ns,
			  struct rpost_future **future);

/* After 0 the task does not start again. -EINPROGRESS is the same, except that another thread is
 * running it now. -EALREADY if it has ended or was cancelled. May take a lock. */
int rpost_timer_cancel(struct rpost_timer timer);

/* As rpost_schedule(), on a nameless shared endpoint of the node's own. */
int rpost_node_schedule(struct rpost_node *node, const struct rpost_task *task,
			struct rpost_timer *timer);

RPOST_END_

#endif
