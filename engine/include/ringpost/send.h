/* Sending.
 *
 * A send that returns 0 was accepted. Otherwise nothing was sent, and no callback follows:
 *
 *	-EAGAIN		no room. An endpoint gets on_writable; a thread can rpost_wait_writable()
 *	-ENOENT		the endpoint is stopping or gone, or the ref is zeroed or released
 *	-ECONNRESET	the ref's peer was lost; look the endpoint up again
 *	-ENOTCONN	a by-name ref has nobody to send to yet. A notice follows, as for -EAGAIN
 *	-ENXIO		a local endpoint is not started, and refuses messages until it is
 *	-ESHUTDOWN	the node, or the endpoint that asks, is stopping
 *	-EMSGSIZE	over `message_max`, this node's or the peer's
 *	-ENOMEM
 *
 * In an endpoint's callback, that endpoint is the sender. If the ref came from another node in this
 * process, the send is as from a plain thread: it has no sender and gets no writable notice. */
#ifndef RINGPOST_SEND_H
#define RINGPOST_SEND_H

#include "base.h"

RPOST_BEGIN_

RPOST_HOT_ int rpost_tell(struct rpost_ref to, uint32_t type, const void *data, size_t size);

/* Blocks while there is no room. -ETIMEDOUT. */
int rpost_tell_wait(struct rpost_ref to, uint32_t type, const void *data, size_t size,
		    uint64_t timeout_ns);

/* Blocks until `to` has room for a message of `size` bytes, or has ended. -ETIMEDOUT. */
int rpost_wait_writable(struct rpost_ref to, size_t size, uint64_t timeout_ns);

/* From an endpoint's callback: `on_result` runs exactly once, later. -EPERM elsewhere, and -EXDEV
 * if `to` came from another node in this process. A core with `asks_max` open asks has no room. */
RPOST_HOT_ int rpost_ask(struct rpost_ref to, uint32_t type, const void *data, size_t size,
			 uint64_t timeout_ns, rpost_result_fn *on_result, void *context);

/* An ask that ends in a future. -ENOBUFS while `asks_max` futures are unreleased. */
int rpost_ask_future(struct rpost_ref to, uint32_t type, const void *data, size_t size,
		     uint64_t timeout_ns, struct rpost_future **future);

/* Blocks for room and then for the result, whose status it returns. If the ask was never accepted
 * it stores NULL; otherwise read the future with rpost_future_poll(), and release it. */
int rpost_ask_wait(struct rpost_ref to, uint32_t type, const void *data, size_t size,
		   uint64_t timeout_ns, struct rpost_future **future);

/* In `ttl_ns`: an ask expires when it times out. */
#define RPOST_TTL_OF_TIMEOUT (UINT64_MAX - 1)

/* Everything that a send can say. It is a tell unless `on_result` or `future` is set. */
struct rpost_envelope {
	size_t struct_size;
	struct rpost_ref to;
	struct rpost_fence fence; /* an endpoint that is not fenced ignores it */
	uint32_t type;
	bool wait; /* blocks, as rpost_tell_wait() and rpost_ask_wait() do. Not with `on_result` */
	/* `data` is a buffer, handed over as by rpost_tell_buffer(). No `tail`. It is gone whenever
	 * `*future` is set, even if the wait for that then fails. */
	bool is_buffer;
	const void *data;
	size_t size;
	const void *tail; /* more bytes, which arrive straight after the others */
	size_t tail_size;
	/* Default none. Once it has run out the message never runs, wherever it waits, and is a
	 * dead letter. On another node it can expire early by about a round trip, never late. */
	uint64_t ttl_ns;
	uint64_t timeout_ns; /* of the ask, and of waiting */
	rpost_result_fn *on_result;
	void *context;
	struct rpost_future **future;
};
#define RPOST_ENVELOPE_INIT RPOST_SIZED_(rpost_envelope)

int rpost_send(const struct rpost_envelope *envelope);

/* Tells each ref, and returns how many accepted. `statuses`, unless NULL, gets each one's. */
int rpost_tell_each(const struct rpost_ref to[], size_t count, uint32_t type, const void *data,
		    size_t size, int statuses[]);

/* Tells every endpoint of the node, and returns how many accepted. `missed`, unless NULL, gets how
 * many had no room or were not started. A fenced one gets it under its own fence. Takes a lock. */
int rpost_broadcast(struct rpost_node *node, uint32_t type, const void *data, size_t size,
		    size_t *missed);

/* Puts into words why a send of `size` bytes to `to` got `status`. -EMSGSIZE names the limit. */
void rpost_explain_send(int status, struct rpost_ref to, size_t size, struct rpost_error *error);

/* A flush ends when every message accepted earlier for `to`, through its channels too, has reached
 * its node. It needs no room in the outbox. For a local ref that is at once. The three forms are as
 * for asks. */
int rpost_flush(struct rpost_ref to, uint64_t timeout_ns, rpost_result_fn *on_result,
		void *context);
int rpost_flush_future(struct rpost_ref to, uint64_t timeout_ns, struct rpost_future **future);
int rpost_flush_wait(struct rpost_ref to, uint64_t timeout_ns);

RPOST_END_

#endif
