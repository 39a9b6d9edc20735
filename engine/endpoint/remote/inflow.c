#include "inflow.h"

#include "endpoint/answer.h"
#include "endpoint/endpoint.h"
#include "replies.h"

#define CORE_ADVANCE_BYTES (512 * MIB)
/* While credit is short, a flow that is idle for this long is asked to give its share back. */
#define SWEEP_NS (50 * MILLISECOND)

static void send_notice(const struct inflow *inflow, enum frame_kind kind, uint64_t value)
{
	const uint64_t words[] = { inflow->serial, value };

	if (inflow->is_open)
		replies_send(inflow->route,
			     &(struct frame){ .kind = (uint8_t)kind,
					      .argument = inflow->number,
					      .word_count = kind == FRAME_RECALL ? 1 : 2,
					      .words = words });
}

/* Also when the node is closing: the peer may be closing too, and waiting to flush to us. */
static void say_gone(struct inflow *inflow)
{
	if (!inflow->is_open || inflow->has_said_gone)
		return;
	inflow->has_said_gone = true;
	send_notice(inflow, FRAME_GONE, inflow->route->shard->dispatcher->phase != NODE_OPEN);
}

static bool is_short(const struct credit *credit)
{
	return credit->endpoint &&
	       (budget_is_tight(credit->endpoint) || budget_is_tight(credit->core));
}

/* False if the inflow is left waiting for a budget. */
static bool grant(struct inflow *inflow)
{
	struct list *starved = inflow->endpoint ? &inflow->endpoint->starved : NULL;
	bool is_first = !starved || list_is_empty(starved) || starved->next == &inflow->starved;
	enum credit_verdict verdict = credit_review(&inflow->credit, is_first);

	if (verdict != CREDIT_STARVED)
		list_remove(&inflow->starved);
	else if (starved && list_is_empty(&inflow->starved))
		list_append(starved, &inflow->starved);
	if (verdict == CREDIT_RAISED)
		send_notice(inflow, FRAME_GRANT, inflow->credit.limit);
	if (verdict != CREDIT_UNCHANGED && is_short(&inflow->credit)) {
		struct shard *shard = inflow->route->shard;

		if (list_is_empty(&inflow->endpoint->by_shortage))
			list_append(&shard->network.short_of_credit,
				    &inflow->endpoint->by_shortage);
		timer_arm_by(&shard->core.timers, &shard->network.sweep_timer,
			     shard->core.now_ns + SWEEP_NS);
	}
	return verdict != CREDIT_STARVED;
}

void inflow_review(struct inflow *inflow)
{
	struct rpost_endpoint *endpoint = inflow->endpoint;

	grant(inflow);
	if (!inflow->is_open && inflow->credit.consumed == inflow->credit.received) {
		list_remove(&inflow->by_route);
		list_remove(&inflow->by_endpoint);
		free(inflow);
	}
	while (endpoint && !list_is_empty(&endpoint->starved) &&
	       grant(list_first(&endpoint->starved, struct inflow, starved)))
		continue;
}

/* Credit cannot be taken from a peer that does not answer, except by ending the peering. */
static void check_hoarding(struct inflow *inflow, bool is_idle)
{
	const struct shard *shard = inflow->route->shard;
	bool holds_credit = inflow->is_recalled || inflow->assembly_left > 0;

	if (!is_idle || !holds_credit || list_is_empty(&inflow->endpoint->starved))
		inflow->hoarded_ns = 0;
	else if ((inflow->hoarded_ns += SWEEP_NS) > shard->dispatcher->options.liveness_ns)
		route_break(inflow->route, "it sat on credit that others needed");
}

/* True if it needs another sweep. One that holds no credit needs none until it is granted some. */
static bool sweep_inflow(struct inflow *inflow)
{
	struct credit *credit = &inflow->credit;
	uint64_t arrived = credit->received - inflow->assembly_left;
	bool is_idle = inflow->swept_at == arrived;

	if (!inflow->is_open)
		return false;
	/* Only a sweep notices that the core's budget has room again. */
	if (!list_is_empty(&inflow->starved))
		inflow_review(inflow);
	if (!is_short(credit))
		return false;
	inflow->swept_at = arrived;
	check_hoarding(inflow, is_idle);
	inflow->is_recalled &= is_idle;
	if (is_idle && !inflow->is_recalled && credit->limit > credit->received) {
		inflow->is_recalled = true;
		send_notice(inflow, FRAME_RECALL, 0);
	}
	return credit->limit > arrived || budget_is_tight(credit->core);
}

