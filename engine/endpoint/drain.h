/* Reading a bounded batch from a mailbox. It is all inline so that each kind of reader gets a loop
 * with its own `take` compiled in. */
#pragma once

#include "channel.h"
#include "writable.h"

/* From each source in a turn. */
#define DRAIN_BATCH 128

/* A reader on a writer's heels takes each line away while it is still being filled, which costs
 * most of the throughput. So it takes a stream of tells only as far as that had got when it looked,
 * and then stands back for this long (local-tell, local-mpsc). A lone message causes no rest, nor
 * does an urgent one. */
#define DRAIN_REST_NS (2 * MICROSECOND)

/* It may keep the letter's parcel, by letter_keep(), unless it leaves the letter. */
typedef enum verdict take_fn(struct mailbox *mailbox, struct letter *letter);

/* A quicker way through plain tells, if a reader has one; the next record is one. Takes about
 * `most` letters' worth, and none past the ring's `stream_end`; returns that worth. */
typedef uint32_t take_tells_fn(struct mailbox *mailbox, struct ring *ring, uint64_t sender,
			       uint32_t most, bool *has_stopped);

struct drain {
	struct mailbox *mailbox;
	uint32_t taken;
	bool has_stopped;
	bool has_more;
	bool saw_urgent;
};

/* An ask; or what an endpoint tells itself, which is how it polls or works in steps. */
HOT_INLINE bool letter_is_urgent(const struct letter *letter, const struct mailbox *mailbox)
{
	return letter->message.is_ask || letter->sender == mailbox->id;
}

static inline enum verdict take_from_backlog(struct mailbox *mailbox, struct parcel *parcel,
					     take_fn *take)
{
	struct letter letter = parcel->letter;

	list_remove(&parcel->link);
	mailbox_count_backlog(mailbox, -1);
	letter.is_from_backlog = true;
	enum verdict verdict = take(mailbox, &letter);

	if (verdict == VERDICT_LEFT)
		mailbox_prepend(mailbox, parcel);
	else if (letter.parcel)
		parcel_free(letter.parcel);
	return verdict;
}

HOT_INLINE void finish_record(struct mailbox *mailbox, struct ring *ring, uint64_t mark,
			      const struct letter *letter)
{
	uint64_t waiters = ring_consume(ring, mark);

	if (unlikely(mark & RECORD_PARCEL)) {
		atomic_fetch_sub(&ring->attached_bytes, letter->message.size);
		waiters |= ring_take_waiters(ring);
		if (letter->parcel)
			parcel_free(letter->parcel);
	}
	if (unlikely(waiters))
		waiters_wake(mailbox->dispatcher, waiters);
}

static inline uint64_t writers_position(const struct mailbox *mailbox, const struct ring *ring)
{
	if (ring == &mailbox->inbox.mpsc.ring)
		return mpsc_claimed_end(&mailbox->inbox.mpsc);
	return load_relaxed(&container_of(ring, struct spsc, ring)->tail);
}

HOT_INLINE void drain_ring(struct drain *drain, struct ring *ring, uint64_t sender,
			   bool with_backlog, take_fn *take, take_tells_fn *take_tells)
{
	struct mailbox *mailbox = drain->mailbox;

	for (uint32_t end = drain->taken + DRAIN_BATCH; drain->taken < end;) {
		enum verdict verdict;

		if (with_backlog && unlikely(mailbox_backlog_is_due(mailbox))) {
			struct parcel *parcel = list_first(&mailbox->backlog, struct parcel, link);

			if (parcel->waits_for_channels && !channels_have_passed_fence(mailbox))
				return;
			parcel->waits_for_channels = false;
			verdict = take_from_backlog(mailbox, parcel, take);
		} else {
			const uint64_t *words;
			uint64_t mark = ring_peek(ring, &words);
			struct letter letter;

			if (!mark)
				return;
			if (take_tells && drain->taken > 0 && !(mark & RECORD_NOT_PLAIN) &&
			    list_is_empty(&mailbox->backlog) &&
			    !load_relaxed(&mailbox->attention)) {
				if (ring->head >= ring->stream_end)
					ring->stream_end = writers_position(mailbox, ring);
				ring_release_seldom(ring);
				drain->taken += take_tells(mailbox, ring, sender,
							   end - drain->taken, &drain->has_stopped);
				if (drain->has_stopped || ring->head >= ring->stream_end)
					return;
				continue;
			}
			letter_read(&letter, mark, words, sender);
			drain->saw_urgent |= letter_is_urgent(&letter, mailbox);
			verdict = unlikely(mark & RECORD_VOID) ? VERDICT_TAKEN
							       : take(mailbox, &letter);
			if (likely(verdict != VERDICT_LEFT))
				finish_record(mailbox, ring, mark, &letter);
		}
		drain->taken += verdict != VERDICT_LEFT;
		if (unlikely(verdict != VERDICT_TAKEN)) {
			drain->has_stopped = true;
			return;
		}
	}
	drain->has_more = true;
}

static inline bool mailbox_is_resting(const struct mailbox *mailbox)
{
	const struct core *core = &mailbox->shard->core;

	return core->now_ns < mailbox->rest_until_ns && !core->drowsy;
}

/* Goes on from what `drain` has taken in this turn, and returns how many that makes. */
HOT_INLINE uint32_t drain_sources(struct drain drain, take_fn *take, take_tells_fn *take_tells)
{
	struct mailbox *mailbox = drain.mailbox;
	const struct core *core = &mailbox->shard->core;

	if (mailbox_is_resting(mailbox))
		return drain.taken;
	/* A task goes before what a channel was given after it. */
	if (unlikely(!list_is_empty(&mailbox->backlog)) &&
	    list_first(&mailbox->backlog, struct parcel, link)->letter.kind == LETTER_TASK)
		mailbox->next_source = &mailbox->channels;
	struct list *source = mailbox->next_source;

	do {
		uint32_t before = drain.taken;

		if (source == &mailbox->channels)
			drain_ring(&drain, &mailbox->inbox.mpsc.ring, 0, true, take, take_tells);
		else
			drain_ring(&drain, &channel_of(source)->spsc.ring,
				   channel_of(source)->sender, false, take, take_tells);
		if (unlikely(drain.has_stopped)) {
			/* Sources take turns, but one that got nothing through keeps its turn. */
			mailbox->next_source = drain.taken > before ? source->next : source;
			return drain.taken;
		}
		source = source->next;
	} while (source != mailbox->next_source);
	if (drain.taken >= 2 && !drain.has_more && !drain.saw_urgent &&
	    (mailbox->inbox.task.from_afar || !list_is_empty(&mailbox->channels)))
		mailbox->rest_until_ns = core->now_ns + DRAIN_REST_NS;
	return drain.taken;
}

/* Returns how many letters were taken. */
HOT_INLINE uint32_t mailbox_drain(struct mailbox *mailbox, take_fn *take)
{
	return drain_sources((struct drain){ .mailbox = mailbox }, take, NULL);
}

/* What every reader does first in its turn. */
static inline void mailbox_tidy(struct mailbox *mailbox)
{
	if (unlikely(mailbox->signals_seen & SIGNAL_CHANNEL))
		channels_reap(mailbox);
}
