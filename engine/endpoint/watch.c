#include "watch.h"

#include <search.h>

#include "crew.h"
#include "future.h"
#include "remote/outbox.h"

/* The bytes of a LETTER_NOTICE. */
struct watch {
	struct rpost_ref ref;
	uint64_t key[2]; /* the node's id and the endpoint's, which equal refs share */
	struct rpost_endpoint *watcher; /* NULL once it is cancelled, and only waits to be freed */
	uint64_t serial;		/* names a remote watch to the peer */
	bool is_due;			/* under the lock: it is in the watcher's mailbox */
	int reason;
};

struct awaiting {
	struct list link;
	uint64_t future_id;
};

static int compare(const void *left, const void *right)
{
	return memcmp(((const struct watch *)left)->key, ((const struct watch *)right)->key,
		      sizeof(((const struct watch *)left)->key));
}

static int make_key(struct watch *watch)
{
	struct rpost_packed_ref packed;
	int status = rpost_ref_pack(watch->ref, &packed);

	memcpy(watch->key, packed.words, sizeof(watch->key));
	return status;
}

/* Under the lock. */
static void make_due(struct watch *watch, int reason)
{
	watch->is_due = true;
	watch->reason = reason;
	mailbox_add_arrival(watch->watcher->mailbox, parcel_around(watch));
}

static void watch_local(struct watch *watch)
{
	struct dispatcher *dispatcher = watch->watcher->dispatcher;
	struct rpost_endpoint *watched = endpoint_lock(watch->ref);

	if (watched) {
		list_append(&watched->watchers, &parcel_around(watch)->link);
	} else {
		dispatcher_lock(dispatcher);
		make_due(watch, 0);
	}
	dispatcher_unlock(dispatcher);
}

static void take_answer(void *context, const struct answer *answer)
{
	struct watch *watch = context;

	if (!watch->watcher) {
		parcel_free(parcel_around(watch));
		return;
	}
	dispatcher_lock(watch->watcher->dispatcher);
	make_due(watch,
		 answer->status == 0 || answer->status == -ENOBUFS ? answer->status : -ECONNRESET);
	dispatcher_unlock(watch->watcher->dispatcher);
}

static int watch_remote(struct watch *watch)
{
	struct shard *shard = watch->watcher->shard;
	struct ask *ask = ask_next(shard, &shard->asks, ASK_INTERNAL);

	/* A watch may last for ever, so half of the room is kept for what does not. */
	if (!ask ||
	    *asks_room(&shard->asks, ASK_INTERNAL) <= shard->dispatcher->options.asks_max / 2)
		return -ENOBUFS;
	watch->serial = ask->id;
	int status = outbox_send_control(watch->ref, &(struct letter){ .message.is_ask = true,
								       .sender = watch->watcher->id,
								       .origin = watch->serial,
								       .ask_id = ask->id,
								       .timeout_ns = NEVER,
								       .kind = LETTER_WATCH });

	if (status < 0)
		return status;
	ask_open_internal(&shard->asks, ask, NEVER, take_answer, watch);
	rpost_ref_retain(watch->ref);
	return 0;
}

int rpost_watch(struct rpost_endpoint *self, struct rpost_ref ref)
{
	struct watch key = { .ref = ref, .watcher = self };

	if (self != endpoint_current)
		return -EPERM;
	if (!ref.mailbox || (ref.id & ID_ALIAS))
		return -EINVAL;
	if (!endpoint_sending_to(ref.mailbox))
		return -EXDEV;
	if (is_off_core())
		return ON_CORE(rpost_watch(self, ref));
	if (make_key(&key) < 0)
		return -ENOENT;
	if (tfind(&key, &self->watches, compare))
		return 0;
	struct parcel *parcel =
		parcel_new(&(struct letter){ .message.size = sizeof(key), .kind = LETTER_NOTICE });

	if (!parcel)
		return -ENOMEM;
	struct watch *watch = memcpy(parcel_bytes(parcel), &key, sizeof(key));
	int status = tsearch(watch, &self->watches, compare) ? 0 : -ENOMEM;

	parcel->waits_for_channels = true;
	if (status == 0 && id_is_outbox(ref.id))
		status = watch_remote(watch);
	else if (status == 0)
		watch_local(watch);
	if (status < 0) {
		tdelete(watch, &self->watches, compare);
		parcel_free(parcel);
	}
	return status;
}

/* It is out of the watcher's tree. Whoever has its parcel now frees it. */
static void cancel(struct watch *watch)
{
	struct dispatcher *dispatcher = watch->watcher->dispatcher;
	struct rpost_ref ref = watch->ref;

	dispatcher_lock(dispatcher);
	bool is_due = watch->is_due;

	watch->watcher = NULL;
	if (!is_due)
		list_remove(&parcel_around(watch)->link);
	dispatcher_unlock(dispatcher);
	if (!is_due && id_is_outbox(ref.id))
		outbox_send_control(
			ref, &(struct letter){ .origin = watch->serial, .kind = LETTER_UNWATCH });
	else if (!is_due)
		parcel_free(parcel_around(watch));
	rpost_ref_release(ref);
}

