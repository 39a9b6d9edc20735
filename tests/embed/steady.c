/* Usage: steady PATH. Once warm, traffic allocates nothing and, unless the kernel carries it, makes
 * no system call. */
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "meter.h"
#include "traffic.h"

#define ROUNDS 32
#define WINDOW RPOST_MILLISECONDS(10)
/* For all kinds together: so long that what a core does only now and then shows too. */
#define LONG_WINDOW RPOST_MILLISECONDS(250)
/* Caches grow until they have met the worst timing. A cost for each message or round never
 * stops. */
#define WARM_UPS_MAX 8

static bool counts_calls, has_two_threads;

static struct reading measure(void (*round)(void), uint64_t window_ns)
{
	struct reading before = meter_read();
	uint64_t end_ns = now_ns() + window_ns;

	for (int i = 0; i < ROUNDS || now_ns() < end_ns; i++)
		round();
	struct reading after = meter_read();

	after.allocations -= before.allocations;
	after.system_calls -= before.system_calls;
	return after;
}

static bool becomes_steady(const struct kind *kind, uint64_t window_ns)
{
	bool may_call = !counts_calls || (kind->takes_lock && has_two_threads);
	struct reading cost;
	bool is_steady = false;
	int warm_ups = -1;

	while (!is_steady && warm_ups++ < WARM_UPS_MAX) {
		cost = measure(kind->round, window_ns);
		is_steady = cost.allocations == 0 && (may_call || cost.system_calls == 0);
	}
	printf("%s: %" PRIu64 " allocations after %d warm-ups", kind->name, cost.allocations,
	       warm_ups);
	if (counts_calls)
		printf(", %" PRIu64 " system calls", cost.system_calls);
	if (cost.system_calls)
		printf(", the last of them number %d", cost.last_call);
	printf("\n");
	return is_steady;
}

static void mixture(void)
{
	static size_t next;
	const struct kind *kind = &kinds[next];

	next = next + 1 < kind_count ? next + 1 : 0;
	if (!kind->takes_lock)
		kind->round();
}

static void allocate(void)
{
	void *volatile memory = malloc(1);

	free(memory);
}

static void map(void)
{
	munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

static void call(void)
{
	(void)getppid();
}

/* What a handler does on purpose shows, on whichever thread it runs. */
static struct reading cost_of(void (*meddler)(void))
{
	traffic_meddler = meddler;
	struct reading cost = measure(kinds[0].round, 0);

	traffic_meddler = NULL;
	return cost;
}

int main(int count, char *arguments[])
{
	REQUIRE_EQ(count, 2);
	const char *path = arguments[1];
	int failures = 0;

	has_two_threads = strcmp(path, "cores") == 0;
	counts_calls = strcmp(path, "socket") != 0 && strcmp(path, "uring") != 0;
	meter_start(counts_calls);
	/* A DPDK device has a thread that watches its link. Both cores are on this one. */
	if (strcmp(path, "dpdk") == 0)
		meter_ignore_other_threads();
	traffic_open(&(struct traffic_options){ .path = path });
	for (const struct kind *kind = kinds; kind < kinds + kind_count; kind++)
		failures += !becomes_steady(kind, WINDOW);
	failures += !becomes_steady(&(struct kind){ "a mixture", mixture, false }, LONG_WINDOW);
	REQUIRE_EQ(failures, 0);
	REQUIRE(cost_of(allocate).allocations >= 2 * ROUNDS);
	REQUIRE(cost_of(map).allocations >= ROUNDS);
	REQUIRE(!counts_calls || cost_of(call).system_calls >= ROUNDS);
	traffic_close();
	return 0;
}
