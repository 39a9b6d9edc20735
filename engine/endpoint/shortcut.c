/* The usual cases of a tell and an ask. Whatever is unusual is left, untouched, to send.c.
 *
 * Each case is a function that calls nothing but as its last act, so it saves few registers, and
 * nothing takes a letter's address, so that never exists in memory. A small message, and a first
 * attempt, get a copy of the code to themselves (local-ask, local-mpsc, shm-tell, dpdk-rate). */
#include "endpoint.h"
#include "remote/outbox.h"
#include "send.h"

HOT_INLINE bool lies_in_ring(struct rpost_ref to, size_t size)
{
	const struct mailbox *mailbox = to.mailbox;

	return likely(mailbox && size <= load_relaxed(&mailbox->inline_max));
}

/* An alias has no inbox to write to, and a fenced endpoint's messages to itself need its token. */
HOT_INLINE bool is_plain(struct rpost_ref to)
{
	return likely(!(to.id & (ID_ALIAS | ID_FENCED)));
}

OUT_OF_LINE static int post_reader(struct mailbox *mailbox)
{
	core_post(&mailbox->shard->core, &mailbox->inbox.task);
	return 0;
}

HOT_INLINE int accepted(struct mailbox *mailbox, enum claim_result claim)
{
	return likely(claim == CLAIM_TAKEN) ? 0 : post_reader(mailbox);
}

OUT_OF_LINE static int tell_any(struct rpost_ref to, uint32_t type, const void *data, size_t size)
{
	const struct rpost_endpoint *sender = endpoint_sending_to(to.mailbox);
	const struct letter letter = { .message = { data, size, type, false },
				       .sender = sender ? sender->id : 0 };

	if (sender && outbox_is_on(to.mailbox, sender->shard)) {
		if (outbox_try_again(to.mailbox, to.id, &letter, NULL, false))
			return 0;
	} else if (is_plain(to)) {
		enum claim_result claim = mailbox_write_inline(to.mailbox, to.id, &letter, true);

		if (likely(claim < CLAIM_FULL))
			return accepted(to.mailbox, claim);
	}
	return send_tell(to, type, data, size);
}

HOT_INLINE int tell_inbox(struct rpost_ref to, uint32_t type, const void *data, size_t size,
			  uint64_t sender)
{
	assume(size_is_small(size));
	const struct letter letter = { .message = { data, size, type, false }, .sender = sender };
	enum claim_result claim = mailbox_write_inline(to.mailbox, to.id, &letter, false);

	return likely(claim < CLAIM_FULL) ? accepted(to.mailbox, claim)
					  : tell_any(to, type, data, size);
}

OUT_OF_LINE static int tell_inbox_from_thread(struct rpost_ref to, uint32_t type, const void *data,
					      size_t size)
{
	return tell_inbox(to, type, data, size, 0);
}

OUT_OF_LINE static int tell_inbox_from(struct rpost_ref to, uint32_t type, const void *data,
				       size_t size, uint64_t sender)
{
	assume(sender != 0);
	return tell_inbox(to, type, data, size, sender);
}

OUT_OF_LINE static int tell_outbox(struct rpost_ref to, uint32_t type, const void *data,
				   size_t size, uint64_t sender)
{
	assume(size_is_small(size));
	const struct letter letter = { .message = { data, size, type, false }, .sender = sender };

	return likely(outbox_try_again(to.mailbox, to.id, &letter, NULL, true))
		       ? 0
		       : tell_any(to, type, data, size);
}

/* The ref is of the sender's node. Only on its own core can the mailbox not change meanwhile. */
HOT_INLINE bool may_hand_off(const struct rpost_endpoint *sender, struct rpost_ref to)
{
	const struct mailbox *mailbox = to.mailbox;

	return id_core(to.id) == id_core(sender->id) && id_is_endpoint(to.id) &&
	       !sender->shard->handoff.to &&
	       mpsc_is_open_and_idle(&mailbox->inbox.mpsc, id_generation(to.id)) &&
	       !load_relaxed(&mailbox->attention) && to.id != sender->id &&
	       !mailbox->endpoint->held;
}

