/* The model's messages: how they are sent, what handlers do with them, and how they must end. */
#include "records.h"

#define SIZE_LIMIT 3000

struct payload {
	size_t size;
	_Alignas(8) char data[SIZE_LIMIT];
};

static uint32_t type_of(const struct letter *letter)
{
	return (uint32_t)(letter - letter->model->letters);
}

static size_t size_of(const struct letter *letter)
{
	uint64_t random = scramble(letter->model->host.seed + type_of(letter));

	return (random >> 8) % (random % 8 ? 64 : SIZE_LIMIT);
}

static void write_payload(const struct letter *letter, struct payload *payload)
{
	payload->size = size_of(letter);
	payload_fill(payload->data, payload->size, type_of(letter));
}

static bool is_intact(const struct letter *letter, const void *data, size_t size)
{
	return size == size_of(letter) && payload_intact(data, size, type_of(letter));
}

static struct letter *letter_of(struct model *model, const struct rpost_message *message)
{
	EXPECT(model, model, message->type < LETTERS_MAX);
	struct letter *letter = &model->letters[message->type];

	EXPECT(model, letter, is_intact(letter, message->data, message->size));
	return letter;
}

static void note_end(struct letter *letter, const struct rpost_result *result)
{
	EXPECT(letter->model, letter, RAISE(letter->ends) == 0);
	EXPECT(letter->model, letter,
	       result->status != 0 || is_intact(letter, result->data, result->size));
	POKE(letter->status, result->status);
	POKE(letter->may_have_run, result->may_have_run);
}

static void on_result(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	struct letter *letter = context;
	struct member *member = member_enter(self);

	EXPECT(member->model, letter, letter->asker == member);
	saw(SAW_ENDED_IN_CALLBACK);
	note_end(letter, result);
	member_leave(member);
}

static void note_crossing(struct letter *letter, uint32_t from, const struct member *to)
{
	if (from != to->node)
		atomic_fetch_or_explicit(&letter->crossed_from, 1U << from, memory_order_relaxed);
}

static void note_refusal(struct letter *letter, int status)
{
	saw_if(status == -EAGAIN, SAW_REFUSED_FULL);
	saw_if(status == -ENOENT, SAW_REFUSED_CLOSED);
	saw_if(status == -ENXIO, SAW_REFUSED_UNSTARTED);
	saw_if(status == -ESHUTDOWN, SAW_REFUSED_SHUTDOWN);
	EXPECT(letter->model, letter,
	       status == -EAGAIN || status == -ENOENT || status == -ENXIO || status == -ESHUTDOWN ||
		       status == -ECONNRESET || status == -ENOBUFS || status == -ETIMEDOUT);
}

static void choose_ending(struct letter *letter, struct member *sender,
			  struct rpost_envelope *envelope)
{
	struct model *model = letter->model;

	envelope->wait = sender && sender->options.threads > 0 && draw(model, 4) == 0;
	envelope->timeout_ns =
		envelope->wait || draw(model, 3) == 0 ? draw_duration(model) : RPOST_FOREVER;
	if (sender && !envelope->wait) {
		letter->asker = sender;
		envelope->on_result = on_result;
		envelope->context = letter;
	} else {
		envelope->future = &letter->future;
	}
}

static bool take(atomic_int *slot)
{
	int full = SLOT_FULL;

	return PEEK(*slot) == SLOT_FULL && atomic_compare_exchange_strong(slot, &full, SLOT_TAKEN);
}

/* A tell may go through the member's channel instead, from whichever node has that. */
static int post(struct letter *letter, const struct rpost_envelope *envelope, uint32_t from,
		struct member *to)
{
	if (letter->is_ask || draw(letter->model, 2) || !take(&to->channel_slot)) {
		note_crossing(letter, from, to);
		return rpost_send(envelope);
	}
	note_crossing(letter, to->channel_node, to);
	int status =
		rpost_channel_tell(to->channel, envelope->type, envelope->data, envelope->size);

	saw_if(status == 0, SAW_CHANNEL);
	to->channel_slot = SLOT_FULL;
	return status;
}

void letter_send(struct model *model, struct rpost_endpoint *sender, struct member *to, bool is_ask)
{
	struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;
	struct member *member = sender ? rpost_state(sender) : NULL;
	uint32_t from = member ? member->node : draw(model, MODEL_NODES);
	uint32_t type = RAISE(model->letter_count);
	struct payload payload;

	if (type >= LETTERS_MAX)
		return;
	struct letter *letter = &model->letters[type];

	letter->is_ask = is_ask;
	write_payload(letter, &payload);
	envelope.to = to->refs[from];
	envelope.type = type;
	envelope.data = payload.data;
	envelope.size = payload.size;
	envelope.ttl_ns = draw(model, 16) ? 0 : draw_duration(model);
	if (is_ask)
		choose_ending(letter, member, &envelope);
	int status = post(letter, &envelope, from, to);

	letter->is_accepted = envelope.wait ? letter->future != NULL : status == 0;
	if (!letter->is_accepted)
		note_refusal(letter, status);
	else if (envelope.future)
		letter->future_slot = SLOT_FULL;
	saw_if(envelope.wait && letter->is_accepted, SAW_BLOCKING_ASK);
	letter->is_sent = true;
}

static bool hold(struct member *member, const struct rpost_message *message)
{
	struct model *model = member->model;

	if (rpost_hold(message, draw(model, 2) ? draw_duration(model) : RPOST_FOREVER) != 0)
		return false;
	saw(SAW_HOLD);
	member->needs_resume = true;
	return true;
}

