/* A mailbox is what a ref points to: an inbox, its channels and its backlog, read by one task on
 * one core. That reader is an endpoint, the outbox of a remote one, or an alias.
 *
 * The struct lives as long as the node and is reused under a new generation, so a send that races
 * with the end needs no reference count: its claim simply fails.
 *
 * The backlog holds what must not be refused for lack of room. Each of its parcels waits behind the
 * inbox position that it arrived at, so room is not priority. Commands are signals: bits that are
 * set under the lock, which need no room at all. */
#pragma once

#include "shard.h"

enum signal {
	SIGNAL_CLOSE = 1 << 0,
	SIGNAL_RESUME = 1 << 1,
	SIGNAL_CHANNEL = 1 << 2, /* one has opened or closed */
	SIGNAL_ARRIVAL = 1 << 3,
	SIGNAL_COMMAND = 1 << 4, /* something under the lock has changed */
};

/* Why an endpoint's reader must look before it handles the next letter. */
enum attention {
	ATTEND_DISCARD = 1 << 0,
	ATTEND_ARRIVAL = 1 << 1,
	ATTEND_PAUSE = 1 << 2,
	ATTEND_HALT = 1 << 3, /* it has not started, or is restarting */
	ATTEND_FENCE = 1 << 4,
	ATTEND_CREW = 1 << 5,
};

/* What a reader did with a letter. */
enum verdict {
	VERDICT_TAKEN,
	VERDICT_TAKEN_LAST, /* and it can take no more for now */
	VERDICT_LEFT,	    /* in its place, untouched */
};

struct mailbox {
	struct inbox inbox;

	/* What senders read. Atomic where a stale one may read it while the slot is reused. */
	alignas(CACHE_LINE) struct dispatcher *dispatcher;
	struct shard *shard;
	_Atomic(struct shard *) outbox_shard; /* `shard` for an outbox, else NULL */
	_Atomic uint32_t inline_max;	      /* larger messages travel as parcels */
	_Atomic uint32_t size_max;
	_Atomic int16_t refusal; /* what a send gets once it is closed */
	_Atomic int16_t discard; /* unless 0, why what is waiting becomes dead letters */
	_Atomic uint32_t attention;
	/* Written under the lock, so its core and any holder of the lock may read them. */
	uint64_t id;
	struct rpost_endpoint *endpoint;
	struct outbox *outbox;

	/* Its core's own. `channels` changes only under the lock, so its holder may walk it. */
	alignas(CACHE_LINE) struct list backlog;
	struct list channels;
	struct list *next_source; /* a channel, or `channels` itself for the inbox */
	uint64_t rest_until_ns;
	_Atomic uint32_t backlog_count; /* for readers of the board */
	uint32_t signals_seen;
	bool is_parked;
	bool is_fenced; /* the channels' fences are set for the flush that heads the backlog */

	/* Under the lock. */
	bool in_use;
	uint8_t signals;
	struct list link; /* on the shard's `signalled`, or on the free slots */
	struct list new_channels;
	struct list arrivals;
	struct alias *alias;
	_Atomic uint64_t target_id; /* an alias's, which senders read with no lock */
};

static_assert(sizeof(struct mailbox) == 7 * CACHE_LINE, "each line counts (local-spawn)");

struct mailbox_options {
	struct shard *shard;
	enum task_state (*run)(struct task *task);
	uint32_t capacity;
	uint32_t size_max;
	uint64_t id_bits;
	struct rpost_endpoint *endpoint;
	struct outbox *outbox;
	struct alias *alias;
};

/* Under the lock. The reader first runs once mailbox_start() is called. NULL without memory. */
struct mailbox *mailbox_open(const struct mailbox_options *options);
void mailbox_start(struct mailbox *mailbox);

/* Under the lock, from its reader, which must then leave the core. False while a signal or a
 * channel is outstanding; the reader will be run again for it. */
bool mailbox_try_free(struct mailbox *mailbox);

/* Locks, and returns the ref's mailbox. If that is gone, unlocks and returns NULL. */
struct mailbox *mailbox_lock(struct rpost_ref ref);

