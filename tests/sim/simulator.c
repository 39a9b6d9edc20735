/* The simulator's public calls: what each fault does, blocking calls, and refusals. */
#include <math.h>

#include "world.h"

static struct rpost_sim *sim;
static struct rpost_node *server;
static struct rpost_node *client;
static struct witness witness;
static struct echo echoes[2];
static struct rpost_ref refs[2];
static struct rpost_error error;

/* The server has an echo on each of two cores. */
static void open_scene(void)
{
	sim = world_open(1);
	server = world_add(sim, SERVER, 2, NULL, SETTINGS("shared_cores", "2", "name", "bank"));
	client = world_add(sim, CLIENT, 1, &witness, NULL);
	echo_spawn(server, "a", 1, &echoes[0]);
	echo_spawn(server, "b", 2, &echoes[1]);
	cr_assert_eq(rpost_connect(client, AT(SERVER, "a"), 0, &refs[0], NULL), 0);
	cr_assert_eq(rpost_connect(client, AT(SERVER, "b"), 0, &refs[1], NULL), 0);
	for (size_t i = 0; i < count_of(refs); i++)
		cr_assert_eq(world_ask(sim, refs[i], 0, 8), 0);
}

static void close_scene(void)
{
	cr_assert_eq(rpost_sim_close(sim), 0);
}

TestSuite(simulator, .init = open_scene, .fini = close_scene);

static int ask_wait(struct rpost_ref to, uint64_t timeout_ns)
{
	struct rpost_future *future;
	int status = rpost_ask_wait(to, 0, NULL, 0, timeout_ns, &future);

	cr_assert(!future || rpost_future_poll(future)->status == status);
	rpost_future_release(future);
	return status;
}

Test(simulator, a_cut_stops_one_direction_and_only_the_same_pair_undoes_it)
{
	cr_assert_eq(rpost_sim_cut(sim, server, client, true), 0);
	cr_assert_eq(rpost_sim_cut(sim, client, server, false), 0);
	cr_assert_eq(ask_wait(refs[0], MILLISECOND), -ETIMEDOUT);
	cr_assert_eq(echoes[0].handled, 2);
	cr_assert_gt(world_count(sim).partitioned, 0);
	cr_assert_eq(rpost_sim_cut(sim, server, client, false), 0);
	cr_assert_eq(ask_wait(refs[0], SECOND), 0);
}

Test(simulator, a_partition_of_two_nodes_spares_a_third_and_outlasts_a_restart)
{
	struct rpost_node *third = world_add(sim, NULL, 1, NULL, NULL);
	struct rpost_ref ref;

	cr_assert_eq(rpost_sim_partition(sim, server, client, true), 0);
	cr_assert_eq(rpost_sim_restart(sim, &server, NULL), 0);
	echo_spawn(server, "a", 1, &echoes[0]);
	cr_assert_eq(rpost_connect(third, AT(SERVER, "a"), SECOND, &ref, NULL), 0);
	cr_assert_eq(rpost_connect(client, AT(SERVER, "a"), SECOND, &ref, NULL), -ETIMEDOUT);
	rpost_sim_heal(sim);
	rpost_sim_run(sim, 5 * SECOND);
	cr_assert_eq(rpost_connect(client, AT(SERVER, "a"), SECOND, &ref, NULL), 0);
}

Test(simulator, a_pause_stops_one_core_or_all_for_its_time_or_until_healing)
{
	uint64_t start_ns = rpost_sim_now(sim);

	cr_assert_eq(rpost_sim_pause(sim, server, 2, 100 * MILLISECOND), 0);
	cr_assert_eq(ask_wait(refs[0], MILLISECOND), 0);
	cr_assert_eq(ask_wait(refs[1], SECOND), 0);
	cr_assert_eq((rpost_sim_now(sim) - start_ns) / MILLISECOND, 100);
	cr_assert_eq(rpost_sim_pause(sim, server, RPOST_SIM_EVERY_CORE, SECOND), 0);
	cr_assert_eq(ask_wait(refs[0], MILLISECOND), -ETIMEDOUT);
	cr_assert_eq(ask_wait(refs[1], MILLISECOND), -ETIMEDOUT);
	rpost_sim_heal(sim);
	cr_assert_eq(ask_wait(refs[0], MILLISECOND), 0);
	cr_assert(world_count(sim).core_pauses == 1 && world_count(sim).node_pauses == 1);
}

static int note_kill(struct rpost_endpoint *self)
{
	*(bool *)rpost_state(self) = rpost_sim_is_killing(sim);
	return 0;
}

