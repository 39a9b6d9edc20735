/* A node shuts down while threads tell, ask, flush, look up and spawn on it. Every call returns,
 * every endpoint that started stops, and each accepted message is handled or is a dead letter. */
#include <inttypes.h>

#include "stress.h"

#define DURATION RPOST_SECONDS(1)

enum job {
	TELL,
	TELL_AGAIN,
	CHANNEL,
	ASK,
	FLUSH,
	LOOK_UP,
	SPAWN_AND_CLOSE,
	JOBS
};

static struct rpost_node *node;
static struct rpost_ref target;
static struct tally accepted, handled, dead, starts, stops, spawned;

static int on_start(struct rpost_endpoint *self)
{
	(void)self;
	tally_add(&starts, 1);
	return 0;
}

static int on_stop(struct rpost_endpoint *self)
{
	(void)self;
	tally_add(&stops, 1);
	return 0;
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	letter_check(message);
	tally_add(&handled, 1);
	return echo(self, message);
}

static void on_dead_letter(void *context, const struct rpost_dead_letter *letter)
{
	(void)context;
	letter_check(letter->message);
	tally_add(&dead, 1);
}

static int count_accepted(int status)
{
	tally_add(&accepted, status == 0);
	return status;
}

static int tell(const struct letter *letter)
{
	return count_accepted(
		rpost_tell_wait(target, letter->type, letter->data, letter->size, RPOST_FOREVER));
}

static int ask(const struct letter *letter)
{
	struct rpost_future *future;
	int status = rpost_ask_wait(target, letter->type, letter->data, letter->size, RPOST_FOREVER,
				    &future);

	tally_add(&accepted, future != NULL);
	rpost_future_release(future);
	return status;
}

static int tell_through_a_channel(const struct letter *letter)
{
	struct rpost_channel *channel;
	int status = rpost_channel_open(target, 1024, &channel);

	if (status != 0)
		return status;
	for (size_t i = 0; i < 20 && status == 0; i++)
		status = count_accepted(rpost_channel_tell_wait(channel, letter->type, letter->data,
								letter->size, RPOST_FOREVER));
	rpost_channel_close(channel);
	return status;
}

/* A local flush is never refused, so a tell finds out whether to go on. */
static int flush(const struct letter *letter)
{
	int status = rpost_flush_wait(target, RPOST_FOREVER);

	return status == 0 ? tell(letter) : status;
}

static int look_up(void)
{
	struct rpost_ref ref;

	return rpost_lookup_wait(node, "absent", NULL, RPOST_LOOKUP_RETRY, RPOST_FOREVER, &ref,
				 NULL);
}

/* Leaves every other endpoint for the node to close. */
static int spawn(uint64_t number)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref ref;
	char name[32];

	options.on_start = on_start;
	options.on_stop = on_stop;
	options.inbox_bytes = 256;
	(void)snprintf(name, sizeof(name), "%" PRIu64, number);
	int status = rpost_spawn(node, name, &options, &ref, NULL);

	tally_add(&spawned, status == 0);
	return status == 0 && number % 2 ? rpost_stop(ref) : status;
}

static int work_once(enum job job, uint64_t place)
{
	static _Thread_local struct letter letter;

	letter_write(&letter, job, place);
	switch (job) {
	case CHANNEL:
		return tell_through_a_channel(&letter);
	case ASK:
		return ask(&letter);
	case FLUSH:
		return flush(&letter);
	case LOOK_UP:
		return look_up();
	case SPAWN_AND_CLOSE:
		return spawn(place);
	default:
		return tell(&letter);
	}
}

static void work(uint32_t index)
{
	int status;

	for (uint64_t place = 0; (status = work_once((enum job)index, place)) == 0; place++)
		if (index >= FLUSH)
			nap(RPOST_MICROSECONDS(20));
	if (status != -ENOENT)
		REQUIRE_EQ(status, -ESHUTDOWN);
}

/* With a server, the target is there and the node that shuts down holds its outbox. */
static void run_round(uint64_t round, struct rpost_node *server)
{
	struct rpost_node_options options = stress_options();
	uint64_t accepted_before = tally_read(&accepted);
	struct crew crew;

	options.on_dead_letter = on_dead_letter;
	options.asks_max = 64;
	node = stress_open(&options);
	target = server ? stress_connect(node, server, "target")
			: SPAWN(node, "target", .on_message = on_message, .inbox_bytes = 4096);
	crew_start(&crew, JOBS, work);
	AWAIT(tally_read(&accepted) > accepted_before);
	nap(scramble(round) % RPOST_MILLISECONDS(2));
	rpost_node_shutdown(node);
	REQUIRE_OK(rpost_node_wait(node));
	crew_join(&crew);
	REQUIRE_OK(rpost_node_close(node));
	AWAIT(tally_read(&handled) + tally_read(&dead) >= tally_read(&accepted));
	REQUIRE_EQ(tally_read(&handled) + tally_read(&dead), tally_read(&accepted));
	REQUIRE_EQ(tally_read(&starts), tally_read(&spawned));
	REQUIRE_EQ(tally_read(&stops), tally_read(&spawned));
}

static void run(struct rpost_node *server)
{
	uint64_t started_ns = now_ns();
	uint64_t rounds = 0;

	while (stress_continues(started_ns, DURATION, rounds >= 3))
		run_round(rounds++, server);
	printf("%s: %" PRIu64 " shutdowns\n", server ? "remote" : "local", rounds);
}

int main(void)
{
	struct rpost_node_options options = stress_options();

	run(NULL);
	options.listen = "127.0.0.1:0";
	options.on_dead_letter = on_dead_letter;
	struct rpost_node *server = stress_open(&options);

	SPAWN(server, "target", .on_message = on_message);
	run(server);
	REQUIRE_OK(rpost_node_close(server));
	printf("%" PRIu64 " handled, %" PRIu64 " dead letters\n", tally_read(&handled),
	       tally_read(&dead));
	return 0;
}
