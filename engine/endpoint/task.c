#include "task.h"

#include "future.h"
#include "handle.h"
#include "lifecycle.h"
#include "sized.h"

/* A slot's state is its generation above these bits. */
#define TASK_RUNNING UINT64_C(1)
#define TASK_CANCELLED UINT64_C(2)
#define TASK_GENERATION UINT64_C(4)

/* What a struct rpost_timer points to. The generation and `job` change under the lock. */
struct task_slot {
	_Atomic uint64_t state;
	_Atomic(struct dispatcher *) dispatcher;
	struct job *job;
};

/* The bytes of a LETTER_TASK. */
struct job {
	struct rpost_task task;
	struct rpost_endpoint *endpoint;
	struct task_slot *slot;
	uint64_t due_ns;
	uint64_t future_id; /* of rpost_schedule_future(), or 0 */
	uint32_t incarnation;
	struct timer timer;
	struct list cancelled;
};

static THREAD_LOCAL const struct job *running_job;

int tasks_open(struct dispatcher *dispatcher)
{
	return pool_open(&dispatcher->tasks, dispatcher->options.tasks_max,
			 sizeof(struct task_slot));
}

static void answer_call(struct job *job, int status, int code)
{
	if (job->future_id && future_is_pending(job->endpoint->dispatcher, job->future_id))
		future_answer(
			job->endpoint->dispatcher, job->future_id,
			&(struct answer){ .status = status,
					  .code = code,
					  .may_have_run = status == 0 || status == -EREMOTEIO });
}

/* A call hears last, so that its caller may free the context as soon as it does. */
static void end(struct job *job, int status, int code)
{
	struct rpost_endpoint *endpoint = job->endpoint;

	dispatcher_lock(endpoint->dispatcher);
	list_remove(&job->cancelled);
	job->slot->state = job->slot->state / TASK_GENERATION * TASK_GENERATION + TASK_GENERATION;
	dispatcher_unlock(endpoint->dispatcher);
	pool_give(&endpoint->dispatcher->tasks, job->slot);
	if (job->task.release)
		CALL_BACK(endpoint, job->task.release(job->task.context));
	answer_call(job, status, code);
	parcel_free(parcel_around(job));
}

static void rejoin(struct timer *timer)
{
	struct job *job = container_of(timer, struct job, timer);

	list_remove(&parcel_around(job)->link);
	mailbox_append(job->endpoint->mailbox, parcel_around(job));
	mailbox_kick(job->endpoint->mailbox);
}

static void wait_until_due(struct job *job)
{
	list_append(&job->endpoint->timers, &parcel_around(job)->link);
	timer_arm(&job->endpoint->shard->core.timers, &job->timer, MIN(job->due_ns, NEVER - 1));
}

/* Why it will never run, or 0. */
static int reason_to_end(const struct job *job)
{
	const struct rpost_endpoint *endpoint = job->endpoint;
	bool is_timer = job->task.delay_ns || job->task.period_ns;

	if (endpoint->mailbox->discard)
		return endpoint->mailbox->discard;
	if ((job->slot->state & TASK_CANCELLED) ||
	    (is_timer && job->incarnation != endpoint->incarnation))
		return -ECANCELED;
	return job->future_id && !future_is_awaited(endpoint->dispatcher, job->future_id)
		       ? -ETIMEDOUT
		       : 0;
}

static void run_job(struct job *job)
{
	struct rpost_endpoint *endpoint = job->endpoint;
	uint64_t period_ns = job->task.period_ns;
	int code = 0;

	/* A cancel and this agree, through the one word, on which came first. */
	bool is_cancelled = atomic_fetch_or(&job->slot->state, TASK_RUNNING) & TASK_CANCELLED;

	running_job = job;
	if (!is_cancelled)
		CALL_BACK(endpoint, code = job->task.run(endpoint, job->task.context));
	running_job = NULL;
	if (period_ns == 0 ||
	    (atomic_fetch_and(&job->slot->state, ~TASK_RUNNING) & TASK_CANCELLED)) {
		end(job, is_cancelled ? -ECANCELED : code < 0 ? -EREMOTEIO : 0, code);
	} else {
		uint64_t missed = (dispatcher_now(endpoint->dispatcher) - job->due_ns) / period_ns;

		job->due_ns = time_after(job->due_ns + missed * period_ns, period_ns);
		wait_until_due(job);
	}
	if (code < 0)
		lifecycle_fail(endpoint, code, NULL);
}

void task_take(struct rpost_endpoint *endpoint, struct parcel *parcel)
{
	struct job *job = parcel_bytes(parcel);
	int reason = reason_to_end(job);

	if (reason == 0 && dispatcher_now(endpoint->dispatcher) < job->due_ns) {
		wait_until_due(job);
		return;
	}
	if (reason == 0 && !job->task.unfenced)
		reason = endpoint_check_fence(endpoint, job->task.fence);
	if (reason < 0)
		end(job, reason, 0);
	else
		run_job(job);
}