Test(simulator, a_killed_node_handles_and_sends_nothing_more_and_takes_no_time)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	bool was_killed = false;

	options.state = &was_killed;
	options.on_stop = note_kill;
	cr_assert_eq(rpost_spawn(server, "c", &options, NULL, NULL), 0);
	rpost_sim_run(sim, MILLISECOND);
	cr_assert_eq(rpost_tell(echoes[0].ref, 1, NULL, 0), 0);
	uint64_t start_ns = rpost_sim_now(sim);
	uint64_t sent = world_count(sim).sent;

	cr_assert_eq(rpost_sim_kill(sim, server), 0);
	cr_assert(was_killed && !rpost_sim_is_killing(sim));
	cr_assert_eq(echoes[0].handled, 1);
	cr_assert(rpost_sim_now(sim) == start_ns && world_count(sim).sent == sent);
	cr_assert_eq(ask_wait(refs[0], 0), -ECONNRESET);
	cr_assert_gt(rpost_sim_now(sim) - start_ns, 2 * SECOND, "it said goodbye");
}

Test(simulator, a_restart_keeps_the_address_and_options_though_their_strings_are_gone)
{
	char name[] = "first";
	struct rpost_node *node = world_add(sim, "10.0.0.3:0", 1, NULL, SETTINGS("name", name));
	struct rpost_identity before = *rpost_node_identity(node);

	name[0] = 'w';
	cr_assert_eq(rpost_sim_restart(sim, &node, NULL), 0);
	cr_assert_str_eq(rpost_node_identity(node)->name, "first");
	cr_assert_str_eq(rpost_node_identity(node)->address, before.address);
	cr_assert_neq(rpost_node_identity(node)->id, before.id);
	cr_assert(world_count(sim).restarts == 1 && world_count(sim).kills == 1);
}

Test(simulator, closing_a_node_delivers_what_it_had_accepted_and_says_goodbye)
{
	cr_assert_eq(rpost_tell(refs[0], 1, NULL, 0), 0);
	cr_assert_eq(rpost_node_close(client), 0);
	cr_assert_eq(echoes[0].handled, 2);
	rpost_sim_run(sim, MILLISECOND);
	cr_assert_eq(counters_of(server).peers_lost, 1);
}

Test(simulator, waits_for_room_run_the_simulation_and_time_out_on_its_clock)
{
	struct rpost_channel *channel;

	cr_assert_eq(rpost_channel_open(refs[1], 256, &channel), 0);
	for (uint32_t i = 1; i <= 3000; i++) {
		cr_assert_eq(rpost_tell_wait(refs[0], i, pattern(), 1000, 0), 0);
		cr_assert_eq(rpost_channel_tell_wait(channel, i, pattern(), 16, 0), 0);
	}
	cr_assert(rpost_flush_wait(refs[0], 0) == 0 && rpost_flush_wait(refs[1], 0) == 0);
	cr_assert(echoes[0].handled == 3001 && echoes[1].handled == 3001);
	echoes[0].holds = true;
	world_fill(sim, refs[0], 1000);
	uint64_t start_ns = rpost_sim_now(sim);

	cr_assert_eq(rpost_tell_wait(refs[0], 0, pattern(), 1000, 100 * SECOND), -ETIMEDOUT);
	cr_assert_eq(rpost_sim_now(sim) - start_ns, 100 * SECOND);
	cr_assert_eq(rpost_wait_writable(refs[0], 1000, RPOST_FOREVER), -EDEADLK);
}

Test(simulator, a_wait_for_any_future_reads_each_deadline_on_its_own_nodes_clock)
{
	struct rpost_future *futures[3] = { NULL };
	uint64_t start_ns = rpost_sim_now(sim);

	echoes[0].holds = true;
	cr_assert_eq(rpost_ask_future(refs[0], 0, NULL, 0, 2 * SECOND, &futures[1]), 0);
	cr_assert_eq(rpost_ask_future(echoes[0].ref, 0, NULL, 0, SECOND, &futures[2]), 0);
	cr_assert_eq(rpost_future_wait_any(futures, 3), 2);
	cr_assert_eq(rpost_sim_now(sim) - start_ns, SECOND);
	cr_assert_eq(rpost_future_wait_all(futures, 3), -ETIMEDOUT);
	cr_assert_eq(rpost_sim_now(sim) - start_ns, 2 * SECOND);
}

static bool is_never(void *context)
{
	(void)context;
	return false;
}

Test(simulator, a_wait_that_nothing_can_end_is_refused_when_patience_runs_out)
{
	uint64_t start_ns = rpost_sim_now(sim);

	echoes[0].holds = true;
	cr_assert_eq(ask_wait(refs[0], RPOST_FOREVER), -EDEADLK);
	cr_assert_eq(rpost_sim_now(sim) - start_ns, 60 * SECOND);
	cr_assert_eq(rpost_sim_run_until(sim, is_never, NULL, 0), -EDEADLK);
	cr_assert_eq(rpost_sim_run_until(sim, is_never, NULL, SECOND), -ETIMEDOUT);
	cr_assert_eq(rpost_node_wait(client), -EDEADLK);
}

static int stop_never(struct rpost_endpoint *self)
{
	return rpost_defer_stop(self);
}

