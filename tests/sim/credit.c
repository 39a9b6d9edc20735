/* What a slow endpoint or a greedy peer can and cannot do to others. */
#include "link/frame.h"
#include "world.h"

static struct rpost_sim *world;
static struct rpost_node *server;
static struct rpost_node *client;
static struct echo slow;
static struct echo quick;

static void open_nodes(void)
{
	world = world_open(2);
	server = world_add(world, SERVER, 1, NULL, NULL);
	client = world_add(world, CLIENT, 1, NULL, NULL);
	echo_spawn(server, "slow", 0, &slow);
	echo_spawn(server, "quick", 0, &quick);
}

static void close_nodes(void)
{
	rpost_sim_close(world);
}

TestSuite(credit, .init = open_nodes, .fini = close_nodes);

static void let_slow_go(void)
{
	slow.holds = false;
	rpost_retry_held(slow.ref);
}

static void check_stall_is_bounded_and_private(size_t size, uint64_t count_max)
{
	struct rpost_ref to_slow = world_connect(world, client, AT(SERVER, "slow"));
	struct rpost_ref to_quick = world_connect(world, client, AT(SERVER, "quick"));

	slow.holds = true;
	uint32_t sent = world_fill(world, to_slow, size);
	uint64_t start_ns = rpost_sim_now(world);

	cr_assert_lt(sent, count_max);
	cr_assert_eq(world_ask(world, to_quick, 0, 32), 0);
	cr_assert_lt(rpost_sim_now(world) - start_ns, 50 * MICROSECOND);
	let_slow_go();
	cr_assert_eq(world_flush(world, to_slow), 0);
	rpost_sim_run(world, 10 * MILLISECOND);
	cr_assert_eq(slow.handled, sent);
	cr_assert_eq(slow.out_of_order, 0);
}

Test(credit, a_stalled_endpoint_holds_few_empty_messages_and_delays_no_other)
{
	check_stall_is_bounded_and_private(0, 10000);
}

Test(credit, a_stalled_endpoint_holds_few_large_messages_and_delays_no_other)
{
	check_stall_is_bounded_and_private(MIB, 36);
}

Test(credit, a_small_ask_overtakes_a_large_message_to_another_endpoint)
{
	struct rpost_ref to_slow = world_connect(world, client, AT(SERVER, "slow"));
	struct rpost_ref to_quick = world_connect(world, client, AT(SERVER, "quick"));

	cr_assert_eq(rpost_tell(to_slow, 0, pattern(), 16 * MIB), 0);
	rpost_sim_run(world, 200 * MICROSECOND);
	uint64_t packets = counters_of(client).packets_sent;

	cr_assert_lt(100, packets, "the large message has not begun");
	cr_assert_eq(world_ask(world, to_quick, 0, 32), 0);
	cr_assert_eq(slow.handled, 0);
	cr_assert_lt(counters_of(client).packets_sent - packets, 1500);
	cr_assert_eq(world_flush(world, to_slow), 0);
	cr_assert_eq(slow.bytes, 16 * MIB);
}

Test(credit, clients_that_come_and_go_leave_a_stalled_endpoint_bounded)
{
	slow.holds = true;
	for (uint32_t i = 0; i < 40; i++) {
		struct rpost_node *visitor = world_add(world, NULL, 1, NULL, NULL);

		cr_assert_eq(rpost_tell(world_connect(world, visitor, AT(SERVER, "slow")), 0,
					pattern(), 4 * MIB),
			     0);
		rpost_sim_run(world, 20 * MILLISECOND);
		rpost_sim_kill(world, visitor);
	}
	rpost_sim_run(world, 4 * SECOND);
	let_slow_go();
	rpost_sim_run(world, MILLISECOND);
	cr_assert_leq(48 * MIB, slow.bytes);
	cr_assert_leq(slow.bytes, 64 * MIB);
	cr_assert_eq(
		world_ask(world, world_connect(world, client, AT(SERVER, "slow")), 0, 16 * MIB), 0);
}

