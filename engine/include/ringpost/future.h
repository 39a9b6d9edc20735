/* Futures.
 *
 * One thread at a time uses a future, except that any thread may cancel it. */
#ifndef RINGPOST_FUTURE_H
#define RINGPOST_FUTURE_H

#include "base.h"

RPOST_BEGIN_

/* The result, which lasts until the future is released, or NULL while there is none. */
const struct rpost_result *rpost_future_poll(struct rpost_future *future);

/* Blocks until the future has a result, and returns its status. */
int rpost_future_wait(struct rpost_future *future);

/* Blocks until all have results. Returns the status of the first in the array that failed. */
int rpost_future_wait_all(struct rpost_future *const futures[], size_t count);

/* Blocks until one has a result, and returns its index. NULL entries are skipped; -EINVAL if there
 * are no others. */
int rpost_future_wait_any(struct rpost_future *const futures[], size_t count);

/* Ends the future with -ECANCELED; the message may still run. -EALREADY if it had a result. */
int rpost_future_cancel(struct rpost_future *future);

/* Cancels the future if need be, and frees it. NULL is allowed. */
void rpost_future_release(struct rpost_future *future);

RPOST_END_

#endif
