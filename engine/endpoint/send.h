/* send.c has the public calls that send. This one needs the node. */
#pragma once

#include "dispatcher.h"

int send_to_all(struct dispatcher *dispatcher, uint32_t type, const void *data, size_t size,
		size_t *missed);

/* rpost_tell() and rpost_ask() in every case; shortcut.c has the usual ones. */
int send_tell(struct rpost_ref to, uint32_t type, const void *data, size_t size);
int send_ask(struct rpost_ref to, uint32_t type, const void *data, size_t size, uint64_t timeout_ns,
	     rpost_result_fn *on_result, void *context);