/* These five under the lock. The first refusal and the first reason to discard stay. */
void mailbox_signal(struct mailbox *mailbox, enum signal signal);
void mailbox_refuse(struct mailbox *mailbox, int refusal);
void mailbox_discard(struct mailbox *mailbox, int reason);
/* A shut gate refuses with -ENXIO, and unlike any other refusal it can be opened again. */
void mailbox_set_gate(struct mailbox *mailbox, bool is_shut);
/* Puts a parcel in line behind what the inbox has accepted, and ahead of what it accepts later. */
void mailbox_add_arrival(struct mailbox *mailbox, struct parcel *parcel);

static inline bool mailbox_is_ending(const struct mailbox *mailbox)
{
	int refusal = mailbox->refusal;

	return refusal != 0 && refusal != -ENXIO;
}

/* May lock. Whether a ref that was made from bytes names an endpoint that this slot has had. */
bool mailbox_was_endpoint(struct rpost_ref ref);

/* The shard's trigger for signals. */
void mailboxes_heed(struct trigger *trigger);

/* On its core. Makes sure that the reader runs again, even if it is parked. */
void mailbox_kick(struct mailbox *mailbox);

static inline void mailbox_count_backlog(struct mailbox *mailbox, int change)
{
	store_relaxed(&mailbox->backlog_count,
		      load_relaxed(&mailbox->backlog_count) + (uint32_t)change);
}

/* On its core. Appends to the backlog. */
void mailbox_append(struct mailbox *mailbox, struct parcel *parcel);

/* On its core. Puts a parcel ahead of everything. */
void mailbox_prepend(struct mailbox *mailbox, struct parcel *parcel);

/* On its core. Whether the inbox has been read up to the head of the backlog. */
static inline bool mailbox_backlog_is_due(const struct mailbox *mailbox)
{
	return !list_is_empty(&mailbox->backlog) &&
	       list_first(&mailbox->backlog, struct parcel, link)->after <=
		       mailbox->inbox.mpsc.ring.head;
}

bool mailbox_is_drained(const struct mailbox *mailbox);

/* The reader's task returns one of these. A parked reader runs again only when it is kicked. */
enum task_state mailbox_rest(struct mailbox *mailbox, bool was_busy);
enum task_state mailbox_park(struct mailbox *mailbox, bool was_busy);

/* Why the claim of a ref with this id was refused. */
int mailbox_refusal(const struct mailbox *mailbox, uint64_t id);

/* Whether a send of `size` bytes would now get anything but -EAGAIN. */
bool mailbox_is_writable(const struct mailbox *mailbox, uint64_t id, size_t size);

/* What can be known of a parcel's send before its bytes are copied. */
int mailbox_check_parcel(const struct mailbox *mailbox, uint64_t id, size_t size);

static inline struct mailbox *mailbox_of(struct task *task)
{
	return container_of(task, struct mailbox, inbox.task);
}

static inline struct rpost_ref mailbox_ref(struct mailbox *mailbox)
{
	return (struct rpost_ref){ mailbox, mailbox->id };
}

/* Any thread. Copies the letter into the inbox, or into a parcel that the inbox points to. */
int mailbox_push(struct mailbox *mailbox, uint64_t id, const struct letter *letter);

/* For a letter no larger than `inline_max`. Returns how the claim went; without `persists`, that is
 * a single attempt. */
HOT_INLINE enum claim_result mailbox_write_inline(struct mailbox *mailbox, uint64_t id,
						  const struct letter *letter, bool persists)
{
	struct mpsc *mpsc = &mailbox->inbox.mpsc;
	const uint32_t size = letter_record_size(letter);
	/* Asks end on a line, so that the next one does not straddle two (local-ask). */
	const uint32_t alignment = letter->message.is_ask ? CACHE_LINE : 8;
	struct record record;
	enum claim_result claim =
		persists ? mpsc_claim(mpsc, id_generation(id), size, alignment, &record)
			 : mpsc_try_claim(mpsc, id_generation(id), size, alignment, &record);

	if (likely(claim < CLAIM_FULL))
		record_publish(record, letter_write(letter, record.words));
	return claim;
}
