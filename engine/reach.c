/* The public calls that find endpoints. */
#include "endpoint/alias.h"
#include "endpoint/crew.h"
#include "endpoint/future.h"
#include "endpoint/lookup.h"
#include "endpoint/ref.h"
#include "endpoint/send.h"
#include "error.h"
#include "node.h"

/* The asker's own time runs this much longer, so that it hears why the lookup failed. */
#define GRACE_NS SECOND

static uint64_t with_grace(const struct dispatcher *dispatcher, uint64_t timeout_ns)
{
	return time_after(dispatcher_timeout(dispatcher, timeout_ns), GRACE_NS);
}

int rpost_lookup_future(struct rpost_node *node, const char *address,
			const struct rpost_interface *interface, uint32_t flags,
			uint64_t timeout_ns, struct rpost_future **future,
			struct rpost_error *error)
{
	struct dispatcher *dispatcher = &node->dispatcher;
	struct query query;
	int status = query_make(dispatcher, address, interface, &query, error);

	*future = NULL;
	if (status < 0)
		return status;
	struct rpost_future *opened =
		future_open(dispatcher, with_grace(dispatcher, timeout_ns), true);

	if (!opened)
		return fail(error, -ENOBUFS,
			    "all %u futures are in use; release some, or raise asks_max",
			    dispatcher->options.asks_max);
	status = lookup_start(dispatcher, &query, flags, timeout_ns, future_id(opened), error);
	return future_hand_over(opened, status, future);
}

static int look_up_on_core(struct rpost_endpoint *asker, const struct query *query, uint32_t flags,
			   uint64_t timeout_ns, rpost_result_fn *on_result, void *context,
			   struct rpost_error *error)
{
	if (asker->refuses_asks)
		return fail(error, -ESHUTDOWN,
			    "the endpoint is stopping, so no result could reach it");
	struct ask *ask = ask_next(asker->shard, &asker->shard->asks, ASK_LOOKUP);

	if (!ask)
		return fail(error, -ENOBUFS,
			    "the core has %u open asks; wait for some, or raise asks_max",
			    asker->dispatcher->options.asks_max);
	int status = lookup_start(asker->dispatcher, query, flags, timeout_ns, ask->id, error);

	if (status == 0)
		endpoint_open_ask(asker, ask, ASK_LOOKUP, with_grace(asker->dispatcher, timeout_ns),
				  on_result, context);
	return status;
}

int rpost_lookup(const char *address, const struct rpost_interface *interface, uint32_t flags,
		 uint64_t timeout_ns, rpost_result_fn *on_result, void *context,
		 struct rpost_error *error)
{
	struct rpost_endpoint *asker = endpoint_current;
	struct query query;

	if (!asker)
		return fail(error, -EPERM,
			    "rpost_lookup() is for an endpoint's callbacks; use rpost_connect() or "
			    "rpost_lookup_future() here");
	if (!on_result)
		return fail(error, -EINVAL, "a lookup needs a callback; pass on_result");
	int status = query_make(asker->dispatcher, address, interface, &query, error);

	if (status < 0)
		return status;
	if (is_off_core())
		return ASK_ON_CORE(on_result, context,
				   look_up_on_core(asker, &query, flags, timeout_ns, on_result,
						   context, error));
	return look_up_on_core(asker, &query, flags, timeout_ns, on_result, context, error);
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
