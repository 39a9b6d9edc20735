#include "route.h"

#include "endpoint/draft.h"
#include "inflow.h"
#include "link/keyed.h"
#include "outbox.h"
#include "peer_watch.h"
#include "pieces.h"
#include "replies.h"
#include "sealing.h"

#define TRIM_AFTER_NS SECOND

static void expire(struct timer *timer)
{
	struct route *route = container_of(timer, struct route, timer);

	link_expire(&route->link, route->shard->core.now_ns);
	route_mark_dirty(route);
}

static uint64_t buffer_bytes(const struct route *route)
{
	return (uint64_t)route->link.stream.capacity + route->link.reorder.capacity +
	       (route->framer.buffer ? FRAME_BYTES_MAX : 0);
}

void route_plan_trim(struct route *route)
{
	struct core *core = &route->shard->core;

	route->trim_seen = route->link.reorder.received;
	timer_arm(&core->timers, &route->trim_timer, core->now_ns + TRIM_AFTER_NS);
}

static void trim(struct timer *timer)
{
	struct route *route = container_of(timer, struct route, trim_timer);
	uint64_t bytes = buffer_bytes(route);

	link_trim(&route->link);
	if (route->link.reorder.received - route->trim_seen < route->link.payload_max)
		framer_trim(&route->framer);
	tidy_note(route->shard, bytes - buffer_bytes(route));
	if (route_has_large_buffers(route))
		route_plan_trim(route);
}

/* Under the lock. */
static void ask_for_review(struct route *route)
{
	if (list_is_empty(&route->by_review))
		list_append(&route->shard->to_review, &route->by_review);
	trigger_raise(&route->shard->on_peer_change, &route->shard->core);
}

void routes_ask_for_review(struct peer *peer)
{
	list_for_each(at, &peer->routes)
		ask_for_review(container_of(at, struct route, by_peer));
}

static void join_peer(struct route *route, struct peer *peer)
{
	peer_retain(peer);
	list_init(&route->by_review);
	dispatcher_lock(peer->dispatcher);
	list_append(&peer->routes, &route->by_peer);
	/* It may have ended since the caller looked. */
	if (peer->end_status)
		ask_for_review(route);
	dispatcher_unlock(peer->dispatcher);
}

static void leave_peer(struct route *route)
{
	dispatcher_lock(route->shard->dispatcher);
	list_remove(&route->by_peer);
	list_remove(&route->by_review);
	dispatcher_unlock(route->shard->dispatcher);
	peer_release(route->peer);
}

static struct route *route_open(struct shard *shard, struct peer *peer, uint8_t remote_core)
{
	struct route **bucket = route_bucket(&shard->network, peer->local_id, remote_core);
	struct route *route = allocate_lines(sizeof(*route));
	bool is_sealed = peerings_have_key(&shard->dispatcher->peerings) && !peer->is_on_shm;

	if (!route)
		return NULL;
	*route = (struct route){ .next_in_bucket = *bucket,
				 .local_id = peer->local_id,
				 .remote_core = remote_core,
				 .shard = shard,
				 .reply_inline_max = MIN(peer->message_max, FRAME_BODY_MAX),
				 .served_at = FIRST_OFFSET,
				 .chatter = { FIRST_OFFSET, FIRST_OFFSET },
				 .heard = &shard->heard[peer->place] };
	if (link_open(&route->link, &(struct link_options){ peer->remote_id, (uint8_t)shard->index,
							    remote_core, peer->datagram_max,
							    is_sealed ? TAG_BYTES : 0 }) < 0) {
		free(route);
		return NULL;
	}
	struct list *lists[] = {
		&route->dirty,		 &route->pending, &route->waiting_outboxes,
		&route->large_replies,	 &route->awaited, &route->all_inflows,
		&route->waiting_inflows, &route->kept,	  &route->waiting_for_clock,
		&route->watching,	 &route->retired
	};

