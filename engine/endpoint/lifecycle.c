#include "lifecycle.h"

#include "crew.h"
#include "drain.h"
#include "handle.h"
#include "reader.h"
#include "remote/peer_watch.h"
#include "task.h"
#include "watch.h"

#define RESTARTS_MAX_DEFAULT 10
#define RESTART_WINDOW_DEFAULT_NS (60 * SECOND)

void lifecycle_review(struct rpost_endpoint *endpoint)
{
	endpoint->mailbox->signals_seen |= SIGNAL_COMMAND;
	mailbox_kick(endpoint->mailbox);
}

/* Under the lock. True once none is left. */
static bool close_children(struct rpost_endpoint *endpoint)
{
	bool is_aborted = endpoint->mailbox->discard;

	/* Once, and once more if an abort follows; not again for each child that terminates. */
	if (endpoint->takes_children || is_aborted != endpoint->has_aborted_children)
		list_for_each(at, &endpoint->children) {
			struct rpost_endpoint *child =
				container_of(at, struct rpost_endpoint, by_parent);

			if (is_aborted)
				endpoint_abort(child, -ENOENT);
			else
				endpoint_close(child, -ENOENT);
		}
	endpoint->takes_children = false;
	endpoint->has_aborted_children = is_aborted;
	return list_is_empty(&endpoint->children);
}

/* Under the lock. */
static void begin_ending(struct rpost_endpoint *endpoint)
{
	endpoint->phase = ENDPOINT_ENDING;
	mailbox_discard(endpoint->mailbox, -ENOENT);
}

static enum step next_step_locked(struct rpost_endpoint *endpoint)
{
	struct mailbox *mailbox = endpoint->mailbox;

	if (endpoint->phase == ENDPOINT_NEW && (endpoint->orders & ORDER_START))
		return STEP_START;
	if (endpoint->phase == ENDPOINT_RESTARTING)
		return close_children(endpoint) ? STEP_RESTART : STEP_NONE;
	if (endpoint->phase == ENDPOINT_RUNNING && endpoint->escalated)
		return STEP_FAIL;
	if (endpoint->phase <= ENDPOINT_RUNNING && endpoint->has_reached_close)
		endpoint->phase = ENDPOINT_CLOSING;
	if (endpoint->phase == ENDPOINT_CLOSING)
		return close_children(endpoint) ? STEP_STOP : STEP_NONE;
	if (endpoint->phase == ENDPOINT_STOPPING && mailbox->discard) {
		if (!(endpoint->orders & ORDER_FINISH) && !endpoint->cause)
			endpoint->cause = -ECANCELED;
		begin_ending(endpoint);
	}
	/* Nothing new can arrive once it discards, so this stays true. */
	if (endpoint->phase == ENDPOINT_ENDING && !mailbox->signals && !endpoint->held &&
	    endpoint->inflows_waiting == 0 && mailbox_is_drained(mailbox))
		return STEP_TERMINATE;
	return STEP_NONE;
}

enum step lifecycle_next_step(struct rpost_endpoint *endpoint)
{
	struct mailbox *mailbox = endpoint->mailbox;

	mailbox_tidy(mailbox);
	if (mailbox->signals_seen & SIGNAL_RESUME) {
		endpoint_resume(endpoint);
		if (mailbox->discard)
			inflows_resume_all(endpoint);
	}
	mailbox->signals_seen &= SIGNAL_CHANNEL;
	dispatcher_lock(endpoint->dispatcher);
	tasks_hasten_cancelled(endpoint);
	enum step step = next_step_locked(endpoint);

	dispatcher_unlock(endpoint->dispatcher);
	return step;
}

static void abort_with(struct rpost_endpoint *endpoint, int cause)
{
	dispatcher_lock(endpoint->dispatcher);
	if (!endpoint->cause)
		endpoint->cause = cause;
	endpoint_abort(endpoint, -ENOENT);
	dispatcher_unlock(endpoint->dispatcher);
}

static void set_serving(struct rpost_endpoint *endpoint, bool is_serving)
{
	dispatcher_lock(endpoint->dispatcher);
	endpoint->is_serving = is_serving;
	dispatcher_unlock(endpoint->dispatcher);
}

