#include "runs.h"

/* The first two bytes of a head: the kind and the count of words. */
#define SHAPE_OF_TELL FRAME_TELL
#define SHAPE_OF_ASK (FRAME_ASK | 1 << 8)
#define SHAPE_OF_REPLY (FRAME_REPLY | 1 << 8)

HOT_INLINE uint16_t shape_at(const uint64_t *words)
{
	return (uint16_t)words[0];
}

HOT_INLINE uint32_t size_at(const uint64_t *words)
{
	return (uint16_t)(words[0] >> 16);
}

HOT_INLINE uint32_t take_messages(struct route *route, const uint64_t *start, const uint64_t *end,
				  const bool are_asks)
{
	struct inflow *inflow = route->selected_inflow;
	struct letter letter;

	route_describe(route, (struct rpost_message){ .is_ask = are_asks }, 0, &letter);
	if (unlikely(!inflow || inflow->assembly_left > 0 || letter.terms ||
		     !endpoint_is_ready(inflow->endpoint) || inflow_must_wait(inflow, &letter)))
		return 0;
	struct rpost_endpoint *endpoint = inflow->endpoint;
	const _Atomic uint32_t *attention = &endpoint->mailbox->attention;
	_Atomic uint64_t *handled = &route->shard->card->counters.messages_handled;
	const uint64_t credit = inflow->credit.limit - inflow->credit.received;
	const uint64_t *at = start;
	const uint64_t others = endpoint_begin_run(endpoint);
	uint64_t left = credit;

	endpoint_enter(endpoint);
	do {
		const uint64_t head = at[0];
		const uint32_t size = size_at(at);
		const uint32_t words = 1U + are_asks + (size + 7) / 8;
		const uint64_t cost = message_cost(size);

		if (unlikely(size > route->reply_inline_max || words > end - at || cost > left ||
			     load_relaxed(attention)))
			break;
		const uint64_t *last = end - words;

		letter.message.size = size;
		letter.message.type = (uint32_t)(head >> 32);
		/* Most have the type and the size of the one before. */
		do {
			letter.message.data = at + 1 + are_asks;
			if (are_asks) {
				letter.ask_id = at[1];
				letter.is_settled = false;
			}
			at += words;
			left -= cost;
			count(handled);
			int status = endpoint->handler(endpoint, &letter.message);

			if (unlikely(status < 0 || (are_asks && !letter.is_settled)))
				endpoint_settle(endpoint, &letter, status);
			if (unlikely(are_asks ? endpoint->held || route->is_choked
					      : letter.is_settled))
				goto stop;
		} while (at <= last && at[0] == head && cost <= left && !load_relaxed(attention));
	} while (at < end && shape_at(at) == (are_asks ? SHAPE_OF_ASK : SHAPE_OF_TELL));
stop:
	endpoint_enter(NULL);
	endpoint_count_run(endpoint, others);
	uint64_t spent = credit - left;

	inflow->credit.received += spent;
	/* A letter that is held keeps its credit. */
	if (unlikely(endpoint->held))
		spent -= message_cost(letter.message.size);
	if (unlikely(credit_consume(&inflow->credit, spent)))
		inflow_review(inflow);
	return (uint32_t)(at - start) * 8;
}

OUT_OF_LINE static uint32_t take_tells(struct route *route, const uint64_t *start,
				       const uint64_t *end)
{
	return take_messages(route, start, end, false);
}

OUT_OF_LINE static uint32_t take_asks(struct route *route, const uint64_t *start,
				      const uint64_t *end)
{
	return take_messages(route, start, end, true);
}

OUT_OF_LINE static uint32_t take_replies(struct route *route, const uint64_t *start,
					 const uint64_t *end)
{
	struct shard *shard = route->shard;
	struct rpost_result result = { .may_have_run = true, .text = "" };
	const uint64_t *at = start;

	do {
		uint32_t size = size_at(at);
		uint32_t words = 2 + (size + 7) / 8;

		if (unlikely(size > FRAME_BODY_MAX || words > end - at))
			break;
		struct ask *ask = ask_find(&shard->asks, at[1]);

		if (unlikely(!ask || ask->kind != ASK_CALLBACK || !ask->is_sent ||
			     ask->route != route))
			break;
		result.data = at + 2;
		result.size = size;
		at += words;
		ask_free(shard, &shard->asks, ask);
		endpoint_enter(ask->owner);
		endpoint_note_run(ask->owner);
		ask->on_result(ask->owner, &result, ask->context);
	} while (at < end && shape_at(at) == SHAPE_OF_REPLY);
	endpoint_enter(NULL);
	return (uint32_t)(at - start) * 8;
}

uint32_t run_take(struct route *route, struct chunk chunk)
{
	const uint64_t *start = (const void *)chunk.bytes;
	const uint64_t *end = start + chunk.size / 8;

	switch (shape_at(start)) {
	case SHAPE_OF_TELL:
		return take_tells(route, start, end);
	case SHAPE_OF_ASK:
		return take_asks(route, start, end);
	case SHAPE_OF_REPLY:
		return take_replies(route, start, end);
	default:
		return 0;
	}
}
