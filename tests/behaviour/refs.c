/* Refs: what they name, how they compare, and retaining and releasing them. */
#include "rig.h"

static struct rpost_ref look_up(const struct probe *probe)
{
	struct outcome *found = rig_lookup(site_address(probe->site, probe->name), 0, 0);

	CHECK_OK(outcome_wait(found));
	return found->ref;
}

LocalTest(refs, a_zeroed_one_names_nothing)
{
	const struct rpost_ref nothing = { 0 };
	struct rpost_channel *channel;

	rpost_ref_retain(nothing);
	rpost_ref_release(nothing);
	CHECK_EQ(rig_tell(nothing, 8), -ENOENT);
	CHECK_EQ(rig_try_ask(nothing, 8, 0)->refusal, -ENOENT);
	CHECK_EQ(rig_flush(nothing, 0)->refusal, -ENOENT);
	CHECK_EQ(rpost_tell_wait(nothing, 0, NULL, 0, 0), -ENOENT);
	CHECK_EQ(rpost_channel_open(nothing, 0, &channel), -ENOENT);
	CHECK_EQ(rpost_stop(nothing), -EINVAL);
	CHECK_EQ(rpost_abort(nothing), -EINVAL);
	CHECK(!rpost_ref_equal(nothing, PROBE()->ref));
}

PathTest(refs, compare_by_endpoint_and_name_their_path)
{
	struct probe *probe = PROBE();

	CHECK(rpost_ref_equal(probe->ref, look_up(probe)));
	CHECK(rpost_ref_equal(probe->ref,
			      site_connect(rig.away, site_address(rig.home, probe->name))));
	CHECK(!rpost_ref_equal(probe->ref, PROBE()->ref));
	cr_assert_str_eq(rpost_ref_path(probe->local), "local");
	cr_assert_str_eq(rpost_ref_path(probe->ref), rig.path == SHM ? "shm"
						     : rig.remote
							     ? rpost_node_driver(rig.away->node)
							     : "local");
}

NodeTest(refs, to_like_endpoints_of_two_nodes_differ)
{
	struct probe *first = PROBE(.name = "twin", .site = site_open("listen=127.0.0.1:0"));
	struct probe *second = PROBE(.name = "twin", .site = site_open("listen=127.0.0.1:0"));

	CHECK(!rpost_ref_equal(first->local, second->local));
	CHECK(!rpost_ref_equal(look_up(first), look_up(second)));
}

static int note_sender(struct probe *probe, const struct rpost_message *message)
{
	return rpost_sender(message, &probe->noted_ref);
}

EndpointTest(refs, a_senders_equals_the_one_that_a_lookup_gives)
{
	struct probe *probe = PROBE(.act = note_sender);

	CHECK_OK(rig_tell(probe->ref, 8));
	probe_expect(probe, 1);
	CHECK(rpost_ref_equal(probe->noted_ref,
			      site_connect(rig.home, site_address(rig.away, "sender"))));
}

PathTest(refs, never_reach_a_successor_of_the_same_name)
{
	struct probe *old = PROBE(.name = "post");

	CHECK_OK(rpost_stop(old->local));
	AWAIT(old->stops == 1);
	AWAIT(outcome_wait(rig_lookup(site_address(rig.home, "post"), 0, 0)) == -ENOENT);
	struct probe *successor = PROBE(.name = "post");

	CHECK(!rpost_ref_equal(old->ref, successor->ref));
	CHECK_EQ(outcome_wait(rig_try_ask(old->ref, 8, 0)), -ENOENT);
	CHECK_OK(rpost_abort(old->local));
	rig_expect_echo(successor->ref, 8);
	probe_expect(successor, 1);
}

RemoteTest(refs, cannot_close_another_nodes_endpoint)
{
	struct probe *probe = PROBE();

	CHECK_EQ(rpost_stop(probe->ref), -EINVAL);
	CHECK_EQ(rpost_abort(probe->ref), -EINVAL);
	rig_expect_echo(probe->ref, 8);
}

PathTest(refs, work_until_the_last_release_and_local_ones_for_ever)
{
	struct probe *probe = PROBE();

	rpost_ref_retain(probe->ref);
	rpost_ref_release(probe->ref);
	rig_expect_echo(probe->ref, 8);
	rpost_ref_release(probe->ref);
	CHECK_EQ(rig_tell(probe->ref, 8), rig.remote ? -ENOENT : 0);
	rig_expect_echo(look_up(probe), 8);
}

RemoteTest(refs, a_released_outbox_still_sends_and_its_asks_still_end)
{
	struct probe *probe = PROBE(.stalled = true);
	struct outcome *ask = rig_ask(probe->ref, 8, 0);
	uint32_t accepted = FILL(.to = probe->ref);

	rpost_ref_release(probe->ref);
	probe_resume(probe);
	CHECK_OK(outcome_wait(ask));
	probe_expect(probe, accepted + 1);
}

RemoteTest(refs, a_released_one_never_reaches_the_next_user_of_its_outbox)
{
	struct probe *first = PROBE();

	rpost_ref_release(first->ref);
	for (size_t i = 0; i < 20; i++) {
		struct probe *next = PROBE();

		CHECK_EQ(rig_tell(first->ref, 8), -ENOENT);
		rig_expect_echo(next->ref, 8);
		probe_expect(next, 1);
		rpost_ref_release(next->ref);
	}
}

RemoteTest(refs, one_sender_stays_in_order_from_one_lookup_to_the_next)
{
	struct probe *probe = PROBE();
	struct rpost_ref ref = probe->ref;

	for (size_t round = 0; round < 20; round++) {
		STREAM(.to = ref, .count = 1, .size = 200 * KIB);
		STREAM(.to = ref, .count = 20, .mixed = true);
		rpost_ref_release(ref);
		ref = look_up(probe);
	}
	probe_expect(probe, rig.next_type);
}
