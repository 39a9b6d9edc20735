/* Actors: endpoints that write down their notices and run tasks for the test. */
#include "model.h"

struct errand {
	actor_task_fn *run;
	void *context;
	int result;
	atomic_bool done;
};

static bool has_token(const struct actor *actor)
{
	return actor->fence.high || actor->fence.low;
}

static int on_start(struct rpost_endpoint *self)
{
	struct actor *actor = rpost_state(self);

	actor->self = self;
	return has_token(actor) ? rpost_set_fence(self, actor->fence) : 0;
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct actor *actor = rpost_state(self);
	int status = 0;

	if (!payload_intact(message->data, message->size, message->type))
		actor->damaged++;
	if (actor->act)
		status = actor->act(actor, message);
	else if (message->is_ask)
		status = rpost_reply(message, message->data, message->size);
	if (message->type < TYPES_MAX)
		rig.fates[message->type]++;
	actor->handled++;
	return status;
}

static void on_terminated(struct rpost_endpoint *self, struct rpost_ref ref, int reason)
{
	struct actor *actor = rpost_state(self);

	if (actor->ends < NOTES_MAX)
		actor->notices[actor->ends] = (struct notice){ ref, reason, actor->handled };
	actor->ends++;
}

static void on_peer(struct rpost_endpoint *self, const struct rpost_peer_event *event)
{
	struct actor *actor = rpost_state(self);

	if (actor->peer_events < NOTES_MAX) {
		struct peer_note *note = &actor->peer_notes[actor->peer_events];

		note->change = event->change;
		note->peer = event->peer;
		note->handled = actor->handled;
		(void)snprintf(note->cause, sizeof(note->cause), "%s", event->cause);
	}
	actor->peer_events++;
}

struct actor *actor_spawn(const struct actor *choices)
{
	static unsigned int spawned;
	struct actor *actor = memcpy(rig_allocate(sizeof(*actor)), choices, sizeof(*actor));
	struct rpost_endpoint_options *options = &actor->options;
	struct rpost_error error;

	if (!actor->name)
		actor->name = rig_format("actor-%u", ++spawned);
	if (!actor->site)
		actor->site = rig.home;
	if (!options->core && options->placement == RPOST_SHARED)
		options->core = 1;
	options->struct_size = sizeof(*options);
	options->state = actor;
	options->fenced |= has_token(actor);
	options->on_start = on_start;
	options->on_message = on_message;
	options->on_terminated = on_terminated;
	options->on_peer = on_peer;
	if (rpost_spawn(actor->site->node, actor->name, options, &actor->local, &error) != 0)
		cr_assert_fail("cannot spawn %s: %s", actor->name, error.text);
	AWAIT(rpost_is_running(actor->local));
	actor->ref = actor->local;
	if (rig.remote && actor->site == rig.home) {
		struct outcome *found = rig_lookup(site_address(rig.home, actor->name), 0, 0);

		CHECK_OK(outcome_wait(found));
		actor->ref = found->ref;
	}
	return actor;
}

void actor_expect(struct actor *actor, uint32_t count)
{
	AWAIT(actor->handled >= count);
	CHECK_EQ(actor->handled, count);
	CHECK_EQ(actor->damaged, 0);
}

void actor_pause(struct actor *actor)
{
	CHECK_OK(rpost_pause(actor->local));
	AWAIT(!rpost_is_running(actor->local));
}

static int run_errand(struct rpost_endpoint *self, void *context)
{
	struct errand *errand = context;

	errand->result = errand->run(self, errand->context);
	errand->done = true;
	return 0;
}

int actor_run(struct actor *actor, actor_task_fn *run, void *context)
{
	struct errand *errand = rig_allocate(sizeof(*errand));
	struct rpost_task task = RPOST_TASK_INIT;

	errand->run = run;
	errand->context = context;
	task.run = run_errand;
	task.context = errand;
	task.unfenced = true;
	CHECK_OK(rpost_schedule(actor->local, &task, NULL));
	AWAIT(errand->done);
	return errand->result;
}

int task_set_fence(struct rpost_endpoint *self, void *context)
{
	return rpost_set_fence(self, *(const struct rpost_fence *)context);
}

int task_watch(struct rpost_endpoint *self, void *context)
{
	return rpost_watch(self, *(const struct rpost_ref *)context);
}

int task_unwatch(struct rpost_endpoint *self, void *context)
{
	return rpost_unwatch(self, *(const struct rpost_ref *)context);
}

void end_endpoint(struct rpost_ref local)
{
	struct rpost_future *future;

	CHECK_OK(rpost_termination_future(local, PATIENCE, &future));
	CHECK_OK(rpost_stop(local));
	CHECK_OK(rpost_future_wait(future));
	rpost_future_release(future);
}
