/* A lane's pool of mbufs, each of which holds a whole frame. */
#pragma once

#include "appetite.h"
#include "port.h"

/* On the device's NUMA node if there is memory there. NULL, with rte_errno set, if there is none.
 */
struct rte_mempool *pool_open(const struct port *port, uint16_t lane);
