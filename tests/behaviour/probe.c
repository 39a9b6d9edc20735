/* Probes: endpoints that check each message, count their callbacks and run tasks for the test. */
#include "rig.h"

#define TASK_TYPE 0x7a5c7a5cU

struct task {
	task_fn *run;
	void *argument;
	int result;
	atomic_bool done;
};

static struct probe *probes;

static int on_start(struct rpost_endpoint *self)
{
	struct probe *probe = rpost_state(self);

	probe->self = self;
	int status = probe->on_start ? probe->on_start(probe) : 0;

	probe->starts++;
	return status;
}

static int on_stop(struct rpost_endpoint *self)
{
	struct probe *probe = rpost_state(self);
	int status = probe->on_stop ? probe->on_stop(probe) : 0;

	probe->stops++;
	return status;
}

static void on_writable(struct rpost_endpoint *self, struct rpost_ref ref)
{
	struct probe *probe = rpost_state(self);

	if (probe->writables == 0)
		probe->writable_ref = ref;
	probe->writables++;
}

static void inspect(struct probe *probe, const struct rpost_message *message)
{
	if (!payload_intact(message->data, message->size, message->type))
		probe->damaged++;
	if (message->type < probe->next_type)
		probe->disordered++;
	probe->next_type = (uint64_t)message->type + 1;
	probe->sender_node = rpost_sender_node_id(message);
	probe->asks += message->is_ask;
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct probe *probe = rpost_state(self);
	int status = 0;

	if (message->type == TASK_TYPE) {
		struct task *task = *(struct task *const *)message->data;

		task->result = task->run(task->argument);
		task->done = true;
		return 0;
	}
	if (probe->stalled) {
		status = rpost_hold(message, RPOST_FOREVER);
		probe->holds++;
		return status;
	}
	inspect(probe, message);
	if (probe->act)
		status = probe->act(probe, message);
	else if (message->is_ask)
		status = rpost_reply(message, message->data, message->size);
	if (message->type < TYPES_MAX)
		rig.fates[message->type]++;
	probe->handled++;
	return status;
}

struct probe *probe_spawn(const struct probe *choices)
{
	static unsigned int spawned;
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct probe *probe = memcpy(rig_allocate(sizeof(*probe)), choices, sizeof(*probe));
	struct rpost_error error;

	if (!probe->name)
		probe->name = rig_format("probe-%u", ++spawned);
	if (!probe->site)
		probe->site = rig.home;
	if (!probe->core && probe->placement == RPOST_SHARED)
		probe->core = 1;
	options.state = probe;
	options.on_start = on_start;
	options.on_message = on_message;
	options.on_writable = on_writable;
	options.on_stop = on_stop;
	options.placement = probe->placement;
	options.core = probe->core;
	options.inbox_bytes = probe->inbox_bytes;
	options.local_only = probe->local_only;
	if (rpost_spawn(probe->site->node, probe->name, &options, &probe->local, &error) != 0)
		cr_assert_fail("cannot spawn %s: %s", probe->name, error.text);
	probe->older = probes;
	probes = probe;
	probe->ref = probe->local;
	if (rig.remote && probe->site == rig.home && !probe->local_only) {
		struct outcome *found = rig_lookup(site_address(rig.home, probe->name), 0, 0);

		CHECK_OK(outcome_wait(found));
		probe->ref = found->ref;
	}
	return probe;
}

void probe_expect(struct probe *probe, uint32_t count)
{
	AWAIT(probe->handled >= count);
	CHECK_EQ(probe->handled, count);
	CHECK_EQ(probe->damaged, 0);
	CHECK_EQ(probe->disordered, 0);
}

void probe_resume(struct probe *probe)
{
	probe->stalled = false;
	CHECK_OK(rpost_retry_held(probe->local));
}

void *probe_resume_soon(void *argument)
{
	struct probe *probe = argument;

	nap(RPOST_MILLISECONDS(20));
	probe->stalled = false;
	(void)rpost_retry_held(probe->local);
	return NULL;
}

static struct task *probe_post(struct probe *probe, task_fn *run, void *argument)
{
	struct task *task = rig_allocate(sizeof(*task));

	task->run = run;
	task->argument = argument;
	CHECK_OK(rpost_tell_wait(probe->local, TASK_TYPE, &task, sizeof(void *), PATIENCE));
	return task;
}

int probe_run(struct probe *probe, task_fn *task, void *argument)
{
	struct task *posted = probe_post(probe, task, argument);

	AWAIT(posted->done);
	return posted->result;
}

static int stay_frozen(void *argument)
{
	struct probe *probe = argument;

	probe->frozen = true;
	while (probe->frozen)
		nap(RPOST_MILLISECONDS(1));
	return 0;
}

void probe_freeze(struct probe *probe)
{
	probe_post(probe, stay_frozen, probe);
	AWAIT(probe->frozen);
}

void probes_free_up(void)
{
	for (struct probe *probe = probes; probe; probe = probe->older) {
		probe->frozen = false;
		if (atomic_exchange(&probe->stalled, false) && probe->site->node)
			(void)rpost_retry_held(probe->local);
	}
}

int act_keep(struct probe *probe, const struct rpost_message *message)
{
	size_t slot = probe->handled % COUNT_OF(probe->tokens);

	probe->notes[slot] = rpost_keep(message, &probe->tokens[slot]);
	return 0;
}

int act_reply_amount(struct probe *probe, const struct rpost_message *message)
{
	void *reply = malloc(probe->amount + 1);

	if (!reply)
		abort();
	payload_fill(reply, probe->amount, message->type);
	probe->notes[0] = rpost_reply(message, reply, probe->amount);
	free(reply);
	return 0;
}
