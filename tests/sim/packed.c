/* Packed refs whose nodes are absent, cut off or restarted; and damaged ones. */
#include "ref_scene.h"

TestSuite(packed, .init = open_scene, .fini = close_scene);

static struct rpost_packed_ref pack(struct rpost_ref ref)
{
	struct rpost_packed_ref packed;

	cr_assert_eq(rpost_ref_pack(ref, &packed), 0);
	return packed;
}

static struct rpost_ref unpack(struct rpost_node *node, struct rpost_packed_ref packed)
{
	struct rpost_ref ref;

	cr_assert_eq(rpost_ref_unpack(node, &packed, &ref), 0);
	return ref;
}

Test(packed, what_is_sent_waits_in_order_while_the_dial_gets_through)
{
	rpost_sim_partition(scene.world, scene.server, NULL, true);
	scene.ref = unpack(scene.client, pack(scene.echo.ref));
	uint32_t sent = world_fill(scene.world, scene.ref, 300);

	run(SECOND);
	cr_assert(sent > 0 && world_count(scene.world).partitioned > 0);
	rpost_sim_partition(scene.world, scene.server, NULL, false);
	cr_assert_eq(world_flush(scene.world, scene.ref), 0);
	cr_assert_eq(world_ask(scene.world, scene.ref, sent, 8), 0);
	cr_assert_eq(scene.echo.handled, sent + 1);
	cr_assert_eq(scene.echo.out_of_order + scene.client_saw.dead_letters, 0);
}

/* A tell and an ask through the ref are dead letters, within the liveness time. */
static void expect_as_if_lost(struct rpost_packed_ref packed)
{
	struct rpost_ref ref = unpack(scene.client, packed);
	uint64_t start_ns = rpost_sim_now(scene.world);
	struct rpost_future *future;

	cr_assert_eq(rpost_tell(ref, 0, NULL, 0), 0);
	cr_assert_eq(rpost_ask_future(ref, 1, NULL, 0, RPOST_FOREVER, &future), 0);
	const struct rpost_result *result = result_of(future);

	cr_assert_not_null(result, "the ask never ended");
	cr_assert_eq(result->status, -ECONNRESET, "the status is %d", result->status);
	cr_assert_not(result->may_have_run);
	cr_assert_leq(rpost_sim_now(scene.world) - start_ns, LIVENESS + 100 * MILLISECOND);
	run(MILLISECOND);
	cr_assert_eq(scene.client_saw.dead_letters, 2);
	cr_assert_eq(scene.client_saw.dead_reason, -ECONNRESET);
	cr_assert_eq(rpost_tell(ref, 0, NULL, 0), -ECONNRESET);
	cr_assert_eq(scene.echo.handled, 0);
	rpost_future_release(future);
	rpost_ref_release(ref);
}

Test(packed, a_node_that_is_not_found_is_as_if_lost)
{
	struct rpost_packed_ref packed = pack(scene.echo.ref);

	rpost_sim_kill(scene.world, scene.server);
	expect_as_if_lost(packed);
	cr_assert_neq(world_count(scene.world).unreachable, 0);
}

Test(packed, never_reaches_another_node_at_the_same_address)
{
	struct rpost_packed_ref packed = pack(scene.echo.ref);

	rpost_sim_kill(scene.world, scene.server);
	open_server();
	expect_as_if_lost(packed);
}

Test(packed, a_stale_one_leaves_the_peering_with_the_successor_alone)
{
	struct rpost_packed_ref packed = pack(scene.echo.ref);

	rpost_sim_kill(scene.world, scene.server);
	open_server();
	scene.ref = world_connect(scene.world, scene.client, AT(SERVER, "echo"));
	struct rpost_ref stale = unpack(scene.client, packed);

	cr_assert_not(rpost_ref_equal(stale, scene.ref));
	cr_assert_eq(world_ask(scene.world, stale, 0, 8), -ECONNRESET);
	cr_assert_eq(world_ask(scene.world, scene.ref, 0, 8), 0);
	cr_assert_eq(scene.echo.handled, 1);
}

Test(packed, a_lookup_beside_a_stale_one_finds_the_successor)
{
	struct rpost_packed_ref packed = pack(scene.echo.ref);

	rpost_sim_kill(scene.world, scene.server);
	open_server();
	struct rpost_ref stale = unpack(scene.client, packed);

	cr_assert_eq(rpost_tell(stale, 0, NULL, 0), 0);
	scene.ref = world_connect(scene.world, scene.client, AT(SERVER, "echo"));
	cr_assert_eq(world_ask(scene.world, scene.ref, 0, 8), 0);
	cr_assert_eq(world_ask(scene.world, stale, 0, 8), -ECONNRESET);
	cr_assert_eq(scene.echo.handled, 1);
}

