/* Refs: finding an endpoint, and passing on and releasing what was found. */
#ifndef RINGPOST_REF_H
#define RINGPOST_REF_H

#include "base.h"

RPOST_BEGIN_

/* Blocks. `address` is "ringpost://HOST:PORT/NAME", or a bare NAME on this node. It dials until the
 * timeout, but an unknown name fails at once. -EINVAL for a wrong address, -EHOSTUNREACH for an
 * unknown host, or a status of struct rpost_result. */
int rpost_connect(struct rpost_node *node, const char *address, uint64_t timeout_ns,
		  struct rpost_ref *ref, struct rpost_error *error);

/* In `flags`: keep trying until the timeout if the name is not there, or the node refuses. */
#define RPOST_LOOKUP_RETRY 1U

/* rpost_connect() in full, in the three forms that an ask has. Unless `interface` is NULL, the
 * endpoint must serve it in that version; otherwise -EPROTOTYPE, naming both sides. */

/* From an endpoint's callback, where HOST must be numeric. The ref's outbox is on that endpoint's
 * core, so its messages reach the wire with no hop. -EPERM elsewhere, -ENOBUFS at `asks_max`. */
int rpost_lookup(const char *address, const struct rpost_interface *interface, uint32_t flags,
		 uint64_t timeout_ns, rpost_result_fn *on_result, void *context,
		 struct rpost_error *error);

/* Ends in a future. It blocks only to resolve a host name. -ENOBUFS at `asks_max`. */
int rpost_lookup_future(struct rpost_node *node, const char *address,
			const struct rpost_interface *interface, uint32_t flags,
			uint64_t timeout_ns, struct rpost_future **future,
			struct rpost_error *error);

/* Blocks. */
int rpost_lookup_wait(struct rpost_node *node, const char *address,
		      const struct rpost_interface *interface, uint32_t flags, uint64_t timeout_ns,
		      struct rpost_ref *ref, struct rpost_error *error);

/* A ref to whoever has the name now, and serves `interface` unless that is NULL. While nobody is
 * known to, sends and flushes get -ENOTCONN and it looks again, with back-off; a writable notice
 * follows, and the waiting calls wait. It takes no channel, watch or command, and cannot be packed.
 * Release it. It blocks only to resolve a host name, which a core cannot. */
int rpost_ref_by_name(struct rpost_node *node, const char *address,
		      const struct rpost_interface *interface, struct rpost_ref *ref,
		      struct rpost_error *error);

/* A ref as bytes, to put in a message. It means the same on every node. */
struct rpost_packed_ref {
	uint64_t words[5];
};

/* May take a lock. -ENOENT for a zeroed or released ref, -EINVAL for a by-name one. */
int rpost_ref_pack(struct rpost_ref ref, struct rpost_packed_ref *packed);

/* The ref can be used at once; release it. If the node has no peering with the endpoint's, it
 * dials, and what is sent waits in the outbox. If that node is not found within the liveness time,
 * that is as if the peer were lost. May take a lock.
 * -EINVAL, -ENOBUFS at `peers_max`, -ESHUTDOWN. */
int rpost_ref_unpack(struct rpost_node *node, const struct rpost_packed_ref *packed,
		     struct rpost_ref *ref);

/* The same as text, "ringpost://HOST:PORT#NODE-ENDPOINT-CHECK". A by-name ref prints as its
 * address, and an address parses as a by-name ref. */
#define RPOST_REF_TEXT_SIZE (RPOST_NODE_ADDRESS_SIZE + RPOST_NAME_MAX + 1)
int rpost_ref_print(struct rpost_ref ref, char text[RPOST_REF_TEXT_SIZE]);
int rpost_ref_parse(struct rpost_node *node, const char *text, struct rpost_ref *ref,
		    struct rpost_error *error);

/* Each ref that a call of this file or rpost_sender() gives is released once, and once more for
 * each retain. What its outbox has accepted is still sent. For local and zeroed refs both calls do
 * nothing. May take a lock. */
void rpost_ref_retain(struct rpost_ref ref);
void rpost_ref_release(struct rpost_ref ref);

/* Whether two refs name the same incarnation of an endpoint. */
bool rpost_ref_equal(struct rpost_ref left, struct rpost_ref right);

/* The `id` of the node that `ref` leads to, or 0 if it leads nowhere now. May take a lock. */
uint64_t rpost_ref_node_id(struct rpost_ref ref);

/* What carries messages to `ref`: "local", "shm", the network driver's name, or "none" if it has
 * nobody to send to yet or any more. May take a lock. */
const char *rpost_ref_path(struct rpost_ref ref);

RPOST_END_

#endif
