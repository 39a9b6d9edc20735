/* A node's site: a number for where it runs. Two nodes that run at once never share one, and a node
 * that restarts in place has its predecessor's. So with a key, a node can prove that a peer is gone
 * by having its site, which a source address cannot show. */
#pragma once

#include "address.h"
#include "ringpost.h"

/* Never 0. A simulated node has no machine, so only its addresses count. */
uint64_t site_find(const struct rpost_identity *identity, const struct address *bound,
		   bool is_simulated);
