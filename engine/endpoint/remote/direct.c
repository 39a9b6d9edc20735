/* The way past an outbox: a sender on its own core writes straight into the stream while nothing
 * waits, and is remembered, so that its next letters need fewer checks. */
#include "outbox.h"

bool outbox_may_pass(struct mailbox *mailbox, uint64_t id, const struct letter *letter)
{
	/* The claim word first: only if it is still this generation's may the rest be read. */
	if (!mpsc_is_open_and_drained(&mailbox->inbox.mpsc, id_generation(id)))
		return false;
	struct outbox *outbox = mailbox->outbox;

	return letter->message.size <= load_relaxed(&mailbox->inline_max) &&
	       outbox->spent + message_cost(letter->message.size) <= outbox->limit &&
	       outbox->stall == STALL_NONE && !outbox->sending &&
	       route_unsent(outbox->route) < ROUTE_DIRECT_BYTES &&
	       (outbox_is_selected(outbox, letter) || outbox_select(outbox, letter));
}

bool outbox_try_direct(struct mailbox *mailbox, uint64_t id, const struct letter *letter,
		       struct ask *ask)
{
	if (!outbox_may_pass(mailbox, id, letter))
		return false;
	struct outbox *outbox = mailbox->outbox;

	if (!outbox_write_whole(outbox, letter, letter->ask_id))
		return false;
	outbox->spent += message_cost(letter->message.size);
	if (!letter->origin && !letter->terms)
		outbox->direct_sender = letter->sender;
	if (ask)
		ask_set_sent(ask, outbox->route, &outbox->route->awaited);
	return true;
}
