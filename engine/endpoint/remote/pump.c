#include "pump.h"

#include "endpoint/answer.h"
#include "endpoint/drain.h"
#include "pieces.h"

/* What an outbox holds of the smallest. The quota stops those that are sent, but not the buried. */
#define LETTERS_PER_PUMP 8192

enum verdict outbox_stall(struct outbox *outbox, enum stall stall)
{
	outbox->stall = stall;
	outbox->direct_sender = 0;
	if (stall == STALL_ROUTE) {
		list_append(&outbox->route->waiting_outboxes, &outbox->waiting);
		route_mark_dirty(outbox->route);
	} else if (stall == STALL_ASKS) {
		asks_have_room_or_enlist(&outbox->shard->asks, ASK_RELAY);
		list_append(&outbox->shard->asks.waiting_outboxes, &outbox->waiting);
	} else if (stall == STALL_CLOCK) {
		list_append(&outbox->route->waiting_for_clock, &outbox->waiting);
	}
	return VERDICT_LEFT;
}

void outbox_unstall(struct outbox *outbox)
{
	outbox->stall = STALL_NONE;
	list_remove(&outbox->waiting);
}

void outbox_resume(struct outbox *outbox)
{
	outbox_unstall(outbox);
	mailbox_kick(outbox->mailbox);
}

void outboxes_resume(struct list *waiting)
{
	list_for_each(at, waiting)
		outbox_resume(container_of(at, struct outbox, waiting));
}

bool outbox_write_words(struct outbox *outbox, enum frame_kind kind, uint32_t argument,
			const uint64_t *words, uint8_t count)
{
	return route_write_control(outbox->route, &(struct frame){ .kind = (uint8_t)kind,
								   .argument = argument,
								   .word_count = count,
								   .words = words });
}

bool outbox_select(struct outbox *outbox, const struct letter *letter)
{
	struct route *route = outbox->route;
	struct selection *now = &route->sending;
	struct selection next = { letter->sender, letter->origin,
				  letter->message.is_ask ? letter->timeout_ns : now->timeout_ns,
				  .has_terms = letter->terms != NULL };
	uint64_t words[3 + TERMS_WORDS] = { next.sender, next.origin, next.timeout_ns };

	if (letter->terms) {
		next.terms = *letter->terms;
		next.terms.deadline_ns = clock_to_peer(&route->clock, letter->terms->deadline_ns);
		memcpy(words + 3, &next.terms, sizeof(next.terms));
	}
	if (route->selected_outbox == outbox && now->sender == next.sender &&
	    now->origin == next.origin && now->timeout_ns == next.timeout_ns &&
	    now->has_terms == next.has_terms &&
	    memcmp(&now->terms, &next.terms, sizeof(next.terms)) == 0)
		return true;
	if (!outbox_write_words(outbox, FRAME_SELECT, outbox->flow, words,
				next.has_terms ? count_of(words) : 3))
		return false;
	if (route->selected_outbox)
		route->selected_outbox->direct_sender = 0;
	route->selected_outbox = outbox;
	*now = next;
	return true;
}

static void take_clock(void *context, const struct answer *answer)
{
	struct route *route = context;
	uint64_t peer_ns;

	if (answer->status != 0 || answer->size < sizeof(peer_ns)) {
		if (!route->is_broken)
			route_break(route, CAUSE_PROTOCOL);
		return;
	}
	memcpy(&peer_ns, answer->data, sizeof(peer_ns));
	clock_sample(&route->clock, peer_ns, route->clock_asked_ns,
		     dispatcher_now(route->shard->dispatcher));
	route->clock_asked_ns = 0;
	outboxes_resume(&route->waiting_for_clock);
}

static enum verdict wait_for_clock(struct outbox *outbox, uint64_t now_ns)
{
	struct route *route = outbox->route;

	if (route->clock_asked_ns)
		return outbox_stall(outbox, STALL_CLOCK);
	struct ask *ask = ask_next(outbox->shard, &outbox->shard->asks, ASK_INTERNAL);

	if (!ask)
		return outbox_stall(outbox, STALL_ASKS);
	if (!outbox_write_words(outbox, FRAME_CLOCK, 0, &ask->id, 1))
		return outbox_stall(outbox, STALL_ROUTE);
	ask_open_internal(&outbox->shard->asks, ask, NEVER, take_clock, route);
	ask_set_sent(ask, route, &route->awaited);
	route->clock_asked_ns = now_ns;
	return outbox_stall(outbox, STALL_CLOCK);
}

bool outbox_write_want(struct outbox *outbox, uint64_t need)
{
	const uint64_t words[] = { outbox->is_recalled ? outbox->limit : outbox->spent, need };

	if (!outbox_write_words(outbox, FRAME_WANT, outbox->flow, words, count_of(words)))
		return false;
	outbox->spent = words[0];
	outbox->wanted = outbox->spent + need;
	outbox->is_recalled = false;
	return true;
}

