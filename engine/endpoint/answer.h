/* Getting an answer to its ask: into a future, through the asking core's inbox of answers, or back
 * over a link. Answers have their own path, so a full inbox never holds one up. */
#pragma once

#include "shard.h"

/* Any thread. `ask_id` is one of this node's. Without memory the ask is left to time out. */
int answer_post(struct dispatcher *dispatcher, uint64_t ask_id, const struct answer *answer);

/* Before a handler that will most likely answer at once. */
HOT_INLINE void answer_expect(const struct dispatcher *dispatcher, uint64_t ask_id)
{
	if (!(ask_id & ASK_IS_FUTURE))
		mpsc_expect_claim(&dispatcher->shards[ask_id_core(ask_id)]->answers.mpsc);
}

/* As answer_post(), but a reply that cannot be carried fails the ask, and that is returned. */
int answer_post_checked(struct dispatcher *dispatcher, uint64_t ask_id,
			const struct answer *answer);

/* The same for a reply whose bytes are borrowed. */
int answer_post_reply(struct dispatcher *dispatcher, uint64_t ask_id, const void *data,
		      size_t size);

/* On the core that holds the letter. Fails it if it is an ask or a flush. */
void letter_fail(struct shard *shard, const struct letter *letter, const struct answer *failure);

/* On the core that holds the letter: the end of one that was accepted and is not to be handled. */
void letter_bury_as(struct shard *shard, struct rpost_ref recipient, const struct letter *letter,
		    const struct answer *failure);

static inline void letter_bury(struct shard *shard, struct rpost_ref recipient,
			       const struct letter *letter, int reason)
{
	letter_bury_as(shard, recipient, letter, &(struct answer){ .status = reason });
}

/* The counter and the hook, which are part of that. */
void letter_report_dead(struct shard *shard, struct rpost_ref recipient,
			const struct letter *letter, int reason);

static inline bool terms_have_expired(const struct terms *terms,
				      const struct dispatcher *dispatcher)
{
	return terms->deadline_ns != NEVER && dispatcher_now(dispatcher) >= terms->deadline_ns;
}

/* The parcel that holds a reply's bytes, or NULL if they are only borrowed. */
static inline struct parcel *answer_keep(const struct answer *answer)
{
	struct parcel *parcel = answer->parcel ? *answer->parcel : NULL;

	if (parcel)
		*answer->parcel = NULL;
	return parcel;
}

/* The task of a shard's `answers`. */
enum task_state answers_run(struct task *task);

/* A handler's failure. The text is borrowed. */
struct answer answer_failure(int code, const char *text);

/* The failure for a reply of `size` bytes. Its text is put in `text`. */
struct answer answer_too_large(size_t size, uint64_t size_max, struct rpost_error *text);

/* The failure for an ask that never ran, to a peer that was lost. `cause` may be NULL. */
struct answer answer_lost(const char *cause, struct rpost_error *text);

/* A failure's own text is copied to `text`, which has room for it and a terminator. */
struct rpost_result answer_result(const struct answer *answer, char *text);
const char *status_text(int status);
