#include "outbox.h"

#include "endpoint/drain.h"
#include "pieces.h"
#include "pump.h"

/* A released outbox stays this long, so that taking and releasing a ref for each message does not
 * cost a flow and a round trip each time. */
#define LINGER_NS SECOND
/* A ring that has carried this much gives its pages back once it has been idle this long. */
#define TRIM_BYTES (4 * KIB)
#define TRIM_AFTER_NS SECOND
#define ATTACH_AGAIN_NS (10 * MILLISECOND)

static void discard(struct outbox *outbox, int reason)
{
	dispatcher_lock(outbox->shard->dispatcher);
	mailbox_discard(outbox->mailbox, reason);
	dispatcher_unlock(outbox->shard->dispatcher);
}

static int attach(struct outbox *outbox)
{
	struct route *route = route_to(outbox->shard, outbox->peer, id_core(outbox->endpoint_id));

	if (!route && outbox->peer->end_status)
		return outbox->peer->end_status;
	if (!route)
		return outbox->shard->network.is_closed ? -ESHUTDOWN : -ENOMEM;
	uint32_t flow = route->outboxes.lowest_free;

	while (flows_get(&route->outboxes, flow))
		flow++;
	if (!flows_reach(&route->outboxes, flow))
		return -ENOMEM;
	route->outboxes.members[flow] = outbox;
	route->outboxes.lowest_free = flow + 1;
	outbox->route = route;
	outbox->flow = flow;
	return 0;
}

/* False if it must wait for memory. Giving up would leave every later ref to the endpoint dead too,
 * since they share the outbox. */
static bool try_attach(struct outbox *outbox)
{
	struct core *core = &outbox->shard->core;
	int status = attach(outbox);

	if (status == -ENOMEM && !outbox->mailbox->discard) {
		timer_arm_by(&core->timers, &outbox->timer, core->now_ns + ATTACH_AGAIN_NS);
		return false;
	}
	outbox->is_attached = true;
	if (status < 0)
		discard(outbox, status);
	return true;
}

static void detach(struct outbox *outbox)
{
	struct route *route = outbox->route;

	route->outboxes.members[outbox->flow] = NULL;
	route->outboxes.lowest_free = MIN(route->outboxes.lowest_free, outbox->flow);
	if (route->selected_outbox == outbox)
		route->selected_outbox = NULL;
	outbox->route = NULL;
	outbox->direct_sender = 0;
	outbox->limit = outbox->spent;
}

static bool is_drained(const struct outbox *outbox)
{
	return !outbox->sending && mailbox_is_drained(outbox->mailbox);
}

void outbox_wake(struct timer *timer)
{
	struct outbox *outbox = container_of(timer, struct outbox, timer);

	outbox->mailbox->signals_seen |= SIGNAL_CLOSE;
	outbox_resume(outbox);
}

static void plan_trim(struct outbox *outbox)
{
	struct core *core = &outbox->shard->core;
	uint64_t head = outbox->mailbox->inbox.mpsc.ring.head;

	if (likely(outbox->trim_timer.due_ns != NEVER || head - outbox->trimmed_at < TRIM_BYTES))
		return;
	outbox->trim_seen = head;
	timer_arm(&core->timers, &outbox->trim_timer, core->now_ns + TRIM_AFTER_NS);
}

void outbox_trim(struct timer *timer)
{
	struct outbox *outbox = container_of(timer, struct outbox, trim_timer);
	struct mpsc *mpsc = &outbox->mailbox->inbox.mpsc;

	if (mpsc->ring.head != outbox->trim_seen) {
		plan_trim(outbox);
	} else if (is_drained(outbox)) {
		uint64_t waiters = mpsc_trim(mpsc);

		outbox->trimmed_at = mpsc->ring.head;
		if (waiters)
			waiters_wake(outbox->shard->dispatcher, waiters);
	}
}

/* Under the lock. Whether nobody holds it, and nobody is likely to again. */
static bool is_unwanted(struct outbox *outbox)
{
	struct core *core = &outbox->shard->core;

	if (outbox->holders > 0) {
		outbox->unheld_ns = 0;
		return false;
	}
	if (outbox->unheld_ns == 0)
		outbox->unheld_ns = core->now_ns;
	if (outbox->mailbox->discard || core->now_ns >= outbox->unheld_ns + LINGER_NS)
		return true;
	timer_arm(&core->timers, &outbox->timer, outbox->unheld_ns + LINGER_NS);
	return false;
}

