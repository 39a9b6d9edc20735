/* Giving an endpoint one letter, from its mailbox or straight from a packet.
 *
 * A plain message to a plain endpoint costs one test. Everything else, from a pause to a fence,
 * sets a bit in the mailbox's `attention` or a field in the letter, and takes the careful way. */
#pragma once

#include "answer.h"
#include "crew.h"
#include "remote/inflow.h"

static inline struct letter *letter_of(const struct rpost_message *message)
{
	return container_of(message, struct letter, message);
}

static inline int letter_check_answerable(const struct letter *letter)
{
	if (unlikely(!letter->message.is_ask))
		return -EINVAL;
	return unlikely(letter->is_settled) ? -EALREADY : 0;
}

/* After a handler that failed, or left its ask unanswered. */
void endpoint_settle(struct rpost_endpoint *endpoint, struct letter *letter, int status);

/* Whether the next letter must stay where it is for now. It is then handled, or kicked for, later.
 */
bool endpoint_must_leave(struct rpost_endpoint *endpoint, const struct letter *letter);

enum verdict endpoint_handle_carefully(struct rpost_endpoint *endpoint, struct letter *letter);

/* Why a fenced endpoint refuses this token, or 0. */
int endpoint_check_fence(const struct rpost_endpoint *endpoint, struct rpost_fence fence);

/* Puts the held letter, if there is one, back at the head of the mailbox. */
void endpoint_resume(struct rpost_endpoint *endpoint);
void endpoint_put_back(struct rpost_endpoint *endpoint, struct parcel *parcel);

/* While it holds none: keeps the parcel until its `held_until_ns`, and then buries it. */
void endpoint_hold(struct rpost_endpoint *endpoint, struct parcel *parcel);
void endpoint_expire_hold(struct rpost_endpoint *endpoint);

static inline bool endpoint_takes_notices(const struct rpost_endpoint *endpoint)
{
	return endpoint->has_started && endpoint->phase != ENDPOINT_ENDING;
}

void endpoint_notify_writable(struct rpost_endpoint *endpoint, struct rpost_ref ref);

HOT_INLINE enum verdict endpoint_run_handler(struct rpost_endpoint *endpoint, struct letter *letter,
					     bool may_have_crew)
{
	rpost_handler_fn *handler = endpoint->handler;
	struct inflow *inflow = letter->inflow;
	int status;

	if (inflow && unlikely(inflow_must_wait(inflow, letter))) {
		inflow_set_aside(inflow, letter);
		return VERDICT_TAKEN;
	}
	count(&endpoint->shard->card->counters.messages_handled);
	count(&endpoint_card_of(endpoint)->messages_handled);
	if (may_have_crew) {
		CALL_BACK(endpoint, status = handler(endpoint, &letter->message));
	} else {
		endpoint_note_run(endpoint);
		status = handler(endpoint, &letter->message);
	}
	if (unlikely(status < 0 || (letter->message.is_ask && !letter->is_settled)))
		endpoint_settle(endpoint, letter, status);
	if (unlikely(endpoint->held))
		return VERDICT_TAKEN_LAST;
	if (inflow)
		inflow_consume(inflow, letter->message.size);
	return VERDICT_TAKEN;
}

/* The endpoint is the current one. */
HOT_INLINE enum verdict endpoint_handle(struct rpost_endpoint *endpoint, struct letter *letter)
{
	/* Relaxed: whoever set a bit before sending this letter is ordered by the letter's mark. */
	if (unlikely(load_relaxed(&endpoint->mailbox->attention) || letter->terms ||
		     letter->kind != LETTER_MESSAGE))
		return endpoint_handle_carefully(endpoint, letter);
	return endpoint_run_handler(endpoint, letter, false);
}
