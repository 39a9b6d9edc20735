/* Ten threads send while the endpoint is closed or aborted and spawned again under the same name.
 * For each life, handled + refused + dead letters = sent, and no message reaches another life. */
#include <inttypes.h>

#include "stress.h"

#define THREADS 10
#define LIVES_MAX 100000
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
static atomic_uint current;
static atomic_bool stopping;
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

static void send_all(uint32_t index)
{
	struct note note = { .thread = index };

	while (!stopping) {
		uint32_t number = current;
		uint32_t stale = number - 1 - (uint32_t)(note.place % 4);

		if (stale < number)
			REQUIRE_EQ(rpost_tell(lives[stale].ref, stale, &note, 16), -ENOENT);
		send_to_life(number, &note);
		AWAIT(current != number || stopping);
	}
}

static void begin_life(struct rpost_node *node, uint32_t number)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	int status;

	options.state = &lives[number];
	options.on_start = on_start;
	options.on_message = on_message;
	options.on_stop = on_stop;
	options.inbox_bytes = number % 8 == 0 ? 65536 : 1024;
	options.core = 1 + number / 2 % last_core();
	AWAIT((status = rpost_spawn(node, "phoenix", &options, &lives[number].ref, NULL)) !=
	      -EEXIST);
	REQUIRE_OK(status);
	current = number;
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
	struct rpost_node_options options = stress_options();
	uint64_t started_ns = now_ns();
	uint32_t count = 0;
	struct crew crew;

	options.on_dead_letter = on_dead_letter;
	struct rpost_node *node = stress_open(&options);

	do {
		begin_life(node, count);
		if (count == 0)
			crew_start(&crew, THREADS, send_all);
		nap(scramble(count) % RPOST_MICROSECONDS(500));
		REQUIRE_OK(count % 2 ? rpost_abort(lives[count].ref)
				     : rpost_stop(lives[count].ref));
	} while (++count < LIVES_MAX &&
		 stress_continues(started_ns, DURATION,
				  tally_read(&all_dead) > 0 && tally_read(&all_stale) > 0));
	stopping = true;
	crew_join(&crew);
	REQUIRE_OK(rpost_node_close(node));
	for (uint32_t i = 0; i < count; i++)
		check_life(&lives[i]);
	printf("%u lives, %" PRIu64 " dead letters, %" PRIu64 " sends to an ended life\n", count,
	       tally_read(&all_dead), tally_read(&all_stale));
	return 0;
}
