/* An alias is what a by-name ref points to. It holds no messages: a sender reads its target, an
 * ordinary ref, and sends there. The first sender to find the target dead drops it, and core 0
 * looks the name up again. Its mailbox serves only as a slot, a task and a place for waiters. */
#pragma once

#include "mailbox.h"

/* Any thread. -ENOTCONN while it has no target. */
int alias_resolve(struct rpost_ref ref, struct rpost_ref *target);

/* The target as it is now, zeroed if there is none. Never locks. */
struct rpost_ref alias_target(struct rpost_ref ref);

/* Any thread, after `status` from the target. If that means it is dead, drops it and returns
 * true. */
bool alias_drop_if_dead(struct rpost_ref ref, struct rpost_ref target, int status);

/* Under the lock. */
void alias_retain(struct alias *alias);
void alias_release(struct alias *alias);
void alias_abandon(struct alias *alias);
const char *alias_address(const struct alias *alias);

int alias_open(struct dispatcher *dispatcher, const char *address,
	       const struct rpost_interface *interface, struct rpost_ref *ref,
	       struct rpost_error *error);
