/* A keyed dial that is under way: what strangers, slow answers and new keys do to it. */
#include "scene.h"

TestSuite(dials, .init = scene_open, .fini = scene_close);

static bool is_welcome(const struct recorded *packet)
{
	return packet->notice.kind == PACKET_WELCOME;
}

/* The dial outlasts the lookup. */
static void start_dial(void)
{
	cr_assert_eq(
		rpost_connect(scene.client, AT(SERVER, "echo"), 20 * MILLISECOND, &scene.ref, NULL),
		-ETIMEDOUT);
}

Test(dials, false_cookies_do_not_each_cost_a_key_pair_and_a_hello)
{
	const uint32_t forgeries = 50;
	uint32_t hellos = 0;

	scene_add_pair();
	scene.drops = is_welcome;
	start_dial();
	struct recorded cookie = scene_find(PACKET_COOKIE, 0);
	uint64_t received = counters_of(scene.client).packets_received;

	scene.taped = 0;
	for (uint32_t i = 0; i < forgeries; i++) {
		cookie.notice.cookie++;
		scene_inject(&cookie);
		rpost_sim_run(scene.world, MILLISECOND);
	}
	for (uint32_t i = 0; i < scene.taped; i++)
		hellos += scene.tape[i].notice.kind == PACKET_HELLO;
	cr_assert_geq(counters_of(scene.client).packets_received, received + forgeries);
	cr_assert_leq(hellos, 2);
	scene.drops = NULL;
	scene_connect();
}

static bool forge_a_cookie_before_the_welcome(const struct recorded *packet)
{
	struct recorded forged = { packet->to, packet->from, sizeof(struct notice),
				   .notice = { PACKET_COOKIE, WIRE_VERSION,
					       .to_id = packet->notice.from_id,
					       .cookie = packet->notice.cookie + 1 } };

	if (packet->notice.kind == PACKET_HELLO && packet->size == sizeof(struct keyed_greeting))
		scene_inject(&forged);
	return false;
}

Test(dials, a_false_cookie_does_not_spoil_the_welcome_that_is_on_its_way)
{
	scene_add_pair();
	scene.drops = forge_a_cookie_before_the_welcome;
	scene_connect();
	cr_assert_eq(counters_of(scene.client).packets_unauthentic, 0);
}

Test(dials, take_up_keys_that_are_set_meanwhile)
{
	const struct rpost_key both[] = { *OLD, *NEW };

	scene_add_pair();
	for (uint32_t count = 1; count <= 2; count++) {
		struct rpost_node *node = scene.client = scene_add(NULL, NEW, 1);

		start_dial();
		cr_assert_gt(counters_of(node).packets_unauthentic, 0);
		cr_assert_eq(rpost_node_set_keys(node, both, count, NULL), 0);
		world_connect(scene.world, node, AT(SERVER, "echo"));
	}
}

Test(dials, give_up_a_key_that_is_withdrawn_meanwhile)
{
	scene_add_pair();
	scene.drops = is_welcome;
	start_dial();
	cr_assert_eq(rpost_node_set_keys(scene.client, NEW, 1, NULL), 0);
	scene.drops = NULL;
	cr_assert_eq(world_lookup(scene.world, scene.client, AT(SERVER, "echo"), &scene.ref),
		     -ECONNREFUSED);
}

/* The first key's refusals come in a batch, and one more comes ahead of the second's WELCOME. */
Test(dials, wait_for_a_slow_answer_to_the_second_key)
{
	scene_add_pair();
	cr_assert_eq(rpost_node_set_keys(scene.client, NEW, 2, NULL), 0);
	world_set_faults(scene.world, (struct rpost_sim_faults){ .delay_ns = 250 * MILLISECOND });
	world_connect(scene.world, scene.client, AT(SERVER, "echo"));
	cr_assert_geq(counters_of(scene.client).packets_unauthentic, 8);
}

Test(dials, only_a_fifth_from_one_address_displaces_a_half_open_peering)
{
	scene_add_pair();
	scene.drops = is_welcome;
	for (uint32_t count = 1; count <= 6; count++) {
		start_dial();
		cr_assert_eq(peerings_of(scene.server)->count, MIN(count, 4));
		cr_assert_eq(rpost_sim_restart(scene.world, &scene.client, NULL), 0);
	}
}

static uint32_t hellos_sent;

static void count_hello(struct peerings *peerings, const struct address *to, const void *datagram,
			uint32_t size)
{
	(void)peerings, (void)to, (void)datagram, (void)size;
	hellos_sent++;
}

/* Each falls due at a time of its own. Alone, one would send 14 HELLOs in its second. */
Test(dials, thousands_at_once_are_not_all_walked_through_for_each_hello)
{
	static const struct peering_hooks hooks = { .send = count_hello };
	static const struct rpost_identity identity = { .id = 5 };
	static struct peerings peerings;
	const uint32_t dials = 4000;
	uint64_t now_ns = 0, walked = 0;

	peerings_open(&peerings,
		      &(struct peering_options){ &hooks, &identity, .peers_max = dials });
	for (uint32_t i = 1; i <= dials; i++, now_ns += MICROSECOND) {
		const struct address address = address_from_ipv4(i, 7000);

		peerings_dial(&peerings, &address, now_ns, now_ns + SECOND);
	}
	while (peerings.count > 0) {
		now_ns = peerings_deadline(&peerings);
		walked += peerings.count;
		peerings_expire(&peerings, now_ns);
	}
	cr_assert_geq(hellos_sent, 13 * dials);
	cr_assert_leq(walked, 10 * (uint64_t)hellos_sent);
	cr_assert_leq(now_ns, SECOND + 10 * MILLISECOND);
}
