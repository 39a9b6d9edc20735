/* Peers that come, go, stall and restart. */
#include "link/wire.h"
#include "pair.h"

static void open_server(void)
{
	pair_open_server(1, "2");
}

static void open_pair(void)
{
	pair_open(1, 1, "2");
	rpost_sim_run(pair.world, MILLISECOND);
}

TestSuite(peers, .init = open_pair, .fini = pair_close);

static struct rpost_future *start_ask(uint32_t type)
{
	struct rpost_future *future;

	cr_assert_eq(rpost_ask_future(pair.ref, type, "ping", 4, RPOST_FOREVER, &future), 0);
	return future;
}

static bool drop_first_reply(void *context, const struct datagram *datagram,
			     const struct address *to)
{
	(void)context;
	(void)to;
	return pair_network()->filtered == 0 && pair.echo.handled == 3 &&
	       memmem(datagram->bytes, datagram->size, "ping", 4);
}

Test(peers, a_lost_reply_is_resent_within_a_probe_and_the_handler_runs_once)
{
	sim_network_set_filter(simulator_network(pair.world), drop_first_reply, NULL);
	cr_assert_eq(world_ask(pair.world, pair.ref, 0, 8), 0);
	cr_assert_eq(world_ask(pair.world, pair.ref, 1, 8), 0);
	uint64_t start_ns = rpost_sim_now(pair.world);

	cr_assert_eq(world_finish(pair.world, start_ask(2)), 0);
	cr_assert_eq(pair_network()->filtered, 1, "the fault never fired");
	cr_assert_eq(pair.echo.handled, 3);
	cr_assert_lt(rpost_sim_now(pair.world) - start_ns, 300 * MICROSECOND);
}

Test(peers, many_small_messages_share_a_packet)
{
	uint64_t before = counters_of(pair.client).packets_sent;

	for (uint32_t i = 0; i < 1000; i++)
		cr_assert_eq(rpost_tell(pair.ref, i, pattern(), 32), 0);
	cr_assert_eq(world_flush(pair.world, pair.ref), 0);
	rpost_sim_run(pair.world, MILLISECOND);
	cr_assert_eq(pair.echo.handled, 1000);
	cr_assert_lt(counters_of(pair.client).packets_sent - before, 70);
}

Test(peers, sixteen_mebibytes_come_back_whole_under_loss)
{
	world_set_faults(pair.world, (struct rpost_sim_faults){ .loss = 0.05,
								.reordering = 0.05,
								.delay_ns = DELAY_NS });
	cr_assert_eq(world_ask(pair.world, pair.ref, 0, 16 * MIB), 0);
	cr_assert_eq(world_ask(pair.world, pair.ref, 1, 16 * MIB + 1), -EMSGSIZE);
	cr_assert_lt(500, pair_network()->lost);
}

Test(peers, a_silent_peer_is_lost_within_the_liveness_time_and_its_asks_may_have_run)
{
	pair.echo.holds = true;
	struct rpost_future *future = start_ask(0);

	rpost_sim_run(pair.world, MILLISECOND);
	rpost_sim_kill(pair.world, pair.server);
	uint64_t start_ns = rpost_sim_now(pair.world);
	const struct rpost_result *result = result_of(future);

	cr_assert_eq(result->status, -ECONNRESET);
	cr_assert(result->may_have_run);
	cr_assert_leq(rpost_sim_now(pair.world) - start_ns, 3 * SECOND);
	cr_assert_lt(2800 * MILLISECOND, rpost_sim_now(pair.world) - start_ns);
	cr_assert_eq(pair.client_saw.peers_lost, 1);
	cr_assert_eq(rpost_tell(pair.ref, 0, NULL, 0), -ECONNRESET);
}

