/* Times to live on real threads and drivers. tests/sim/expiry.c has the exact times and the
 * faults. */
#include "model.h"

PathTest(expiry, a_message_with_time_left_runs)
{
	const uint64_t ttls[] = { PATIENCE, RPOST_SECONDS(86400 * 365), RPOST_FOREVER,
				  RPOST_TTL_OF_TIMEOUT, RPOST_TTL_OF_TIMEOUT - 1 };
	struct probe *probe = PROBE();

	for (size_t i = 0; i < COUNT_OF(ttls); i++) {
		CHECK_OK(TELL(.to = probe->ref, .size = 8, .ttl_ns = ttls[i]));
		CHECK_OK(outcome_wait(ASK(.to = probe->ref, .size = 8, .ttl_ns = ttls[i])));
	}
	CHECK_OK(outcome_wait(ASK(.to = probe->ref, .ttl_ns = RPOST_TTL_OF_TIMEOUT,
				  .timeout_ns = RPOST_FOREVER)));
	probe_expect(probe, rig.next_type);
}

static void expect_expiry_in_the_inbox(struct actor *actor)
{
	actor_pause(actor);
	CHECK_OK(TELL(.to = actor->ref, .size = 8));
	CHECK_OK(TELL(.to = actor->ref, .size = 8, .ttl_ns = SHORT));
	CHECK_OK(TELL(.to = actor->ref, .size = 20 * KIB, .ttl_ns = SHORT));
	struct outcome *ask = ASK(.to = actor->ref, .size = 8, .ttl_ns = SHORT);

	CHECK_OK(TELL(.to = actor->ref, .size = 8, .ttl_ns = PATIENCE));
	nap(2 * SHORT);
	CHECK_OK(rpost_start(actor->local));
	CHECK_EQ(outcome_wait(ask), -ETIMEDOUT);
	CHECK(!ask->may_have_run);
	rig_expect_fates(5);
	actor_expect(actor, 2);
	CHECK_EQ(rig.dead_letters, 3);
	CHECK_EQ(rig.dead_reason, -ETIMEDOUT);
}

PathTest(expiry, what_ran_out_in_the_inbox_is_a_dead_letter_and_the_rest_runs)
{
	expect_expiry_in_the_inbox(ACTOR());
}

RoutedTest(expiry, holds_for_an_endpoint_with_threads_of_its_own)
{
	expect_expiry_in_the_inbox(ACTOR(.options = { .placement = RPOST_BLOCKING, .threads = 3 }));
}

PathTest(expiry, an_ask_that_timed_out_still_runs_unless_its_timeout_is_its_ttl)
{
	struct actor *actor = ACTOR();
	struct post post = { .to = actor->ref, .size = 8, .timeout_ns = SHORT };

	actor_pause(actor);
	CHECK_EQ(outcome_wait(post_ask(post)), -ETIMEDOUT);
	post.ttl_ns = RPOST_TTL_OF_TIMEOUT;
	CHECK_EQ(outcome_wait(post_ask(post)), -ETIMEDOUT);
	CHECK_OK(rpost_start(actor->local));
	rig_expect_fates(2);
	actor_expect(actor, 1);
	CHECK_EQ(rig.dead_reason, -ETIMEDOUT);
}

static int dawdle(struct actor *actor, const struct rpost_message *message)
{
	(void)actor;
	(void)message;
	nap(6 * SHORT);
	return 0;
}

PathTest(expiry, counts_the_time_that_the_handler_before_it_took)
{
	struct actor *actor = ACTOR(.act = dawdle);

	actor_pause(actor);
	CHECK_OK(TELL(.to = actor->ref));
	CHECK_OK(TELL(.to = actor->ref, .ttl_ns = 5 * SHORT));
	await_arrival(actor->ref);
	CHECK_OK(rpost_start(actor->local));
	rig_expect_fates(2);
	actor_expect(actor, 1);
}

PathTest(expiry, a_held_message_is_not_handled_again_once_it_has_run_out)
{
	struct probe *probe = PROBE(.stalled = true);

	CHECK_OK(TELL(.to = probe->ref, .size = 8, .ttl_ns = 2 * SHORT));
	nap(3 * SHORT);
	probe_resume(probe);
	rig_expect_fates(1);
	CHECK_EQ(probe->handled, 0);
	CHECK_EQ(rig.dead_reason, -ETIMEDOUT);
}
