/* Flushes: they end when earlier messages have reached the node, handled or not. */
#include "rig.h"

PathTest(flush, ends_before_the_messages_are_handled_and_then_none_is_lost)
{
	struct probe *probe = PROBE(.stalled = true);

	CHECK_OK(outcome_wait(rig_flush(probe->ref, 0)));
	STREAM(.to = probe->ref, .count = 20, .size = 100);
	CHECK_OK(outcome_wait(rig_flush(probe->ref, 0)));
	CHECK_EQ(probe->handled, 0);

	/* A close takes only what the node already has. */
	CHECK_OK(rpost_stop(probe->local));
	probe_resume(probe);
	AWAIT(probe->stops == 1);
	probe_expect(probe, 20);
}

PathTest(flush, covers_large_messages_and_channels)
{
	struct probe *probe = PROBE();
	struct rpost_channel *channel = rig_channel(probe->ref, 0);

	STREAM(.to = probe->ref, .count = 2, .size = MIB);
	STREAM(.channel = channel, .count = 2000, .mixed = true);
	CHECK_OK(rpost_flush_wait(probe->ref, 0));
	CHECK_OK(rpost_stop(probe->local));
	AWAIT(probe->stops == 1);
	CHECK_EQ(probe->handled, 2002);
	rpost_channel_close(channel);
}

RemoteTest(flush, waits_while_the_peer_takes_nothing)
{
	struct probe *probe = PROBE();

	probe_freeze(probe);
	CHECK_OK(rig_tell(probe->ref, 100));
	struct outcome *patient = rig_flush(probe->ref, 0);

	CHECK_EQ(outcome_wait(rig_flush(probe->ref, RPOST_MILLISECONDS(30))), -ETIMEDOUT);
	CHECK_EQ(rpost_flush_wait(probe->ref, RPOST_MILLISECONDS(10)), -ETIMEDOUT);
	CHECK(!outcome_ended(patient));
	probe->frozen = false;
	CHECK_OK(outcome_wait(patient));
	probe_expect(probe, 1);
}

PathTest(flush, needs_no_room)
{
	struct probe *probe = PROBE(.stalled = true);
	uint32_t accepted = FILL(.to = probe->ref);
	struct outcome *flush = rig_flush(probe->ref, 0);

	CHECK_OK(flush->refusal);
	if (rig.remote) {
		settle();
		CHECK(!outcome_ended(flush));
	}
	probe_resume(probe);
	CHECK_OK(outcome_wait(flush));
	probe_expect(probe, accepted);
}

RemoteTest(flush, fails_if_the_peer_goes_with_messages_unsent, "linger=50ms")
{
	struct probe *probe = PROBE(.stalled = true);

	FILL(.to = probe->ref);
	struct outcome *flush = rig_flush(probe->ref, RPOST_FOREVER);

	CHECK_EQ(site_close(rig.home), -ETIMEDOUT);
	int status = outcome_wait(flush);

	cr_assert(status == -ECONNRESET || status == -ENOENT, "the flush gave %d", status);
	(void)site_close(rig.away);
}