	for (size_t i = 0; i < count_of(lists); i++)
		list_init(lists[i]);
	timer_init(&route->timer, expire);
	timer_init(&route->trim_timer, trim);
	vigil_open(route);
	route->peer = peer;
	route->card = link_card_take(shard, peer, remote_core);
	if (!route->card || (peer->is_on_shm && lane_open(route) < 0) ||
	    (is_sealed && !sealing_open(route))) {
		link_card_give(shard, route->card);
		link_close(&route->link);
		free(route);
		return NULL;
	}
	join_peer(route, peer);
	shard->network.datagram_routes += !route->lane;
	list_append(&shard->network.routes, &route->by_shard);
	return *bucket = route;
}

struct route *route_to(struct shard *shard, struct peer *peer, uint8_t remote_core)
{
	if (peer->end_status || shard->network.is_closed)
		return NULL;
	struct route *route = route_find(&shard->network, peer->local_id, remote_core);

	return route ? route : route_open(shard, peer, remote_core);
}

/* The callbacks of its asks run last, when nothing can reach the route any more. */
static void route_close(struct route *route, int status)
{
	struct shard *shard = route->shard;
	struct route **at = route_bucket(&shard->network, route->local_id, route->remote_core);

	while (*at != route)
		at = &(*at)->next_in_bucket;
	*at = route->next_in_bucket;
	list_remove(&route->by_shard);
	if (shard->network.drafting)
		draft_abandon(shard);
	route->is_broken = true;
	for (uint32_t i = 0; i < route->outboxes.capacity; i++)
		if (route->outboxes.members[i])
			outbox_lose_route(route->outboxes.members[i], status);
	inflows_lose_route(route);
	peer_watches_lose_route(route);
	replies_close(route);
	asks_end_awaited(shard, &route->awaited, status);
	asks_end_awaited(shard, &route->watching, status);
	vigil_close(route);
	list_remove(&route->dirty);
	timer_disarm(&shard->core.timers, &route->timer);
	timer_disarm(&shard->core.timers, &route->trim_timer);
	if (route->reply_assembly) {
		shard->network.assembling_bytes -= route->reply_assembly->letter.message.size;
		parcel_free(route->reply_assembly);
	}
	pieces_close(route);
	/* Or what peers once needed would pile up for as long as others keep the core busy. */
	parcel_cache_free_large(&shard->parcels);
	free((void *)route->outboxes.members);
	free((void *)route->inflows.members);
	shard->network.datagram_routes -= !route->lane;
	lane_close(route->lane);
	sealing_close(route);
	tidy_note(shard, sizeof(*route) + buffer_bytes(route));
	framer_close(&route->framer);
	link_close(&route->link);
	link_card_give(shard, route->card);
	leave_peer(route);
	free(route);
}

bool route_break(struct route *route, const char *cause)
{
	route->is_broken = true;
	peer_break(route->peer, cause);
	return false;
}

void route_ping(struct route *route)
{
	route->link.ping_now = true;
	route_mark_dirty(route);
}

static struct route *next_to_review(struct shard *shard)
{
	dispatcher_lock(shard->dispatcher);
	struct list *first = list_pop(&shard->to_review);

	dispatcher_unlock(shard->dispatcher);
	return first ? container_of(first, struct route, by_review) : NULL;
}

void routes_review(struct trigger *trigger)
{
	struct shard *shard = container_of(trigger, struct shard, on_peer_change);

	for (struct route *route; (route = next_to_review(shard));) {
		if (route->peer->end_status)
			route_close(route, route->peer->end_status);
		else
			route_ping(route);
	}
}

void routes_shut_down(struct shard *shard)
{
	shard->network.is_closed = true;
	list_for_each(at, &shard->network.routes) {
		struct route *route = container_of(at, struct route, by_shard);

		route->link.mtu.to_send = 0;
		if (route->link.ack_ns != NEVER || route->link.ack_now)
			route_send_packet(route);
		route_close(route, route->peer->end_status ? route->peer->end_status : -ESHUTDOWN);
	}
}

bool flows_reach(struct flows *flows, uint32_t number)
{
	uint32_t capacity = MAX(flows->capacity, 8);

	if (number < flows->capacity)
		return true;
	while (capacity <= number)
		capacity *= 2;
	void **members = (void **)allocate_lines(capacity * sizeof(void *));

	if (!members)
		return false;
	copy_bytes((void *)members, (const void *)flows->members, flows->capacity * sizeof(void *));
	free((void *)flows->members);
	flows->members = members;
	flows->capacity = capacity;
	return true;
}
