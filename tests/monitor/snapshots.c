/* What snapshots hold, through the API. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ringpost_sim.h"
#include "watched.h"

TestSuite(snapshots, .fini = watched_close, .timeout = 120);

static void jam(struct rpost_ref ref)
{
	OK(rpost_tell(ref, UNTIL_RELEASED, NULL, 0));
	AWAIT(begun > 0);
}

Test(snapshots, depth_covers_the_inbox_channels_and_large_messages_while_the_core_is_stuck)
{
	static char large[100000];
	struct rpost_channel *channel;

	watched_open();
	struct rpost_ref ref = SPAWN("stuck");

	OK(rpost_channel_open(ref, 1024, &channel));
	jam(ref);
	uint64_t bytes = look_at("stuck")->waiting_bytes;

	for (int i = 0; i < 32; i++)
		OK(rpost_channel_tell(channel, 0, large, 8));
	cr_assert_eq(look_at("stuck")->waiting_bytes, bytes + 512);
	cr_assert_float_eq(look_at("stuck")->fullness, 0.5, 1e-9);
	OK(rpost_tell(ref, 0, large, sizeof(large)));
	cr_assert_gt(look_at("stuck")->waiting_bytes, bytes + 512 + sizeof(large));
	cr_assert_str_eq(rpost_stats_core(look(), 0)->running->name, "stuck");
	is_released = true;
	AWAIT(look_at("stuck")->messages_handled == 34 && look_at("stuck")->waiting_bytes == 0);
	AWAIT(rpost_stats_core(look(), 0)->running == NULL);
	rpost_channel_close(channel);
}

Test(snapshots, a_long_name_is_whole_and_a_successor_starts_from_nothing)
{
	char name[RPOST_NAME_MAX + 1] = "";

	watched_open();
	for (size_t size = 1; size <= RPOST_NAME_MAX; size++) {
		struct rpost_ref ref = SPAWN(memset(name, 'n', size));

		cr_assert_eq(look_at(name)->messages_handled, 0);
		OK(rpost_tell(ref, 0, NULL, 0));
		OK(rpost_stop(ref));
		AWAIT(!look_at(name));
	}
	cr_assert_eq(counters_of(node).messages_handled, RPOST_NAME_MAX);
}

static int refuse_some(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	return message->type ? rpost_refuse(message, -EDOM, "no") : 0;
}

/* `node` listens, on a simulated network. */
static struct rpost_sim *simulate(struct rpost_node **client)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_sim *sim;

	options.name = "simulated";
	options.listen = "10.0.0.1:7000";
	OK(rpost_sim_open(NULL, &sim, NULL));
	OK(rpost_sim_add_node(sim, &options, 0, &node, NULL));
	OK(rpost_sim_add_node(sim, NULL, 0, client, NULL));
	return sim;
}

static void end_simulation(struct rpost_sim *sim)
{
	OK(rpost_sim_close(sim));
	node = NULL;
}

Test(snapshots, dead_letters_have_reasons_and_are_not_counted_as_handled)
{
	struct rpost_endpoint_options picky = { .on_message = refuse_some };
	struct rpost_envelope brief = RPOST_ENVELOPE_INIT;
	struct rpost_node *client;
	struct rpost_sim *sim = simulate(&client);
	struct rpost_ref near = spawn_with("picky", picky);
	struct rpost_ref far;

	OK(rpost_connect(client, "ringpost://10.0.0.1:7000/picky", 0, &far, NULL));
	for (uint32_t i = 0; i < 200; i++)
		OK(rpost_tell(i < 100 ? far : near, i % 10 == 0, NULL, 0));
	OK(rpost_tell(SPAWN("fenced", .fenced = true), 0, NULL, 0));
	brief.to = SPAWN("late", .explicit_start = true);
	brief.ttl_ns = 1000;
	OK(rpost_send(&brief));
	OK(rpost_send(&brief));
	struct rpost_ref never = SPAWN("never", .explicit_start = true);

	for (int i = 0; i < 3; i++)
		OK(rpost_tell(never, 0, NULL, 0));
	OK(rpost_sim_run(sim, RPOST_MILLISECONDS(10)));
	cr_assert(look_at("late")->is_halted && !look_at("picky")->is_halted);
	OK(rpost_start(brief.to));
	OK(rpost_stop(never));
	OK(rpost_sim_run(sim, RPOST_MILLISECONDS(10)));
	struct rpost_counters all = counters_of(node);

	cr_assert(all.dead_letters_fenced == 1 && all.dead_letters_expired == 2);
	cr_assert(all.dead_letters_no_endpoint == 3 && all.dead_letters_other == 20);
	cr_assert(all.dead_letters == 26 && all.messages_handled == 180);
	cr_assert(look_at("picky")->dead_letters == 20 &&
		  look_at("picky")->messages_handled == 180);
	cr_assert_arr_eq(rpost_stats_node(look())->counters, &all, sizeof(all));
	cr_assert_arr_eq(rpost_stats_core(look(), 0)->counters, &all, sizeof(all));
	end_simulation(sim);
}

