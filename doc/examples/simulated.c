/* Tests a protocol in the simulator. A teller pays deposits into a bank, and asks again whenever it
 * gets no answer. Every deposit must count exactly once. Compiles as C11 and as C++17.
 *
 * `simulated --careless` leaves out the bank's check for repeats, and a seed finds the bug. */
#include <inttypes.h>
#include <ringpost_sim.h>
#include <stdio.h>
#include <string.h>

#define DEPOSITS 20
#define SEEDS 100

/* As if on disk: it outlasts the bank's node. */
struct book {
	bool is_careless;
	uint32_t last_number;
	uint32_t balance;
};

/* A message's type is the deposit's number. */
static int take_deposit(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct book *book = (struct book *)rpost_state(self);

	if (book->is_careless || message->type > book->last_number) {
		book->last_number = message->type;
		book->balance++;
	}
	return rpost_reply(message, NULL, 0);
}

static int open_bank(struct rpost_node *node, struct book *book, struct rpost_error *error)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	options.state = book;
	options.on_message = take_deposit;
	return rpost_spawn(node, "bank", &options, NULL, error);
}

/* The call that blocks on a real node runs the simulation here. */
static bool try_deposit(struct rpost_ref bank, uint32_t number)
{
	struct rpost_future *future;
	int status = rpost_ask_wait(bank, number, NULL, 0, RPOST_MILLISECONDS(20), &future);

	rpost_future_release(future);
	return status == 0;
}

static int run(struct rpost_sim *sim, struct book *book, struct rpost_error *error)
{
	struct rpost_sim_faults faults = RPOST_SIM_FAULTS_INIT;
	struct rpost_node_options listening = RPOST_NODE_OPTIONS_INIT;
	struct rpost_node *server, *teller;
	struct rpost_ref bank;

	faults.loss = faults.duplication = faults.reordering = 0.1;
	faults.delay_ns = RPOST_MICROSECONDS(50);
	listening.listen = "10.0.0.1:7000";
	if (rpost_sim_set_faults(sim, &faults, error) ||
	    rpost_sim_add_node(sim, &listening, 0, &server, error) ||
	    open_bank(server, book, error) || rpost_sim_add_node(sim, NULL, 0, &teller, error) ||
	    rpost_ref_by_name(teller, "ringpost://10.0.0.1:7000/bank", NULL, &bank, error))
		return -1;
	for (uint32_t number = 1; number <= DEPOSITS && rpost_sim_now(sim) < RPOST_SECONDS(60);) {
		uint64_t mishap = rpost_sim_random(sim, 20);

		if (mishap == 0)
			rpost_sim_cut(sim, server, teller,
				      true); /* asks arrive, and replies do not */
		if (mishap == 1 &&
		    (rpost_sim_restart(sim, &server, error) || open_bank(server, book, error)))
			return -1;
		number += try_deposit(bank, number);
		rpost_sim_heal(sim);
	}
	return 0;
}

int main(int argc, char *argv[])
{
	bool is_careless = argc > 1 && strcmp(argv[1], "--careless") == 0;
	uint64_t lost = 0, restarts = 0;

	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct rpost_sim_options options = RPOST_SIM_OPTIONS_INIT;
		struct rpost_sim_counters counters = RPOST_SIM_COUNTERS_INIT;
		struct book book = { is_careless, 0, 0 };
		struct rpost_error error;
		struct rpost_sim *sim;

		options.seed = seed;
		if (rpost_sim_open(&options, &sim, &error) || run(sim, &book, &error)) {
			fprintf(stderr, "%s\n", error.text);
			rpost_sim_close(sim);
			return 2;
		}
		rpost_sim_get_counters(sim, &counters);
		rpost_sim_close(sim); /* and its nodes */
		if (book.balance != DEPOSITS) {
			printf("seed %" PRIu64 ": %d deposits made a balance of %" PRIu32 "\n",
			       seed, DEPOSITS, book.balance);
			return 1;
		}
		lost += counters.lost + counters.partitioned;
		restarts += counters.restarts;
	}
	printf("%d seeds pass, with %" PRIu64 " datagrams lost and %" PRIu64 " restarts\n", SEEDS,
	       lost, restarts);
	return 0;
}
