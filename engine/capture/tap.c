/* The driver that a tapped device has. Each call passes on to the real one, on the same thread,
 * and is held to the same contract: a queue's calls never block, lock or allocate. */
#include <time.h>

#include "error.h"
#include "state.h"

/* About 60 ms of a gigabit, which is three of the writer's longest naps. */
#define TAP_RING_BYTES (8U << 20)

static_assert(sizeof(struct capture_record) + DATAGRAM_MAX + 8 <= RECORD_BYTES_MAX,
	      "any datagram fits a record");

static uint64_t wall_clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static void note(struct capture_tap *tap, enum passage passage, const struct address *peer,
		 const uint8_t *bytes, uint32_t size, uint64_t time_ns)
{
	struct record space;

	if (load_relaxed(&tap->capture->is_over) || size > DATAGRAM_MAX ||
	    !spsc_claim(&tap->spsc, pad8(sizeof(struct capture_record) + size), &space)) {
		store_relaxed(&tap->missed, load_relaxed(&tap->missed) + 1);
		return;
	}
	struct capture_record *record = (void *)space.words;

	record->time_ns = time_ns;
	record->peer = *peer;
	memcpy(record->bytes, bytes, size);
	record_publish(space, mark_make(passage, size, 0));
}

static uint32_t receive(struct queue *queue, struct datagram datagrams[], uint32_t room,
			uint64_t now_ns)
{
	uint32_t count = queue->tap->capture->inner->receive(queue, datagrams, room, now_ns);
	uint64_t time_ns = count > 0 ? wall_clock_now() : 0;

	for (const struct datagram *at = datagrams; at < datagrams + count; at++)
		note(queue->tap, at->is_congested ? PASSAGE_IN_MARKED : PASSAGE_IN, &at->from,
		     at->bytes, at->size, time_ns);
	return count;
}

static uint8_t *reserve(struct queue *queue)
{
	uint8_t *space = queue->tap->capture->inner->reserve(queue);

	queue->tap->reserved = space;
	return space;
}

static void commit(struct queue *queue, const struct address *to, uint32_t size)
{
	note(queue->tap, PASSAGE_OUT, to, queue->tap->reserved, size, wall_clock_now());
	queue->tap->capture->inner->commit(queue, to, size);
}

static struct capture_tap *find_or_add_tap(struct capture *capture, uint32_t index)
{
	struct capture_tap *tap = capture->taps[index];

	if (tap)
		return tap;
	tap = allocate_lines(sizeof(*tap));
	if (!tap || spsc_open(&tap->spsc, capture->arena, TAP_RING_BYTES) < 0) {
		free(tap);
		return NULL;
	}
	tap->capture = capture;
	/* Sequentially consistent, as the writer's load is, so that it finds the ring open. */
	capture->taps[index] = tap;
	return tap;
}

static int open_queue(struct device *device, uint32_t index, struct queue **queue,
		      struct rpost_error *error)
{
	struct capture *capture = capture_of(device);
	int status = capture->inner->open_queue(device, index, queue, error);

	if (status < 0)
		return status;
	(*queue)->tap = find_or_add_tap(capture, index);
	if ((*queue)->tap)
		return 0;
	capture->inner->close_queue(*queue);
	return fail(error, -ENOMEM,
		    "there is no memory for a core's %u MiB of capture; use fewer cores, or leave "
		    "capture out",
		    TAP_RING_BYTES >> 20);
}

static void close_device(struct device *device)
{
	struct capture *capture = capture_of(device);

	if (!capture->has_thread)
		capture_file_remove(&capture->file);
	capture_file_close(&capture->file);
	arena_retire(capture->arena);
	for (uint32_t i = 0; i < TAPS_MAX; i++) {
		if (capture->taps[i])
			ring_close(&capture->taps[i]->spsc.ring);
		free(capture->taps[i]);
	}
	arena_close(capture->arena);
	device->driver = capture->inner;
	free(capture);
	device->driver->close(device);
}

static void intercept(struct capture *capture, struct device *device)
{
	capture->bound = device->bound;
	capture->inner = device->driver;
	capture->driver = *device->driver;
	capture->driver.open_queue = open_queue;
	capture->driver.receive = receive;
	capture->driver.reserve = reserve;
	capture->driver.commit = commit;
	capture->driver.close = close_device;
	device->driver = &capture->driver;
}

int capture_open(const struct rpost_node_options *options, bool has_shm, struct device *device,
		 struct rpost_error *error)
{
	struct capture *capture = allocate_lines(sizeof(*capture));
	struct arena *arena = capture ? arena_open() : NULL;
	int status = arena ? capture_file_open(&capture->file, options->capture,
					       options->capture_max, error)
			   : fail(error, -ENOMEM, "there is no memory for a capture");

	if (status < 0) {
		if (arena)
			arena_close(arena);
		free(capture);
		return status;
	}
	capture->arena = arena;
	capture->has_shm = has_shm;
	capture->context = options->context;
	capture->on_log = options->on_log;
	intercept(capture, device);
	return 0;
}

struct capture *capture_of(const struct device *device)
{
	return device->driver->close == close_device
		       ? container_of(device->driver, struct capture, driver)
		       : NULL;
}
