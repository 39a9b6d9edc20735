#include "node.h"

#include <linux/membarrier.h>
#include <sodium.h>
#include <strings.h>

#include "capture/capture.h"
#include "endpoint/remote/door.h"
#include "endpoint/remote/peer.h"
#include "error.h"
#include "text.h"

static void name_node(struct dispatcher *dispatcher, const struct node_parts *parts)
{
	const struct rpost_node_options *options = &parts->settings->options;
	struct rpost_identity *identity = &dispatcher->identity;
	const char *colon = options->advertise ? strrchr(options->advertise, ':') : NULL;
	uint64_t port = 0;

	/* The seed also keys the cookies, so only a hash of it may be seen. */
	crypto_shorthash((unsigned char *)&identity->id, (const unsigned char *)"id", 2,
			 parts->seed);
	identity->id |= 1;
	(void)snprintf(identity->name, sizeof(identity->name), "%s", options->name);
	if (colon && parse_count(colon + 1, &port, NULL) == 0)
		(void)snprintf(identity->address, sizeof(identity->address),
			       ADDRESS_SCHEME "%.*s:%u", (int)(colon - options->advertise),
			       options->advertise,
			       port ? (uint16_t)port : parts->device->bound.port);
	else if (options->listen)
		(void)snprintf(identity->address, sizeof(identity->address), ADDRESS_SCHEME "%s",
			       address_print(&parts->device->bound).text);
}

static bool wants_locking(const struct rpost_node_options *options)
{
	return options->memory && strcasecmp(options->memory, "locked") == 0;
}

static bool shows_stats(const struct node_parts *parts)
{
	const char *stats = parts->settings->options.stats;

	return !parts->simulation && !(stats && strcasecmp(stats, "off") == 0);
}

/* Refs have no room for a name, so an advertised one is resolved here, if it can be. Many machines
 * map their own name to loopback, which is worth less than the bound address. */
static struct address own_dial_address(const struct rpost_identity *identity,
				       const struct node_parts *parts)
{
	const struct address *bound = &parts->device->bound;
	const char *text = identity->address + strlen(ADDRESS_SCHEME);
	struct address_list list;

	if (parts->settings->options.advertise && !parts->simulation &&
	    parse_host_addresses(text, strlen(text), true, &list, NULL) == 0) {
		for (const struct address *at = list.at; at < list.at + list.count; at++)
			if (address_reaches(bound, at) && !address_is_any(at) &&
			    (!address_is_loopback(at) || address_is_any(bound)))
				return address_to_dial(identity, at);
	}
	return address_to_dial(identity, bound);
}

static int start_capture(struct rpost_node *node, struct rpost_error *error)
{
	const cpu_set_t cpus = placement_free_cpus(node);

	return capture_start(capture_of(node->dispatcher.device), &cpus,
			     node->dispatcher.board.card, error);
}

int node_build(const struct node_parts *parts, struct rpost_node **built, struct rpost_error *error)
{
	struct rpost_node *node = allocate_lines(sizeof(*node));

	if (!node) {
		parts->device->driver->close(parts->device);
		return fail(error, -ENOMEM, "there is no memory for a node");
	}
	struct dispatcher *dispatcher = &node->dispatcher;

	/* For channels_doze(). Where it is refused, cores with channels do not sleep. */
	if (!parts->simulation)
		syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
	pthread_mutex_init(&node->placement, NULL);
	node->has_threads = parts->has_threads;
	node->plan = parts->settings->plan;
	dispatcher->node = node;
	dispatcher->options = parts->settings->options;
	dispatcher->keyring = parts->settings->keyring;
	dispatcher->device = parts->device;
	dispatcher->clock = parts->clock;
	dispatcher->clock_context = parts->clock_context;
	dispatcher->simulation = parts->simulation;
	dispatcher->on_vacated = placement_vacate;
	dispatcher->on_stopped = closing_note_stop;
	name_node(dispatcher, parts);
	dispatcher->dial_address = own_dial_address(&dispatcher->identity, parts);
	int refusal = board_open(&dispatcher->board, shows_stats(parts));
	int status = dispatcher_open(dispatcher, parts->seed, parts->settings->device.listening);

	if (status == 0 && parts->settings->has_shm && !parts->simulation)
		status = door_open(dispatcher, parts->settings->device.listening);
	status = status < 0 ? fail(error, status, "there is no memory for a node; lower asks_max")
			    : placement_start(node, parts->is_lent, error);
	if (status == 0 && parts->has_threads && wants_locking(&parts->settings->options))
		status = memory_lock(node, error);
	if (status == 0)
		status = start_capture(node, error);
	if (status == 0)
		keys_warn(dispatcher, parts->settings);
	if (status == 0)
		node_card_publish(dispatcher, refusal);
	if (status == 0)
		*built = node;
	else if (node->has_threads && dispatcher->shard_count > 0)
		rpost_node_close(node);
	else
		node_free(node);
	return status;
}

void node_free(struct rpost_node *node)
{
	struct device *device = node->dispatcher.device;
	uint32_t core_count = node->dispatcher.shard_count;

	for (uint32_t i = 0; i < core_count && !node->has_threads; i++)
		node_core_close_queue(node->cores[i]);
	capture_stop(capture_of(device));
	dispatcher_close(&node->dispatcher);
	for (uint32_t i = 0; i < core_count; i++)
		free(node->cores[i]);
	device->driver->close(device);
	pthread_mutex_destroy(&node->placement);
	free(node);
}

