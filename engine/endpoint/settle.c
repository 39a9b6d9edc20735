/* What a handler may do with its message, short of sending it on or keeping it. */
#include "handle.h"
#include "parts.h"
#include "remote/replies.h"

HOT_INLINE int reply(struct letter *letter, const void *data, size_t size)
{
	letter->is_settled = true;
	if (letter->inflow)
		return replies_reply(letter->inflow->route, letter->ask_id, data, size);
	return answer_post_reply(endpoint_current->dispatcher, letter->ask_id, data, size);
}

OUT_OF_LINE static int reply_in_any_case(const struct rpost_message *message, const void *data,
					 size_t size)
{
	int status = letter_check_answerable(letter_of(message));

	if (status < 0)
		return status;
	if (!core_current)
		return ON_CORE(rpost_reply(message, data, size));
	return reply(letter_of(message), data, size);
}

/* A small reply gets a copy of the code that saves few registers (dpdk-rate). */
int rpost_reply(const struct rpost_message *message, const void *data, size_t size)
{
	if (likely(size_is_small(size) && core_current &&
		   letter_check_answerable(letter_of(message)) == 0))
		return reply(letter_of(message), data, size);
	return reply_in_any_case(message, data, size);
}

int rpost_reply_buffer(const struct rpost_message *message, void *buffer, size_t size)
{
	struct letter *letter = letter_of(message);
	int status = buffer_holds(buffer, size) ? letter_check_answerable(letter) : -EINVAL;

	if (status < 0)
		return status;
	if (!core_current)
		return ON_CORE(rpost_reply_buffer(message, buffer, size));
	struct parcel *parcel = parcel_around(buffer);
	const struct answer answer = { .data = buffer, .size = size, .parcel = &parcel };

	letter->is_settled = true;
	status = letter->inflow ? replies_answer(letter->inflow->route, letter->ask_id, &answer)
				: answer_post_checked(endpoint_current->dispatcher, letter->ask_id,
						      &answer);
	/* It was small enough to copy, or nobody waits for it. */
	if (status == 0 && parcel)
		parcel_free(parcel);
	return status;
}

int rpost_reply_parts(const struct rpost_message *message, const void *data, size_t size,
		      const void *tail, size_t tail_size)
{
	struct joined joined;
	int status = letter_check_answerable(letter_of(message));

	if (status < 0)
		return status;
	if (join_parts(&joined, endpoint_current->dispatcher->options.message_max, data, size, tail,
		       tail_size) < 0) {
		rpost_fail(message, -ENOMEM, status_text(-ENOMEM));
		return -ENOMEM;
	}
	status = rpost_reply(message, joined.data, joined.size);
	free(joined.allocation);
	return status;
}

int rpost_fail(const struct rpost_message *message, int code, const char *text)
{
	struct letter *letter = letter_of(message);
	struct answer failure = answer_failure(code, text);
	int status = letter_check_answerable(letter);

	if (status < 0)
		return status;
	if (!core_current)
		return ON_CORE(rpost_fail(message, code, text));
	letter_fail(endpoint_current->shard, letter, &failure);
	letter->is_settled = true;
	return 0;
}

static void uncount_handled(const struct rpost_endpoint *endpoint)
{
	_Atomic uint64_t *own = &endpoint_card_of(endpoint)->messages_handled;

	count_by(&endpoint->shard->card->counters.messages_handled, UINT64_MAX);
	/* In a run it has not been counted yet, and endpoint_count_run() puts that right. */
	store_relaxed(own, MAX(load_relaxed(own), 1) - 1);
}

int rpost_refuse(const struct rpost_message *message, int reason, const char *text)
{
	struct rpost_endpoint *endpoint = endpoint_current;
	struct letter *letter = letter_of(message);
	struct answer failure = answer_failure(reason, text);

	if (letter->is_settled)
		return -EALREADY;
	if (!core_current)
		return ON_CORE(rpost_refuse(message, reason, text));
	failure.may_have_run = false;
	uncount_handled(endpoint);
	letter_report_dead(endpoint->shard, rpost_self(endpoint), letter, reason);
	letter_fail(endpoint->shard, letter, &failure);
	letter->is_settled = true;
	return 0;
}

int rpost_hold(const struct rpost_message *message, uint64_t timeout_ns)
{
	struct rpost_endpoint *endpoint = endpoint_current;
	struct letter *letter = letter_of(message);

	if (letter->is_settled)
		return -EALREADY;
	if (endpoint->traits->threads > 1)
		return -EPERM;
	if (!core_current)
		return ON_CORE(rpost_hold(message, timeout_ns));
	struct parcel *parcel = letter_keep(letter);

	if (!parcel)
		return -ENOMEM;
	/* The handler has taken the parcel that was held, and this is a copy of it. */
	if (letter->changes_hands)
		parcel->held_until_ns = parcel_around((void *)message->data)->held_until_ns;
	if (parcel->held_until_ns == 0)
		parcel->held_until_ns = dispatcher_deadline(endpoint->dispatcher, timeout_ns);
	if (letter->terms)
		parcel->held_until_ns = MIN(parcel->held_until_ns, letter->terms->deadline_ns);
	letter->is_settled = true;
	endpoint_hold(endpoint, parcel);
	uncount_handled(endpoint);
	return 0;
}

struct rpost_fence rpost_message_fence(const struct rpost_message *message)
{
	const struct terms *terms = letter_of(message)->terms;

	return terms ? terms->fence : (struct rpost_fence){ 0 };
}
