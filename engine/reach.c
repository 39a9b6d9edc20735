/* The public calls that find endpoints through a node. */
#include "endpoint/alias.h"
#include "endpoint/lookup.h"
#include "endpoint/ref.h"
#include "endpoint/send.h"
#include "error.h"
#include "node.h"

int rpost_lookup_future(struct rpost_node *node, const char *address,
			const struct rpost_interface *interface, uint32_t flags,
			uint64_t timeout_ns, struct rpost_future **future,
			struct rpost_error *error)
{
	return lookup_start_future(&node->dispatcher, address, interface, flags, timeout_ns, future,
				   error);
}

int rpost_lookup_wait(struct rpost_node *node, const char *address,
		      const struct rpost_interface *interface, uint32_t flags, uint64_t timeout_ns,
		      struct rpost_ref *ref, struct rpost_error *error)
{
	struct rpost_future *future;

	*ref = (struct rpost_ref){ 0 };
	if (core_current)
		return fail(error, -EDEADLK,
			    "waiting for a lookup would block a core; use rpost_lookup()");
	int status =
		rpost_lookup_future(node, address, interface, flags, timeout_ns, &future, error);

	if (status < 0)
		return status;
	status = rpost_future_wait(future);
	const struct rpost_result *result = rpost_future_poll(future);

	if (status < 0)
		error_write(error, "%s", result->text);
	*ref = result->ref;
	rpost_future_release(future);
	return status;
}

int rpost_connect(struct rpost_node *node, const char *address, uint64_t timeout_ns,
		  struct rpost_ref *ref, struct rpost_error *error)
{
	return rpost_lookup_wait(node, address, NULL, 0, timeout_ns, ref, error);
}

int rpost_ref_by_name(struct rpost_node *node, const char *address,
		      const struct rpost_interface *interface, struct rpost_ref *ref,
		      struct rpost_error *error)
{
	return alias_open(&node->dispatcher, address, interface, ref, error);
}

int rpost_ref_unpack(struct rpost_node *node, const struct rpost_packed_ref *packed,
		     struct rpost_ref *ref)
{
	return ref_unpack(&node->dispatcher, packed, ref);
}

int rpost_ref_parse(struct rpost_node *node, const char *text, struct rpost_ref *ref,
		    struct rpost_error *error)
{
	return ref_parse(&node->dispatcher, text, ref, error);
}

int rpost_broadcast(struct rpost_node *node, uint32_t type, const void *data, size_t size,
		    size_t *missed)
{
	return send_to_all(&node->dispatcher, type, data, size, missed);
}
