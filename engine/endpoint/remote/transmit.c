/* A route's sending: full packets in mid-turn, the waiters' turns, and the flush at the end. Its
 * core's thread. */
#include "outbox.h"
#include "pieces.h"
#include "replies.h"
#include "sealing.h"

#define ROUNDS_PER_FLUSH 16
/* For this long after other traffic has cut in ahead of the waiters, a flush is a single round. The
 * next small message, or its answer, then waits for the end of a short turn (mixed-ask). */
#define BRISK_NS MILLISECOND

bool route_send_packet(struct route *route)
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
	while (link_has_full_packet(&route->link) && route_send_packet(route))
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
	if (unlikely(route->trim_timer.due_ns == NEVER) && route_has_large_buffers(route))
		route_plan_trim(route);
	if (unlikely(route->vigil.timer.due_ns == NEVER) && route_may_be_waiting(route))
		vigil_start(route);
	if (route->lane)
		return flush_lane(route);
	store_relaxed(&route->card->bytes_waiting, link->stream.written - link->stream.acked);
	store_relaxed(&route->card->rtt_ns, link->flight.has_rtt ? link->flight.rtt_ns : 0);
	while (device_has_room && link_has_packet(link))
		device_has_room = route_send_packet(route);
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
