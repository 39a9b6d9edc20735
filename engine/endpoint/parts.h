/* Joining a message that a caller gives in two parts. */
#pragma once

#include "base.h"

struct joined {
	const void *data;
	size_t size;
	void *allocation; /* the caller's to free, also on failure */
	alignas(8) uint8_t room[9000];
};

/* Parts that are over `size_max` together are not copied: only the size is right, for the
 * refusal. */
int join_parts(struct joined *joined, size_t size_max, const void *data, size_t size,
	       const void *tail, size_t tail_size);
