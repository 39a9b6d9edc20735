/* A simulation as a whole, and its network: faults, cuts and what came of them. */
#include "simulator.h"

#include <inttypes.h>

#include "error.h"
#include "sized.h"
#include "state.h"

#define PATIENCE_DEFAULT_NS (60 * SECOND)

static_assert((int)RPOST_SIM_STEER_WRONG == SIM_STEER_WRONG &&
		      (int)RPOST_SIM_STEER_BY_SENDER == SIM_STEER_BY_SENDER &&
		      (int)RPOST_SIM_STEER_NONE == SIM_STEER_NONE,
	      "one is cast to the other");

static int check_duration(const char *key, uint64_t duration_ns, struct rpost_error *error)
{
	if (duration_ns <= RPOST_SIM_DURATION_MAX)
		return 0;
	return fail(error, -EINVAL, "%s cannot be %" PRIu64 "ns; choose up to 1000 hours", key,
		    duration_ns);
}

int rpost_sim_open(const struct rpost_sim_options *options, struct rpost_sim **sim,
		   struct rpost_error *error)
{
	struct rpost_sim_options whole;
	int status = sized_copy(&whole, sizeof(whole), options, "RPOST_SIM_OPTIONS_INIT", error);

	*sim = NULL;
	if (status < 0 || (status = check_duration("patience", whole.patience_ns, error)) < 0)
		return status;
	struct rpost_sim *made = calloc(1, sizeof(*made));
	struct sim_random seeds = { whole.seed };

	if (!made)
		return fail(error, -ENOMEM, "there is no memory for a simulation");
	made->network = sim_network_open(sim_random_next(&seeds));
	made->random.state = sim_random_next(&seeds);
	made->users_random.state = sim_random_next(&seeds);
	made->patience_ns = whole.patience_ns ? whole.patience_ns : PATIENCE_DEFAULT_NS;
	list_init(&made->nodes);
	sim_network_set_tap(made->network, tap_note, made);
	*sim = made;
	return 0;
}

int rpost_sim_close(struct rpost_sim *sim)
{
	if (!sim)
		return 0;
	if (sim_is_busy(sim))
		return -EDEADLK;
	list_for_each(at, &sim->nodes)
		rpost_sim_kill(sim, container_of(at, struct simulated_node, link)->node);
	sim_network_close(sim->network);
	free(sim);
	return 0;
}

struct sim_network *simulator_network(const struct rpost_sim *sim)
{
	return sim->network;
}

uint64_t rpost_sim_random(struct rpost_sim *sim, uint64_t bound)
{
	return sim_random_below(&sim->users_random, bound);
}

static const struct address *address_of(const struct rpost_node *node)
{
	return node ? &node->dispatcher.device->bound : NULL;
}

int rpost_sim_cut(struct rpost_sim *sim, const struct rpost_node *from, const struct rpost_node *to,
		  bool is_cut)
{
	if ((from && !sim_has_node(sim, from)) || (to && !sim_has_node(sim, to)))
		return -EINVAL;
	sim_network_cut(sim->network, address_of(from), address_of(to), is_cut);
	return 0;
}

int rpost_sim_partition(struct rpost_sim *sim, const struct rpost_node *left,
			const struct rpost_node *right, bool is_cut)
{
	int status = rpost_sim_cut(sim, left, right, is_cut);

	return status < 0 ? status : rpost_sim_cut(sim, right, left, is_cut);
}

void rpost_sim_heal(struct rpost_sim *sim)
{
	sim_network_heal(sim->network);
	list_for_each(at, &sim->nodes)
		turns_end_pauses(container_of(at, struct simulated_node, link));
}

static int check_chance(const char *key, double chance, struct rpost_error *error)
{
	if (chance >= 0 && chance <= 1)
		return 0;
	return fail(error, -EINVAL, "%s cannot be %g; choose a probability from 0 to 1", key,
		    chance);
}

static int check_faults(const struct rpost_sim_faults *faults, struct rpost_error *error)
{
	if (check_chance("loss", faults->loss, error) ||
	    check_chance("duplication", faults->duplication, error) ||
	    check_chance("reordering", faults->reordering, error) ||
	    check_chance("corruption", faults->corruption, error) ||
	    check_chance("damage", faults->damage, error) ||
	    check_chance("misalignment", faults->misalignment, error) ||
	    check_chance("stall", faults->stall, error) ||
	    check_duration("delay", faults->delay_ns, error) ||
	    check_duration("jitter", faults->jitter_ns, error) ||
	    check_duration("holdback", faults->holdback_ns, error))
		return -EINVAL;
	if (faults->steering > RPOST_SIM_STEER_NONE)
		return fail(error, -EINVAL,
			    "the steering is wrong; choose one of enum rpost_sim_steering");
	if (faults->send_queue > SIM_SEND_QUEUE_MAX)
		return fail(error, -EINVAL, "send_queue cannot be %u; choose 1 to %d",
			    faults->send_queue, SIM_SEND_QUEUE_MAX);
	return 0;
}

int rpost_sim_set_faults(struct rpost_sim *sim, const struct rpost_sim_faults *faults,
			 struct rpost_error *error)
{
	struct rpost_sim_faults whole;
	int status = sized_copy(&whole, sizeof(whole), faults, "RPOST_SIM_FAULTS_INIT", error);

	if (status < 0 || (status = check_faults(&whole, error)) < 0)
		return status;
	const struct sim_faults chosen = {
		.loss = whole.loss,
		.duplication = whole.duplication,
		.reordering = whole.reordering,
		.misalignment = whole.misalignment,
		.stall = whole.stall,
		.corruption = whole.corruption,
		.damage = whole.damage,
		.path = { .mtu = whole.path_mtu,
			  .bits_per_second = whole.bits_per_second,
			  .buffer_bytes = whole.buffer_bytes,
			  .mark_bytes = whole.mark_bytes },
		.steering = (enum sim_steering)whole.steering,
		.delay_ns = whole.delay_ns,
		.jitter_ns = whole.jitter_ns,
		.holdback_ns = whole.holdback_ns,
		.send_queue_max = whole.send_queue,
	};

	sim_network_set_faults(sim->network, &chosen);
	return 0;
}

void rpost_sim_get_counters(const struct rpost_sim *sim, struct rpost_sim_counters *counters)
{
	const struct sim_counters *network = sim_network_counters(sim->network);
	struct rpost_sim_counters all = sim->counters;

	all.struct_size = counters->struct_size;
	all.sent = network->sent;
	all.delivered = network->delivered;
	all.lost = network->lost;
	all.duplicated = network->duplicated;
	all.reordered = network->reordered;
	all.partitioned = network->partitioned;
	all.unreachable = network->unreachable;
	all.overflowed = network->overflowed;
	all.corrupted = network->corrupted;
	all.damaged = network->damaged;
	all.tail_dropped = network->tail_dropped;
	all.marked = network->marked;
	all.over_mtu = network->over_mtu;
	all.missteered = network->missteered;
	all.misaligned = network->misaligned;
	all.stalls = network->stalls;
	all.queue_full = network->queue_full;
	memcpy(counters, &all, MIN(all.struct_size, sizeof(all)));
}
