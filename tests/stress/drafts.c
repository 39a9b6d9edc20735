/* Threads write drafts, batches and buffers while the endpoint is closed or aborted, life after
 * life. What was accepted is handled or a dead letter, whole and in order. If it was accepted
 * before a close was asked for, it is handled. */
#include <inttypes.h>

#include "phoenix.h"

#define DURATION RPOST_SECONDS(1)
#define BATCH 12
/* Some are too large for the small rings. */
#define BYTES_MAX 600
/* A message's type is its way, and its place in that. */
#define WAY_SHIFT 24

/* Each is a thread. */
enum way {
	DRAFTS,
	BATCHES,
	BUFFERS,
	CHANNEL_DRAFTS,
	CHANNEL_BATCHES,
	WAYS
};

struct life {
	struct rpost_ref ref;
	uint32_t next_places[WAYS];
	atomic_bool is_ending;
	struct tally accepted, accepted_in_time, handled;
};

struct sender {
	enum way way;
	uint32_t place;
	struct life *life;
	struct rpost_channel *channel;
};

static struct life lives[LIVES_MAX];
static struct tally dead, committed_late;

static size_t size_of(uint32_t type)
{
	return scramble(type) % (type % 8 ? 64 : BYTES_MAX);
}

static void check_bytes(const struct rpost_message *message)
{
	REQUIRE_EQ(message->size, size_of(message->type));
	REQUIRE(payload_intact(message->data, message->size, message->type));
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct life *life = rpost_state(self);

	check_bytes(message);
	REQUIRE_EQ(message->type & PLACE_MASK, life->next_places[message->type >> WAY_SHIFT]++);
	if (message->type % 3 == 0)
		rpost_buffer_free(rpost_buffer_take(message));
	tally_add(&life->handled, 1);
	return 0;
}

static void on_dead_letter(void *context, const struct rpost_dead_letter *letter)
{
	(void)context;
	check_bytes(letter->message);
	tally_add(&dead, 1);
}

static uint32_t type_of(const struct sender *sender, uint32_t ahead)
{
	return (uint32_t)sender->way << WAY_SHIFT | (sender->place + ahead);
}

/* A close that is asked for later has these ahead of it. */
static void count_accepted(struct sender *sender, uint32_t count)
{
	sender->place += count;
	tally_add(&sender->life->accepted, count);
	if (!sender->life->is_ending)
		tally_add(&sender->life->accepted_in_time, count);
}

/* One in five is discarded, and one in sixteen is left open for a while. */
static int write_draft(struct sender *sender, uint64_t luck)
{
	uint32_t type = type_of(sender, 0);
	size_t room = size_of(type) + luck % 24;
	struct rpost_draft draft;
	int status = sender->channel ? rpost_channel_reserve(sender->channel, type, room, &draft)
				     : rpost_reserve(sender->life->ref, type, room, &draft);

	if (status < 0)
		return status;
	memset(draft.data, 0xff, room);
	if (luck % 5 == 0) {
		rpost_draft_discard(&draft);
		return 0;
	}
	count_accepted(sender, 1);
	if (luck % 16 == 0)
		nap(RPOST_MICROSECONDS(100));
	payload_fill(draft.data, size_of(type), type);
	tally_add(&committed_late, sender->life->is_ending);
	REQUIRE_OK(rpost_draft_commit(&draft, size_of(type)));
	return 0;
}

static int tell_batch(struct sender *sender, uint64_t luck)
{
	uint64_t bytes[BATCH][BYTES_MAX / 8];
	struct rpost_batch_item items[BATCH];
	uint32_t count = 1 + (uint32_t)(luck % BATCH);

	for (uint32_t i = 0; i < count; i++) {
		uint32_t type = type_of(sender, i);

		items[i] = (struct rpost_batch_item){ bytes[i], size_of(type), type };
		payload_fill(bytes[i], items[i].size, type);
	}
	int accepted = sender->channel ? rpost_channel_tell_batch(sender->channel, items, count)
				       : rpost_tell_batch(sender->life->ref, items, count);

	if (accepted < 0)
		return accepted;
	count_accepted(sender, (uint32_t)accepted);
	return 0;
}

static int give_buffer(struct sender *sender)
{
	uint32_t type = type_of(sender, 0);
	void *buffer = rpost_buffer_new(size_of(type));

	payload_fill(buffer, size_of(type), type);
	int status = rpost_tell_buffer(sender->life->ref, type, buffer, size_of(type));

	if (status == 0)
		count_accepted(sender, 1);
	else
		rpost_buffer_free(buffer);
	return status;
}

static void send_to(uint32_t number, uint32_t thread)
{
	static _Thread_local uint64_t draws;
	enum way way = (enum way)thread;
	struct life *life = &lives[number];
	struct sender sender = { .way = way, .life = life };
	int status =
		way >= CHANNEL_DRAFTS ? rpost_channel_open(life->ref, 1024, &sender.channel) : 0;

	while (status == 0 || status == -EAGAIN) {
		uint64_t luck = scramble((uint64_t)thread << 40 | ++draws);

		if (status == -EAGAIN)
			nap(RPOST_MICROSECONDS(10));
		if (way == DRAFTS || way == CHANNEL_DRAFTS)
			status = write_draft(&sender, luck);
		else
			status = way == BUFFERS ? give_buffer(&sender) : tell_batch(&sender, luck);
	}
	REQUIRE_EQ(status, -ENOENT);
	rpost_channel_close(sender.channel);
}

static struct rpost_ref *prepare(uint32_t number, struct rpost_endpoint_options *options)
{
	options->state = &lives[number];
	options->on_message = on_message;
	return &lives[number].ref;
}

static bool is_aborted(uint32_t number)
{
	return number % 3 == 2;
}

static int end(uint32_t number)
{
	lives[number].is_ending = true;
	return is_aborted(number) ? rpost_abort(lives[number].ref) : rpost_stop(lives[number].ref);
}

static bool has_seen_all(void)
{
	return tally_read(&dead) > 0 && tally_read(&committed_late) > 0;
}

static void check_lives(uint32_t count)
{
	uint64_t unhandled = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint64_t handled = tally_read(&lives[i].handled);

		REQUIRE(is_aborted(i) || handled >= tally_read(&lives[i].accepted_in_time));
		REQUIRE(handled <= tally_read(&lives[i].accepted));
		unhandled += tally_read(&lives[i].accepted) - handled;
	}
	REQUIRE_EQ(unhandled, tally_read(&dead));
}

int main(void)
{
	uint32_t count = phoenix_run(&(struct phoenix_plan){ DURATION, WAYS, on_dead_letter,
							     prepare, send_to, end, has_seen_all });

	check_lives(count);
	printf("%u lives, %" PRIu64 " dead letters, %" PRIu64 " drafts committed during an end\n",
	       count, tally_read(&dead), tally_read(&committed_late));
	return 0;
}