/* For an outbox that is closed and drained. True if it was freed. */
static bool try_free(struct outbox *outbox)
{
	struct shard *shard = outbox->shard;

	/* Room first: once the slot is free the outbox cannot wait for it. */
	if (outbox->route && !stream_reserve(&outbox->route->link.stream, 8)) {
		outbox_stall(outbox, STALL_ROUTE);
		return false;
	}
	dispatcher_lock(shard->dispatcher);
	bool is_due = is_unwanted(outbox);
	bool freed = is_due && is_drained(outbox) && mailbox_try_free(outbox->mailbox);

	/* The next release, or the timer, raises it again. */
	if (!is_due)
		outbox->mailbox->signals_seen &= ~(uint32_t)SIGNAL_CLOSE;
	if (freed)
		outbox_unlist(outbox);
	dispatcher_unlock(shard->dispatcher);
	if (!freed)
		return false;
	if (outbox->route) {
		outbox_write_words(outbox, FRAME_CLOSE, outbox->flow, NULL, 0);
		detach(outbox);
	}
	timer_disarm(&shard->core.timers, &outbox->timer);
	timer_disarm(&shard->core.timers, &outbox->trim_timer);
	list_remove(&outbox->by_shard);
	peer_release(outbox->peer);
	free(outbox);
	return true;
}

enum task_state outbox_run(struct task *task)
{
	struct mailbox *mailbox = mailbox_of(task);
	struct outbox *outbox = mailbox->outbox;

	if (unlikely(!outbox->is_listed)) {
		list_append(&outbox->shard->outboxes, &outbox->by_shard);
		outbox->trimmed_at = mailbox->inbox.mpsc.ring.head;
		outbox->is_listed = true;
	}
	if (unlikely(!outbox->peer->is_up) && !mailbox->discard)
		return mailbox_park(mailbox, false);
	if (unlikely(!outbox->is_attached) && outbox->peer->is_up && !try_attach(outbox))
		return mailbox_park(mailbox, false);
	if (mailbox->discard && (outbox->stall == STALL_CREDIT || outbox->stall == STALL_CLOCK))
		outbox_unstall(outbox);
	if (outbox->is_recalled && (outbox->stall == STALL_ASKS || outbox->stall == STALL_CLOCK))
		outbox_write_want(outbox, 0);
	mailbox_tidy(mailbox);
	if (outbox->stall != STALL_NONE)
		return mailbox_park(mailbox, false);
	const struct route *route = outbox->route;
	bool has_room = route && list_is_empty(&route->waiting_outboxes) &&
			route_unsent(route) < ROUTE_SHARED_BYTES;
	bool busy = outbox_pump(outbox, has_room ? ROUTE_SHARED_BYTES : 0);

	plan_trim(outbox);
	if (outbox->stall == STALL_NONE && (mailbox->signals_seen & SIGNAL_CLOSE) &&
	    is_drained(outbox) && try_free(outbox))
		return TASK_DONE;
	if (outbox->stall != STALL_NONE)
		return mailbox_park(mailbox, busy);
	return mailbox_rest(mailbox, busy);
}

void outbox_grant(struct outbox *outbox, uint64_t limit)
{
	outbox->limit = MAX(outbox->limit, limit);
	if (outbox->stall == STALL_CREDIT)
		outbox_resume(outbox);
}

void outbox_recall(struct outbox *outbox)
{
	outbox->is_recalled = true;
	if (outbox->stall == STALL_CREDIT)
		outbox_unstall(outbox);
	mailbox_kick(outbox->mailbox);
}

/* A large message that has begun is still finished, so that it is a dead letter at one end only. */
void outbox_lose_endpoint(struct outbox *outbox, int status)
{
	discard(outbox, status);
	outbox_recall(outbox);
}

void outbox_lose_route(struct outbox *outbox, int status)
{
	struct route *route = outbox->route;

	discard(outbox, status);
	detach(outbox);
	outbox_resume(outbox);
	if (!outbox->sending)
		return;
	/* If it is an ask, that ends with the route's. */
	outbox->sending->letter.is_settled = true;
	outbox_bury(outbox, &outbox->sending->letter, status);
	pieces_retire(route, outbox->sending);
	outbox->sending = NULL;
}

bool outboxes_are_drained(const struct shard *shard)
{
	list_for_each(at, &shard->outboxes)
		if (!is_drained(container_of(at, struct outbox, by_shard)))
			return false;
	return true;
}