static bool sweep_endpoint(struct rpost_endpoint *endpoint)
{
	bool again = false;

	list_for_each(at, &endpoint->open_inflows)
		again |= sweep_inflow(container_of(at, struct inflow, by_open));
	if (!again)
		list_remove(&endpoint->by_shortage);
	return again;
}

static void sweep_core(struct network *network)
{
	list_for_each(route, &network->routes)
		list_for_each(at, &container_of(route, struct route, by_shard)->all_inflows)
			sweep_inflow(container_of(at, struct inflow, by_route));
}

static void sweep(struct timer *timer)
{
	struct shard *shard = container_of(timer, struct shard, network.sweep_timer);
	bool again = budget_is_tight(&shard->network.budget);

	if (again)
		sweep_core(&shard->network);
	else
		list_for_each(at, &shard->network.short_of_credit)
			again |= sweep_endpoint(
				container_of(at, struct rpost_endpoint, by_shortage));
	if (again)
		timer_arm_by(&shard->core.timers, timer, shard->core.now_ns + SWEEP_NS);
}

void inflows_open(struct shard *shard)
{
	shard->network.budget = (struct budget){
		.advance_max = CORE_ADVANCE_BYTES,
		.max = 2 * CORE_ADVANCE_BYTES +
		       message_cost(shard->dispatcher->options.message_max),
	};
	timer_init(&shard->network.sweep_timer, sweep);
	list_init(&shard->network.short_of_credit);
}

bool inflow_open(struct route *route, uint32_t number, uint64_t serial, uint64_t endpoint_id)
{
	if (number >= FLOWS_MAX || flows_get(&route->inflows, number))
		return false;
	/* Twice what the peer may have, since a close on one link can trail an open on another. */
	if (route->peer->inflows >= 2 * FLOWS_MAX)
		return route_break(route, "it opened over 131,072 flows");
	if (!flows_reach(&route->inflows, number))
		return route_break(route, CAUSE_MEMORY);
	struct rpost_endpoint *endpoint =
		id_core(endpoint_id) == route->shard->index
			? endpoint_if_public(route->shard->dispatcher, endpoint_id)
			: NULL;
	struct inflow *inflow = allocate_lines(sizeof(*inflow));

	if (!inflow)
		return route_break(route, CAUSE_MEMORY);
	*inflow = (struct inflow){ .route = route,
				   .endpoint = endpoint,
				   .serial = serial,
				   .number = number,
				   .is_open = true };
	inflow->follows_set_aside = !list_is_empty(&route->waiting_inflows);
	credit_open(&inflow->credit, endpoint ? &endpoint->budget : NULL,
		    &route->shard->network.budget);
	list_init(&inflow->set_aside);
	list_init(&inflow->by_endpoint);
	list_init(&inflow->by_open);
	list_init(&inflow->starved);
	list_init(&inflow->waiting);
	list_append(&route->all_inflows, &inflow->by_route);
	route->inflows.members[number] = inflow;
	route->peer->inflows++;
	if (!endpoint) {
		say_gone(inflow);
		return true;
	}
	list_append(&endpoint->inflows, &inflow->by_endpoint);
	list_append(&endpoint->open_inflows, &inflow->by_open);
	inflow_review(inflow);
	return true;
}

bool inflow_want(struct inflow *inflow, uint64_t spent, uint64_t need)
{
	if (need > message_cost(inflow->route->peer->message_max) ||
	    !credit_want(&inflow->credit, spent, need))
		return false;
	inflow->is_recalled = false;
	inflow_review(inflow);
	return true;
}

void inflow_close(struct inflow *inflow)
{
	struct route *route = inflow->route;

	route->inflows.members[inflow->number] = NULL;
	route->peer->inflows--;
	if (route->selected_inflow == inflow)
		route->selected_inflow = NULL;
	inflow->is_open = false;
	list_remove(&inflow->by_open);
	credit_revoke(&inflow->credit);
	if (inflow->assembly) {
		credit_consume(&inflow->credit,
			       message_cost(inflow->assembly->letter.message.size));
		parcel_free(inflow->assembly);
	}
	inflow_review(inflow);
}

