#include "mailbox.h"

#include "channel.h"
#include "writable.h"

/* A core that fills its own outbox is not sending meanwhile. A longer queue would only starve the
 * link, and go cold (kernel-bulk). */
#define OWN_OUTBOX_BYTES_MAX (2 * MIB)

struct mailbox *mailbox_open(const struct mailbox_options *options)
{
	struct dispatcher *dispatcher = options->shard->dispatcher;
	struct mailbox *mailbox = dispatcher_take_slot(dispatcher);

	if (!mailbox)
		return NULL;
	mailbox->id = id_make(options->shard->index, id_slot(mailbox->id),
			      id_generation(mailbox->id) + 1) |
		      options->id_bits;
	mailbox->shard = options->shard;
	mailbox->endpoint = options->endpoint;
	mailbox->outbox = options->outbox;
	mailbox->alias = options->alias;
	atomic_store(&mailbox->target_id, 0);
	store_relaxed(&mailbox->attention, 0);
	mailbox->inbox.task.run = options->run;
	atomic_store(&mailbox->outbox_shard, options->outbox ? options->shard : NULL);
	store_relaxed(&mailbox->inline_max, inline_max_for(options->capacity, options->size_max));
	store_relaxed(&mailbox->size_max, options->size_max);
	store_relaxed(&mailbox->discard, 0);
	list_init(&mailbox->backlog);
	list_init(&mailbox->channels);
	list_init(&mailbox->new_channels);
	list_init(&mailbox->arrivals);
	mailbox->next_source = &mailbox->channels;
	mailbox->rest_until_ns = 0;
	mailbox->signals_seen = 0;
	mailbox->is_parked = mailbox->is_fenced = false;
	mailbox->in_use = true;
	if (mpsc_open(&mailbox->inbox.mpsc, options->shard->arena, options->capacity,
		      id_generation(mailbox->id), CLAIM_SCHEDULED) < 0) {
		dispatcher_give_slot(dispatcher, mailbox);
		return NULL;
	}
	/* Only now: a stale sender that still saw the old generation must find its refusal. */
	atomic_store(&mailbox->refusal, 0);
	return mailbox;
}

void mailbox_start(struct mailbox *mailbox)
{
	core_post(&mailbox->shard->core, &mailbox->inbox.task);
}

bool mailbox_try_free(struct mailbox *mailbox)
{
	if (mailbox->signals || !list_is_empty(&mailbox->channels))
		return false;
	store_relaxed(&mailbox->outbox_shard, NULL);
	ring_close(&mailbox->inbox.mpsc.ring);
	dispatcher_give_slot(mailbox->dispatcher, mailbox);
	return true;
}

struct mailbox *mailbox_lock(struct rpost_ref ref)
{
	struct mailbox *mailbox = ref.mailbox;

	if (!mailbox)
		return NULL;
	dispatcher_lock(mailbox->dispatcher);
	if (mailbox->in_use && mailbox->id == ref.id)
		return mailbox;
	dispatcher_unlock(mailbox->dispatcher);
	return NULL;
}

void mailbox_signal(struct mailbox *mailbox, enum signal signal)
{
	if (!mailbox->signals)
		list_append(&mailbox->shard->signalled, &mailbox->link);
	mailbox->signals |= (uint8_t)signal;
	trigger_raise(&mailbox->shard->on_signal, &mailbox->shard->core);
}

static void set_refusal(struct mailbox *mailbox, int refusal)
{
	atomic_store(&mailbox->refusal, (int16_t)refusal);
	mpsc_refuse(&mailbox->inbox.mpsc);
	waiters_wake(mailbox->dispatcher, ring_take_waiters(&mailbox->inbox.mpsc.ring));
	channels_refuse(mailbox, refusal);
}

void mailbox_refuse(struct mailbox *mailbox, int refusal)
{
	if (mailbox_is_ending(mailbox))
		return;
	set_refusal(mailbox, refusal);
	mailbox_signal(mailbox, SIGNAL_CLOSE);
}

void mailbox_set_gate(struct mailbox *mailbox, bool is_shut)
{
	if (mailbox_is_ending(mailbox))
		return;
	if (is_shut) {
		set_refusal(mailbox, -ENXIO);
		return;
	}
	mpsc_admit(&mailbox->inbox.mpsc);
	atomic_store(&mailbox->refusal, 0);
	channels_refuse(mailbox, 0);
}

