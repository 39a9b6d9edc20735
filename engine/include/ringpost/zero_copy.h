/* Drafts, batches and buffers. doc/zero-copy.md says which copies each path still makes. */
#ifndef RINGPOST_ZERO_COPY_H
#define RINGPOST_ZERO_COPY_H

#include "base.h"

RPOST_BEGIN_

/* Room for one tell, to write in place. `data` is 8-byte aligned and may hold earlier messages'
 * bytes, so write all that is committed. `words` are private. */
struct rpost_draft {
	void *data;
	uint64_t words[6];
};

/* Errors are those of a send. After 0 the tell has its place in the order and is sure to be
 * accepted, and whatever is sent after it waits. So commit or discard it soon: on the same thread,
 * before its callback returns, and with no blocking call in between. */
RPOST_HOT_ int rpost_reserve(struct rpost_ref to, uint32_t type, size_t size,
			     struct rpost_draft *draft);
RPOST_HOT_ int rpost_channel_reserve(struct rpost_channel *channel, uint32_t type, size_t size,
				     struct rpost_draft *draft);

/* Sends the first `size` bytes. -EINVAL if that is more than was reserved, which leaves the draft
 * open, or if it is not open. */
RPOST_HOT_ int rpost_draft_commit(struct rpost_draft *draft, size_t size);

/* Sends nothing. A draft that is not open is left alone. */
void rpost_draft_discard(struct rpost_draft *draft);

struct rpost_batch_item {
	const void *data;
	size_t size;
	uint32_t type;
};

/* Tell items in order, and return how many were accepted. They stop at the first that is refused,
 * and return its error if that was the very first. -EINVAL for more than INT_MAX. */
RPOST_HOT_ int rpost_tell_batch(struct rpost_ref to, const struct rpost_batch_item items[],
				size_t count);
RPOST_HOT_ int rpost_channel_tell_batch(struct rpost_channel *channel,
					const struct rpost_batch_item items[], size_t count);

/* A buffer is 8-byte aligned memory that changes hands instead of being copied. It belongs to no
 * node or thread. NULL without memory, or beyond 1 GiB. */
void *rpost_buffer_new(size_t size);

/* NULL is allowed. */
void rpost_buffer_free(void *buffer);

/* As rpost_tell() and rpost_reply(), with the first `size` bytes of a buffer. After 0 it is no
 * longer the caller's; after a failure it still is. -EINVAL if it is smaller than `size`. */
int rpost_tell_buffer(struct rpost_ref to, uint32_t type, void *buffer, size_t size);
int rpost_reply_buffer(const struct rpost_message *message, void *buffer, size_t size);

/* In a handler: the message's bytes as a buffer that is the caller's, or NULL without memory. One
 * that came in a buffer, was too large for a ring or had to wait is not copied. So once the buffer
 * is freed or sent, do not read `message->data`, nor hold, forward or refuse the message. on_error
 * may see it empty. */
void *rpost_buffer_take(const struct rpost_message *message);

RPOST_END_

#endif
