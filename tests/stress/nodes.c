/* Two nodes of two cores each talk over loopback, on the driver named by the argument. Threads on
 * both look up the other's endpoints, send a burst and release the ref, while endpoints on every
 * core bounce messages through sender refs. Everything must arrive whole, once and in order. */
#include <inttypes.h>

#include "stress.h"

#define THREADS 6
#define DURATION RPOST_MILLISECONDS(1500)

static const char *const reader_names[] = { "reader-1", "reader-2" };
static const char *const bouncer_names[] = { "bouncer-1", "bouncer-2" };
static struct rpost_node *nodes[2];
static struct reader readers[2][2];
static struct tally sent, lookups, bounces, balls_down;
static atomic_bool stopping;

static bool is_stopping(void)
{
	return atomic_load_explicit(&stopping, memory_order_relaxed);
}

static void ask(struct rpost_ref to, const struct letter *letter)
{
	struct rpost_future *future;

	REQUIRE_OK(rpost_ask_wait(to, letter->type, letter->data, letter->size, 0, &future));
	const struct rpost_result *reply = rpost_future_poll(future);

	REQUIRE_EQ(reply->size, letter->size);
	REQUIRE(payload_intact(reply->data, reply->size, letter->type));
	rpost_future_release(future);
}

static void send_burst(struct rpost_ref to, uint32_t stream, uint64_t *place, uint64_t count)
{
	static _Thread_local struct letter letter;

	for (uint64_t i = 0; i < count; i++) {
		letter_write(&letter, stream, (*place)++);
		if (scramble(*place) % 32 == 0)
			ask(to, &letter);
		else
			REQUIRE_OK(rpost_tell_wait(to, letter.type, letter.data, letter.size, 0));
	}
	tally_add(&sent, count);
}

static void churn(uint32_t index)
{
	uint64_t places[2] = { 0 };

	for (uint64_t random = scramble(index); !is_stopping(); random = scramble(random)) {
		size_t core = random % 2;
		struct rpost_ref ref =
			stress_connect(nodes[index % 2], nodes[1 - index % 2], reader_names[core]);

		rpost_ref_retain(ref);
		rpost_ref_release(ref);
		send_burst(ref, index, &places[core], (random >> 8) % (random % 5 ? 8 : 500));
		if (random % 3 == 0)
			REQUIRE_OK(rpost_flush_wait(ref, 0));
		rpost_ref_release(ref);
		tally_add(&lookups, 1);
	}
}

/* A message from a thread holds the ref to serve to. Any other goes back to its sender. */
static int bounce(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct rpost_ref to;
	int status = rpost_sender(message, &to);

	(void)self;
	if (status == -ENOENT)
		memcpy(&to, message->data, sizeof(to));
	else
		REQUIRE_OK(status);
	if (is_stopping())
		tally_add(&balls_down, 1);
	else
		REQUIRE_OK(rpost_tell(to, 0, NULL, 0));
	rpost_ref_release(to);
	tally_add(&bounces, 1);
	return 0;
}

static void on_dead_letter(void *context, const struct rpost_dead_letter *letter)
{
	(void)context;
	stress_fail(letter->reason, 0, "a dead letter's reason", __FILE__, __LINE__);
}

static void open_side(size_t side, const char *driver, struct rpost_ref bouncers[2])
{
	struct rpost_node_options options = stress_options();

	options.driver = driver;
	options.listen = "127.0.0.1:0";
	options.on_dead_letter = on_dead_letter;
	nodes[side] = stress_open(&options);
	for (size_t i = 0; i < 2; i++) {
		uint32_t core = i ? last_core() : 1;

		SPAWN(nodes[side], reader_names[i], .state = &readers[side][i],
		      .on_message = read_in_order, .core = core);
		bouncers[i] =
			SPAWN(nodes[side], bouncer_names[i], .on_message = bounce, .core = core);
	}
}

static uint64_t handled(void)
{
	uint64_t total = 0;

	for (size_t i = 0; i < 4; i++)
		total += tally_read(&readers[i / 2][i % 2].handled);
	return total;
}

int main(int argc, char **argv)
{
	struct rpost_ref bouncers[2][2];
	struct crew crew;

	REQUIRE_EQ(argc, 2);
	open_side(0, argv[1], bouncers[0]);
	open_side(1, argv[1], bouncers[1]);
	crew_start(&crew, THREADS, churn);
	for (size_t i = 0; i < 4; i++) {
		struct rpost_ref far = stress_connect(nodes[0], nodes[1], bouncer_names[i % 2]);

		REQUIRE_OK(rpost_tell(bouncers[0][i / 2], 0, &far, sizeof(far)));
	}
	nap(DURATION);
	AWAIT(tally_read(&lookups) > 2 * THREADS && tally_read(&bounces) > 20);
	stopping = true;
	crew_join(&crew);
	AWAIT(tally_read(&balls_down) == 4 && handled() >= tally_read(&sent));
	for (size_t side = 0; side < 2; side++) {
		REQUIRE_EQ(counters_of(nodes[side]).peers_lost, 0);
		REQUIRE_EQ(counters_of(nodes[side]).packets_malformed, 0);
	}
	REQUIRE_OK(rpost_node_close(nodes[0]));
	REQUIRE_OK(rpost_node_close(nodes[1]));
	REQUIRE_EQ(handled(), tally_read(&sent));
	printf("%" PRIu64 " messages, %" PRIu64 " lookups, %" PRIu64 " bounces\n",
	       tally_read(&sent), tally_read(&lookups), tally_read(&bounces));
	return 0;
}