Test(packed, a_stranger_that_does_not_listen_is_out_of_reach)
{
	struct echo echo = { 0 };

	echo_spawn(world_add(scene.world, NULL, 1, NULL, NULL), "echo", 0, &echo);
	scene.ref = unpack(scene.client, pack(echo.ref));
	cr_assert_eq(world_ask(scene.world, scene.ref, 0, 8), -ECONNRESET);
	cr_assert_eq(echo.handled, 0);
}

Test(packed, dials_again_after_the_peering_was_lost)
{
	struct rpost_ref old = world_connect(scene.world, scene.client, AT(SERVER, "echo"));

	rpost_sim_partition(scene.world, scene.server, NULL, true);
	run(2 * LIVENESS);
	cr_assert_eq(rpost_tell(old, 0, NULL, 0), -ECONNRESET);
	rpost_sim_partition(scene.world, scene.server, NULL, false);
	scene.ref = unpack(scene.client, pack(old));
	cr_assert(rpost_ref_equal(scene.ref, old));
	cr_assert_eq(world_ask(scene.world, scene.ref, 0, 8), 0);
}

Test(packed, two_nodes_that_dial_each_other_at_once_share_one_peering)
{
	struct echo near = { 0 };

	echo_spawn(scene.client, "echo", 0, &near);
	struct rpost_ref there = unpack(scene.client, pack(scene.echo.ref));
	struct rpost_ref back = unpack(scene.server, pack(near.ref));

	cr_assert_eq(rpost_tell(there, 0, NULL, 0), 0);
	cr_assert_eq(rpost_tell(back, 0, NULL, 0), 0);
	run(2 * LIVENESS);
	cr_assert(near.handled == 1 && scene.echo.handled == 1);
	cr_assert_eq(counters_of(scene.client).peers_connected, 1);
	cr_assert_eq(counters_of(scene.server).peers_connected, 1);
	cr_assert_eq(scene.client_saw.peers_lost, 0);
	rpost_sim_kill(scene.world, scene.client);
}

/* A damaged ref may be taken. Then it ends its ask, and only the true endpoint can answer. */
static void try_damaged(int status, struct rpost_ref ref)
{
	uint32_t handled = scene.echo.handled;

	if (status != 0) {
		cr_assert_eq(status, -EINVAL, "the status is %d", status);
		return;
	}
	status = world_ask(scene.world, ref, 0, 8);
	cr_assert(status == 0 || status == -ENOENT || status == -ECONNRESET || status == -ENOTCONN,
		  "the status is %d", status);
	cr_assert_eq(scene.echo.handled - handled, status == 0);
	rpost_ref_release(ref);
}

Test(packed, any_flipped_bit_is_refused_or_harmless_on_either_node)
{
	struct rpost_node *nodes[] = { scene.client, scene.server };
	struct rpost_packed_ref blank = { { 0 } };
	struct rpost_ref ref = { 0 };

	scene.ref = world_connect(scene.world, scene.client, AT(SERVER, "echo"));
	cr_assert_eq(rpost_ref_unpack(scene.client, &blank, &ref), -EINVAL);
	for (size_t i = 0; i < count_of(nodes) * 8 * sizeof(blank); i++) {
		struct rpost_packed_ref packed = pack(scene.ref);
		size_t bit = i / count_of(nodes);

		packed.words[bit / 64] ^= UINT64_C(1) << bit % 64;
		int status = rpost_ref_unpack(nodes[i % count_of(nodes)], &packed, &ref);

		try_damaged(status, ref);
	}
	cr_assert_eq(world_ask(scene.world, scene.ref, 0, 8), 0);
}

Test(packed, text_that_is_cut_or_altered_after_its_host_is_refused_or_harmless)
{
	const char strays[] = { '\0', ' ', '-', '#', '/', '0', 'f', 'G', '\n', '\xff' };
	char good[RPOST_REF_TEXT_SIZE];
	struct rpost_ref ref = { 0 };

	cr_assert_eq(rpost_ref_print(scene.echo.ref, good), 0);
	for (size_t at = strlen("ringpost://10.0.0.1:"); at < strlen(good); at++) {
		for (size_t i = 0; i < count_of(strays); i++) {
			char text[RPOST_REF_TEXT_SIZE];

			memcpy(text, good, sizeof(text));
			text[at] = strays[i];
			int status = rpost_ref_parse(scene.client, text, &ref, NULL);

			try_damaged(status, ref);
		}
	}
	cr_assert_eq(rpost_ref_parse(scene.client, good, &ref, NULL), 0);
	cr_assert_eq(world_ask(scene.world, ref, 0, 8), 0);
}