static void report_error(struct rpost_endpoint *endpoint, int failure,
			 const struct rpost_message *message)
{
	if (endpoint->traits->on_error)
		CALL_BACK(endpoint, endpoint->traits->on_error(endpoint, failure, message));
}

static void start(struct rpost_endpoint *endpoint)
{
	int status = 0;

	endpoint->phase = ENDPOINT_RUNNING;
	if (endpoint->traits->on_start)
		CALL_BACK(endpoint, status = endpoint->traits->on_start(endpoint));
	endpoint->has_started = status >= 0 || endpoint->traits->survive_failed_start;
	if (!endpoint->has_started) {
		dispatcher_log(endpoint->dispatcher, RPOST_LOG_ERROR,
			       "the endpoint \"%s\" ends because its on_start returned %d",
			       endpoint->name, status);
		abort_with(endpoint, status);
	} else if (status < 0) {
		report_error(endpoint, status, NULL);
	}
	set_serving(endpoint, endpoint->has_started);
	atomic_fetch_and(&endpoint->mailbox->attention, ~(uint32_t)ATTEND_HALT);
}

/* The count starts again with the first restart after its window has passed, as Akka's does. */
static bool may_restart(struct rpost_endpoint *endpoint, const struct rpost_supervision *policy)
{
	uint64_t now_ns = dispatcher_now(endpoint->dispatcher);
	uint64_t window_ns = policy->window_ns ? policy->window_ns : RESTART_WINDOW_DEFAULT_NS;

	if (endpoint->restarts == 0 || now_ns - endpoint->restarts_since_ns > window_ns) {
		endpoint->restarts = 0;
		endpoint->restarts_since_ns = now_ns;
	}
	return policy->restarts_max != RPOST_NONE &&
	       ++endpoint->restarts <=
		       (policy->restarts_max ? policy->restarts_max : RESTARTS_MAX_DEFAULT);
}

static void escalate(struct rpost_endpoint *parent, int failure)
{
	dispatcher_lock(parent->dispatcher);
	if (!parent->escalated)
		parent->escalated = failure;
	mailbox_signal(parent->mailbox, SIGNAL_COMMAND);
	dispatcher_unlock(parent->dispatcher);
}

void lifecycle_fail(struct rpost_endpoint *endpoint, int failure,
		    const struct rpost_message *message)
{
	report_error(endpoint, failure, message);
	if (!endpoint->parent || endpoint->phase != ENDPOINT_RUNNING)
		return;
	const struct rpost_supervision *policy = &endpoint->parent->traits->supervision;
	enum rpost_directive directive = policy->directive;

	if (policy->decide)
		CALL_BACK(endpoint, directive = policy->decide(failure));
	/* Another of a blocking endpoint's threads may have failed meanwhile. */
	if (directive == RPOST_RESUME || endpoint->phase != ENDPOINT_RUNNING)
		return;
	if (directive == RPOST_RESTART && may_restart(endpoint, policy)) {
		endpoint->phase = ENDPOINT_RESTARTING;
		endpoint->restart_failure = failure;
		atomic_fetch_or(&endpoint->mailbox->attention, ATTEND_HALT);
		lifecycle_review(endpoint);
		return;
	}
	abort_with(endpoint, failure);
	if (directive == RPOST_ESCALATE)
		escalate(endpoint->parent, failure);
}

static void fail_for_child(struct rpost_endpoint *endpoint)
{
	dispatcher_lock(endpoint->dispatcher);
	int failure = endpoint->escalated;

	endpoint->escalated = 0;
	dispatcher_unlock(endpoint->dispatcher);
	lifecycle_fail(endpoint, failure, NULL);
	if (!endpoint->parent)
		abort_with(endpoint, failure);
}

/* New asks are refused from here on, so that the callbacks cannot keep it going. */
static void cancel_asks(struct rpost_endpoint *endpoint)
{
	endpoint->refuses_asks = true;
	asks_end_owned(endpoint->shard, &endpoint->asks,
		       endpoint->dispatcher->phase == NODE_OPEN ? -ECANCELED : -ESHUTDOWN);
	if (endpoint->crew)
		crew_run_calls(endpoint);
}

