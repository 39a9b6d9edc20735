/* Which core an endpoint runs on, and which CPUs the cores do. All under the placement lock. */
#include "capture/capture.h"
#include "endpoint/crew.h"
#include "error.h"
#include "node.h"
#include "ringpost_stats.h"

static bool is_pinned(const struct node_core *core)
{
	return core->role == ROLE_DEDICATED ||
	       (core->cpu != NO_CPU && core->node->plan.cpu_count > 0);
}

/* Where unpinned cores run: every allowed CPU but those of dedicated endpoints, and `taken`. */
static cpu_set_t free_cpus(const struct rpost_node *node, int taken)
{
	cpu_set_t cpus = node->allowed;

	for (uint32_t i = 0; i < node->dispatcher.shard_count; i++)
		if (node->cores[i]->role == ROLE_DEDICATED)
			CPU_CLR((size_t)node->cores[i]->cpu, &cpus);
	if (taken != NO_CPU)
		CPU_CLR((size_t)taken, &cpus);
	return cpus;
}

cpu_set_t placement_free_cpus(const struct rpost_node *node)
{
	cpu_set_t cpus = free_cpus(node, NO_CPU);

	if (CPU_COUNT(&cpus) == 0)
		CPU_SET(node->plan.cpus[0], &cpus);
	return cpus;
}

static cpu_set_t cpus_of(const struct node_core *core)
{
	cpu_set_t cpus;

	if (!is_pinned(core))
		return placement_free_cpus(core->node);
	CPU_ZERO(&cpus);
	CPU_SET((size_t)core->cpu, &cpus);
	return cpus;
}

static bool should_spin(const struct node_core *core)
{
	const struct dispatcher *dispatcher = &core->node->dispatcher;
	bool is_standby = core->role == ROLE_VACANT ||
			  (core->role == ROLE_SHARED && core->node->plan.shared_count == 0);

	if (is_standby && core->shard->index > 0)
		return false;
	if (dispatcher->options.idle != RPOST_IDLE_DEFAULT)
		return dispatcher->options.idle == RPOST_IDLE_SPIN;
	return core->role == ROLE_DEDICATED ||
	       strcmp(dispatcher->device->driver->name, "dpdk") == 0;
}

static void move_memory(const struct node_core *core)
{
	if (core->node->has_threads && is_pinned(core))
		arena_follow_cpu(core->shard->arena, core->cpu);
}

static void show_place(const struct node_core *core)
{
	static const enum rpost_core_role roles[] = {
		[ROLE_SHARED] = RPOST_CORE_SHARED, [ROLE_DEDICATED] = RPOST_CORE_DEDICATED,
		[ROLE_LENT] = RPOST_CORE_ADDED,	   [ROLE_CREWS] = RPOST_CORE_BLOCKING,
		[ROLE_VACANT] = RPOST_CORE_VACANT,
	};

	core->shard->card->role = roles[core->role];
	core->shard->card->cpu = is_pinned(core) ? core->cpu : NO_CPU;
}

/* After a role has changed. A closing node's threads may have ended, and are left alone. */
static void rearrange(struct rpost_node *node)
{
	dispatcher_lock(&node->dispatcher);
	for (uint32_t i = 0; i < node->dispatcher.shard_count; i++) {
		struct node_core *core = node->cores[i];
		cpu_set_t own = cpus_of(core);

		atomic_store(&core->spins, should_spin(core));
		show_place(core);
		if (core->has_thread && node->dispatcher.phase == NODE_OPEN)
			pthread_setaffinity_np(core->thread, sizeof(own), &own);
	}
	cpu_set_t cpus = placement_free_cpus(node);

	capture_move(capture_of(node->dispatcher.device), &cpus);
	list_for_each(at, &node->dispatcher.workers)
		pthread_setaffinity_np(container_of(at, struct worker, link)->thread, sizeof(cpus),
				       &cpus);
	dispatcher_unlock(&node->dispatcher);
}

int placement_give_thread(struct node_core *core, struct rpost_error *error)
{
	cpu_set_t cpus = cpus_of(core);
	int status = thread_start(core, &cpus, error);

	core->has_thread = status == 0;
	return status;
}

typedef int start_fn(struct node_core *core, struct rpost_error *error);

