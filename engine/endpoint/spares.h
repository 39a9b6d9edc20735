/* Large blocks that are kept to be used again. The C library would give their pages back, and the
 * faults of fresh ones cost several times the copy that fills them (mixed-ask).
 *
 * Any thread may take or give one without a lock. */
#pragma once

#include "base.h"

/* Blocks are for sizes above the first of these, up to the second. */
#define SPARE_BYTES_MIN (32 * KIB)
#define SPARE_BYTES_MAX (16 * MIB)
/* Four to each doubling, so a block is at most a quarter larger than was asked for. */
#define SPARE_CLASSES 36U
#define SPARE_PLACES 32U

/* Zeroed memory is an empty one. */
struct spares {
	_Atomic size_t kept_bytes;
	/* A block changes owner by an exchange, so no thread reads one that it does not own. */
	_Atomic(void *) places[SPARE_CLASSES][SPARE_PLACES];
};

/* The smallest class that holds `size`. */
uint32_t spare_class_for(size_t size);
size_t spare_class_bytes(uint32_t spare_class);

/* NULL if there is none. */
void *spare_take(struct spares *spares, uint32_t spare_class);

/* The block is from malloc(). False if there is no room, and it is still the caller's. */
bool spare_give(struct spares *spares, uint32_t spare_class, void *block);

void spares_free(struct spares *spares);
