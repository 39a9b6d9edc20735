/* What the behaviour tests and the stress programs share: the clock, payloads that can be checked
 * from a seed, and the CPUs that this process may use. Any thread may call these. */
#pragma once

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "census.h"
#include "ringpost.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The bound on every wait. Only a hang reaches it, even under a sanitizer on a busy machine. */
#define PATIENCE RPOST_SECONDS(30)

static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return RPOST_SECONDS((uint64_t)now.tv_sec) + (uint64_t)now.tv_nsec;
}

static inline void nap(uint64_t duration_ns)
{
	struct timespec left = { .tv_sec = (time_t)(duration_ns / RPOST_SECONDS(1)),
				 .tv_nsec = (long)(duration_ns % RPOST_SECONDS(1)) };

	while (nanosleep(&left, &left) != 0)
		continue;
}

/* Spreads the bits of `value`, so that counting gives numbers that look random. */
static inline uint64_t scramble(uint64_t value)
{
	value = (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
	value = (value ^ value >> 29) * UINT64_C(0x9e3779b97f4a7c15);
	return value ^ value >> 32;
}

/* Every word depends on the seed, the size and its own offset, so a payload that was cut, shifted
 * or mixed with another does not match. */
static inline uint64_t payload_word(uint64_t seed, size_t size, size_t offset)
{
	return scramble(seed << 32 ^ size) + offset * UINT64_C(0x0101010101010101);
}

static inline void payload_fill(void *data, size_t size, uint64_t seed)
{
	for (size_t at = 0; at < size; at += 8) {
		uint64_t word = payload_word(seed, size, at);

		if (size - at >= 8)
			memcpy((char *)data + at, &word, 8);
		else
			memcpy((char *)data + at, &word, size - at);
	}
}

/* Also checks what is promised of every delivery: not NULL, and 8-byte aligned. */
static inline bool payload_intact(const void *data, size_t size, uint64_t seed)
{
	if (!data || (uintptr_t)data % 8 != 0)
		return false;
	for (size_t at = 0; at < size; at += 8) {
		uint64_t word = payload_word(seed, size, at);

		if (size - at >= 8 ? ((const uint64_t *)data)[at / 8] != word
				   : memcmp((const char *)data + at, &word, size - at) != 0)
			return false;
	}
	return true;
}

/* Mostly small, sometimes several packets, and now and then larger than a default inbox. */
#define MIXED_SIZE_MAX (80 * KIB)

static inline size_t mixed_size(uint64_t seed)
{
	uint64_t random = scramble(seed);
	size_t bound = random % 256 == 0 ? MIXED_SIZE_MAX : random % 8 == 0 ? 4 * KIB : 100;

	return (random >> 8) % bound;
}

/* The first two CPUs that the calling thread may use. */
struct cpu_pair {
	int count;
	int cpu[2];
	char list[24]; /* as the `cpus` option takes them */
};

static inline struct cpu_pair cpu_pair(void)
{
	struct cpu_pair pair = { 0 };
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		abort();
	for (size_t cpu = 0; cpu < CPU_SETSIZE && pair.count < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			pair.cpu[pair.count++] = (int)cpu;
	(void)snprintf(pair.list, sizeof(pair.list), pair.count == 2 ? "%d,%d" : "%d", pair.cpu[0],
		       pair.cpu[1]);
	return pair;
}

static inline struct rpost_counters counters_of(const struct rpost_node *node)
{
	struct rpost_counters counters = RPOST_COUNTERS_INIT;

	rpost_node_counters(node, &counters);
	return counters;
}
