/* A simulated node's life: opening it on a simulated device, and closing, killing or restarting
 * it. */
#include "endpoint/lifecycle.h"
#include "error.h"
#include "state.h"

#define QUEUES_DEFAULT 32
#define CLOCK_OFFSET_MAX_NS (1000 * SECOND)

static int forget(struct simulated_node *simulated)
{
	int status = node_result(simulated->node);

	turns_forget(simulated);
	node_free(simulated->node);
	list_remove(&simulated->link);
	free(simulated);
	return status;
}

static void abort_endpoint(struct mailbox *mailbox)
{
	if (mailbox->endpoint)
		endpoint_abort(mailbox->endpoint, -ESHUTDOWN);
}

/* It closes like any other, so that its memory is freed, but unheard and with no time to linger. */
static void kill_node(struct simulated_node *simulated)
{
	struct rpost_sim *sim = simulated->sim;
	struct rpost_node *node = simulated->node;

	sim->is_killing = true;
	sim->counters.kills++;
	sim_device_mute(node->dispatcher.device);
	rpost_node_shutdown(node);
	node->linger_end_ns = 0;
	dispatcher_lock(&node->dispatcher);
	dispatcher_visit(&node->dispatcher, abort_endpoint);
	dispatcher_unlock(&node->dispatcher);
	turns_finish(simulated);
	forget(simulated);
	sim->is_killing = false;
}

static int close_node(struct simulation *simulation)
{
	struct simulated_node *simulated =
		container_of(simulation, struct simulated_node, simulation);

	if (sim_is_busy(simulated->sim))
		return -EDEADLK;
	rpost_node_shutdown(simulated->node);
	rpost_node_wait(simulated->node);
	if (node_is_done(simulated->node))
		return forget(simulated);
	kill_node(simulated);
	return -EDEADLK;
}

/* The caller's strings may be gone by a restart. Of `listen`, a node asks only if it is set. */
static void keep_settings(struct simulated_node *simulated, const struct settings *settings)
{
	struct rpost_node_options *options = &simulated->settings.options;

	simulated->settings = *settings;
	(void)snprintf(simulated->name, sizeof(simulated->name), "%s", options->name);
	options->name = simulated->name;
	if (options->advertise) {
		(void)snprintf(simulated->advertise, sizeof(simulated->advertise), "%s",
			       options->advertise);
		options->advertise = simulated->advertise;
	}
	options->listen = options->listen ? "" : NULL;
	options->driver = options->cpus = NULL;
	options->shm = "off";
}

static int build(struct simulated_node *simulated, struct rpost_error *error)
{
	struct rpost_sim *sim = simulated->sim;
	struct device_options *device = &simulated->settings.device;
	struct node_parts parts = { .settings = &simulated->settings,
				    .clock = turns_read_clock,
				    .clock_context = simulated,
				    .simulation = &simulated->simulation };
	int status = sim_device_open(sim->network, device, simulated->queues, &parts.device);

	if (status < 0)
		return fail(error, status, "another simulated node has %s; choose a free address",
			    address_print(&device->bind).text);
	device->bind = parts.device->bound;
	sim_random_fill(&sim->random, parts.seed, sizeof(parts.seed));
	return node_build(&parts, &simulated->node, error);
}

static struct simulated_node *prepare(struct rpost_sim *sim, const struct settings *settings,
				      uint32_t queues)
{
	struct simulated_node *simulated = calloc(1, sizeof(*simulated));

	if (!simulated)
		return NULL;
	simulated->simulation =
		(struct simulation){ turns_adopt, turns_wake, turns_run_until, close_node };
	simulated->sim = sim;
	simulated->offset_ns = 1 + sim_random_below(&sim->random, CLOCK_OFFSET_MAX_NS);
	simulated->queues = queues;
	keep_settings(simulated, settings);
	return simulated;
}

/* `simulated` is what prepare() gave, and is freed on failure. */
static int open_node(struct simulated_node *simulated, struct rpost_node **node,
		     struct rpost_error *error)
{
	*node = NULL;
	if (!simulated)
		return fail(error, -ENOMEM, "there is no memory for a node");
	int status = build(simulated, error);

	wipe(&simulated->settings.keyring);
	if (status < 0) {
		turns_forget(simulated);
		free(simulated);
		return status;
	}
	list_append(&simulated->sim->nodes, &simulated->link);
	*node = simulated->node;
	return 0;
}

static int refuse_in_callback(struct rpost_error *error)
{
	return fail(error, -EDEADLK,
		    "nodes cannot come or go in a callback or a condition; do that between runs");
}

int rpost_sim_add_node(struct rpost_sim *sim, const struct rpost_node_options *options,
		       uint32_t queues, struct rpost_node **node, struct rpost_error *error)
{
	struct settings settings;
	int status = settings_make(options, &settings, error);

	*node = NULL;
	if (status < 0)
		return status;
	if (queues > SIM_QUEUES_MAX)
		status = fail(error, -EINVAL, "queues cannot be %u; choose 1 to %d", queues,
			      SIM_QUEUES_MAX);
	else if (sim_is_busy(sim))
		status = refuse_in_callback(error);
	else
		status = open_node(prepare(sim, &settings, queues ? queues : QUEUES_DEFAULT), node,
				   error);
	wipe(&settings.keyring);
	return status;
}

int rpost_sim_kill(struct rpost_sim *sim, struct rpost_node *node)
{
	if (!sim_has_node(sim, node))
		return -EINVAL;
	if (sim_is_busy(sim))
		return -EDEADLK;
	kill_node(simulated_of(node));
	return 0;
}

bool rpost_sim_is_killing(const struct rpost_sim *sim)
{
	return sim->is_killing;
}

int rpost_sim_restart(struct rpost_sim *sim, struct rpost_node **node, struct rpost_error *error)
{
	if (!sim_has_node(sim, *node))
		return fail(
			error, -EINVAL,
			"the node is not this simulation's; give one from rpost_sim_add_node()");
	if (sim_is_busy(sim))
		return refuse_in_callback(error);
	struct simulated_node *old = simulated_of(*node);
	struct simulated_node *successor = prepare(sim, &old->settings, old->queues);

	if (successor)
		successor->settings.keyring = old->node->dispatcher.keyring;
	kill_node(old);
	sim->counters.restarts++;
	return open_node(successor, node, error);
}
