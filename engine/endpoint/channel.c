#include "channel.h"

#include <linux/membarrier.h>

#include "draft.h"
#include "remote/outbox.h"
#include "writable.h"

#define CHANNEL_BYTES_DEFAULT (256 * 1024U)

static int attach(struct rpost_channel *channel, uint32_t capacity)
{
	struct mailbox *mailbox = mailbox_lock(channel->to);

	if (!mailbox)
		return mailbox_refusal(channel->to.mailbox, channel->to.id);
	int status = mailbox_is_ending(mailbox) ? mailbox_refusal(mailbox, mailbox->id) : 0;

	if (status == 0) {
		channel->inline_max = inline_max_for(capacity, mailbox->size_max);
		channel->refusal = mailbox->refusal;
		if (mailbox->outbox)
			outbox_retain(mailbox->outbox);
		list_append(&mailbox->new_channels, &channel->link);
		mailbox_signal(mailbox, SIGNAL_CHANNEL);
	}
	dispatcher_unlock(mailbox->dispatcher);
	return status;
}

/* The reader's. If the ref is stale any will do, since attach() then refuses. */
static struct arena *arena_of(struct rpost_ref to)
{
	const struct mailbox *mailbox = to.mailbox;

	dispatcher_lock(mailbox->dispatcher);
	const struct shard *shard =
		mailbox->in_use ? mailbox->shard : mailbox->dispatcher->shards[0];

	dispatcher_unlock(mailbox->dispatcher);
	return shard->arena;
}

int rpost_channel_open(struct rpost_ref to, uint32_t bytes, struct rpost_channel **channel)
{
	uint32_t capacity = ring_capacity_for(bytes ? bytes : CHANNEL_BYTES_DEFAULT);

	if (!capacity || (to.id & ID_ALIAS))
		return -EINVAL;
	if (!to.mailbox)
		return -ENOENT;
	struct rpost_channel *made = channel_card_take(to);

	if (!made)
		return -ENOMEM;
	const struct rpost_endpoint *sender = endpoint_sending_to(to.mailbox);

	made->sender = sender ? sender->id : 0;
	made->holders = 1;
	int status = spsc_open(&made->spsc, arena_of(to), capacity);

	if (status == 0)
		status = attach(made, capacity);
	if (status < 0)
		channel_drop(made);
	else
		*channel = made;
	return status;
}

void channel_drop(struct rpost_channel *channel)
{
	if (atomic_fetch_sub(&channel->holders, 1) > 1)
		return;
	ring_close(&channel->spsc.ring);
	channel_card_give(channel);
}

void rpost_channel_close(struct rpost_channel *channel)
{
	if (!channel)
		return;
	struct mailbox *mailbox = channel->to.mailbox;

	dispatcher_lock(mailbox->dispatcher);
	atomic_store(&channel->is_closed, true);
	mailbox_signal(mailbox, SIGNAL_CHANNEL);
	if (mailbox->outbox)
		outbox_release(mailbox->outbox);
	dispatcher_unlock(mailbox->dispatcher);
}

int channel_wake_reader(struct rpost_channel *channel)
{
	struct mailbox *mailbox = channel->to.mailbox;

	atomic_store(&channel->is_dozing, false);
	if (mpsc_schedule(&mailbox->inbox.mpsc))
		core_post(&mailbox->shard->core, &mailbox->inbox.task);
	return 0;
}

bool channel_is_writable(const struct rpost_channel *channel, size_t size)
{
	if (channel->refusal)
		return true;
	if (size <= channel->inline_max)
		return spsc_has_room(&channel->spsc, 8 + pad8(size));
	return ring_may_attach(&channel->spsc.ring, size) &&
	       spsc_has_room(&channel->spsc, PARCEL_RECORD_BYTES);
}

OUT_OF_LINE static int tell_slowly(struct rpost_channel *channel, uint32_t type, const void *data,
				   size_t size)
{
	const struct mailbox *mailbox = channel->to.mailbox;
	struct record record;

	int refusal = channel->refusal;

	if (refusal)
		return refusal;
	if (size > mailbox->size_max)
		return -EMSGSIZE;
	if (size <= channel->inline_max || !channel_is_writable(channel, size))
		return waiter_add(
			&(struct want){ .ref = channel->to, .channel = channel, .size = size });
	struct parcel *parcel = parcel_copy(
		&(struct letter){ .message = { .data = data, .size = size, .type = type },
				  .sender = channel->sender });

	if (!parcel)
		return -ENOMEM;
	if (spsc_claim(&channel->spsc, PARCEL_RECORD_BYTES, &record))
		return channel_publish(channel, record,
				       parcel_write(parcel, &channel->spsc.ring, record.words));
	/* Only a refusal makes a full channel writable. */
	parcel_free(parcel);
	refusal = channel->refusal;
	return refusal ? refusal : -ENXIO;
}

HOT_INLINE int tell(struct rpost_channel *channel, uint32_t type, const void *data, size_t size)
{
	struct record record;

	if (unlikely(size > channel->inline_max || load_relaxed(&channel->refusal) ||
		     !spsc_claim(&channel->spsc, 8 + pad8(size), &record)))
		return tell_slowly(channel, type, data, size);
	copy_bytes(record.words + 1, data, size);
	return channel_publish(channel, record, mark_make(type, size, 0));
}