static void restart(struct rpost_endpoint *endpoint)
{
	if (endpoint->mailbox->discard) {
		endpoint->phase = ENDPOINT_RUNNING;
		return;
	}
	cancel_asks(endpoint);
	endpoint->refuses_asks = false;
	dispatcher_lock(endpoint->dispatcher);
	endpoint->incarnation++;
	endpoint->takes_children = true;
	endpoint->escalated = 0;
	dispatcher_unlock(endpoint->dispatcher);
	tasks_end_timers(endpoint);
	endpoint->handler = endpoint->traits->on_message;
	endpoint->handlers_before_count = 0;
	if (endpoint->traits->on_restart)
		CALL_BACK(endpoint,
			  endpoint->traits->on_restart(endpoint, endpoint->restart_failure));
	start(endpoint);
}

static void give_up_name(struct rpost_endpoint *endpoint)
{
	dispatcher_lock(endpoint->dispatcher);
	endpoint_give_up_name(endpoint);
	dispatcher_unlock(endpoint->dispatcher);
}

/* An endpoint that refuses messages leaves its name before on_stop, as Spark's does. */
static void stop(struct rpost_endpoint *endpoint)
{
	struct dispatcher *dispatcher = endpoint->dispatcher;
	int status = 0;

	endpoint->phase = ENDPOINT_STOPPING;
	endpoint->refuses_asks = true;
	set_serving(endpoint, false);
	if (!endpoint->traits->serve_while_stopping) {
		give_up_name(endpoint);
		cancel_asks(endpoint);
	}
	endpoint->is_in_on_stop = true;
	if (endpoint->has_started && endpoint->traits->on_stop)
		CALL_BACK(endpoint, status = endpoint->traits->on_stop(endpoint));
	endpoint->is_in_on_stop = false;
	dispatcher_lock(dispatcher);
	if (status < 0 || !endpoint->is_put_off) {
		endpoint_note_stop(endpoint, status);
		begin_ending(endpoint);
	}
	dispatcher_unlock(dispatcher);
}

int rpost_defer_stop(struct rpost_endpoint *self)
{
	if (self != endpoint_current || !self->is_in_on_stop)
		return -EINVAL;
	if (is_off_core())
		return ON_CORE(rpost_defer_stop(self));
	self->refuses_asks = false;
	dispatcher_lock(self->dispatcher);
	self->is_put_off = true;
	dispatcher_unlock(self->dispatcher);
	return 0;
}

static void terminate(struct rpost_endpoint *endpoint)
{
	struct dispatcher *dispatcher = endpoint->dispatcher;
	struct mailbox *mailbox = endpoint->mailbox;
	struct shard *shard = endpoint->shard;

	give_up_name(endpoint);
	tasks_end_timers(endpoint);
	cancel_asks(endpoint);
	if (endpoint->traits->on_destroy)
		CALL_BACK(endpoint, endpoint->traits->on_destroy(endpoint->state));
	endpoint_enter(NULL);
	/* While there is still a name to charge. */
	if (shard->stopwatch.count > 0)
		stopwatch_lap(shard);
	dispatcher->on_vacated(shard);
	waiters_forget(endpoint);
	watches_forget(endpoint);
	inflows_orphan(endpoint);
	peer_watches_report(endpoint);

	dispatcher_lock(dispatcher);
	mailbox->endpoint = NULL;
	mailbox->inbox.task.run = reader_run_ended;
	watchers_report(endpoint);
	list_remove(&endpoint->by_listeners);
	list_remove(&endpoint->by_parent);
	if (endpoint->parent)
		mailbox_signal(endpoint->parent->mailbox, SIGNAL_COMMAND);
	dispatcher->endpoints_live--;
	traits_release(dispatcher, endpoint->traits);
	dispatcher_unlock(dispatcher);
	endpoint_free(endpoint);
	dispatcher->on_stopped(shard);
}

void lifecycle_take_step(struct rpost_endpoint *endpoint, enum step step)
{
	static void (*const steps[])(struct rpost_endpoint * endpoint) = {
		[STEP_START] = start, [STEP_FAIL] = fail_for_child, [STEP_RESTART] = restart,
		[STEP_STOP] = stop,   [STEP_TERMINATE] = terminate,
	};

	steps[step](endpoint);
}
