/* ringpost: named endpoints with lock-free inboxes, reached by one API on the same core, another
 * core, another process or another machine.
 *
 * Unless a call says otherwise:
 *  - it returns 0 or a negative errno;
 *  - any thread may make it, and it does not block;
 *  - it copies the bytes that it is given, which stay the caller's on success and on failure;
 *  - a timeout of 0 means the node's default, and RPOST_FOREVER means none;
 *  - an `error` argument may be NULL, and is written only on failure.
 *
 * A call marked "Blocks" is for plain threads, lent threads between polls, and blocking
 * endpoints. In a core's callback it returns -EDEADLK.
 *
 * Refs, futures, tokens and channels may be used until their node's rpost_node_close()
 * begins. A node is unusable in the child after fork().
 *
 * A struct that begins with `struct_size` starts from its _INIT macro, and a field left at zero has
 * its default. Such structs, and those that only the library makes, may gain fields at their end.
 * No other struct changes. Enums may gain values, and calls and results further errors, so take an
 * unknown negative status as a failure.
 *
 * Include this file, and not its parts. ringpost_gateway.h, ringpost_frames.h, ringpost_stats.h and
 * ringpost_sim.h add typed calls, raw Ethernet frames, monitoring and the simulator.
 */
#ifndef RINGPOST_H
#define RINGPOST_H

#include "ringpost/base.h"
#include "ringpost/channel.h"
#include "ringpost/config.h"
#include "ringpost/core.h"
#include "ringpost/counters.h"
#include "ringpost/endpoint.h"
#include "ringpost/future.h"
#include "ringpost/handler.h"
#include "ringpost/node.h"
#include "ringpost/ref.h"
#include "ringpost/send.h"
#include "ringpost/task.h"
#include "ringpost/zero_copy.h"

#endif
