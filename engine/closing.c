/* Closing a node. It runs as a task on every core and needs no thread of its own; core 0 moves the
 * phases on.
 *
 *	stopping: endpoints handle what they had accepted, and stop
 *	flushing: outboxes empty into their links, and links wait for their acks
 *	ending:   each core gives its links up, and last core 0 says goodbye for all
 *
 * Once `linger` has passed, what is still waiting becomes dead letters instead. */
#include "endpoint/crew.h"
#include "endpoint/future.h"
#include "endpoint/lifecycle.h"
#include "endpoint/lookup.h"
#include "endpoint/remote/outbox.h"
#include "node.h"

#define LOOK_AGAIN_NS (200 * MICROSECOND)
/* After `linger`, the aborts get this long before waits are ended, and then again each time. */
#define END_WAITS_NS (50 * MILLISECOND)
/* How long the goodbyes may wait for a full device. */
#define GOODBYE_NS (20 * MILLISECOND)

static void alert_cores(struct rpost_node *node)
{
	for (uint32_t i = 0; i < node->dispatcher.shard_count; i++)
		trigger_raise(&node->cores[i]->on_closing, &node->cores[i]->shard->core);
}

static void close_endpoint(struct mailbox *mailbox)
{
	if (mailbox->endpoint)
		endpoint_close(mailbox->endpoint, -ESHUTDOWN);
}

static void abort_endpoint(struct mailbox *mailbox)
{
	if (mailbox->endpoint)
		endpoint_abort(mailbox->endpoint, -ESHUTDOWN);
}

static void close_outbox(struct mailbox *mailbox)
{
	if (mailbox->outbox || mailbox->alias)
		mailbox_refuse(mailbox, -ESHUTDOWN);
}

void rpost_node_shutdown(struct rpost_node *node)
{
	struct dispatcher *dispatcher = &node->dispatcher;

	/* All under the lock, so that another thread's rpost_node_close() cannot overtake it. */
	dispatcher_lock(dispatcher);
	if (dispatcher->phase == NODE_OPEN) {
		node->linger_end_ns =
			time_after(dispatcher_now(dispatcher), dispatcher->options.linger_ns);
		atomic_store(&dispatcher->phase, NODE_STOPPING);
		dispatcher_visit(dispatcher, close_endpoint);
		alert_cores(node);
	}
	dispatcher_unlock(dispatcher);
}

void closing_note_stop(struct shard *shard)
{
	struct node_core *first = shard->dispatcher->node->cores[0];

	if (shard->dispatcher->phase != NODE_OPEN)
		trigger_raise(&first->on_closing, &first->shard->core);
}

static bool all_are_flushed(const struct rpost_node *node)
{
	for (uint32_t i = 0; i < node->dispatcher.shard_count; i++)
		if (!node->cores[i]->is_flushed)
			return false;
	return true;
}

static bool others_are_done(const struct rpost_node *node)
{
	for (uint32_t i = 1; i < node->dispatcher.shard_count; i++)
		if (!node->cores[i]->is_done)
			return false;
	return true;
}

/* A blocking handler that is waiting for room or for an answer would keep the node open for
 * ever. */
static void end_waits(struct dispatcher *dispatcher)
{
	dispatcher_lock(dispatcher);
	bool has_workers = !list_is_empty(&dispatcher->workers);

	if (has_workers)
		dispatcher_visit(dispatcher, close_outbox);
	dispatcher_unlock(dispatcher);
	if (has_workers)
		futures_shut_down(dispatcher);
}

static void advance(struct rpost_node *node, uint64_t now_ns)
{
	struct dispatcher *dispatcher = &node->dispatcher;
	bool is_late = now_ns >= node->linger_end_ns;

	if (dispatcher->phase == NODE_STOPPING && node->is_overdue &&
	    now_ns >= node->end_waits_ns) {
		end_waits(dispatcher);
		node->end_waits_ns = now_ns + END_WAITS_NS;
	}
	dispatcher_lock(dispatcher);
	if (dispatcher->phase == NODE_STOPPING && dispatcher->endpoints_live == 0) {
		/* First, or a core could find itself flushed while its outboxes still accept. */
		dispatcher_visit(dispatcher, close_outbox);
		atomic_store(&dispatcher->phase, NODE_FLUSHING);
		alert_cores(node);
	} else if (dispatcher->phase == NODE_STOPPING && is_late && !node->is_overdue) {
		node->is_overdue = true;
		node->end_waits_ns = now_ns + END_WAITS_NS;
		dispatcher_visit(dispatcher, abort_endpoint);
	} else if (dispatcher->phase == NODE_FLUSHING && (is_late || all_are_flushed(node))) {
		node->is_overdue |= !all_are_flushed(node);
		atomic_store(&dispatcher->phase, NODE_ENDING);
		alert_cores(node);
	}
	dispatcher_unlock(dispatcher);
}

