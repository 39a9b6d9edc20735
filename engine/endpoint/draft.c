#include "draft.h"

#include "channel.h"
#include "remote/outbox.h"

enum place {
	PLACE_NONE,
	PLACE_INBOX,
	PLACE_INBOX_FIRST, /* and the reader is to be scheduled */
	PLACE_CHANNEL,
	PLACE_STREAM,
};

/* The private words of a struct rpost_draft. */
struct __attribute__((may_alias)) state {
	void *owner; /* the mailbox, channel or shard */
	uint64_t *words;
	uint64_t mark; /* without the size. In a stream, the type and the draft's number */
	size_t room;
	uint32_t stride;
	enum place place;
};

static_assert(sizeof(struct state) <= sizeof(((struct rpost_draft *)0)->words), "it must fit");

static struct state *state_of(struct rpost_draft *draft)
{
	return (struct state *)draft->words;
}

static struct parcel *parcel_of(const struct state *state)
{
	struct parcel *parcel;

	memcpy((void *)&parcel, &state->words[1], 8);
	return parcel;
}

/* Writes all of a record but the bytes and the mark. */
static void begin(struct rpost_draft *draft, struct state state, struct letter letter,
		  struct parcel *parcel, struct ring *ring)
{
	state.room = letter.message.size;
	letter.message.size = 0;
	state.mark = parcel ? parcel_write(parcel, ring, state.words)
			    : letter_write(&letter, state.words);
	draft->data = parcel ? parcel_bytes(parcel) : state.words + letter_record_size(&letter) / 8;
	*state_of(draft) = state;
}

int draft_open(struct rpost_ref to, const struct letter *letter, struct rpost_draft *draft)
{
	struct mailbox *mailbox = to.mailbox;
	struct parcel *parcel = NULL;
	struct record record;

	if (letter->message.size > load_relaxed(&mailbox->inline_max)) {
		int status = mailbox_check_parcel(mailbox, to.id, letter->message.size);

		if (status < 0)
			return status;
		if (!(parcel = parcel_new(letter)))
			return -ENOMEM;
	}
	enum claim_result claim =
		mpsc_claim(&mailbox->inbox.mpsc, id_generation(to.id),
			   parcel ? PARCEL_RECORD_BYTES : letter_record_size(letter), 8, &record);

	if (claim >= CLAIM_FULL) {
		if (parcel)
			parcel_free(parcel);
		return claim == CLAIM_FULL ? -EAGAIN : mailbox_refusal(mailbox, to.id);
	}
	begin(draft,
	      (struct state){ .owner = mailbox,
			      .words = record.words,
			      .stride = record.stride,
			      .place = claim == CLAIM_TAKEN ? PLACE_INBOX : PLACE_INBOX_FIRST },
	      *letter, parcel, &mailbox->inbox.mpsc.ring);
	return 0;
}

int draft_open_in_channel(struct rpost_channel *channel, const struct letter *letter,
			  struct rpost_draft *draft)
{
	bool is_large = letter->message.size > channel->inline_max;
	struct parcel *parcel = is_large ? parcel_new(letter) : NULL;
	struct record record;

	if (is_large && !parcel)
		return -ENOMEM;
	if (!spsc_claim(&channel->spsc,
			is_large ? PARCEL_RECORD_BYTES : 8 + pad8(letter->message.size), &record)) {
		if (parcel)
			parcel_free(parcel);
		return -EAGAIN;
	}
	/* A channel's records name no sender. */
	begin(draft,
	      (struct state){ .owner = channel,
			      .words = record.words,
			      .stride = record.stride,
			      .place = PLACE_CHANNEL },
	      (struct letter){ .message = letter->message }, parcel, &channel->spsc.ring);
	return 0;
}

/* The stream takes nothing else meanwhile. Other writers find it full, which they all can bear. */
bool draft_try_direct(struct rpost_ref to, const struct letter *letter, struct rpost_draft *draft)
{
	struct mailbox *mailbox = to.mailbox;
	struct network *network = &shard_current()->network;

	if (network->drafting || !outbox_may_pass(mailbox, to.id, letter))
		return false;
	struct route *route = mailbox->outbox->route;
	uint64_t *words = stream_reserve(&route->link.stream, 8 + pad8(letter->message.size));

	if (!words)
		return false;
	stream_hold(&route->link.stream, true);
	route_mark_dirty(route);
	network->drafting = mailbox->outbox;
	draft->data = words + 1;
	*state_of(draft) =
		(struct state){ .owner = shard_current(),
				.words = words,
				.mark = (uint64_t)letter->message.type << 32 | ++network->drafts,
				.room = letter->message.size,
				.place = PLACE_STREAM };
	return true;
}

void draft_abandon(struct shard *shard)
{
	stream_hold(&shard->network.drafting->route->link.stream, false);
	shard->network.drafting = NULL;
}

static int end_in_stream(const struct state *state, size_t size, bool is_sent)
{
	struct shard *shard = state->owner;

	if (&shard->core != core_current || !shard->network.drafting ||
	    shard->network.drafts != (uint32_t)state->mark)
		return -EINVAL;
	struct outbox *outbox = shard->network.drafting;

	draft_abandon(shard);
	if (!is_sent)
		return 0;
	state->words[0] = frame_head(&(struct frame){
		.kind = FRAME_TELL, .argument = mark_tag(state->mark), .size = (uint32_t)size });
	memset((uint8_t *)(state->words + 1) + size, 0, pad8(size) - size);
	outbox->spent += message_cost(size);
	route_commit(outbox->route, 8 + pad8(size));
	return 0;
}

/* The ring was charged for all that was reserved. */
static void trim_parcel(const struct state *state, size_t size)
{
	struct ring *ring = state->place == PLACE_CHANNEL
				    ? &((struct rpost_channel *)state->owner)->spsc.ring
				    : &((struct mailbox *)state->owner)->inbox.mpsc.ring;

	parcel_of(state)->letter.message.size = size;
	atomic_fetch_sub(&ring->attached_bytes, state->room - size);
}

static int end(struct rpost_draft *draft, size_t size, bool is_sent)
{
	const struct state state = *state_of(draft);
	const struct record record = { state.words, state.stride };

	if (state.place == PLACE_NONE || size > state.room)
		return -EINVAL;
	draft->data = NULL;
	state_of(draft)->place = PLACE_NONE;
	if (state.place == PLACE_STREAM)
		return end_in_stream(&state, size, is_sent);
	if (unlikely(state.mark & RECORD_PARCEL))
		trim_parcel(&state, size);
	uint64_t mark = state.mark | (is_sent ? 0 : RECORD_VOID) |
			(state.mark & RECORD_PARCEL ? 0 : mark_make(0, size, 0));

	if (state.place == PLACE_CHANNEL)
		return channel_publish(state.owner, record, mark);
	struct mailbox *mailbox = state.owner;

	inbox_publish(&mailbox->inbox, &mailbox->shard->core,
		      state.place == PLACE_INBOX ? CLAIM_TAKEN : CLAIM_TAKEN_FIRST, record, mark);
	return 0;
}

int rpost_draft_commit(struct rpost_draft *draft, size_t size)
{
	return end(draft, size, true);
}

void rpost_draft_discard(struct rpost_draft *draft)
{
	end(draft, 0, false);
}
