/* Who gets a peering, and what those who do not are told. */
#include "scene.h"

TestSuite(handshakes, .init = scene_open, .fini = scene_close);

static void expect_failure(struct rpost_node *from, uint32_t flags, int status, const char *cause)
{
	uint64_t start_ns = rpost_sim_now(scene.world);
	struct rpost_error error;
	struct rpost_ref ref;

	cr_assert_eq(
		rpost_lookup_wait(from, AT(SERVER, "echo"), NULL, flags, 2 * SECOND, &ref, &error),
		status);
	cr_assert(strstr(error.text, cause), "%s", error.text);
	cr_assert_lt(rpost_sim_now(scene.world) - start_ns,
		     flags ? 2 * SECOND + MILLISECOND : SECOND);
	cr_assert_eq(counters_of(from).peers_connected, 0);
	rpost_sim_run(scene.world, SECOND);
}

Test(handshakes, a_wrong_or_missing_key_fails_in_time_and_names_the_cause)
{
	scene_add_pair();
	expect_failure(scene_add(NULL, NEW, 1), 0, -ECONNREFUSED, "a different cluster key");
	expect_failure(scene_add(NULL, NEW, 1), RPOST_LOOKUP_RETRY, -ETIMEDOUT,
		       "a different cluster key");
	expect_failure(scene_add(NULL, NULL, 0), 0, -ECONNREFUSED, "requires a cluster key");
	cr_assert_eq(peerings_of(scene.server)->count, 0);
	rpost_node_close(scene.server);
	scene.server = scene_add(SERVER, NULL, 0);
	expect_failure(scene.client, 0, -ECONNREFUSED, "that one has none");
	cr_assert_eq(rpost_node_set_keys(scene.server, NEW, 1, NULL), -EINVAL);
}

Test(handshakes, a_running_cluster_changes_its_key_and_loses_no_peering)
{
	scene_add_pair();
	scene_connect();
	world_connect(scene.world, scene_add(NULL, NEW, 2), AT(SERVER, "echo"));
	cr_assert_eq(rpost_node_set_keys(scene.server, NEW, 2, NULL), 0);
	scene_expect_unharmed();
	world_connect(scene.world, scene_add(NULL, OLD, 1), AT(SERVER, "echo"));
	world_connect(scene.world, scene_add(NULL, NEW, 1), AT(SERVER, "echo"));
	cr_assert_eq(rpost_node_set_keys(scene.client, NEW, 2, NULL), 0);
	cr_assert_eq(rpost_node_set_keys(scene.server, NEW, 1, NULL), 0);
	cr_assert_eq(rpost_node_set_keys(scene.server, NULL, 0, NULL), -EINVAL);
	world_connect(scene.world, scene_add(NULL, NEW, 2), AT(SERVER, "echo"));
	expect_failure(scene_add(NULL, OLD, 1), 0, -ECONNREFUSED, "a different cluster key");
	scene_expect_unharmed();
}

Test(handshakes, a_restarted_peer_is_seen_at_once_and_reached_again)
{
	scene_add_pair();
	scene_connect();
	cr_assert_eq(rpost_sim_restart(scene.world, &scene.server, NULL), 0);
	echo_spawn(scene.server, "echo", 2, &scene.echo);
	uint64_t start_ns = rpost_sim_now(scene.world);

	cr_assert_eq(world_ask(scene.world, scene.ref, 1, 8), -ECONNRESET);
	cr_assert_lt(rpost_sim_now(scene.world) - start_ns, 10 * MILLISECOND);
	cr_assert_eq(world_ask(scene.world,
			       world_connect(scene.world, scene.client, AT(SERVER, "echo")), 1, 8),
		     0);
}

Test(handshakes, two_nodes_that_dial_each_other_at_once_get_one_peering)
{
	struct rpost_future *back;
	struct echo echo = { 0 };

	scene_add_pair();
	echo_spawn(scene.client, "echo", 1, &echo);
	cr_assert_eq(rpost_lookup_future(scene.server, AT(CLIENT, "echo"), NULL, 0, 0, &back, NULL),
		     0);
	scene_connect();
	cr_assert_eq(world_finish(scene.world, back), 0);
	rpost_sim_run(scene.world, 5 * SECOND);
	scene_expect_unharmed();
}

static struct recorded old_hello;

/* At the worst moment: the dialler is up, and the responder only half-open. */
static bool replay_before_the_confirmation(const struct recorded *packet)
{
	if (packet->notice.kind == PACKET_WELCOME) {
		scene.drops = NULL;
		scene_inject(&old_hello);
	}
	return false;
}

Test(handshakes, a_replayed_hello_displaces_nothing_and_is_worthless_from_elsewhere)
{
	scene_add_pair();
	scene_connect();
	old_hello = scene_find(PACKET_HELLO, sizeof(struct keyed_greeting));
	struct recorded confirmation = scene_find(PACKET_LINK, 0);

	cr_assert_eq(rpost_sim_restart(scene.world, &scene.client, NULL), 0);
	scene.drops = replay_before_the_confirmation;
	scene.ref = world_connect(scene.world, scene.client, AT(SERVER, "echo"));
	scene.taped = 0;
	scene_inject(&old_hello);
	rpost_sim_run(scene.world, MILLISECOND);
	confirmation.link.to_id = scene_find(PACKET_WELCOME, 0).notice.from_id;
	scene_inject(&confirmation);
	for (old_hello.from.port = 1; old_hello.from.port < 100; old_hello.from.port++)
		scene_inject(&old_hello);
	rpost_sim_run(scene.world, MILLISECOND);
	cr_assert_eq(peerings_of(scene.server)->count, 2);
	cr_assert_eq(world_ask(scene.world, scene.ref, 1, 8), 0);
	cr_assert_eq(counters_of(scene.server).peers_connected, 2);
	cr_assert_eq(counters_of(scene.client).peers_lost, 0);
}

static bool refuse_first(const struct recorded *packet)
{
	struct recorded forged = { packet->to, packet->from,
				   .notice = { PACKET_REFUSE, WIRE_VERSION,
					       .to_id = packet->notice.from_id } };

	for (uint8_t i = 0; packet->notice.kind == PACKET_HELLO && i < 4 * REFUSAL_WRONG_KEY; i++) {
		forged.notice.refusal = (uint8_t)(1 + i % REFUSAL_WRONG_KEY);
		forged.size = i % 2 ? sizeof(struct notice) : sizeof(struct keyed_refusal);
		scene_inject(&forged);
	}
	return false;
}

Test(handshakes, forged_refusals_do_not_stop_a_dial)
{
	scene_add_pair();
	scene.drops = refuse_first;
	scene_connect();
	cr_assert_geq(counters_of(scene.client).packets_unauthentic, 50);
}

static bool mirror(const struct recorded *packet)
{
	struct recorded image = *packet;

	image.from = packet->to;
	image.to = packet->from;
	scene_inject(&image);
	return true;
}

Test(handshakes, a_mirror_is_not_taken_for_a_peer_or_for_the_node_itself)
{
	scene_add_pair();
	echo_spawn(scene.client, "echo", 1, &scene.echo);
	scene.drops = mirror;
	expect_failure(scene.client, RPOST_LOOKUP_RETRY, -ETIMEDOUT, "no node answered");
	cr_assert_gt(counters_of(scene.client).packets_replayed, 0);
}
