/* Taking what callers pass: structs that begin with their size, and bytes in two parts. */
#pragma once

#include "base.h"
#include "ringpost.h"

/* Copies a struct that begins with its size into `known_size` bytes, and zeroes the rest. `from`
 * may be NULL, or from an older header and so shorter. */
int sized_copy(void *to, size_t known_size, const void *from, const char *initializer,
	       struct rpost_error *error);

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
