/* A core: the tasks and timers that one thread runs. It knows nothing of what they do.
 *
 * Any thread may post a task. Everything else belongs to the thread that takes the core's turns. */
#pragma once

#include "lookout.h"
#include "timer.h"

enum task_state {
	TASK_BUSY,  /* it did something; run it again next turn */
	TASK_IDLE,  /* it found nothing; poll it again next turn */
	TASK_DONE,  /* it did something, and runs again only if it is posted again */
	TASK_ASIDE, /* likewise, but it did nothing */
};

/* Intrusive, so posting needs no room. A task is posted again only after it has left the core. */
struct task {
	struct task *next;
	enum task_state (*run)(struct task *task);
	bool from_afar; /* whether another thread posted it last */
};

struct task_queue {
	struct task *first;
	struct task **last;
};

struct core {
	/* Tasks from other threads, newest first, or a sentinel while the core sleeps. */
	alignas(CACHE_LINE) _Atomic(struct task *) posted;
	int wake_fd;
	/* If set before core_open(), it is called instead, and there is no `wake_fd`. */
	void (*on_wake)(struct core *core);

	alignas(CACHE_LINE) struct task_queue ready; /* posted, and not yet run */
	struct task *first_polled;		     /* of those that have stayed */
	struct timers timers;
	uint64_t now_ns;
	uint32_t polled; /* how many of them there are */
	bool drowsy;	 /* the core wants to sleep, so idle tasks should leave */
	struct lookout lookout;
	struct sources sources;
	struct core *next_lent;
};

/* A task that any number of threads may ask for at once. It runs at least once after each. */
struct trigger {
	struct task task;
	void (*run)(struct trigger *trigger);
	atomic_bool raised;
};

/* The core whose turn this thread is taking, if any. */
extern THREAD_LOCAL struct core *core_current;

/* The cores that this thread, which is the application's, is lent as: one at most for each node. */
extern THREAD_LOCAL struct core *cores_lent;

int core_open(struct core *core);
void core_close(struct core *core);

/* Any thread. */
void core_post(struct core *core, struct task *task);

/* Runs each polled or waiting task once, and some that they post. True if any did something. */
bool core_run_tasks(struct core *core);

static inline bool core_has_tasks(const struct core *core)
{
	return core->first_polled || core->ready.first || load_relaxed(&core->posted);
}

/* After true, the next post makes `wake_fd` readable. Call core_wake() before the next turn. */
bool core_try_sleep(struct core *core);
bool core_is_asleep(const struct core *core);
void core_wake(struct core *core);

/* Any thread. Wakes the core if core_try_sleep() has succeeded. */
void core_nudge(struct core *core);

void trigger_init(struct trigger *trigger, void (*run)(struct trigger *trigger));
void trigger_raise(struct trigger *trigger, struct core *core);
