/* What a keyed peering does with packets that are not its peer's, and with the ones that are. */
#include "scene.h"

TestSuite(packets, .init = scene_open, .fini = scene_close);

static uint64_t kept_out(const struct rpost_node *node)
{
	const struct rpost_counters counters = counters_of(node);

	return counters.packets_unauthentic + counters.packets_replayed +
	       counters.packets_malformed + counters.packets_unknown;
}

static void expect_kept_out(const struct recorded *packet)
{
	uint64_t before = kept_out(scene.server) + kept_out(scene.client);

	scene_inject(packet);
	rpost_sim_run(scene.world, 100 * MICROSECOND);
	cr_assert_gt(kept_out(scene.server) + kept_out(scene.client), before, "kind %#x",
		     packet->notice.kind);
}

Test(packets, that_are_replayed_altered_truncated_or_reflected_are_counted_and_change_nothing)
{
	scene_add_pair();
	scene_connect();
	rpost_sim_run(scene.world, MILLISECOND);
	for (uint32_t i = 0, count = scene.taped; i < count; i++) {
		struct recorded packet = scene.tape[i];

		if (packet.link.kind != PACKET_LINK)
			continue;
		expect_kept_out(&packet);
		packet.link.number += 100;
		expect_kept_out(&packet);
		packet.size -= 8;
		expect_kept_out(&packet);
		packet = scene.tape[i];
		packet.from = packet.to;
		packet.to = scene.tape[i].from;
		expect_kept_out(&packet);
	}
	cr_assert_gt(counters_of(scene.server).packets_replayed, 3);
	cr_assert_gt(counters_of(scene.server).packets_unauthentic, 3);
	cr_assert_eq(scene.echo.handled, 1);
	scene_expect_unharmed();
}

Test(packets, that_are_forged_open_no_route)
{
	scene_add_pair();
	scene_connect();
	struct recorded packet = scene_find(PACKET_LINK, 0);
	const struct network *network = &scene.server->dispatcher.shards[0]->network;

	for (packet.link.from_core = 1; packet.link.from_core < 9; packet.link.from_core++)
		expect_kept_out(&packet);
	cr_assert_eq(network->datagram_routes, 1);
}

Test(packets, that_are_replayed_or_forged_do_not_keep_a_dead_peer_alive)
{
	scene_add_pair();
	scene_connect();
	struct recorded packet = scene_find(PACKET_LINK, 0);

	rpost_sim_kill(scene.world, scene.client);
	for (int i = 0; i < 500; i++) {
		scene_inject(&packet);
		packet.link.number += i > 250;
		rpost_sim_run(scene.world, 10 * MILLISECOND);
	}
	cr_assert_eq(counters_of(scene.server).peers_lost, 1);
}

Test(packets, goodbyes_resets_and_refusals_from_a_stranger_end_nothing)
{
	static const uint8_t kinds[] = { PACKET_BYE, PACKET_RESET, PACKET_REFUSE,
					 PACKET_ROLL_CALL };

	scene_add_pair();
	scene_connect();
	struct recorded packet = scene_find(PACKET_WELCOME, 0);

	for (size_t i = 0; i < 2 * count_of(kinds); i++) {
		packet.notice.kind = kinds[i / 2];
		packet.size = i % 2 ? sizeof(struct notice) : sizeof(struct sealed_notice);
		expect_kept_out(&packet);
	}
	cr_assert_eq(scene_find(PACKET_REFUSE, 0).notice.refusal, REFUSAL_STILL_UP);
	rpost_sim_run(scene.world, 5 * SECOND);
	scene_expect_unharmed();
}

static struct recorded held;

static bool hold_one_link(const struct recorded *packet)
{
	held = *packet;
	scene.drops = NULL;
	return true;
}

static uint32_t echoes_after_marking(const struct recorded *packet)
{
	uint32_t echoes = 0;

	scene.taped = 0;
	sim_network_inject(simulator_network(scene.world),
			   &(struct datagram){ packet->bytes, packet->size, packet->from, true },
			   &packet->to, 0);
	scene_expect_unharmed();
	rpost_sim_run(scene.world, 10 * MILLISECOND);
	for (uint32_t i = 0; i < scene.taped; i++)
		echoes += (scene.tape[i].link.flags & LINK_CONGESTED) != 0;
	return echoes;
}

/* The mark is outside the seal, so it counts only on a packet that is authentic and new. */
Test(packets, that_are_replayed_or_forged_carry_no_congestion_mark)
{
	scene_add_pair();
	scene_connect();
	rpost_sim_run(scene.world, MILLISECOND);
	scene.drops = hold_one_link;
	scene_expect_unharmed();
	struct recorded forged = held;

	forged.link.number += 100;
	cr_assert_eq(echoes_after_marking(&forged), 0);
	cr_assert_eq(counters_of(scene.server).packets_unauthentic, 1);
	cr_assert_eq(echoes_after_marking(&held), 1);
	cr_assert_eq(echoes_after_marking(&held), 0);
	cr_assert_eq(counters_of(scene.server).packets_replayed, 1);
}

Test(packets, a_real_goodbye_is_heard_at_once)
{
	scene_add_pair();
	scene_connect();
	rpost_node_close(scene.client);
	rpost_sim_run(scene.world, MILLISECOND);
	cr_assert_eq(counters_of(scene.server).peers_lost, 1);
	cr_assert_eq(scene_find(PACKET_BYE, 0).size, sizeof(struct sealed_notice));
}

static void expect_fresh_nonces(void)
{
	for (const struct recorded *a = scene.tape; a < scene.tape + scene.taped; a++)
		for (const struct recorded *b = scene.tape; b < a && a->link.kind == PACKET_LINK;
		     b++)
			if (b->link.kind == PACKET_LINK &&
			    memcmp(a->bytes + 2, b->bytes + 2, 10) == 0)
				cr_assert_fail("a link used the number %u twice", a->link.number);
}

static void endure_with(uint8_t client_ciphers)
{
	scene_add_pair();
	peerings_of(scene.client)->options.epoch_bits = 3;
	peerings_of(scene.client)->options.ciphers = client_ciphers;
	world_set_faults(scene.world, (struct rpost_sim_faults){ .delay_ns = DELAY_NS,
								 .loss = 0.05,
								 .reordering = 0.3,
								 .duplication = 0.1,
								 .damage = 0.05,
								 .path_mtu = 576 });
	scene_connect();
	for (uint32_t i = 1; i < 10; i++)
		cr_assert_eq(world_ask(scene.world, scene.ref, i, 30000), 0);
	scene_expect_unharmed();
	const struct rpost_sim_counters faults = world_count(scene.world);
	const struct peering *peering =
		list_first(&peerings_of(scene.server)->up, struct peering, by_state);

	cr_assert(faults.reordered && faults.damaged && faults.over_mtu &&
		  counters_of(scene.client).packets_resent);
	cr_assert_eq(peering->session.epoch_bits, 3);
	cr_assert_eq(peering->session.kind,
		     client_ciphers & CIPHER_AES ? CIPHER_AES : CIPHER_CHACHA);
	cr_assert_null(peering->keying, "the handshake's secrets outlive it");
	expect_fresh_nonces();
}

Test(packets, cross_a_bad_and_narrow_path_with_a_new_key_every_eight_and_no_nonce_twice)
{
	endure_with(ciphers_available());
}

Test(packets, do_the_same_under_chacha_if_one_cpu_lacks_aes)
{
	endure_with(CIPHER_CHACHA);
}
