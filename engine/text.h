/* Reading what users type: numbers, names, CPU lists and addresses. Any thread. */
#pragma once

#include <sched.h>

#include "address.h"
#include "ringpost.h"

#define ADDRESS_SCHEME "ringpost://"

/* "ringpost://HOST:PORT/NAME", or a bare NAME. */
struct endpoint_address {
	bool has_node;
	struct address_list nodes;
	const char *name; /* points into the text that was parsed */
};

/* Why `name` cannot be a name of at most `size_max` bytes, or NULL if it can. */
const char *name_fault(const char *name, size_t size, size_t size_max);

int parse_count(const char *text, uint64_t *count, struct rpost_error *error);

/* host.c. HOST is an IPv4 address, or an IPv6 one in brackets. With `resolve` it may be a name, and
 * the call may block: -EHOSTUNREACH if that is unknown. A name's addresses alternate between the
 * families, IPv4 first. */
int parse_host_addresses(const char *text, size_t size, bool resolve, struct address_list *list,
			 struct rpost_error *error);
/* Only the first address. */
int parse_host_port(const char *text, size_t size, bool resolve, struct address *address,
		    struct rpost_error *error);
/* Only the form: a name is not resolved. */
int check_host_port(const char *text, struct rpost_error *error);
/* As check_host_port(), and it refuses 0.0.0.0 and [::]. */
int check_advertised(const char *text, struct rpost_error *error);

int parse_endpoint_address(const char *text, bool resolve, struct endpoint_address *address,
			   struct rpost_error *error);
