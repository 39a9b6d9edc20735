#include "reader.h"

#include "drain.h"
#include "handle.h"
#include "lifecycle.h"

/* Plain tells cost so little that the rest of a turn shows, so a batch has this many for each
 * letter that it could have otherwise (local-tell, local-batch). */
#define TELLS_PER_LETTER 4
/* They are bounded in bytes, which saves counting them against a limit too. */
#define TELL_BYTES_MAX 48U

static enum verdict bury(struct mailbox *mailbox, struct letter *letter)
{
	if (letter->kind == LETTER_MESSAGE)
		letter_bury(mailbox->shard, mailbox_ref(mailbox), letter, mailbox->refusal);
	return VERDICT_TAKEN;
}

enum task_state reader_run_ended(struct task *task)
{
	struct mailbox *mailbox = mailbox_of(task);
	struct dispatcher *dispatcher = mailbox->dispatcher;
	bool busy = mailbox_drain(mailbox, bury) > 0;

	mailbox_tidy(mailbox);
	if (!list_is_empty(&mailbox->channels) || !list_is_empty(&mailbox->backlog))
		return mailbox_rest(mailbox, busy);
	dispatcher_lock(dispatcher);
	bool freed = mailbox_try_free(mailbox);

	dispatcher_unlock(dispatcher);
	return freed ? TASK_DONE : mailbox_park(mailbox, true);
}

enum task_state reader_rest(struct rpost_endpoint *endpoint, bool was_busy)
{
	struct mailbox *mailbox = endpoint->mailbox;
	bool is_stuck = endpoint->is_stuck;

	endpoint->is_stuck = false;
	if (unlikely(mailbox->signals_seen & (SIGNAL_COMMAND | SIGNAL_RESUME)))
		return TASK_BUSY;
	if (unlikely(is_stuck || endpoint->held))
		return mailbox_park(mailbox, was_busy);
	if (likely(endpoint->phase != ENDPOINT_ENDING))
		return mailbox_rest(mailbox, was_busy);
	mailbox->signals_seen |= SIGNAL_COMMAND;
	return task_stays(was_busy);
}

/* False once the endpoint has terminated. */
OUT_OF_LINE static bool take_steps(struct rpost_endpoint *endpoint)
{
	for (enum step step; (step = lifecycle_next_step(endpoint)) != STEP_NONE;) {
		lifecycle_take_step(endpoint, step);
		if (step == STEP_TERMINATE)
			return false;
	}
	return true;
}

static inline enum verdict take(struct mailbox *mailbox, struct letter *letter)
{
	return endpoint_handle(mailbox->endpoint, letter);
}

/* Takes the tell at `at`, and those that follow with the same mark. Returns where they end. */
HOT_INLINE const uint64_t *take_alike(struct rpost_endpoint *endpoint, struct letter *letter,
				      const uint64_t *at, const uint64_t *end, const uint64_t mark,
				      const bool has_sender)
{
	_Atomic uint64_t *handled = &endpoint->shard->card->counters.messages_handled;
	const _Atomic uint32_t *attention = &endpoint->mailbox->attention;

	letter->message.size = mark_size(mark);
	letter->message.type = mark_tag(mark);
	do {
		if (has_sender)
			letter->sender = at[1];
		letter->message.data = at + 1 + has_sender;
		at += mark_stride(mark) / 8;
		count(handled);
		int status = endpoint->handler(endpoint, &letter->message);

		if (unlikely(status < 0))
			endpoint_settle(endpoint, letter, status);
	} while (likely(at < end && record_mark(at) == mark &&
			!(letter->is_settled | load_relaxed(attention))));
	return at;
}

