/* Sends envelopes from the path's sender, with head and tail in buffers of their own. */
#include "model.h"

struct posting {
	struct post post;
	struct outcome *outcome; /* NULL for a tell */
};

/* Exactly as large as its bytes, so that a sanitizer sees a read past either end. */
static void *copy_of(const char *bytes, size_t size)
{
	if (size == 0)
		return NULL;
	void *copy = malloc(size);

	if (!copy)
		abort();
	return memcpy(copy, bytes, size);
}

static int send_parts(const struct posting *posting, const void *head, const void *tail)
{
	const struct post *post = &posting->post;
	struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;

	envelope.to = post->to;
	envelope.fence = post->fence;
	envelope.type = rig.next_type;
	envelope.data = head;
	envelope.size = post->size;
	envelope.tail = tail;
	envelope.tail_size = post->tail_size;
	envelope.ttl_ns = post->ttl_ns;
	envelope.timeout_ns = post->timeout_ns;
	envelope.wait = post->wait;
	if (posting->outcome && rig.sender) {
		envelope.on_result = outcome_note;
		envelope.context = posting->outcome;
	} else if (posting->outcome) {
		envelope.future = &posting->outcome->future;
	}
	return rpost_send(&envelope);
}

static int send_posting(void *argument)
{
	const struct posting *posting = argument;
	const struct post *post = &posting->post;
	char *whole = malloc(post->size + post->tail_size + 1);

	if (!whole)
		abort();
	payload_fill(whole, post->size + post->tail_size, rig.next_type);
	void *head = copy_of(whole, post->size);
	void *tail = copy_of(whole + post->size, post->tail_size);
	int status = send_parts(posting, head, tail);

	free(tail);
	free(head);
	free(whole);
	rig.next_type += status == 0;
	return status;
}

int post_tell(struct post post)
{
	return rig_run(send_posting, &(struct posting){ .post = post });
}

struct outcome *post_ask(struct post post)
{
	struct outcome *outcome = rig_allocate(sizeof(*outcome));

	outcome->type = rig.next_type;
	outcome->refusal = rig_run(send_posting, &(struct posting){ post, outcome });
	return outcome;
}

void await_arrival(struct rpost_ref to)
{
	CHECK_OK(outcome_wait(rig_flush(to, 0)));
}

int act_forward(struct probe *probe, const struct rpost_message *message)
{
	return rpost_forward(message, probe->next);
}

struct probe *relay_to(const struct site *site, const char *name)
{
	return PROBE(.act = act_forward, .next = site_connect(rig.home, site_address(site, name)));
}
