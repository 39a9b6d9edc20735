/* A simulated device does its network's work inside a core's turn. This tells that from the
 * node's. */
#pragma once

#include "ringpost.h"

/* For one node at a time. */
void unseen_wrap_device(const struct rpost_node *node);
bool unseen_is_in_device(void);
