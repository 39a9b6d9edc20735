/* A TaskExecutor registers with each leader in turn, sends it heartbeats, and starts slots, its
 * children, when it says so. Its token is the latest leader's, which shuts out all earlier ones.
 * Slots are not fenced, so jobs run on while the leader changes. */
#include "leader.h"
#include "process.h"
#include "slot.h"

#define SLOTS 2

struct task_executor {
	struct resource_manager_gateway resource_manager;
	enum {
		UNREGISTERED,
		REGISTERING,
		REGISTERED
	} standing;
	struct rpost_ref slots[SLOTS];
	size_t slot_count;
	uint64_t slots_started;
};

/* ---- What it says to the leader ---- */

static void on_registered(struct rpost_endpoint *self,
			  struct resource_manager_register_result result, void *unused)
{
	struct task_executor *executor = rpost_state(self);

	(void)unused;
	executor->standing = result.status ? UNREGISTERED : REGISTERED;
	if (result.status)
		say("cannot register yet: %s", result.text);
}
RPOST_CALLBACK(resource_manager_register, on_registered);

static void on_heartbeat(struct rpost_endpoint *self,
			 struct resource_manager_heartbeat_result result, void *unused)
{
	struct task_executor *executor = rpost_state(self);

	(void)unused;
	if (result.status == -EREMOTEIO && executor->standing == REGISTERED)
		executor->standing = UNREGISTERED;
}
RPOST_CALLBACK(resource_manager_heartbeat, on_heartbeat);

/* What cannot be sent now is sent at a later tick. */
static int on_tick(struct rpost_endpoint *self, void *unused)
{
	struct task_executor *executor = rpost_state(self);
	struct slot_report report = { .slots_free = SLOTS - executor->slot_count };

	(void)unused;
	if (executor->standing == REGISTERED)
		resource_manager_heartbeat_ask(executor->resource_manager, report,
					       on_heartbeat_callback, NULL);
	else if (executor->standing == UNREGISTERED &&
		 resource_manager_register_ask(executor->resource_manager, report,
					       on_registered_callback, NULL) == 0)
		executor->standing = REGISTERING;
	return 0;
}

static int on_leader(struct rpost_endpoint *self, void *context)
{
	struct task_executor *executor = rpost_state(self);
	const struct leader *leader = context;
	int status = rpost_set_fence(self, leader_fence(leader));

	say("following the leader with token %" G_GUINT64_FORMAT, leader->revision);
	executor->standing = UNREGISTERED;
	return status ? status : leader_connect(self, leader, &executor->resource_manager);
}

/* ---- What the leader says to it ---- */

static int task_executor_allocate(struct rpost_endpoint *self,
				  struct task_executor_allocate_call call)
{
	struct task_executor *executor = rpost_state(self);
	struct rpost_error error;
	struct rpost_ref slot;

	if (executor->slot_count == SLOTS)
		return rpost_fail(call.message, -EBUSY, "no slot is free");
	g_autofree char *name =
		g_strdup_printf("slot-%" G_GUINT64_FORMAT, ++executor->slots_started);
	int status = slot_spawn(self, name, *call.request, &slot, &error);
	if (status) {
		say("cannot start %s: %s", name, error.text);
		return status;
	}
	status = rpost_watch(self, slot);
	if (status) {
		rpost_abort(slot);
		return status;
	}
	executor->slots[executor->slot_count++] = slot;
	return task_executor_allocate_reply(call);
}

static int task_executor_evict(struct rpost_endpoint *self, struct task_executor_evict_call call)
{
	struct task_executor *executor = rpost_state(self);

	say("evicted by %s", sender_of(self, call.message).name);
	for (size_t i = 0; i < executor->slot_count; i++)
		rpost_abort(executor->slots[i]);
	executor->standing = UNREGISTERED;
	return task_executor_evict_reply(call);
}

RPOST_SERVER(task_executor, task_executor, TASK_EXECUTOR_METHODS);

/* ---- Lifecycle ---- */

static void on_slot_ended(struct rpost_endpoint *self, struct rpost_ref slot, int reason)
{
	struct task_executor *executor = rpost_state(self);

	(void)reason;
	for (size_t i = 0; i < executor->slot_count; i++)
		if (rpost_ref_equal(executor->slots[i], slot))
			executor->slots[i] = executor->slots[--executor->slot_count];
}

static int on_start(struct rpost_endpoint *self)
{
	struct rpost_task ticks = RPOST_TASK_INIT;

	ticks.run = on_tick;
	ticks.period_ns = HEARTBEAT_PERIOD;
	ticks.unfenced = true; /* they go on from one leader to the next */
	return rpost_schedule(rpost_self(self), &ticks, NULL);
}

int run_task_executor(struct rpost_node *node)
{
	static struct task_executor executor;
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref ref;

	task_executor_serve(&options);
	options.state = &executor;
	options.fenced = true;
	options.on_start = on_start;
	options.on_terminated = on_slot_ended;
	/* A slot that fails ends, and its JobMaster gives the split to another. */
	options.supervision.directive = RPOST_STOP;
	if (!process_start(node, TASK_EXECUTOR_NAME, options, &ref) ||
	    !leader_follow(ref, on_leader))
		return EXIT_FAILURE;
	return process_serve(node);
}
