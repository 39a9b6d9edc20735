/* An accepted message is handled or is a dead letter, exactly once. */
#include "rig.h"

PathTest(dead_letters, an_abort_turns_the_whole_backlog_into_them)
{
	struct probe *probe = PROBE(.stalled = true);

	STREAM(.to = probe->ref, .count = 1, .size = 8);
	STREAM(.to = probe->ref, .count = 10, .size = 1000);
	FILL(.to = probe->ref);
	CHECK_OK(rpost_abort(probe->local));
	rig_expect_fates(rig.next_type);
	CHECK_EQ(probe->handled, 0);
	CHECK_EQ(probe->stops, 1);
	CHECK_EQ(rig.dead_letters, rig.next_type);
	CHECK_EQ(rig.dead_reason, -ENOENT);
	CHECK_EQ(counters_of(rig.home->node).dead_letters +
			 (rig.remote ? counters_of(rig.away->node).dead_letters : 0),
		 rig.next_type);
}

LocalTest(dead_letters, name_their_recipient)
{
	struct probe *probe = PROBE(.stalled = true);

	STREAM(.to = probe->ref, .count = 3, .size = MIB);
	CHECK_OK(rpost_abort(probe->local));
	rig_expect_fates(3);
	CHECK(rpost_ref_equal(rig.dead_first_recipient, probe->local));
}

RemoteTest(dead_letters, a_large_message_in_flight_to_an_ended_endpoint_is_one)
{
	struct probe *probe = PROBE();

	probe_freeze(PROBE());
	CHECK_OK(rig_tell(probe->ref, 2 * MIB));
	CHECK_OK(rig_tell(probe->ref, 8));
	CHECK_OK(rpost_abort(probe->local));
	probes_free_up();
	rig_expect_fates(2);
	CHECK_EQ(rig.dead_letters, 2);
	CHECK_EQ(rig.dead_reason, -ENOENT);
}

static int close_midway(struct probe *probe, const struct rpost_message *message)
{
	return message->type == probe->amount ? rpost_stop(rpost_self(probe->self)) : 0;
}

PathTest(dead_letters, and_handled_messages_add_up_when_a_close_cuts_a_stream)
{
	struct probe *probe = PROBE(.act = close_midway, .amount = 50);

	AWAIT(rig_tell(probe->ref, mixed_size(rig.next_type)) == -ENOENT);
	rig_expect_fates(rig.next_type);
	CHECK(probe->handled > 50);
	CHECK_EQ(probe->handled + rig.dead_letters, rig.next_type);
	if (!rig.remote)
		CHECK_EQ(rig.dead_letters, 0);
}

NodeTest(dead_letters, are_counted_without_a_hook)
{
	struct site plain = { 0 };

	CHECK_OK(rpost_node_open(NULL, &plain.node, NULL));
	struct probe *probe = PROBE(.site = &plain, .stalled = true);

	STREAM(.to = probe->ref, .count = 7, .size = 8);
	CHECK_OK(rpost_abort(probe->local));
	AWAIT(counters_of(plain.node).dead_letters == 7);
	probe->stalled = false;
	CHECK_OK(rpost_node_close(plain.node));
}
