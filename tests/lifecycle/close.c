/* Close and abort: what is still handled, what is refused, and what on_stop finds. */
#include <pthread.h>

#include "actor.h"

SUITE(close);

RoundTest(ON_EVERY, ALL, close, waits_its_turn_paused_or_not_and_on_stop_runs_once)
{
	struct actor *actor = PAUSED(.name = "closer");
	struct outcome *ask = send_backlog(actor, 20);

	CHECK_OK(rpost_stop(actor->local));
	CHECK_OK(rpost_stop(actor->local));
	CHECK_OK(outcome_wait(ask));
	CHECK_OK(end_of(actor));
	CHECK_OK(rpost_stop(actor->local));
	CHECK_TRACE(actor, "start message*21 stop destroy");
	CHECK_EQ(rig.dead_letters, 0);
}

RoundTest(ON_EVERY, ALL, close, abort_turns_the_backlog_into_dead_letters)
{
	struct actor *actor = PAUSED(.name = "aborted");
	struct outcome *ask = send_backlog(actor, 20);

	CHECK_OK(rpost_abort(actor->local));
	expect_never_ran(ask, -ENOENT);
	CHECK_OK(end_of(actor));
	CHECK_TRACE(actor, "start stop destroy");
	rig_expect_fates(21);
	CHECK_EQ(rig.dead_reason, -ENOENT);
	expect_refusal(actor, -ENOENT);
}

RoundTest(ON_NODE, ALL, close, abort_overtakes_it_and_lets_running_handlers_finish)
{
	struct actor *actor = RUNNING(.inbox_bytes = 4096);
	struct outcome *running = actor_occupy(actor);
	uint32_t backlog = FILL(.to = actor->ref);

	CHECK_OK(rpost_stop(actor->local));
	CHECK_OK(rpost_abort(actor->local));
	CHECK_EQ(rig_tell(actor->ref, 8), -ENOENT);
	actor->gates = 0;
	CHECK_OK(outcome_wait(running));
	CHECK_OK(end_of(actor));
	CHECK_EQ(actor->count[MESSAGE], this_round.threads);
	CHECK_EQ(rig.dead_letters, backlog);
}

#define RACERS 10U
#define RACER_MESSAGES 300U

struct racer {
	pthread_t thread;
	struct actor *actor;
	uint32_t first_type;
	int statuses[RACER_MESSAGES];
};

/* The last message waits for the end, so that some are always too late. */
static void *race(void *argument)
{
	struct racer *racer = argument;

	for (uint32_t i = 0; i < RACER_MESSAGES; i++) {
		while (i == RACER_MESSAGES - 1 && racer->actor->count[DESTROY] == 0)
			nap(RPOST_MILLISECONDS(1));
		racer->statuses[i] = rpost_tell_wait(racer->actor->ref, racer->first_type + i, NULL,
						     0, PATIENCE);
	}
	return NULL;
}

static int take_any_order(struct actor *actor, const struct rpost_message *message)
{
	(void)actor;
	(void)message;
	return 0;
}

RoundTest(ON_EVERY, ALL, close, racing_ten_senders_accounts_for_every_message)
{
	struct actor *actor = RUNNING(.act = take_any_order, .inbox_bytes = 1024);
	struct racer *racers = rig_allocate(RACERS * sizeof(*racers));
	uint32_t refused = 0;

	for (uint32_t i = 0; i < RACERS; i++) {
		racers[i] = (struct racer){ .actor = actor, .first_type = i * RACER_MESSAGES };
		CHECK_OK(pthread_create(&racers[i].thread, NULL, race, &racers[i]));
	}
	AWAIT(actor->count[MESSAGE] >= 50);
	CHECK_OK(rpost_stop(actor->local));
	CHECK_OK(end_of(actor));
	for (uint32_t i = 0; i < RACERS; i++)
		CHECK_OK(pthread_join(racers[i].thread, NULL));
	for (uint32_t type = 0; type < RACERS * RACER_MESSAGES; type++) {
		int status = racers[type / RACER_MESSAGES].statuses[type % RACER_MESSAGES];

		CHECK(status == 0 || status == -ENOENT);
		AWAIT(rig.fates[type] >= (status == 0));
		CHECK_EQ(rig.fates[type], status == 0);
		refused += status != 0;
	}
	CHECK_EQ(actor->count[MESSAGE] + refused + rig.dead_letters, RACERS * RACER_MESSAGES);
	CHECK(refused + rig.dead_letters >= RACERS);
	CHECK(rig.remote || this_round.preset == FLINK || rig.dead_letters == 0);
}

