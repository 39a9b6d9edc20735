/* What became of each message and ask, and the promises about that. */
#include "sim/random.h"
#include "state.h"

#define OFFSETS 4093

const uint8_t *bytes_of(const struct message *message)
{
	static uint64_t words[(MESSAGE_BYTES_MAX + 2 * OFFSETS) / 8];
	struct sim_random random = { 1 };

	for (size_t i = words[0] ? count_of(words) : 0; i < count_of(words); i++)
		words[i] = sim_random_next(&random);
	return (const uint8_t *)words + (message - storm.messages) % OFFSETS;
}

const uint8_t *reply_of(const struct message *message)
{
	return bytes_of(message) + 1;
}

static bool is_same(const void *data, size_t size, const uint8_t *expected, size_t expected_size)
{
	return size == expected_size && (uintptr_t)data % 8 == 0 &&
	       memcmp(data, expected, size) == 0;
}

/* NULL if nothing can be said of it. */
struct message *ledger_identify(const struct rpost_message *arrived)
{
	struct message *message =
		arrived->type < storm.message_count ? &storm.messages[arrived->type] : NULL;

	note(arrived->type, arrived->size);
	if (storm.is_damaged)
		return message;
	check(message && message->errand != FLUSH, "only what was accepted arrives");
	if (!message)
		return NULL;
	check(is_same(arrived->data, arrived->size, bytes_of(message), message->size) &&
		      arrived->is_ask == (message->errand == ASK),
	      "a message arrives unchanged and aligned");
	check(rpost_sender_node_id(arrived) == message->stream->life->id,
	      "a message names the node that sent it");
	check(!message->is_handled, "a message that was handled does not come again");
	check(!message->is_buried, "a dead letter does not come again");
	return message;
}

static void note_arrival(struct message *message)
{
	for (; message && !message->has_arrived; message = message->previous)
		message->has_arrived = true;
}

void ledger_note_handled(struct message *message, const struct sink *sink)
{
	struct stream *stream = message->stream;
	const struct message *last = stream->last_handled;

	message->is_handled = true;
	message->sink_generation = sink->generation;
	storm.totals->handled++;
	storm.totals->bytes += message->size;
	if (storm.is_damaged)
		return;
	check(!message->never_ran, "an ask that was said never to have run does not run");
	check(!message->ttl_ns || now() <= message->sent_ns + message->ttl_ns,
	      "a message that has expired does not run");
	if (message->is_proof && stream->wants_channel)
		return;
	check(!last || last < message, "one sender's messages are handled in order");
	check(stream->is_by_name || stream->is_relayed ||
		      (message->recipient == sink->life &&
		       (!last || last->leg != message->leg ||
			last->sink_generation == sink->generation)),
	      "a ref never reaches a successor");
	stream->last_handled = message;
	note_arrival(message);
}

void ledger_note_dead_letter(void *context, const struct rpost_dead_letter *letter)
{
	struct message *message = ledger_identify(letter->message);

	(void)context;
	check(storm.climate != MILD, "under mild faults there are no dead letters");
	check(letter->reason < 0, "a dead letter has a reason");
	storm.totals->dead_letters++;
	if (message)
		message->is_buried = true;
}

void ledger_note_lost_peer(struct life *life, const struct rpost_identity *peer, const char *cause)
{
	note(peer->id, strlen(cause));
	check(storm.climate != MILD || storm.is_closing, "under mild faults no peer is lost");
	for (uint32_t i = 0; i < storm.life_count; i++)
		if (storm.lives[i].id == peer->id)
			life->lost_at_ns[i] = now();
}

