/* Who has which CPU and thread, and who is not delayed by whom. */
#include <unistd.h>

#include "actor.h"

SUITE(placement);

static int note_cpus(struct actor *actor)
{
	actor->notes[0] = gettid();
	return sched_getaffinity(0, sizeof(cpu_set_t), actor->context);
}

static cpu_set_t *cpus_of(struct actor *actor)
{
	actor->context = rig_allocate(sizeof(cpu_set_t));
	CHECK_OK(actor_run(actor, note_cpus));
	return actor->context;
}

static bool share_a_cpu(struct actor *left, struct actor *right)
{
	cpu_set_t *lefts = cpus_of(left);
	cpu_set_t *rights = cpus_of(right);

	CPU_AND(lefts, lefts, rights);
	return CPU_COUNT(lefts) > 0;
}

static struct actor *dedicated_draft(struct site *site)
{
	struct actor *actor = DRAFT(.site = site);

	actor->options.placement = RPOST_DEDICATED;
	actor->options.core = actor->options.threads = 0;
	return actor;
}

RoundTest(ON_NODE, SHARED | THREADED, placement, other_threads_leave_a_dedicated_cpu_and_return)
{
	require_two_cpus();
	struct actor *before = RUNNING(.name = "before");
	struct actor *dedicated = actor_start(actor_spawn(dedicated_draft(NULL), NULL));
	struct actor *after = RUNNING(.name = "after");
	int allowed = CPU_COUNT(cpus_of(before));

	CHECK_EQ(CPU_COUNT(cpus_of(dedicated)), 1);
	for (uint32_t i = 0; i < 2 * this_round.threads; i++)
		CHECK(!share_a_cpu(before, dedicated) && !share_a_cpu(after, dedicated));
	CHECK_OK(rpost_stop(dedicated->local));
	AWAIT(CPU_COUNT(cpus_of(before)) > allowed && CPU_COUNT(cpus_of(after)) > allowed);
}

RoundTest(ON_NODE, THREADED, placement, blocking_threads_stay_off_a_named_dedicated_cpu)
{
	struct site *site =
		site_open(rig_format("cpus=%s shared_cores=1", require_two_cpus().list));
	struct actor *blocking = RUNNING(.site = site);
	struct actor *dedicated = actor_start(actor_spawn(dedicated_draft(site), NULL));

	CHECK(!share_a_cpu(blocking, dedicated));
}

RoundTest(ON_NODE, DEDICATED, placement, a_dedicated_cpu_is_taken_until_the_termination)
{
	struct site *site = site_open(rig_format("cpus=%s shared_cores=1", cpu_pair().list));
	struct actor *holder = ACTOR(.site = site, .waits = true, .stops_later = true);
	struct actor *rival = DRAFT(.site = site);
	struct rpost_error error;

	CHECK_EQ(rpost_spawn(site->node, "rival", &rival->options, NULL, &error), -EBUSY);
	CHECK_HAS(error.text, "CPU");
	CHECK_OK(rpost_stop(actor_start(holder)->local));
	CHECK_TRACE(holder, "start stop");
	CHECK_EQ(actor_register(rival, NULL), -EBUSY);
	CHECK_OK(rpost_finish_stop(holder->local, 0));
	CHECK_OK(end_of(holder));
	CHECK_OK(actor_register(rival, NULL));
}

/* The gate stays shut until all the rest is done, however long that takes. */
RoundTest(ON_EVERY, THREADED, placement, a_blocking_endpoint_that_sleeps_delays_nobody)
{
	struct actor *sleeper = RUNNING(.name = "sleeper");
	struct outcome *slept = actor_occupy(sleeper);
	struct outcome *queued = send_backlog(sleeper, 20);
	struct actor *other = RUNNING(.name = "awake");
	struct chore *timer = SCHEDULE(NULL, .delay_ns = RPOST_MILLISECONDS(1));

	rig_expect_echo(PROBE()->ref, 100 * KIB);
	rig_expect_echo(other->ref, 100 * KIB);
	CHECK_OK(outcome_wait(
		rig_lookup(rig.remote ? site_address(rig.home, "sleeper") : "sleeper", 0, 0)));
	CHECK_EQ(outcome_wait(rig_ask(sleeper->ref, 8, RPOST_MILLISECONDS(2))), -ETIMEDOUT);
	CHECK_OK(outcome_wait(rig_flush(sleeper->ref, 0)));
	AWAIT(timer->runs == 1);
	CHECK_OK(rpost_stop(other->local));
	CHECK_OK(end_of(other));
	CHECK_EQ(sleeper->count[MESSAGE], 0);
	sleeper->gates = 0;
	CHECK_OK(outcome_wait(slept));
	CHECK_OK(outcome_wait(queued));
	AWAIT(sleeper->count[MESSAGE] == this_round.threads + 22);
}

