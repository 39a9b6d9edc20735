/* Registering an endpoint: checking its options, placing it, and starting its threads if it has
 * any. */
#include "endpoint/crew.h"
#include "endpoint/query.h"
#include "error.h"
#include "node.h"
#include "sized.h"
#include "text.h"

#define INBOX_BYTES_DEFAULT (64 * 1024U)
#define RESTARTS_MAX 1024U

static int check_endpoint(const char *name, struct rpost_endpoint_options *options,
			  struct rpost_error *error)
{
	const char *fault = name_fault(name, name ? strlen(name) : 0, RPOST_NAME_MAX);
	uint32_t bytes = options->inbox_bytes ? options->inbox_bytes : INBOX_BYTES_DEFAULT;

	if (fault)
		return fail(error, -EINVAL,
			    "the endpoint name \"%.300s\" %s; use 1 to %d bytes of printable UTF-8",
			    name ? name : "", fault, RPOST_NAME_MAX);
	options->inbox_bytes = ring_capacity_for(bytes);
	if (!options->inbox_bytes)
		return fail(error, -EINVAL, "inbox_bytes cannot be %u; choose 256 to 1GiB", bytes);
	if (options->placement > RPOST_BLOCKING ||
	    (options->core && options->placement != RPOST_SHARED))
		return fail(error, -EINVAL,
			    "the placement is wrong; choose RPOST_SHARED, or with no core "
			    "RPOST_DEDICATED "
			    "or RPOST_BLOCKING");
	if (options->threads > (options->placement == RPOST_BLOCKING ? CREW_THREADS_MAX : 0))
		return fail(error, -EINVAL,
			    "threads cannot be %u; give a blocking endpoint 1 to %u",
			    options->threads, CREW_THREADS_MAX);
	if (options->supervision.directive > RPOST_ESCALATE ||
	    (options->supervision.restarts_max > RESTARTS_MAX &&
	     options->supervision.restarts_max != RPOST_NONE))
		return fail(error, -EINVAL,
			    "the supervision is wrong; choose one of the directives, and up to %u "
			    "restarts",
			    RESTARTS_MAX);
	return interface_check(options->interface, error);
}

static int hire(struct rpost_node *node, struct crew *crew, uint32_t threads,
		struct rpost_error *error)
{
	cpu_set_t cpus = placement_free_cpus(node);
	int status = 0;

	for (uint32_t i = 0; i < threads && status == 0; i++) {
		pthread_t thread;

		status = thread_create(&thread, &cpus, crew_work, crew, error);
		dispatcher_lock(&node->dispatcher);
		if (status == 0)
			crew_hire(crew, thread);
		dispatcher_unlock(&node->dispatcher);
	}
	return status;
}

static int spawn_with_crew(struct rpost_node *node, struct spawn *spawn, struct rpost_ref *ref,
			   struct rpost_error *error)
{
	uint32_t threads = MAX(spawn->options->threads, 1);

	spawn->crew = crew_open(spawn->shard, threads);
	if (!spawn->crew)
		return fail(error, -ENOMEM, "there is no memory for the endpoint's threads");
	int status = hire(node, spawn->crew, threads, error);

	if (status == 0)
		status = endpoint_spawn(spawn, ref, error);
	crew_let_go(spawn->crew, status == 0);
	return status;
}

/* Under the placement lock. */
static int place_and_spawn(struct rpost_node *node, struct spawn *spawn, struct rpost_ref *ref,
			   struct rpost_error *error)
{
	struct node_core *core;
	/* First, so that a refused endpoint starts no thread. */
	int status = endpoint_check_spawn(&node->dispatcher, spawn, error);

	if (status < 0 || (status = placement_choose(node, spawn->options, &core, error)) < 0)
		return status;
	spawn->shard = core->shard;
	status = core->role == ROLE_CREWS ? spawn_with_crew(node, spawn, ref, error)
					  : endpoint_spawn(spawn, ref, error);
	if (status < 0)
		placement_leave(core);
	return status;
}

static int spawn_under(struct rpost_node *node, struct rpost_endpoint *parent, const char *name,
		       const struct rpost_endpoint_options *options, struct rpost_ref *ref,
		       struct rpost_error *error)
{
	struct rpost_endpoint_options whole;
	int status =
		sized_copy(&whole, sizeof(whole), options, "RPOST_ENDPOINT_OPTIONS_INIT", error);

	if (status < 0 || (status = check_endpoint(name, &whole, error)) < 0)
		return status;
	pthread_mutex_lock(&node->placement);
	status = place_and_spawn(
		node, &(struct spawn){ .name = name, .options = &whole, .parent = parent }, ref,
		error);
	pthread_mutex_unlock(&node->placement);
	if (status == -ENOMEM && node->locks_memory)
		return fail(error, status,
			    "there is no memory for the endpoint, or no more may be "
			    "locked; " MEMLOCK_REMEDY);
	return status;
}

int rpost_spawn(struct rpost_node *node, const char *name,
		const struct rpost_endpoint_options *options, struct rpost_ref *ref,
		struct rpost_error *error)
{
	return spawn_under(node, NULL, name, options, ref, error);
}

int rpost_spawn_child(struct rpost_endpoint *parent, const char *name,
		      const struct rpost_endpoint_options *options, struct rpost_ref *ref,
		      struct rpost_error *error)
{
	char path[2 * (RPOST_NAME_MAX + 1)];

	if (parent != endpoint_current)
		return fail(
			error, -EPERM,
			"a child is spawned from its parent's callbacks; use rpost_schedule_now()");
	if (!name || !name[0])
		return fail(error, -EINVAL, "the child's name is empty; give it one");
	(void)snprintf(path, sizeof(path), "%s/%s", parent->name, name);
	return spawn_under(rpost_node_of(parent), parent, path, options, ref, error);
}

int rpost_node_schedule(struct rpost_node *node, const struct rpost_task *task,
			struct rpost_timer *timer)
{
	const struct rpost_endpoint_options options = { .inbox_bytes = INBOX_BYTES_DEFAULT,
							.local_only = true };
	int status = 0;

	pthread_mutex_lock(&node->placement);
	if (!node->own.mailbox)
		status = place_and_spawn(node, &(struct spawn){ .name = "", .options = &options },
					 &node->own, NULL);
	struct rpost_ref own = node->own;

	pthread_mutex_unlock(&node->placement);
	return status < 0 ? status : rpost_schedule(own, task, timer);
}