int rpost_tell(struct rpost_ref to, uint32_t type, const void *data, size_t size)
{
	const struct rpost_endpoint *sender = endpoint_current;
	const struct mailbox *mailbox = to.mailbox;

	if (!lies_in_ring(to, size))
		return send_tell(to, type, data, size);
	if (!size_is_small(size))
		return tell_any(to, type, data, size);
	if (sender && outbox_is_on(mailbox, sender->shard))
		return tell_outbox(to, type, data, size, sender->id);
	if (!is_plain(to))
		return send_tell(to, type, data, size);
	if (!sender || unlikely(sender->dispatcher != mailbox->dispatcher))
		return tell_inbox_from_thread(to, type, data, size);
	return may_hand_off(sender, to) ? handoff_tell(to.mailbox, type, data, size)
					: tell_inbox_from(to, type, data, size, sender->id);
}

/* From here on `ask` is the core's next slot: still free, but with the callback and the timeout. */

HOT_INLINE struct letter letter_of_ask(uint32_t type, const void *data, size_t size,
				       const struct ask *ask)
{
	const struct letter letter = { .message = { data, size, type, true },
				       .sender = endpoint_current->id,
				       .ask_id = ask->id,
				       .timeout_ns = ask->time_ns };

	assume(letter.sender != 0);
	return letter;
}

HOT_INLINE int open_ask(struct ask *ask)
{
	struct rpost_endpoint *asker = endpoint_current;

	ask_open(&asker->shard->asks, ask, ASK_CALLBACK, ask->time_ns);
	ask_set_owner(ask, asker, &asker->asks);
	return 0;
}

OUT_OF_LINE static int ask_any(struct rpost_ref to, uint32_t type, const void *data, size_t size,
			       struct ask *ask)
{
	const struct letter letter = letter_of_ask(type, data, size, ask);

	if (outbox_is_on(to.mailbox, endpoint_current->shard)) {
		if (outbox_try_again(to.mailbox, to.id, &letter, ask, false))
			return open_ask(ask);
	} else {
		enum claim_result claim = mailbox_write_inline(to.mailbox, to.id, &letter, true);

		if (likely(claim < CLAIM_FULL)) {
			open_ask(ask);
			return accepted(to.mailbox, claim);
		}
	}
	return send_ask(to, type, data, size, ask->time_ns, ask->on_result, ask->context);
}

OUT_OF_LINE static int ask_inbox(struct rpost_ref to, uint32_t type, const void *data, size_t size,
				 struct ask *ask)
{
	assume(size_is_small(size));
	const struct letter letter = letter_of_ask(type, data, size, ask);
	enum claim_result claim = mailbox_write_inline(to.mailbox, to.id, &letter, false);

	if (unlikely(claim >= CLAIM_FULL))
		return ask_any(to, type, data, size, ask);
	open_ask(ask);
	return accepted(to.mailbox, claim);
}

OUT_OF_LINE static int ask_outbox(struct rpost_ref to, uint32_t type, const void *data, size_t size,
				  struct ask *ask)
{
	assume(size_is_small(size));
	const struct letter letter = letter_of_ask(type, data, size, ask);

	return likely(outbox_try_again(to.mailbox, to.id, &letter, ask, true))
		       ? open_ask(ask)
		       : ask_any(to, type, data, size, ask);
}

int rpost_ask(struct rpost_ref to, uint32_t type, const void *data, size_t size,
	      uint64_t timeout_ns, rpost_result_fn *on_result, void *context)
{
	const struct rpost_endpoint *asker = endpoint_current;
	const struct mailbox *mailbox = to.mailbox;

	if (unlikely(!core_current || !asker || !on_result || asker->refuses_asks ||
		     !lies_in_ring(to, size)))
		return send_ask(to, type, data, size, timeout_ns, on_result, context);
	struct ask *ask = asker->shard->asks.free;
	bool is_direct = outbox_is_on(mailbox, asker->shard);

	if (unlikely(!ask || *asks_room(&asker->shard->asks, ASK_CALLBACK) == 0 ||
		     (!is_direct && (asker->dispatcher != mailbox->dispatcher || !is_plain(to)))))
		return send_ask(to, type, data, size, timeout_ns, on_result, context);
	if (!is_direct)
		mpsc_expect_claim(&mailbox->inbox.mpsc);
	ask->on_result = on_result;
	ask->context = context;
	ask->time_ns = dispatcher_timeout(asker->dispatcher, timeout_ns);
	if (!size_is_small(size))
		return ask_any(to, type, data, size, ask);
	return is_direct ? ask_outbox(to, type, data, size, ask)
			 : ask_inbox(to, type, data, size, ask);
}
