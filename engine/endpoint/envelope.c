/* The send that can say everything. Any thread. */
#include "endpoint.h"
#include "parts.h"
#include "send.h"
#include "sized.h"

static int send_envelope(const struct rpost_envelope *envelope, const struct dispatcher *dispatcher,
			 const struct joined *body)
{
	uint64_t ttl_ns = envelope->ttl_ns == RPOST_TTL_OF_TIMEOUT
				  ? dispatcher_timeout(dispatcher, envelope->timeout_ns)
				  : envelope->ttl_ns;
	const struct terms terms = { .deadline_ns = ttl_ns ? dispatcher_deadline(dispatcher, ttl_ns)
							   : NEVER,
				     .fence = envelope->fence };
	struct letter letter = {
		.message = { body->data, body->size, envelope->type,
			     envelope->on_result || envelope->future },
		.timeout_ns = envelope->timeout_ns,
		.terms = terms.deadline_ns != NEVER || fence_is_set(terms.fence) ? &terms : NULL,
		.parcel = envelope->is_buffer ? parcel_around((void *)envelope->data) : NULL,
		.changes_hands = envelope->is_buffer,
	};

	if (envelope->wait)
		return send_and_wait(envelope->to, letter, envelope->future);
	if (envelope->future)
		return send_for_future(envelope->to, letter, envelope->future);
	if (envelope->on_result)
		return send_for_callback(envelope->to, letter, envelope->on_result,
					 envelope->context);
	return send_letter(envelope->to, &letter);
}

int rpost_send(const struct rpost_envelope *envelope)
{
	struct rpost_envelope whole;
	struct joined body;

	if (!envelope ||
	    sized_copy(&whole, sizeof(whole), envelope, "RPOST_ENVELOPE_INIT", NULL) < 0)
		return -EINVAL;
	if (whole.future)
		*whole.future = NULL;
	if ((whole.on_result && (whole.future || whole.wait)) ||
	    (whole.is_buffer && (whole.tail_size || !buffer_holds((void *)whole.data, whole.size))))
		return -EINVAL;
	if (!whole.to.mailbox)
		return -ENOENT;
	const struct dispatcher *dispatcher = ((struct mailbox *)whole.to.mailbox)->dispatcher;
	int status = join_parts(&body, dispatcher->options.message_max, whole.data, whole.size,
				whole.tail, whole.tail_size);

	if (status == 0)
		status = send_envelope(&whole, dispatcher, &body);
	free(body.allocation);
	return status;
}
