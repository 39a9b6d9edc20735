/* One send: its kind, size and terms, and for the plain thread its future. */
#include "state.h"

/* Where a message stops fitting one frame, and goes in pieces. */
#define FRAME_BODY_BYTES 8960U

static uint32_t choose_size(void)
{
	if (storm.size_max > FRAME_BODY_BYTES && one_in(50))
		return FRAME_BODY_BYTES - 16 + draw(32);
	if (storm.size_max > MIB)
		return one_in(200) ? draw(storm.size_max) : draw(2000);
	return one_in(2) ? draw(64) : (uint32_t)draw_skewed(storm.size_max + 1);
}

static struct life *life_by_id(uint64_t id)
{
	for (uint32_t i = storm.life_count; i-- > 0;)
		if (storm.lives[i].id == id)
			return &storm.lives[i];
	return NULL;
}

static struct message describe(struct stream *stream, bool is_proof)
{
	struct message message = { .stream = stream,
				   .previous = stream->is_by_name ? NULL : stream->last_sent,
				   .recipient = life_by_id(rpost_ref_node_id(stream->to)),
				   .leg = stream->leg,
				   .leg_start_ns = stream->leg_start_ns,
				   .sent_ns = now(),
				   .timeout_ns = RPOST_FOREVER,
				   .is_proof = is_proof,
				   .is_unchecked = storm.is_damaged };

	if (is_proof)
		message.errand = ASK;
	else if (one_in(16))
		message.errand = FLUSH;
	else
		message.errand = !stream->channel && one_in(2) ? ASK : TELL;
	if (message.errand != FLUSH && !is_proof) {
		message.size = choose_size();
		message.reply_size = choose_size();
	}
	if (is_wild() && (storm.is_damaged || one_in(3)))
		message.timeout_ns = 1 + draw_skewed(storm.duration_ns);
	if (is_wild() && !stream->channel && message.errand != FLUSH && one_in(12))
		message.ttl_ns = 1 + draw_skewed(storm.duration_ns);
	/* A channel is a sender of its own, with no order between it and the endpoint. */
	if (is_proof && stream->channel)
		message.previous = NULL;
	return message;
}

static bool is_overdue(const struct message *message, uint64_t slack_ns)
{
	return now() >= time_after(message->sent_ns + slack_ns, message->timeout_ns);
}

static void on_result(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	struct message *message = context;

	check(rpost_state(self) == message->stream && rpost_is_current(message->stream->self),
	      "an ask ends in its asker's context");
	check(!is_overdue(message, message->stream->life->paused_ns + MILLISECOND),
	      "an ask ends by its timeout");
	ledger_note_result(message, result);
}

static int post(struct stream *stream, struct message *message)
{
	struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;
	uint32_t type = (uint32_t)(message - storm.messages);
	const uint8_t *bytes = bytes_of(message);
	bool is_plain = !stream->self.mailbox;

	if (message->errand == FLUSH)
		return is_plain ? rpost_flush_future(stream->to, message->timeout_ns,
						     &message->future)
				: rpost_flush(stream->to, message->timeout_ns, on_result, message);
	if (message->errand == TELL && stream->channel)
		return rpost_channel_tell(stream->channel, type, bytes, message->size);
	if (message->errand == TELL && !message->ttl_ns)
		return rpost_tell(stream->to, type, bytes, message->size);
	if (!message->ttl_ns && !is_plain)
		return rpost_ask(stream->to, type, bytes, message->size, message->timeout_ns,
				 on_result, message);
	envelope.to = stream->to;
	envelope.type = type;
	envelope.data = bytes;
	envelope.size = message->size;
	envelope.ttl_ns = message->ttl_ns;
	envelope.timeout_ns = message->timeout_ns;
	if (message->errand == ASK) {
		envelope.future = is_plain ? &message->future : NULL;
		envelope.on_result = is_plain ? NULL : on_result;
		envelope.context = message;
	}
	return rpost_send(&envelope);
}

int send_next(struct stream *stream, bool is_proof)
{
	check(storm.message_count < MESSAGES_MAX, "the run's messages fit the ledger");
	if (storm.message_count == MESSAGES_MAX)
		return -EAGAIN;
	struct message *message = &storm.messages[storm.message_count++];

	*message = describe(stream, is_proof);
	int status = post(stream, message);

	if (status < 0) {
		check(!message->is_buried && !message->has_ended, "a refused send has no effect");
		storm.message_count--;
		return status;
	}
	stream->last_sent = message;
	if (message->future)
		storm.futures[storm.future_count++] = message;
	storm.totals->accepted += message->errand != FLUSH;
	storm.totals->asks += message->errand == ASK;
	storm.totals->through_channels += message->errand == TELL && stream->channel;
	storm.totals->by_name += stream->is_by_name;
	storm.totals->large += message->size > FRAME_BODY_BYTES;
	return 0;
}

static bool take_result(struct message *message)
{
	const struct rpost_result *result = rpost_future_poll(message->future);

	if (!result) {
		check(!is_overdue(message, 0), "a future ends at its timeout");
		return false;
	}
	ledger_note_result(message, result);
	rpost_future_release(message->future);
	return true;
}

void futures_tend(void)
{
	for (uint32_t i = storm.future_count; i-- > 0;) {
		if (is_wild() && one_in(100))
			rpost_future_cancel(storm.futures[i]->future);
		if (take_result(storm.futures[i]))
			storm.futures[i] = storm.futures[--storm.future_count];
	}
}

/* Those of a node that is about to be killed die with their thread. */
void futures_end(const struct life *life, bool must_have_results)
{
	for (uint32_t i = storm.future_count; i-- > 0;) {
		struct message *message = storm.futures[i];

		if (message->stream->life != life)
			continue;
		check(take_result(message) || !must_have_results,
		      "closing a node ends the asks that remain");
		message->has_ended = true;
		storm.futures[i] = storm.futures[--storm.future_count];
	}
}
