/* Random sequences of endpoint operations on two simulated nodes, over a network that loses,
 * reorders and splits. tests/lifecycle/model/model.h says what must hold. */
#include <inttypes.h>

#include "../lifecycle/model/model.h"
#include "world.h"

#define CORES 2
#define LIVENESS_NS (30 * MILLISECOND)

struct run {
	struct rpost_sim *world;
	struct sim_random random;
	struct model *model;
	struct rpost_node *nodes[MODEL_NODES];
};

static void fail_run(uint64_t seed, const char *what)
{
	cr_assert_fail("%s; RINGPOST_SEED=%" PRIu64 " replays it", what, seed);
}

static uint64_t read_clock(void *world)
{
	return rpost_sim_now(world);
}

static uint32_t below(struct run *run, uint32_t bound)
{
	return (uint32_t)sim_random_below(&run->random, bound);
}

static void choose_faults(struct run *run)
{
	struct rpost_sim_faults faults = { .delay_ns = below(run, 50) * MICROSECOND };

	if (below(run, 2)) {
		faults.loss = (double)below(run, 15) / 100;
		faults.duplication = (double)below(run, 10) / 100;
		faults.reordering = (double)below(run, 20) / 100;
	}
	world_set_faults(run->world, faults);
}

static void open_node(struct run *run, uint32_t index)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_error error;

	options.listen = index ? CLIENT : SERVER;
	options.shared_cores = CORES;
	options.liveness_ns = LIVENESS_NS;
	model_configure(run->model, index, &options);
	cr_assert_eq(rpost_sim_add_node(run->world, &options, 1 + below(run, CORES),
					&run->nodes[index], &error),
		     0, "%s", error.text);
	model_adopt(run->model, index, run->nodes[index]);
}

/* Several moves often fall between two turns. */
static void play(struct run *run)
{
	uint32_t moves = 50 + below(run, 150);
	uint32_t split_at = below(run, 4 * moves);

	for (uint32_t move = 0; move < moves; move++) {
		model_move(run->model);
		if (move == split_at)
			rpost_sim_partition(run->world, run->nodes[0], NULL, true);
		if (move == split_at + 20) {
			rpost_sim_run(run->world, below(run, 2 * LIVENESS_NS));
			rpost_sim_partition(run->world, run->nodes[0], NULL, false);
		}
		if (below(run, 50) == 0) {
			struct rpost_node *node = run->nodes[below(run, MODEL_NODES)];
			uint32_t core = below(run, CORES);

			rpost_sim_pause(run->world, node, 1 + core, below(run, MILLISECOND));
		}
		if (below(run, 2))
			rpost_sim_run(run->world, below(run, 1000U << below(run, 10)));
	}
	rpost_sim_partition(run->world, run->nodes[0], NULL, false);
}

static void settle(struct run *run, uint64_t seed)
{
	const char *awaited;
	char what[192];

	for (uint64_t wait_ns = 100 * MICROSECOND; (awaited = model_settle(run->model));
	     wait_ns += wait_ns / 4) {
		(void)snprintf(what, sizeof(what), "waited in vain for the end of %s", awaited);
		if (wait_ns > SECOND)
			fail_run(seed, what);
		rpost_sim_run(run->world, wait_ns);
	}
}

static uint64_t run_seed(uint64_t seed)
{
	struct run run = { .world = world_open(seed), .random = { ~seed } };
	int statuses[MODEL_NODES];

	run.model = model_open(&(struct model_host){ .seed = seed,
						     .cores = CORES,
						     .context = run.world,
						     .now = read_clock,
						     .fail = fail_run });
	choose_faults(&run);
	for (uint32_t i = 0; i < MODEL_NODES; i++)
		open_node(&run, i);
	play(&run);
	settle(&run, seed);
	for (uint32_t i = 0; i < MODEL_NODES; i++)
		statuses[i] = rpost_node_close(run.nodes[i]);
	rpost_sim_close(run.world);
	return model_close(run.model, statuses);
}

Test(lifecycle, random_operations_account_for_every_message_ask_and_callback)
{
	struct seeds seeds = seeds_to_run(2000);

	for (uint64_t seed = seeds.first; seed < seeds.end; seed++)
		run_seed(seed);
	if (seeds.end - seeds.first >= 1000)
		cr_assert_eq(model_unseen(false), NULL, "no run had this: %s", model_unseen(false));
}

Test(lifecycle, a_seed_replays_its_run_exactly)
{
	for (uint64_t seed = 1; seed <= 10; seed++) {
		uint64_t digest = run_seed(seed);

		cr_assert_eq(run_seed(seed), digest);
		cr_assert_neq(run_seed(seed + 1), digest);
	}
}