int rpost_unwatch(struct rpost_endpoint *self, struct rpost_ref ref)
{
	if (self != endpoint_current)
		return -EPERM;
	if (is_off_core())
		return ON_CORE(rpost_unwatch(self, ref));
	struct watch key = { .ref = ref };
	void **found = make_key(&key) == 0 ? tfind(&key, &self->watches, compare) : NULL;

	if (!found)
		return -ENOENT;
	struct watch *watch = *found;

	tdelete(watch, &self->watches, compare);
	cancel(watch);
	return 0;
}

void watch_notify(struct rpost_endpoint *watcher, struct parcel *notice)
{
	struct watch *watch = parcel_bytes(notice);

	if (!watch->watcher)
		return;
	tdelete(watch, &watcher->watches, compare);
	if (watcher->traits->on_terminated && !watcher->mailbox->discard)
		CALL_BACK(watcher,
			  watcher->traits->on_terminated(watcher, watch->ref, watch->reason));
	rpost_ref_release(watch->ref);
}

static void cancel_entry(void *watch)
{
	cancel(watch);
}

void watches_forget(struct rpost_endpoint *watcher)
{
	tdestroy(watcher->watches, cancel_entry);
}

static void answer_termination(struct dispatcher *dispatcher, uint64_t future_id, int cause)
{
	if (future_is_pending(dispatcher, future_id))
		future_answer(dispatcher, future_id,
			      &(struct answer){ .status = cause ? -EREMOTEIO : 0,
						.code = cause,
						.may_have_run = true });
}

void watchers_report(struct rpost_endpoint *endpoint)
{
	struct dispatcher *dispatcher = endpoint->dispatcher;

	dispatcher->terminations[dispatcher->termination_count++ % TERMINATIONS_KEPT] =
		(struct termination){ endpoint->id, endpoint->cause };
	for (struct list *at; (at = list_pop(&endpoint->watchers));)
		make_due(parcel_bytes(container_of(at, struct parcel, link)), 0);
	list_for_each(at, &endpoint->awaiting) {
		struct awaiting *awaiting = container_of(at, struct awaiting, link);

		answer_termination(dispatcher, awaiting->future_id, endpoint->cause);
		free(awaiting);
	}
}

/* Under the lock. The oldest entry is used again if its future has ended, so a loop that waits with
 * a timeout leaves nothing behind. */
static int await(struct rpost_endpoint *endpoint, uint64_t future_id)
{
	struct list *oldest = list_pop(&endpoint->awaiting);
	struct awaiting *awaiting = oldest ? container_of(oldest, struct awaiting, link) : NULL;

	if (awaiting && future_is_pending(endpoint->dispatcher, awaiting->future_id)) {
		list_append(&endpoint->awaiting, oldest);
		awaiting = NULL;
	}
	if (!awaiting && !(awaiting = malloc(sizeof(*awaiting))))
		return -ENOMEM;
	awaiting->future_id = future_id;
	list_append(&endpoint->awaiting, &awaiting->link);
	return 0;
}

/* Under the lock. */
static void recall(struct dispatcher *dispatcher, uint64_t id, uint64_t future_id)
{
	for (size_t i = 0; i < TERMINATIONS_KEPT; i++)
		if (dispatcher->terminations[i].id == id) {
			answer_termination(dispatcher, future_id,
					   dispatcher->terminations[i].cause);
			return;
		}
	future_answer(dispatcher, future_id, &(struct answer){ .status = -ENOENT });
}

int rpost_termination_future(struct rpost_ref ref, uint64_t timeout_ns,
			     struct rpost_future **future)
{
	*future = NULL;
	if (!ref_is_local_endpoint(ref))
		return -EINVAL;
	struct dispatcher *dispatcher = ((struct mailbox *)ref.mailbox)->dispatcher;
	struct rpost_future *pending = future_open(dispatcher, timeout_ns, false);
	int status = 0;

	if (!pending)
		return -ENOBUFS;
	struct rpost_endpoint *endpoint = endpoint_lock(ref);

	if (endpoint) {
		status = await(endpoint, future_id(pending));
	} else {
		dispatcher_lock(dispatcher);
		recall(dispatcher, ref.id, future_id(pending));
	}
	dispatcher_unlock(dispatcher);
	return future_hand_over(pending, status, future);
}

void listeners_report(struct dispatcher *dispatcher, enum rpost_peer_change change,
		      const struct rpost_identity *peer, const char *cause)
{
	const struct rpost_peer_event event = { change, *peer, cause };

	if (dispatcher->phase != NODE_OPEN)
		return;
	list_for_each(at, &dispatcher->listeners) {
		struct mailbox *mailbox =
			container_of(at, struct rpost_endpoint, by_listeners)->mailbox;
		struct parcel *parcel = parcel_copy(
			&(struct letter){ .message = { .data = &event, .size = sizeof(event) },
					  .kind = LETTER_PEER_EVENT });

		if (parcel)
			mailbox_add_arrival(mailbox, parcel);
	}
}