Test(simulator, a_node_that_would_linger_for_ever_is_killed_by_its_close)
{
	struct rpost_node_options lingering = RPOST_NODE_OPTIONS_INIT;
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_sim_options impatient = RPOST_SIM_OPTIONS_INIT;
	struct rpost_sim *other;
	struct rpost_node *node;

	impatient.patience_ns = 10 * MILLISECOND;
	lingering.linger_ns = RPOST_FOREVER;
	options.on_stop = stop_never;
	cr_assert_eq(rpost_sim_open(&impatient, &other, NULL), 0);
	cr_assert_eq(rpost_sim_add_node(other, &lingering, 0, &node, NULL), 0);
	cr_assert_eq(rpost_spawn(node, "slow", &options, NULL, NULL), 0);
	cr_assert_eq(rpost_node_close(node), -EDEADLK);
	cr_assert_eq(rpost_sim_now(other), impatient.patience_ns);
	cr_assert_eq(rpost_sim_close(other), 0);
}

static bool try_to_run(void *tries)
{
	struct rpost_node *node = client;

	cr_assert_eq(rpost_sim_run(sim, 1), -EDEADLK);
	cr_assert_eq(ask_wait(refs[0], SECOND), -EDEADLK);
	cr_assert_eq(rpost_sim_kill(sim, client), -EDEADLK);
	cr_assert_eq(rpost_sim_restart(sim, &node, NULL), -EDEADLK);
	cr_assert_eq(rpost_sim_add_node(sim, NULL, 0, &node, NULL), -EDEADLK);
	cr_assert_eq(rpost_node_close(client), -EDEADLK);
	cr_assert_eq(rpost_sim_close(sim), -EDEADLK);
	return ++*(int *)tries;
}

static int try_in_task(struct rpost_endpoint *self, void *tries)
{
	(void)self;
	return try_to_run(tries);
}

Test(simulator, nothing_runs_it_from_a_callback_or_a_condition)
{
	int tries = 0;

	cr_assert_eq(rpost_sim_run_until(sim, try_to_run, &tries, SECOND), 0);
	cr_assert_eq(rpost_schedule_now(echoes[0].ref, try_in_task, &tries), 0);
	rpost_sim_run(sim, MILLISECOND);
	cr_assert_eq(tries, 2);
}

static void expect_refusal(int status, int expected, const char *words)
{
	cr_assert_eq(status, expected);
	cr_assert_neq(strstr(error.text, words), NULL, "%s", error.text);
}

Test(simulator, a_blocking_endpoint_is_refused_and_leaves_its_name_free)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	options.placement = RPOST_BLOCKING;
	expect_refusal(rpost_spawn(server, "c", &options, NULL, &error), -ENOTSUP, "RPOST_SHARED");
	options.placement = RPOST_DEDICATED;
	cr_assert_eq(rpost_spawn(server, "c", &options, NULL, NULL), 0);
	cr_assert_eq(rpost_sim_pause(sim, server, 3, 1), 0);
}

Test(simulator, wrong_faults_are_named_and_change_nothing)
{
	struct rpost_sim_faults faults = { .loss = 1 };

	expect_refusal(rpost_sim_set_faults(sim, &faults, &error), -EINVAL, "FAULTS_INIT");
	faults.struct_size = sizeof(faults);
	faults.reordering = 10;
	expect_refusal(rpost_sim_set_faults(sim, &faults, &error), -EINVAL,
		       "reordering cannot be 10");
	faults.reordering = NAN;
	expect_refusal(rpost_sim_set_faults(sim, &faults, &error), -EINVAL, "from 0 to 1");
	faults.reordering = 0;
	faults.delay_ns = RPOST_FOREVER;
	expect_refusal(rpost_sim_set_faults(sim, &faults, &error), -EINVAL, "delay cannot be");
	cr_assert_eq(ask_wait(refs[0], MILLISECOND), 0);
}

Test(simulator, wrong_nodes_cores_and_times_are_refused)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_sim *other = world_open(2);
	struct rpost_node *node;

	expect_refusal(rpost_sim_add_node(sim, NULL, 257, &node, &error), -EINVAL, "1 to 256");
	options.listen = SERVER;
	expect_refusal(rpost_sim_add_node(sim, &options, 0, &node, &error), -EADDRINUSE, SERVER);
	expect_refusal(rpost_sim_restart(other, &server, &error), -EINVAL, "not this simulation's");
	cr_assert_eq(rpost_sim_kill(other, server), -EINVAL);
	cr_assert_eq(rpost_sim_cut(other, NULL, server, true), -EINVAL);
	cr_assert_eq(rpost_sim_pause(sim, server, 3, 1), -EINVAL);
	cr_assert_eq(rpost_sim_run(sim, RPOST_FOREVER), -EINVAL);
	rpost_sim_close(other);
}

Test(simulator, counters_fill_only_the_size_that_the_caller_knows)
{
	struct rpost_sim_counters counters = { .struct_size =
						       offsetof(struct rpost_sim_counters, sent) };

	rpost_sim_get_counters(sim, &counters);
	cr_assert(counters.turns > 0 && counters.sent == 0 && world_count(sim).sent > 0);
}
