/* A crew: the threads of a blocking endpoint.
 *
 * Blocking endpoints live on a core of their own kind, which never blocks: it acks, grants and
 * keeps time for them, and hands letters to their threads. Its turns are taken under a mutex. A
 * crew's thread holds that mutex too, and is then the core, except while it is in the user's
 * callback. So the rest of the engine is the same for every endpoint, and only two macros mark the
 * difference. */
#pragma once

#include "endpoint.h"

#define CREW_THREADS_MAX 1024U

struct worker {
	struct list link; /* on the dispatcher's `workers` */
	pthread_t thread;
};

/* The opener starts threads with crew_hire(), and then lets go. */
struct crew *crew_open(struct shard *shard, uint32_t threads);

/* Under the lock, for a thread that was made to run crew_work() with the crew. */
void crew_hire(struct crew *crew, pthread_t thread);
void *crew_work(void *argument);
void crew_let_go(struct crew *crew, bool has_endpoint);

/* Once every blocking endpoint has terminated. */
void crews_join(struct dispatcher *dispatcher);

/* The reader of a blocking endpoint's mailbox. */
enum task_state crew_run(struct task *task);

/* During a step: runs the results and notices that are queued, here and now. */
void crew_run_calls(struct rpost_endpoint *endpoint);
void crew_notify_writable(struct rpost_endpoint *endpoint, struct rpost_ref ref);

/* True if a handler is running, which may have held its letter or be about to. That is then resumed
 * when it returns. */
bool crew_defer_resume(struct rpost_endpoint *endpoint);

void crew_enter_core(void);
int crew_leave_core(int status);

/* As the two above, for a call that starts an ask. They swap its callback for one that queues the
 * result for the crew. False without memory. */
bool crew_enter_core_to_ask(rpost_result_fn **on_result, void **context);
int crew_leave_core_after_ask(int status, void *const *context);

/* Whether this is a blocking endpoint's callback. */
static inline bool is_off_core(void)
{
	return unlikely(!core_current) && endpoint_current;
}

/* Makes a call, from a blocking endpoint's callback, that needs the core. */
#define ON_CORE(call) (crew_enter_core(), crew_leave_core(call))
#define ASK_ON_CORE(on_result, context, call)                  \
	(crew_enter_core_to_ask(&(on_result), &(context))      \
		 ? crew_leave_core_after_ask(call, &(context)) \
		 : -ENOMEM)

/* Runs the user's code for an endpoint, off the core if it may block. */
#define CALL_BACK(endpoint, statement)               \
	do {                                         \
		if ((endpoint)->crew)                \
			crew_leave_core(0);          \
		else                                 \
			endpoint_note_run(endpoint); \
		statement;                           \
		if ((endpoint)->crew)                \
			crew_enter_core();           \
	} while (0)
