#include "token.h"

#include "answer.h"
#include "handle.h"
#include "parts.h"
#include "remote/replies.h"

struct token_slot {
	_Atomic uint64_t generation;
	struct dispatcher *dispatcher;
	uint64_t ask_id;
};

int tokens_open(struct dispatcher *dispatcher)
{
	return pool_open(&dispatcher->tokens, dispatcher->options.asks_max,
			 sizeof(struct token_slot));
}

int rpost_keep(const struct rpost_message *message, struct rpost_token *token)
{
	struct letter *letter = letter_of(message);
	int status = letter_check_answerable(letter);

	if (status < 0)
		return status;
	if (!core_current)
		return ON_CORE(rpost_keep(message, token));
	struct shard *shard = endpoint_current->shard;
	struct ask *relay = NULL;

	if (letter->inflow && !replies_may_keep(letter->inflow->route))
		return -ENOBUFS;
	if (letter->inflow && !(relay = ask_next(shard, &shard->asks, ASK_FOR_PEER)))
		return -ENOBUFS;
	struct token_slot *slot = pool_take(&shard->dispatcher->tokens);

	if (!slot)
		return -ENOBUFS;
	slot->dispatcher = shard->dispatcher;
	slot->ask_id = relay ? relay->id : letter->ask_id;
	if (relay)
		replies_keep(shard, relay, letter);
	letter->is_settled = true;
	*token = (struct rpost_token){ slot, load_relaxed(&slot->generation) };
	return 0;
}

static int use(struct rpost_token token, const struct answer *answer)
{
	struct token_slot *slot = token.slot;

	if (!slot)
		return -EINVAL;
	if (!atomic_compare_exchange_strong(&slot->generation, &token.id, token.id + 1))
		return -EALREADY;
	struct dispatcher *dispatcher = slot->dispatcher;
	uint64_t ask_id = slot->ask_id;

	pool_give(&dispatcher->tokens, slot);
	return answer_post_checked(dispatcher, ask_id, answer);
}

int rpost_token_reply(struct rpost_token token, const void *data, size_t size)
{
	return use(token, &(struct answer){ .data = data, .size = size });
}

int rpost_token_reply_parts(struct rpost_token token, const void *data, size_t size,
			    const void *tail, size_t tail_size)
{
	struct joined joined;

	if (join_parts(&joined, GIB, data, size, tail, tail_size) < 0) {
		int status =
			use(token, &(struct answer){ .status = -ENOMEM, .may_have_run = true });

		return status < 0 ? status : -ENOMEM;
	}
	int status = rpost_token_reply(token, joined.data, joined.size);

	free(joined.allocation);
	return status;
}

int rpost_token_fail(struct rpost_token token, int code, const char *text)
{
	struct answer failure = answer_failure(code, text);

	return use(token, &failure);
}
