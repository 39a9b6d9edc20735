/* What a simulated node holds for each of a thousand idle peers: its heap, and the pages of its
 * mappings that are resident. sockets.c measures a whole process. */
#include <inttypes.h>

#include "ledger.h"
#include "star.h"

#define PEERS 1000U
#define IDLE_BYTES_MAX (64 * KIB)
#define SETTLE_NS (5 * SECOND)

static uint64_t idle_bytes_per_peer(struct star *star, uint64_t before)
{
	rpost_sim_run(star->sim, SETTLE_NS);
	cr_assert_eq(counters_of(star->hub).peers_connected, PEERS);
	cr_assert_eq(counters_of(star->hub).peers_lost, 0);
	return (ledger_bytes() - before) / PEERS;
}

/* The ledger must be on before the hub opens, or it would miss the mappings that rings are cut
 *
 * from. */
static void check_idle_memory(void (*join)(struct star *star, uint32_t count, uint32_t each))
{
	ledger_watch(NULL);
	struct star *star = star_open(4, 0, 4);

	ledger_watch(star->hub);
	uint64_t before = ledger_bytes();

	star->on_hub_call = ledger_set_calling;
	join(star, PEERS, 1);
	uint64_t fresh = idle_bytes_per_peer(star, before);

	/* Loss brings out the buffers that put packets back in order. */
	star_set_faults(star, (struct rpost_sim_faults){ .loss = 0.01 });
	star_round(star, PEERS, (struct round){ .count = 26, .size = 4000, .last_size = 20000 });
	star_round(star, 2, (struct round){ .count = 2, .last_size = 4 * MIB });
	uint64_t busy = (ledger_bytes() - before) / PEERS;
	uint64_t rested = idle_bytes_per_peer(star, before);

	cr_log_info("bytes a peer: %" PRIu64 " new, %" PRIu64 " after a burst, %" PRIu64 " rested",
		    fresh, busy, rested);
	cr_assert_gt(fresh, KIB, "the ledger missed the peers");
	cr_assert_leq(fresh, IDLE_BYTES_MAX, "%" PRIu64 " bytes a peer", fresh);
	cr_assert_gt(busy, IDLE_BYTES_MAX, "the burst took only %" PRIu64 " bytes a peer", busy);
	cr_assert_leq(rested, IDLE_BYTES_MAX, "%" PRIu64 " bytes a peer", rested);
	star_round(star, PEERS, (struct round){ .count = 2, .size = 8 });
	ledger_stop();
	star_close(star);
}

Test(idle_memory, a_node_that_serves_1000_peers_holds_under_64_kib_for_each)
{
	check_idle_memory(star_be_dialled);
}

Test(idle_memory, a_node_that_dials_1000_peers_holds_under_64_kib_for_each)
{
	check_idle_memory(star_dial);
}
