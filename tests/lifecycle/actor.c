/* Makes actors with the round's placement and preset, drives them, and ends them. */
#include "actor.h"

struct errand {
	struct actor *actor;
	actor_fn *run;
	int result;
};

static struct actor *actors;

static void place(struct actor *actor)
{
	struct rpost_endpoint_options *options = &actor->options;

	if (this_round.seat & THREADED) {
		options->placement = RPOST_BLOCKING;
		options->threads = this_round.seat == POOL ? POOL_THREADS : 0;
	} else if (this_round.seat == DEDICATED && !actor->minor) {
		options->placement = RPOST_DEDICATED;
	} else {
		options->core = 1;
	}
}

struct actor *actor_draft(const struct actor *choices)
{
	static unsigned int drafted;
	struct actor *actor = memcpy(rig_allocate(sizeof(*actor)), choices, sizeof(*actor));
	struct rpost_endpoint_options *options = &actor->options;

	if (!actor->name)
		actor->name = rig_format("actor-%u", ++drafted);
	if (!actor->site)
		actor->site = rig.home;
	if (!actor->failure)
		actor->failure = -EIO;
	*options = RPOST_ENDPOINT_OPTIONS_INIT;
	(this_round.preset == SPARK ? rpost_preset_spark : rpost_preset_flink)(options);
	callbacks_install(options);
	place(actor);
	options->state = actor;
	options->explicit_start |= actor->waits;
	options->refuse_until_started &= !actor->holds;
	options->fenced = actor->fenced;
	options->local_only = actor->local_only;
	options->inbox_bytes = actor->inbox_bytes;
	options->supervision = actor->supervision;
	actor->older = actors;
	actors = actor;
	return actor;
}

int actor_register(struct actor *actor, struct rpost_endpoint *parent)
{
	const struct rpost_endpoint_options *options = &actor->options;
	int status =
		parent ? rpost_spawn_child(parent, actor->name, options, &actor->local, NULL)
		       : rpost_spawn(actor->site->node, actor->name, options, &actor->local, NULL);

	actor->ref = actor->local;
	actor->registered = status == 0;
	return status;
}

static int register_child(struct rpost_endpoint *self, void *child)
{
	return -actor_register(child, self);
}

static int call(struct actor *actor, int (*run)(struct rpost_endpoint *, void *), void *context)
{
	struct rpost_task task = RPOST_TASK_INIT;
	struct rpost_future *future;

	task.run = run;
	task.context = context;
	task.unfenced = true;
	CHECK_OK(rpost_schedule_future(actor->local, &task, PATIENCE, &future));
	struct rpost_result result = result_of(future);

	CHECK_OK(result.status);
	return result.code;
}

struct actor *actor_spawn(struct actor *actor, struct actor *parent)
{
	CHECK_OK(parent ? -call(parent, register_child, actor) : actor_register(actor, NULL));
	if (parent)
		actor->name = rig_format("%s/%s", parent->name, actor->name);
	if (rig.remote && actor->site == rig.home && !actor->local_only) {
		struct outcome *found = rig_lookup(site_address(rig.home, actor->name), 0, 0);

		CHECK_OK(outcome_wait(found));
		actor->ref = found->ref;
	}
	return actor;
}

struct actor *actor_start(struct actor *actor)
{
	if (actor->options.explicit_start)
		CHECK_OK(rpost_start(actor->local));
	AWAIT(rpost_is_running(actor->local));
	return actor;
}

struct actor *actor_pause(struct actor *actor)
{
	CHECK_OK(rpost_pause(actor->local));
	AWAIT(!rpost_is_running(actor->local));
	return actor;
}

static int run_errand(struct rpost_endpoint *self, void *context)
{
	struct errand *errand = context;

	(void)self;
	errand->result = errand->run(errand->actor);
	return 0;
}

int actor_run(struct actor *actor, actor_fn *run)
{
	struct errand *errand = rig_allocate(sizeof(*errand));

	*errand = (struct errand){ actor, run, 0 };
	call(actor, run_errand, errand);
	return errand->result;
}

struct outcome *actor_occupy(struct actor *actor)
{
	unsigned int entered = actor->entered[MESSAGE];

	actor->gates |= GATE(MESSAGE);
	struct outcome *first = rig_ask(actor->ref, 8, 0);

	for (uint32_t i = 1; i < this_round.threads; i++)
		rig_ask(actor->ref, 8, 0);
	AWAIT(actor->entered[MESSAGE] == entered + this_round.threads);
	return first;
}

static void check_ended(const struct actor *actor)
{
	if (actor->breach)
		cr_assert_fail("%s: %s", actor->name, actor->breach);
	CHECK(actor->count[STOP] <= 1);
	CHECK_EQ(actor->count[DESTROY], actor->registered);
	CHECK(actor->registered || actor->traced == 0);
}

bool actors_end(void)
{
	bool any_failed = false;

	for (struct actor *actor = actors; actor; actor = actor->older) {
		actor->gates = 0;
		if (actor->registered && actor->site->node)
			CHECK_OK(rpost_abort(actor->local));
	}
	for (; actors; actors = actors->older) {
		if (actors->registered && actors->site->node)
			any_failed |= end_of(actors) < 0;
		check_ended(actors);
	}
	return any_failed;
}
