/* Checks, nodes, threads and numbered messages for the stress programs. */
#include "stress.h"

#include <inttypes.h>

void stress_fail(int64_t actual, int64_t expected, const char *text, const char *file, int line)
{
	fflush(stdout);
	fprintf(stderr, "%s:%d: %s is %" PRId64 ", not %" PRId64 "\n", file, line, text, actual,
		expected);
	abort();
}

void require_patience(uint64_t since_ns, const char *text, const char *file, int line)
{
	if (now_ns() - since_ns > PATIENCE)
		stress_fail(false, true, text, file, line);
	nap(RPOST_MICROSECONDS(20));
}

bool stress_continues(uint64_t started_ns, uint64_t duration_ns, bool seen_all)
{
	uint64_t elapsed_ns = now_ns() - started_ns;

	REQUIRE(seen_all || elapsed_ns < duration_ns + PATIENCE);
	return elapsed_ns < duration_ns || !seen_all;
}

/* Set by the first stress_options(), which the main thread calls before it starts others. */
static struct cpu_pair cpus;

struct rpost_node_options stress_options(void)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;

	if (cpus.count == 0)
		cpus = cpu_pair();
	options.cpus = cpus.list;
	options.idle = RPOST_IDLE_ADAPTIVE;
	options.shm = "off";
	options.timeout_ns = options.liveness_ns = options.linger_ns = PATIENCE;
	return options;
}

uint32_t last_core(void)
{
	return (uint32_t)cpus.count;
}

struct rpost_node *stress_lend(const struct rpost_node_options *options, struct rpost_core **core)
{
	struct rpost_error error;
	struct rpost_node *node;
	int status = core ? rpost_node_open_lent(options, &node, core, &error)
			  : rpost_node_open(options, &node, &error);

	if ((status == -EPERM || status == -ENOSYS) && options->driver) {
		printf("SKIP: %s\n", error.text);
		exit(77);
	}
	require_equal(status, 0, error.text, __FILE__, __LINE__);
	return node;
}

struct rpost_node *stress_open(const struct rpost_node_options *options)
{
	return stress_lend(options, NULL);
}

struct rpost_ref stress_spawn(struct rpost_node *node, const char *name,
			      struct rpost_endpoint_options options)
{
	struct rpost_error error;
	struct rpost_ref ref;

	options.struct_size = sizeof(options);
	require_equal(rpost_spawn(node, name, &options, &ref, &error), 0, error.text, __FILE__,
		      __LINE__);
	return ref;
}

struct rpost_ref stress_connect(struct rpost_node *from, struct rpost_node *to, const char *name)
{
	char address[RPOST_NODE_ADDRESS_SIZE + RPOST_NAME_MAX + 1];
	struct rpost_error error;
	struct rpost_ref ref;

	(void)snprintf(address, sizeof(address), "%s/%s", rpost_node_identity(to)->address, name);
	require_equal(rpost_connect(from, address, 0, &ref, &error), 0, error.text, __FILE__,
		      __LINE__);
	return ref;
}

void spin(uint64_t duration_ns)
{
	for (uint64_t until_ns = now_ns() + duration_ns; now_ns() < until_ns;)
		continue;
}

int echo(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	if (message->is_ask)
		REQUIRE_OK(rpost_reply(message, message->data, message->size));
	return 0;
}

static void *run_hand(void *argument)
{
	const struct hand *hand = argument;

	hand->run(hand->index);
	return NULL;
}

void crew_start(struct crew *crew, uint32_t count, void (*run)(uint32_t index))
{
	REQUIRE(count <= CREW_MAX);
	crew->count = count;
	for (uint32_t i = 0; i < count; i++) {
		struct hand *hand = &crew->hands[i];

		hand->run = run;
		hand->index = i;
		REQUIRE_OK(pthread_create(&hand->thread, NULL, run_hand, hand));
	}
}

void crew_join(struct crew *crew)
{
	for (uint32_t i = 0; i < crew->count; i++)
		REQUIRE_OK(pthread_join(crew->hands[i].thread, NULL));
}

void letter_write(struct letter *letter, uint32_t stream, uint64_t place)
{
	letter->type = stream << 24 | (uint32_t)(place & PLACE_MASK);
	letter->size = mixed_size(letter->type);
	payload_fill(letter->data, letter->size, letter->type);
}

uint32_t letter_check(const struct rpost_message *message)
{
	REQUIRE_EQ(message->size, mixed_size(message->type));
	REQUIRE(payload_intact(message->data, message->size, message->type));
	return message->type >> 24;
}

int read_in_order(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct reader *reader = rpost_state(self);
	uint64_t *place = &reader->places[letter_check(message)];

	REQUIRE_EQ(message->type & PLACE_MASK, *place & PLACE_MASK);
	++*place;
	tally_add(&reader->handled, 1);
	return echo(self, message);
}
