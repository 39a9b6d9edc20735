/* What goes wrong, and when. Each run has only some kinds of fault, so that none hides another. */
#include "state.h"

/* In a mild run, the longest that a core is paused. Healing ends it, well within the liveness. */
#define MILD_PAUSE_NS (100 * MILLISECOND)

static double chance_up_to(uint32_t percent)
{
	return one_in(2) ? 0 : (double)(1 + draw(10ULL * percent)) / 1000;
}

static void apply_faults(void)
{
	struct rpost_error error = { "" };

	check(rpost_sim_set_faults(storm.sim, &storm.faults, &error) == 0, error.text);
}

static void choose_passing_faults(void)
{
	struct rpost_sim_faults *faults = &storm.faults;

	faults->loss = chance_up_to(storm.climate == MILD ? 20 : 40);
	faults->duplication = chance_up_to(15);
	faults->reordering = chance_up_to(30);
	faults->corruption = chance_up_to(5);
	faults->damage = storm.has_bad_bits ? 0.002 + chance_up_to(10) : 0;
	faults->stall = chance_up_to(20);
	if (one_in(20))
		faults->path_mtu = 576 + draw(1000);
	faults->jitter_ns = draw_skewed(100 * MICROSECOND);
	/* Long enough, at times, for a datagram to outlive its peering. */
	faults->holdback_ns = one_in(4) ? draw_skewed(storm.duration_ns) : 0;
	apply_faults();
}

/* The rest is how the network is built, and outlasts the healing. */
void weather_begin(void)
{
	struct rpost_sim_faults *faults = &storm.faults;

	*faults = RPOST_SIM_FAULTS_INIT;
	faults->delay_ns = draw_skewed(400 * MICROSECOND);
	faults->misalignment = chance_up_to(100);
	faults->send_queue = one_in(2) ? 1 + draw(8) : 0;
	faults->steering = one_in(2) ? RPOST_SIM_STEER_RIGHT : 1 + draw(RPOST_SIM_STEER_NONE);
	if (one_in(4)) {
		faults->bits_per_second = (1 + draw(100)) * UINT64_C(100000000);
		faults->buffer_bytes = 10000 + draw(50000);
		faults->mark_bytes = one_in(2) ? draw(faults->buffer_bytes / 2) : 0;
	}
	if (one_in(6))
		faults->path_mtu = 576 + draw(1000);
	choose_passing_faults();
}

static void pause_host(struct host *host)
{
	uint64_t duration_ns =
		draw_skewed(storm.climate == MILD ? MILD_PAUSE_NS : 2 * storm.duration_ns);
	uint32_t core = one_in(3) ? RPOST_SIM_EVERY_CORE
				  : 1 + draw(host->cores + host->life->dedicated_count);

	/* Dedicated endpoints may have had one core in turn, so there may be no such core. */
	if (rpost_sim_pause(storm.sim, host->life->node, core, duration_ns) == 0)
		host->life->paused_ns += duration_ns;
}

static void cut_host(const struct host *host)
{
	const struct life *other = storm.hosts[draw(storm.host_count)].life;
	struct rpost_node *ends[] = { host->life->node,
				      other && other != host->life ? other->node : NULL };
	uint32_t from = draw(2);

	if (one_in(2)) {
		rpost_sim_partition(storm.sim, ends[0], ends[1], true);
		storm.totals->two_way_cuts++;
	} else {
		rpost_sim_cut(storm.sim, ends[from], ends[1 - from], true);
		storm.totals->one_way_cuts++;
	}
}

static void end_sink(struct host *host)
{
	const struct sink *sink = &host->life->sinks[draw(host_endpoint_count(host))];

	if (!sink->is_running)
		return;
	if (one_in(2))
		rpost_stop(sink->ref);
	else
		rpost_abort(sink->ref);
	storm.totals->endpoint_closes++;
}

static void end_host(struct host *host)
{
	/* The healing needs a life for each host, and some to spare. */
	if (storm.life_count + 3 * HOSTS_MAX > LIVES_MAX)
		return;
	if (one_in(3)) {
		host_restart(host);
	} else if (one_in(2)) {
		host_kill(host);
	} else {
		host_close(host);
		storm.totals->node_closes++;
	}
}

void weather_strike(void)
{
	struct host *host = &storm.hosts[draw(storm.host_count)];
	uint32_t kind = draw(storm.climate == MILD ? 7 : 10);

	if (!host->life)
		host_open(host);
	else if (storm.has_key && one_in(8))
		host_rotate_keys(host);
	else if (kind < 2)
		pause_host(host);
	else if (kind < 4)
		cut_host(host);
	else if (kind < 6)
		rpost_sim_heal(storm.sim);
	else if (kind < 7)
		choose_passing_faults();
	else if (kind < 8)
		end_sink(host);
	else
		end_host(host);
}

/* Nothing is promised of a node that has taken in damage, so those are replaced. */
void weather_heal(void)
{
	struct rpost_sim_faults *faults = &storm.faults;

	faults->loss = faults->duplication = faults->reordering = 0;
	faults->corruption = faults->damage = faults->stall = 0;
	apply_faults();
	rpost_sim_heal(storm.sim);
	for (uint32_t i = 0; i < storm.host_count && storm.is_damaged; i++)
		if (storm.hosts[i].life)
			host_close(&storm.hosts[i]);
	storm.is_damaged = false;
	storm.is_healed = true;
	streams_wake();
	for (uint32_t i = 0; i < storm.host_count; i++)
		if (!storm.hosts[i].life)
			host_open(&storm.hosts[i]);
}
