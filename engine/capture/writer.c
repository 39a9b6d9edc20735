/* A capture's thread. It merges the cores' rings by time into the file, and logs what is missed.
 * Cores never wake it, which would take a system call; it naps, and for less while traffic flows.
 */
#include <inttypes.h>
#include <sys/prctl.h>

#include "error.h"
#include "node.h"
#include "state.h"

#define NAP_MIN_NS MILLISECOND
#define NAP_MAX_NS (20 * MILLISECOND)
#define WARNING_GAP_NS (10 * SECOND)

#define say(capture, level, ...)                                                  \
	do {                                                                      \
		struct rpost_error line_;                                         \
		error_write(&line_, __VA_ARGS__);                                 \
		if ((capture)->on_log)                                            \
			(capture)->on_log((capture)->context, level, line_.text); \
	} while (0)

struct rings {
	uint32_t count;
	struct ring *at[TAPS_MAX];
};

static void list_rings(const struct capture *capture, struct rings *rings)
{
	rings->count = 0;
	for (uint32_t i = 0; i < TAPS_MAX; i++)
		if (capture->taps[i])
			rings->at[rings->count++] = &capture->taps[i]->spsc.ring;
}

/* The ring whose first record is the oldest, or NULL if all are empty. */
static struct ring *oldest(const struct rings *rings, const struct capture_record **record)
{
	struct ring *found = NULL;

	for (uint32_t i = 0; i < rings->count; i++) {
		const uint64_t *words;

		if (!ring_peek(rings->at[i], &words))
			continue;
		const struct capture_record *first = (const void *)words;

		if (!found || first->time_ns < (*record)->time_ns) {
			found = rings->at[i];
			*record = first;
		}
	}
	return found;
}

static void end_early(struct capture *capture, int status)
{
	const struct capture_file *file = &capture->file;

	capture->is_over = true;
	if (status == CAPTURE_AT_LIMIT)
		say(capture, RPOST_LOG_WARNING,
		    "the capture has ended, since %.600s has reached capture_max, %" PRIu64
		    " bytes; raise that to record more",
		    file->path, file->size_max);
	else
		say(capture, RPOST_LOG_ERROR,
		    "the capture has ended, since %.600s cannot be written (%s); it keeps its "
		    "first "
		    "%" PRIu64 " packets. %s",
		    file->path, strerrordesc_np(-status), file->whole.packets,
		    status == -EFBIG ? "Raise ulimit -f, or capture to another disk"
				     : "Make room, or capture to another disk");
}

static int add(struct capture *capture, const struct capture_record *record)
{
	const struct sighting sighting = { .passage = (enum passage)mark_tag(record->mark),
					   .local = &capture->bound,
					   .peer = &record->peer,
					   .bytes = record->bytes,
					   .size = mark_size(record->mark) };

	return capture_file_add(&capture->file, &sighting, record->time_ns);
}

/* Datagrams that wait in a ring are in neither count. */
static void publish_counts(const struct capture *capture)
{
	uint64_t missed = capture->taken - capture->file.whole.packets;

	for (uint32_t i = 0; i < TAPS_MAX; i++)
		if (capture->taps[i])
			missed += capture->taps[i]->missed;
	capture->card->packets_captured = capture->file.whole.packets;
	capture->card->packets_uncaptured = missed;
}

/* Moves up to one batch from the rings to the file. Returns how many it took. */
static uint64_t write_batch(struct capture *capture)
{
	const struct capture_record *record = NULL;
	struct capture_file *file = &capture->file;
	struct rings rings;
	uint64_t taken = 0;
	int status = 0;

	list_rings(capture, &rings);
	for (struct ring *ring;
	     status == 0 && capture_file_has_room(file) && (ring = oldest(&rings, &record));
	     taken++) {
		if (!capture->is_over)
			status = add(capture, record);
		ring_consume(ring, record->mark);
	}
	int flushed = capture_file_flush(file);

	capture->taken += taken;
	publish_counts(capture);
	if (flushed < 0 || status != 0)
		end_early(capture, flushed < 0 ? flushed : status);
	return taken;
}

/* Returns the total that the log now knows of. */
static uint64_t warn_of_misses(struct capture *capture, uint64_t known)
{
	uint64_t missed = capture->card->packets_uncaptured;

	if (missed > known && !capture->is_over)
		say(capture, RPOST_LOG_WARNING,
		    "%" PRIu64 " packets are missing from %.600s, since they came faster than it "
		    "was written; capture to a faster disk, or leave a CPU free",
		    missed, capture->file.path);
	return missed;
}

/* False once the capture must stop. */
static bool nap(struct capture *capture, uint64_t nap_ns)
{
	struct timespec end = timespec_from(monotonic_now() + nap_ns);

	return sem_clockwait(&capture->must_stop, CLOCK_MONOTONIC, &end) < 0;
}

static void *run(void *argument)
{
	struct capture *capture = argument;
	uint64_t nap_ns = NAP_MIN_NS;
	uint64_t warning_ns = 0;
	uint64_t known = 0;

	prctl(PR_SET_NAME, "ringpost/pcap");
	for (;;) {
		uint64_t size_before = capture->file.whole.bytes;
		uint64_t taken = write_batch(capture);
		bool is_behind = capture->file.whole.bytes - size_before >= CAPTURE_BATCH_BYTES / 2;

		if (monotonic_now() >= warning_ns) {
			uint64_t missed = warn_of_misses(capture, known);

			warning_ns = missed > known ? monotonic_now() + WARNING_GAP_NS : 0;
			known = missed;
		}
		nap_ns = taken > 0 ? NAP_MIN_NS : MIN(2 * nap_ns, NAP_MAX_NS);
		if (!is_behind && !nap(capture, nap_ns))
			return NULL;
	}
}

int capture_start(struct capture *capture, const cpu_set_t *cpus, struct node_card *card,
		  struct rpost_error *error)
{
	if (!capture)
		return 0;
	capture->card = card;
	sem_init(&capture->must_stop, 0, 0);
	int status = thread_create(&capture->thread, cpus, run, capture, error);

	if (status < 0) {
		sem_destroy(&capture->must_stop);
		return status;
	}
	capture->has_thread = true;
	say(capture, RPOST_LOG_INFO, "capturing packets to %.600s", capture->file.path);
	if (capture->has_shm)
		say(capture, RPOST_LOG_WARNING,
		    "shared memory carries no packets, so traffic with nodes of this host will not "
		    "be in %.600s; set shm to off to capture it",
		    capture->file.path);
	return 0;
}

void capture_move(struct capture *capture, const cpu_set_t *cpus)
{
	if (capture && capture->has_thread)
		pthread_setaffinity_np(capture->thread, sizeof(*cpus), cpus);
}

void capture_stop(struct capture *capture)
{
	if (!capture || !capture->has_thread)
		return;
	sem_post(&capture->must_stop);
	pthread_join(capture->thread, NULL);
	sem_destroy(&capture->must_stop);
	while (write_batch(capture) > 0)
		continue;
	uint64_t missed = capture->card->packets_uncaptured;

	say(capture, missed > 0 ? RPOST_LOG_WARNING : RPOST_LOG_INFO,
	    "captured %" PRIu64 " packets and missed %" PRIu64 ", in %.600s",
	    capture->file.whole.packets, missed, capture->file.path);
}