static int add_core_by(start_fn *start, struct rpost_node *node, enum role role, int cpu,
		       struct rpost_error *error)
{
	struct node_core *core = allocate_lines(sizeof(*core));
	int status = core ? shard_open(&node->dispatcher, &core->shard) : -ENOMEM;

	if (status == 0 && node->has_threads)
		status = sources_open(&core->shard->core.sources, core->shard->core.wake_fd);
	if (status < 0) {
		if (core && core->shard)
			shard_close(core->shard);
		free(core);
		return fail(error, status, "cannot make a core (%s); %s", strerrordesc_np(-status),
			    status == -ENOSYS || status == -EPERM
				    ? "use Linux 5.11 or later, and allow epoll_pwait2()"
				    : "raise the limit on open files, or lower asks_max");
	}
	core->node = node;
	core->role = role;
	core->cpu = cpu;
	core->spins = should_spin(core);
	if (role == ROLE_CREWS)
		handoff_forbid(&core->shard->handoff);
	show_place(core);
	move_memory(core);
	closing_prepare(core);
	status = start(core, error);
	if (status < 0) {
		shard_close(core->shard);
		free(core);
	}
	return status;
}

static int add_core(struct rpost_node *node, enum role role, int cpu, struct rpost_error *error)
{
	return add_core_by(node->has_threads ? placement_give_thread : node_core_join, node, role,
			   cpu, error);
}

int placement_add_lent(struct rpost_node *node, struct node_core **added, struct rpost_error *error)
{
	uint32_t count = node->dispatcher.shard_count;

	if (count == CORES_MAX)
		return fail(error, -EBUSY,
			    "the node has %u cores, counting those that were lent before; lend "
			    "fewer threads, for longer",
			    count);
	int status = add_core_by(lending_start, node, ROLE_LENT, NO_CPU, error);

	*added = node->cores[count];
	return status;
}

/* Numbers count from the first shared core. */
uint32_t rpost_core_number(const struct rpost_core *core)
{
	const struct node_core *whole = container_of(core, struct node_core, lent);

	return whole->shard->index + (whole->node->plan.shared_count > 0);
}

int placement_start(struct rpost_node *node, bool is_lent, struct rpost_error *error)
{
	const struct cpu_plan *plan = &node->plan;
	int status = 0;

	if (node->has_threads)
		sched_getaffinity(0, sizeof(node->allowed), &node->allowed);
	else
		memset(&node->allowed, 0xff, sizeof(node->allowed));
	if (is_lent && plan->cpu_count > 0)
		status = thread_check_cpu(plan->cpus[0], error);
	for (uint32_t i = plan->shared_count;
	     node->has_threads && status == 0 && i < plan->cpu_count; i++)
		status = thread_check_cpu(plan->cpus[i], error);
	pthread_mutex_lock(&node->placement);
	if (status == 0 && plan->shared_count == 0)
		status = add_core(node, ROLE_VACANT, plan->cpus[0], error);
	for (uint32_t i = 0; status == 0 && i < MAX(plan->shared_count, 1); i++) {
		int cpu = i < MIN(plan->shared_count, plan->cpu_count) ? plan->cpus[i] : NO_CPU;

		status = is_lent && i == 0
				 ? add_core_by(lending_start, node, ROLE_SHARED, cpu, error)
				 : add_core(node, ROLE_SHARED, cpu, error);
	}
	pthread_mutex_unlock(&node->placement);
	return status;
}

static int choose_shared(struct rpost_node *node, uint32_t number, struct node_core **chosen,
			 struct rpost_error *error)
{
	uint32_t count = MAX(node->plan.shared_count, 1);
	struct node_core **shared = node->cores + (node->plan.shared_count == 0);
	uint32_t numbered = node->dispatcher.shard_count - (node->plan.shared_count == 0);

	if (number > count && (number > numbered || shared[number - 1]->role != ROLE_LENT))
		return fail(error, -EINVAL,
			    "there is no shared core %u; choose 1 to %u, or raise shared_cores",
			    number, count);
	*chosen = shared[number ? number - 1 : 0];
	for (uint32_t i = 1; number == 0 && i < count; i++)
		if (shared[i]->endpoints < (*chosen)->endpoints)
			*chosen = shared[i];
	return 0;
}

