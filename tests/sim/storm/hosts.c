/* The nodes: their shapes, and their comings and goings. */
#include <stdio.h>

#include "state.h"

#define DEDICATED_MAX 2
#define CORES_MAX 4U

/* As in the middle of a change of keys: a node has the old one alone, or the new one before it. */
static const struct rpost_key new_and_old[] = { { { 2 } }, { { 1 } } };

static void choose_shape(struct host *host, uint32_t index)
{
	static const uint32_t cores[] = { 1, 1, 1, 2, 2, 2, 3, CORES_MAX };

	(void)snprintf(host->address, sizeof(host->address), "10.0.0.%u:7000", index + 1);
	host->cores = cores[draw(count_of(cores))];
	host->has_no_shared_cpu = host->cores == 1 && one_in(8);
	host->queues = one_in(2) ? CORES_MAX + DEDICATED_MAX : 1 + draw(host->cores);
	host->sink_count = index > 0 && one_in(6) ? 0 : 1 + draw(SINKS_MAX);
	if (host->sink_count > 0 && one_in(4)) {
		struct host *onward = &storm.hosts[draw(index + 1)];

		host->onward = onward->sink_count > 0 ? onward : storm.hosts;
	}
	storm.totals->four_cores_on_one_queue += host->cores == 4 && host->queues == 1;
	storm.totals->unlistening_nodes += host->sink_count == 0;
}

void hosts_open(void)
{
	storm.host_count = one_in(4) ? 3 + draw(HOSTS_MAX - 2) : 2;
	for (uint32_t i = 0; i < storm.host_count; i++)
		choose_shape(&storm.hosts[i], i);
	for (uint32_t i = 0; i < storm.host_count; i++)
		host_open(&storm.hosts[i]);
}

void endpoint_spawn_anywhere(struct life *life, const char *name,
			     struct rpost_endpoint_options *options, struct rpost_ref *ref)
{
	struct rpost_error error = { "" };

	if (life->dedicated_count < DEDICATED_MAX &&
	    one_in(life->host->has_no_shared_cpu ? 2 : 16)) {
		options->placement = RPOST_DEDICATED;
		life->dedicated_count++;
		storm.totals->dedicated_endpoints++;
	} else {
		options->core = 1 + draw(life->host->cores);
	}
	options->inbox_bytes = 256U << draw(7);
	check(rpost_spawn(life->node, name, options, ref, &error) == 0, error.text);
}

static void begin_life(struct host *host, struct rpost_node *node)
{
	struct life *life = &storm.lives[storm.life_count++];

	*life = (struct life){ .host = host, .node = node, .id = rpost_node_identity(node)->id };
	host->life = life;
	sinks_open(life);
	streams_open(life);
}

/* The hooks' context is the host, since a restart keeps the options. */
static void note_lost_peer(void *host, const struct rpost_identity *peer, const char *cause)
{
	ledger_note_lost_peer(((struct host *)host)->life, peer, cause);
}

void host_open(struct host *host)
{
	static const uint32_t mtus[] = { 576, 1280, 1428, 1428, 1500, 9000 };
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_error error = { "" };
	struct rpost_node *node;

	options.listen = host->sink_count ? host->address : NULL;
	options.shared_cores = host->has_no_shared_cpu ? RPOST_NONE : host->cores;
	options.cpus = host->has_no_shared_cpu ? "0-2" : NULL;
	options.mtu = one_in(4) ? 576 + draw(9000 - 576) : mtus[draw(count_of(mtus))];
	options.asks_max = one_in(4) ? 8 + draw(32) : 100;
	options.tasks_max = 32;
	options.liveness_ns = storm.liveness_ns;
	options.linger_ns = storm.climate == MILD ? 0 : 1 + draw_skewed(4 * MILLISECOND);
	options.keys = storm.has_key ? &new_and_old[1] : NULL;
	options.key_count = storm.has_key;
	options.context = host;
	options.on_dead_letter = ledger_note_dead_letter;
	options.on_peer_lost = note_lost_peer;
	check(rpost_sim_add_node(storm.sim, &options, host->queues, &node, &error) == 0,
	      error.text);
	if (node)
		begin_life(host, node);
}

void host_rotate_keys(struct host *host)
{
	check(rpost_node_set_keys(host->life->node, new_and_old, 2, NULL) == 0,
	      "a node takes a new key");
	storm.totals->key_rotations++;
}

static void add_up(const struct life *life)
{
	struct rpost_counters counters = RPOST_COUNTERS_INIT;
	bool is_steered = storm.faults.steering == RPOST_SIM_STEER_RIGHT &&
			  life->host->queues == CORES_MAX + DEDICATED_MAX;

	rpost_node_counters(life->node, &counters);
#define X(name) storm.totals->name += counters.name;
	STORM_NODE_TOTALS(X)
#undef X
	check(counters.packets_malformed == 0 || storm.has_bad_bits,
	      "no node sends a malformed packet");
	check(counters.packets_forwarded == 0 || !is_steered || storm.climate != MILD,
	      "nothing is forwarded where steering works");
	/* A by-name ref gives up on a slow lookup, whose answer is then late. */
	check(counters.late_replies == 0 || storm.climate != MILD || life->has_by_name_ref,
	      "no ask is answered twice");
}

static void end_life(struct host *host)
{
	host->life->node = NULL;
	host->life = NULL;
}

static struct rpost_node *doom(struct life *life)
{
	add_up(life);
	futures_end(life, false);
	life->may_have_dropped = life->is_closing = true;
	return life->node;
}

void host_kill(struct host *host)
{
	check(rpost_sim_kill(storm.sim, doom(host->life)) == 0, "a node can be killed");
	end_life(host);
}

void host_restart(struct host *host)
{
	struct rpost_node *node = doom(host->life);
	struct rpost_error error = { "" };

	check(rpost_sim_restart(storm.sim, &node, &error) == 0, error.text);
	end_life(host);
	if (node)
		begin_life(host, node);
}

int host_close(struct host *host)
{
	struct life *life = host->life;

	life->is_closing = true;
	rpost_node_shutdown(life->node);
	int status = rpost_node_wait(life->node);

	check(status == 0 || status == -ETIMEDOUT, "a node that is shut down closes");
	life->may_have_dropped = status < 0;
	add_up(life);
	futures_end(life, true);
	rpost_node_close(life->node);
	end_life(host);
	return status;
}
