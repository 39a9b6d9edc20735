/* Threads and endpoints crowd one small inbox with messages of mixed sizes. Each sender's messages
 * must arrive whole, once and in order. */
#include <inttypes.h>

#include "stress.h"

#define THREADS 6
#define PUMPS 2
#define DURATION RPOST_MILLISECONDS(600)

/* An endpoint that sends until it is refused, and goes on at each writable notice. */
struct pump {
	uint32_t stream;
	uint64_t place;
	struct tally notices;
	struct letter letter;
};

static struct rpost_ref target;
static struct tally sent, refusals;
static atomic_bool stopping;

static bool is_stopping(void)
{
	return atomic_load_explicit(&stopping, memory_order_relaxed);
}

static int pump_run(struct rpost_endpoint *self)
{
	struct pump *pump = rpost_state(self);

	while (!is_stopping()) {
		letter_write(&pump->letter, pump->stream, pump->place);
		int status =
			rpost_tell(target, pump->letter.type, pump->letter.data, pump->letter.size);

		if (status == -EAGAIN)
			return 0;
		REQUIRE_OK(status);
		pump->place++;
		tally_add(&sent, 1);
	}
	return rpost_stop(rpost_self(self));
}

static void pump_on_writable(struct rpost_endpoint *self, struct rpost_ref ref)
{
	REQUIRE(rpost_ref_equal(ref, target));
	tally_add(&((struct pump *)rpost_state(self))->notices, 1);
	pump_run(self);
}

static atomic_uint pumps_stopped;

static int pump_on_stop(struct rpost_endpoint *self)
{
	(void)self;
	pumps_stopped++;
	return 0;
}

/* Even threads wait for room, and odd ones try again. */
static void produce(uint32_t index)
{
	static _Thread_local struct letter letter;

	for (uint64_t place = 0; !is_stopping(); place++) {
		int status;

		letter_write(&letter, index, place);
		while ((status = rpost_tell(target, letter.type, letter.data, letter.size)) ==
		       -EAGAIN) {
			tally_add(&refusals, 1);
			if (index % 2 == 0)
				REQUIRE_OK(rpost_wait_writable(target, letter.size, 0));
			else
				sched_yield();
		}
		REQUIRE_OK(status);
		tally_add(&sent, 1);
	}
}

static void crowd(uint32_t inbox_bytes)
{
	static struct pump pumps[PUMPS];
	struct rpost_node_options options = stress_options();
	struct rpost_node *node = stress_open(&options);
	struct reader reader = { 0 };
	struct crew crew;

	memset(pumps, 0, sizeof(pumps));
	sent.count = refusals.count = 0;
	pumps_stopped = 0;
	stopping = false;
	target = SPAWN(node, "target", .state = &reader, .on_message = read_in_order, .core = 1,
		       .inbox_bytes = inbox_bytes);
	for (uint32_t i = 0; i < PUMPS; i++) {
		pumps[i].stream = THREADS + i;
		SPAWN(node, i ? "far" : "near", .state = &pumps[i], .on_start = pump_run,
		      .on_writable = pump_on_writable, .on_stop = pump_on_stop,
		      .core = i ? last_core() : 1);
	}
	crew_start(&crew, THREADS, produce);
	nap(DURATION);
	AWAIT(tally_read(&refusals) > 0 && tally_read(&pumps[0].notices) > 0 &&
	      tally_read(&pumps[1].notices) > 0);
	stopping = true;
	crew_join(&crew);
	/* A pump stops at its next notice, so one that is lost shows here. */
	AWAIT(pumps_stopped == PUMPS);
	REQUIRE_OK(rpost_node_close(node));
	REQUIRE_EQ(tally_read(&reader.handled), tally_read(&sent));
	printf("inbox of %u bytes: %" PRIu64 " messages, %" PRIu64 " refusals\n", inbox_bytes,
	       tally_read(&sent), tally_read(&refusals));
}

int main(void)
{
	crowd(256);
	crowd(4096);
	crowd(65536);
	return 0;
}