void mailbox_discard(struct mailbox *mailbox, int reason)
{
	if (reason == -ENOENT && mailbox->endpoint && mailbox->dispatcher->phase != NODE_OPEN)
		reason = -ESHUTDOWN;
	mailbox_refuse(mailbox, reason);
	if (!mailbox->discard)
		atomic_store(&mailbox->discard, (int16_t)reason);
	atomic_fetch_or(&mailbox->attention, ATTEND_DISCARD);
	mailbox_signal(mailbox, SIGNAL_RESUME);
}

void mailbox_add_arrival(struct mailbox *mailbox, struct parcel *parcel)
{
	/* The bit first: the reader sees it before any record that is claimed after this position.
	 */
	atomic_fetch_or(&mailbox->attention, ATTEND_ARRIVAL);
	parcel->after = claim_position(atomic_load(&mailbox->inbox.mpsc.claim));
	list_append(&mailbox->arrivals, &parcel->link);
	mailbox_signal(mailbox, SIGNAL_ARRIVAL);
}

static void adopt_arrivals(struct mailbox *mailbox)
{
	const struct ring *ring = &mailbox->inbox.mpsc.ring;

	for (struct list *at; (at = list_pop(&mailbox->arrivals));) {
		struct parcel *parcel = container_of(at, struct parcel, link);
		uint64_t ahead = (parcel->after - ring->head) & POSITION_MASK;

		parcel->after = ahead <= ring->capacity ? ring->head + ahead : ring->head;
		/* The core may have put others in line since this one came. */
		struct list *before = mailbox->backlog.previous;

		while (before != &mailbox->backlog &&
		       container_of(before, struct parcel, link)->after > parcel->after)
			before = before->previous;
		list_prepend(before, at);
		mailbox_count_backlog(mailbox, 1);
	}
	atomic_fetch_and(&mailbox->attention, ~(uint32_t)ATTEND_ARRIVAL);
}

bool mailbox_was_endpoint(struct rpost_ref ref)
{
	const struct mailbox *mailbox = ref.mailbox;

	dispatcher_lock(mailbox->dispatcher);
	bool was = mailbox->id == ref.id || id_generation(ref.id) < id_generation(mailbox->id);

	dispatcher_unlock(mailbox->dispatcher);
	return was;
}

void mailboxes_heed(struct trigger *trigger)
{
	struct shard *shard = container_of(trigger, struct shard, on_signal);

	dispatcher_lock(shard->dispatcher);
	for (struct list *at; (at = list_pop(&shard->signalled));) {
		struct mailbox *mailbox = container_of(at, struct mailbox, link);

		mailbox->signals_seen |= mailbox->signals & ~(uint32_t)SIGNAL_ARRIVAL;
		mailbox->signals = 0;
		list_splice(&mailbox->channels, &mailbox->new_channels);
		adopt_arrivals(mailbox);
		mailbox_kick(mailbox);
	}
	dispatcher_unlock(shard->dispatcher);
}

void mailbox_kick(struct mailbox *mailbox)
{
	if (mailbox->is_parked || mpsc_schedule(&mailbox->inbox.mpsc)) {
		mailbox->is_parked = false;
		core_post(&mailbox->shard->core, &mailbox->inbox.task);
	}
}

void mailbox_append(struct mailbox *mailbox, struct parcel *parcel)
{
	parcel->after = mpsc_claimed_end(&mailbox->inbox.mpsc);
	list_append(&mailbox->backlog, &parcel->link);
	mailbox_count_backlog(mailbox, 1);
}

void mailbox_prepend(struct mailbox *mailbox, struct parcel *parcel)
{
	parcel->after = 0;
	list_prepend(&mailbox->backlog, &parcel->link);
	mailbox_count_backlog(mailbox, 1);
}

bool mailbox_is_drained(const struct mailbox *mailbox)
{
	return list_is_empty(&mailbox->backlog) && mpsc_is_drained(&mailbox->inbox.mpsc) &&
	       channels_are_drained(mailbox);
}

enum task_state mailbox_rest(struct mailbox *mailbox, bool was_busy)
{
	struct core *core = &mailbox->shard->core;

