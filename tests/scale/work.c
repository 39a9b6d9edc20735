/* Work follows what is active. It is counted in loads and stores, which no other load on the
 * machine can change. */
#include <inttypes.h>

#include "lines.h"
#include "star.h"

#define FEW 400U
#define MANY 4000U
#define ACTIVE 8U
#define LEAVING 20U

struct costs {
	uint64_t idle;	  /* for each peer and second */
	uint64_t packets; /* for each hundred peers and second */
	uint64_t message; /* for each, from a few of the peers */
	uint64_t leaving; /* for each peer that closes */
};

/* Less the ticks, which are the idle peers' cost. */
static uint64_t work_done(void)
{
	lines_stop();
	struct lines_report report = lines_report();

	return report.accesses - report.tick_accesses;
}

static struct costs measure(uint32_t peers)
{
	const struct round round = { .count = 200, .size = 64 };
	struct star *star = star_open(4, 0, 4);
	struct costs costs;

	star_be_dialled(star, peers, 1);
	star_round(star, peers, (struct round){ .count = 2 });
	rpost_sim_run(star->sim, 3 * SECOND);
	uint64_t packets = counters_of(star->hub).packets_sent;

	lines_count(star->hub);
	rpost_sim_run(star->sim, 3 * SECOND);
	lines_stop();
	costs.idle = lines_report().accesses / peers / 3;
	costs.packets = (counters_of(star->hub).packets_sent - packets) * 100 / peers / 3;

	/* The least of a few tries, since a batch of pings may fall into one. */
	costs.message = costs.leaving = UINT64_MAX;
	for (uint32_t try = 0; try < 3; try++) {
		lines_count(star->hub);
		star_round(star, ACTIVE, round);
		costs.message = MIN(costs.message, work_done() / ACTIVE / round.count);
		lines_count(star->hub);
		for (uint32_t i = 0; i < LEAVING; i++)
			cr_assert_eq(rpost_node_close(star->peers[--star->peer_count]), 0);
		rpost_sim_run(star->sim, 100 * MICROSECOND);
		costs.leaving = MIN(costs.leaving, work_done() / LEAVING);
	}
	cr_assert_eq(counters_of(star->hub).peers_lost, 3 * LEAVING);
	cr_log_info("%u peers: idle %" PRIu64 ", packets %" PRIu64 ", message %" PRIu64
		    ", leaving %" PRIu64,
		    peers, costs.idle, costs.packets, costs.message, costs.leaving);
	star_close(star);
	return costs;
}

#define ASSERT_FLAT(few, many)                                                                \
	cr_assert((few) > 0 && (many) <= (few)*5 / 4, #many " is %" PRIu64 ", from %" PRIu64, \
		  many, few)

Test(work, each_peer_and_each_message_cost_the_same_among_4000_peers_as_among_400)
{
	struct costs few = measure(FEW);
	struct costs many = measure(MANY);

	ASSERT_FLAT(few.idle, many.idle);
	ASSERT_FLAT(few.message, many.message);
	ASSERT_FLAT(few.leaving, many.leaving);
	/* System calls are most of what an idle peer costs a real node. */
	cr_assert_leq(many.packets, 150, "%" PRIu64 " packets a second for each 100", many.packets);
}

/* With tells: a peer that has an ask pending pings, so that the ask ends in the liveness time. */
Test(work, a_stalled_endpoint_whose_senders_all_wait_adds_nothing_to_an_idle_node)
{
	struct star *star = star_open(1, 0, 1);
	uint64_t idle[2];

	star_be_dialled(star, FEW, 1);
	for (size_t is_stalled = 0; is_stalled < count_of(idle); is_stalled++) {
		star->checkers[0].holds = is_stalled;
		for (uint32_t i = 0; i < FEW && is_stalled; i++)
			caller_begin(
				caller_at(i),
				(struct round){ .count = 2, .size = 200000, .has_no_asks = true });
		rpost_sim_run(star->sim, 4 * SECOND);
		lines_count(star->hub);
		rpost_sim_run(star->sim, 3 * SECOND);
		lines_stop();
		idle[is_stalled] = lines_report().accesses;
	}
	cr_assert_eq(star->checkers[0].handled, 0);
	cr_assert_eq(counters_of(star->hub).peers_lost, 0);
	ASSERT_FLAT(idle[0], idle[1]);
	star_close(star);
}

static uint64_t cost_of_a_dial(uint32_t peers)
{
	struct star *star = star_open(1, 0, 1);

	lines_count(star->hub);
	star_dial(star, peers, 1);
	uint64_t cost = work_done() / peers;

	cr_log_info("%u lookups at once: %" PRIu64 " each", peers, cost);
	star_close(star);
	return cost;
}

Test(work, each_lookup_costs_the_same_when_2000_wait_as_when_400_do)
{
	uint64_t few = cost_of_a_dial(FEW);
	uint64_t many = cost_of_a_dial(2000);

	ASSERT_FLAT(few, many);
}