static void bury(struct inflow *inflow, const struct letter *letter, int reason)
{
	struct rpost_ref recipient = { 0 };

	if (inflow->endpoint)
		recipient = rpost_self(inflow->endpoint);
	letter_bury(shard_current(), recipient, letter, reason);
}

void inflow_queue(struct inflow *inflow, struct letter *letter)
{
	struct rpost_endpoint *endpoint = inflow->endpoint;
	struct mailbox *mailbox = endpoint ? endpoint->mailbox : NULL;
	struct parcel *parcel;

	/* What was put in line before this letter came stays ahead of it. */
	if (mailbox && (mailbox->attention & ATTEND_ARRIVAL))
		mailboxes_heed(&endpoint->shard->on_signal);
	int refusal = mailbox ? mailbox->refusal : -ENOENT;

	if (inflow->route->peer->end_status) {
		/* It was lost during this very packet, and the endpoint may have heard so already.
		 */
		bury(inflow, letter, inflow->route->peer->end_status);
	} else if (refusal == -ENXIO) {
		bury(inflow, letter, refusal);
	} else if (!mailbox || refusal) {
		say_gone(inflow);
		bury(inflow, letter,
		     inflow->route->shard->dispatcher->phase == NODE_OPEN ? -ENOENT : -ESHUTDOWN);
	} else if (!letter->parcel && letter->message.size <= load_relaxed(&mailbox->inline_max) &&
		   mailbox_push(mailbox, endpoint->id, letter) == 0) {
		return;
	} else if ((parcel = letter_keep(letter))) {
		mailbox_append(mailbox, parcel);
		mailbox_kick(mailbox);
	} else {
		bury(inflow, letter, -ENOMEM);
	}
}

void inflow_set_aside(struct inflow *inflow, struct letter *letter)
{
	struct parcel *parcel = letter_keep(letter);

	if (!parcel) {
		bury(inflow, letter, -ENOMEM);
		return;
	}
	if (list_is_empty(&inflow->set_aside)) {
		list_append(&inflow->route->waiting_inflows, &inflow->waiting);
		inflow->endpoint->inflows_waiting++;
	}
	parcel->after = 0;
	list_append(&inflow->set_aside, &parcel->link);
}

/* They are older than anything else of this flow in the mailbox, so they go to its head. Only a
 * letter that was held stays ahead, since its channel must not be read first. */
static void resume(struct inflow *inflow)
{
	struct mailbox *mailbox = inflow->endpoint->mailbox;
	struct list *place = &mailbox->backlog;

	if (!list_is_empty(place) && list_first(place, struct parcel, link)->held_until_ns &&
	    !list_first(place, struct parcel, link)->letter.inflow)
		place = place->next;
	list_remove(&inflow->waiting);
	inflow->endpoint->inflows_waiting--;
	list_for_each(at, &inflow->set_aside)
		mailbox_count_backlog(mailbox, 1);
	list_splice(place, &inflow->set_aside);
	mailbox_kick(mailbox);
}

/* Newest first, which leaves the oldest at the head. */
void inflows_resume(struct route *route)
{
	while (!list_is_empty(&route->waiting_inflows))
		resume(container_of(route->waiting_inflows.previous, struct inflow, waiting));
}

void inflows_resume_all(struct rpost_endpoint *endpoint)
{
	list_for_each(at, &endpoint->inflows) {
		struct inflow *inflow = container_of(at, struct inflow, by_endpoint);

		if (!list_is_empty(&inflow->set_aside))
			resume(inflow);
	}
}

void inflows_orphan(struct rpost_endpoint *endpoint)
{
	list_remove(&endpoint->by_shortage);
	for (struct list *at; (at = list_pop(&endpoint->inflows));) {
		struct inflow *inflow = container_of(at, struct inflow, by_endpoint);

		list_remove(&inflow->starved);
		list_remove(&inflow->by_open);
		credit_orphan(&inflow->credit);
		inflow->endpoint = NULL;
		say_gone(inflow);
	}
}

/* What the peer had sent is still handled, and holds its endpoint's credit until then. */
void inflows_lose_route(struct route *route)
{
	inflows_resume(route);
	for (uint32_t i = 0; i < route->inflows.capacity; i++)
		if (route->inflows.members[i])
			inflow_close(route->inflows.members[i]);
	for (struct list *at; (at = list_pop(&route->all_inflows));)
		container_of(at, struct inflow, by_route)->route = NULL;
}