Test(peers, what_never_left_the_outbox_is_a_dead_letter_and_never_ran)
{
	pair.echo.holds = true;
	uint32_t sent = world_fill(pair.world, pair.ref, 4000);
	struct rpost_future *future = start_ask(sent);

	rpost_sim_kill(pair.world, pair.server);
	const struct rpost_result *result = result_of(future);

	cr_assert_eq(result->status, -ECONNRESET);
	cr_assert_not(result->may_have_run);
	cr_assert_eq(pair.client_saw.dead_reason, -ECONNRESET);
	cr_assert_eq(pair.client_saw.dead_letters + pair.server_saw.dead_letters, sent + 1);
}

Test(peers, a_restart_is_seen_at_once_and_nothing_crosses_to_the_successor)
{
	cr_assert_eq(world_ask(pair.world, pair.ref, 0, 8), 0);
	rpost_sim_kill(pair.world, pair.server);
	open_server();
	uint64_t start_ns = rpost_sim_now(pair.world);

	cr_assert_eq(world_finish(pair.world, start_ask(1)), -ECONNRESET);
	cr_assert_lt(rpost_sim_now(pair.world) - start_ns, MILLISECOND);
	cr_assert_str_eq(pair.client_saw.cause, "it restarted");
	pair.ref = world_connect(pair.world, pair.client, AT(SERVER, "echo"));
	cr_assert_eq(pair.echo.handled, 0);
	cr_assert_eq(world_ask(pair.world, pair.ref, 0, 8), 0);
	cr_assert_eq(pair.echo.handled, 1);
}

Test(peers, a_restarted_client_replaces_its_old_peering)
{
	rpost_sim_kill(pair.world, pair.client);
	pair.client = world_add(pair.world, CLIENT, 1, NULL, NULL);
	pair.ref = world_connect(pair.world, pair.client, AT(SERVER, "echo"));
	cr_assert_eq(world_ask(pair.world, pair.ref, 0, 8), 0);
	cr_assert_eq(pair.server_saw.peers_lost, 1);
	cr_assert_str_eq(pair.server_saw.cause, "it restarted");
}

Test(peers, a_short_partition_loses_nothing)
{
	rpost_sim_partition(pair.world, pair.server, NULL, true);
	for (uint32_t i = 0; i < 500; i++)
		cr_assert_eq(rpost_tell(pair.ref, i, pattern(), 64), 0);
	rpost_sim_run(pair.world, 2500 * MILLISECOND);
	cr_assert_eq(pair.echo.handled, 0);
	rpost_sim_partition(pair.world, pair.server, NULL, false);
	cr_assert_eq(world_ask(pair.world, pair.ref, 500, 8), 0);
	cr_assert_eq(pair.echo.handled, 501);
	cr_assert_eq(pair.echo.out_of_order + pair.client_saw.peers_lost, 0);
}

Test(peers, an_idle_peering_lasts)
{
	rpost_sim_run(pair.world, 120 * SECOND);
	cr_assert_eq(world_ask(pair.world, pair.ref, 0, 8), 0);
	cr_assert_lt(pair_network()->sent, 1500);
}

Test(peers, one_stalled_core_does_not_end_the_peering)
{
	rpost_sim_pause(pair.world, pair.server, 2, 20 * SECOND);
	cr_assert_eq(world_finish(pair.world, start_ask(0)), 0);
	cr_assert_leq(20 * SECOND, rpost_sim_now(pair.world));
	cr_assert_eq(pair.client_saw.peers_lost, 0);
}

Test(peers, nodes_that_were_paused_together_do_not_judge_each_other)
{
	rpost_sim_pause(pair.world, pair.server, RPOST_SIM_EVERY_CORE, 30 * SECOND);
	rpost_sim_pause(pair.world, pair.client, RPOST_SIM_EVERY_CORE, 29 * SECOND);
	cr_assert_eq(world_finish(pair.world, start_ask(0)), 0);
	cr_assert_eq(pair.client_saw.peers_lost + pair.server_saw.peers_lost, 0);
}

Test(peers, a_peer_that_gave_up_on_a_paused_node_is_found_again)
{
	rpost_sim_pause(pair.world, pair.client, RPOST_SIM_EVERY_CORE, 10 * SECOND);
	rpost_sim_run(pair.world, 10 * SECOND);
	cr_assert_str_eq(pair.server_saw.cause, "it went silent");
	pair.ref = world_connect(pair.world, pair.client, AT(SERVER, "echo"));
	cr_assert_eq(world_ask(pair.world, pair.ref, 0, 8), 0);
	cr_assert_eq(pair.client_saw.peers_lost, 1);
}

