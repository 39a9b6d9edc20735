/* The few macros and byte moves that every layer uses. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#define CACHE_LINE 64U
#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER UINT64_MAX

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define assume(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define HOT_INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

#define container_of(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define count_of(array) (sizeof(array) / sizeof((array)[0]))

#define load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)

static inline uint32_t pad8(size_t size)
{
	return (uint32_t)(size + 7) & ~7U;
}

static inline uint64_t time_after(uint64_t now_ns, uint64_t delay_ns)
{
	return delay_ns > NEVER - now_ns ? NEVER : now_ns + delay_ns;
}

/* Zeroed memory that shares no cache line with anything else. */
static inline void *allocate_lines(size_t size)
{
	void *memory = aligned_alloc(CACHE_LINE, roundup(size, CACHE_LINE));

	return memory ? memset(memory, 0, size) : NULL;
}

/* malloc() for a core's buffers, with a gap behind so that no two of them share a cache line.
 * aligned_alloc() is slower, and fragments the heap when blocks come and go. */
static inline void *allocate_apart(size_t size)
{
	return malloc(size + CACHE_LINE - alignof(max_align_t));
}

/* Zeroed memory for a table that is sized for its limit. Only the pages that get used cost
 * anything, which calloc() does not promise. */
static inline void *allocate_pages(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return pages == MAP_FAILED ? NULL : pages;
}

static inline void free_pages(void *pages, size_t size)
{
	if (pages)
		munmap(pages, size);
}

/* A sender has often just stored a field of its message. A load wider than that store must wait for
 * it to reach the cache, behind every store to the ring before it (local-tell). The empty statement
 * keeps the compiler from joining words into such loads. */
HOT_INLINE void copy_word(uint8_t *to, const uint8_t *from)
{
	uint64_t word;

	memcpy(&word, from, sizeof(word));
	__asm__("" : "+r"(word));
	memcpy(to, &word, sizeof(word));
}

#define SMALL_BYTES_MAX 64

/* The sizes that most messages have, and that copy_bytes() makes no call for. */
HOT_INLINE bool size_is_small(size_t size)
{
	return likely(size - 8 <= SMALL_BYTES_MAX - 8);
}

/* As memcpy() (local-tell, dpdk-rate). `from` may be NULL when `size` is 0. */
HOT_INLINE void copy_bytes(void *to, const void *from, size_t size)
{
	uint8_t *out = to;
	const uint8_t *in = from;

	if (!size_is_small(size)) {
		if (size > 0)
			memcpy(out, in, size);
		return;
	}
	copy_word(out, in);
	if (size > 32) {
		memcpy(out + 8, in + 8, 24);
		memcpy(out + size - 32, in + size - 32, 32);
		return;
	}
	if (likely(size > 16)) {
		copy_word(out + 8, in + 8);
		copy_word(out + size - 16, in + size - 16);
	}
	copy_word(out + size - 8, in + size - 8);
}

/* The sum may lie outside the object, since a prefetch never faults. */
HOT_INLINE void prefetch_for_write(const void *base, uintptr_t offset)
{
	const char *address = (const char *)base + offset;

#ifdef __x86_64__
	/* Without -mprfchw the builtin prefetches for reading. Old CPUs take this as a no-op. */
	__asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
	__builtin_prefetch(address, 1);
#endif
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}
