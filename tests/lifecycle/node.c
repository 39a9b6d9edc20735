/* What a node does for all its endpoints, and the tasks that it runs itself. */
#include "actor.h"

SUITE(node);

static int broadcast(void *missed)
{
	char data[100];

	payload_fill(data, sizeof(data), TYPES_MAX);
	return rpost_broadcast(rig.home->node, TYPES_MAX, data, sizeof(data), missed);
}

RoundTest(ON_LOCAL, ALL, node, a_broadcast_reaches_every_endpoint_once)
{
	struct actor *parent = RUNNING(.name = "parent");
	struct actor *actors[] = { parent, CHILD(parent, .minor = true),
				   RUNNING(.minor = true, .local_only = true) };
	struct chore *own = SCHEDULE(NULL, .delay_ns = 0);
	size_t missed = 9;

	AWAIT(own->runs == 1);
	CHECK_EQ(rig_run(broadcast, &missed), COUNT_OF(actors) + (rig.sender != NULL));
	CHECK_EQ(missed, 0);
	CHECK_OK(rpost_stop(actors[0]->local));
	CHECK_OK(rpost_stop(actors[2]->local));
	for (size_t i = 0; i < COUNT_OF(actors); i++)
		CHECK_TRACE(actors[i], "start message stop destroy");
}

RoundTest(ON_NODE, FLINK, node, a_broadcast_counts_the_full_and_the_unstarted_as_missed)
{
	struct actor *full = PAUSED(.minor = true, .inbox_bytes = 4096);
	struct actor *unstarted = ACTOR(.minor = true);
	struct actor *gone = RUNNING(.minor = true);
	struct actor *ready = RUNNING(.name = "ready");
	size_t missed = 0;

	FILL(.to = full->ref);
	while (rig_tell(full->ref, 0) == 0)
		continue;
	CHECK_OK(rpost_stop(gone->local));
	CHECK_OK(end_of(gone));
	CHECK_EQ(broadcast(&missed), 1);
	CHECK_EQ(missed, 2);
	CHECK_EQ(broadcast(NULL), 1);
	CHECK_TRACE(ready, "start message*2");
	CHECK_TRACE(unstarted, "");
	CHECK_EQ(rig.dead_letters, 0);
}

static int take_token(struct actor *actor)
{
	return rpost_set_fence(actor->self, (struct rpost_fence){ 1, 2 });
}

RoundTest(ON_NODE, ALL, node, a_fenced_endpoint_gets_a_broadcast_under_its_own_token)
{
	struct actor *actor = RUNNING(.fenced = true, .on_start = take_token);

	CHECK_EQ(broadcast(NULL), 1);
	CHECK_TRACE(actor, "start message");
}

RoundTest(ON_REMOTE_THREAD, ONCE, node, a_broadcast_stays_on_its_node)
{
	struct actor *actor = RUNNING(.name = "distant");

	CHECK_EQ(rpost_broadcast(rig.away->node, 0, NULL, 0, NULL), 0);
	rig_expect_echo(actor->ref, 8);
	CHECK_TRACE(actor, "start message");
}

RoundTest(ON_NODE, ONCE, node, runs_a_task_now_after_a_delay_or_periodically)
{
	struct chore *now = SCHEDULE(NULL, .delay_ns = 0);
	struct chore *later = SCHEDULE(NULL, .delay_ns = RPOST_MILLISECONDS(5), .result = -EIO);
	struct chore *periodic = SCHEDULE(NULL, .period_ns = RPOST_MILLISECONDS(1));
	struct chore *cancelled = SCHEDULE(NULL, .delay_ns = RPOST_SECONDS(3600));

	CHECK_OK(rpost_timer_cancel(cancelled->timer));
	AWAIT(now->runs == 1 && later->runs == 1 && periodic->runs >= 20);
	AWAIT(cancelled->releases == 1);
	CHECK_EQ(cancelled->runs, 0);
	CHECK(rpost_timer_cancel(periodic->timer) != -EALREADY);
}

RoundTest(ON_NODE, ONCE, node, closing_releases_its_tasks_and_refuses_more)
{
	struct chore *periodic = SCHEDULE(NULL, .period_ns = RPOST_MILLISECONDS(1));
	struct chore *distant = SCHEDULE(NULL, .delay_ns = RPOST_SECONDS(3600));

	rpost_node_shutdown(rig.home->node);
	CHECK_OK(rpost_node_wait(rig.home->node));
	CHECK_EQ(periodic->releases + distant->releases, 2);
	CHECK_EQ(distant->runs, 0);
	int status = chore_schedule(CHORE(NULL, .delay_ns = 0));

	CHECK(status == -ESHUTDOWN || status == -ENOENT);
}
