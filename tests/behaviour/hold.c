/* Holding a message in place: resuming, relaying under backpressure, and the deadline. */
#include "rig.h"

#define DEADLINE RPOST_MILLISECONDS(40)

PathTest(hold, keeps_the_message_first_in_line_until_resumed)
{
	struct probe *probe = PROBE(.stalled = true);
	struct outcome *ask = rig_ask(probe->ref, 3000, 0);

	STREAM(.to = probe->ref, .count = 10, .size = 100);
	for (unsigned int holds = 1; holds <= 2; holds++) {
		AWAIT(probe->holds >= holds);
		settle();
		CHECK_EQ(probe->holds, holds);
		CHECK_OK(rpost_retry_held(probe->local));
	}
	CHECK(!outcome_ended(ask));
	probe_resume(probe);
	CHECK_OK(outcome_wait(ask));
	CHECK(ask->intact);
	probe_expect(probe, 11);
	CHECK_EQ(probe->sender_node, rig.away->identity.id);
}

/* Holds types below `amount`, and handles the rest. */
static int hold_the_first(struct probe *probe, const struct rpost_message *message)
{
	if (message->type >= probe->amount)
		return rpost_reply(message, message->data, message->size);
	return rpost_hold(message, DEADLINE);
}

PathTest(hold, past_its_deadline_makes_a_dead_letter_and_the_line_moves_on)
{
	struct probe *probe = PROBE(.act = hold_the_first, .amount = 2);

	CHECK_OK(rig_tell(probe->ref, 100));
	struct outcome *ask = rig_ask(probe->ref, 100, RPOST_FOREVER);

	CHECK_EQ(outcome_wait(ask), -ETIMEDOUT);
	CHECK(ask->elapsed_ns >= DEADLINE);
	rig_expect_echo(probe->ref, 8);
	CHECK_EQ(rig.dead_letters, 2);
	CHECK_EQ(rig.dead_reason, -ETIMEDOUT);
	CHECK(rpost_ref_equal(rig.dead_first_recipient, probe->local));
}

NodeTest(hold, again_does_not_move_the_deadline)
{
	struct probe *probe = PROBE(.act = hold_the_first, .amount = 1);

	CHECK_OK(rig_tell(probe->ref, 100));
	AWAIT(rpost_retry_held(probe->local) != 0 || rig.dead_letters > 0);
	CHECK_EQ(rig.dead_letters, 1);
	CHECK_EQ(rig.dead_reason, -ETIMEDOUT);
}

static int relay_or_hold(struct probe *probe, const struct rpost_message *message)
{
	int status = rpost_forward(message, probe->next);

	if (status != -EAGAIN)
		return status;
	probe->holds++;
	return rpost_hold(message, RPOST_FOREVER);
}

static void expect_lossless_relay(struct probe *target, struct rpost_ref next)
{
	struct probe *relay = PROBE(.act = relay_or_hold, .next = next);

	while (relay->holds == 0 && rig.next_type < TYPES_MAX)
		(void)rig_tell(relay->ref, 4 * KIB);
	CHECK(relay->holds > 0);
	probe_resume(target);
	STREAM(.to = relay->ref, .count = 2000, .mixed = true);
	rig_expect_echo(relay->ref, 8);
	probe_expect(target, rig.next_type);
	CHECK(relay->writables > 0);
	CHECK_EQ(rig.dead_letters, 0);
}

PathTest(hold, lets_a_relay_wait_for_the_next_hop)
{
	struct probe *target = PROBE(.stalled = true, .inbox_bytes = 32 * KIB,
				     .core = rig.path == OTHER_CORE ? 2 : 1);

	expect_lossless_relay(target, target->local);
}

RoutedTest(hold, lets_a_relay_wait_for_another_node)
{
	struct site *third = site_open("listen=127.0.0.1:0");
	struct probe *target = PROBE(.site = third, .stalled = true);

	expect_lossless_relay(target, site_connect(rig.home, site_address(third, target->name)));
}

NodeTest(hold, resuming_with_nothing_held_changes_nothing)
{
	struct probe *probe = PROBE();

	rig_expect_echo(probe->ref, 8);
	CHECK_OK(rpost_retry_held(probe->local));
	rig_expect_echo(probe->ref, 8);
	probe_expect(probe, 2);
}
