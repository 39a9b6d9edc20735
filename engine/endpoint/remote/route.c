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
#define ROUNDS_PER_FLUSH 16
/* For this long after other traffic has cut in ahead of the waiters, a flush is a single round. The
 * next small message, or its answer, then waits for the end of a short turn (mixed-ask). */
#define BRISK_NS MILLISECOND

static void expire(struct timer *timer)
{
	struct route *route = container_of(timer, struct route, timer);

	link_expire(&route->link, route->shard->core.now_ns);
	route_mark_dirty(route);
}

static bool has_large_buffers(const struct route *route)
{
	return link_has_large_buffers(&route->link) || route->framer.buffer;
}

static uint64_t buffer_bytes(const struct route *route)
{
	return (uint64_t)route->link.stream.capacity + route->link.reorder.capacity +
	       (route->framer.buffer ? FRAME_BYTES_MAX : 0);
}

static void plan_trim(struct route *route)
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
	if (has_large_buffers(route))
		plan_trim(route);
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

/* False if the device is full. */
static bool send_packet(struct route *route)
{
	uint8_t *datagram = network_reserve(route->shard);
	bool is_resend;
	uint32_t size;

	if (unlikely(!datagram))
		return false;
	if (unlikely(route->seal)) {
		size = sealing_build(route, datagram, &is_resend);
		network_commit(route->shard, &route->peer->address, size + TAG_BYTES);
	} else {
		size = link_build(&route->link, datagram, route->shard->core.now_ns, &is_resend);
		network_commit(route->shard, &route->peer->address, size);
	}
	route->shard->core.drowsy &= size == sizeof(struct link_header);
	count(&route->card->packets_sent);
	count_by(&route->card->bytes_sent, size);
	if (unlikely(is_resend)) {
		count(&route->shard->card->counters.packets_resent);
		count(&route->card->packets_resent);
	}
	return true;
}

static void send_full_packets(struct route *route)
{
	if (route->lane) {
		lane_send(route, route->link.payload_max);
		return;
	}
	while (link_has_full_packet(&route->link) && send_packet(route))
		continue;
}

void route_commit(struct route *route, uint32_t length)
{
	struct link *link = &route->link;

	stream_commit(&link->stream, length);
	route_mark_dirty(route);
	if (link_has_full_packet(link))
		send_full_packets(route);
	uint32_t unsent = route_unsent(route);

	/* With a packet's worth left, the window or the device is full, and the flush tries again.
	 */
	if (unsent + link->payload_max < ROUTE_DIRECT_BYTES)
		stream_clear_way(&link->stream,
				 link->payload_max - 1 - (unsent < link->payload_max ? unsent : 0));
}

/* Waiters are served while the stream is short, and now and then even if direct sends keep it long.
 */
static bool is_time_to_serve(const struct route *route)
{
	return route_unsent(route) < ROUTE_SHARED_BYTES ||
	       route->link.stream.sent - route->served_at >= ROUTE_SHARED_BYTES;
}

static bool has_waiters(const struct route *route)
{
	return !list_is_empty(&route->waiting_outboxes) || replies_are_waiting(route);
}

/* A round is a quantum of replies and a quantum of the outbox that has waited longest. */
static void serve_rounds(struct route *route, int rounds)
{
	for (int round = 0; has_waiters(route) && is_time_to_serve(route); round++) {
		uint32_t written = route->link.stream.written;
		struct list *first = route->waiting_outboxes.next;

		if (round == rounds) {
			route_mark_dirty(route);
			return;
		}
		route->served_at = route->link.stream.sent;
		replies_serve(route);
		if (!list_is_empty(&route->waiting_outboxes))
			outbox_serve(container_of(first, struct outbox, waiting));
		/* The stream's window is full, and the ack that opens it brings us back. */
		if (route->link.stream.written == written && route->waiting_outboxes.next == first)
			return;
	}
}

OUT_OF_LINE static void serve_waiters(struct route *route)
{
	const struct stream *stream = &route->link.stream;
	uint64_t now_ns = route->shard->core.now_ns;

	if (route->has_left_waiters && stream->written != route->served_to)
		route->brisk_until_ns = now_ns + BRISK_NS;
	serve_rounds(route, now_ns < route->brisk_until_ns ? 1 : ROUNDS_PER_FLUSH);
	route->has_left_waiters = has_waiters(route);
	route->served_to = stream->written;
}

static bool flush_lane(struct route *route)
{
	struct core *core = &route->shard->core;
	bool has_sent = lane_send(route, 1);
	uint64_t retry_ns = lane_retry_ns(route);

	store_relaxed(&route->card->bytes_waiting, route_unsent(route));
	if (unlikely(!list_is_empty(&route->retired)))
		pieces_release(route);
	if (unlikely(retry_ns <= core->now_ns || (has_sent && has_waiters(route))))
		route_mark_dirty(route);
	else
		timer_arm_by(&core->timers, &route->timer, retry_ns);
	return has_sent;
}

bool route_flush(struct route *route)
{
	struct link *link = &route->link;
	uint64_t number = link->next_number;
	bool device_has_room = true;

	if (unlikely(route->is_broken))
		return true;
	if (unlikely(!list_is_empty(&route->retired)))
		pieces_release(route);
	if (unlikely(has_waiters(route)))
		serve_waiters(route);
	if (unlikely(route->trim_timer.due_ns == NEVER) && has_large_buffers(route))
		plan_trim(route);
	if (unlikely(route->vigil.timer.due_ns == NEVER) && route_may_be_waiting(route))
		vigil_start(route);
	if (route->lane)
		return flush_lane(route);
	store_relaxed(&route->card->bytes_waiting, link->stream.written - link->stream.acked);
	store_relaxed(&route->card->rtt_ns, link->flight.has_rtt ? link->flight.rtt_ns : 0);
	while (device_has_room && link_has_packet(link))
		device_has_room = send_packet(route);
	if (unlikely(!device_has_room || (has_waiters(route) && link->next_number != number)))
		route_mark_dirty(route);
	timer_arm_by(&route->shard->core.timers, &route->timer, link_deadline(link));
	return device_has_room || link->next_number != number;
}

bool route_write_control(struct route *route, const struct frame *frame)
{
	uint32_t start = route->link.stream.written;

	if (!route_write(route, frame))
		return false;
	if (frame->kind >= FRAME_OPEN) {
		if (route->chatter.end != start)
			route->chatter.start = start;
		route->chatter.end = route->link.stream.written;
	}
	return true;
}

static bool is_flushed(const struct route *route)
{
	const struct stream *stream = &route->link.stream;
	uint32_t end =
		route->chatter.end == stream->written ? route->chatter.start : stream->written;
	uint32_t acked = route->lane ? lane_acked(route) : stream->acked;

	return !replies_are_waiting(route) && (acked == stream->written || !is_before(acked, end));
}

bool routes_are_flushed(const struct shard *shard)
{
	list_for_each(at, &shard->network.routes)
		if (!is_flushed(container_of(at, struct route, by_shard)))
			return false;
	return true;
}

void routes_shut_down(struct shard *shard)
{
	shard->network.is_closed = true;
	list_for_each(at, &shard->network.routes) {
		struct route *route = container_of(at, struct route, by_shard);

		route->link.mtu.to_send = 0;
		if (route->link.ack_ns != NEVER || route->link.ack_now)
			send_packet(route);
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
