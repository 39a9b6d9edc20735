/* Memory runs out at each allocation of a run in turn: for that one, or for all from then on. Every
 * ask still ends, nothing arrives out of order, nothing leaks, and service returns with the
 * memory. */
#include <inttypes.h>

#include "ledger.h"
#include "star.h"

#define FOR_GOOD UINT64_MAX

struct outcomes {
	uint32_t runs;
	uint32_t no_memory; /* runs in which a call or an ask got -ENOMEM */
	uint32_t peer_lost; /* or the peering ended for lack of it */
};

static struct outcomes outcomes;
static struct rpost_sim *world;
static bool saw_no_memory;

static void expect(int status, const char *what)
{
	saw_no_memory |= status == -ENOMEM;
	if (status != 0 && status != -ENOMEM && status != -ECONNRESET && status != -ETIMEDOUT &&
	    status != -EAGAIN)
		cr_assert_fail("run %u: %s got %d", outcomes.runs, what, status);
}

/* Messages may be missing, but never late, twice or damaged. */
static int take(struct rpost_endpoint *self, const struct rpost_message *message)
{
	uint32_t *next = rpost_state(self);

	if (message->type < *next || memcmp(message->data, pattern(), message->size) != 0)
		cr_assert_fail("run %u: message %u is wrong", outcomes.runs, message->type);
	*next = message->type + 1;
	return message->is_ask ? rpost_reply(message, pattern(), message->size) : 0;
}

static void finish(struct rpost_future *future, size_t size)
{
	const struct rpost_result *result = result_of(future);

	expect(result->status, "an ask");
	if (result->status == 0 &&
	    (result->size != size || memcmp(result->data, pattern(), size) != 0))
		cr_assert_fail("run %u: a reply is wrong", outcomes.runs);
	rpost_future_release(future);
}

static struct rpost_ref connect_if_able(struct rpost_node *client, bool is_starved)
{
	struct rpost_future *future;

	ledger_set_calling(is_starved);
	int status =
		rpost_lookup_future(client, AT(SERVER, "taker"), NULL, 0, SECOND, &future, NULL);

	ledger_set_calling(false);
	expect(status, "a lookup");
	if (status < 0)
		return (struct rpost_ref){ 0 };
	struct rpost_ref ref = result_of(future)->ref;

	finish(future, 0);
	return ref;
}

/* Large and small, with loss, and enough at once that replies wait for the stream. */
static void converse(struct rpost_ref ref, bool is_starved)
{
	static const uint32_t sizes[] = { 0, 8, 3000, 200000, 8000, 8000, 200000, 100, 9000, 100 };
	struct rpost_future *futures[count_of(sizes)] = { 0 };
	struct rpost_future *flush = NULL;

	ledger_set_calling(is_starved);
	for (uint32_t i = 0; i < count_of(sizes); i++) {
		expect(rpost_tell(ref, 2 * i, pattern(), sizes[i] / 8), "a tell");
		expect(rpost_ask_future(ref, 2 * i + 1, pattern(), sizes[i], SECOND, &futures[i]),
		       "an ask");
	}
	expect(rpost_flush_future(ref, SECOND, &flush), "a flush");
	ledger_set_calling(false);
	for (uint32_t i = 0; i < count_of(sizes); i++)
		if (futures[i])
			finish(futures[i], sizes[i]);
	if (flush)
		finish(flush, 0);
}

static void check_nothing_is_held(void)
{
	struct holding holding = ledger_holding();

	cr_assert(holding.heap == 0 && holding.mappings == 0,
		  "run %u leaked %" PRIu64 " bytes and %" PRIu64 " mappings", outcomes.runs,
		  holding.heap, holding.mappings);
}

