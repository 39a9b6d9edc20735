/* The stopwatch's part on the message path. */
#pragma once

#include "endpoint/shard.h"

/* A shorter lap is charged to nobody. */
#define LAP_NOTED_NS (10 * MICROSECOND)

/* Before a callback. `id` is an endpoint's, or RUNNING_HOOK. */
HOT_INLINE void lap_note(struct shard *shard, uint64_t id)
{
	struct stopwatch *stopwatch = &shard->stopwatch;

	if (load_relaxed(&shard->card->running) == id)
		return;
	if (unlikely(stopwatch->count >= stopwatch->limit))
		stopwatch_lap(shard);
	store_relaxed(&shard->card->running, id);
	stopwatch->trail[stopwatch->count++] = id;
}

/* Around a hook that may be called within an endpoint's callback, which then goes on. `outer` is
 * the current endpoint's id, or 0. */
static inline uint64_t lap_enter_hook(struct shard *shard, uint64_t outer)
{
	uint64_t resumed = load_relaxed(&shard->card->running) == outer ? outer : 0;

	lap_note(shard, RUNNING_HOOK);
	return resumed;
}

static inline void lap_leave_hook(struct shard *shard, uint64_t resumed)
{
	if (resumed)
		lap_note(shard, resumed);
}

static inline void lap_begin(struct shard *shard, uint64_t now_ns)
{
	shard->stopwatch.count = 0;
	store_relaxed(&shard->card->running, 0);
	/* Release, paired with the reader's load: it cannot take this time for an older lap's. */
	atomic_store_explicit(&shard->card->since_ns, now_ns, memory_order_release);
}

/* After a turn that did something. Returns the time, at which the next lap begins. */
static inline uint64_t lap_end(struct shard *shard)
{
	uint64_t now_ns = monotonic_now();
	uint64_t length_ns = now_ns - load_relaxed(&shard->card->since_ns);

	count_by(&shard->card->busy_ns, length_ns);
	if (unlikely(length_ns >= LAP_NOTED_NS || shard->stopwatch.line[0]) &&
	    stopwatch_judge(shard, length_ns))
		now_ns = monotonic_now();
	lap_begin(shard, now_ns);
	return now_ns;
}
