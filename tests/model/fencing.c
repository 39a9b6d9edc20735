/* Fenced endpoints: which messages and tasks run, and how the token changes. */
#include "model.h"

static const struct rpost_fence no_token;

static int set_token(struct actor *actor, struct rpost_fence token)
{
	return actor_run(actor, task_set_fence, &token);
}

static void expect_runs(struct actor *actor, struct rpost_fence token)
{
	uint32_t handled = actor->handled;

	CHECK_OK(TELL(.to = actor->ref, .fence = token, .size = 8));
	struct outcome *echo = ASK(.to = actor->ref, .fence = token, .size = 100 * KIB);

	CHECK_OK(outcome_wait(echo));
	CHECK(echo->intact);
	actor_expect(actor, handled + 2);
}

/* Returns the text of the ask's failure. */
static const char *expect_refused(struct actor *actor, struct rpost_fence token, int reason)
{
	uint32_t handled = actor->handled;
	uint32_t dead_letters = rig.dead_letters;

	CHECK_OK(TELL(.to = actor->ref, .fence = token, .size = 100 * KIB));
	AWAIT(rig.dead_letters == dead_letters + 1);
	CHECK_EQ(rig.dead_reason, reason);
	struct outcome *ask = ASK(.to = actor->ref, .fence = token, .size = 8);

	CHECK_EQ(outcome_wait(ask), reason);
	CHECK(!ask->may_have_run);
	AWAIT(rig.dead_letters == dead_letters + 2);
	CHECK_EQ(actor->handled, handled);
	return ask->text;
}

static void expect_three_refusals(struct actor *actor)
{
	const char *unset = expect_refused(actor, old_token, -ENOKEY);

	CHECK_OK(set_token(actor, new_token));
	const char *mismatch = expect_refused(actor, old_token, -EKEYREJECTED);
	const char *none = expect_refused(actor, no_token, -EACCES);

	cr_assert_str_neq(unset, mismatch);
	cr_assert_str_neq(mismatch, none);
	cr_assert_str_neq(none, unset);
	expect_runs(actor, new_token);
	rig_expect_fates(rig.next_type);
}

PathTest(fencing, only_the_equal_token_runs_and_the_three_refusals_differ)
{
	expect_three_refusals(ACTOR(.options.fenced = true));
}

RoutedTest(fencing, holds_for_a_blocking_endpoint)
{
	expect_three_refusals(ACTOR(.options = { .fenced = true, .placement = RPOST_BLOCKING }));
}

PathTest(fencing, all_128_bits_count)
{
	const struct rpost_fence tokens[] = {
		{ 0, 1 },
		{ 1, 0 },
		{ UINT64_C(1) << 63, 1 },
		{ 1, UINT64_C(1) << 63 },
		{ 1, 1 },
		{ UINT64_MAX, UINT64_MAX },
	};
	struct actor *actor = ACTOR(.options.fenced = true);

	for (size_t set = 0; set < COUNT_OF(tokens); set++) {
		CHECK_OK(set_token(actor, tokens[set]));
		for (size_t sent = 0; sent < COUNT_OF(tokens); sent++)
			CHECK_EQ(outcome_wait(ASK(.to = actor->ref, .fence = tokens[sent])),
				 sent == set ? 0 : -EKEYREJECTED);
	}
}

PathTest(fencing, an_unset_token_matches_nothing_not_even_none)
{
	struct actor *actor = ACTOR(.fence = old_token);

	expect_runs(actor, old_token);
	CHECK_OK(set_token(actor, no_token));
	expect_refused(actor, old_token, -ENOKEY);
	int status = outcome_wait(rig_ask(actor->ref, 8, 0));

	CHECK(status == -ENOKEY || status == -EACCES);
	actor_expect(actor, 2);
}

PathTest(fencing, plain_tells_asks_and_channels_carry_no_token)
{
	struct actor *actor = ACTOR(.fence = old_token);
	struct rpost_channel *channel = rig_channel(actor->ref, 0);

	CHECK_OK(rig_tell(actor->ref, 8));
	STREAM(.channel = channel, .count = 1, .size = 8);
	rpost_channel_close(channel);
	CHECK_EQ(outcome_wait(rig_ask(actor->ref, 8, 0)), -EACCES);
	rig_expect_fates(3);
	CHECK_EQ(actor->handled, 0);
}

