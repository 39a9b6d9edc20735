/* What a handler can do with its message.
 *
 * An ask is settled by one of reply, fail, refuse, forward, keep and hold; a second is -EALREADY.
 * Reply, fail and keep return -EINVAL for a tell. A reply never waits for room. */
#ifndef RINGPOST_HANDLER_H
#define RINGPOST_HANDLER_H

#include "base.h"

RPOST_BEGIN_

/* -EMSGSIZE and -ENOMEM also fail the ask. */
RPOST_HOT_ int rpost_reply(const struct rpost_message *message, const void *data, size_t size);
int rpost_fail(const struct rpost_message *message, int code, const char *text);

/* A reply of two parts, which arrive as one. */
int rpost_reply_parts(const struct rpost_message *message, const void *data, size_t size,
		      const void *tail, size_t tail_size);

/* Makes a tell or an ask a dead letter with `reason`, which is no failure of the endpoint. An ask
 * ends with -EREMOTEIO, `reason` as its code and `text`, as one that never ran. */
int rpost_refuse(const struct rpost_message *message, int reason, const char *text);

/* The fence that the message carries, or a zeroed one. Also in the dead-letter hook. */
struct rpost_fence rpost_message_fence(const struct rpost_message *message);

/* Sends the message on with its sender, fence and time to live, and an ask with its reply target.
 * Errors are those of a send, and leave the message unsettled. */
int rpost_forward(const struct rpost_message *message, struct rpost_ref to);

/* Leaves the message first in line. The endpoint takes no messages until its next writable notice
 * or rpost_retry_held(), when the handler sees this one again. Once `timeout_ns` has passed since
 * the first hold it is a dead letter. Results of the endpoint's own asks still arrive; its tasks
 * wait. -ENOMEM, or -EPERM in an endpoint with several threads. */
int rpost_hold(const struct rpost_message *message, uint64_t timeout_ns);

/* From any thread: lets a local endpoint try its held message again. */
int rpost_retry_held(struct rpost_ref ref);

/* The right to answer one ask, once, later, from any thread. Its fields are private. */
struct rpost_token {
	void *slot;
	uint64_t id;
};

/* -ENOBUFS while `asks_max` tokens are unused, or, here and in rpost_forward(), while half as many
 * asks from the same core of a peer are kept or forwarded. */
int rpost_keep(const struct rpost_message *message, struct rpost_token *token);

/* -EALREADY for a token that was used, through any copy. */
int rpost_token_reply(struct rpost_token token, const void *data, size_t size);
int rpost_token_reply_parts(struct rpost_token token, const void *data, size_t size,
			    const void *tail, size_t tail_size);
int rpost_token_fail(struct rpost_token token, int code, const char *text);

/* The endpoint that first sent the message; release the ref. May take a lock. -ENOENT if a plain
 * thread sent it, and -ECONNRESET if its node is lost and cannot be dialled. */
int rpost_sender(const struct rpost_message *message, struct rpost_ref *sender);

/* The `id` of the node that first sent the message. */
uint64_t rpost_sender_node_id(const struct rpost_message *message);

/* The identity of this node or of a connected peer. May take a lock. -ENOENT. */
int rpost_identity_find(struct rpost_node *node, uint64_t id, struct rpost_identity *identity);

RPOST_END_

#endif