/* False if the run ended before the allocation that was to fail. */
static bool run_once(bool starves_client, uint64_t granted, uint64_t refused)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_sim_faults faults = RPOST_SIM_FAULTS_INIT;
	struct witness witness = { 0 };
	uint32_t next = 0;
	struct rpost_future *future;

	world = world_open(1);
	faults.delay_ns = DELAY_NS;
	faults.loss = 0.02;
	cr_assert_eq(rpost_sim_set_faults(world, &faults, NULL), 0);
	struct rpost_node *server = world_add(world, SERVER, 2, starves_client ? NULL : &witness,
					      SETTINGS("shared_cores", "2"));
	struct rpost_node *client =
		world_add(world, CLIENT, 1, starves_client ? &witness : NULL, NULL);

	options.state = &next;
	options.core = 2;
	options.on_message = take;
	cr_assert_eq(rpost_spawn(server, "taker", &options, NULL, NULL), 0);
	saw_no_memory = false;
	ledger_watch(starves_client ? client : server);
	ledger_refuse(granted, refused);
	struct rpost_ref ref = connect_if_able(client, starves_client);

	if (ref.mailbox)
		converse(ref, starves_client);
	bool was_refused = ledger_refusals() > 0;

	ledger_refuse(0, 0);
	rpost_sim_run(world, 6 * SECOND);
	cr_assert_eq(world_lookup(world, client, AT(SERVER, "taker"), &ref), 0, "run %u",
		     outcomes.runs);
	cr_assert_eq(rpost_ask_future(ref, 1000, pattern(), 20000, 0, &future), 0, "run %u",
		     outcomes.runs);
	cr_assert_eq(world_finish(world, future), 0, "run %u", outcomes.runs);
	outcomes.no_memory += saw_no_memory;
	outcomes.peer_lost += strcmp(witness.cause, "this node ran out of memory") == 0;
	cr_assert_str_neq(witness.cause, "it broke the protocol", "run %u", outcomes.runs);
	ledger_stop();
	cr_assert_eq(rpost_sim_close(world), 0);
	check_nothing_is_held();
	return was_refused;
}

static void starve_at_every_allocation(bool starves_client, uint64_t refused)
{
	while (run_once(starves_client, outcomes.runs, refused))
		outcomes.runs++;
	cr_log_info("%u runs, %u with -ENOMEM, %u that lost the peer", outcomes.runs,
		    outcomes.no_memory, outcomes.peer_lost);
	cr_assert_gt(outcomes.runs, 15);
	cr_assert_gt(outcomes.no_memory + outcomes.peer_lost, 0);
}

Test(famine, a_server_survives_the_failure_of_any_one_allocation)
{
	starve_at_every_allocation(false, 1);
	cr_assert_gt(outcomes.peer_lost, 0);
}

Test(famine, a_server_recovers_from_a_spell_with_no_memory)
{
	starve_at_every_allocation(false, FOR_GOOD);
}

Test(famine, a_client_survives_the_failure_of_any_one_allocation)
{
	starve_at_every_allocation(true, 1);
	cr_assert_gt(outcomes.no_memory, 0);
}

Test(famine, a_client_recovers_from_a_spell_with_no_memory)
{
	starve_at_every_allocation(true, FOR_GOOD);
}

static int open_spawn_and_close(struct rpost_error *error)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_endpoint_options endpoint = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_node *node;

	options.listen = "127.0.0.1:0";
	options.shm = "off";
	options.shared_cores = 2;
	int status = rpost_node_open(&options, &node, error);

	if (status < 0)
		return status;
	status = rpost_spawn(node, "shared", &endpoint, NULL, error);
	endpoint.placement = RPOST_BLOCKING;
	endpoint.inbox_bytes = 4 * MIB;
	if (status == 0)
		status = rpost_spawn(node, "blocking", &endpoint, NULL, error);
	cr_assert_eq(rpost_node_close(node), 0);
	return status;
}

Test(famine, opening_and_spawning_say_so_and_leave_nothing)
{
	struct rpost_error error;

	ledger_watch(NULL);
	for (bool was_refused = true; was_refused; outcomes.runs++) {
		ledger_refuse(outcomes.runs, FOR_GOOD);
		int status = open_spawn_and_close(&error);

		was_refused = ledger_refusals() > 0;
		cr_assert(status == -ENOMEM || status == 0, "%d: %s", status, error.text);
		cr_assert(status == 0 || strstr(error.text, "memory"), "%s", error.text);
		outcomes.no_memory += status == -ENOMEM;
		check_nothing_is_held();
	}
	ledger_stop();
	cr_assert_gt(outcomes.no_memory, 20);
}
