/* Runs of plain frames in a chunk: tells or asks for an endpoint that can handle them at once, and
 * replies that end in a callback. Only the message changes from one to the next, and credit is
 * settled once for the run (shm-tell, dpdk-rate). A frame that is unusual in any way is left to
 * receive.c. */
#pragma once

#include "endpoint/handle.h"

/* The chunk starts with a frame. Returns how many bytes were taken, perhaps none. */
uint32_t run_take(struct route *route, struct chunk chunk);

/* Whether a message can be handled straight from the chunk, with nothing overtaken. */
HOT_INLINE bool endpoint_is_ready(const struct rpost_endpoint *endpoint)
{
	return endpoint && !endpoint->held && endpoint->shard->handoff.to != endpoint->mailbox &&
	       !(load_relaxed(&endpoint->mailbox->attention) & ~(uint32_t)ATTEND_FENCE) &&
	       list_is_empty(&endpoint->mailbox->backlog) &&
	       mpsc_is_open_and_drained(&endpoint->mailbox->inbox.mpsc,
					id_generation(endpoint->id));
}

HOT_INLINE void route_describe(const struct route *route, struct rpost_message message,
			       uint64_t ask_id, struct letter *letter)
{
	/* Field by field: zeroing the whole struct first compiles to a slow `rep stos`. */
	letter->message = message;
	letter->sender = route->receiving.sender;
	letter->origin = route->receiving.origin;
	letter->ask_id = ask_id;
	letter->timeout_ns = route->receiving.timeout_ns;
	letter->inflow = route->selected_inflow;
	letter->parcel = NULL;
	letter->terms = unlikely(route->receiving.has_terms) ? &route->receiving.terms : NULL;
	letter->kind = LETTER_MESSAGE;
	letter->is_from_backlog = letter->is_settled = letter->changes_hands = false;
}