static bool forward(struct member *member, struct letter *letter,
		    const struct rpost_message *message)
{
	const struct member *next = pick_member(member->model);

	if (!next || rpost_forward(message, next->refs[member->node]) != 0)
		return false;
	saw(SAW_FORWARD);
	note_crossing(letter, member->node, next);
	return true;
}

static void answer(struct letter *letter, const struct rpost_message *message)
{
	struct model *model = letter->model;

	if (whim(model, 6) && rpost_keep(message, &letter->token) == 0)
		letter->token_slot = SLOT_FULL;
	else if (whim(model, 12))
		EXPECT(model, letter, rpost_fail(message, 1, "no") == 0);
	else if (!whim(model, 12))
		EXPECT(model, letter, rpost_reply(message, message->data, message->size) == 0);
}

/* A message that is held or forwarded is not handled yet. */
int letter_handle(struct member *member, const struct rpost_message *message)
{
	struct model *model = member->model;
	struct letter *letter = letter_of(model, message);

	EXPECT(model, letter, PEEK(letter->handled) + PEEK(letter->dead) == 0);
	if ((whim(model, 20) && hold(member, message)) ||
	    (whim(model, 12) && forward(member, letter, message)))
		return 0;
	RAISE(letter->handled);
	if (message->is_ask && !whim(model, 20))
		answer(letter, message);
	return whim(model, 12) ? -EIO : 0;
}

void letter_on_dead(void *place, const struct rpost_dead_letter *dead)
{
	struct model *model = ((struct place *)place)->model;
	struct letter *letter = letter_of(model, dead->message);

	EXPECT(model, letter, dead->reason < 0);
	EXPECT(model, letter, PEEK(letter->handled) + RAISE(letter->dead) == 0);
}

void letter_use_token(struct letter *letter)
{
	struct payload payload;

	if (!take(&letter->token_slot))
		return;
	write_payload(letter, &payload);
	saw_if(rpost_token_reply(letter->token, payload.data, payload.size) == 0, SAW_TOKEN_USED);
	EXPECT(letter->model, letter, rpost_token_fail(letter->token, 1, "again") != 0);
}

void letter_poll(struct letter *letter, bool cancels)
{
	if (!take(&letter->future_slot))
		return;
	if (cancels)
		(void)rpost_future_cancel(letter->future);
	const struct rpost_result *result = rpost_future_poll(letter->future);

	EXPECT(letter->model, letter, result || !cancels);
	if (!result) {
		letter->future_slot = SLOT_FULL;
		return;
	}
	saw(SAW_ENDED_IN_FUTURE);
	note_end(letter, result);
	rpost_future_release(letter->future);
}

static bool is_accounted_for(const struct letter *letter, unsigned int excused)
{
	return PEEK(letter->handled) + PEEK(letter->dead) > 0 ||
	       (PEEK(letter->crossed_from) & excused);
}

bool letter_is_settled(const struct letter *letter, unsigned int excused)
{
	if (!letter->is_sent || !letter->is_accepted)
		return letter->is_sent;
	return is_accounted_for(letter, excused) && PEEK(letter->ends) == letter->is_ask;
}

static void check_ending(struct letter *letter)
{
	static const struct {
		int status;
		enum sighting sighting;
	} endings[] = { { 0, SAW_REPLIED },
			{ -EREMOTEIO, SAW_FAILED },
			{ -ENOMSG, SAW_UNANSWERED },
			{ -ETIMEDOUT, SAW_TIMED_OUT },
			{ -ECANCELED, SAW_CANCELLED },
			{ -ENOENT, SAW_NO_ENDPOINT },
			{ -ENXIO, SAW_NOT_STARTED },
			{ -ECONNRESET, SAW_ASK_LOST_PEER },
			{ -ESHUTDOWN, SAW_SHUTDOWN } };
	int status = PEEK(letter->status);
	bool has_run = PEEK(letter->handled) > 0;
	bool denies_running = status != 0 && !PEEK(letter->may_have_run);
	size_t at = 0;

	while (at < COUNT_OF(endings) - 1 && endings[at].status != status)
		at++;
	EXPECT(letter->model, letter, endings[at].status == status);
	EXPECT(letter->model, letter, !(denies_running && has_run));
	EXPECT(letter->model, letter,
	       has_run || (status != 0 && status != -EREMOTEIO && status != -ENOMSG));
	saw(endings[at].sighting);
	saw_if(denies_running, SAW_NEVER_RAN);
}

void letter_audit(struct letter *letter, unsigned int excused)
{
	unsigned int fates = PEEK(letter->handled) + PEEK(letter->dead);
	bool crossed = PEEK(letter->crossed_from);

	EXPECT(letter->model, letter, fates <= letter->is_accepted);
	EXPECT(letter->model, letter,
	       PEEK(letter->ends) == (letter->is_accepted && letter->is_ask));
	if (!letter->is_accepted)
		return;
	EXPECT(letter->model, letter, is_accounted_for(letter, excused));
	saw_if(PEEK(letter->handled), crossed ? SAW_HANDLED_REMOTELY : SAW_HANDLED_LOCALLY);
	saw_if(PEEK(letter->dead), crossed ? SAW_DEAD_REMOTELY : SAW_DEAD_LOCALLY);
	saw_if(fates == 0, SAW_LOST_WITH_PEER);
	if (letter->is_ask)
		check_ending(letter);
}