static int take_new_token(struct actor *actor, const struct rpost_message *message)
{
	(void)rpost_set_fence(actor->self, new_token);
	return rpost_reply(message, NULL, 0);
}

PathTest(fencing, a_message_is_judged_when_it_is_taken_from_the_inbox)
{
	struct actor *actor = ACTOR(.fence = old_token, .act = take_new_token);

	actor_pause(actor);
	struct outcome *early = ASK(.to = actor->ref, .fence = new_token);
	struct outcome *change = ASK(.to = actor->ref, .fence = old_token);
	struct outcome *stale = ASK(.to = actor->ref, .fence = old_token);
	struct outcome *fresh = ASK(.to = actor->ref, .fence = new_token);

	await_arrival(actor->ref);
	CHECK_OK(rpost_start(actor->local));
	CHECK_EQ(outcome_wait(early), -EKEYREJECTED);
	CHECK_OK(outcome_wait(change));
	CHECK_EQ(outcome_wait(stale), -EKEYREJECTED);
	CHECK_OK(outcome_wait(fresh));
}

PathTest(fencing, a_ref_fails_under_the_old_token_until_it_is_fenced_again)
{
	struct actor *actor = ACTOR(.fence = old_token);

	expect_runs(actor, old_token);
	CHECK_OK(set_token(actor, new_token));
	expect_refused(actor, old_token, -EKEYREJECTED);
	expect_runs(actor, new_token);
}

RemoteTest(fencing, refused_messages_give_their_credit_back)
{
	struct actor *actor = ACTOR(.fence = new_token);

	for (size_t i = 0; i < 200; i++)
		CHECK_EQ(outcome_wait(ASK(.to = actor->ref, .fence = old_token, .size = 30 * KIB)),
			 -EKEYREJECTED);
	expect_runs(actor, new_token);
}

static int get_token(struct rpost_endpoint *self, void *token)
{
	*(struct rpost_fence *)token = rpost_fence_of(self);
	return 0;
}

static void expect_token(struct actor *actor, struct rpost_fence expected)
{
	struct rpost_fence token;

	CHECK_OK(actor_run(actor, get_token, &token));
	CHECK_EQ(token.high, expected.high);
	CHECK_EQ(token.low, expected.low);
}

static int set_token_of(void *actor)
{
	return rpost_set_fence(((struct actor *)actor)->self, new_token);
}

LocalTest(fencing, the_token_changes_only_in_the_endpoints_own_context)
{
	struct actor *actor = ACTOR(.options.fenced = true);

	expect_token(actor, no_token);
	CHECK_OK(set_token(actor, old_token));
	CHECK_EQ(rig_run(set_token_of, actor), -EPERM);
	expect_token(actor, old_token);
	CHECK_EQ(set_token(ACTOR(), old_token), -EINVAL);
}

/* Asks itself before and after it changes its token. */
static int ask_self_around_a_change(struct rpost_endpoint *self, void *context)
{
	struct outcome *outcomes = context;
	struct rpost_ref own = rpost_self(self);

	outcomes[0].refusal = rpost_ask(own, 0, NULL, 0, 0, outcome_note, &outcomes[0]);
	(void)rpost_set_fence(self, new_token);
	outcomes[1].refusal = rpost_ask(own, 1, NULL, 0, 0, outcome_note, &outcomes[1]);
	return rpost_tell(own, 2, NULL, 0);
}

NodeTest(fencing, the_endpoints_own_ref_carries_its_token_of_the_moment)
{
	struct actor *actor = ACTOR(.fence = old_token);
	struct outcome *outcomes = rig_allocate(2 * sizeof(*outcomes));

	CHECK_OK(actor_run(actor, ask_self_around_a_change, outcomes));
	CHECK_EQ(outcome_wait(&outcomes[0]), -EKEYREJECTED);
	CHECK_OK(outcome_wait(&outcomes[1]));
	actor_expect(actor, 2);
}

static int ask_next(struct rpost_endpoint *self, void *outcome)
{
	const struct actor *actor = rpost_state(self);

	return rpost_ask(actor->next, 0, NULL, 0, 0, outcome_note, outcome);
}