OUT_OF_LINE static int tell_any_size(struct rpost_channel *channel, uint32_t type, const void *data,
				     size_t size)
{
	return tell(channel, type, data, size);
}

/* Messages of a few words get a copy of the code that saves no registers (local-tell). */
int rpost_channel_tell(struct rpost_channel *channel, uint32_t type, const void *data, size_t size)
{
	if (likely(size - 16 <= 16))
		return tell(channel, type, data, size);
	return tell_any_size(channel, type, data, size);
}

int rpost_channel_reserve(struct rpost_channel *channel, uint32_t type, size_t size,
			  struct rpost_draft *draft)
{
	const struct mailbox *mailbox = channel->to.mailbox;
	const struct letter letter = { .message = { .size = size, .type = type },
				       .sender = channel->sender };
	int status = channel->refusal;

	*draft = (struct rpost_draft){ 0 };
	if (status == 0 && size > channel->inline_max)
		status = size > mailbox->size_max	      ? -EMSGSIZE
			 : channel_is_writable(channel, size) ? 0
							      : -EAGAIN;
	if (status == 0)
		status = draft_open_in_channel(channel, &letter, draft);
	return status != -EAGAIN ? status
				 : waiter_add(&(struct want){
					   .ref = channel->to, .channel = channel, .size = size });
}

int rpost_channel_tell_wait(struct rpost_channel *channel, uint32_t type, const void *data,
			    size_t size, uint64_t timeout_ns)
{
	uint64_t deadline_ns = 0;
	int status = core_current ? -EDEADLK : 0;

	while (status == 0 && (status = rpost_channel_tell(channel, type, data, size)) == -EAGAIN)
		status = wait_for_room(
			&(struct want){ .ref = channel->to, .channel = channel, .size = size },
			timeout_ns, &deadline_ns);
	return status;
}

static void refuse_all(struct dispatcher *dispatcher, const struct list *channels, int refusal)
{
	list_for_each(at, channels) {
		atomic_store(&channel_of(at)->refusal, refusal);
		waiters_wake(dispatcher, ring_take_waiters(&channel_of(at)->spsc.ring));
	}
}

void channels_refuse(struct mailbox *mailbox, int refusal)
{
	refuse_all(mailbox->dispatcher, &mailbox->channels, refusal);
	refuse_all(mailbox->dispatcher, &mailbox->new_channels, refusal);
}

void channels_abandon(struct mailbox *mailbox)
{
	list_splice(&mailbox->channels, &mailbox->new_channels);
	list_for_each(at, &mailbox->channels)
		atomic_store(&channel_of(at)->is_closed, true);
	mailbox_signal(mailbox, SIGNAL_CHANNEL);
}

static bool is_drained(const struct rpost_channel *channel)
{
	const uint64_t *words;

	return ring_peek(&channel->spsc.ring, &words) == 0;
}

bool channels_are_drained(const struct mailbox *mailbox)
{
	list_for_each(at, &mailbox->channels)
		if (!is_drained(channel_of(at)))
			return false;
	return true;
}

bool channels_have_passed_fence(struct mailbox *mailbox)
{
	bool passed = true;

	list_for_each(at, &mailbox->channels) {
		struct rpost_channel *channel = channel_of(at);

		/* All that is claimed, since an open draft has been accepted. Relaxed: what was
		 * sent before the flush or close is ordered by the lock that those take. */
		if (!mailbox->is_fenced)
			channel->fence = load_relaxed(&channel->spsc.tail);
		passed &= channel->spsc.ring.head >= channel->fence;
	}
	mailbox->is_fenced = !passed;
	return passed;
}

void channels_reap(struct mailbox *mailbox)
{
	mailbox->signals_seen &= ~(uint32_t)SIGNAL_CHANNEL;
	list_for_each(at, &mailbox->channels) {
		struct rpost_channel *channel = channel_of(at);

		if (!channel->is_closed)
			continue;
		if (!is_drained(channel)) {
			mailbox->signals_seen |= SIGNAL_CHANNEL;
			continue;
		}
		if (mailbox->next_source == at)
			mailbox->next_source = at->next;
		dispatcher_lock(mailbox->dispatcher);
		list_remove(at);
		dispatcher_unlock(mailbox->dispatcher);
		waiters_wake(mailbox->dispatcher, ring_take_waiters(&channel->spsc.ring));
		channel_drop(channel);
	}
}

bool channels_doze(struct mailbox *mailbox)
{
	list_for_each(at, &mailbox->channels)
		atomic_store(&channel_of(at)->is_dozing, true);
	/* A fence on every running thread of the process: the side that sleeps pays, and no send
	 * does. Where the kernel refuses it, the core stays awake. */
	return (mailbox->dispatcher->simulation ||
		syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) &&
	       channels_are_drained(mailbox);
}

bool channels_are_dozing(const struct mailbox *mailbox)
{
	list_for_each(at, &mailbox->channels)
		if (!channel_of(at)->is_dozing)
			return false;
	return true;
}
