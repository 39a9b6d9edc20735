/* One endpoint stops reading, while thousands of clients fill their credit with it and leave. */
#include <inttypes.h>

#include "ledger.h"
#include "star.h"

/* The credit is spent in the 23rd. */
#define WAVES 26U
#define VISITORS_PER_WAVE 100U
/* What doc/settings.md promises: the endpoint's credit, and how much more that can take of the
 *
 * heap. */
#define CREDIT_BYTES (64 * MIB)
#define HEAP_BYTES_MAX (CREDIT_BYTES * 5 / 2)
#define SLOW AT(SERVER, "slow")

static struct star *star;
static struct echo slow = { .holds = true };

/* How long a neighbour on the stalled endpoint's core takes over some asks, one after another. */
static uint64_t time_neighbour(struct rpost_ref neighbour)
{
	uint64_t start_ns = rpost_sim_now(star->sim);

	for (uint32_t i = 0; i < 50; i++)
		cr_assert_eq(world_ask(star->sim, neighbour, i, 100), 0);
	return rpost_sim_now(star->sim) - start_ns;
}

static void fill(struct rpost_ref ref, size_t size)
{
	int status = 0;

	/* More than its first credit. */
	for (size_t sent = 0; status == 0 && sent < 48 * KIB; sent += size + 128)
		status = rpost_tell(ref, 0, pattern(), size);
	cr_assert(status == 0 || status == -EAGAIN, "a tell got %d", status);
}

/* Half of them crash and half close, in either case with messages still waiting. */
static uint64_t send_wave(size_t size, struct rpost_ref neighbour)
{
	struct rpost_node *visitors[VISITORS_PER_WAVE];
	struct rpost_ref refs[VISITORS_PER_WAVE];

	for (size_t i = 0; i < count_of(visitors); i++) {
		visitors[i] = world_add(star->sim, NULL, 1, NULL, SETTINGS("linger", "1ms"));
		refs[i] = world_connect(star->sim, visitors[i], SLOW);
	}
	for (size_t i = 0; i < count_of(visitors); i++)
		fill(refs[i], size);
	rpost_sim_run(star->sim, 20 * MILLISECOND);
	uint64_t neighbour_ns = time_neighbour(neighbour);

	for (size_t i = 0; i < count_of(visitors); i++)
		if (i % 2)
			rpost_sim_kill(star->sim, visitors[i]);
		else
			rpost_node_close(visitors[i]);
	rpost_sim_run(star->sim, 5 * SECOND);
	return neighbour_ns;
}

static void check_stall(size_t size)
{
	static struct echo neighbour;
	struct holding full = { 0 };

	ledger_watch(NULL);
	star = star_open(1, 0, 1);
	echo_spawn(star->hub, "slow", 1, &slow);
	echo_spawn(star->hub, "neighbour", 1, &neighbour);
	ledger_watch(star->hub);
	struct rpost_ref to_neighbour =
		world_connect(star->sim, star_add_peer(star), AT(SERVER, "neighbour"));
	uint64_t usual_ns = time_neighbour(to_neighbour);
	uint64_t before = ledger_bytes();

	for (uint32_t wave = 0; wave < WAVES; wave++) {
		uint64_t took_ns = send_wave(size, to_neighbour);

		cr_assert_lt(took_ns, usual_ns * 5 / 4, "wave %u: %" PRIu64 " ns, not %" PRIu64,
			     wave, took_ns, usual_ns);
		if (wave == WAVES - 3)
			full = ledger_holding();
	}
	struct holding last = ledger_holding();
	uint64_t held = last.heap + last.resident - before;

	cr_log_info("%zu-byte messages: %" PRIu64 " KiB held", size, held / KIB);
	cr_assert_eq(counters_of(star->hub).peers_lost, WAVES * VISITORS_PER_WAVE);
	cr_assert_gt(held, CREDIT_BYTES / 2, "the limit was never reached");
	cr_assert_lt(held, HEAP_BYTES_MAX, "%" PRIu64 " KiB are held", held / KIB);
	cr_assert_leq(last.heap + last.resident, full.heap + full.resident + 64 * KIB,
		      "the last visitors still added to it");
	cr_assert_eq(last.mappings, full.mappings);

	slow.holds = false;
	rpost_retry_held(slow.ref);
	rpost_sim_run(star->sim, 5 * SECOND);
	cr_assert_geq(slow.bytes + 128 * (uint64_t)slow.handled, 48 * MIB);
	cr_assert_leq(slow.bytes + 128 * (uint64_t)slow.handled, CREDIT_BYTES + 128);
	cr_assert_lt(ledger_bytes() - before, 8 * MIB, "%" PRIu64 " KiB stayed",
		     (ledger_bytes() - before) / KIB);
	cr_assert_eq(
		world_ask(star->sim, world_connect(star->sim, star_add_peer(star), SLOW), 0, MIB),
		0);
	ledger_stop();
	star_close(star);
}

Test(stalled, it_holds_bounded_memory_in_empty_messages_and_slows_no_other)
{
	check_stall(0);
}

/* The size that wastes the most of its buffer. */
Test(stalled, it_holds_bounded_memory_in_awkward_messages_and_slows_no_other)
{
	check_stall(4097);
}