static bool has_quota(const struct outbox *outbox)
{
	return is_before(outbox->route->link.stream.written, outbox->quota_end);
}

static enum verdict wait_for_credit(struct outbox *outbox, uint64_t cost, bool is_ask)
{
	bool has_asked = outbox->spent + cost <= outbox->wanted && !outbox->is_recalled;

	if (!has_asked && !outbox_write_want(outbox, cost))
		return outbox_stall(outbox, STALL_ROUTE);
	/* Not for tells, or an endpoint that stops reading would have all its senders ping it. */
	if (is_ask)
		vigil_await_credit(outbox->route, &outbox->waiting);
	return outbox_stall(outbox, STALL_CREDIT);
}

static bool write_control(struct outbox *outbox, const struct letter *letter, uint64_t ask_id)
{
	const uint64_t words[] = { ask_id, letter->origin, outbox->endpoint_id, letter->sender };

	if (letter->kind == LETTER_WATCH)
		return outbox_write_words(outbox, FRAME_WATCH, 0, words, count_of(words));
	if (letter->kind == LETTER_UNWATCH)
		return outbox_write_words(outbox, FRAME_UNWATCH, 0, &words[1], 1);
	return outbox_write_words(outbox, FRAME_FLUSH, 0, words, 1);
}

static bool write_letter(struct outbox *outbox, struct letter *letter, uint64_t ask_id)
{
	const uint64_t words[] = { ask_id, letter->message.size };

	if (unlikely(letter->kind != LETTER_MESSAGE))
		return write_control(outbox, letter, ask_id);
	if (!outbox_is_selected(outbox, letter) && !outbox_select(outbox, letter))
		return false;
	if (likely(letter->message.size <= FRAME_BODY_MAX))
		return outbox_write_whole(outbox, letter, ask_id);
	if (!outbox_write_words(outbox, FRAME_BEGIN, letter->message.type, words, count_of(words)))
		return false;
	outbox->sending = letter_keep(letter);
	outbox->sending_sent = 0;
	outbox->direct_sender = 0;
	return true;
}

/* An answer comes back to this core, so another thread's ask needs a relay here. */
static enum verdict put_letter(struct outbox *outbox, struct letter *letter)
{
	struct asks *asks = &outbox->shard->asks;
	bool is_foreign = (letter->ask_id & ASK_IS_FUTURE) ||
			  ask_id_core(letter->ask_id) != outbox->shard->index;
	bool needs_relay = letter->message.is_ask && is_foreign;
	struct ask *ask = needs_relay		   ? ask_next(outbox->shard, asks, ASK_RELAY)
			  : letter->message.is_ask ? ask_find(asks, letter->ask_id)
						   : NULL;

	if (needs_relay && !ask)
		return outbox_stall(outbox, STALL_ASKS);
	if (!write_letter(outbox, letter, ask ? ask->id : letter->ask_id))
		return outbox_stall(outbox, STALL_ROUTE);
	if (needs_relay) {
		ask_open(asks, ask, ASK_RELAY, letter->timeout_ns);
		ask_set_owner(ask, NULL, NULL);
		ask->relay_to = letter->ask_id;
	}
	if (ask)
		ask_set_sent(ask, outbox->route,
			     letter->kind == LETTER_WATCH ? &outbox->route->watching
							  : &outbox->route->awaited);
	return outbox->sending ? VERDICT_TAKEN_LAST : VERDICT_TAKEN;
}

void outbox_bury(struct outbox *outbox, const struct letter *letter, int reason)
{
	struct answer failure = { .status = reason };
	struct rpost_error text;

	/* While the peering lasts, only a closing node's GONE gives this reason. */
	if (letter->message.is_ask && reason == -ECONNRESET)
		failure = answer_lost(outbox->peer->end_status ? outbox->peer->broken_by
							       : "it is closing",
				      &text);
	outbox->has_buried |= letter->kind == LETTER_MESSAGE && reason != -ETIMEDOUT;
	letter_bury_as(outbox->shard, mailbox_ref(outbox->mailbox), letter, &failure);
}

static int reason_to_bury(const struct outbox *outbox, const struct letter *letter)
{
	int discard = load_relaxed(&outbox->mailbox->discard);

	/* The node still answers for an endpoint that has ended, and all may have reached it. */
	if (letter->kind != LETTER_MESSAGE)
		return outbox->route && !(letter->kind == LETTER_FLUSH && outbox->has_buried)
			       ? 0
			       : discard;
	if (unlikely(discard))
		return discard;
	/* The ref was made before the peer's limit was known. */
	return likely(letter->message.size <= outbox->peer->message_max) ? 0 : -EMSGSIZE;
}

