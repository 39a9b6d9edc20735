#include "world.h"

#define PATTERN_BYTES (17 * MIB)

const uint8_t *pattern(void)
{
	static uint64_t words[PATTERN_BYTES / 8];
	struct sim_random random = { 1 };

	for (size_t i = words[0] ? count_of(words) : 0; i < count_of(words); i++)
		words[i] = sim_random_next(&random);
	return (const uint8_t *)words;
}

void world_set_faults(struct rpost_sim *world, struct rpost_sim_faults faults)
{
	struct rpost_error error;

	faults.struct_size = sizeof(faults);
	cr_assert_eq(rpost_sim_set_faults(world, &faults, &error), 0, "%s", error.text);
}

struct rpost_sim_counters world_count(const struct rpost_sim *world)
{
	struct rpost_sim_counters counters = RPOST_SIM_COUNTERS_INIT;

	rpost_sim_get_counters(world, &counters);
	return counters;
}

struct rpost_sim *world_open(uint64_t seed)
{
	struct rpost_sim_options options = RPOST_SIM_OPTIONS_INIT;
	struct rpost_sim *world;

	options.seed = seed;
	cr_assert_eq(rpost_sim_open(&options, &world, NULL), 0);
	world_set_faults(world, (struct rpost_sim_faults){ .delay_ns = DELAY_NS });
	return world;
}

static void note_dead_letter(void *context, const struct rpost_dead_letter *letter)
{
	struct witness *witness = context;

	witness->dead_letters++;
	witness->dead_reason = letter->reason;
}

static void note_lost_peer(void *context, const struct rpost_identity *peer, const char *cause)
{
	struct witness *witness = context;

	(void)peer;
	witness->peers_lost++;
	(void)snprintf(witness->cause, sizeof(witness->cause), "%s", cause);
}

struct rpost_node *world_add(struct rpost_sim *world, const char *listen, uint32_t queues,
			     struct witness *witness, const char *const settings[])
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_node *node = NULL;
	struct rpost_error error;

	options.listen = listen;
	options.asks_max = options.tasks_max = 1024;
	options.context = witness;
	options.on_dead_letter = witness ? note_dead_letter : NULL;
	options.on_peer_lost = witness ? note_lost_peer : NULL;
	for (; settings && *settings; settings += 2)
		cr_assert_eq(rpost_node_options_set(&options, settings[0], settings[1], &error), 0,
			     "%s", error.text);
	cr_assert_eq(rpost_sim_add_node(world, &options, queues, &node, &error), 0, "%s",
		     error.text);
	rpost_node_options_release(&options);
	return node;
}

static int echo_back(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct echo *echo = rpost_state(self);

	if (echo->holds)
		return rpost_hold(message, RPOST_FOREVER);
	echo->out_of_order += message->type != echo->handled;
	echo->handled++;
	echo->bytes += message->size;
	if (!message->is_ask)
		return 0;
	if (echo->reply_size)
		return rpost_reply(message, pattern(), echo->reply_size);
	return rpost_reply(message, message->data, message->size);
}

void echo_spawn(struct rpost_node *node, const char *name, uint32_t core, struct echo *echo)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	options.state = echo;
	options.core = core;
	options.on_message = echo_back;
	cr_assert_eq(rpost_spawn(node, name, &options, &echo->ref, NULL), 0);
}

const struct rpost_result *result_of(struct rpost_future *future)
{
	cr_assert_neq(rpost_future_wait(future), -EDEADLK, "a future never ended");
	return rpost_future_poll(future);
}

int world_lookup(struct rpost_sim *world, struct rpost_node *node, const char *address,
		 struct rpost_ref *ref)
{
	struct rpost_future *future;

	cr_assert_eq(rpost_lookup_future(node, address, NULL, 0, 0, &future, NULL), 0);
	*ref = result_of(future)->ref;
	return world_finish(world, future);
}

struct rpost_ref world_connect(struct rpost_sim *world, struct rpost_node *node,
			       const char *address)
{
	struct rpost_ref ref;

	cr_assert_eq(world_lookup(world, node, address, &ref), 0, "%s", address);
	return ref;
}

int world_finish(struct rpost_sim *world, struct rpost_future *future)
{
	int status = result_of(future)->status;

	(void)world;
	rpost_future_release(future);
	return status;
}

int world_ask(struct rpost_sim *world, struct rpost_ref to, uint32_t type, size_t size)
{
	struct rpost_future *future;
	int status = rpost_ask_future(to, type, pattern() + type, size, 0, &future);

	if (status < 0)
		return status;
	const struct rpost_result *result = result_of(future);

	if (result->status == 0) {
		cr_assert_eq(result->size, size);
		cr_assert_eq(memcmp(result->data, pattern() + type, size), 0);
	}
	return world_finish(world, future);
}

int world_flush(struct rpost_sim *world, struct rpost_ref to)
{
	struct rpost_future *future;
	int status = rpost_flush_future(to, 0, &future);

	return status < 0 ? status : world_finish(world, future);
}

uint32_t world_fill(struct rpost_sim *world, struct rpost_ref to, size_t size)
{
	uint32_t sent = 0;

	for (int refusals = 0; refusals < 200;) {
		int status = rpost_tell(to, sent, pattern(), size);

		if (status == 0) {
			sent++;
			refusals = 0;
			continue;
		}
		cr_assert_eq(status, -EAGAIN);
		refusals++;
		rpost_sim_run(world, MILLISECOND);
	}
	return sent;
}

struct rpost_counters counters_of(const struct rpost_node *node)
{
	struct rpost_counters counters = RPOST_COUNTERS_INIT;

	rpost_node_counters(node, &counters);
	return counters;
}

struct seeds seeds_to_run(uint64_t usual_count)
{
	const char *seed = getenv("RINGPOST_SEED");
	const char *count = getenv("RINGPOST_SEEDS");
	uint64_t first = seed ? strtoull(seed, NULL, 10) : 1;

	return (struct seeds){ first, first + (count  ? strtoull(count, NULL, 10)
					       : seed ? 1
						      : usual_count) };
}
