#include "answer.h"

#include <inttypes.h>

#include "endpoint.h"
#include "error.h"
#include "future.h"
#include "remote/inflow.h"
#include "remote/replies.h"

#define ANSWERS_PER_TURN 64
/* The mark, the ask's id and the code. */
#define ANSWER_HEAD 24U
#define ANSWER_MAY_HAVE_RUN MARK_FLAG(0)

/* An answer that is too large for the inbox, or found it full. */
struct answer_task {
	struct task task;
	uint64_t ask_id;
	struct answer answer;
	struct parcel *parcel; /* that has its bytes, unless they follow */
	alignas(8) uint8_t bytes[];
};

const char *status_text(int status)
{
	switch (status) {
	case -EREMOTEIO:
		return "the handler failed";
	case -ENOMSG:
		return "the handler returned without answering";
	case -ETIMEDOUT:
		return "no answer came in time";
	case -ECANCELED:
		return "the ask was cancelled";
	case -ENOENT:
		return "there is no such endpoint";
	case -ECONNRESET:
		return "the peer was lost";
	case -ESHUTDOWN:
		return "the node is closing";
	case -EMSGSIZE:
		return "the message is over the size limit";
	case -ENXIO:
		return "the endpoint is not started";
	case -ENOKEY:
		return "the endpoint is fenced, and its token is unset";
	case -EKEYREJECTED:
		return "the endpoint is fenced, and has another token";
	case -EACCES:
		return "the endpoint is fenced, and the message carried no token";
	case -EAGAIN:
		return "there is no room; wait for a writable notice";
	case -ENOTCONN:
		return "nobody is known to have that name; wait for a writable notice";
	case -EDEADLK:
		return "the call would block a core, or a simulation for ever; use its callback or "
		       "future form, or a timeout";
	case -ENOBUFS:
		return "a limit on open asks or refs was reached";
	case -ENOMEM:
		return "a node ran out of memory";
	default:
		return status < 0 && strerrordesc_np(-status) ? strerrordesc_np(-status)
							      : "no error";
	}
}

struct rpost_result answer_result(const struct answer *answer, char *text)
{
	static const uint64_t nothing;
	struct rpost_result result = { .status = answer->status,
				       .code = answer->code,
				       .may_have_run = answer->may_have_run || answer->status == 0,
				       .text = "",
				       .data = &nothing };

	if (answer->status == 0 && answer->size > 0) {
		result.data = answer->data;
		result.size = answer->size;
	} else if (answer->size > 0) {
		memmove(text, answer->data, answer->size);
		text[answer->size] = '\0';
		result.text = text;
	} else if (answer->status != 0) {
		result.text = status_text(answer->status);
	}
	return result;
}

struct answer answer_failure(int code, const char *text)
{
	size_t size = text ? strnlen(text, RPOST_TEXT_MAX) : 0;

	/* A cut falls between characters. */
	while (size > 0 && (text[size] & 0xc0) == 0x80)
		size--;
	return (struct answer){ -EREMOTEIO, code, true, text, size, NULL };
}

struct answer answer_too_large(size_t size, uint64_t size_max, struct rpost_error *text)
{
	error_write(text,
		    "the reply has %zu bytes and the limit is %" PRIu64
		    "; raise message_max on both nodes or reply with less",
		    size, size_max);
	return (struct answer){ -EMSGSIZE, 0, true, text->text, strlen(text->text), NULL };
}

struct answer answer_lost(const char *cause, struct rpost_error *text)
{
	error_write(text, "%s%s%s", status_text(-ECONNRESET), cause ? ": " : "",
		    cause ? cause : "");
	return (struct answer){ -ECONNRESET, 0, false, text->text, strlen(text->text), NULL };
}

static void deliver(struct shard *shard, uint64_t ask_id, const struct answer *answer)
{
	struct ask *ask = ask_find(&shard->asks, ask_id);

	if (likely(ask))
		ask_end(shard, ask, answer);
	else
		count(&shard->card->counters.late_replies);
}

OUT_OF_LINE static void deliver_record(struct shard *shard, uint64_t mark, const uint64_t *words)
{
	deliver(shard, words[1],
		&(struct answer){ -(int)mark_tag(mark), (int)words[2], mark & ANSWER_MAY_HAVE_RUN,
				  words + 3, mark_size(mark), NULL });
}

OUT_OF_LINE static enum task_state take_answers(struct shard *shard, uint64_t mark,
						const uint64_t *words)
{
	struct ring *ring = &shard->answers.mpsc.ring;
	uint32_t left = ANSWERS_PER_TURN;

	do {
		struct ask *ask = ask_find(&shard->asks, words[1]);

		if (likely(ask && ask->kind == ASK_CALLBACK && mark_tag(mark) == 0))
			ask_end_in_reply(shard, ask, words + 3, mark_size(mark));
		else
			deliver_record(shard, mark, words);
		ring_consume(ring, mark);
	} while (--left > 0 && (mark = ring_peek(ring, &words)));
	return inbox_rest(&shard->answers, &shard->core, true);
}

enum task_state answers_run(struct task *task)
{
	struct shard *shard = container_of(task, struct shard, answers.task);
	const uint64_t *words;
	uint64_t mark = ring_peek(&shard->answers.mpsc.ring, &words);

	return mark ? take_answers(shard, mark, words)
		    : inbox_rest(&shard->answers, &shard->core, false);
}

static enum task_state answer_task_run(struct task *task)
{
	struct answer_task *posted = container_of(task, struct answer_task, task);