static enum verdict send_with_credit(struct outbox *outbox, struct letter *letter)
{
	uint64_t cost = letter->kind == LETTER_MESSAGE ? message_cost(letter->message.size) : 0;

	if (cost > outbox->limit - outbox->spent)
		return wait_for_credit(outbox, cost, letter->message.is_ask);
	if (!has_quota(outbox))
		return outbox_stall(outbox, STALL_ROUTE);
	enum verdict verdict = put_letter(outbox, letter);

	if (verdict != VERDICT_LEFT)
		outbox->spent += cost;
	return verdict;
}

static enum verdict send_before(struct outbox *outbox, struct letter *letter, uint64_t deadline_ns)
{
	uint64_t now_ns = dispatcher_now(outbox->shard->dispatcher);

	if (now_ns >= deadline_ns) {
		outbox_bury(outbox, letter, -ETIMEDOUT);
		return VERDICT_TAKEN;
	}
	enum verdict verdict =
		clock_needs_sample(&outbox->route->clock, now_ns, deadline_ns - now_ns)
			? wait_for_clock(outbox, now_ns)
			: send_with_credit(outbox, letter);

	if (verdict == VERDICT_LEFT)
		timer_arm_by(&outbox->shard->core.timers, &outbox->timer, deadline_ns);
	return verdict;
}

static enum verdict take(struct mailbox *mailbox, struct letter *letter)
{
	struct outbox *outbox = mailbox->outbox;
	int reason = reason_to_bury(outbox, letter);

	if (unlikely(reason)) {
		outbox_bury(outbox, letter, reason);
		return VERDICT_TAKEN;
	}
	if (unlikely(letter->terms) && letter->terms->deadline_ns != NEVER)
		return send_before(outbox, letter, letter->terms->deadline_ns);
	return send_with_credit(outbox, letter);
}

/* False if it stalled before the last piece. */
static bool send_pieces(struct outbox *outbox)
{
	while (outbox->sending_sent < outbox->sending->letter.message.size)
		if (!has_quota(outbox) || !pieces_write(outbox->route, outbox->flow,
							outbox->sending, &outbox->sending_sent))
			return false;
	pieces_retire(outbox->route, outbox->sending);
	outbox->sending = NULL;
	return true;
}

static bool announce(struct outbox *outbox)
{
	const uint64_t words[] = { outbox->mailbox->id, outbox->endpoint_id };

	outbox->is_open =
		outbox_write_words(outbox, FRAME_OPEN, outbox->flow, words, count_of(words));
	return outbox->is_open;
}

/* An outbox that is left with letters keeps its own core's senders off the direct way, and they
 * would then refill it for ever (shm-tell). */
static uint32_t drain(struct outbox *outbox)
{
	uint32_t taken = 0;

	for (uint32_t batch = DRAIN_BATCH; batch >= DRAIN_BATCH && taken < LETTERS_PER_PUMP &&
					   outbox->stall == STALL_NONE && !outbox->sending;
	     taken += batch)
		batch = mailbox_drain(outbox->mailbox, take);
	return taken;
}

bool outbox_pump(struct outbox *outbox, uint32_t quota)
{
	struct route *route = outbox->route;

	if (!route)
		return mailbox_drain(outbox->mailbox, take) > 0;
	uint32_t start = route->link.stream.written;
	uint32_t taken = 0;

	outbox->quota_end = start + quota;
	if ((!outbox->is_open && !announce(outbox)) || (outbox->sending && !send_pieces(outbox)))
		outbox_stall(outbox, STALL_ROUTE);
	else
		taken = drain(outbox);
	/* A turn for each large message would cost each a system call (the sweep). */
	while (outbox->stall == STALL_NONE && outbox->sending) {
		if (send_pieces(outbox))
			taken += drain(outbox);
		else
			outbox_stall(outbox, STALL_ROUTE);
	}
	if (outbox->stall == STALL_NONE && outbox->is_recalled && !outbox_write_want(outbox, 0))
		outbox_stall(outbox, STALL_ROUTE);
	return taken > 0 || route->link.stream.written != start;
}

void outbox_serve(struct outbox *outbox)
{
	outbox_unstall(outbox);
	outbox->mailbox->rest_until_ns = 0;
	bool wrote = outbox_pump(outbox, ROUTE_QUANTUM_BYTES);

	if (outbox->stall == STALL_NONE) {
		mailbox_kick(outbox->mailbox);
	} else if (outbox->stall == STALL_ROUTE && !wrote) {
		/* It keeps its place until it has had its turn. */
		list_remove(&outbox->waiting);
		list_prepend(&outbox->route->waiting_outboxes, &outbox->waiting);
	}
}