RoundTest(ON_NODE, SPARK, close, refuses_new_messages_and_tasks_from_the_request_on_in_spark)
{
	struct actor *actor = RUNNING(.name = "busy");

	actor_occupy(actor);
	CHECK_OK(rpost_stop(actor->local));
	expect_refusal(actor, -ENOENT);
	CHECK_EQ(chore_schedule(CHORE(actor, .delay_ns = 0)), -ENOENT);
	CHECK(rpost_is_running(actor->local));
	actor->gates = 0;
	CHECK_OK(end_of(actor));
	CHECK_EQ(actor->count[MESSAGE], this_round.threads);
}

RoundTest(ON_EVERY, SPARK, close, refuses_new_messages_while_stopping_in_spark)
{
	struct actor *actor = RUNNING(.stops_later = true);

	CHECK_OK(rpost_stop(actor->local));
	CHECK_TRACE(actor, "start stop");
	CHECK(!name_is_taken(actor->name));
	expect_refusal(actor, -ENOENT);
}

RoundTest(ON_EVERY, FLINK, close, serves_new_messages_until_the_stop_completes_in_flink)
{
	struct actor *actor = RUNNING(.stops_later = true);

	CHECK_OK(rpost_stop(actor->local));
	CHECK_TRACE(actor, "start stop");
	CHECK(name_is_taken(actor->name));
	CHECK_OK(outcome_wait(send_backlog(actor, 5)));
	CHECK_TRACE(actor, "start stop message*6");
	CHECK_OK(rpost_finish_stop(actor->local, 0));
	CHECK_OK(end_of(actor));
	expect_refusal(actor, -ENOENT);
}

RoundTest(ON_NODE, FLINK, close, accepts_messages_and_tasks_before_on_stop_too_in_flink)
{
	struct actor *actor = RUNNING(.stops_later = true);

	actor_occupy(actor);
	CHECK_OK(rpost_stop(actor->local));
	struct outcome *ask = rig_ask(actor->ref, 8, 0);
	struct chore *chore = SCHEDULE(actor, .delay_ns = 0);

	actor->gates = 0;
	CHECK_OK(outcome_wait(ask));
	AWAIT(chore->runs == 1 && actor->count[STOP] == 1);
}

static int tell_self_again(struct actor *actor, const struct rpost_message *message)
{
	(void)message;
	(void)rpost_tell(rpost_self(actor->self), TYPES_MAX, NULL, 0);
	return 0;
}

RoundTest(ON_NODE, ALL, close, is_not_starved_by_messages_that_never_end)
{
	struct actor *actor = RUNNING(.act = tell_self_again);

	STREAM(.to = actor->ref, .count = 2 * POOL_THREADS, .size = 8);
	AWAIT(actor->count[MESSAGE] > 100);
	CHECK_OK(rpost_stop(actor->local));
	CHECK_OK(end_of(actor));
	CHECK_EQ(actor->count[STOP], 1);
}

static int ask_next(struct actor *actor)
{
	return rpost_ask(actor->next, 0, NULL, 0, RPOST_FOREVER, actor_on_result, actor);
}

static int say_goodbye(struct actor *actor)
{
	actor->notes[0] = rpost_tell(actor->next, 1, NULL, 0);
	actor->notes[1] = ask_next(actor);
	return 0;
}

