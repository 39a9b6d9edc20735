/* Acting on the frames that a route receives. A function here that returns false has found the peer
 * breaking the protocol, or memory gone; the stream cannot go on after that. */
#include "endpoint/handle.h"
#include "endpoint/lookup.h"
#include "outbox.h"
#include "peer_watch.h"
#include "replies.h"
#include "runs.h"

/* The large replies that one core may be putting together at once. Messages are held to credit. */
#define ASSEMBLING_BYTES_MAX (4 * GIB)
#define ASSEMBLING_TEXT                                                                            \
	"the core is already receiving 4 GiB of large replies, which is its limit; ask for fewer " \
	"at once"
#define FILL_PREFETCH_BYTES 2048U

static void deliver(struct inflow *inflow, struct letter *letter)
{
	struct rpost_endpoint *endpoint = inflow->endpoint;

	if (likely(endpoint_is_ready(endpoint))) {
		endpoint_enter(endpoint);
		enum verdict verdict = endpoint_handle(endpoint, letter);

		endpoint_enter(NULL);
		if (likely(verdict != VERDICT_LEFT))
			return;
		endpoint->is_stuck = false;
	}
	inflow_queue(inflow, letter);
}

/* Charges the selected flow for a message, and describes it. */
static bool admit(struct route *route, struct rpost_message message, uint64_t ask_id,
		  struct letter *letter)
{
	struct inflow *inflow = route->selected_inflow;

	route_describe(route, message, ask_id, letter);
	return likely(inflow && inflow->assembly_left == 0 &&
		      message.size <= route->peer->message_max &&
		      credit_receive(&inflow->credit, message_cost(message.size)));
}

static bool take_message(struct route *route, const struct frame *frame)
{
	bool is_ask = frame->kind == FRAME_ASK;
	struct letter letter;

	if (!admit(route,
		   (struct rpost_message){ frame->body, frame->size, frame->argument, is_ask },
		   is_ask ? frame->words[0] : 0, &letter))
		return false;
	deliver(letter.inflow, &letter);
	return true;
}

/* The ask that waits for this answer on this route, or NULL if the answer is late. */
static struct ask *awaiting(struct route *route, uint64_t ask_id)
{
	struct ask *ask = ask_find(&route->shard->asks, ask_id);

	if (likely(ask && ask->is_sent && ask->route == route))
		return ask;
	count(&route->shard->card->counters.late_replies);
	return NULL;
}

static void take_answer(struct route *route, uint64_t ask_id, const struct answer *answer)
{
	struct ask *ask = awaiting(route, ask_id);

	if (likely(ask))
		ask_end(route->shard, ask, answer);
}

static bool take_selection(struct route *route, const struct frame *frame)
{
	uint64_t origin = frame->words[1] ? frame->words[1] : route->peer->node_id;

	route->selected_inflow = flows_get(&route->inflows, frame->argument);
	route->receiving = (struct selection){
		.sender = frame->words[0],
		.origin = origin == route->shard->dispatcher->identity.id ? 0 : origin,
		.timeout_ns = frame->words[2],
		.has_terms = frame->word_count >= 3 + TERMS_WORDS,
	};
	if (route->receiving.has_terms)
		memcpy(&route->receiving.terms, frame->words + 3, sizeof(struct terms));
	/* A message may come home, but a peer cannot name an endpoint that is out of its reach. */
	if (route->receiving.origin == 0 &&
	    !endpoint_if_public(route->shard->dispatcher, route->receiving.sender))
		route->receiving.sender = 0;
	return route->selected_inflow && id_is_endpoint(frame->words[0]);
}

static bool begin_message(struct route *route, const struct frame *frame)
{
	struct rpost_message message = { NULL, frame->words[1], frame->argument,
					 frame->words[0] != 0 };
	struct letter letter;

	if (message.size == 0 || !admit(route, message, frame->words[0], &letter))
		return false;
	letter.inflow->assembly = parcel_new(&letter);
	letter.inflow->assembly_left = message.size;
	if (letter.inflow->assembly)
		return true;
	inflow_consume(letter.inflow, message.size);
	return route_break(route, CAUSE_MEMORY);
}

