/* What the files of a capture share. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "capture.h"
#include "file.h"
#include "ring/spsc.h"

/* One for each value of the byte that names a core. */
#define TAPS_MAX 256

/* A datagram in a ring. The mark has its size, and as its tag the `enum passage`. */
struct capture_record {
	uint64_t mark;
	uint64_t time_ns;
	struct address peer;
	alignas(8) uint8_t bytes[];
};

/* One queue's ring. It outlives the queue, which a lent core closes and opens again. */
struct capture_tap {
	struct spsc spsc;
	struct capture *capture;
	const uint8_t *reserved; /* what the driver's reserve() last gave */
	_Atomic uint64_t missed; /* only the queue's thread writes it */
};

struct capture {
	struct driver driver; /* the device's own, but for the calls that tap.c intercepts */
	const struct driver *inner;
	struct address bound;
	struct arena *arena;
	struct capture_tap *_Atomic taps[TAPS_MAX];
	atomic_bool is_over; /* the file takes no more, so cores need not copy */
	bool has_shm;
	void *context;
	void (*on_log)(void *context, enum rpost_log_level level, const char *line);

	pthread_t thread;
	atomic_bool has_thread;
	sem_t must_stop;

	/* The thread's, while there is one. */
	alignas(CACHE_LINE) struct capture_file file;
	uint64_t taken; /* from the rings */
	struct node_card *card;
};
