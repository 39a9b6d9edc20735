/* Tell, ask, forward and flush: the calls that put a letter in a mailbox. Any thread. */
#include "send.h"

#include "alias.h"
#include "draft.h"
#include "future.h"
#include "handle.h"
#include "remote/outbox.h"
#include "remote/replies.h"
#include "sized.h"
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

static int tell(struct rpost_ref to, struct letter *letter)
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
	return tell(to, &(struct letter){ .message = { buffer, size, type, false },
					  .parcel = parcel_around(buffer),
					  .changes_hands = true });
}

int send_tell(struct rpost_ref to, uint32_t type, const void *data, size_t size)
{
	return tell(to, &(struct letter){ .message = { data, size, type, false } });
}

int rpost_tell_each(const struct rpost_ref to[], size_t count, uint32_t type, const void *data,
		    size_t size, int statuses[])
{
	int accepted = 0;

	if (count > INT_MAX)
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		int status = rpost_tell(to[i], type, data, size);

		accepted += status == 0;
		if (statuses)
			statuses[i] = status;
	}
	return accepted;
}

/* One endpoint at a time, so that the lock is never held for long. */
int send_to_all(struct dispatcher *dispatcher, uint32_t type, const void *data, size_t size,
		size_t *missed)
{
	size_t refusals = 0;
	int accepted = 0;

	if (size > dispatcher->options.message_max)
		return -EMSGSIZE;
	for (uint32_t slot = 0; dispatcher_slot(dispatcher, slot); slot++) {
		struct mailbox *mailbox = dispatcher_slot(dispatcher, slot);
		struct terms terms = { .deadline_ns = NEVER };
		struct rpost_ref to = { 0 };

		dispatcher_lock(dispatcher);
		if (mailbox->in_use && mailbox->endpoint && mailbox->endpoint->name[0]) {
			to = mailbox_ref(mailbox);
			terms.fence = mailbox->endpoint->fence;
		}
		dispatcher_unlock(dispatcher);
		int status =
			tell(to, &(struct letter){ .message = { data, size, type, false },
						   .terms = to.id & ID_FENCED ? &terms : NULL });

		accepted += status == 0;
		refusals += status < 0 && status != -ENOENT && status != -ESHUTDOWN;
	}
	if (missed)
		*missed = refusals;
	return accepted;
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

/* The letter needs only its message, kind, terms and timeout. */
static int ask_for_callback(struct rpost_ref to, struct letter letter, rpost_result_fn *on_result,
			    void *context)
{
	struct rpost_endpoint *asker = endpoint_current;

	if (!on_result)
		return -EINVAL;
	if (is_off_core())
		return ASK_ON_CORE(on_result, context,
				   ask_for_callback(to, letter, on_result, context));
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
	return ask_for_callback(
		to,
		(struct letter){ .message = { data, size, type, true }, .timeout_ns = timeout_ns },
		on_result, context);
}

static int ask_for_future(struct rpost_ref to, struct letter letter, struct rpost_future **future)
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
	return ask_for_future(
		to,
		(struct letter){ .message = { data, size, type, true }, .timeout_ns = timeout_ns },
		future);
}

/* An ask or a flush if there is a future, else a tell. One timeout covers all the waiting. */
static int send_and_wait(struct rpost_ref to, struct letter letter, struct rpost_future **future)
{
	uint64_t deadline_ns = 0;

	if (future)
		*future = NULL;
	if (core_current)
		return -EDEADLK;
	for (;;) {
		int status = future ? ask_for_future(to, letter, future) : tell(to, &letter);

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

static int send_envelope(const struct rpost_envelope *envelope, const struct dispatcher *dispatcher,
			 const struct joined *body)
{
	uint64_t ttl_ns = envelope->ttl_ns == RPOST_TTL_OF_TIMEOUT
				  ? dispatcher_timeout(dispatcher, envelope->timeout_ns)
				  : envelope->ttl_ns;
	const struct terms terms = { .deadline_ns = ttl_ns ? dispatcher_deadline(dispatcher, ttl_ns)
							   : NEVER,
				     .fence = envelope->fence };
	struct letter letter = {
		.message = { body->data, body->size, envelope->type,
			     envelope->on_result || envelope->future },
		.timeout_ns = envelope->timeout_ns,
		.terms = terms.deadline_ns != NEVER || fence_is_set(terms.fence) ? &terms : NULL,
		.parcel = envelope->is_buffer ? parcel_around((void *)envelope->data) : NULL,
		.changes_hands = envelope->is_buffer,
	};

	if (envelope->wait)
		return send_and_wait(envelope->to, letter, envelope->future);
	if (envelope->future)
		return ask_for_future(envelope->to, letter, envelope->future);
	if (envelope->on_result)
		return ask_for_callback(envelope->to, letter, envelope->on_result,
					envelope->context);
	return tell(envelope->to, &letter);
}

int rpost_send(const struct rpost_envelope *envelope)
{
	struct rpost_envelope whole;
	struct joined body;

	if (!envelope ||
	    sized_copy(&whole, sizeof(whole), envelope, "RPOST_ENVELOPE_INIT", NULL) < 0)
		return -EINVAL;
	if (whole.future)
		*whole.future = NULL;
	if ((whole.on_result && (whole.future || whole.wait)) ||
	    (whole.is_buffer && (whole.tail_size || !buffer_holds((void *)whole.data, whole.size))))
		return -EINVAL;
	if (!whole.to.mailbox)
		return -ENOENT;
	const struct dispatcher *dispatcher = ((struct mailbox *)whole.to.mailbox)->dispatcher;
	int status = join_parts(&body, dispatcher->options.message_max, whole.data, whole.size,
				whole.tail, whole.tail_size);

	if (status == 0)
		status = send_envelope(&whole, dispatcher, &body);
	free(body.allocation);
	return status;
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

/* A flush is a letter in an outbox's backlog. Anything that is accepted locally has arrived. */
static struct letter flush_letter(uint64_t timeout_ns)
{
	return (struct letter){ .message.is_ask = true,
				.timeout_ns = timeout_ns,
				.kind = LETTER_FLUSH };
}

int rpost_flush(struct rpost_ref to, uint64_t timeout_ns, rpost_result_fn *on_result, void *context)
{
	return ask_for_callback(to, flush_letter(timeout_ns), on_result, context);
}

int rpost_flush_future(struct rpost_ref to, uint64_t timeout_ns, struct rpost_future **future)
{
	return ask_for_future(to, flush_letter(timeout_ns), future);
}

int rpost_flush_wait(struct rpost_ref to, uint64_t timeout_ns)
{
	struct rpost_future *future;
	int status = send_and_wait(to, flush_letter(timeout_ns), &future);

	rpost_future_release(future);
	return status;
}