	if (unlikely(!list_is_empty(&mailbox->backlog)))
		return task_stays(was_busy);
	if (likely(list_is_empty(&mailbox->channels)))
		return inbox_rest(&mailbox->inbox, core, was_busy);
	if (!core->drowsy || was_busy || (mailbox->signals_seen & SIGNAL_CHANNEL) ||
	    !channels_doze(mailbox) || !mpsc_unschedule(&mailbox->inbox.mpsc))
		return task_stays(was_busy);
	/* A sender that took its flag down just now found the reader still scheduled. */
	if (!channels_are_dozing(mailbox) && mpsc_schedule(&mailbox->inbox.mpsc))
		return TASK_IDLE;
	return TASK_ASIDE;
}

/* The scheduled bit stays set, so senders do not post the task. */
enum task_state mailbox_park(struct mailbox *mailbox, bool was_busy)
{
	mailbox->is_parked = true;
	return task_leaves(was_busy);
}

int mailbox_refusal(const struct mailbox *mailbox, uint64_t id)
{
	int refusal = atomic_load(&mailbox->refusal);

	if (mailbox->dispatcher->phase != NODE_OPEN && refusal != -ECONNRESET)
		return -ESHUTDOWN;
	/* Read second, so that the refusal was this generation's if the generation still is. */
	if (id_generation(atomic_load(&mailbox->inbox.mpsc.claim)) != id_generation(id))
		return -ENOENT;
	/* With none, it was opened again just now: a gate, or a ref that was released. */
	return refusal ? refusal : id_is_endpoint(id) ? -ENXIO : -ENOENT;
}

static bool may_attach(const struct mailbox *mailbox, size_t size)
{
	const struct ring *ring = &mailbox->inbox.mpsc.ring;

	if (!core_current || load_relaxed(&mailbox->outbox_shard) != shard_current())
		return ring_may_attach(ring, size);
	uint64_t attached = atomic_load(&ring->attached_bytes);

	return attached == 0 || attached + size <= OWN_OUTBOX_BYTES_MAX;
}

bool mailbox_is_writable(const struct mailbox *mailbox, uint64_t id, size_t size)
{
	const struct mpsc *mpsc = &mailbox->inbox.mpsc;

	if (!mpsc_is_open(mpsc, id_generation(id)) || size > load_relaxed(&mailbox->size_max))
		return true;
	if (size > load_relaxed(&mailbox->inline_max))
		return may_attach(mailbox, size) && mpsc_has_room(mpsc, PARCEL_RECORD_BYTES);
	return mpsc_has_room(mpsc, RECORD_HEAD_MAX + pad8(size) + CACHE_LINE - 8);
}

int mailbox_check_parcel(const struct mailbox *mailbox, uint64_t id, size_t size)
{
	if (!mailbox_is_writable(mailbox, id, size))
		return -EAGAIN;
	if (!mpsc_is_open(&mailbox->inbox.mpsc, id_generation(id)))
		return mailbox_refusal(mailbox, id);
	return size > load_relaxed(&mailbox->size_max) ? -EMSGSIZE : 0;
}

static int push_parcel(struct mailbox *mailbox, uint64_t id, const struct letter *letter)
{
	struct mpsc *mpsc = &mailbox->inbox.mpsc;
	struct record record;
	int status = mailbox_check_parcel(mailbox, id, letter->message.size);

	if (status < 0)
		return status;
	struct parcel *parcel = letter->changes_hands ? letter->parcel : parcel_copy(letter);

	if (!parcel)
		return -ENOMEM;
	enum claim_result claim =
		mpsc_claim(mpsc, id_generation(id), PARCEL_RECORD_BYTES, 8, &record);

	if (claim >= CLAIM_FULL) {
		if (!letter->changes_hands)
			parcel_free(parcel);
		return claim == CLAIM_FULL ? -EAGAIN : mailbox_refusal(mailbox, id);
	}
	if (letter->changes_hands)
		parcel_label(parcel, letter);
	inbox_publish(&mailbox->inbox, &mailbox->shard->core, claim, record,
		      parcel_write(parcel, &mpsc->ring, record.words));
	return 0;
}

int mailbox_push(struct mailbox *mailbox, uint64_t id, const struct letter *letter)
{
	if (letter->message.size > load_relaxed(&mailbox->inline_max) || letter->changes_hands)
		return push_parcel(mailbox, id, letter);
	enum claim_result claim = mailbox_write_inline(mailbox, id, letter, true);

	if (claim == CLAIM_TAKEN_FIRST)
		mailbox_start(mailbox);
	return claim < CLAIM_FULL    ? 0
	       : claim == CLAIM_FULL ? -EAGAIN
				     : mailbox_refusal(mailbox, id);
}