Test(snapshots, a_peers_messages_that_overflow_the_inbox_are_the_backlog)
{
	struct rpost_node *client;
	struct rpost_sim *sim = simulate(&client);
	struct rpost_ref near = SPAWN("small", .inbox_bytes = 256, .explicit_start = true);
	struct rpost_ref far;

	OK(rpost_connect(client, "ringpost://10.0.0.1:7000/small", 0, &far, NULL));
	for (int i = 0; i < 50; i++)
		OK(rpost_tell(far, 0, (char[200]){ 0 }, 200));
	OK(rpost_sim_run(sim, RPOST_MILLISECONDS(10)));
	cr_assert_eq(look_at("small")->backlog, 50);
	OK(rpost_start(near));
	OK(rpost_sim_run(sim, RPOST_MILLISECONDS(10)));
	cr_assert(look_at("small")->backlog == 0 && look_at("small")->messages_handled == 50);
	end_simulation(sim);
}

Test(snapshots, a_link_shows_its_round_trip_resends_and_what_waits)
{
	struct rpost_sim_faults faults = RPOST_SIM_FAULTS_INIT;
	struct rpost_node *client;
	struct rpost_sim *sim = simulate(&client);
	struct rpost_node *server = node;
	struct rpost_future *future;
	struct rpost_ref far;

	SPAWN("echo");
	faults.delay_ns = RPOST_MILLISECONDS(1);
	faults.corruption = 0.1;
	OK(rpost_sim_set_faults(sim, &faults, NULL));
	OK(rpost_connect(client, "ringpost://10.0.0.1:7000/echo", 0, &far, NULL));
	for (int i = 0; i < 100; i++, rpost_future_release(future))
		OK(rpost_ask_wait(far, 0, NULL, 0, 0, &future));
	cr_assert_gt(counters_of(server).packets_foreign, 0);
	cr_assert_eq(counters_of(server).packets_dropped, counters_of(server).packets_foreign);
	OK(rpost_sim_partition(sim, client, server, true));
	OK(rpost_tell(far, 0, (char[1000]){ 0 }, 1000));
	OK(rpost_sim_run(sim, RPOST_MILLISECONDS(10)));
	node = client;
	const struct rpost_link_stats *link = rpost_stats_link(look(), 0);

	cr_assert_str_eq(link->peer_name, "simulated");
	cr_assert_str_eq(link->peer_address, "10.0.0.1:7000");
	cr_assert_eq(link->peer_id, rpost_node_identity(server)->id);
	cr_assert(link->rtt_ns >= RPOST_MILLISECONDS(2) && link->rtt_ns < RPOST_MILLISECONDS(3));
	cr_assert(link->packets_resent > 0 &&
		  link->packets_resent == counters_of(client).packets_resent);
	cr_assert(link->packets_sent > 100 && link->packets_received >= 100);
	cr_assert(link->waiting_bytes >= 1000 && link->bytes_sent > link->waiting_bytes);
	OK(rpost_sim_run(sim, RPOST_SECONDS(10)));
	cr_assert_null(rpost_stats_link(look(), 0), "a lost peer's link is still listed");
	end_simulation(sim);
}

static size_t nodes_of(int pid)
{
	struct rpost_stats *first;
	size_t found = 0;

	OK(rpost_stats_find(pid, NULL, &first, NULL));
	for (const struct rpost_stats *at = first; at; at = rpost_stats_next(at))
		found++;
	rpost_stats_free(first);
	return found;
}

Test(snapshots, a_simulated_node_is_not_found_from_outside)
{
	struct rpost_node *client;
	struct rpost_sim *sim = simulate(&client);

	cr_assert_eq(nodes_of(getpid()), 0);
	end_simulation(sim);
}

Test(snapshots, a_forked_child_is_not_taken_for_the_node_and_a_closed_node_is_gone)
{
	watched_open();
	pid_t child = fork();

	if (child == 0) {
		alarm(60);
		pause();
	}
	size_t in_child = nodes_of(child);

	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	cr_assert(in_child == 0 && nodes_of(getpid()) == 1);
	OK(rpost_node_close(node));
	node = NULL;
	cr_assert_eq(nodes_of(getpid()), 0);
}

Test(snapshots, past_the_limit_on_file_size_only_the_view_from_outside_is_partial)
{
	struct rpost_stats *outside;
	struct rlimit usual;
	char name[16];

	OK(getrlimit(RLIMIT_FSIZE, &usual));
	OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MIB, usual.rlim_max }));
	watched_open();
	for (int i = 0; i < 5000; i++) {
		(void)snprintf(name, sizeof(name), "%d", i);
		SPAWN(name, .inbox_bytes = 256);
	}
	OK(setrlimit(RLIMIT_FSIZE, &usual));
	OK(rpost_stats_find(getpid(), NULL, &outside, NULL));
	cr_assert(rpost_stats_node(outside)->is_partial);
	cr_assert_lt(rpost_stats_node(outside)->endpoint_count, 5000);
	cr_assert_eq(rpost_stats_node(look())->endpoint_count, 5000);
	rpost_stats_free(outside);
}
