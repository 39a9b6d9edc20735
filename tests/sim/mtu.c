/* Paths that are narrower than the nodes at their ends. */
#include <arpa/inet.h>

#include "bulk.h"
#include "link/wire.h"

/* The largest packets with stream bytes that were sent since the last look: out, and back. */
static uint32_t largest[2];
static uint32_t trials;

static bool note_size(void *context, const struct datagram *datagram, const struct address *to)
{
	uint32_t *size = &largest[(ntohl(address_ipv4(to)) & 0xff) != 1];

	(void)context;
	if (datagram->bytes[0] == PACKET_LINK && datagram->bytes[1] == LINK_TRIAL)
		trials++;
	else if (datagram->bytes[0] == PACKET_LINK)
		*size = MAX(*size, datagram->size + DATAGRAM_OVERHEAD);
	return false;
}

static void set_path(uint32_t mtu, double loss)
{
	const struct sim_path path = { .mtu = mtu, .bits_per_second = 200000000 };

	sim_network_set_faults(
		bulk.network,
		&(struct sim_faults){ .delay_ns = DELAY_NS, .loss = loss, .path = path });
}

static void start(uint32_t path_mtu)
{
	bulk_open(seeds_to_run(1).first, 1, SETTINGS("mtu", "9000"));
	sim_network_set_filter(bulk.network, note_size, NULL);
	set_path(path_mtu, 0);
}

/* Datagrams are multiples of 8. */
static uint32_t usable(uint32_t mtu)
{
	return mtu - (mtu - DATAGRAM_OVERHEAD) % 8;
}

static void assert_settles(uint32_t mtu, uint64_t within_ns)
{
	bulk_run(within_ns);
	largest[0] = 0;
	cr_assert_gt(bulk_run(20 * MILLISECOND), 300000, "it carries little at %u", mtu);
	cr_assert_eq(largest[0], usable(mtu), "%u on a path of %u", largest[0], mtu);
	cr_assert_eq(bulk.server_saw.peers_lost, 0);
}

Test(mtu, tries_nothing_on_a_path_that_is_wide_enough, .fini = bulk_close)
{
	start(9000);
	bulk_start();
	bulk_run(50 * MILLISECOND);
	/* The queue that builds up at first may have made probes fire early. */
	trials = 0;
	assert_settles(9000, 500 * MILLISECOND);
	cr_assert_eq(trials, 0);
}

Test(mtu, finds_any_size_exactly)
{
	const uint32_t sizes[] = { 576, 579, 580, 1000, 1280, 1420, 1500, 4352, 8990 };

	for (size_t i = 0; i < count_of(sizes); i++) {
		start(sizes[i]);
		bulk_start();
		assert_settles(sizes[i], 60 * MILLISECOND);
		cr_assert_gt(bulk.counters->over_mtu, 0);
		bulk_close();
	}
}

Test(mtu, answers_a_large_first_ask_soon_and_sizes_each_direction, .fini = bulk_close)
{
	struct address client = address_from_ipv4(htonl(0x0a000002), 7000);
	struct echo echo = { 0 };

	start(0);
	sim_network_set_faults(bulk.network,
			       &(struct sim_faults){ .delay_ns = DELAY_NS, .path.mtu = 1400 });
	cr_assert(sim_network_set_path(bulk.network, &client, &(struct sim_path){ .mtu = 900 }));
	echo_spawn(bulk.server, "echo", 1, &echo);
	struct rpost_ref ref = world_connect(bulk.world, bulk.senders[0].node, AT(SERVER, "echo"));
	uint64_t start_ns = rpost_sim_now(bulk.world);

	cr_assert_eq(world_ask(bulk.world, ref, 0, MIB), 0);
	cr_assert_lt(rpost_sim_now(bulk.world) - start_ns, 20 * MILLISECOND);
	largest[0] = largest[1] = 0;
	cr_assert_eq(world_ask(bulk.world, ref, 1, MIB), 0);
	cr_assert_eq(largest[0], usable(1400));
	cr_assert_eq(largest[1], usable(900));
}

/* The buffer is endless, so the first fall finds a whole stream window of jumbo packets in
 * flight. */
Test(mtu, follows_a_path_that_falls_and_rises_during_a_transfer, .fini = bulk_close)
{
	const uint32_t sizes[] = { 576, 1500, 1280, 9000 };

	start(9000);
	bulk_start();
	assert_settles(9000, 300 * MILLISECOND);
	for (size_t i = 0; i < count_of(sizes); i++) {
		set_path(sizes[i], 0);
		assert_settles(sizes[i], 1500 * MILLISECOND);
	}
}

Test(mtu, finds_the_size_through_loss, .fini = bulk_close)
{
	start(0);
	set_path(1280, 0.05);
	bulk_start();
	assert_settles(1280, 500 * MILLISECOND);
	cr_assert_gt(bulk.counters->lost, 0);
}

Test(mtu, is_not_shrunk_by_a_partition, .fini = bulk_close)
{
	start(9000);
	bulk_start();
	bulk_run(10 * MILLISECOND);
	rpost_sim_partition(bulk.world, bulk.server, NULL, true);
	bulk_run(2 * SECOND);
	cr_assert_gt(trials, 0);
	rpost_sim_heal(bulk.world);
	for (int slice = 0; slice < 30; slice++) {
		largest[0] = 0;
		if (bulk_run(10 * MILLISECOND) > 100000)
			cr_assert_eq(largest[0], usable(9000));
	}
	assert_settles(9000, 0);
}

Test(mtu, grows_back_after_a_search_under_heavy_loss, .fini = bulk_close)
{
	start(9000);
	bulk_start();
	set_path(1000, 0.3);
	bulk_run(500 * MILLISECOND);
	largest[0] = 0;
	bulk_run(100 * MILLISECOND);
	cr_assert_leq(largest[0], 1000);
	set_path(9000, 0);
	assert_settles(9000, SECOND);
}

/* Pings pass between the first cores, so the link to the second hears nothing. Each roll call
 * hastens its probe, which on a slow path is sooner than the probe's own timeout. */
Test(slow_path, an_mtu_is_found_though_roll_calls_keep_hastening_probes)
{
	for (uint64_t delay_ns = 4 * MILLISECOND; delay_ns <= 40 * MILLISECOND;
	     delay_ns += 4 * MILLISECOND) {
		struct rpost_sim *slow = world_open(delay_ns);
		struct rpost_node *far =
			world_add(slow, SERVER, 2, NULL, SETTINGS("shared_cores", "2"));
		struct rpost_node *near = world_add(slow, CLIENT, 1, NULL, NULL);
		struct echo far_echo = { 0 };

		world_set_faults(
			slow, (struct rpost_sim_faults){ .delay_ns = delay_ns, .path_mtu = 1000 });
		echo_spawn(far, "echo", 2, &far_echo);
		struct rpost_ref ref = world_connect(slow, near, AT(SERVER, "echo"));

		cr_assert_eq(world_ask(slow, ref, 0, 8), 0);
		cr_assert_eq(world_ask(slow, ref, 1, 30000), 0);
		cr_assert_gt(world_count(slow).over_mtu, 0);
		rpost_sim_close(slow);
	}
}
