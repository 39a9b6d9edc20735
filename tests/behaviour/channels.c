/* Channels: one sender's own ring into an inbox or an outbox. */
#include "rig.h"

PathTest(channels, keep_order_and_bytes_at_every_size)
{
	const uint32_t rings[] = { 0, 256, 5000 };
	struct probe *probe = PROBE();

	for (size_t i = 0; i < COUNT_OF(rings); i++) {
		struct rpost_channel *channel = rig_channel(probe->ref, rings[i]);

		STREAM(.channel = channel, .count = rings[i] ? 200 : 5000, .mixed = true);
		STREAM(.channel = channel, .count = 2, .size = MIB);
		STREAM(.channel = channel, .count = 2, .size = 0);
		probe_expect(probe, rig.next_type);
		rpost_channel_close(channel);
	}
	rpost_channel_close(NULL);
}

static int note_sender(struct probe *probe, const struct rpost_message *message)
{
	probe->notes[0] = rpost_sender(message, &probe->noted_ref);
	return 0;
}

PathTest(channels, carry_their_opener_as_the_sender_whoever_writes)
{
	struct probe *probe = PROBE(.act = note_sender);

	CHECK_OK(rpost_channel_tell(rig_channel(probe->ref, 0), 0, NULL, 0));
	probe_expect(probe, 1);
	CHECK_EQ(probe->sender_node, rig.away->identity.id);
	CHECK_EQ(probe->notes[0], rig.sender ? 0 : -ENOENT);
	if (rig.sender) {
		CHECK_OK(rpost_tell(probe->noted_ref, 0, NULL, 0));
		probe_expect(rig.sender, 1);
	}
}

PathTest(channels, deliver_what_they_accepted_after_they_close)
{
	struct probe *probe = PROBE(.stalled = true);
	struct rpost_channel *channel = rig_channel(probe->ref, 0);
	uint32_t accepted = FILL(.channel = channel);

	rpost_channel_close(channel);
	rpost_ref_release(probe->ref);
	probe_resume(probe);
	probe_expect(probe, accepted);
}

LocalTest(channels, have_room_of_their_own)
{
	struct probe *probe = PROBE(.stalled = true);
	struct rpost_channel *first = rig_channel(probe->ref, 16 * KIB);
	struct rpost_channel *second = rig_channel(probe->ref, 0);

	FILL(.to = probe->ref);
	AWAIT(probe->holds == 1);
	CHECK((size_t)FILL(.channel = first) * FILL_SIZE <= 16 * KIB);
	CHECK((size_t)FILL(.channel = second) * FILL_SIZE > 128 * KIB);
	CHECK_EQ(rpost_channel_tell_wait(first, 0, rig_allocate(FILL_SIZE), FILL_SIZE,
					 RPOST_MILLISECONDS(10)),
		 -ETIMEDOUT);
	probe_resume(probe);
	rig_expect_fates(rig.next_type);
}

LocalTest(channels, are_drained_before_a_close_stops_the_endpoint)
{
	struct probe *probe = PROBE(.stalled = true);
	struct rpost_channel *channel = rig_channel(probe->ref, 0);

	STREAM(.channel = channel, .count = 500, .size = 100);
	CHECK_OK(rpost_stop(probe->local));
	CHECK_EQ(rpost_channel_tell(channel, 0, NULL, 0), -ENOENT);
	probe_resume(probe);
	AWAIT(probe->stops == 1);
	CHECK_EQ(probe->handled, 500);
	rpost_channel_close(channel);
}

PathTest(channels, leave_dead_letters_when_the_endpoint_aborts_and_never_reach_a_successor)
{
	struct probe *probe = PROBE(.name = "heir", .stalled = true);
	struct rpost_channel *channel = rig_channel(probe->ref, 0);
	uint32_t accepted = FILL(.channel = channel);

	CHECK_OK(rpost_abort(probe->local));
	rig_expect_fates(accepted);
	CHECK_EQ(rig.dead_letters, accepted);
	AWAIT(probe->stops == 1);
	struct probe *successor = PROBE(.name = "heir");

	AWAIT(rpost_channel_tell(channel, 0, NULL, 0) == -ENOENT);
	rpost_channel_close(channel);
	rig_expect_echo(successor->ref, 8);
	probe_expect(successor, 1);
}

NodeTest(channels, need_a_live_endpoint_and_a_size_in_range)
{
	struct probe *probe = PROBE();
	struct rpost_channel *channel;

	CHECK_EQ(rpost_channel_open(probe->ref, 255, &channel), -EINVAL);
	CHECK_EQ(rpost_channel_open(probe->ref, (1U << 30) + 1, &channel), -EINVAL);
	CHECK_OK(rpost_stop(probe->local));
	CHECK_EQ(rpost_channel_open(probe->ref, 0, &channel), -ENOENT);
}