/* The core that has this CPU, or else one that could move there; NULL if a new one is needed. */
static struct node_core *core_for(const struct rpost_node *node, int cpu)
{
	for (uint32_t i = 0; i < node->dispatcher.shard_count; i++) {
		struct node_core *core = node->cores[i];

		if (node->plan.cpu_count > 0 ? core->cpu == cpu : core->role == ROLE_VACANT)
			return core;
	}
	return NULL;
}

/* Unpinned cores must be left a CPU of their own. */
static int choose_cpu(const struct rpost_node *node)
{
	const struct cpu_plan *plan = &node->plan;
	cpu_set_t cpus = free_cpus(node, NO_CPU);

	for (uint32_t i = plan->shared_count; i < plan->cpu_count; i++) {
		const struct node_core *core = core_for(node, plan->cpus[i]);

		cpus = free_cpus(node, plan->cpus[i]);
		if ((!core || core->role == ROLE_VACANT) &&
		    (plan->shared_count || CPU_COUNT(&cpus)))
			return plan->cpus[i];
	}
	for (int cpu = CPU_SETSIZE - 1; plan->cpu_count == 0 && CPU_COUNT(&cpus) > 1; cpu--)
		if (CPU_ISSET((size_t)cpu, &cpus))
			return cpu;
	return NO_CPU;
}

static int choose_dedicated(struct rpost_node *node, struct node_core **chosen,
			    struct rpost_error *error)
{
	int cpu = choose_cpu(node);
	struct node_core *core = cpu == NO_CPU ? NULL : core_for(node, cpu);

	if (cpu == NO_CPU || (!core && node->dispatcher.shard_count == CORES_MAX))
		return fail(
			error, -EBUSY,
			"no CPU is free for a dedicated endpoint, since the node's other threads "
			"need one too; %s, close a dedicated endpoint, or make this one shared",
			node->plan.cpu_count ? "name more cpus than shared_cores"
					     : "let the process use more CPUs");
	int status = core ? 0 : add_core(node, ROLE_VACANT, cpu, error);

	if (status < 0)
		return status;
	*chosen = core ? core : node->cores[node->dispatcher.shard_count - 1];
	(*chosen)->cpu = cpu;
	(*chosen)->role = ROLE_DEDICATED;
	move_memory(*chosen);
	rearrange(node);
	return 0;
}

void placement_leave(struct node_core *core)
{
	core->endpoints--;
	if (core->role == ROLE_DEDICATED) {
		core->role = ROLE_VACANT;
		rearrange(core->node);
	}
}

void placement_vacate(struct shard *shard)
{
	struct rpost_node *node = shard->dispatcher->node;

	pthread_mutex_lock(&node->placement);
	placement_leave(node->cores[shard->index]);
	pthread_mutex_unlock(&node->placement);
}

static int choose_for_crew(struct rpost_node *node, struct node_core **chosen,
			   struct rpost_error *error)
{
	uint32_t count = node->dispatcher.shard_count;

	if (!node->crews_core && count == CORES_MAX)
		return fail(error, -EBUSY,
			    "blocking endpoints need a core, and the node has %u; use fewer",
			    CORES_MAX);
	int status = node->crews_core ? 0 : add_core(node, ROLE_CREWS, NO_CPU, error);

	if (status == 0 && !node->crews_core)
		node->crews_core = node->cores[count];
	*chosen = node->crews_core;
	return status;
}

int placement_choose(struct rpost_node *node, const struct rpost_endpoint_options *options,
		     struct node_core **chosen, struct rpost_error *error)
{
	int status;

	if (options->placement == RPOST_DEDICATED)
		status = choose_dedicated(node, chosen, error);
	else if (options->placement == RPOST_BLOCKING && node->dispatcher.simulation)
		status = fail(error, -ENOTSUP,
			      "a blocking endpoint needs threads, and a simulation has one; "
			      "make it RPOST_SHARED there, and ask with callbacks");
	else if (options->placement == RPOST_BLOCKING && node->has_threads)
		status = choose_for_crew(node, chosen, error);
	else
		status = choose_shared(node, options->core, chosen, error);
	if (status == 0)
		(*chosen)->endpoints++;
	return status;
}