static bool count_recalls(void *context, const struct datagram *datagram, const struct address *to)
{
	(void)to;
	/* FRAME_RECALL with its one word, as the first frame of a packet with no ranges. */
	*(uint32_t *)context += datagram->size >= 40 && datagram->bytes[24] == FRAME_RECALL &&
				datagram->bytes[25] == 1 && datagram->bytes[1] == 0;
	return false;
}

Test(credit, idle_senders_give_their_credit_back_when_it_is_short_and_get_it_again)
{
	struct rpost_ref refs[12];
	uint32_t recalls = 0;
	uint32_t sent = 0;

	for (size_t i = 0; i < count_of(refs); i++) {
		refs[i] = world_connect(world, world_add(world, NULL, 1, NULL, NULL),
					AT(SERVER, "quick"));
		for (uint32_t k = 0; k < 10; k++)
			cr_assert_eq(rpost_tell(refs[i], sent++, pattern(), MIB + k), 0);
		cr_assert_eq(world_flush(world, refs[i]), 0);
	}
	sim_network_set_filter(simulator_network(world), count_recalls, &recalls);
	rpost_sim_run(world, SECOND);
	sim_network_set_filter(simulator_network(world), NULL, NULL);
	cr_assert_neq(recalls, 0);
	for (size_t i = 0; i < count_of(refs); i++)
		cr_assert_eq(world_ask(world, refs[i], sent++, 100), 0);
	cr_assert_eq(quick.out_of_order, 0);
}

static bool is_answering(void *context)
{
	(void)context;
	return quick.handled > 0;
}

Test(credit, asks_wait_while_too_many_of_their_replies_do)
{
	struct rpost_ref ref = world_connect(world, client, AT(SERVER, "quick"));
	struct rpost_future *futures[30];

	quick.reply_size = 4 * MIB;
	for (uint32_t i = 0; i < count_of(futures); i++)
		cr_assert_eq(rpost_ask_future(ref, i, NULL, 0, 0, &futures[i]), 0);
	cr_assert_eq(rpost_tell(ref, count_of(futures), NULL, 0), 0);
	cr_assert_eq(rpost_sim_run_until(world, is_answering, NULL, SECOND), 0);
	rpost_sim_pause(world, client, RPOST_SIM_EVERY_CORE, SECOND);
	rpost_sim_run(world, SECOND);
	cr_assert_eq(quick.handled, 8);
	for (uint32_t i = 0; i < count_of(futures); i++)
		cr_assert_eq(world_finish(world, futures[i]), 0);
	cr_assert_eq(quick.handled, count_of(futures) + 1);
	cr_assert_eq(quick.out_of_order, 0);
}

Test(credit, a_ref_that_is_released_and_taken_again_keeps_its_order)
{
	for (uint32_t i = 0; i < 50; i++) {
		struct rpost_ref ref = world_connect(world, client, AT(SERVER, "quick"));

		cr_assert_eq(rpost_tell(ref, i, pattern(), i % 2 ? 8 : 200000), 0);
		rpost_ref_release(ref);
		cr_assert_eq(rpost_tell(ref, 0, NULL, 0), -ENOENT);
		if (i % 10 == 0)
			rpost_sim_run(world, 2 * SECOND);
	}
	rpost_sim_run(world, SECOND);
	cr_assert_eq(quick.handled, 50);
	cr_assert_eq(quick.out_of_order, 0);
}

Test(credit, nodes_that_close_together_do_not_wait_for_each_other)
{
	struct echo other = { 0 };

	echo_spawn(client, "other", 0, &other);
	struct rpost_ref refs[] = { world_connect(world, client, AT(SERVER, "quick")),
				    world_connect(world, server, AT(CLIENT, "other")) };

	for (size_t i = 0; i < 2 * count_of(refs); i++)
		cr_assert_eq(rpost_tell(refs[i % 2], 0, pattern(), 8 * MIB), 0);
	rpost_node_shutdown(server);
	uint64_t start_ns = rpost_sim_now(world);

	cr_assert_eq(rpost_node_close(client), 0);
	cr_assert_eq(rpost_node_close(server), 0);
	cr_assert_lt(rpost_sim_now(world) - start_ns, 100 * MILLISECOND);
}

