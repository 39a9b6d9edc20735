/* Channels.
 *
 * A channel is one sender's own ring into an inbox or an outbox: no atomic read-modify-write and
 * no line shared with other senders. One thread at a time uses it. Its messages are in order with
 * each other, and carry the endpoint that opened it, if one did, as their sender. */
#ifndef RINGPOST_CHANNEL_H
#define RINGPOST_CHANNEL_H

#include "base.h"

RPOST_BEGIN_

/* `bytes` is as `inbox_bytes`; the default is 256 KiB. May take a lock. -ENOENT, -ENOMEM; -EINVAL
 * for a wrong size or a by-name ref. */
int rpost_channel_open(struct rpost_ref to, uint32_t bytes, struct rpost_channel **channel);

RPOST_HOT_ int rpost_channel_tell(struct rpost_channel *channel, uint32_t type, const void *data,
				  size_t size);

/* Blocks while there is no room. -ETIMEDOUT. */
int rpost_channel_tell_wait(struct rpost_channel *channel, uint32_t type, const void *data,
			    size_t size, uint64_t timeout_ns);

/* What the channel has accepted is still delivered. NULL is allowed. May take a lock. */
void rpost_channel_close(struct rpost_channel *channel);

RPOST_END_

#endif
