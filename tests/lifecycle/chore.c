/* Chores: tasks that check when and where they run, and count their runs and releases. */
#include "actor.h"

static struct chore *chores;

static int run(struct rpost_endpoint *self, void *context)
{
	struct chore *chore = context;
	struct actor *actor = chore->actor;

	if (now_ns() - chore->posted_ns < chore->delay_ns + chore->runs * chore->period_ns)
		chore->breach = "it ran early";
	if (chore->releases > 0)
		chore->breach = "it ran after its release";
	if (chore->runs > 0 && chore->period_ns == 0)
		chore->breach = "it ran twice";
	if (actor && actor_enter(self, TASK) != actor)
		chore->breach = "it ran in another endpoint";
	if (actor && actor->count[STOP] > 0 && !actor->stops_later)
		chore->breach = "it ran after the stop";
	int status = chore->act ? chore->act(chore) : chore->result;

	if (chore->releases > 0)
		chore->breach = "it was released while it ran";
	chore->runs++;
	if (actor)
		actor_leave(actor, TASK);
	return status;
}

static void release(void *context)
{
	struct chore *chore = context;
	struct actor *actor = chore->actor;

	if (actor && !rpost_is_current(actor->local))
		chore->breach = "it was released outside the endpoint's context";
	if (actor && actor->entered[DESTROY] > 0)
		chore->breach = "it was released after on_destroy";
	chore->releases++;
}

struct chore *chore_draft(const struct chore *choices)
{
	struct chore *chore = memcpy(rig_allocate(sizeof(*chore)), choices, sizeof(*chore));

	chore->task = (struct rpost_task){ .struct_size = sizeof(chore->task),
					   .run = run,
					   .context = chore,
					   .release = release,
					   .delay_ns = chore->delay_ns,
					   .period_ns = chore->period_ns,
					   .fence = chore->fence,
					   .unfenced = chore->unfenced };
	chore->older = chores;
	chores = chore;
	return chore;
}

int chore_schedule(struct chore *chore)
{
	chore->posted_ns = now_ns();
	int status = chore->actor
			     ? rpost_schedule(chore->actor->local, &chore->task, &chore->timer)
			     : rpost_node_schedule(rig.home->node, &chore->task, &chore->timer);

	chore->accepted = status == 0;
	return status;
}

int chore_call(struct chore *chore, uint64_t timeout_ns, struct rpost_future **future)
{
	chore->posted_ns = now_ns();
	int status = rpost_schedule_future(chore->actor->local, &chore->task, timeout_ns, future);

	chore->accepted = status == 0;
	return status;
}

struct chore *chore_must_schedule(struct chore *chore)
{
	CHECK_OK(chore_schedule(chore));
	return chore;
}

void chores_check(void)
{
	for (; chores; chores = chores->older) {
		if (!chores->actor)
			AWAIT(chores->releases >= chores->accepted);
		if (chores->breach)
			cr_assert_fail("a task: %s", chores->breach);
		CHECK_EQ(chores->releases, chores->accepted);
		CHECK(chores->accepted || chores->runs == 0);
	}
}
