#include "send.h"

#include "alias.h"
#include "draft.h"
#include "future.h"
#include "handle.h"
#include "remote/outbox.h"
#include "remote/replies.h"
#include "writable.h"

/* A refusal that may pass is followed by a writable notice. */
static int refused(int status, struct rpost_ref to, size_t size)
{
	if (status != -EAGAIN && status != -ENOTCONN)
		return status;
	return waiter_add(&(struct want){ .ref = to, .size = size }) == -ENOMEM ? -ENOMEM : status;
}

static int lacks_ask(struct rpost_ref to, size_t size, enum ask_kind kind)
{
	return waiter_add(
		&(struct want){ .ref = to, .size = size, .needs_ask = true, .ask_kind = kind });
}

/* An outbox on the sender's own core is passed by when nothing waits there. */
HOT_INLINE bool has_direct_way(const struct rpost_endpoint *sender, const struct mailbox *mailbox)
{
	return sender && outbox_is_on(mailbox, sender->shard);
}

static int deliver(const struct rpost_endpoint *sender, struct rpost_ref to, struct letter letter,
		   struct ask *ask, struct rpost_draft *draft)
{
	struct terms terms = letter.terms ? *letter.terms : (struct terms){ .deadline_ns = NEVER };

	if (letter.kind != LETTER_MESSAGE)
		return id_is_outbox(to.id) ? outbox_send_control(to, &letter)
					   : answer_post(((struct mailbox *)to.mailbox)->dispatcher,
							 letter.ask_id, &(struct answer){ 0 });
	if (sender && sender->id == to.id && sender->traits->fenced && !fence_is_set(terms.fence)) {
		terms.fence = rpost_fence_of(sender);
		letter.terms = &terms;
	}
	if (draft)
		return has_direct_way(sender, to.mailbox) && core_current &&
				       draft_try_direct(to, &letter, draft)
			       ? 0
			       : draft_open(to, &letter, draft);
	if (has_direct_way(sender, to.mailbox) && !letter.changes_hands &&
	    (ask || !letter.message.is_ask) && terms.deadline_ns == NEVER &&
	    outbox_try_direct(to.mailbox, to.id, &letter, ask))
		return 0;
	return mailbox_push(to.mailbox, to.id, &letter);
}

/* `sender` is the running endpoint, if it is on the ref's node, and `ask` its slot for this letter.
 * With a draft, the letter's bytes are still to be written. */
static int send(const struct rpost_endpoint *sender, struct rpost_ref to,
		const struct letter *letter, struct ask *ask, struct rpost_draft *draft)
{
	struct rpost_ref target = to;
	int status;

	do {
		status = to.id & ID_ALIAS ? alias_resolve(to, &target) : 0;
		if (status < 0)
			break;
		const struct mailbox *mailbox = target.mailbox;

		/* A dead outbox would take a flush, and so never be found dead. */
		if ((to.id & ID_ALIAS) && id_is_outbox(target.id) &&
		    !mpsc_is_open(&mailbox->inbox.mpsc, id_generation(target.id)))
			status = mailbox_refusal(mailbox, target.id);
		else
			status = deliver(sender, target, *letter, ask, draft);
	} while ((to.id & ID_ALIAS) && alias_drop_if_dead(to, target, status));
	return refused(status, to, letter->message.size);
}

static int tell_or_reserve(struct rpost_ref to, struct letter *letter, struct rpost_draft *draft)
{
	if (!to.mailbox)
		return -ENOENT;
	const struct rpost_endpoint *sender = endpoint_sending_to(to.mailbox);

	letter->sender = sender ? sender->id : 0;
	return send(sender, to, letter, NULL, draft);
}

int send_letter(struct rpost_ref to, struct letter *letter)
{
	return tell_or_reserve(to, letter, NULL);
}

int rpost_reserve(struct rpost_ref to, uint32_t type, size_t size, struct rpost_draft *draft)
{
	*draft = (struct rpost_draft){ 0 };
	return tell_or_reserve(to, &(struct letter){ .message = { .size = size, .type = type } },
			       draft);
}

int rpost_tell_buffer(struct rpost_ref to, uint32_t type, void *buffer, size_t size)
{
	if (!buffer_holds(buffer, size))
		return -EINVAL;
	return send_letter(to, &(struct letter){ .message = { buffer, size, type, false },
						 .parcel = parcel_around(buffer),
						 .changes_hands = true });
}

int send_tell(struct rpost_ref to, uint32_t type, const void *data, size_t size)
{
	return send_letter(to, &(struct letter){ .message = { data, size, type, false } });
}

static int check_asker(const struct rpost_endpoint *asker, struct rpost_ref to)
{
	if (unlikely(!asker))
		return -EPERM;
	if (unlikely(!to.mailbox))
		return -ENOENT;
	if (unlikely(asker->dispatcher != ((struct mailbox *)to.mailbox)->dispatcher))
		return -EXDEV;
	return unlikely(asker->refuses_asks) ? -ESHUTDOWN : 0;
}