static bool drop_full_packets(void *context, const struct datagram *datagram,
			      const struct address *to)
{
	(void)context;
	(void)to;
	return datagram->size > 500 && datagram->from.port != 7000;
}

Test(credit, a_peer_that_sits_on_credit_that_others_need_is_given_up)
{
	struct rpost_ref refs[4];

	/* They go on answering pings, but their messages never get through. */
	for (size_t i = 0; i < count_of(refs); i++)
		refs[i] = world_connect(world, world_add(world, NULL, 1, NULL, NULL),
					AT(SERVER, "quick"));
	for (size_t i = 0; i < count_of(refs); i++)
		cr_assert_eq(rpost_tell(refs[i], 0, pattern(), 16 * MIB), 0);
	sim_network_set_filter(simulator_network(world), drop_full_packets, NULL);
	rpost_sim_run(world, MILLISECOND);
	cr_assert_eq(
		world_ask(world, world_connect(world, client, AT(SERVER, "quick")), 0, 16 * MIB),
		0);
	cr_assert_neq(counters_of(server).peers_lost, 0);
	cr_assert_eq(quick.handled, 1);
}

static void fill(struct rpost_endpoint *self, struct rpost_ref ref)
{
	(void)ref;
	while (rpost_tell(quick.ref, 0, pattern(), 1000) == 0)
		++*(uint32_t *)rpost_state(self);
}

static int start_filling(struct rpost_endpoint *self)
{
	fill(self, quick.ref);
	return 0;
}

Test(credit, senders_that_wait_for_one_inbox_take_turns)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	static uint32_t sent[2];

	options.on_start = start_filling;
	options.on_writable = fill;
	for (size_t i = 0; i < count_of(sent); i++) {
		options.state = &sent[i];
		cr_assert_eq(rpost_spawn(server, i ? "b" : "a", &options, NULL, NULL), 0);
	}
	rpost_sim_run(world, MILLISECOND);
	cr_assert_lt(sent[0], 2 * sent[1]);
	cr_assert_lt(sent[1], 2 * sent[0]);
}

struct flood {
	struct rpost_ref to;
	uint32_t sent;
	uint32_t first_refused;
};

#define FLOOD_MESSAGES 10U

static void flood_more(struct rpost_endpoint *self, struct rpost_ref ref)
{
	struct flood *flood = rpost_state(self);

	for (; flood->sent < FLOOD_MESSAGES; flood->sent++) {
		int status = rpost_tell(ref, flood->sent, pattern(), MIB);

		if (status == 0)
			continue;
		cr_assert_eq(status, -EAGAIN);
		if (!flood->first_refused)
			flood->first_refused = flood->sent;
		return;
	}
}

static int start_flood(struct rpost_endpoint *self)
{
	flood_more(self, ((struct flood *)rpost_state(self))->to);
	return 0;
}

Test(credit, an_outbox_takes_two_mib_from_its_own_core_and_then_says_when_it_takes_more)
{
	static struct flood flood;
	struct rpost_endpoint_options options = { .struct_size = sizeof(options),
						  .state = &flood,
						  .on_start = start_flood,
						  .on_writable = flood_more };
	struct rpost_ref flooder;

	flood.to = world_connect(world, client, AT(SERVER, "quick"));
	cr_assert_eq(rpost_spawn(client, "flooder", &options, &flooder, NULL), 0);
	rpost_sim_run(world, SECOND);
	cr_assert_eq(flood.first_refused, 2);
	cr_assert_eq(quick.handled, FLOOD_MESSAGES);
	cr_assert_eq(quick.out_of_order, 0);
}
