#include "replies.h"

#include "endpoint/answer.h"
#include "inflow.h"
#include "pieces.h"

#define REPLIES_BYTES_MAX (32 * MIB)
/* Over all of a peer's routes. Beyond it, the peer is asking without reading. */
#define PENDING_FRAMES_MAX (1U << 21)
/* A route reports its frames in steps, so that a short queue writes nothing that cores share. */
#define PENDING_STEP 1024U
#define PENDING_PARCEL_BYTES (16 * KIB)

static_assert(FRAME_BYTES_MAX <= PENDING_PARCEL_BYTES, "any frame fits a parcel");

static void review_choke(struct route *route)
{
	/* It lifts only at half, or each reply would shuffle every waiting ask to and fro. */
	route->is_choked = route->replies_bytes > REPLIES_BYTES_MAX / (route->is_choked ? 2 : 1);
	if (!route->is_choked)
		inflows_resume(route);
}

static void charge(struct route *route, uint64_t size)
{
	route->replies_bytes += message_cost(size);
	review_choke(route);
	route_mark_dirty(route);
}

static void drop(struct parcel *parcel)
{
	list_remove(&parcel->link);
	parcel_free(parcel);
}

/* A pending parcel's size says how far it is filled. NULL without memory. */
static void *extend_pending(struct route *route, uint32_t length)
{
	struct parcel *last = container_of(route->pending.previous, struct parcel, link);

	if (list_is_empty(&route->pending) ||
	    last->letter.message.size + length > PENDING_PARCEL_BYTES) {
		last = parcel_new(&(struct letter){ .message.size = PENDING_PARCEL_BYTES });
		if (!last)
			return NULL;
		last->letter.message.size = 0;
		list_append(&route->pending, &last->link);
	}
	last->letter.message.size += length;
	return (uint8_t *)parcel_bytes(last) + last->letter.message.size - length;
}

void replies_send(struct route *route, const struct frame *frame)
{
	if (route->is_broken ||
	    (route->pending_count == 0 && route_unsent(route) < ROUTE_DIRECT_BYTES &&
	     route_write_control(route, frame)))
		return;
	void *space = extend_pending(route, frame_length(frame));

	if (!space) {
		route_break(route, CAUSE_MEMORY);
		return;
	}
	frame_write(space, frame);
	charge(route, frame_length(frame));
	if (++route->pending_count % PENDING_STEP == 0 &&
	    ++route->peer->pending_steps > PENDING_FRAMES_MAX / PENDING_STEP)
		route_break(route, "it left over 2,097,152 answers unread");
}

void replies_send_bytes(struct route *route, uint64_t ask_id, const void *data, size_t size)
{
	const struct frame frame = frame_of_reply(&ask_id, data, size);

	replies_send(route, &frame);
}

static void send_failure(struct route *route, uint64_t ask_id, const struct answer *failure)
{
	const uint64_t words[] = { ask_id, (uint32_t)failure->code, failure->may_have_run };

	replies_send(route, &(struct frame){ .kind = FRAME_FAILURE,
					     .argument = failure_from_status(failure->status),
					     .word_count = count_of(words),
					     .words = words,
					     .size = (uint32_t)failure->size,
					     .body = failure->data });
}

static int send_large(struct route *route, uint64_t ask_id, const struct answer *answer)
{
	struct answer failure = { .status = -ENOMEM, .may_have_run = true };
	const struct letter letter = { .message = { .data = answer->data, .size = answer->size },
				       .ask_id = ask_id };
	struct parcel *parcel = NULL;
	struct rpost_error text;

	if (answer->size > route->peer->message_max)
		failure = answer_too_large(answer->size, route->peer->message_max, &text);
	else if ((parcel = answer_keep(answer)))
		parcel_label(parcel, &letter);
	else
		parcel = parcel_copy(&letter);
	if (!parcel) {
		send_failure(route, ask_id, &failure);
		return failure.status;
	}
	list_append(&route->large_replies, &parcel->link);
	charge(route, answer->size);
	return 0;
}

