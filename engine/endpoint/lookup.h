/* Finding an endpoint by its address. Core 0 does the dialling, asking and retrying, and answers
 * for this node, so no endpoint has to be free for either. */
#pragma once

#include "query.h"

/* Any thread. The answer goes to `ask_id`. */
int lookup_start(struct dispatcher *dispatcher, const struct query *query, uint32_t flags,
		 uint64_t timeout_ns, uint64_t ask_id, struct rpost_error *error);

/* Turns a lookup's answer into a ref whose outbox, if it needs one, is on `shard`. */
void lookup_resolve(struct shard *shard, struct rpost_result *result);

/* Core 0. A peering with `address` has come up, or if `refusal` is not 0 it was refused.
 * Returns whether any lookup was waiting for it. */
bool lookups_retry(struct dispatcher *dispatcher, const struct address *address,
		   struct denial denial);
void lookups_shut_down(struct dispatcher *dispatcher);

void lookup_answer_peer(struct route *route, uint64_t ask_id, const char *name, uint32_t size);
