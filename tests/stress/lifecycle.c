/* Random endpoint operations from several threads at once, on two real nodes with shared and
 * blocking endpoints. tests/lifecycle/model/model.h says what must hold. A seed gives a run its
 * random numbers, but the threads decide which move gets which. */
#include <inttypes.h>

#include "../lifecycle/model/model.h"
#include "stress.h"

#define MOVERS 3
#define MOVES_EACH 100
#define DURATION RPOST_SECONDS(5)

static struct model *model;

static void fail_run(uint64_t seed, const char *what)
{
	fprintf(stderr, "seed %" PRIu64 ": %s\n", seed, what);
	abort();
}

static uint64_t read_clock(void *context)
{
	(void)context;
	return now_ns();
}

static void make_moves(uint32_t index)
{
	for (uint32_t move = 0; move < MOVES_EACH; move++) {
		model_move(model);
		if (scramble(now_ns() + index) % 3 == 0)
			nap(RPOST_MICROSECONDS(50));
	}
}

static struct rpost_node *open_node(uint32_t index)
{
	struct rpost_node_options options = stress_options();

	options.listen = "127.0.0.1:0";
	options.driver = "socket";
	/* A dial to a node that has just stopped is given up after this long. */
	options.liveness_ns = RPOST_MILLISECONDS(300);
	model_configure(model, index, &options);
	struct rpost_node *node = stress_open(&options);

	model_adopt(model, index, node);
	return node;
}

static void settle(uint64_t seed)
{
	uint64_t since_ns = now_ns();
	const char *awaited;

	while ((awaited = model_settle(model))) {
		if (now_ns() - since_ns > PATIENCE) {
			fprintf(stderr, "waited in vain for the end of this:\n");
			fail_run(seed, awaited);
		}
		nap(RPOST_MICROSECONDS(200));
	}
}

static void run_seed(uint64_t seed)
{
	struct rpost_node *nodes[MODEL_NODES];
	int statuses[MODEL_NODES];
	struct crew movers;

	model = model_open(&(struct model_host){ .seed = seed,
						 .has_threads = true,
						 .cores = (uint32_t)cpu_pair().count,
						 .now = read_clock,
						 .fail = fail_run });
	for (uint32_t i = 0; i < MODEL_NODES; i++)
		nodes[i] = open_node(i);
	crew_start(&movers, MOVERS, make_moves);
	crew_join(&movers);
	settle(seed);
	/* Each node's callbacks use the other's refs, so both stop before either is freed. */
	for (uint32_t i = 0; i < MODEL_NODES; i++) {
		model_shut_down(model, i);
		statuses[i] = rpost_node_wait(nodes[i]);
	}
	(void)model_settle(model);
	for (uint32_t i = 0; i < MODEL_NODES; i++)
		REQUIRE_EQ(rpost_node_close(nodes[i]), statuses[i]);
	model_close(model, statuses);
}

int main(void)
{
	const char *chosen = getenv("RINGPOST_SEED");
	uint64_t first = chosen ? strtoull(chosen, NULL, 10) : 1;
	uint64_t started_ns = now_ns();
	uint64_t seed = first;

	do {
		const char *unseen = model_unseen(true);

		if (unseen && now_ns() - started_ns > PATIENCE)
			fprintf(stderr, "no run has had this yet: %s\n", unseen);
		run_seed(seed++);
	} while (stress_continues(started_ns, DURATION, !model_unseen(true)));
	printf("%" PRIu64 " runs\n", seed - first);
	return 0;
}
