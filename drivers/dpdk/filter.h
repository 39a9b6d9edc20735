/* The device's filter for multicast frames, opened no wider than it must be. Under the port's
 * lock. */
#pragma once

#include "frame.h"

/* What was changed, to be undone. All zero to begin with. */
struct filter {
	bool has_list, takes_all_groups, takes_all;
};

/* Lets in at least these addresses. With none, the filter is as it was found. */
int filter_set(struct filter *filter, uint16_t port_id, const struct mac macs[], uint32_t count);
