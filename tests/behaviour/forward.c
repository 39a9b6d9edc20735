/* Forwarding: the sender and the reply target travel with the message, across cores and nodes. */
#include "rig.h"

static int relay(struct probe *probe, const struct rpost_message *message)
{
	probe->notes[0] = rpost_forward(message, probe->next);
	if (probe->notes[0] != 0)
		return (int)probe->notes[0];
	if (message->is_ask)
		probe->notes[1] = rpost_reply(message, NULL, 0);
	return 0;
}

static int note_sender_and_echo(struct probe *probe, const struct rpost_message *message)
{
	probe->notes[0] = rpost_sender(message, &probe->noted_ref);
	return message->is_ask ? rpost_reply(message, message->data, message->size) : 0;
}

static void expect_relayed(struct probe *first, struct probe *target)
{
	CHECK_OK(rig_tell(first->ref, 100));
	rig_expect_echo(first->ref, 8);
	rig_expect_echo(first->ref, 200 * KIB);
	probe_expect(first, 3);
	probe_expect(target, 3);
	CHECK_OK(first->notes[0]);
	CHECK_EQ(first->notes[1], -EALREADY);
	CHECK_EQ(target->sender_node, rig.away->identity.id);
}

static void expect_sender_reachable(struct probe *target)
{
	CHECK_EQ(target->notes[0], rig.sender ? 0 : -ENOENT);
	if (rig.sender) {
		CHECK_OK(rpost_tell(target->noted_ref, 0, NULL, 0));
		probe_expect(rig.sender, 1);
	}
}

PathTest(forward, keeps_sender_and_reply_target_through_a_chain)
{
	struct probe *target = PROBE(.act = note_sender_and_echo);
	struct probe *second =
		PROBE(.act = relay, .next = target->local, .core = rig.path == OTHER_CORE ? 2 : 1);

	expect_relayed(PROBE(.act = relay, .next = second->local), target);
	expect_sender_reachable(target);
}

HostTest(forward, takes_a_remote_ask_to_another_core)
{
	struct site *site =
		site_open(rig_format("listen=127.0.0.1:0 driver=%s cpus=%s",
				     rpost_node_driver(rig.home->node), require_two_cpus().list));
	struct probe *target = PROBE(.site = site, .core = 2, .act = note_sender_and_echo);
	struct probe *first = PROBE(.site = site, .core = 1, .act = relay, .next = target->local);

	first->ref = site_connect(rig.away, site_address(site, first->name));
	expect_relayed(first, target);
	expect_sender_reachable(target);
}

RemoteTest(forward, can_go_back_to_the_senders_node)
{
	struct probe *target = PROBE(.site = rig.away, .act = note_sender_and_echo);
	struct rpost_ref next = site_connect(rig.home, site_address(rig.away, target->name));

	expect_relayed(PROBE(.act = relay, .next = next), target);
	expect_sender_reachable(target);
}

RoutedTest(forward, reaches_a_third_node_that_knows_the_sender)
{
	struct site *third = site_open("listen=127.0.0.1:0");
	struct probe *target = PROBE(.site = third, .act = note_sender_and_echo);
	const char *address = site_address(third, target->name);

	site_connect(rig.away, address);
	expect_relayed(PROBE(.act = relay, .next = site_connect(rig.home, address)), target);
	expect_sender_reachable(target);
}

HostTest(forward, brings_the_reply_from_a_third_node_that_does_not_know_the_sender)
{
	struct site *third = site_open("listen=127.0.0.1:0");
	struct probe *target = PROBE(.site = third, .act = note_sender_and_echo);
	struct rpost_ref next = site_connect(rig.home, site_address(third, target->name));

	expect_relayed(PROBE(.act = relay, .next = next), target);
	expect_sender_reachable(target);
}

RoutedTest(forward, an_ask_ends_when_the_third_node_goes)
{
	struct site *third = site_open("listen=127.0.0.1:0");
	struct probe *target = PROBE(.site = third, .act = act_keep);
	struct rpost_ref next = site_connect(rig.home, site_address(third, target->name));
	struct outcome *ask = rig_ask(PROBE(.act = relay, .next = next)->ref, 8, RPOST_FOREVER);

	probe_expect(target, 1);
	CHECK_OK(site_close(third));
	CHECK_EQ(outcome_wait(ask), -ECONNRESET);
	CHECK(ask->may_have_run);
}

PathTest(forward, that_is_refused_leaves_the_ask_to_the_handler)
{
	struct probe *gone = PROBE();

	CHECK_OK(rpost_stop(gone->local));
	struct outcome *ask = rig_ask(PROBE(.act = relay, .next = gone->local)->ref, 8, 0);

	CHECK_EQ(outcome_wait(ask), -EREMOTEIO);
	CHECK_EQ(ask->code, -ENOENT);
}

KernelTest(forward, takes_a_peers_ask_while_all_of_the_nodes_own_wait_for_that_peer, "asks_max=4")
{
	struct probe *keeper = PROBE(.name = "keeper", .site = rig.away, .stalled = true);
	struct probe *first = PROBE(.act = relay, .next = PROBE()->local);
	struct rpost_ref there = site_connect(rig.home, site_address(rig.away, "keeper"));
	struct rpost_future *futures[4];

	for (size_t i = 0; i < COUNT_OF(futures); i++)
		CHECK_OK(rpost_ask_future(there, 0, NULL, 0, RPOST_FOREVER, &futures[i]));
	AWAIT(keeper->holds == 1);
	settle();
	rig_expect_echo(first->ref, 8);
	probe_resume(keeper);
	CHECK_OK(rpost_future_wait_all(futures, COUNT_OF(futures)));
}