static bool may_have_queue(const struct node_core *core, const struct device *device)
{
	const struct rpost_node *node = core->node;
	uint32_t index = core->shard->index;

	if (index == 0)
		return true;
	if (!device->driver->needs_polling)
		return node->cores[index - 1]->has_queue;
	/* These sleep when idle. Core 0 wakes them with what it forwards. */
	return core->role != ROLE_CREWS &&
	       !(core->role == ROLE_SHARED && node->plan.shared_count == 0);
}

static int open_queue(struct node_core *core, struct rpost_error *error)
{
	struct shard *shard = core->shard;
	struct device *device = shard->dispatcher->device;

	if (!may_have_queue(core, device))
		return 0;
	int status = device->driver->open_queue(device, shard->index, &shard->network.queue, error);

	core->has_queue = status == 0;
	shard->card->has_queue = core->has_queue;
	if (status < 0)
		shard->network.queue = NULL;
	else
		shard->network.queue->drops = shard->card->counters.drops;
	return status == -ENOSPC && shard->index > 0 ? 0 : status;
}

static void start_stopwatch(struct node_core *core)
{
	stopwatch_open(core->shard, core->node->has_threads && core->role != ROLE_CREWS);
}

void node_core_close_queue(struct node_core *core)
{
	struct shard *shard = core->shard;
	struct queue *queue = shard->network.queue;

	if (!queue)
		return;
	network_unwatch(shard);
	shard->network.needs_flush = shard->network.is_resting = false;
	shard->network.queue = NULL;
	queue->drops = NULL;
	shard->dispatcher->device->driver->close_queue(queue);
}

void node_core_reopen_queue(struct node_core *core)
{
	struct dispatcher *dispatcher = core->shard->dispatcher;
	struct device *device = dispatcher->device;
	struct rpost_error error;
	struct queue *queue;

	start_stopwatch(core);
	if (!core->has_queue)
		return;
	if (device->driver->open_queue(device, core->shard->index, &queue, &error) < 0) {
		dispatcher_log(dispatcher, RPOST_LOG_ERROR,
			       "a core that was lent has lost its queue, so the node stops: %s",
			       error.text);
		rpost_node_shutdown(core->node);
		return;
	}
	queue->drops = core->shard->card->counters.drops;
	core->shard->network.queue = queue;
}

int node_core_join(struct node_core *core, struct rpost_error *error)
{
	struct dispatcher *dispatcher = core->shard->dispatcher;
	int status = open_queue(core, error);

	if (status < 0)
		return status;
	start_stopwatch(core);
	dispatcher_lock(dispatcher);
	bool is_open = dispatcher->phase == NODE_OPEN;

	if (is_open) {
		core->node->cores[core->shard->index] = core;
		shard_publish(core->shard);
	}
	dispatcher_unlock(dispatcher);
	if (is_open && core->shard->index == 0 && dispatcher->door)
		door_listen(dispatcher);
	if (is_open)
		return 0;
	node_core_close_queue(core);
	return fail(error, -ESHUTDOWN, "the node is closing, and takes no new endpoints");
}

static uint64_t read_monotonic(const void *context)
{
	(void)context;
	return monotonic_now();
}

static int open_with(const struct settings *settings, bool is_lent, struct rpost_node **node,
		     struct rpost_error *error)
{
	struct node_parts parts = { .settings = settings,
				    .clock = read_monotonic,
				    .has_threads = true,
				    .is_lent = is_lent };
	int status;

	if (is_lent && settings->plan.shared_count == 0)
		return fail(error, -EINVAL,
			    "shared_cores is 0, but the lent thread is a shared core; raise it, or "
			    "lend with rpost_core_open()");
	if (is_lent && (status = lending_check(error)) < 0)
		return status;
	if (getentropy(parts.seed, sizeof(parts.seed)) < 0)
		return fail(error, -EIO, "the kernel gives no random bytes; allow getrandom()");
	status = device_open(settings, &parts.device, error);
	if (status < 0)
		return status;
	if (settings->options.capture)
		status = capture_open(&settings->options, settings->has_shm, parts.device, error);
	if (status == 0)
		return node_build(&parts, node, error);
	parts.device->driver->close(parts.device);
	return status;
}

static int open_node(const struct rpost_node_options *options, bool is_lent,
		     struct rpost_node **node, struct rpost_error *error)
{
	struct settings settings;
	int status = settings_make(options, &settings, error);

	*node = NULL;
	if (status >= 0)
		status = open_with(&settings, is_lent, node, error);
	wipe(&settings.keyring);
	return status;
}

int rpost_node_open(const struct rpost_node_options *options, struct rpost_node **node,
		    struct rpost_error *error)
{
	return open_node(options, false, node, error);
}

int rpost_node_open_lent(const struct rpost_node_options *options, struct rpost_node **node,
			 struct rpost_core **core, struct rpost_error *error)
{
	int status = open_node(options, true, node, error);

	*core = status == 0 ? &(*node)->cores[0]->lent : NULL;
	return status;
}

const struct rpost_identity *rpost_node_identity(const struct rpost_node *node)
{
	return &node->dispatcher.identity;
}

const char *rpost_node_driver(const struct rpost_node *node)
{
	return node->dispatcher.device->driver->name;
}

int rpost_identity_find(struct rpost_node *node, uint64_t id, struct rpost_identity *identity)
{
	if (id == node->dispatcher.identity.id) {
		*identity = node->dispatcher.identity;
		return 0;
	}
	struct peer *peer = peer_by_node(&node->dispatcher, id);

	if (!peer)
		return -ENOENT;
	bool is_up = peer->is_up;

	if (is_up)
		*identity = peer->identity;
	peer_release(peer);
	return is_up ? 0 : -ENOENT;
}
