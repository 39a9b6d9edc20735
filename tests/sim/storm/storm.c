/* One run from beginning to end: faults, healing, and the reckoning. */
#include <inttypes.h>
#include <stdio.h>

#include "state.h"

/* After the healing, besides some liveness times. A lookup's or a link's back-off is far less. */
#define RECOVERY_NS (20 * SECOND)

struct storm storm;

void check(bool holds, const char *promise)
{
	if (!holds && !storm.failure[0])
		(void)snprintf(storm.failure, sizeof(storm.failure),
			       "at %" PRIu64 " ns, not true: %s", now(), promise);
}

/* Adds a callback to the digest. */
void note(uint64_t first, uint64_t second)
{
	const uint64_t words[] = { now(), first, second };

	for (size_t i = 0; i < count_of(words); i++) {
		uint64_t mixed = (storm.totals->digest ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);

		storm.totals->digest = mixed ^ mixed >> 32;
	}
}

/* Mostly short and dense, and now and then long enough to wrap rings and windows. */
static void plan(uint64_t seed)
{
	static const uint32_t sizes[] = { 40, 200, 200, 1500, 1500, 3000, 10000, 40000 };
	uint32_t kind = draw(100);
	bool is_long = seed % 500 == 0;

	storm.climate = kind < 35 ? MILD : kind < 97 ? HARSH : DAMAGING;
	storm.is_damaged = storm.climate == DAMAGING;
	storm.has_key = !storm.is_damaged && seed % 8 == 3;
	storm.has_bad_bits = storm.is_damaged || (storm.has_key && seed % 32 != 3);
	storm.liveness_ns =
		storm.climate == MILD || one_in(8) ? 3 * SECOND : (10 + draw(30)) * MILLISECOND;
	storm.duration_ns =
		storm.climate == MILD
			? MILLISECOND + draw_skewed(SECOND / 4)
			: MILLISECOND + draw(3 * storm.liveness_ns / 1000) * MICROSECOND;
	storm.streams_per_life = 1 + draw(4);
	storm.quota = is_long ? 200 + draw(1000) : 4 + draw(32);
	storm.burst_max = 2 + draw(storm.quota);
	storm.size_max = sizes[draw(count_of(sizes))];
	storm.hold_odds = 10U << draw(7);
	storm.has_slow_handlers = one_in(2);
	if (!is_long && one_in(16)) {
		/* Many small messages, for inboxes that take several turns to drain. */
		storm.quota = storm.burst_max = 100 + draw(300);
		storm.size_max = 40;
	}
	if (is_long && one_in(4))
		storm.size_max = MESSAGE_BYTES_MAX;
	storm.totals->mild_runs += storm.climate == MILD;
	storm.totals->harsh_runs += storm.climate == HARSH;
	storm.totals->damaging_runs += storm.climate == DAMAGING;
	storm.totals->keyed_runs += storm.has_key;
	storm.totals->keyed_runs_with_damage += storm.has_key && storm.has_bad_bits;
	storm.totals->long_runs += is_long;
}

static void act_as_plain_thread(void)
{
	for (uint32_t i = 0; i < storm.host_count; i++)
		if (storm.hosts[i].life)
			sinks_tend(storm.hosts[i].life);
	futures_tend();
	streams_tend();
}

static void endure(void)
{
	uint32_t strike_odds = 2 + draw(12);

	while (now() < storm.duration_ns && !storm.failure[0]) {
		act_as_plain_thread();
		rpost_sim_run(storm.sim, 1 + draw_skewed(storm.duration_ns / 3));
		if (one_in(strike_odds))
			weather_strike();
	}
}

static const char *awaited(void)
{
	return streams_are_proved() ? ledger_awaited() : "every sender gets through after healing";
}

static void recover(void)
{
	uint64_t start_ns = now();
	uint64_t end_ns = start_ns + RECOVERY_NS + 4 * storm.liveness_ns;

	while (!storm.failure[0]) {
		act_as_plain_thread();
		const char *promise = awaited();

		if (!promise)
			return;
		check(now() < end_ns, promise);
		rpost_sim_run(storm.sim,
			      20 * MICROSECOND + MIN((now() - start_ns) / 8, 5 * MILLISECOND));
	}
}

static void add_up(void)
{
	struct rpost_sim_counters counters = RPOST_SIM_COUNTERS_INIT;

	rpost_sim_get_counters(storm.sim, &counters);
#define X(name) storm.totals->name += counters.name;
	STORM_SIM_TOTALS(X)
#undef X
	note(counters.digest, counters.turns);
}

const char *storm_run(uint64_t seed, struct storm_totals *totals)
{
	struct rpost_sim_options options = RPOST_SIM_OPTIONS_INIT;

	memset(&storm, 0, offsetof(struct storm, lives));
	storm.totals = totals;
	options.seed = seed;
	if (rpost_sim_open(&options, &storm.sim, NULL) < 0)
		return "the simulation does not open";
	plan(seed);
	weather_begin();
	hosts_open();
	endure();
	weather_heal();
	recover();
	storm.is_closing = true;
	for (uint32_t i = 0; i < storm.host_count && !storm.failure[0]; i++)
		check(host_close(&storm.hosts[i]) == 0 || storm.climate != MILD,
		      "a quiet node closes in good order");
	ledger_audit();
	add_up();
	rpost_sim_close(storm.sim);
	return storm.failure[0] ? storm.failure : NULL;
}