RoundTest(ON_EVERY, THREADED | SPARK, placement, a_sleeper_pushes_back_and_then_takes_it_all)
{
	struct actor *sleeper = RUNNING(.inbox_bytes = 4096);

	actor_occupy(sleeper);
	FILL(.to = sleeper->ref);
	rig_expect_echo(PROBE()->ref, 8);
	sleeper->gates = 0;
	STREAM(.to = sleeper->ref, .count = 300, .mixed = true);
	rig_expect_fates(rig.next_type);
	CHECK_EQ(rig.dead_letters, 0);
}

RoundTest(ON_KERNEL, BLOCKING | SPARK, placement, a_sleep_of_seconds_loses_no_peer, "liveness=2s")
{
	struct actor *sleeper = RUNNING(.name = "sleeper");
	struct outcome *slept = actor_occupy(sleeper);

	nap(RPOST_MILLISECONDS(2500));
	sleeper->gates = 0;
	CHECK_OK(outcome_wait(slept));
	CHECK_EQ(rig.home->peers_lost + rig.away->peers_lost, 0);
}

RoundTest(ON_NODE, THREADED, placement, sleeping_in_on_start_on_stop_or_on_destroy_delays_nobody)
{
	static const enum event stages[] = { START, STOP, DESTROY };
	struct probe *other = PROBE();
	struct actor *actor = ACTOR(.gates = GATE(START) | GATE(STOP) | GATE(DESTROY));

	CHECK_OK(rpost_start(actor->local));
	CHECK_OK(rpost_stop(actor->local));
	for (size_t i = 0; i < COUNT_OF(stages); i++) {
		AWAIT(actor->entered[stages[i]] == 1);
		rig_expect_echo(other->ref, 8);
		rig_expect_echo(RUNNING(.minor = true)->ref, 8);
		actor->gates &= ~GATE(stages[i]);
	}
}

RoundTest(ON_EVERY, POOL, placement, n_threads_run_n_handlers_at_once_and_on_stop_alone)
{
	struct actor *actor = RUNNING(.name = "pool");

	actor_occupy(actor);
	struct outcome *queued = send_backlog(actor, 10);

	CHECK_OK(rpost_stop(actor->local));
	settle();
	CHECK_EQ(actor->inside, POOL_THREADS);
	CHECK_EQ(actor->entered[STOP], 0);
	actor->gates = 0;
	CHECK_OK(outcome_wait(queued));
	CHECK_TRACE(actor, rig_format("start message*%u stop destroy", POOL_THREADS + 11));
}

RoundTest(ON_EVERY, POOL, placement, one_sleeping_thread_leaves_the_others_serving)
{
	struct actor *actor = RUNNING(.gates = GATE(TASK), .inbox_bytes = 1024);

	SCHEDULE(actor, .delay_ns = 0);
	AWAIT(actor->entered[TASK] == 1);
	STREAM(.to = actor->ref, .count = 200, .size = 100);
	CHECK_TRACE(actor, "start message*200");
}

RoundTest(ON_NODE, POOL, placement, on_stop_runs_alone_even_where_serving_goes_on)
{
	struct actor *actor = RUNNING(.stops_later = true, .gates = GATE(STOP));
	struct chore *ticking = SCHEDULE(actor, .period_ns = RPOST_MICROSECONDS(100));

	CHECK_OK(rpost_stop(actor->local));
	AWAIT(actor->entered[STOP] == 1);
	unsigned int runs = ticking->runs;

	CHECK_EQ(rig_tell(actor->ref, 8), this_round.preset == FLINK ? 0 : -ENOENT);
	settle();
	CHECK_EQ(actor->inside, 1);
	CHECK_EQ(ticking->runs, runs);
}

RoundTest(ON_NODE, POOL | SPARK, placement, threads_end_with_their_endpoint)
{
	size_t before = count_threads();

	for (size_t i = 0; i < 20; i++) {
		struct actor *actor = RUNNING(.name = "brief");

		CHECK_OK(rpost_stop(actor->local));
		CHECK_OK(end_of(actor));
	}
	/* The node may keep a thread that serves all its blocking endpoints. */
	AWAIT(count_threads() <= before + 1);
}

RoundTest(ON_NODE, BLOCKING | SPARK, placement, more_than_1024_threads_are_refused_with_the_limit)
{
	struct actor *actor = DRAFT(.name = "crowd");
	struct rpost_error error;

	actor->options.threads = 1025;
	CHECK_EQ(rpost_spawn(rig.home->node, "crowd", &actor->options, NULL, &error), -EINVAL);
	CHECK_HAS(error.text, "1024");
	CHECK(!name_is_taken("crowd"));
}
