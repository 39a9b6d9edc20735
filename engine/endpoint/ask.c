#include "ask.h"

#include "answer.h"
#include "endpoint.h"
#include "lookup.h"
#include "remote/outbox.h"
#include "remote/replies.h"

static_assert(3 * ASKS_MAX <= 1U << ASK_SLOT_BITS, "an id can name every slot");

int asks_open(struct shard *shard)
{
	struct asks *asks = &shard->asks;
	uint32_t max = shard->dispatcher->options.asks_max;

	asks->room[0] = asks->room[1] = asks->room[2] = max;
	list_init(&asks->waiting_outboxes);
	asks->slots_bytes = count_of(asks->room) * max * sizeof(struct ask);
	asks->slots = arena_take(shard->arena, asks->slots_bytes);
	return asks->slots ? 0 : -ENOMEM;
}

void asks_close(struct shard *shard)
{
	arena_give(shard->arena, shard->asks.slots, shard->asks.slots_bytes);
}

static void check_deadline(struct timer *timer)
{
	struct ask *ask = container_of(timer, struct ask, timer);
	struct shard *shard = shard_current();

	if (ask->kind == ASK_FREE || !ask->is_stamped)
		return;
	if (shard->core.now_ns < ask->time_ns)
		timer_arm(&shard->core.timers, timer, ask->time_ns);
	else
		ask_end(shard, ask, &(struct answer){ .status = -ETIMEDOUT, .may_have_run = true });
}

struct ask *asks_add_slot(struct shard *shard)
{
	struct asks *asks = &shard->asks;
	struct ask *ask = &asks->slots[asks->used];

	ask->id = ask_id_make(shard->index, asks->used++);
	timer_init(&ask->timer, check_deadline);
	list_init(&ask->by_owner);
	list_init(&ask->by_route);
	return asks->free = ask;
}

void asks_stamp(struct shard *shard)
{
	for (struct ask *ask = shard->asks.unstamped; ask; ask = ask->next_unstamped) {
		ask->is_listed_unstamped = false;
		if (ask->kind == ASK_FREE)
			continue;
		ask->is_stamped = true;
		ask->time_ns = time_after(shard->core.now_ns, ask->time_ns);
		timer_arm_by(&shard->core.timers, &ask->timer, ask->time_ns);
	}
	shard->asks.unstamped = NULL;
}

void asks_announce_room(struct shard *shard)
{
	shard->asks.is_wanted = false;
	trigger_raise(&shard->on_room, &shard->core);
	outboxes_resume(&shard->asks.waiting_outboxes);
}

OUT_OF_LINE static void end_slowly(struct shard *shard, struct ask *ask,
				   const struct answer *answer)
{
	enum ask_kind kind = ask->kind;
	/* A relay's time is its asker's, counted from later: that ask has ended already. */
	bool has_outlived_asker = answer->status == -ETIMEDOUT && answer->may_have_run;
	char text[RPOST_TEXT_MAX + 1];
	struct rpost_result result;

	ask_free(shard, &shard->asks, ask);
	switch (kind) {
	case ASK_INTERNAL:
		ask->on_answer(ask->context, answer);
		break;
	case ASK_RELAY:
		if (!has_outlived_asker)
			answer_post(shard->dispatcher, ask->relay_to, answer);
		break;
	case ASK_FOR_PEER:
		replies_end_kept(ask->owner, ask->relay_to, has_outlived_asker ? NULL : answer);
		break;
	default:
		result = answer_result(answer, text);
		if (kind == ASK_LOOKUP)
			lookup_resolve(endpoint_home_of(ask->owner), &result);
		ask_call_back(ask, &result);
	}
}

void ask_end(struct shard *shard, struct ask *ask, const struct answer *answer)
{
	if (likely(ask->kind == ASK_CALLBACK && answer->status == 0))
		ask_end_in_reply(shard, ask, answer->data, answer->size);
	else
		end_slowly(shard, ask, answer);
}

void asks_end_owned(struct shard *shard, struct list *owned, int status)
{
	while (!list_is_empty(owned)) {
		struct ask *ask = list_first(owned, struct ask, by_owner);

		/* The callback may reuse the slot, but not for this owner, which is ending. */
		if (ask->kind != ASK_FREE)
			ask_end(shard, ask,
				&(struct answer){ .status = status, .may_have_run = true });
		else
			ask_set_owner(ask, NULL, NULL);
	}
}

bool asks_are_awaited(struct list *awaited)
{
	list_for_each(at, awaited) {
		struct ask *ask = container_of(at, struct ask, by_route);

		if (ask->is_sent)
			return true;
		ask->route = NULL;
		ask->awaited = NULL;
		list_remove(at);
	}
	return false;
}

void asks_end_awaited(struct shard *shard, struct list *awaited, int status)
{
	struct answer failure = { .status = status };
	struct rpost_error text;

	if (status == -ECONNRESET && !list_is_empty(awaited))
		failure = answer_lost(
			list_first(awaited, struct ask, by_route)->route->peer->broken_by, &text);
	failure.may_have_run = true;
	for (struct list *at; (at = list_pop(awaited));) {
		struct ask *ask = container_of(at, struct ask, by_route);

		ask->route = NULL;
		ask->awaited = NULL;
		if (ask->is_sent)
			ask_end(shard, ask, &failure);
	}
}
