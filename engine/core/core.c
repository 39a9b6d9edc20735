#include "core.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* How many tasks that were posted during a turn may run in it. A chain of hops on one core then
 * shares a clock read, and still cannot keep the core from its device or its timers. */
#define FOLLOW_ONS_PER_TURN 64

THREAD_LOCAL struct core *core_current;
THREAD_LOCAL struct core *cores_lent;

static struct task asleep;

static void queue_init(struct task_queue *queue)
{
	queue->first = NULL;
	queue->last = &queue->first;
}

static void queue_append(struct task_queue *queue, struct task *task)
{
	task->next = NULL;
	*queue->last = task;
	queue->last = &task->next;
}

int core_open(struct core *core)
{
	queue_init(&core->ready);
	core->sources.fd = -1;
	core->wake_fd = core->on_wake ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return core->wake_fd < 0 && !core->on_wake ? -errno : 0;
}

void core_close(struct core *core)
{
	lookout_close(&core->lookout);
	sources_close(&core->sources);
	if (core->wake_fd >= 0)
		close(core->wake_fd);
}

static void rouse(struct core *core)
{
	if (core->on_wake)
		core->on_wake(core);
	else
		(void)eventfd_write(core->wake_fd, 1);
}

void core_post(struct core *core, struct task *task)
{
	task->from_afar = core != core_current;
	if (!task->from_afar) {
		queue_append(&core->ready, task);
		return;
	}
	struct task *newest = load_relaxed(&core->posted);

	/* Release, paired with the exchange in adopt_posted(), which then sees the task's fields.
	 * Falling asleep changes this same word, so no wake-up can slip between the two. */
	do
		task->next = newest == &asleep ? NULL : newest;
	while (!atomic_compare_exchange_weak_explicit(&core->posted, &newest, task,
						      memory_order_release, memory_order_relaxed));
	if (newest == &asleep)
		rouse(core);
}

static void adopt_posted(struct core *core)
{
	struct task *task = atomic_exchange_explicit(&core->posted, NULL, memory_order_acquire);
	struct task **last = &task->next;
	struct task *oldest = NULL;

	while (task) {
		struct task *older = task->next;

		task->next = oldest;
		oldest = task;
		task = older;
	}
	*core->ready.last = oldest;
	core->ready.last = last;
}

static bool stays(enum task_state state)
{
	return state == TASK_BUSY || state == TASK_IDLE;
}

static bool was_busy(enum task_state state)
{
	return state == TASK_BUSY || state == TASK_DONE;
}

/* Those that stay are put at `end`, which is the end of the polled ones. */
OUT_OF_LINE static bool run_ready(struct core *core, struct task **end)
{
	uint32_t follow_ons = FOLLOW_ONS_PER_TURN;
	bool busy = false;

	if (load_relaxed(&core->posted))
		adopt_posted(core);
	for (struct task **last_waiting = core->ready.last; core->ready.first;) {
		struct task *task = core->ready.first;

		if (!last_waiting && follow_ons-- == 0)
			break;
		if (&task->next == last_waiting)
			last_waiting = NULL;
		core->ready.first = task->next;
		if (!task->next)
			core->ready.last = &core->ready.first;
		enum task_state state = task->run(task);

		busy |= was_busy(state);
		if (stays(state)) {
			*end = task;
			end = &task->next;
			*end = NULL;
			core->polled++;
		}
	}
	return busy;
}

bool core_run_tasks(struct core *core)
{
	struct task **at = &core->first_polled;
	bool busy = false;

	for (struct task *task; (task = *at);) {
		/* Now, because a task that leaves is no longer ours to read. */
		struct task *next = task->next;
		enum task_state state = task->run(task);

		busy |= was_busy(state);
		if (likely(stays(state))) {
			at = &task->next;
		} else {
			*at = next;
			core->polled--;
		}
	}
	if (core->ready.first || load_relaxed(&core->posted))
		busy |= run_ready(core, at);
	return busy;
}

bool core_try_sleep(struct core *core)
{
	struct task *none = NULL;

	return !core->first_polled && !core->ready.first &&
	       atomic_compare_exchange_strong(&core->posted, &none, &asleep);
}

bool core_is_asleep(const struct core *core)
{
	return load_relaxed(&core->posted) == &asleep;
}

void core_wake(struct core *core)
{
	struct task *sentinel = &asleep;

	atomic_compare_exchange_strong(&core->posted, &sentinel, NULL);
}

void core_nudge(struct core *core)
{
	struct task *sentinel = &asleep;

	if (atomic_compare_exchange_strong(&core->posted, &sentinel, NULL))
		rouse(core);
}

static enum task_state trigger_run(struct task *task)
{
	struct trigger *trigger = container_of(task, struct trigger, task);

	/* An exchange, so that it acquires from every raise that found the flag already set. */
	atomic_exchange(&trigger->raised, false);
	trigger->run(trigger);
	return TASK_DONE;
}

void trigger_init(struct trigger *trigger, void (*run)(struct trigger *trigger))
{
	trigger->task.run = trigger_run;
	trigger->run = run;
}

void trigger_raise(struct trigger *trigger, struct core *core)
{
	if (!atomic_exchange(&trigger->raised, true))
		core_post(core, &trigger->task);
}