static bool begin_reply(struct route *route, uint64_t ask_id, uint64_t size)
{
	if (route->reply_left > 0 || size == 0 || size > route->peer->message_max)
		return false;
	struct ask *ask = awaiting(route, ask_id);

	route->reply_left = size;
	if (!ask)
		return true;
	uint64_t *assembling = &route->shard->network.assembling_bytes;
	struct answer failure = { .status = -ENOMEM, .may_have_run = true };

	if (*assembling + size > ASSEMBLING_BYTES_MAX)
		failure = (struct answer){
			-ENOBUFS, 0, true, ASSEMBLING_TEXT, strlen(ASSEMBLING_TEXT), NULL
		};
	else
		route->reply_assembly =
			parcel_new(&(struct letter){ .message.size = size, .ask_id = ask_id });
	if (route->reply_assembly)
		*assembling += size;
	else
		ask_end(route->shard, ask, &failure);
	return true;
}

/* The lines that later pieces will fill are fetched meanwhile (dpdk-bulk). */
static void fill(uint8_t *to, uint64_t left, const struct frame *piece)
{
	uint32_t end = (uint32_t)MIN(left, FILL_PREFETCH_BYTES + piece->size);

#pragma GCC unroll 4
	for (uint32_t at = FILL_PREFETCH_BYTES; at < end; at += CACHE_LINE)
		prefetch_for_write(to, at);
	memcpy(to, piece->body, piece->size);
}

/* Returns the parcel, and forgets it, once this piece completes it. */
static struct parcel *assemble(struct parcel **assembly, uint64_t *left, const struct frame *piece)
{
	struct parcel *parcel = *assembly;

	if (parcel)
		fill((uint8_t *)parcel_bytes(parcel) + parcel->letter.message.size - *left, *left,
		     piece);
	*left -= piece->size;
	if (*left > 0)
		return NULL;
	*assembly = NULL;
	return parcel;
}

static bool take_reply_piece(struct route *route, const struct frame *piece)
{
	if (piece->size > route->reply_left)
		return false;
	struct parcel *parcel = assemble(&route->reply_assembly, &route->reply_left, piece);

	if (parcel) {
		route->shard->network.assembling_bytes -= parcel->letter.message.size;
		take_answer(route, parcel->letter.ask_id,
			    &(struct answer){ .data = parcel_bytes(parcel),
					      .size = parcel->letter.message.size,
					      .parcel = &parcel });
		if (parcel)
			parcel_free(parcel);
	}
	return true;
}

static bool take_message_piece(struct inflow *inflow, const struct frame *piece)
{
	if (!inflow || piece->size > inflow->assembly_left)
		return false;
	struct parcel *parcel = assemble(&inflow->assembly, &inflow->assembly_left, piece);

	if (parcel) {
		struct letter letter = parcel->letter;

		deliver(inflow, &letter);
		if (letter.parcel)
			parcel_free(letter.parcel);
	}
	return true;
}

static bool take_piece(struct route *route, const struct frame *piece)
{
	return piece->argument == FLOW_OF_REPLIES
		       ? take_reply_piece(route, piece)
		       : take_message_piece(flows_get(&route->inflows, piece->argument), piece);
}

/* Most packets of a large message hold nothing else. Returns the bytes taken, or 0 on failure. */
OUT_OF_LINE static uint32_t take_rest_of_piece(struct route *route, struct chunk chunk)
{
	const struct frame piece = framer_continue_piece(&route->framer, &chunk);

	return take_piece(route, &piece) ? pad8(piece.size) : 0;
}

/* A notice for an outbox that has since closed is stale, not wrong. */
static void take_notice(struct route *route, const struct frame *frame)
{
	struct outbox *outbox = flows_get(&route->outboxes, frame->argument);

	if (!outbox || outbox->mailbox->id != frame->words[0])
		return;
	if (frame->kind == FRAME_GRANT)
		outbox_grant(outbox, frame->words[1]);
	else if (frame->kind == FRAME_RECALL)
		outbox_recall(outbox);
	else
		outbox_lose_endpoint(outbox, frame->word_count > 1 && frame->words[1] ? -ECONNRESET
										      : -ENOENT);
}