RoundTest(ON_NODE, SPARK, close, on_stop_finds_its_asks_cancelled_and_may_only_tell_in_spark)
{
	struct probe *keeper = PROBE(.act = act_keep);
	struct actor *actor = RUNNING(.next = keeper->ref, .on_stop = say_goodbye);

	CHECK_OK(actor_run(actor, ask_next));
	CHECK_OK(rpost_stop(actor->local));
	CHECK_TRACE(actor, "start result stop destroy");
	CHECK_EQ(actor->result, -ECANCELED);
	CHECK_OK(actor->notes[0]);
	CHECK_EQ(actor->notes[1], -ESHUTDOWN);
	probe_expect(keeper, 2);
	CHECK_OK(rpost_token_reply(keeper->tokens[0], NULL, 0));
}

RoundTest(ON_NODE, FLINK, close, asks_stay_open_until_the_stop_completes_in_flink)
{
	struct probe *keeper = PROBE(.act = act_keep);
	struct actor *actor = RUNNING(.next = keeper->ref, .stops_later = true);

	CHECK_OK(actor_run(actor, ask_next));
	CHECK_OK(actor_run(actor, ask_next));
	AWAIT(keeper->handled == 2);
	CHECK_OK(rpost_stop(actor->local));
	CHECK_TRACE(actor, "start stop");
	CHECK_OK(rpost_token_reply(keeper->tokens[0], NULL, 0));
	CHECK_TRACE(actor, "start stop result");
	CHECK_OK(actor->result);
	CHECK_OK(rpost_finish_stop(actor->local, 0));
	CHECK_TRACE(actor, "start stop result*2 destroy");
	CHECK_EQ(actor->result, -ECANCELED);
	CHECK_OK(rpost_token_reply(keeper->tokens[1], NULL, 0));
}

static void expect_no_commands(struct rpost_ref ref)
{
	struct rpost_future *future;

	CHECK_EQ(rpost_start(ref), -EINVAL);
	CHECK_EQ(rpost_pause(ref), -EINVAL);
	CHECK_EQ(rpost_stop(ref), -EINVAL);
	CHECK_EQ(rpost_abort(ref), -EINVAL);
	CHECK_EQ(rpost_finish_stop(ref, 0), -EINVAL);
	CHECK_EQ(rpost_termination_future(ref, 0, &future), -EINVAL);
	CHECK(!rpost_is_running(ref));
	CHECK(!rpost_is_current(ref));
}

RoundTest(ON_REMOTE_THREAD, ONCE, close, commands_are_only_for_local_endpoints)
{
	struct actor *actor = RUNNING(.name = "distant");
	struct rpost_ref by_name;

	CHECK_OK(rpost_ref_by_name(rig.home->node, "distant", NULL, &by_name, NULL));
	expect_no_commands(actor->ref);
	expect_no_commands(by_name);
	expect_no_commands((struct rpost_ref){ 0 });
	rpost_ref_release(by_name);
	rig_expect_echo(actor->ref, 8);
}

RoundTest(ON_NODE, ALL, close, commands_after_the_end_do_nothing_even_to_a_successor)
{
	struct actor *gone = RUNNING(.name = "heir");

	CHECK_OK(rpost_stop(gone->local));
	CHECK_OK(end_of(gone));
	struct actor *heir = RUNNING(.name = "heir");

	CHECK_OK(rpost_start(gone->local));
	CHECK_OK(rpost_pause(gone->local));
	CHECK_OK(rpost_stop(gone->local));
	CHECK_OK(rpost_abort(gone->local));
	CHECK(!rpost_is_running(gone->local));
	CHECK_EQ(chore_schedule(CHORE(gone, .delay_ns = 0)), -ENOENT);
	rig_expect_echo(heir->ref, 8);
	CHECK_TRACE(heir, "start message");
	CHECK_TRACE(gone, "start stop destroy");
}
