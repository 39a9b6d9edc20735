/* A stranger who sees a peering's packets, and relays handshakes between members to end it. */
#include "endpoint/remote/peer.h"
#include "scene.h"
#include "text.h"

#define OTHER "10.0.0.3:7000"
#define NOWHERE "10.0.0.9:7000"

TestSuite(relays, .init = scene_open, .fini = scene_close);

/* Handshakes from `from` to `to` are sent on as if from `as_from` to `as_to`, and back likewise. */
static struct relay {
	struct address from, to, as_from, as_to;
	uint32_t hellos;
} relay;

static struct address address_of(const char *text)
{
	struct address address;

	cr_assert_eq(parse_host_port(text, strlen(text), false, &address, NULL), 0);
	return address;
}

static bool goes(const struct recorded *packet, const struct address *from,
		 const struct address *to)
{
	return address_equal(&packet->from, from) && address_equal(&packet->to, to);
}

static void send_as(struct recorded packet, const struct address *from, const struct address *to)
{
	packet.from = *from;
	packet.to = *to;
	scene_inject(&packet);
}

static bool is_of_first_peering(const struct recorded *packet)
{
	const struct notice first = scene_find(PACKET_WELCOME, 0).notice;

	return packet->link.to_id == first.to_id || packet->link.to_id == first.from_id;
}

/* The peering's own packets are left alone. */
static bool pass_on(const struct recorded *packet)
{
	if (packet->link.kind == PACKET_LINK && is_of_first_peering(packet))
		return false;
	if (goes(packet, &relay.from, &relay.to)) {
		relay.hellos += packet->notice.kind == PACKET_HELLO &&
				packet->size == sizeof(struct keyed_greeting);
		send_as(*packet, &relay.as_from, &relay.as_to);
		return true;
	}
	if (!goes(packet, &relay.as_to, &relay.as_from))
		return false;
	send_as(*packet, &relay.to, &relay.from);
	return true;
}

static void start_relay(const char *from, const char *to, const char *as_from, const char *as_to)
{
	relay = (struct relay){ address_of(from), address_of(to), address_of(as_from),
				address_of(as_to), 0 };
	scene.drops = pass_on;
}

static void forge_reset(bool is_for_client)
{
	const struct recorded welcome = scene_find(PACKET_WELCOME, 0);
	struct recorded reset = { .size = sizeof(struct notice),
				  .notice = { .kind = PACKET_RESET, .version = WIRE_VERSION } };

	reset.notice.from_id = is_for_client ? welcome.notice.from_id : welcome.notice.to_id;
	send_as(reset, is_for_client ? &welcome.from : &welcome.to,
		is_for_client ? &welcome.to : &welcome.from);
}

/* For longer than the liveness limit. */
static void expect_resets_to_fail(bool is_for_client)
{
	struct rpost_node *victim = is_for_client ? scene.client : scene.server;

	for (int i = 0; i < 50; i++) {
		forge_reset(is_for_client);
		rpost_sim_run(scene.world, 101 * MILLISECOND);
	}
	cr_assert_gt(relay.hellos, 0, "no HELLO was relayed");
	cr_assert_geq(counters_of(victim).packets_unauthentic, 50);
	scene_expect_unharmed();
}

Test(relays, a_forged_reset_ends_nothing_though_its_dial_is_led_to_another_member)
{
	scene_add_pair();
	struct rpost_node *other = scene_add(OTHER, OLD, 1);

	scene_connect();
	start_relay(CLIENT, SERVER, NOWHERE, OTHER);
	expect_resets_to_fail(true);
	cr_assert_geq(relay.hellos, 50);
	cr_assert_eq(peerings_of(other)->count, 0);
}

Test(relays, nor_if_that_member_would_refuse_it)
{
	scene_add_pair();
	peerings_of(scene_add(OTHER, OLD, 1))->options.listening = false;
	scene_connect();
	start_relay(CLIENT, SERVER, NOWHERE, OTHER);
	expect_resets_to_fail(true);
	cr_assert_eq(scene_find(PACKET_REFUSE, 0).size, sizeof(struct keyed_refusal));
}

static struct rpost_future *dial_nowhere(struct rpost_node *node)
{
	struct rpost_future *future;

	cr_assert_eq(
		rpost_lookup_future(node, AT(NOWHERE, "echo"), NULL, 0, 5 * SECOND, &future, NULL),
		0);
	return future;
}

Test(relays, another_members_dial_from_the_peers_address_ends_nothing)
{
	scene_add_pair();
	struct rpost_node *other = scene_add(OTHER, OLD, 1);

	scene_connect();
	start_relay(OTHER, NOWHERE, CLIENT, SERVER);
	cr_assert_eq(world_finish(scene.world, dial_nowhere(other)), -ETIMEDOUT);
	cr_assert_geq(counters_of(scene.server).packets_replayed, relay.hellos);
	cr_assert_gt(relay.hellos, 10);
	scene_expect_unharmed();
}

static bool stall_the_servers_dial(const struct recorded *packet)
{
	return (packet->notice.kind == PACKET_HELLO &&
		address_equal(&packet->from, &relay.as_to)) ||
	       pass_on(packet);
}

