/* The numbers of a snapshot, under the names that they have in JSON and in Prometheus. Scripts and
 * dashboards depend on those: add rows, and change none. */
#pragma once

#include "ringpost_stats.h"

struct field {
	const char *key; /* the member's name, and so its key in JSON. NULL ends a table */
	size_t offset;	 /* of a uint64_t */
	/* A counter ends in _total, and one with _seconds is converted from ns. NULL for a sum. */
	const char *metric;
	const char *help;   /* NULL if it is another reason of the row before */
	const char *reason; /* for a drop */
	bool is_of_node;    /* not all of it is counted by cores */
};

extern const struct field counter_fields[];
extern const struct field core_fields[];
extern const struct field endpoint_fields[];
extern const struct field link_fields[];

static inline uint64_t field_value(const struct field *field, const void *part)
{
	return *(const uint64_t *)(const void *)((const char *)part + field->offset);
}

const char *role_name(enum rpost_core_role role);
