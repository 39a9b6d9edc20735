/* Losing a peer: to its closing, its silence or its restart; and the limit on peers. */
#include "rig.h"

static void expect_home_lost(struct rpost_ref ref)
{
	struct rpost_identity identity;

	AWAIT(rig.away->peers_lost > 0);
	CHECK_EQ(rig.away->lost_peer.id, rig.home->identity.id);
	cr_assert_str_eq(rig.away->lost_peer.name, "home");
	cr_assert_str_eq(rig.away->lost_peer.address, rig.home->identity.address);
	CHECK(rig.away->lost_cause[0]);
	AWAIT(counters_of(rig.away->node).peers_lost == 1);
	AWAIT(rig_tell(ref, 8) == -ECONNRESET);
	CHECK_EQ(rig_try_ask(ref, 8, 0)->refusal, -ECONNRESET);
	AWAIT(rpost_identity_find(rig.away->node, rig.home->identity.id, &identity) == -ENOENT);
	settle();
	CHECK_EQ(rig.away->peers_lost, 1);
}

RemoteTest(peers, one_that_closes_is_reported_once_and_reports_nothing_itself)
{
	struct probe *probe = PROBE(.act = act_keep);
	struct outcome *ask = rig_ask(probe->ref, 8, RPOST_FOREVER);

	probe_expect(probe, 1);
	CHECK_OK(site_close(rig.home));
	CHECK_EQ(outcome_wait(ask), -ECONNRESET);
	CHECK(ask->may_have_run);
	AWAIT(rig.away->peers_lost == 1);
	CHECK_EQ(rig.away->lost_peer.id, rig.home->identity.id);
	CHECK_EQ(rig.home->peers_lost, 0);
}

RemoteTest(peers, one_that_falls_silent_is_lost_with_all_that_waited_for_it, "liveness=1500ms")
{
	struct probe *probe = PROBE();
	struct probe *keeper = PROBE(.act = act_keep);
	struct outcome *sent = rig_ask(keeper->ref, 8, RPOST_FOREVER);

	probe_expect(keeper, 1);
	probe_freeze(probe);
	CHECK_OK(rig_tell(probe->ref, 8));
	struct outcome *flush = rig_flush(probe->ref, RPOST_FOREVER);
	int status;

	while ((status = rig_tell(probe->ref, 60 * KIB)) == 0)
		continue;
	CHECK(status == -EAGAIN || status == -ECONNRESET);
	CHECK_EQ(outcome_wait(sent), -ECONNRESET);
	CHECK(sent->may_have_run);
	CHECK_EQ(outcome_wait(flush), -ECONNRESET);
	expect_home_lost(probe->ref);
	CHECK(rig.dead_letters > 0);
	CHECK_EQ(rig.dead_reason, -ECONNRESET);

	probe->frozen = false;
	struct outcome *found =
		rig_lookup(site_address(rig.home, probe->name), RPOST_LOOKUP_RETRY, 0);

	CHECK_OK(outcome_wait(found));
	rig_expect_echo(found->ref, 8);
	CHECK_EQ(rig_tell(probe->ref, 8), -ECONNRESET);
}

HostTest(peers, one_that_is_merely_idle_is_kept, "liveness=1500ms")
{
	struct probe *probe = PROBE();

	nap(RPOST_SECONDS(2));
	rig_expect_echo(probe->ref, 8);
	CHECK_EQ(rig.away->peers_lost + rig.home->peers_lost, 0);
}

HostTest(peers, one_that_reopens_on_its_port_is_a_new_node)
{
	struct probe *old = PROBE(.name = "post");

	CHECK_OK(site_close(rig.home));
	struct site *reborn = site_open(
		rig_format("listen=%s", rig.home->identity.address + strlen("ringpost://")));
	struct probe *successor = PROBE(.name = "post", .site = reborn);
	struct outcome *found = rig_lookup(site_address(reborn, "post"), RPOST_LOOKUP_RETRY, 0);

	CHECK(reborn->identity.id != rig.home->identity.id);
	CHECK_OK(outcome_wait(found));
	CHECK(!rpost_ref_equal(found->ref, old->ref));
	int status = rig_tell(old->ref, 8);

	CHECK(status == -ECONNRESET || status == -ENOENT);
	rig_expect_echo(found->ref, 8);
	probe_expect(successor, 1);
	AWAIT(rig.away->peers_lost == 1);
}

RemoteTest(peers, a_token_can_still_be_used_when_the_asker_has_gone, "linger=2s")
{
	struct probe *probe = PROBE(.act = act_keep);

	rig_ask(probe->ref, 8, RPOST_FOREVER);
	probe_expect(probe, 1);
	(void)site_close(rig.away);
	AWAIT(rig.home->peers_lost == 1);
	CHECK_OK(rpost_token_reply(probe->tokens[0], "late", 4));
	CHECK_EQ(rpost_token_reply(probe->tokens[0], "late", 4), -EALREADY);
}

RemoteTest(peers, what_arrived_from_one_is_still_handled_after_it_has_gone)
{
	struct probe *probe = PROBE(.stalled = true);

	STREAM(.to = probe->ref, .count = 20, .size = 100);
	CHECK_OK(site_close(rig.away));
	AWAIT(rig.home->peers_lost == 1);
	probe_resume(probe);
	probe_expect(probe, 20);
	CHECK_EQ(probe->sender_node, rig.away->identity.id);
}

NodeTest(peers, past_the_limit_are_refused_until_one_leaves, "peers_max=1")
{
	const char *address = site_address(rig.home, PROBE()->name);
	struct site *first = site_open("");
	struct site *second = site_open("");
	struct rpost_error error;
	struct rpost_ref ref;

	site_connect(first, address);
	CHECK_EQ(rpost_connect(second->node, address, PATIENCE, &ref, &error), -ECONNREFUSED);
	CHECK_HAS(error.text, "peers");
	CHECK_OK(site_close(first));
	CHECK_OK(rpost_lookup_wait(second->node, address, NULL, RPOST_LOOKUP_RETRY, PATIENCE, &ref,
				   &error));
}
