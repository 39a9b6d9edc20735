#include "handoff.h"

#include "handle.h"

int handoff_tell(struct mailbox *to, uint32_t type, const void *data, size_t size)
{
	struct shard *shard = to->shard;
	struct handoff *handoff = &shard->handoff;
	struct handed *tell = &handoff->tells[handoff->next];

	assume(size_is_small(size));
	handoff->to = to;
	tell->sender = endpoint_current->id;
	tell->type = type;
	tell->size = (uint32_t)size;
	copy_bytes(tell->words, data, size);
	core_post(&shard->core, &handoff->task);
	return 0;
}

/* The endpoint has had a command since, or something has been put in line. That came later. */
OUT_OF_LINE static void put_first(struct mailbox *mailbox, const struct letter *letter)
{
	struct parcel *parcel = parcel_copy(letter);

	if (!parcel) {
		letter_bury(mailbox->shard, mailbox_ref(mailbox), letter, -ENOMEM);
		return;
	}
	endpoint_put_back(mailbox->endpoint, parcel);
	mailbox_kick(mailbox);
}

enum task_state handoff_run(struct task *task)
{
	struct handoff *handoff = container_of(task, struct handoff, task);
	struct mailbox *mailbox = handoff->to;
	const struct handed *tell = &handoff->tells[handoff->next];
	struct letter letter;

	letter_read(&letter, 0, tell->words, tell->sender);
	letter.message = (struct rpost_message){ tell->words, tell->size, tell->type, false };
	handoff->to = NULL;
	handoff->next ^= 1;
	if (unlikely(load_relaxed(&mailbox->attention))) {
		put_first(mailbox, &letter);
		return TASK_DONE;
	}
	endpoint_enter(mailbox->endpoint);
	endpoint_run_handler(mailbox->endpoint, &letter, false);
	endpoint_enter(NULL);
	return TASK_DONE;
}

/* It is taken for good, which spares every other sender a test. */
void handoff_forbid(struct handoff *handoff)
{
	static struct mailbox nobody;

	handoff->to = &nobody;
}