static bool is_failure_true(const struct message *message, const struct rpost_result *result)
{
	struct storm_totals *totals = storm.totals;
	bool is_harsh = storm.climate != MILD;

	switch (result->status) {
	case -EREMOTEIO:
		totals->failed++;
		return message->response == RESPONSE_FAIL && result->code == FAILURE_CODE &&
		       strcmp(result->text, FAILURE_TEXT) == 0;
	case -ENOMSG:
		totals->unanswered++;
		return message->response == RESPONSE_IGNORE;
	case -ETIMEDOUT:
		totals->timed_out++;
		return now() - message->sent_ns >= message->timeout_ns ||
		       (message->is_buried && (message->ttl_ns || message->was_held));
	case -ECANCELED:
		totals->cancelled++;
		return is_harsh && (message->future || message->stream->life->is_closing);
	case -ENOENT:
		totals->no_endpoint++;
		return is_harsh;
	case -ECONNRESET:
		totals->peer_lost++;
		return is_harsh;
	case -ESHUTDOWN:
		totals->shut_down++;
		return is_harsh;
	default:
		return false;
	}
}

static void check_result(struct message *message, const struct rpost_result *result)
{
	if (result->status < 0) {
		check(is_failure_true(message, result), "an ask fails only for a true reason");
		message->never_ran = !result->may_have_run && message->errand == ASK;
		storm.totals->never_ran += message->never_ran;
		check(!message->never_ran || !message->is_handled,
		      "an ask that ran is not said never to have");
	} else if (message->errand == FLUSH) {
		storm.totals->flushes++;
		note_arrival(message);
	} else {
		storm.totals->replied++;
		check(message->response == RESPONSE_REPLY &&
			      is_same(result->data, result->size, reply_of(message),
				      message->reply_size),
		      "a reply is the one that the handler gave");
	}
}

void ledger_note_result(struct message *message, const struct rpost_result *result)
{
	note((uint64_t)(message - storm.messages), (uint64_t)result->status);
	check(!message->has_ended, "an ask ends only once");
	message->has_ended = true;
	if (!message->is_unchecked)
		check_result(message, result);
	if (message->is_proof)
		stream_end_proof(message->stream, result->status == 0);
}

static bool is_accounted_for(const struct message *message)
{
	return message->errand == FLUSH || message->is_unchecked || message->is_handled ||
	       message->is_buried;
}

/* Whether `life` was told that what it sent might be lost, or is past telling. Without a
 * `recipient` it sent by name, and so to any life of the host. */
static bool was_warned(const struct life *life, const struct host *host,
		       const struct life *recipient, uint64_t since_ns)
{
	for (uint32_t i = 0; i < storm.life_count; i++)
		if ((recipient ? &storm.lives[i] == recipient : storm.lives[i].host == host) &&
		    life->lost_at_ns[i] > since_ns)
			return true;
	return life->may_have_dropped && life->host != host;
}

static bool may_be_lost(const struct message *message)
{
	const struct stream *stream = message->stream;

	if (message->relay)
		return was_warned(message->relay, stream->target->onward, NULL, 0);
	return !message->has_arrived &&
	       was_warned(stream->life, stream->target,
			  stream->is_by_name ? NULL : message->recipient, message->leg_start_ns);
}

static const char *awaited_of(const struct message *message)
{
	if (message->errand != TELL && !message->has_ended)
		return "every ask ends";
	if (!is_accounted_for(message) && !may_be_lost(message))
		return "a message is handled, is a dead letter, or is lost with a peer that is "
		       "reported";
	return NULL;
}

const char *ledger_awaited(void)
{
	for (; storm.settled_count < storm.message_count; storm.settled_count++) {
		const char *promise = awaited_of(&storm.messages[storm.settled_count]);

		if (promise)
			return promise;
	}
	return NULL;
}

/* Again from the start, since a later arrival can show that a message was not lost after all. */
void ledger_audit(void)
{
	storm.settled_count = 0;
	const char *promise = ledger_awaited();

	check(!promise, promise);
	for (uint32_t i = 0; i < storm.message_count; i++)
		storm.totals->lost_with_peer += !is_accounted_for(&storm.messages[i]);
}
