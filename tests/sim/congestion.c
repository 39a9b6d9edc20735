/* Links that share a switch port. Goodput is message bytes over the port's whole rate, so headers
 * alone keep it under 94%. With --verbose the figures are printed. */
#include "bulk.h"

#define GIGABIT UINT64_C(1000000000)

struct outcome {
	double goodput;
	double spread;	 /* the most that a sender got, over the least */
	double dropped;	 /* of all datagrams */
	uint64_t gap_ns; /* the longest that any sender got nothing through */
	uint64_t marked;
};

/* After a start of a fifth of `duration_ns`. */
static struct outcome measure(uint32_t senders, struct sim_faults faults, uint64_t duration_ns)
{
	struct outcome outcome = { 0 };
	uint64_t least = UINT64_MAX;
	uint64_t most = 0;

	bulk_open(seeds_to_run(1).first, senders, NULL);
	sim_network_set_faults(bulk.network, &faults);
	bulk_start();
	bulk_run(duration_ns / 5);
	struct sim_counters before = *bulk.counters;

	outcome.goodput = 8e9 * (double)bulk_run(duration_ns) / (double)duration_ns /
			  (double)faults.path.bits_per_second;
	for (uint32_t i = 0; i < senders; i++) {
		least = MIN(least, bulk.senders[i].bytes);
		most = MAX(most, bulk.senders[i].bytes);
		outcome.gap_ns = MAX(outcome.gap_ns, bulk.senders[i].gap_ns);
	}
	outcome.spread = (double)most / (double)MAX(least, 1);
	outcome.dropped = (double)(bulk.counters->tail_dropped - before.tail_dropped +
				   bulk.counters->lost - before.lost) /
			  (double)(bulk.counters->sent - before.sent);
	outcome.marked = bulk.counters->marked;
	cr_log_info("%u senders, %zu Mbit/s, %zu us, %u KiB, marks at %u KiB, loss %.2f: "
		    "goodput %.3f, spread %.2f, dropped %.4f, gap %zu us",
		    senders, faults.path.bits_per_second / 1000000, faults.delay_ns / MICROSECOND,
		    faults.path.buffer_bytes / 1024, faults.path.mark_bytes / 1024, faults.loss,
		    outcome.goodput, outcome.spread, outcome.dropped, outcome.gap_ns / MICROSECOND);
	cr_assert_eq(bulk.server_saw.peers_lost, 0);
	bulk_close();
	return outcome;
}

static struct sim_faults port(uint64_t rate, uint64_t delay_us, uint32_t buffer_kib)
{
	return (struct sim_faults){ .delay_ns = delay_us * MICROSECOND,
				    .path = { .bits_per_second = rate,
					      .buffer_bytes = buffer_kib * 1024 } };
}

static void for_each_port(void (*check)(struct sim_faults faults, uint64_t duration_ns))
{
	for (uint32_t kib = 16; kib <= 256; kib *= 4) {
		check(port(GIGABIT / 10, 50, kib), 3 * SECOND);
		check(port(GIGABIT, 100, kib), 300 * MILLISECOND);
		check(port(10 * GIGABIT, 5, kib), 30 * MILLISECOND);
	}
}

static void check_one(struct sim_faults faults, uint64_t duration_ns)
{
	struct outcome outcome = measure(1, faults, duration_ns);

	cr_expect_geq(outcome.goodput, 0.85);
	cr_expect_lt(outcome.dropped, 0.02);
}

Test(congestion, lets_one_flow_fill_a_port)
{
	for_each_port(check_one);
}

static void check_four(struct sim_faults faults, uint64_t duration_ns)
{
	struct outcome outcome = measure(4, faults, duration_ns);

	cr_expect_gt(outcome.dropped, 0, "the buffer never overflowed");
	cr_expect_geq(outcome.goodput, 0.85);
	cr_expect_leq(outcome.spread, 2);
}

Test(congestion, shares_a_port_among_four_flows)
{
	for_each_port(check_four);
}

Test(congestion, starves_none_of_100_senders_into_a_shallow_buffer)
{
	for (uint32_t kib = 64; kib <= 128; kib *= 2) {
		struct outcome outcome =
			measure(100, port(10 * GIGABIT, 5, kib), 100 * MILLISECOND);

		cr_expect_gt(outcome.dropped, 0.01, "the buffer hardly overflowed");
		cr_expect_lt(outcome.dropped, 0.2);
		cr_expect_geq(outcome.goodput, 0.85);
		cr_expect_leq(outcome.spread, 4);
		cr_expect_lt(outcome.gap_ns, 30 * MILLISECOND);
	}
}

Test(congestion, heeds_marks_and_then_loses_nothing)
{
	for (uint32_t senders = 1; senders <= 100; senders *= 10) {
		struct sim_faults faults = port(10 * GIGABIT, 5, 256);

		faults.path.mark_bytes = 32 * 1024;
		struct outcome outcome = measure(senders, faults, 50 * MILLISECOND);

		cr_expect_gt(outcome.marked, 0);
		cr_expect_leq(outcome.dropped, 0);
		cr_expect_geq(outcome.goodput, 0.85);
		/* Marks hit small and large windows alike, so shares wander. Lock-out is over
		 * 100. */
		cr_expect_leq(outcome.spread, 16);
	}
}

Test(congestion, moves_bulk_data_through_random_loss)
{
	const double losses[] = { 0.01, 0.02, 0.05 };
	const double floors[] = { 0.85, 0.8, 0.5 };

	for (size_t i = 0; i < count_of(losses); i++) {
		struct sim_faults faults = port(GIGABIT, 20, 256);

		faults.loss = losses[i];
		struct outcome outcome = measure(1, faults, 200 * MILLISECOND);

		cr_expect_gt(outcome.dropped, losses[i] / 2);
		cr_expect_geq(outcome.goodput, floors[i]);
	}
}