int send_for_callback(struct rpost_ref to, struct letter letter, rpost_result_fn *on_result,
		      void *context)
{
	struct rpost_endpoint *asker = endpoint_current;

	if (!on_result)
		return -EINVAL;
	if (is_off_core())
		return ASK_ON_CORE(on_result, context,
				   send_for_callback(to, letter, on_result, context));
	int status = check_asker(asker, to);

	if (status < 0)
		return status;
	struct ask *ask = ask_next(asker->shard, &asker->shard->asks, ASK_CALLBACK);

	if (!ask)
		return lacks_ask(to, letter.message.size, ASK_CALLBACK);
	letter.sender = asker->id;
	letter.ask_id = ask->id;
	letter.timeout_ns = dispatcher_timeout(asker->dispatcher, letter.timeout_ns);
	status = send(asker, to, &letter, ask, NULL);
	if (status == 0)
		endpoint_open_ask(asker, ask, ASK_CALLBACK, letter.timeout_ns, on_result, context);
	return status;
}

int send_ask(struct rpost_ref to, uint32_t type, const void *data, size_t size, uint64_t timeout_ns,
	     rpost_result_fn *on_result, void *context)
{
	return send_for_callback(
		to,
		(struct letter){ .message = { data, size, type, true }, .timeout_ns = timeout_ns },
		on_result, context);
}

int send_for_future(struct rpost_ref to, struct letter letter, struct rpost_future **future)
{
	struct mailbox *mailbox = to.mailbox;

	*future = NULL;
	if (!mailbox)
		return -ENOENT;
	const struct rpost_endpoint *sender = endpoint_sending_to(mailbox);
	struct rpost_future *pending = future_open(mailbox->dispatcher, letter.timeout_ns, false);

	if (!pending)
		return -ENOBUFS;
	letter.sender = sender ? sender->id : 0;
	letter.ask_id = future_id(pending);
	letter.timeout_ns = dispatcher_timeout(mailbox->dispatcher, letter.timeout_ns);
	return future_hand_over(pending, send(sender, to, &letter, NULL, NULL), future);
}

int rpost_ask_future(struct rpost_ref to, uint32_t type, const void *data, size_t size,
		     uint64_t timeout_ns, struct rpost_future **future)
{
	return send_for_future(
		to,
		(struct letter){ .message = { data, size, type, true }, .timeout_ns = timeout_ns },
		future);
}

int send_and_wait(struct rpost_ref to, struct letter letter, struct rpost_future **future)
{
	uint64_t deadline_ns = 0;

	if (future)
		*future = NULL;
	if (core_current)
		return -EDEADLK;
	for (;;) {
		int status =
			future ? send_for_future(to, letter, future) : send_letter(to, &letter);

		if (status != -EAGAIN && status != -ENOTCONN)
			return status == 0 && future ? rpost_future_wait(*future) : status;
		status = wait_for_room(&(struct want){ .ref = to, .size = letter.message.size },
				       letter.timeout_ns, &deadline_ns);
		if (status < 0)
			return status;
		uint64_t now_ns = dispatcher_now(((struct mailbox *)to.mailbox)->dispatcher);

		if (deadline_ns != NEVER)
			letter.timeout_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 1;
	}
}

int rpost_tell_wait(struct rpost_ref to, uint32_t type, const void *data, size_t size,
		    uint64_t timeout_ns)
{
	return send_and_wait(
		to,
		(struct letter){ .message = { data, size, type, false }, .timeout_ns = timeout_ns },
		NULL);
}

int rpost_ask_wait(struct rpost_ref to, uint32_t type, const void *data, size_t size,
		   uint64_t timeout_ns, struct rpost_future **future)
{
	return send_and_wait(
		to,
		(struct letter){ .message = { data, size, type, true }, .timeout_ns = timeout_ns },
		future);
}

int rpost_forward(const struct rpost_message *message, struct rpost_ref to)
{
	struct rpost_endpoint *self = endpoint_current;
	struct letter *letter = letter_of(message);
	struct letter onward = *letter;
	struct terms terms =
		letter->terms ? *letter->terms : (struct terms){ .deadline_ns = NEVER };
	struct ask *relay = NULL;

	if (is_off_core())
		return ON_CORE(rpost_forward(message, to));
	struct route *route = letter->inflow ? letter->inflow->route : NULL;
	int status = letter->is_settled ? -EALREADY : check_asker(self, to);

	if (status < 0)
		return status;
	onward.inflow = NULL;
	onward.changes_hands = false;
	/* A node further on may have to dial the sender's. */
	if (route && letter->sender && letter->origin == route->peer->node_id &&
	    route->peer->dial_address.port) {
		terms.origin_address = route->peer->dial_address;
		onward.terms = &terms;
	}
	if (message->is_ask && letter->inflow) {
		if (!replies_may_keep(route))
			return -ENOBUFS;
		relay = ask_next(self->shard, &self->shard->asks, ASK_FOR_PEER);
		if (!relay)
			return lacks_ask(to, message->size, ASK_FOR_PEER);
		onward.ask_id = relay->id;
	}
	status = send(self, to, &onward, relay, NULL);
	if (status == 0 && relay)
		replies_keep(self->shard, relay, letter);
	letter->is_settled = status == 0;
	return status;
}