/* The resets make the server dial too, and a client that does not listen wins when dials cross. */
Test(relays, nor_does_the_peers_own_dial_to_somewhere_else)
{
	scene_add_pair();
	scene.client->dispatcher.identity.address[0] = '\0';
	scene_connect();
	start_relay(CLIENT, NOWHERE, CLIENT, SERVER);
	scene.drops = stall_the_servers_dial;
	struct rpost_future *future = dial_nowhere(scene.client);

	expect_resets_to_fail(false);
	cr_assert_eq(world_finish(scene.world, future), -ETIMEDOUT);
}

static bool hold_links(const struct recorded *packet)
{
	return packet->link.kind == PACKET_LINK || pass_on(packet);
}

Test(relays, nor_a_handshake_whose_confirmation_was_held_back_until_the_peering_was_up)
{
	scene_add_pair();
	start_relay(OTHER, NOWHERE, SERVER, CLIENT);
	scene.drops = hold_links;
	struct rpost_future *future = dial_nowhere(scene_add(OTHER, OLD, 1));

	rpost_sim_run(scene.world, MILLISECOND);
	const struct recorded confirmation = scene_find(PACKET_LINK, 0);

	cr_assert_eq(peerings_of(scene.client)->count, 1);
	scene.drops = NULL;
	scene_connect();
	send_as(confirmation, &relay.as_from, &relay.as_to);
	rpost_sim_run(scene.world, MILLISECOND);
	scene_expect_unharmed();
	cr_assert_eq(counters_of(scene.client).packets_unknown, 1);
	rpost_future_release(future);
}

Test(relays, nor_the_late_confirmation_of_the_peers_predecessor)
{
	scene_add_pair();
	scene.drops = hold_links;
	struct rpost_future *future;

	cr_assert_eq(rpost_lookup_future(scene.server, AT(CLIENT, "echo"), NULL, 0, SECOND, &future,
					 NULL),
		     0);
	rpost_sim_run(scene.world, MILLISECOND);
	const struct recorded confirmation = scene_find(PACKET_LINK, 0);

	rpost_future_release(future);
	cr_assert_eq(rpost_sim_restart(scene.world, &scene.server, NULL), 0);
	echo_spawn(scene.server, "echo", 2, &scene.echo);
	rpost_sim_run(scene.world, MILLISECOND);
	cr_assert_eq(peerings_of(scene.client)->count, 1);
	scene.drops = NULL;
	scene_connect();
	scene_inject(&confirmation);
	rpost_sim_run(scene.world, MILLISECOND);
	scene_expect_unharmed();
	cr_assert_eq(counters_of(scene.client).packets_unknown, 1);
}

static void restart_elsewhere(struct rpost_node **node)
{
	cr_assert_eq(rpost_sim_restart(scene.world, node, NULL), 0);
	peerings_of(*node)->options.site += 2;
}

static void expect_new_peering_within(uint64_t limit_ns)
{
	cr_assert_eq(rpost_connect(scene.client, AT(SERVER, "echo"), limit_ns, &scene.ref, NULL),
		     0);
	cr_assert_eq(world_ask(scene.world, scene.ref, 0, 8), 0);
}

Test(relays, a_node_that_takes_over_an_address_from_elsewhere_is_reached_after_the_silence)
{
	scene_add_pair();
	scene_connect();
	const uint64_t liveness_ns = peerings_of(scene.client)->options.liveness_ns;

	restart_elsewhere(&scene.server);
	echo_spawn(scene.server, "echo", 2, &scene.echo);
	expect_new_peering_within(liveness_ns + 300 * MILLISECOND);
	restart_elsewhere(&scene.client);
	expect_new_peering_within(liveness_ns * 3 / 2 + 300 * MILLISECOND);
}

static bool is_goodbye(const struct recorded *packet)
{
	return packet->notice.kind == PACKET_BYE;
}

static void give_up_unheard(void)
{
	struct peerings *peerings = peerings_of(scene.client);

	peer_break(list_first(&peerings->up, struct peering, by_state)->owner, "a test");
	rpost_sim_run(scene.world, MILLISECOND);
}

/* The server's ping is reset, so its dial and the client's cross. */
static void come_back_to(uint64_t server_id)
{
	scene_add_pair();
	scene.server->dispatcher.identity.id = server_id;
	scene_connect();
	scene.drops = is_goodbye;
	for (int is_restart = 0; is_restart <= 1; is_restart++) {
		rpost_sim_run(scene.world, 10 * MILLISECOND);
		if (is_restart)
			cr_assert_eq(rpost_sim_restart(scene.world, &scene.client, NULL), 0);
		else
			give_up_unheard();
		cr_assert_eq(peerings_of(scene.client)->count, 0);
		cr_assert_eq(peerings_of(scene.server)->count, 1);
		expect_new_peering_within(20 * MILLISECOND);
	}
}

Test(relays, a_peer_that_gave_the_peering_up_unheard_or_restarted_gets_a_new_one_at_once)
{
	come_back_to(1);
}

Test(relays, likewise_if_its_id_is_the_lower)
{
	come_back_to(UINT64_MAX);
}
