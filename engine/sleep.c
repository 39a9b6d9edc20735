/* A core's way into sleep and out of it, whichever thread takes its turns. */
#include "node.h"
#include "stats/laps.h"

/* For a device that cannot wake us. */
#define NAP_NS (200 * MICROSECOND)

uint64_t sleep_prepare(struct node_core *core)
{
	struct shard *shard = core->shard;
	uint64_t deadline_ns = shard_deadline(shard);

	stopwatch_before_sleep(shard);
	store_relaxed(&shard->card->is_asleep, true);
	if (!network_watch(shard))
		return MIN(deadline_ns, shard->core.now_ns + NAP_NS);
	return deadline_ns;
}

void sleep_end(struct node_core *core)
{
	struct shard *shard = core->shard;

	core_wake(&shard->core);
	store_relaxed(&shard->card->is_asleep, false);
	lookout_note_sleep(&shard->core.lookout);
	if (shard->core.sources.found_count > 0) {
		struct core *outer = core_current;

		core_current = &shard->core;
		shard->core.now_ns = monotonic_now();
		lap_begin(shard, shard->core.now_ns);
		sources_run(&shard->core.sources);
		core_current = outer;
	}
}

void sleep_for(struct node_core *core, uint64_t wait_ns)
{
	sources_wait(&core->shard->core.sources, wait_ns);
	sleep_end(core);
}