NodeTest(fencing, an_endpoint_lends_its_token_to_no_other_ref)
{
	struct actor *twin = ACTOR(.fence = old_token);
	struct outcome *outcome = rig_allocate(sizeof(*outcome));

	CHECK_OK(actor_run(ACTOR(.fence = old_token, .next = twin->local), ask_next, outcome));
	CHECK_EQ(outcome_wait(outcome), -EACCES);
}

NodeTest(fencing, a_broadcast_arrives_under_each_endpoints_own_token)
{
	struct actor *first = ACTOR(.fence = old_token);
	struct actor *second = ACTOR(.fence = new_token);

	CHECK_EQ(rpost_broadcast(rig.home->node, 0, NULL, 0, NULL), 2);
	actor_expect(first, 1);
	actor_expect(second, 1);
}

/* ---- Tasks ---- */

struct tally {
	atomic_uint runs, releases;
};

static int count_run(struct rpost_endpoint *self, void *tally)
{
	(void)self;
	((struct tally *)tally)->runs++;
	return 0;
}

static void count_release(void *tally)
{
	((struct tally *)tally)->releases++;
}

static struct rpost_task counted_task(struct rpost_fence token)
{
	struct rpost_task task = RPOST_TASK_INIT;

	task.run = count_run;
	task.release = count_release;
	task.context = rig_allocate(sizeof(struct tally));
	task.fence = token;
	return task;
}

static struct rpost_future *call(const struct actor *actor, struct rpost_task task)
{
	struct rpost_future *future;

	CHECK_OK(rpost_schedule_future(actor->local, &task, PATIENCE, &future));
	return future;
}

static int finish(struct rpost_future *future)
{
	int status = rpost_future_wait(future);

	rpost_future_release(future);
	return status;
}

NodeTest(fencing, a_task_made_under_the_old_token_does_not_run)
{
	struct actor *actor = ACTOR(.fence = old_token);
	struct rpost_task change = RPOST_TASK_INIT;
	struct rpost_task stale = counted_task(no_token);
	struct rpost_fence token = new_token;
	struct tally *tally = stale.context;

	change.run = task_set_fence;
	change.context = &token;
	actor_pause(actor);
	struct rpost_future *futures[4];

	futures[0] = call(actor, counted_task(no_token));
	futures[1] = call(actor, change);
	futures[2] = call(actor, stale);
	futures[3] = call(actor, counted_task(new_token));
	CHECK_OK(rpost_start(actor->local));
	for (size_t i = 0; i < COUNT_OF(futures); i++)
		CHECK_EQ(finish(futures[i]), i == 2 ? -EKEYREJECTED : 0);
	AWAIT(tally->releases == 1);
	CHECK_EQ(tally->runs, 0);
	CHECK_OK(finish(call(actor, counted_task(no_token))));
}

NodeTest(fencing, only_an_unfenced_task_runs_while_the_token_is_unset)
{
	struct actor *actor = ACTOR(.options.fenced = true);
	struct rpost_task unfenced = counted_task(old_token);

	CHECK_EQ(finish(call(actor, counted_task(old_token))), -ENOKEY);
	int status = finish(call(actor, counted_task(no_token)));

	CHECK(status == -ENOKEY || status == -EACCES);
	unfenced.unfenced = true;
	CHECK_OK(finish(call(actor, unfenced)));
}

NodeTest(fencing, a_periodic_task_ends_with_its_token_unless_it_is_unfenced)
{
	struct actor *actor = ACTOR(.fence = old_token);
	struct rpost_task fenced = counted_task(no_token);
	struct rpost_task unfenced = counted_task(no_token);
	struct tally *ended = fenced.context;
	struct tally *lasting = unfenced.context;
	struct rpost_timer timer;

	fenced.period_ns = unfenced.period_ns = RPOST_MILLISECONDS(1);
	unfenced.unfenced = true;
	CHECK_OK(rpost_schedule(actor->local, &fenced, &timer));
	CHECK_OK(rpost_schedule(actor->local, &unfenced, NULL));
	AWAIT(ended->runs > 2);
	CHECK_OK(set_token(actor, new_token));
	uint32_t runs = ended->runs;
	uint32_t lasting_runs = lasting->runs;

	AWAIT(ended->releases == 1);
	CHECK_OK(set_token(actor, old_token));
	AWAIT(lasting->runs > lasting_runs + 5);
	CHECK_EQ(ended->runs, runs);
	CHECK_EQ(rpost_timer_cancel(timer), -EALREADY);
}