static bool take_frame(struct route *route, struct frame frame)
{
	struct inflow *inflow = flows_get(&route->inflows, frame.argument);

	switch (frame.kind) {
	case FRAME_TELL:
	case FRAME_ASK:
		return take_message(route, &frame);
	case FRAME_REPLY:
		take_answer(route, frame.words[0],
			    &(struct answer){ .data = frame.body, .size = frame.size });
		return true;
	case FRAME_FAILURE:
		take_answer(route, frame.words[0],
			    &(struct answer){ failure_to_status(frame.argument),
					      (int)frame.words[1], frame.words[2] != 0, frame.body,
					      MIN(frame.size, RPOST_TEXT_MAX), NULL });
		return true;
	case FRAME_SELECT:
		return take_selection(route, &frame);
	case FRAME_BEGIN:
		return begin_message(route, &frame);
	case FRAME_BEGIN_REPLY:
		return begin_reply(route, frame.words[0], frame.words[1]);
	case FRAME_PIECE:
		return take_piece(route, &frame);
	case FRAME_OPEN:
		return inflow_open(route, frame.argument, frame.words[0], frame.words[1]);
	case FRAME_WANT:
		return inflow && inflow_want(inflow, frame.words[0], frame.words[1]);
	case FRAME_CLOSE:
		if (inflow)
			inflow_close(inflow);
		return inflow;
	case FRAME_GRANT:
	case FRAME_RECALL:
	case FRAME_GONE:
		take_notice(route, &frame);
		return true;
	case FRAME_FLUSH:
		replies_answer(route, frame.words[0], &(struct answer){ 0 });
		return true;
	case FRAME_WATCH:
		return peer_watch_open(route, &frame);
	case FRAME_UNWATCH:
		peer_watch_cancel(route, frame.words[0]);
		return true;
	case FRAME_CLOCK:
		replies_send_bytes(route, frame.words[0],
				   &(uint64_t){ dispatcher_now(route->shard->dispatcher) },
				   sizeof(uint64_t));
		return true;
	case FRAME_LOOKUP:
		lookup_answer_peer(route, frame.words[0], frame.body, frame.size);
		return true;
	default:
		return true;
	}
}

OUT_OF_LINE static bool take_one(struct route *route, struct chunk *chunk)
{
	struct frame frame;
	int status = framer_next(&route->framer, chunk, &frame);

	if (status < 0)
		return status == -ENOMEM ? route_break(route, CAUSE_MEMORY) : false;
	return status == 0 || take_frame(route, frame);
}

bool route_take_chunk(struct route *route, struct chunk chunk)
{
	route->shard->core.drowsy &= chunk.size == 0;
	if (unlikely(route->framer.piece_left > 0) && chunk.size > 0) {
		uint32_t taken = take_rest_of_piece(route, chunk);

		if (taken == 0)
			return false;
		chunk_skip(&chunk, taken);
	}
	while (chunk.size > 0) {
		uint32_t taken = framer_is_between(&route->framer) ? run_take(route, chunk) : 0;

		chunk_skip(&chunk, taken);
		if (taken == 0 && !take_one(route, &chunk))
			return false;
	}
	return true;
}

void route_receive(struct route *route, const uint8_t *bytes, uint32_t size)
{
	struct counters *counters = &route->shard->card->counters;
	struct chunk chunk;

	if (unlikely(route_has_ended(route) || route->lane)) {
		count(&counters->packets_unknown);
		return;
	}
	int status = link_receive(&route->link, bytes, size, route->shard->core.now_ns, &chunk);

	if (unlikely(status < 0)) {
		count(status == -EBADMSG ? &counters->packets_malformed : &counters->packets_stale);
		return;
	}
	count(&route->card->packets_received);
	count_by(&route->card->bytes_received, size);
	route_hear(route);
	route_mark_dirty(route);
	do {
		if (unlikely(!route_take_chunk(route, chunk))) {
			if (!route->is_broken)
				count(&counters->packets_malformed);
			route_break(route, CAUSE_PROTOCOL);
			return;
		}
	} while (link_next_chunk(&route->link, &chunk));
}
