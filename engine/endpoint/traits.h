/* What an endpoint's options say of its behaviour. Endpoints that are alike in that share one copy,
 * which never changes (local-spawn). */
#pragma once

#include "dispatcher.h"

/* The fields are those of struct rpost_endpoint_options. */
struct traits {
	int (*on_start)(struct rpost_endpoint *self);
	rpost_handler_fn *on_message; /* never NULL */
	void (*on_writable)(struct rpost_endpoint *self, struct rpost_ref ref);
	int (*on_stop)(struct rpost_endpoint *self);
	void (*on_error)(struct rpost_endpoint *self, int failure,
			 const struct rpost_message *message);
	void (*on_restart)(struct rpost_endpoint *self, int failure);
	void (*on_destroy)(void *state);
	void (*on_terminated)(struct rpost_endpoint *self, struct rpost_ref ref, int reason);
	void (*on_peer)(struct rpost_endpoint *self, const struct rpost_peer_event *event);
	struct rpost_supervision supervision;
	const struct rpost_interface *interface;
	const void *methods;
	uint32_t threads;
	bool local_only;
	bool fenced;
	bool refuse_until_started;
	bool survive_failed_start;
	bool serve_while_stopping;
};

/* Both under the lock. NULL without memory, and that may be released too. */
const struct traits *traits_acquire(struct dispatcher *dispatcher,
				    const struct rpost_endpoint_options *options);
void traits_release(struct dispatcher *dispatcher, const struct traits *traits);