void tasks_hasten_cancelled(struct rpost_endpoint *endpoint)
{
	for (struct list *at; (at = list_pop(&endpoint->cancelled_tasks));) {
		struct job *job = container_of(at, struct job, cancelled);

		if (job->timer.due_ns != NEVER) {
			timer_disarm(&endpoint->shard->core.timers, &job->timer);
			rejoin(&job->timer);
		}
	}
}

void tasks_end_timers(struct rpost_endpoint *endpoint)
{
	int discard = endpoint->mailbox->discard;

	/* All are disarmed first: a blocking endpoint's core runs on during a release. */
	list_for_each(at, &endpoint->timers)
		timer_disarm(&endpoint->shard->core.timers,
			     &((struct job *)parcel_bytes(container_of(at, struct parcel, link)))
				      ->timer);
	for (struct list *at; (at = list_pop(&endpoint->timers));)
		end(parcel_bytes(container_of(at, struct parcel, link)),
		    discard ? discard : -ECANCELED, 0);
}

static int add_locked(struct rpost_endpoint *endpoint, struct job *job, struct rpost_timer *timer)
{
	struct mailbox *mailbox = endpoint->mailbox;

	if (mailbox->discard || (mailbox_is_ending(mailbox) && endpoint != endpoint_current))
		return mailbox_refusal(mailbox, endpoint->id);
	job->slot = pool_take(&endpoint->dispatcher->tasks);
	if (!job->slot)
		return -ENOBUFS;
	job->slot->dispatcher = endpoint->dispatcher;
	job->slot->job = job;
	job->endpoint = endpoint;
	job->incarnation = endpoint->incarnation;
	if (!fence_is_set(job->task.fence))
		job->task.fence = endpoint->fence;
	if (timer)
		*timer = (struct rpost_timer){ job->slot, job->slot->state };
	mailbox_add_arrival(mailbox, parcel_around(job));
	return 0;
}

static int schedule(struct rpost_ref ref, const struct rpost_task *task, uint64_t future_id,
		    struct rpost_timer *timer)
{
	struct job made = { .future_id = future_id };

	if (!ref_is_local_endpoint(ref) ||
	    sized_copy(&made.task, sizeof(made.task), task, "RPOST_TASK_INIT", NULL) < 0 ||
	    !made.task.run || (future_id && made.task.period_ns))
		return -EINVAL;
	struct parcel *parcel =
		parcel_new(&(struct letter){ .message.size = sizeof(made), .kind = LETTER_TASK });

	if (!parcel)
		return -ENOMEM;
	struct job *job = memcpy(parcel_bytes(parcel), &made, sizeof(made));
	struct dispatcher *dispatcher = ((struct mailbox *)ref.mailbox)->dispatcher;

	job->due_ns = time_after(dispatcher_now(dispatcher), job->task.delay_ns);
	timer_init(&job->timer, rejoin);
	list_init(&job->cancelled);
	struct rpost_endpoint *endpoint = endpoint_lock(ref);
	int status =
		endpoint ? add_locked(endpoint, job, timer) : mailbox_refusal(ref.mailbox, ref.id);

	if (endpoint)
		dispatcher_unlock(dispatcher);
	if (status < 0)
		parcel_free(parcel);
	return status;
}

int rpost_schedule(struct rpost_ref ref, const struct rpost_task *task, struct rpost_timer *timer)
{
	return schedule(ref, task, 0, timer);
}

int rpost_schedule_now(struct rpost_ref ref, int (*run)(struct rpost_endpoint *self, void *context),
		       void *context)
{
	struct rpost_task task = RPOST_TASK_INIT;

	task.run = run;
	task.context = context;
	return schedule(ref, &task, 0, NULL);
}

int rpost_schedule_future(struct rpost_ref ref, const struct rpost_task *task, uint64_t timeout_ns,
			  struct rpost_future **future)
{
	*future = NULL;
	if (!ref_is_local_endpoint(ref))
		return -EINVAL;
	struct rpost_future *pending =
		future_open(((struct mailbox *)ref.mailbox)->dispatcher, timeout_ns, false);

	if (!pending)
		return -ENOBUFS;
	return future_hand_over(pending, schedule(ref, task, future_id(pending), NULL), future);
}

int rpost_timer_cancel(struct rpost_timer timer)
{
	struct task_slot *slot = timer.slot;
	int status = -EALREADY;

	if (!slot)
		return status;
	struct dispatcher *dispatcher = slot->dispatcher;

	dispatcher_lock(dispatcher);
	if ((slot->state & ~TASK_RUNNING) == timer.id) {
		struct rpost_endpoint *endpoint = slot->job->endpoint;
		bool is_running = atomic_fetch_or(&slot->state, TASK_CANCELLED) & TASK_RUNNING;

		status = is_running && running_job != slot->job ? -EINPROGRESS : 0;
		list_append(&endpoint->cancelled_tasks, &slot->job->cancelled);
		mailbox_signal(endpoint->mailbox, SIGNAL_COMMAND);
	}
	dispatcher_unlock(dispatcher);
	return status;
}
