/* Telling one message to many endpoints. Any thread. */
#include "endpoint.h"
#include "send.h"

int rpost_tell_each(const struct rpost_ref to[], size_t count, uint32_t type, const void *data,
		    size_t size, int statuses[])
{
	int accepted = 0;

	if (count > INT_MAX)
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		int status = rpost_tell(to[i], type, data, size);

		accepted += status == 0;
		if (statuses)
			statuses[i] = status;
	}
	return accepted;
}

/* One endpoint at a time, so that the lock is never held for long. */
int send_to_all(struct dispatcher *dispatcher, uint32_t type, const void *data, size_t size,
		size_t *missed)
{
	size_t refusals = 0;
	int accepted = 0;

	if (size > dispatcher->options.message_max)
		return -EMSGSIZE;
	for (uint32_t slot = 0; dispatcher_slot(dispatcher, slot); slot++) {
		struct mailbox *mailbox = dispatcher_slot(dispatcher, slot);
		struct terms terms = { .deadline_ns = NEVER };
		struct rpost_ref to = { 0 };

		dispatcher_lock(dispatcher);
		if (mailbox->in_use && mailbox->endpoint && mailbox->endpoint->name[0]) {
			to = mailbox_ref(mailbox);
			terms.fence = mailbox->endpoint->fence;
		}
		dispatcher_unlock(dispatcher);
		int status = send_letter(
			to, &(struct letter){ .message = { data, size, type, false },
					      .terms = to.id & ID_FENCED ? &terms : NULL });

		accepted += status == 0;
		refusals += status < 0 && status != -ENOENT && status != -ESHUTDOWN;
	}
	if (missed)
		*missed = refusals;
	return accepted;
}
