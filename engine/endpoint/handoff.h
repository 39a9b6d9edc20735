/* A small tell to an idle endpoint of the sender's own core goes past the inbox, and so needs none
 * of its atomic operations or cache lines (local-hop). A core has room for one at a time.
 *
 * Order holds because the inbox was empty and its reader off the core, and the hand-off is posted
 * at once: whatever comes later posts that reader behind it. Only its core touches it. */
#pragma once

#include "core/core.h"
#include "ringpost.h"

struct mailbox;

struct handed {
	uint64_t sender;
	uint32_t type;
	uint32_t size;
	uint64_t words[SMALL_BYTES_MAX / 8];
};

struct handoff {
	struct task task;
	struct mailbox *to; /* NULL while it is free */
	/* They take turns, so that a handler can hand on while it still reads its own message. */
	struct handed tells[2];
	uint32_t next;
};

enum task_state handoff_run(struct task *task);

/* In a callback on the core, whose hand-off is free. The size is small. Returns 0. */
int handoff_tell(struct mailbox *to, uint32_t type, const void *data, size_t size);

/* For the core of blocking endpoints, before it runs. Their callbacks run beside it, where a
 * mailbox can pass to another endpoint while it is being looked at. */
void handoff_forbid(struct handoff *handoff);