int replies_answer(struct route *route, uint64_t ask_id, const struct answer *answer)
{
	if (!route || route->is_broken)
		return 0;
	if (answer->status != 0)
		send_failure(route, ask_id, answer);
	else if (answer->size > route->reply_inline_max)
		return send_large(route, ask_id, answer);
	else
		replies_send_bytes(route, ask_id, answer->data, answer->size);
	return 0;
}

int replies_reply_slowly(struct route *route, uint64_t ask_id, const void *data, size_t size)
{
	return replies_answer(route, ask_id, &(struct answer){ .data = data, .size = size });
}

bool replies_may_keep(const struct route *route)
{
	/* One link may use half of the core's relays. */
	return !route || route->kept_asks <= route->shard->dispatcher->options.asks_max / 2;
}

void replies_keep(struct shard *shard, struct ask *relay, const struct letter *letter)
{
	struct route *route = letter->inflow->route;

	ask_open(&shard->asks, relay, ASK_FOR_PEER, letter->timeout_ns);
	ask_set_owner(relay, route, route ? &route->kept : NULL);
	relay->relay_to = letter->ask_id;
	if (route)
		route->kept_asks++;
}

void replies_end_kept(struct route *route, uint64_t ask_id, const struct answer *answer)
{
	if (!route)
		return;
	route->kept_asks--;
	if (answer)
		replies_answer(route, ask_id, answer);
}

static bool serve_pending(struct route *route)
{
	struct parcel *parcel = list_first(&route->pending, struct parcel, link);
	struct frame frame = frame_at((uint8_t *)parcel_bytes(parcel) + route->pending_sent);

	frame.body = frame.words + frame.word_count;
	if (!route_write_control(route, &frame))
		return false;
	if (route->pending_count-- % PENDING_STEP == 0)
		route->peer->pending_steps--;
	route->replies_bytes -= message_cost(frame_length(&frame));
	route->pending_sent += frame_length(&frame);
	if (route->pending_sent == parcel->letter.message.size) {
		route->pending_sent = 0;
		drop(parcel);
	}
	return true;
}

/* One large reply is in the stream at a time, which bounds what the peer must assemble. */
static bool serve_large(struct route *route)
{
	struct parcel *parcel = list_first(&route->large_replies, struct parcel, link);
	const uint64_t words[] = { parcel->letter.ask_id, parcel->letter.message.size };

	if (!route->large_reply_has_begun) {
		route->large_reply_sent = 0;
		route->large_reply_has_begun =
			route_write_control(route, &(struct frame){ .kind = FRAME_BEGIN_REPLY,
								    .word_count = count_of(words),
								    .words = words });
		return route->large_reply_has_begun;
	}
	if (!pieces_write(route, FLOW_OF_REPLIES, parcel, &route->large_reply_sent))
		return false;
	if (route->large_reply_sent == parcel->letter.message.size) {
		route->large_reply_has_begun = false;
		route->replies_bytes -= message_cost(route->large_reply_sent);
		list_remove(&parcel->link);
		pieces_retire(route, parcel);
	}
	return true;
}

static void serve_quantum(struct route *route, const struct list *queue,
			  bool (*serve)(struct route *route))
{
	uint32_t end = route->link.stream.written + ROUTE_QUANTUM_BYTES;

	while (!list_is_empty(queue) && is_before(route->link.stream.written, end) && serve(route))
		continue;
}

void replies_serve(struct route *route)
{
	serve_quantum(route, &route->pending, serve_pending);
	serve_quantum(route, &route->large_replies, serve_large);
	review_choke(route);
}

void replies_close(struct route *route)
{
	asks_end_owned(route->shard, &route->kept, -ECONNRESET);
	for (struct list *at; (at = list_pop(&route->large_replies));)
		pieces_retire(route, container_of(at, struct parcel, link));
	list_for_each(at, &route->pending)
		drop(container_of(at, struct parcel, link));
}
