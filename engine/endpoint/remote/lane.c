#include "lane.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "route.h"
#include "tunnel.h"

#define CHUNKS_PER_TURN 32
#define BYTES_PER_TURN (32 * KIB)
/* So much is sent at once, without waiting for the end of the turn. */
#define EAGER_BYTES 2048U
/* Empty polls after which a lane is quiet. */
#define BUSY_POLLS 4096

/* A full ring is tried every turn for this long, and then ever more seldom. */
#define FULL_SPIN_NS (200 * MICROSECOND)
#define FULL_RETRY_MAX_NS (5 * MILLISECOND)

static_assert(SHM_CHUNK_MAX <= DATAGRAM_MAX, "a chunk is copied to where a datagram would be");

struct lane {
	struct list link;
	struct shm_reader reader;
	uint32_t empty_polls;
	int wake_fd; /* the remote core's, or -1 until its offer comes */
	struct route *route;
	struct shm_writer writer;
	uint64_t fenced_tail;
	uint64_t full_since_ns; /* 0 while it has room */
	bool owes_answer;	/* to a ping */
};

void offer_free(struct offer *offer)
{
	close(offer->ring_fd);
	if (offer->owns_wake_fd)
		close(offer->wake_fd);
	peer_release(offer->peer);
	free(offer);
}

void lanes_open(struct lanes *lanes)
{
	list_init(&lanes->busy);
	list_init(&lanes->quiet);
}

int lane_open(struct route *route)
{
	struct shard *shard = route->shard;
	struct lane *lane = allocate_lines(sizeof(*lane));
	struct offer *offer = malloc(sizeof(*offer));
	int fd = lane && offer ? shm_writer_open(&lane->writer) : -ENOMEM;

	if (fd < 0) {
		free(offer);
		free(lane);
		door_report(route->peer, fd);
		return fd;
	}
	list_init(&lane->link);
	lane->wake_fd = -1;
	lane->route = route;
	route->lane = lane;
	route->link.payload_max = EAGER_BYTES;
	*offer = (struct offer){ .task.run = tunnel_send_offer,
				 .peer = peer_retain(route->peer),
				 .ring_fd = fd,
				 .wake_fd = shard->core.wake_fd,
				 .local_core = (uint8_t)shard->index,
				 .remote_core = route->remote_core };
	core_post(&shard->dispatcher->shards[0]->core, &offer->task);
	return 0;
}

void lane_close(struct lane *lane)
{
	if (!lane)
		return;
	if (lane->reader.memory) {
		lane->route->shard->network.lanes.count--;
		close(lane->wake_fd);
	}
	list_remove(&lane->link);
	shm_memory_close(lane->reader.memory);
	shm_memory_close(lane->writer.memory);
	free(lane);
}

static void give_up(struct route *route)
{
	count(&route->shard->card->counters.packets_malformed);
	route_break(route, CAUSE_PROTOCOL);
}

static void attach(struct route *route, struct offer *offer)
{
	struct lanes *lanes = &route->shard->network.lanes;
	struct lane *lane = route->lane;
	int status = lane->reader.memory || !shm_is_waker(offer->wake_fd)
			     ? -EPROTO
			     : shm_reader_open(&lane->reader, offer->ring_fd);

	/* A peer's bad offer is no reason to send other peers to the network. */
	if (status == -EPROTO)
		give_up(route);
	else if (status < 0)
		door_report(route->peer, status);
	if (status < 0)
		return;
	lane->wake_fd = offer->wake_fd;
	offer->owns_wake_fd = false;
	list_append(&lanes->busy, &lane->link);
	lanes->count++;
	/* It may have dozed on our ring while we had no way to wake it. */
	(void)eventfd_write(lane->wake_fd, 1);
}

enum task_state lane_take_offer(struct task *task)
{
	struct offer *offer = container_of(task, struct offer, task);
	struct route *route = route_to(shard_current(), offer->peer, offer->remote_core);

	if (route)
		attach(route, offer);
	else if (!offer->peer->end_status && !shard_current()->network.is_closed)
		peer_break(offer->peer, CAUSE_MEMORY);
	offer_free(offer);
	return TASK_DONE;
}

bool lane_send(struct route *route, uint32_t least)
{
	struct lane *lane = route->lane;
	struct stream *stream = &route->link.stream;
	uint64_t tail = lane->writer.tail;
	uint32_t first = stream->sent;

	while (stream_unsent(stream) >= least || route->link.ping_now || lane->owes_answer) {
		uint32_t size = stream_unsent(stream);
		uint8_t *space;
		int status = shm_reserve(&lane->writer, &size, &space);

		if (unlikely(status < 0)) {
			if (status == -EBADMSG && !route->is_broken)
				give_up(route);
			break;
		}
		if (likely(size > 0))
			stream_read(stream, stream->sent, space, size);
		shm_publish(&lane->writer, size, route->link.ping_now ? SHM_PING : 0);
		stream->acked = stream->sent += size;
		route->link.ping_now = lane->owes_answer = false;
	}
	/* In mid-turn the fence can wait, unless the reader is already seen to sleep. */
	if (lane->writer.tail != lane->fenced_tail &&
	    (least == 1 || shm_reader_seems_asleep(&lane->writer))) {
		lane->fenced_tail = lane->writer.tail;
		if (unlikely(shm_reader_needs_waking(&lane->writer)) && lane->wake_fd >= 0)
			(void)eventfd_write(lane->wake_fd, 1);
	}
	if (lane->writer.tail == tail)
		return false;
	if (least >= EAGER_BYTES)
		shm_prefetch(&lane->writer, least);
	lane->full_since_ns = 0;
	count_by(&route->shard->card->counters.shm_bytes_sent, stream->sent - first);
	count_by(&route->card->bytes_sent, stream->sent - first);
	return true;
}

