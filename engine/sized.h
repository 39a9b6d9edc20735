/* Taking a caller's struct that begins with its size, and may be of another release. */
#pragma once

#include "base.h"
#include "ringpost.h"

/* Copies a struct that begins with its size into `known_size` bytes, and zeroes the rest. `from`
 * may be NULL, or from an older header and so shorter. */
int sized_copy(void *to, size_t known_size, const void *from, const char *initializer,
	       struct rpost_error *error);
