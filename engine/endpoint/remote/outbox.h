/* An outbox is the local stand-in for a remote endpoint: a mailbox whose reader moves letters into
 * a route's stream as credit allows. outbox.c is that reader, and pump.c the moving; refs.c makes
 * outboxes and counts their holders. There is one for each remote endpoint and local core, so refs
 * to it keep one order. */
#pragma once

#include "endpoint/mailbox.h"
#include "route.h"

enum stall {
	STALL_NONE,
	STALL_CREDIT, /* it is on the vigil's list if the letter is an ask */
	STALL_ROUTE,  /* it is on the route's `waiting_outboxes` */
	STALL_ASKS,   /* it is on the asks' */
	STALL_CLOCK,  /* it is on the route's `waiting_for_clock` */
};

struct outbox {
	/* Fixed. */
	struct peer *peer;
	uint64_t endpoint_id;
	struct shard *shard;
	struct mailbox *mailbox;

	/* Its core's own. */
	struct route *route; /* NULL before its first turn, and once that is lost */
	/* The endpoint whose plain messages are selected, while nothing is stalled or half sent. */
	uint64_t direct_sender;
	uint64_t spent;
	uint64_t limit;
	uint64_t wanted; /* the limit that was last asked for */
	enum stall stall;
	uint32_t flow;
	uint32_t quota_end; /* the stream offset at which its turn ends */
	bool is_listed;
	bool is_attached;
	bool is_open; /* the peer has been told of the flow */
	bool is_recalled;
	bool has_buried;
	struct parcel *sending; /* a large message that has begun */
	uint64_t sending_sent;
	struct timer
		timer; /* for the end of its lingering, or the expiry of the letter it stalls on */
	uint64_t unheld_ns; /* when it was first found with no holders; 0 while it has some */
	struct timer trim_timer;
	uint64_t trim_seen;  /* the ring's head when that was set */
	uint64_t trimmed_at; /* and when its pages last went back */
	struct list waiting;
	struct list by_shard;

	/* Under the lock. */
	uint32_t holders;
};

/* Any thread; locks. A ref to a peer's endpoint through `shard`, for the caller to release. */
int outbox_acquire(struct shard *shard, struct peer *peer, uint64_t endpoint_id,
		   struct rpost_ref *ref);

/* Any thread; these lock. They put a flush, a watch or an unwatch in line. */
int outbox_send_control(struct rpost_ref to, const struct letter *letter);
bool outbox_flush_if_open(struct shard *shard, struct peer *peer, uint64_t endpoint_id,
			  uint64_t ask_id);

/* Under the lock. */
void outbox_retain(struct outbox *outbox);
void outbox_release(struct outbox *outbox);
void outbox_abandon(struct outbox *outbox);
void outbox_unlist(struct outbox *outbox);

/* Under the lock. The peering has come up, or has ended and its refs refuse from now on. */
void outboxes_review(struct peer *peer);

/* The rest are for its core. */
enum task_state outbox_run(struct task *task);
void outbox_wake(struct timer *timer);
void outbox_trim(struct timer *timer);

/* Gives the first of a route's waiting outboxes its turn. */
void outbox_serve(struct outbox *outbox);
void outboxes_resume(struct list *waiting);

void outbox_grant(struct outbox *outbox, uint64_t limit);
void outbox_recall(struct outbox *outbox);
void outbox_lose_endpoint(struct outbox *outbox, int status);
void outbox_lose_route(struct outbox *outbox, int status);

bool outboxes_are_drained(const struct shard *shard);

/* Makes the stream's selection the letter's. False if the stream's window is full. */
bool outbox_select(struct outbox *outbox, const struct letter *letter);

HOT_INLINE bool outbox_is_selected(const struct outbox *outbox, const struct letter *letter)
{
	const struct selection *now = &outbox->route->sending;

	return outbox->route->selected_outbox == outbox && now->sender == letter->sender &&
	       now->origin == letter->origin && !now->has_terms && !letter->terms &&
	       (!letter->message.is_ask || now->timeout_ns == letter->timeout_ns);
}

HOT_INLINE struct frame frame_of_message(const struct rpost_message *message,
					 const uint64_t *ask_id)
{
	return (struct frame){ .kind = message->is_ask ? FRAME_ASK : FRAME_TELL,
			       .word_count = message->is_ask,
			       .argument = message->type,
			       .size = (uint32_t)message->size,
			       .words = ask_id,
			       .body = message->data };
}

/* For a letter that is selected, fits a frame and has credit. `ask_id` is of this core. */
HOT_INLINE bool outbox_write_whole(struct outbox *outbox, const struct letter *letter,
				   uint64_t ask_id)
{
	const struct frame frame = frame_of_message(&letter->message, &ask_id);

	return route_write(outbox->route, &frame);
}

/* Whether the mailbox is an outbox on the sender's own core, which may then pass it by. */
HOT_INLINE bool outbox_is_on(const struct mailbox *mailbox, const struct shard *shard)
{
	/* Acquire, paired with mailbox_open(): a stale ref's sender goes on to read the ring's
	 * head, which an earlier reader on another core may have written. */
	return atomic_load_explicit(&mailbox->outbox_shard, memory_order_acquire) == shard;
}

/* On the outbox's core. Whether nothing waits, and the letter has its credit and selection. */
bool outbox_may_pass(struct mailbox *mailbox, uint64_t id, const struct letter *letter);

/* On the outbox's core: straight into the stream, if nothing waits. False if it must queue. */
bool outbox_try_direct(struct mailbox *mailbox, uint64_t id, const struct letter *letter,
		       struct ask *ask);

/* As outbox_try_direct(), for a plain letter that is like the last one and fits a frame. With
 * `only_if_clear` it calls nothing (shm-tell, dpdk-rate). */
HOT_INLINE bool outbox_try_again(struct mailbox *mailbox, uint64_t id, const struct letter *letter,
				 struct ask *ask, bool only_if_clear)
{
	/* The claim word first: only if it is still this generation's may the rest be read. */
	if (unlikely(!mpsc_is_open_and_drained(&mailbox->inbox.mpsc, id_generation(id))))
		return false;
	struct outbox *outbox = mailbox->outbox;
	struct route *route = outbox->route;
	const uint64_t ask_id = letter->ask_id;
	const struct frame frame = frame_of_message(&letter->message, &ask_id);
	uint64_t spent = outbox->spent + message_cost(letter->message.size);

	if (unlikely(outbox->direct_sender != letter->sender || spent > outbox->limit ||
		     (letter->message.is_ask && route->sending.timeout_ns != letter->timeout_ns)))
		return false;
	if (likely(stream_is_clear(&route->link.stream, frame_length(&frame))))
		route_append(route, &frame);
	else if (only_if_clear || route_unsent(route) >= ROUTE_DIRECT_BYTES ||
		 !route_write(route, &frame))
		return false;
	outbox->spent = spent;
	if (letter->message.is_ask)
		ask_set_sent(ask, route, &route->awaited);
	return true;
}
