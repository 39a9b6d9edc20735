/* Ten threads send while the endpoint is closed or aborted and spawned again under the same name.
 * For each life, handled + refused + dead letters = sent, and no message reaches another life. */
#include <inttypes.h>

#include "phoenix.h"

#define THREADS 10
#define DURATION RPOST_SECONDS(2)

struct life {
	struct rpost_ref ref;
	uint64_t last_places[THREADS];
	unsigned int starts;
	atomic_uint stops;
	struct tally sent, refused, handled, dead;
};

/* A message's type is the life that it was sent to. */
struct note {
	uint64_t thread;
	uint64_t place;
	char padding[400];
};

static struct life lives[LIVES_MAX];
static struct tally all_dead, all_stale;

static int on_start(struct rpost_endpoint *self)
{
	((struct life *)rpost_state(self))->starts++;
	return 0;
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct life *life = rpost_state(self);
	const struct note *note = message->data;

	REQUIRE_EQ(message->type, life - lives);
	REQUIRE_EQ(life->starts, 1);
	REQUIRE_EQ(life->stops, 0);
	REQUIRE(note->place > life->last_places[note->thread]);
	life->last_places[note->thread] = note->place;
	tally_add(&life->handled, 1);
	return echo(self, message);
}

static int on_stop(struct rpost_endpoint *self)
{
	((struct life *)rpost_state(self))->stops++;
	return 0;
}

static void on_dead_letter(void *context, const struct rpost_dead_letter *letter)
{
	(void)context;
	REQUIRE_EQ(letter->reason, -ENOENT);
	tally_add(&lives[letter->message->type].dead, 1);
	tally_add(&all_dead, 1);
}

static void count_send(struct life *life, int status)
{
	REQUIRE(status == 0 || status == -EAGAIN || status == -ENOENT);
	tally_add(&life->sent, 1);
	tally_add(&life->refused, status != 0);
	tally_add(&all_stale, status == -ENOENT);
}

/* Returns 0 if the ask was accepted. */
static int ask(struct rpost_ref to, uint32_t type, const struct note *note, size_t size)
{
	struct rpost_future *future;
	int status = rpost_ask_wait(to, type, note, size, 0, &future);

	if (!future)
		return status;
	REQUIRE(status == 0 || (status == -ENOENT && !rpost_future_poll(future)->may_have_run));
	rpost_future_release(future);
	return 0;
}

/* Each thread keeps to one way of sending, and stays with a life until it is told that it ended. */
static void send_to_life(uint32_t number, struct note *note)
{
	struct life *life = &lives[number];
	struct rpost_channel *channel = NULL;
	int status = note->thread < 3 ? rpost_channel_open(life->ref, 1024, &channel) : 0;

	REQUIRE(status == 0 || status == -ENOENT);
	while (status != -ENOENT) {
		size_t size = 16 + scramble(++note->place) % sizeof(note->padding);

		if (channel)
			status = rpost_channel_tell_wait(channel, number, note, size, 0);
		else if (note->thread < 5)
			status = ask(life->ref, number, note, size);
		else if (note->thread < 8)
			status = rpost_tell_wait(life->ref, number, note, size, 0);
		else if ((status = rpost_tell(life->ref, number, note, size)) == -EAGAIN)
			nap(RPOST_MICROSECONDS(10));
		count_send(life, status);
	}
	rpost_channel_close(channel);
}

static void send_to(uint32_t number, uint32_t thread)
{
	static _Thread_local struct note note;
	uint32_t stale = number - 1 - (uint32_t)(note.place % 4);

	note.thread = thread;
	if (stale < number)
		REQUIRE_EQ(rpost_tell(lives[stale].ref, stale, &note, 16), -ENOENT);
	send_to_life(number, &note);
}

static struct rpost_ref *prepare(uint32_t number, struct rpost_endpoint_options *options)
{
	options->state = &lives[number];
	options->on_start = on_start;
	options->on_message = on_message;
	options->on_stop = on_stop;
	return &lives[number].ref;
}

static int end(uint32_t number)
{
	return number % 2 ? rpost_abort(lives[number].ref) : rpost_stop(lives[number].ref);
}

static bool has_seen_all(void)
{
	return tally_read(&all_dead) > 0 && tally_read(&all_stale) > 0;
}

static void check_life(const struct life *life)
{
	REQUIRE_EQ(life->starts, 1);
	REQUIRE_EQ(life->stops, 1);
	REQUIRE_EQ(tally_read(&life->handled) + tally_read(&life->refused) +
			   tally_read(&life->dead),
		   tally_read(&life->sent));
}

int main(void)
{
	uint32_t count = phoenix_run(&(struct phoenix_plan){ DURATION, THREADS, on_dead_letter,
							     prepare, send_to, end, has_seen_all });

	for (uint32_t i = 0; i < count; i++)
		check_life(&lives[i]);
	printf("%u lives, %" PRIu64 " dead letters, %" PRIu64 " sends to an ended life\n", count,
	       tally_read(&all_dead), tally_read(&all_stale));
	return 0;
}