Test(peers, closing_flushes_what_was_accepted_and_says_goodbye)
{
	world_set_faults(pair.world,
			 (struct rpost_sim_faults){ .loss = 0.2, .delay_ns = DELAY_NS });
	for (uint32_t i = 0; i < 20; i++)
		cr_assert_eq(rpost_tell(pair.ref, i, pattern(), 50000), 0);
	cr_assert_eq(rpost_node_close(pair.client), 0);
	/* The goodbye may be lost too. */
	rpost_sim_run(pair.world, 4500 * MILLISECOND);
	cr_assert_eq(pair.echo.handled, 20);
	cr_assert_neq(pair_network()->lost, 0);
	cr_assert_eq(pair.server_saw.peers_lost, 1);
	cr_assert_eq(pair.client_saw.peers_lost, 0);
}

Test(peers, closing_gives_up_at_its_deadline_and_says_so)
{
	pair.echo.holds = true;
	world_fill(pair.world, pair.ref, 1000);
	uint64_t start_ns = rpost_sim_now(pair.world);

	cr_assert_eq(rpost_node_close(pair.client), -ETIMEDOUT);
	cr_assert_lt(rpost_sim_now(pair.world) - start_ns, 5100 * MILLISECOND);
	cr_assert_eq(pair.client_saw.dead_reason, -ESHUTDOWN);
}

static struct {
	uint8_t bytes[DATAGRAM_MAX];
	struct datagram datagram;
	struct address to;
} captured;

static bool capture_ask(void *context, const struct datagram *datagram, const struct address *to)
{
	(void)context;
	if (!captured.datagram.size && memmem(datagram->bytes, datagram->size, "ping", 4)) {
		captured.datagram = *datagram;
		captured.datagram.bytes = memcpy(captured.bytes, datagram->bytes, datagram->size);
		captured.to = *to;
	}
	return false;
}

Test(peers, malformed_datagrams_are_counted_and_change_nothing)
{
	struct sim_network *wire = simulator_network(pair.world);
	struct link_header *header = (void *)captured.bytes;
	struct sim_random random = { 3 };

	sim_network_set_filter(wire, capture_ask, NULL);
	cr_assert_eq(world_finish(pair.world, start_ask(0)), 0);
	header->acked_offset += 4096;
	sim_network_inject(wire, &captured.datagram, &captured.to, 0);
	header->acked_offset -= 4096;
	header->flags = RANGES_MAX + 1;
	sim_network_inject(wire, &captured.datagram, &captured.to, 0);
	for (captured.datagram.size = 1; captured.datagram.size <= 100; captured.datagram.size++) {
		sim_random_fill(&random, captured.bytes, captured.datagram.size);
		captured.bytes[0] &= 0x7f;
		sim_network_inject(wire, &captured.datagram, &captured.to, 0);
	}
	cr_assert_eq(world_ask(pair.world, pair.ref, 1, 8), 0);
	cr_assert_eq(counters_of(pair.server).packets_malformed, 102);
	cr_assert_eq(pair.echo.handled, 2);
}

Test(peers, a_node_that_is_full_refuses_the_next_peer)
{
	struct rpost_node *full =
		world_add(pair.world, "10.0.0.3:1", 1, NULL, SETTINGS("peers_max", "1"));
	struct echo echo = { 0 };
	struct rpost_ref ref;

	echo_spawn(full, "echo", 0, &echo);
	cr_assert_eq(world_lookup(pair.world, pair.client, AT("10.0.0.3:1", "echo"), &ref), 0);
	cr_assert_eq(world_lookup(pair.world, pair.server, AT("10.0.0.3:1", "echo"), &ref),
		     -ECONNREFUSED);
	rpost_sim_kill(pair.world, full);
}