/* In a stream of plain tells only the message changes from one letter to the next (local-tell). */
OUT_OF_LINE static uint32_t take_tells(struct mailbox *mailbox, struct ring *ring, uint64_t sender,
				       uint32_t most, bool *has_stopped)
{
	struct rpost_endpoint *endpoint = mailbox->endpoint;
	const uint64_t *start = ring_words(ring->bytes, ring->capacity, ring->head);
	const uint32_t unit =
		TELLS_PER_LETTER * MIN(mark_stride(record_mark(start)), TELL_BYTES_MAX);
	const uint64_t *end = start + MIN(ring_run_bytes(ring), (uint64_t)most * unit) / 8;
	const uint64_t *at = start;
	const uint64_t others = endpoint_begin_run(endpoint);
	struct letter letter;

	letter_read(&letter, 0, start, sender);
	while (at < end && !letter.is_settled && !load_relaxed(&mailbox->attention)) {
		uint64_t mark = record_mark(at);

		if (!mark || (mark & RECORD_NOT_PLAIN))
			break;
		letter.sender = sender;
		at = mark & RECORD_SENDER ? take_alike(endpoint, &letter, at, end, mark, true)
					  : take_alike(endpoint, &letter, at, end, mark, false);
	}
	uint64_t waiters = ring_advance(ring, (uint64_t)(at - start) * 8);

	if (waiters)
		waiters_wake(mailbox->dispatcher, waiters);
	endpoint_count_run(endpoint, others);
	*has_stopped = endpoint->held;
	return howmany((uint32_t)(at - start) * 8, unit);
}

OUT_OF_LINE static enum task_state read_batch(struct drain drain)
{
	struct mailbox *mailbox = drain.mailbox;
	struct rpost_endpoint *endpoint = mailbox->endpoint;
	bool busy = drain.taken > 0 || (mailbox->signals_seen & ~(uint32_t)SIGNAL_CHANNEL);

	endpoint_enter(endpoint);
	if (unlikely(mailbox->signals_seen) && !take_steps(endpoint))
		return TASK_BUSY;
	if (likely(!endpoint->held))
		busy |= drain_sources(drain, take, take_tells) > 0;
	endpoint_enter(NULL);
	return reader_rest(endpoint, busy);
}

HOT_INLINE bool has_only_inbox(const struct mailbox *mailbox)
{
	return likely(!mailbox->signals_seen && list_is_empty(&mailbox->backlog) &&
		      list_is_empty(&mailbox->channels) && !mailbox->endpoint->held);
}

/* A letter often comes alone, and then it is spared the set-up of a batch (local-ask, local-hop).
 */
OUT_OF_LINE static enum task_state read_first(struct mailbox *mailbox, uint64_t mark,
					      const uint64_t *words)
{
	struct rpost_endpoint *endpoint = mailbox->endpoint;
	struct ring *ring = &mailbox->inbox.mpsc.ring;
	struct letter letter;

	letter_read(&letter, mark & ~RECORD_UNUSUAL, words, 0);
	if (letter.message.is_ask)
		answer_expect(endpoint->dispatcher, letter.ask_id);
	endpoint_enter(endpoint);
	endpoint_run_handler(endpoint, &letter, false);
	finish_record(mailbox, ring, mark & ~RECORD_UNUSUAL, &letter);
	endpoint_enter(NULL);
	if (unlikely(!has_only_inbox(mailbox)))
		return reader_rest(endpoint, true);
	if (ring_peek(ring, &words))
		return read_batch((struct drain){
			mailbox, .taken = 1, .saw_urgent = letter_is_urgent(&letter, mailbox) });
	return inbox_rest(&mailbox->inbox, &mailbox->shard->core, true);
}

/* Most runs are polls that find nothing, and they are kept short. */
enum task_state reader_run(struct task *task)
{
	struct mailbox *mailbox = mailbox_of(task);
	const uint64_t *words = NULL;
	uint64_t mark = 0;

	/* A resting reader must not even look: that would take the writer's line. And the writer
	 * may be this CPU's other hardware thread. */
	if (unlikely(mailbox_is_resting(mailbox)))
		cpu_relax();
	else
		mark = ring_peek(&mailbox->inbox.mpsc.ring, &words);
	if (!has_only_inbox(mailbox))
		return read_batch((struct drain){ .mailbox = mailbox });
	if (!mark)
		return inbox_rest(&mailbox->inbox, &mailbox->shard->core, false);
	if (unlikely((mark & RECORD_UNUSUAL) || load_relaxed(&mailbox->attention)))
		return read_batch((struct drain){ .mailbox = mailbox });
	return read_first(mailbox, mark, words);
}
