/* The three forms of a flush. Any thread. */
#include "send.h"

/* A flush is a letter in an outbox's backlog. Anything that is accepted locally has arrived. */
static struct letter flush_letter(uint64_t timeout_ns)
{
	return (struct letter){ .message.is_ask = true,
				.timeout_ns = timeout_ns,
				.kind = LETTER_FLUSH };
}

int rpost_flush(struct rpost_ref to, uint64_t timeout_ns, rpost_result_fn *on_result, void *context)
{
	return send_for_callback(to, flush_letter(timeout_ns), on_result, context);
}

int rpost_flush_future(struct rpost_ref to, uint64_t timeout_ns, struct rpost_future **future)
{
	return send_for_future(to, flush_letter(timeout_ns), future);
}

int rpost_flush_wait(struct rpost_ref to, uint64_t timeout_ns)
{
	struct rpost_future *future;
	int status = send_and_wait(to, flush_letter(timeout_ns), &future);

	rpost_future_release(future);
	return status;
}
