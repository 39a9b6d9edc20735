/* The ResourceManager knows the TaskExecutors by their heartbeats, and gives their slots to jobs.
 * All that it knows comes from them, so a successor starts empty.
 *
 * Nothing tells a leader that its lease ran out while it was stalled. It wakes, hears no more
 * heartbeats, and evicts TaskExecutors that are at work for its successor. Their fence
 * refuses that, which is how it learns to leave. */
#include "leader.h"
#include "process.h"

#define EXECUTORS_MAX 1024
#define TICKS_UNTIL_EVICTED (HEARTBEAT_TIMEOUT / HEARTBEAT_PERIOD)
#define TICKS_UNTIL_FORGOTTEN (20 * TICKS_UNTIL_EVICTED)

struct executor {
	struct rpost_identity identity;
	struct task_executor_gateway gateway; /* by name, so it outlasts a lost peering */
	uint64_t slots_free;
	uint64_t silent_ticks;
};

struct resource_manager {
	struct leader leader;
	GHashTable *executors; /* by node id */
};

static bool is_evicted(const struct executor *executor)
{
	return executor->silent_ticks >= TICKS_UNTIL_EVICTED;
}

static void free_executor(void *context)
{
	struct executor *executor = context;

	rpost_ref_release(executor->gateway.to.ref);
	g_free(executor);
}

/* Any other failure is mended by the next heartbeat or request. */
static void leave_if_deposed(const char *method, int status)
{
	if (status == -EKEYREJECTED) {
		say("deposed: a TaskExecutor's fence refused %s with %s", method,
		    strerrorname_np(-status));
		process_quit(EXIT_SUCCESS);
	}
}

static void on_allocated(struct rpost_endpoint *self, struct task_executor_allocate_result result,
			 void *unused)
{
	(void)self;
	(void)unused;
	leave_if_deposed("allocate", result.status);
}
RPOST_CALLBACK(task_executor_allocate, on_allocated);

static void on_evicted(struct rpost_endpoint *self, struct task_executor_evict_result result,
		       void *unused)
{
	(void)self;
	(void)unused;
	leave_if_deposed("evict", result.status);
}
RPOST_CALLBACK(task_executor_evict, on_evicted);

static int resource_manager_register(struct rpost_endpoint *self,
				     struct resource_manager_register_call call)
{
	struct resource_manager *manager = rpost_state(self);
	struct executor executor = { .identity = sender_of(self, call.message),
				     .slots_free = call.request->slots_free };
	g_autofree char *address =
		g_strconcat(executor.identity.address, "/" TASK_EXECUTOR_NAME, NULL);
	struct rpost_error error;

	if (g_hash_table_size(manager->executors) == EXECUTORS_MAX)
		return rpost_fail(call.message, -EBUSY,
				  "a cluster has at most " G_STRINGIFY(EXECUTORS_MAX) " of them");
	executor.gateway = task_executor_by_name(rpost_node_of(self), address, &error);
	if (executor.gateway.status)
		return rpost_fail(call.message, executor.gateway.status, error.text);
	executor.gateway.to.fence = rpost_fence_of(self);
	executor.gateway.timeout_ns = executor.gateway.ttl_ns = HEARTBEAT_TIMEOUT;

	struct executor *kept = g_memdup2(&executor, sizeof(executor));
	g_hash_table_replace(manager->executors, &kept->identity.id, kept);
	say("%s registered", executor.identity.name);
	return resource_manager_register_reply(call);
}

static int resource_manager_heartbeat(struct rpost_endpoint *self,
				      struct resource_manager_heartbeat_call call)
{
	struct resource_manager *manager = rpost_state(self);
	uint64_t id = rpost_sender_node_id(call.message);
	struct executor *executor = g_hash_table_lookup(manager->executors, &id);

	if (!executor || is_evicted(executor))
		return rpost_fail(call.message, -ENOENT, "not registered");
	executor->slots_free = call.request->slots_free;
	executor->silent_ticks = 0;
	return resource_manager_heartbeat_reply(call);
}

static int resource_manager_request_slots(struct rpost_endpoint *self,
					  struct resource_manager_request_slots_call call)
{
	struct resource_manager *manager = rpost_state(self);
	uint64_t wanted = call.request->count;
	GHashTableIter each;
	void *value;

	g_hash_table_iter_init(&each, manager->executors);
	while (g_hash_table_iter_next(&each, NULL, &value)) {
		struct executor *executor = value;

		while (wanted && executor->slots_free && !is_evicted(executor) &&
		       task_executor_allocate_ask(executor->gateway, call.request->job_master,
						  on_allocated_callback, NULL) == 0) {
			say("allocating a slot on %s", executor->identity.name);
			executor->slots_free--;
			wanted--;
		}
	}
	return resource_manager_request_slots_reply(call);
}

RPOST_SERVER(resource_manager, resource_manager, RESOURCE_MANAGER_METHODS);

/* Returns whether to forget it. An eviction is repeated until then, or until it registers again. */
static gboolean age_executor(void *id, void *value, void *unused)
{
	struct executor *executor = value;

	(void)id;
	(void)unused;
	if (++executor->silent_ticks == TICKS_UNTIL_EVICTED)
		say("evicting %s, which sends no heartbeats", executor->identity.name);
	if (is_evicted(executor))
		task_executor_evict_ask(executor->gateway, on_evicted_callback, NULL);
	return executor->silent_ticks == TICKS_UNTIL_FORGOTTEN;
}

static int on_tick(struct rpost_endpoint *self, void *unused)
{
	struct resource_manager *manager = rpost_state(self);

	g_hash_table_foreach_remove(manager->executors, age_executor, unused);
	return 0;
}

static int on_start(struct rpost_endpoint *self)
{
	struct resource_manager *manager = rpost_state(self);
	struct rpost_task ticks = RPOST_TASK_INIT;
	int status = rpost_set_fence(self, leader_fence(&manager->leader));

	ticks.run = on_tick;
	ticks.period_ns = HEARTBEAT_PERIOD;
	return status ? status : rpost_schedule(rpost_self(self), &ticks, NULL);
}

static void on_destroy(void *state)
{
	struct resource_manager *manager = state;

	g_hash_table_unref(manager->executors);
}

int run_resource_manager(struct rpost_node *node)
{
	static struct resource_manager manager;
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref ref;

	if (!leader_from_lock(node, &manager.leader))
		return EXIT_FAILURE;
	manager.executors = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_executor);
	resource_manager_serve(&options);
	options.state = &manager;
	options.fenced = true;
	options.on_start = on_start;
	options.on_destroy = on_destroy;
	if (!process_start(node, RESOURCE_MANAGER_NAME, options, &ref) ||
	    !leader_publish(&manager.leader))
		return EXIT_FAILURE;
	say("leading with token %" G_GUINT64_FORMAT, manager.leader.revision);
	return process_serve(node);
}
