/* The part of ringpost_gateway.h that needs no user's types. Only struct rpost_bytes and its call
 * are public. */
#ifndef RINGPOST_GATEWAY_SUPPORT_H
#define RINGPOST_GATEWAY_SUPPORT_H

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "../ringpost.h"

/* A tail. It is as aligned as the struct before it. */
struct rpost_bytes {
	const void *data;
	size_t size;
};

static inline struct rpost_bytes rpost_bytes_of(const void *data, size_t size)
{
	struct rpost_bytes bytes = { data, size };

	return bytes;
}

struct rpost_range_ {
	size_t least;
	size_t most;
};

static inline struct rpost_range_ rpost_bounds_(size_t least, size_t most)
{
	struct rpost_range_ range = { least, most };

	return range;
}

static inline bool rpost_fits_(size_t size, struct rpost_range_ range)
{
	return size >= range.least && size <= range.most;
}

static inline struct rpost_bytes rpost_tail_(const void *data, size_t size,
					     struct rpost_range_ range)
{
	return rpost_bytes_of((const char *)data + range.least, size - range.least);
}

static inline int rpost_refuse_length_(const struct rpost_message *message, const char *method,
				       struct rpost_range_ range)
{
	struct rpost_error error;

	snprintf(error.text, sizeof(error.text),
		 "%s takes %s%zu bytes but got %zu; build both sides from one declaration", method,
		 range.most > range.least ? "at least " : "", range.least, message->size);
	return rpost_refuse(message, -EBADMSG, error.text);
}

static inline int rpost_refuse_method_(const struct rpost_message *message,
				       const struct rpost_interface *interface)
{
	struct rpost_error error;

	snprintf(error.text, sizeof(error.text),
		 "%s version %u has no method %u (sent with %zu bytes); upgrade the server",
		 interface->name, interface->version, message->type, message->size);
	return rpost_refuse(message, -ENOSYS, error.text);
}

/* A future's result, or one made up for an ask that was refused or has not ended. */
static inline struct rpost_result rpost_outcome_(int status, struct rpost_future *future)
{
	const struct rpost_result *ended = future ? rpost_future_poll(future) : NULL;
	struct rpost_result result;

	if (ended)
		return *ended;
	memset(&result, 0, sizeof(result));
	result.status = future ? -EINPROGRESS : status ? status : -EINVAL;
	result.may_have_run = future != NULL;
	result.text = strerror(-result.status);
	return result;
}

/* A packed ref says nothing of what its endpoint serves, so the interface travels beside it. */
struct rpost_packed_gateway_ {
	struct rpost_packed_ref ref;
	struct rpost_fence fence;
	char name[RPOST_INTERFACE_MAX + 1];
	uint32_t version;
};

static inline int rpost_pack_as_(struct rpost_fenced_ref to,
				 const struct rpost_interface *interface,
				 struct rpost_packed_gateway_ *packed)
{
	packed->fence = to.fence;
	packed->version = interface->version;
	memcpy(packed->name, interface->name, strlen(interface->name) + 1);
	return rpost_ref_pack(to.ref, &packed->ref);
}

static inline int rpost_unpack_as_(struct rpost_node *node, struct rpost_packed_gateway_ packed,
				   const struct rpost_interface *interface,
				   struct rpost_fenced_ref *to, struct rpost_error *error)
{
	packed.name[RPOST_INTERFACE_MAX] = '\0';
	if (packed.version == interface->version && strcmp(packed.name, interface->name) == 0) {
		int status = rpost_ref_unpack(node, &packed.ref, &to->ref);

		to->fence = packed.fence;
		if (status && error)
			snprintf(error->text, sizeof(error->text), "cannot unpack a %s gateway: %s",
				 interface->name, strerror(-status));
		return status;
	}
	for (char *at = packed.name; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	if (error)
		snprintf(error->text, sizeof(error->text),
			 "the packed gateway is for \"%s\" version %u, not \"%s\" version %u; "
			 "build both sides from one declaration",
			 packed.name, packed.version, interface->name, interface->version);
	return -EPROTOTYPE;
}

static inline bool rpost_serves_(const struct rpost_endpoint *self,
				 const struct rpost_interface *interface)
{
	const struct rpost_interface *served = rpost_interface_of(self);

	return served && served->version == interface->version &&
	       strcmp(served->name, interface->name) == 0;
}

static inline struct rpost_envelope rpost_address_(struct rpost_fenced_ref to, uint64_t timeout_ns,
						   uint64_t ttl_ns, uint32_t type, const void *data,
						   size_t size, const void *tail, size_t tail_size)
{
	struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;

	envelope.to = to.ref;
	envelope.fence = to.fence;
	envelope.timeout_ns = timeout_ns;
	envelope.ttl_ns = ttl_ns;
	envelope.type = type;
	envelope.data = data;
	envelope.size = size;
	envelope.tail = tail;
	envelope.tail_size = tail_size;
	return envelope;
}

static inline int rpost_tell_(struct rpost_envelope envelope, bool wait)
{
	envelope.wait = wait;
	return rpost_send(&envelope);
}

static inline int rpost_ask_(struct rpost_envelope envelope, rpost_result_fn *on_result,
			     void *context)
{
	envelope.on_result = on_result;
	envelope.context = context;
	return on_result ? rpost_send(&envelope) : -EINVAL;
}

static inline int rpost_ask_future_(struct rpost_envelope envelope, bool wait,
				    struct rpost_future **future)
{
	*future = NULL;
	envelope.wait = wait;
	envelope.future = future;
	return rpost_send(&envelope);
}

#endif
