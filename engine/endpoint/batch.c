/* Telling many messages in one call. A run of small ones takes its room at once, and its first mark
 * is published last, so the reader stays away from the lines until they are all written. Whatever
 * does not fit a run goes through the single call, which also gives the errors. */
#include "channel.h"
#include "endpoint.h"

typedef size_t run_fn(void *target, const struct rpost_batch_item items[], size_t count);
typedef int single_fn(void *target, const struct rpost_batch_item *item);

HOT_INLINE int tell_all(void *target, const struct rpost_batch_item items[], size_t count,
			run_fn *run, single_fn *single)
{
	size_t accepted = 0;

	if (count > INT_MAX)
		return -EINVAL;
	while (accepted < count &&
	       (accepted += run(target, items + accepted, count - accepted)) < count) {
		int status = single(target, &items[accepted]);

		if (status < 0)
			return accepted > 0 ? (int)accepted : status;
		accepted++;
	}
	return (int)accepted;
}

/* A run may not wrap, since one record may reach into the spare bytes but none may start there. */
static size_t run_in_channel(void *target, const struct rpost_batch_item items[], size_t count)
{
	struct rpost_channel *channel = target;
	struct spsc *spsc = &channel->spsc;
	uint64_t tail = load_relaxed(&spsc->tail);
	uint8_t *first = spsc->bytes + (tail & spsc->mask);
	const uint8_t *end = first + MIN(spsc->limit - tail, spsc->mask + 1 - (tail & spsc->mask));
	const size_t inline_max = channel->inline_max;
	uint8_t *at = first;
	size_t taken = 0;

	if (unlikely(load_relaxed(&channel->refusal)))
		return 0;
	for (; taken < count; taken++) {
		const struct rpost_batch_item item = items[taken];
		const struct record record = { (uint64_t *)(void *)at, 8 + pad8(item.size) };

		if (unlikely(item.size > inline_max || at + record.stride > end))
			break;
		record_prefetch_next(record);
		copy_bytes(record.words + 1, item.data, item.size);
		if (likely(taken > 0))
			record_publish(record, mark_make(item.type, item.size, 0));
		at += record.stride;
	}
	if (taken == 0)
		return 0;
	spsc_claim_to(spsc, tail + (uint64_t)(at - first));
	channel_publish(channel,
			(struct record){ (uint64_t *)(void *)first, 8 + pad8(items->size) },
			mark_make(items->type, items->size, 0));
	return taken;
}

static int single_in_channel(void *channel, const struct rpost_batch_item *item)
{
	return rpost_channel_tell(channel, item->type, item->data, item->size);
}

int rpost_channel_tell_batch(struct rpost_channel *channel, const struct rpost_batch_item items[],
			     size_t count)
{
	return tell_all(channel, items, count, run_in_channel, single_in_channel);
}

static struct letter letter_from(const struct rpost_batch_item *item, uint64_t sender)
{
	return (struct letter){ .message = { item->data, item->size, item->type, false },
				.sender = sender };
}

/* One compare-and-swap for the run. An outbox of the sender's own core has a quicker way. */
static size_t run_in_inbox(void *target, const struct rpost_batch_item items[], size_t count)
{
	const struct rpost_ref to = *(struct rpost_ref *)target;
	struct mailbox *mailbox = to.mailbox;
	const struct rpost_endpoint *self = mailbox ? endpoint_sending_to(mailbox) : NULL;

	if (!mailbox || (to.id & (ID_ALIAS | ID_FENCED)) ||
	    (self && load_relaxed(&mailbox->outbox_shard) == self->shard))
		return 0;
	struct mpsc *mpsc = &mailbox->inbox.mpsc;
	const uint64_t sender = self ? self->id : 0;
	const uint32_t capacity = (uint32_t)(load_relaxed(&mpsc->span) >> GENERATION_BITS);
	const uint32_t head = sender ? 16 : 8;
	uint32_t bytes = 0;
	size_t taken = 0;
	struct record first;

	for (; taken < count && items[taken].size <= load_relaxed(&mailbox->inline_max) &&
	       bytes + head + pad8(items[taken].size) <= capacity / 4;
	     taken++)
		bytes += head + pad8(items[taken].size);
	enum claim_result claim =
		taken > 0 ? mpsc_claim(mpsc, id_generation(to.id), bytes, 8, &first) : CLAIM_FULL;

	if (claim >= CLAIM_FULL)
		return 0;
	uint64_t position = (uint64_t)((uint8_t *)first.words - load_relaxed(&mpsc->bytes));
	uint64_t first_mark = 0;

	for (size_t i = 0; i < taken; i++) {
		const struct letter letter = letter_from(&items[i], sender);
		const struct record record = { mpsc_words(mpsc, position),
					       letter_record_size(&letter) };
		uint64_t mark = letter_write(&letter, record.words);

		record_prefetch_next(record);
		position += record.stride;
		if (i > 0) {
			record_publish(record, mark);
		} else {
			first = record;
			first_mark = mark;
		}
	}
	inbox_publish(&mailbox->inbox, &mailbox->shard->core, claim, first, first_mark);
	return taken;
}

static int single_in_inbox(void *to, const struct rpost_batch_item *item)
{
	return rpost_tell(*(struct rpost_ref *)to, item->type, item->data, item->size);
}

int rpost_tell_batch(struct rpost_ref to, const struct rpost_batch_item items[], size_t count)
{
	return tell_all(&to, items, count, run_in_inbox, single_in_inbox);
}
