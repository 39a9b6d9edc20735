#include "query.h"

#include <strings.h>

#include "error.h"
#include "text.h"

int interface_check(const struct rpost_interface *interface, struct rpost_error *error)
{
	const char *fault = interface ? name_fault(interface->name,
						   interface->name ? strlen(interface->name) : 0,
						   RPOST_INTERFACE_MAX)
				      : NULL;

	if (!fault)
		return 0;
	return fail(error, -EINVAL, "the interface's name %s; use 1 to %d bytes of printable UTF-8",
		    fault, RPOST_INTERFACE_MAX);
}

/* Keeps the addresses that the device can send to. */
static int choose_nodes(const struct device *device, const struct address_list *given,
			struct query *query, struct rpost_error *error)
{
	bool is_ipv4 = address_is_ipv4(&device->bound);

	for (uint32_t i = 0; i < given->count; i++) {
		query->is_local |= address_equal(&given->at[i], &device->bound);
		if (address_reaches(&device->bound, &given->at[i]))
			query->nodes.at[query->nodes.count++] = given->at[i];
	}
	query->node = query->nodes.at[0];
	if (query->nodes.count > 0)
		return 0;
	if (strcmp(device->driver->name, "dpdk") == 0)
		return fail(
			error, -EAFNOSUPPORT,
			"cannot reach %.300s: the dpdk driver speaks only IPv4; give the peer's "
			"IPv4 address, or choose the driver auto",
			query->text);
	return fail(
		error, -EAFNOSUPPORT,
		"cannot reach %.300s: this node is bound to %s, and so has only IPv%d; give the "
		"peer's IPv%d address, or listen on [::], on a machine that has IPv6",
		query->text, address_print(&device->bound).text, is_ipv4 ? 4 : 6, is_ipv4 ? 4 : 6);
}

int query_make(const struct dispatcher *dispatcher, const char *address,
	       const struct rpost_interface *interface, struct query *query,
	       struct rpost_error *error)
{
	size_t own = strlen(dispatcher->identity.address);
	struct endpoint_address parsed;

	if (!address)
		return fail(error, -EINVAL, "no address was given; pass ringpost://HOST:PORT/NAME");
	/* The address that the node advertises may be one that only others can reach, or
	 * resolve. */
	bool is_own = own > 0 && strncasecmp(address, dispatcher->identity.address, own) == 0 &&
		      address[own] == '/';
	int status = parse_endpoint_address(address + (is_own ? own + 1 : 0), !core_current,
					    &parsed, error);

	if (status < 0 || (status = interface_check(interface, error)) < 0)
		return status;
	if (strlen(address) >= sizeof(query->text))
		return fail(error, -EINVAL,
			    "the address \"%.80s...\" is too long; keep it under %zu bytes",
			    address, sizeof(query->text));
	*query = (struct query){
		.is_local = !parsed.has_node,
		.name_at = (uint32_t)(parsed.name - address),
		.version = interface ? interface->version : 0,
	};
	memcpy(query->text, address, strlen(address) + 1);
	if (interface)
		memcpy(query->interface, interface->name, strlen(interface->name) + 1);
	return query->is_local ? 0 : choose_nodes(dispatcher->device, &parsed.nodes, query, error);
}

int query_check(const struct query *query, const struct finding *finding, struct rpost_error *error)
{
	if (!query->interface[0] || (strcmp(query->interface, finding->interface) == 0 &&
				     query->version == finding->version))
		return 0;
	if (!finding->interface[0])
		return fail(error, -EPROTOTYPE,
			    "%s declares no interface, but %s version %u was asked for; check the "
			    "address",
			    query->text, query->interface, query->version);
	return fail(
		error, -EPROTOTYPE,
		"%s serves %s version %u, but %s version %u was asked for; check the address, or "
		"build both sides with one version",
		query->text, finding->interface, finding->version, query->interface,
		query->version);
}

uint64_t query_find_locally(struct dispatcher *dispatcher, const struct query *query)
{
	struct finding finding;

	if (!query->is_local ||
	    !endpoint_find_locked(dispatcher, query_name(query), false, &finding))
		return 0;
	return query_check(query, &finding, NULL) == 0 ? finding.id : 0;
}