/* The reader gives no notice of room, which would cost it a fence for each batch. */
uint64_t lane_retry_ns(struct route *route)
{
	struct lane *lane = route->lane;
	uint64_t now_ns = route->shard->core.now_ns;

	if (likely(route_unsent(route) == 0))
		return NEVER;
	if (!lane->full_since_ns)
		lane->full_since_ns = now_ns;
	uint64_t full_ns = now_ns - lane->full_since_ns;

	return now_ns + (full_ns < FULL_SPIN_NS ? 0 : MIN(full_ns / 4, FULL_RETRY_MAX_NS));
}

uint32_t lane_acked(const struct route *route)
{
	return route->link.stream.sent - (uint32_t)shm_bytes_waiting(&route->lane->writer);
}

/* False if there is nothing, or nothing that may be delivered. */
OUT_OF_LINE static bool take_chunks(struct lane *lane, uint64_t mark)
{
	struct route *route = lane->route;
	uint8_t *copy = route->shard->network.incoming;
	uint64_t first = lane->reader.bytes_taken;
	/* A chunk after a silence is most likely an ask or a reply that another follows at once.
	 * That waits neither for its line, nor for a look at the next mark, nor for the end of the
	 * turn (shm-ask). */
	const bool is_lone = lane->empty_polls > 0;
	uint32_t chunks = is_lone ? 1 : CHUNKS_PER_TURN;

	if (unlikely(route_has_ended(route)))
		return false;
	if (is_lone)
		shm_expect_chunk(&lane->writer);
	do {
		int size = shm_take(&lane->reader, mark, copy);

		if (unlikely(size < 0 ||
			     !route_take_chunk(route, (struct chunk){ copy, (uint32_t)size }))) {
			give_up(route);
			return true;
		}
		shm_release(&lane->reader);
		if (unlikely(mark & SHM_PING)) {
			lane->owes_answer = true;
			route_mark_dirty(route);
		}
	} while (--chunks > 0 && lane->reader.bytes_taken - first < BYTES_PER_TURN &&
		 !route_has_ended(route) && (mark = shm_peek(&lane->reader)));
	if (is_lone && route_unsent(route) > 0 && !route->is_broken)
		lane_send(route, sizeof(uint64_t));
	lane->empty_polls = 0;
	route->link.reorder.received += (uint32_t)(lane->reader.bytes_taken - first);
	route_hear(route);
	count_by(&route->shard->card->counters.shm_bytes_received,
		 lane->reader.bytes_taken - first);
	count_by(&route->card->bytes_received, lane->reader.bytes_taken - first);
	return true;
}

static bool poll_lane(struct lane *lane)
{
	uint64_t mark = shm_peek(&lane->reader);

	return mark && take_chunks(lane, mark);
}

static void move_to(struct list *list, struct lane *lane)
{
	list_remove(&lane->link);
	list_append(list, &lane->link);
}

bool lanes_receive(struct shard *shard)
{
	struct lanes *lanes = &shard->network.lanes;
	bool has_work = false;

	list_for_each(at, &lanes->busy) {
		struct lane *lane = container_of(at, struct lane, link);

		if (poll_lane(lane))
			has_work = true;
		else if (unlikely(++lane->empty_polls >= BUSY_POLLS))
			move_to(&lanes->quiet, lane);
	}
	/* A core that was woken does not know by which. */
	for (uint32_t left = shard->core.drowsy ? lanes->count : 1;
	     left > 0 && !list_is_empty(&lanes->quiet); left--) {
		struct lane *lane = list_first(&lanes->quiet, struct lane, link);
		bool had_work = poll_lane(lane);

		if (had_work || lane->link.next != &lanes->quiet)
			move_to(had_work ? &lanes->busy : &lanes->quiet, lane);
		has_work |= had_work;
	}
	return has_work;
}

static bool doze_all(const struct list *list)
{
	list_for_each(at, list) {
		struct lane *lane = container_of(at, struct lane, link);

		if (!shm_reader_doze(&lane->reader) && !route_has_ended(lane->route))
			return false;
	}
	return true;
}

bool lanes_doze(struct lanes *lanes)
{
	return doze_all(&lanes->busy) && doze_all(&lanes->quiet);
}
