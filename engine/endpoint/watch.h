/* Hearing that an endpoint has terminated, as a watcher or through a future.
 *
 * A watch is the parcel that will be its notice, so the notice needs no room when it is due. A
 * watch on another node's endpoint is an ask that is answered at the termination, and so it ends
 * with the peering like any other. remote/peer_watch.c answers those. */
#pragma once

#include "endpoint.h"

/* The endpoint is the current one. */
void watch_notify(struct rpost_endpoint *watcher, struct parcel *notice);

/* For an endpoint that is terminating: what it watches, and then, under the lock, who watches
 * it. */
void watches_forget(struct rpost_endpoint *watcher);
void watchers_report(struct rpost_endpoint *endpoint);

/* Under the lock. Tells the endpoints that have an on_peer. `cause` must last for ever. */
void listeners_report(struct dispatcher *dispatcher, enum rpost_peer_change change,
		      const struct rpost_identity *peer, const char *cause);
