#include "route.h"

/* Together they take at least the liveness time, and each is followed by a resend. */
#define ROLL_CALLS_TO_GIVE_UP 16

static uint64_t liveness_of(const struct route *route)
{
	return route->shard->dispatcher->options.liveness_ns;
}

static void set_counted(struct route *route, bool is_counted)
{
	struct dispatcher *dispatcher = route->shard->dispatcher;

	if (route->vigil.is_counted == is_counted)
		return;
	route->vigil.is_counted = is_counted;
	if (!is_counted)
		atomic_fetch_sub(&route->peer->vigils, 1);
	else if (atomic_fetch_add(&route->peer->vigils, 1) == 0)
		trigger_raise(&dispatcher->on_vigil, &dispatcher->shards[0]->core);
}

static struct standstill standstill_at(const struct route *route, uint32_t offset)
{
	return (struct standstill){ offset, load_relaxed(&route->peer->roll_calls),
				    route->shard->core.now_ns };
}

/* Returns for how many roll calls a direction has waited at `offset`, and asks for another. */
static uint32_t measure(struct route *route, struct standstill *standstill, bool is_waiting,
			uint32_t offset)
{
	struct standstill now = standstill_at(route, offset);

	if (!is_waiting || offset != standstill->offset)
		*standstill = now;
	if (now.since_ns - standstill->since_ns >= liveness_roll_call_interval(liveness_of(route)))
		store_relaxed(&route->peer->wants_roll_call, true);
	return now.roll_calls - standstill->roll_calls;
}

static void judge(struct route *route)
{
	struct vigil *vigil = &route->vigil;
	struct link *link = &route->link;
	uint32_t sending = measure(route, &vigil->sending,
				   link->stream.acked != link->stream.written, link->stream.acked);
	uint32_t receiving =
		measure(route, &vigil->receiving, link->reorder.count > 0, link->reorder.received);

	/* The sender knows more about the cause, so it is given time to speak first. */
	if (sending >= ROLL_CALLS_TO_GIVE_UP || receiving >= 2 * ROLL_CALLS_TO_GIVE_UP) {
		route_break(route, farewell_causes[link->mtu.is_too_narrow ? FAREWELL_NARROW
									   : FAREWELL_STUCK]);
	} else if (sending > vigil->roll_calls_seen) {
		flight_hasten(&link->flight, route->shard->core.now_ns);
		route_mark_dirty(route);
	}
	vigil->roll_calls_seen = sending;
}

static void arm(struct route *route)
{
	struct core *core = &route->shard->core;

	timer_arm(&core->timers, &route->vigil.timer,
		  core->now_ns + liveness_tick(liveness_of(route)));
}

static void expire(struct timer *timer)
{
	struct route *route = container_of(timer, struct route, vigil.timer);

	set_counted(route, asks_are_awaited(&route->awaited) || route_may_be_waiting(route) ||
				   !list_is_empty(&route->vigil.waiting_for_credit));
	if (!route->vigil.is_counted)
		return;
	/* Shared memory drops nothing. */
	if (!route->lane)
		judge(route);
	arm(route);
}

void vigil_open(struct route *route)
{
	timer_init(&route->vigil.timer, expire);
	list_init(&route->vigil.waiting_for_credit);
}

void vigil_close(struct route *route)
{
	timer_disarm(&route->shard->core.timers, &route->vigil.timer);
	set_counted(route, false);
}

/* Most waits are over before the first tick, and then no other core hears of them. */
void vigil_start(struct route *route)
{
	route->vigil.sending = standstill_at(route, route->link.stream.acked);
	route->vigil.receiving = standstill_at(route, route->link.reorder.received);
	arm(route);
}

void vigil_await_credit(struct route *route, struct list *waiting)
{
	list_append(&route->vigil.waiting_for_credit, waiting);
	if (route->vigil.timer.due_ns == NEVER)
		vigil_start(route);
}
