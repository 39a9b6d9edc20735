/* A node's address and identity: free ports, not listening, and advertising. */
#include "rig.h"

KernelTest(listen, port_zero_picks_a_free_port)
{
	const char *prefix = "ringpost://127.0.0.1:";
	const char *address = rig.home->identity.address;

	CHECK_EQ(strncmp(address, prefix, strlen(prefix)), 0);
	CHECK(strtol(address + strlen(prefix), NULL, 10) > 0);
	cr_assert_str_neq(address, rig.away->identity.address);
	CHECK(rig.home->identity.id != rig.away->identity.id);
}

KernelTest(listen, a_port_in_use_is_refused_by_name)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_error error;
	struct rpost_node *node;

	options.driver = rpost_node_driver(rig.home->node);
	options.listen = rig.home->identity.address + strlen("ringpost://");
	CHECK_EQ(rpost_node_open(&options, &node, &error), -EADDRINUSE);
	CHECK_HAS(error.text, options.listen);
	rig_expect_echo(PROBE()->ref, 8);
}

static int note_sender(struct probe *probe, const struct rpost_message *message)
{
	return message->is_ask ? rpost_reply(message, NULL, 0)
			       : rpost_sender(message, &probe->noted_ref);
}

static int tell_empty(void *to)
{
	return rpost_tell(*(struct rpost_ref *)to, 0, NULL, 0);
}

/* The caller's node is answered, and its endpoint reached, over the link that it opened. */
static void expect_called_back(struct site *site)
{
	struct probe *caller = PROBE(.site = site);
	struct probe *callee = PROBE(.act = note_sender);
	struct rpost_ref ref = site_connect(site, site_address(rig.home, callee->name));
	struct rpost_identity identity;
	struct rpost_future *future;

	CHECK_OK(probe_run(caller, tell_empty, &ref));
	probe_expect(callee, 1);
	CHECK_OK(rpost_ask_wait(callee->noted_ref, 0, NULL, 0, 0, &future));
	probe_expect(caller, 1);
	CHECK_OK(rpost_ask_wait(ref, 1, NULL, 0, 0, &future));
	CHECK_OK(rpost_identity_find(rig.home->node, site->identity.id, &identity));
	cr_assert_str_eq(identity.address, site->identity.address);
}

HostTest(listen, a_node_that_does_not_listen_is_reached_over_its_own_links)
{
	struct site *site = site_open(rig_format("driver=%s", rpost_node_driver(rig.home->node)));

	cr_assert_str_eq(site->identity.address, "");
	cr_assert_str_eq(site->identity.name, "ringpost");
	expect_called_back(site);
}

HostTest(listen, the_advertised_address_may_differ_from_the_bound_one)
{
	struct mute elsewhere = mute_open();
	struct site *site =
		site_open(rig_format("driver=%s listen=127.0.0.1:0 advertise=%s",
				     rpost_node_driver(rig.home->node), elsewhere.host_port));
	struct probe *probe = PROBE(.site = site);

	cr_assert_str_eq(site->identity.address, rig_format("ringpost://%s", elsewhere.host_port));
	CHECK(rpost_ref_equal(site_connect(site, site_address(site, probe->name)), probe->local));
	expect_called_back(site);
}

static void expect_one_peering(struct site *first, struct site *second)
{
	struct rpost_future *futures[2];
	struct site *sites[] = { first, second };
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	for (size_t i = 0; i < 2; i++)
		CHECK_OK(rpost_spawn(sites[i]->node, "door", &options, NULL, NULL));
	for (size_t i = 0; i < 2; i++)
		CHECK_OK(rpost_lookup_future(sites[i]->node, site_address(sites[1 - i], "door"),
					     NULL, 0, 0, &futures[i], NULL));
	for (size_t i = 0; i < 2; i++)
		CHECK_OK(rpost_future_wait(futures[i]));
	for (size_t i = 0; i < 2; i++) {
		cr_assert_eq(sites[i]->peers_lost, 0, "lost: %s", sites[i]->lost_cause);
		CHECK_EQ(counters_of(sites[i]->node).peers_connected, 1);
	}
}

RemoteTest(listen, two_nodes_that_dial_each_other_share_one_peering)
{
	const char *settings =
		rig_format("listen=127.0.0.1:0 driver=%s", rpost_node_driver(rig.home->node));

	expect_one_peering(rig.home, rig.away);
	/* More pairs give the handshakes more ways to cross. */
	for (size_t pair = 0; pair < 7 && rig.path != DPDK; pair++)
		expect_one_peering(site_open(settings), site_open(settings));
}
