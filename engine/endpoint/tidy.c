#include "tidy.h"

#include <malloc.h>

#include "shard.h"

#define PERIOD_NS SECOND
/* Less than this is not worth a walk of the heap. */
#define WORTH_BYTES MIB
/* A period with more churn than this is part of the burst. */
#define QUIET_BYTES (256 * KIB)
/* The top of the heap is left to free(): a program that locks its memory keeps that on purpose. */
#define WHOLE_TOP ((size_t)PTRDIFF_MAX)

static void plan(struct shard *shard)
{
	shard->tidy.churn_seen = shard->tidy.churn;
	shard->parcels.was_used = false;
	timer_arm(&shard->core.timers, &shard->tidy.timer, shard->core.now_ns + PERIOD_NS);
}

static void review(struct timer *timer)
{
	struct shard *shard = container_of(timer, struct shard, tidy.timer);
	struct tidy *tidy = &shard->tidy;

	if (tidy->churn - tidy->churn_seen > QUIET_BYTES) {
		plan(shard);
		return;
	}
	parcel_cache_free_large(&shard->parcels);
	if (!shard->parcels.was_used) {
		tidy->churn += shard->parcels.bytes;
		parcel_cache_empty(&shard->parcels);
	}
	if (tidy->churn >= WORTH_BYTES)
		malloc_trim(WHOLE_TOP);
	tidy->churn = 0;
	if (shard->parcels.bytes >= WORTH_BYTES)
		plan(shard);
}

void tidy_open(struct tidy *tidy)
{
	timer_init(&tidy->timer, review);
}

void tidy_note(struct shard *shard, uint64_t bytes)
{
	if (shard && (shard->tidy.churn += bytes) >= WORTH_BYTES &&
	    shard->tidy.timer.due_ns == NEVER)
		plan(shard);
}