static bool has_passed_everything_on(struct shard *shard)
{
	return !load_relaxed(&shard->core.posted) && !shard->on_signal.raised &&
	       mpsc_is_drained(&shard->answers.mpsc) && outboxes_are_drained(shard);
}

/* Core 0 carries the other cores' last acks, so it goes last. */
static void end_first(struct node_core *core)
{
	struct rpost_node *node = core->node;
	struct shard *shard = core->shard;
	uint64_t now_ns = shard->core.now_ns;

	if (!shard->network.is_closed) {
		if (!others_are_done(node))
			return;
		node->linger_end_ns = MIN(node->linger_end_ns, now_ns + GOODBYE_NS);
		if (!mpsc_is_drained(&shard->packets.mpsc) && now_ns < node->linger_end_ns)
			return;
		routes_shut_down(shard);
		peers_close(&node->dispatcher);
		lookups_shut_down(&node->dispatcher);
		node->linger_end_ns = now_ns + GOODBYE_NS;
		return;
	}
	if (!has_passed_everything_on(shard) ||
	    (network_has_output(&shard->network) && now_ns < node->linger_end_ns))
		return;
	futures_shut_down(&node->dispatcher);
	atomic_store(&core->is_done, true);
	event_wake(&node->stopped);
}

static void step(struct timer *timer)
{
	struct node_core *core = container_of(timer, struct node_core, closing_timer);
	struct shard *shard = core->shard;
	enum node_phase phase = shard->dispatcher->phase;

	if (phase == NODE_FLUSHING)
		atomic_store(&core->is_flushed,
			     has_passed_everything_on(shard) && routes_are_flushed(shard));
	if (phase != NODE_ENDING && shard->index == 0) {
		advance(core->node, shard->core.now_ns);
	} else if (phase == NODE_ENDING && shard->index == 0) {
		end_first(core);
	} else if (phase == NODE_ENDING) {
		routes_shut_down(shard);
		atomic_store(&core->is_done, has_passed_everything_on(shard));
	}
	if (!core->is_done)
		timer_arm(&shard->core.timers, timer, shard->core.now_ns + LOOK_AGAIN_NS);
}

/* Timers run after tasks, so a step sees what was posted before the alert already done. */
static void take_alert(struct trigger *trigger)
{
	struct node_core *core = container_of(trigger, struct node_core, on_closing);

	if (!core->is_done)
		timer_arm(&core->shard->core.timers, &core->closing_timer, 0);
}

void closing_prepare(struct node_core *core)
{
	trigger_init(&core->on_closing, take_alert);
	timer_init(&core->closing_timer, step);
}

int node_result(const struct rpost_node *node)
{
	if (node->dispatcher.stop_status < 0)
		return node->dispatcher.stop_status;
	return node->is_overdue ? -ETIMEDOUT : 0;
}

static bool would_wait_for_itself(const struct rpost_node *node)
{
	return core_current || (endpoint_current && rpost_node_of(endpoint_current) == node);
}

static bool has_closed(void *node)
{
	return node_is_done(node);
}

/* Patience is counted from the end of `linger`, if it has one. */
static int wait_in_simulation(struct rpost_node *node)
{
	struct simulation *simulation = node->dispatcher.simulation;
	int status = simulation->run_until(simulation, has_closed, node,
					   node->dispatcher.options.linger_ns);

	if (status == -ETIMEDOUT)
		status = simulation->run_until(simulation, has_closed, node, NEVER);
	return status < 0 ? status : node_result(node);
}

int rpost_node_wait(struct rpost_node *node)
{
	if (would_wait_for_itself(node))
		return -EDEADLK;
	if (node->dispatcher.simulation)
		return wait_in_simulation(node);
	for (uint32_t seen = event_read(&node->stopped); !node_is_done(node);
	     seen = event_read(&node->stopped))
		event_wait(&node->stopped, seen, NEVER);
	return node_result(node);
}

int rpost_node_close(struct rpost_node *node)
{
	if (!node)
		return 0;
	if (would_wait_for_itself(node))
		return -EDEADLK;
	if (node->dispatcher.simulation)
		return node->dispatcher.simulation->close(node->dispatcher.simulation);
	rpost_node_shutdown(node);
	int status = rpost_node_wait(node);

	lending_finish(node);
	/* A spawn that lost the race with the shutdown may still be leaving, and so may a
	 * lender. */
	pthread_mutex_lock(&node->placement);
	pthread_mutex_unlock(&node->placement);
	for (uint32_t i = 0; i < node->dispatcher.shard_count; i++)
		if (node->cores[i]->has_thread)
			pthread_join(node->cores[i]->thread, NULL);
	crews_join(&node->dispatcher);
	node_free(node);
	return status;
}
