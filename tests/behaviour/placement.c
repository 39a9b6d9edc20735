/* Which thread and CPU an endpoint runs on. */
#include <unistd.h>

#include "rig.h"

struct seat {
	pid_t thread;
	cpu_set_t cpus;
};

static int note_seat(void *argument)
{
	struct seat *seat = argument;

	seat->thread = gettid();
	return sched_getaffinity(0, sizeof(seat->cpus), &seat->cpus);
}

static struct seat seat_of(struct probe *probe)
{
	struct seat seat;

	CHECK_OK(probe_run(probe, note_seat, &seat));
	return seat;
}

/* The one CPU that the probe's thread may use, or -1 if it has several. */
static int cpu_of(struct probe *probe)
{
	struct seat seat = seat_of(probe);

	for (size_t cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&seat.cpus) == 1; cpu++)
		if (CPU_ISSET(cpu, &seat.cpus))
			return (int)cpu;
	return -1;
}

static bool may_use(struct probe *probe, int cpu)
{
	struct seat seat = seat_of(probe);

	return CPU_ISSET((size_t)cpu, &seat.cpus);
}

static int spawn_dedicated(struct site *site, struct rpost_ref *ref, struct rpost_error *error)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	options.placement = RPOST_DEDICATED;
	return rpost_spawn(site->node, "spare", &options, ref, error);
}

NodeTest(placement, shared_cores_are_pinned_in_the_order_named)
{
	struct cpu_pair pair = require_two_cpus();
	struct site *site = site_open(rig_format("cpus=%d,%d", pair.cpu[1], pair.cpu[0]));
	struct probe *first = PROBE(.site = site, .core = 1);

	CHECK_EQ(cpu_of(first), pair.cpu[1]);
	CHECK_EQ(cpu_of(PROBE(.site = site, .core = 2)), pair.cpu[0]);
	CHECK_EQ(seat_of(PROBE(.site = site, .core = 1)).thread, seat_of(first).thread);
	CHECK_EQ(cpu_of(PROBE()), -1);
	CHECK_EQ(cpu_pair().count, 2);
}

static int note_thread(struct rpost_endpoint *self)
{
	*(atomic_int *)rpost_state(self) = gettid();
	return 0;
}

NodeTest(placement, the_least_loaded_core_is_the_default)
{
	struct site *site = site_open(rig_format("cpus=%s", require_two_cpus().list));
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	pid_t crowded = seat_of(PROBE(.site = site, .core = 1)).thread;
	atomic_int thread = 0;

	options.state = &thread;
	options.on_start = note_thread;
	CHECK_OK(rpost_spawn(site->node, "anywhere", &options, NULL, NULL));
	AWAIT(atomic_load(&thread) != 0);
	CHECK(thread != crowded);
}

NodeTest(placement, a_dedicated_endpoint_has_its_cpu_alone_and_gives_it_back)
{
	struct cpu_pair pair = require_two_cpus();
	struct site *site = site_open(rig_format("cpus=%s shared_cores=1", pair.list));
	struct rpost_error error;
	struct rpost_ref spare;

	CHECK_EQ(cpu_of(PROBE(.site = site)), pair.cpu[0]);
	struct probe *dedicated = PROBE(.site = site, .placement = RPOST_DEDICATED);

	CHECK_EQ(cpu_of(dedicated), pair.cpu[1]);
	CHECK_EQ(spawn_dedicated(site, &spare, &error), -EBUSY);
	CHECK_HAS(error.text, "CPU");
	CHECK_OK(rpost_stop(dedicated->local));
	for (size_t round = 0; round < 20; round++) {
		AWAIT(spawn_dedicated(site, &spare, NULL) == 0);
		CHECK_EQ(outcome_wait(rig_ask(spare, 8, 0)), -ENOMSG);
		CHECK_OK(rpost_stop(spare));
	}
}

NodeTest(placement, no_cpu_is_free_when_all_named_are_shared)
{
	struct site *site = site_open(rig_format("cpus=%s", cpu_pair().list));

	CHECK_EQ(spawn_dedicated(site, NULL, NULL), -EBUSY);
	PROBE(.site = site, .name = "spare");
}

NodeTest(placement, an_unpinned_core_leaves_a_dedicated_cpu_and_returns)
{
	require_two_cpus();
	struct probe *shared = PROBE();
	struct probe *dedicated = PROBE(.placement = RPOST_DEDICATED);
	int cpu = cpu_of(dedicated);

	CHECK(cpu >= 0);
	CHECK(!may_use(shared, cpu));
	CHECK_OK(rpost_stop(dedicated->local));
	AWAIT(may_use(shared, cpu));
}

RemoteTest(placement, a_dedicated_endpoint_is_reached_from_other_nodes)
{
	require_two_cpus();
	struct probe *probe = PROBE(.placement = RPOST_DEDICATED);

	STREAM(.to = probe->ref, .count = 500, .mixed = true);
	rig_expect_echo(probe->ref, 100 * KIB);
	probe_expect(probe, 501);
	CHECK_OK(rpost_stop(probe->local));
	CHECK_EQ(outcome_wait(rig_try_ask(probe->ref, 8, 0)), -ENOENT);
	rig_expect_echo(PROBE()->ref, 8);
}

HostTest(placement, with_no_shared_cores_the_node_serves_before_during_and_after_a_dedicated_one)
{
	struct cpu_pair pair = require_two_cpus();
	struct site *site =
		site_open(rig_format("listen=127.0.0.1:0 driver=%s cpus=%d shared_cores=0",
				     rpost_node_driver(rig.home->node), pair.cpu[1]));
	struct probe *shared = PROBE(.site = site);
	struct rpost_ref ref = site_connect(rig.away, site_address(site, shared->name));

	rig_expect_echo(ref, 8);
	struct probe *dedicated = PROBE(.site = site, .placement = RPOST_DEDICATED);

	CHECK_EQ(cpu_of(dedicated), pair.cpu[1]);
	CHECK(!may_use(shared, pair.cpu[1]));
	rig_expect_echo(site_connect(rig.away, site_address(site, dedicated->name)), 100 * KIB);
	rig_expect_echo(ref, 100 * KIB);
	CHECK_OK(rpost_stop(dedicated->local));
	AWAIT(dedicated->stops == 1);
	rig_expect_echo(ref, 8);
}