	deliver(shard_current(), posted->ask_id, &posted->answer);
	if (posted->parcel)
		parcel_free(posted->parcel);
	parcel_deallocate(posted);
	return TASK_DONE;
}

OUT_OF_LINE static int post_as_task(struct shard *shard, uint64_t ask_id, struct answer answer)
{
	struct answer_task *posted = parcel_allocate(
		sizeof(*posted) + (answer.parcel && *answer.parcel ? 0 : answer.size));

	if (!posted)
		return -ENOMEM;
	*posted = (struct answer_task){ .task.run = answer_task_run,
					.ask_id = ask_id,
					.answer = answer,
					.parcel = answer_keep(&answer) };
	if (posted->parcel) {
		posted->answer.parcel = &posted->parcel;
	} else {
		copy_bytes(posted->bytes, answer.data, answer.size);
		posted->answer.data = posted->bytes;
	}
	core_post(&shard->core, &posted->task);
	return 0;
}

/* False if it found no room; without `persists`, at the first attempt. */
HOT_INLINE bool post_inline(struct shard *shard, uint64_t ask_id, const struct answer *answer,
			    bool persists)
{
	struct mpsc *mpsc = &shard->answers.mpsc;
	const uint32_t size = ANSWER_HEAD + pad8(answer->size);
	struct record record;

	if (unlikely(answer->size > RECORD_BYTES_MAX - ANSWER_HEAD))
		return false;
	enum claim_result claim =
		persists ? mpsc_claim(mpsc, SHARD_GENERATION, size, CACHE_LINE, &record)
			 : mpsc_try_claim(mpsc, SHARD_GENERATION, size, CACHE_LINE, &record);

	if (unlikely(claim >= CLAIM_FULL))
		return false;
	record.words[1] = ask_id;
	record.words[2] = (uint32_t)answer->code;
	copy_bytes(record.words + 3, answer->data, answer->size);
	inbox_publish(&shard->answers, &shard->core, claim, record,
		      mark_make((uint32_t)-answer->status, answer->size,
				answer->may_have_run ? ANSWER_MAY_HAVE_RUN : 0));
	return true;
}

int answer_post(struct dispatcher *dispatcher, uint64_t ask_id, const struct answer *answer)
{
	if (ask_id & ASK_IS_FUTURE) {
		future_answer(dispatcher, ask_id, answer);
		return 0;
	}
	struct shard *shard = dispatcher->shards[ask_id_core(ask_id)];

	return post_inline(shard, ask_id, answer, true) ? 0 : post_as_task(shard, ask_id, *answer);
}

OUT_OF_LINE static int fail_instead(struct dispatcher *dispatcher, uint64_t ask_id, size_t size,
				    int status)
{
	struct answer failure = { .status = status, .may_have_run = true };
	struct rpost_error text;

	if (status == -EMSGSIZE)
		failure = answer_too_large(size, dispatcher->options.message_max, &text);
	answer_post(dispatcher, ask_id, &failure);
	return status;
}

int answer_post_checked(struct dispatcher *dispatcher, uint64_t ask_id, const struct answer *answer)
{
	int status = unlikely(answer->size > dispatcher->options.message_max) && answer->status == 0
			     ? -EMSGSIZE
			     : answer_post(dispatcher, ask_id, answer);

	return likely(status == 0) ? 0 : fail_instead(dispatcher, ask_id, answer->size, status);
}

OUT_OF_LINE static int post_any_reply(struct dispatcher *dispatcher, uint64_t ask_id,
				      const void *data, size_t size)
{
	return answer_post_checked(dispatcher, ask_id,
				   &(struct answer){ .data = data, .size = size });
}

int answer_post_reply(struct dispatcher *dispatcher, uint64_t ask_id, const void *data, size_t size)
{
	if (likely(!(ask_id & ASK_IS_FUTURE) && size_is_small(size) &&
		   size <= dispatcher->options.message_max &&
		   post_inline(dispatcher->shards[ask_id_core(ask_id)], ask_id,
			       &(struct answer){ .data = data, .size = size }, false)))
		return 0;
	return post_any_reply(dispatcher, ask_id, data, size);
}

void letter_fail(struct shard *shard, const struct letter *letter, const struct answer *failure)
{
	if (!letter->message.is_ask || letter->is_settled)
		return;
	if (letter->inflow)
		replies_answer(letter->inflow->route, letter->ask_id, failure);
	else
		answer_post(shard->dispatcher, letter->ask_id, failure);
}

void letter_report_dead(struct shard *shard, struct rpost_ref recipient,
			const struct letter *letter, int reason)
{
	const struct rpost_node_options *options = &shard->dispatcher->options;
	struct letter settled = *letter;

	count_dead_letter(shard, recipient, reason);
	if (!options->on_dead_letter)
		return;
	struct rpost_endpoint *outer = endpoint_enter(NULL);
	uint64_t resumed = lap_enter_hook(shard, outer ? outer->id : 0);

	settled.is_settled = true;
	options->on_dead_letter(options->context,
				&(struct rpost_dead_letter){ &settled.message, recipient, reason });
	lap_leave_hook(shard, resumed);
	endpoint_enter(outer);
}

void letter_bury_as(struct shard *shard, struct rpost_ref recipient, const struct letter *letter,
		    const struct answer *failure)
{
	if (letter->kind == LETTER_MESSAGE)
		letter_report_dead(shard, recipient, letter, failure->status);
	letter_fail(shard, letter, failure);
	if (letter->inflow)
		inflow_consume(letter->inflow, letter->message.size);
}
