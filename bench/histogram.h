/* Counts every latency sample in fixed memory. One thread at a time; zeroed is empty.
 *
 * Values under 4,096 have a bucket each. Above that, each power of two has 2,048 buckets, so a
 * percentile is at most 0.05% too high and never too low. The maximum and the mean are exact. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HISTOGRAM_BITS 11
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_BITS + 1) << HISTOGRAM_BITS)

struct histogram {
	uint64_t count;
	uint64_t sum;
	uint64_t max;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
	int shift = 63 - HISTOGRAM_BITS - __builtin_clzll(value | 1U << HISTOGRAM_BITS);

	histogram->buckets[((uint64_t)shift << HISTOGRAM_BITS) + (value >> shift)]++;
	histogram->count++;
	histogram->sum += value;
	if (value > histogram->max)
		histogram->max = value;
}

void histogram_merge(struct histogram *into, const struct histogram *from);

/* The least value that `per_mille` thousandths of the samples do not exceed; 0 if there are
 * none. */
uint64_t histogram_percentile(const struct histogram *histogram, uint32_t per_mille);

/* Sorts `values`, of which there is at least one, and interpolates: 0.5 gives the median. */
double quantile(double values[], size_t count, double fraction);
