#include "network.h"

#include "endpoint/draft.h"
#include "inflow.h"
#include "link/keyed.h"
#include "sealing.h"

#define PACKETS_PER_TURN 64
/* The mark and an address. */
#define PACKET_HEAD 32U

static_assert(offsetof(struct link_header, to_core) == DATAGRAM_CORE_OFFSET, "drivers steer by it");
static_assert(offsetof(struct notice, to_core) == DATAGRAM_CORE_OFFSET, "drivers steer by it");
static_assert(PACKET_HEAD + DATAGRAM_MAX <= RECORD_BYTES_MAX, "any datagram fits a record");

enum errand {
	ERRAND_RECEIVE,
	ERRAND_RECEIVE_MARKED,
	ERRAND_SEND,
	ERRAND_TOUR,   /* a roll call or its answer, on its way through every core and back to 0 */
	ERRAND_DISOWN, /* for core 0: a link packet whose peering its core lacks */
};

void network_unwatch(struct shard *shard)
{
	struct source *source = &shard->network.source;

	if (source->fd >= 0)
		sources_remove(&shard->core.sources, source);
	source->fd = -1;
}

bool network_watch(struct shard *shard)
{
	struct network *network = &shard->network;

	if (!network->queue || !load_relaxed(&shard->dispatcher->online) || network->is_closed) {
		network_unwatch(shard);
		return true;
	}
	if (unlikely(network->source.fd < 0) && network->queue->fd >= 0) {
		network->source.fd = network->queue->fd;
		if (sources_add(&shard->core.sources, &network->source, SOURCE_LEVEL) < 0)
			network->source.fd = -1;
	}
	return network->source.fd >= 0;
}

/* A watched socket costs each sender a callback, so a core that is not sleeping only polls it. */
static void rouse(struct source *source)
{
	struct shard *shard = container_of(source, struct shard, network.source);

	shard->network.is_resting = false;
	shard->network.used_ns = shard->core.now_ns;
	if (shard->core.lookout.looks_awake > 1)
		network_unwatch(shard);
}

static size_t buckets_bytes(const struct network *network)
{
	return ((size_t)network->bucket_mask + 1) * sizeof(struct route *);
}

int network_open(struct shard *shard)
{
	struct network *network = &shard->network;
	uint32_t peers_max = shard->dispatcher->options.peers_max;

	list_init(&network->dirty);
	list_init(&network->routes);
	network->source = (struct source){ -1, rouse };
	lanes_open(&network->lanes);
	inflows_open(shard);
	/* Two or more for each peer, so that a packet's lookup is as short among many. */
	network->bucket_mask = UINT32_MAX >> __builtin_clz(2 * MAX(peers_max, CORES_MAX) - 1);
	network->buckets = (struct route **)arena_take(shard->arena, buckets_bytes(network));
	network->places = arena_take(shard->arena, peers_max);
	shard->heard = arena_take(shard->arena, peers_max);
	return network->buckets && network->places && shard->heard ? 0 : -ENOMEM;
}

void network_close(struct shard *shard)
{
	struct network *network = &shard->network;
	uint32_t peers_max = shard->dispatcher->options.peers_max;

	arena_give(shard->arena, (void *)network->buckets, buckets_bytes(network));
	arena_give(shard->arena, network->places, peers_max);
	arena_give(shard->arena, (void *)shard->heard, peers_max);
}

static void pass_on(struct shard *from, struct shard *to, enum errand errand,
		    const struct address *address, const uint8_t *bytes, uint32_t size)
{
	struct record record;
	enum claim_result claim = mpsc_claim(&to->packets.mpsc, SHARD_GENERATION,
					     PACKET_HEAD + pad8(size), CACHE_LINE, &record);

	if (claim >= CLAIM_FULL) {
		count(&from->card->counters.packets_core_full);
		return;
	}
	memcpy(record.words + 1, address, sizeof(*address));
	memcpy(record.words + PACKET_HEAD / 8, bytes, size);
	inbox_publish(&to->packets, &to->core, claim, record, mark_make(errand, size, 0));
}

/* The route for a link packet that has none yet, or NULL. */
OUT_OF_LINE static struct route *admit(struct shard *shard, const struct address *from,
				       const uint8_t *bytes, uint32_t size)
{
	const struct link_header *header = (const void *)bytes;
	bool has_key = peerings_have_key(&shard->dispatcher->peerings);
	struct peer *peer = NULL;

	if (shard->index != 0 || peers_confirm_packet(shard->dispatcher, from, bytes, size))
		peer = peer_by_id(shard->dispatcher, header->to_id);
	if (!peer) {
		count(&shard->card->counters.packets_unknown);
		if (shard->index != 0)
			pass_on(shard, shard->dispatcher->shards[0], ERRAND_DISOWN, from, bytes,
				has_key ? size : sizeof(*header));
		return NULL;
	}
	bool is_welcome =
		(!has_key || sealing_admits(shard, peer, bytes, size)) && !peer->is_on_shm;
	struct route *route = is_welcome ? route_to(shard, peer, header->from_core) : NULL;

	peer_release(peer);
	return route;
}

/* A core that has not caught up with its queue may hold the very packets that are missed. */
static void tour(struct shard *shard, const struct address *from, const uint8_t *bytes,
		 uint32_t size)
{
	struct dispatcher *dispatcher = shard->dispatcher;

	if (!shard->network.is_behind)
		pass_on(shard, dispatcher->shards[(shard->index + 1) % dispatcher->shard_count],
			ERRAND_TOUR, from, bytes,
			MIN(size, (uint32_t)sizeof(struct sealed_notice) + 1));
}

/* On core 0. A stranger's roll call must not wake every core. */
static bool is_for_every_core(const struct shard *shard, const uint8_t *bytes)
{
	const struct notice *notice = (const void *)bytes;

	return (notice->kind == PACKET_ROLL_CALL || notice->kind == PACKET_ALL_PRESENT) &&
	       peering_by_id(&shard->dispatcher->peerings, notice->to_id);
}

/* The datagram is 8-aligned, and for this core. */
static void take(struct shard *shard, const struct address *from, const uint8_t *bytes,
		 uint32_t size)
{
	const struct link_header *header = (const void *)bytes;

	if (unlikely(header->kind != PACKET_LINK)) {
		if (is_for_every_core(shard, bytes))
			tour(shard, from, bytes, size);
		else
			peers_receive(shard, from, bytes, size);
		return;
	}
	struct route *route = route_find(&shard->network, header->to_id, header->from_core);

	if (unlikely(!route) && !(route = admit(shard, from, bytes, size)))
		return;
	if (unlikely(route->seal))
		sealing_receive(route, bytes, size);
	else
		route_receive(route, bytes, size);
}

/* Comes before take(), so that the packet's own ack carries the echo. */
OUT_OF_LINE static void echo_mark(struct shard *shard, const uint8_t *bytes)
{
	const struct link_header *header = (const void *)bytes;
	struct route *route = route_find(&shard->network, header->to_id, header->from_core);

	if (!route || header->kind != PACKET_LINK)
		return;
	if (route->seal)
		route->is_marked = true;
	else
		link_echo_mark(&route->link);
}

static bool looks_right(const struct datagram *datagram)
{
	if (datagram->size < sizeof(struct link_header) || datagram->size > DATAGRAM_MAX)
		return false;
	if (likely(datagram->bytes[0] == PACKET_LINK))
		return datagram->size % 8 == 0;
	return datagram->bytes[0] > PACKET_LINK && datagram->bytes[0] < PACKET_KINDS_END &&
	       datagram->bytes[DATAGRAM_CORE_OFFSET] == 0;
}

static void sort(struct shard *shard, const struct datagram *datagram)
{
	struct dispatcher *dispatcher = shard->dispatcher;
	const uint8_t *bytes = datagram->bytes;

	count(&shard->card->counters.packets_received);
	if (unlikely(!looks_right(datagram))) {
		count(&shard->card->counters.packets_malformed);
		return;
	}
	uint32_t core = bytes[DATAGRAM_CORE_OFFSET];

	if (likely(core == shard->index)) {
		if ((uintptr_t)bytes % 8 != 0)
			bytes = memcpy(shard->network.incoming, bytes, datagram->size);
		if (unlikely(datagram->is_congested))
			echo_mark(shard, bytes);
		take(shard, &datagram->from, bytes, datagram->size);
	} else if (core < dispatcher->shard_count) {
		count(&shard->card->counters.packets_forwarded);
		pass_on(shard, dispatcher->shards[core],
			datagram->is_congested ? ERRAND_RECEIVE_MARKED : ERRAND_RECEIVE,
			&datagram->from, bytes, datagram->size);
	} else if (shard->index == 0) {
		/* Most likely meant for a larger node that had this address before. */
		count(&shard->card->counters.packets_unknown);
		peers_confirm_packet(dispatcher, &datagram->from, bytes, datagram->size);
	} else {
		count(&shard->card->counters.packets_unknown);
	}
}

void network_sort(struct shard *shard, uint32_t received)
{
	shard->network.used_ns = shard->core.now_ns;
	for (uint32_t i = 0; i < received; i++)
		sort(shard, &shard->network.burst[i]);
}

uint8_t *network_reserve(struct shard *shard)
{
	struct dispatcher *dispatcher = shard->dispatcher;

	if (likely(shard->network.queue))
		return dispatcher->device->driver->reserve(shard->network.queue);
	/* Core 0 has no queue only if it could not open one again after a loan. */
	return shard->index != 0 &&
			       mpsc_has_room(&dispatcher->shards[0]->packets.mpsc, RECORD_BYTES_MAX)
		       ? shard->network.outgoing
		       : NULL;
}

static void commit_to_device(struct shard *shard, const struct address *to, uint32_t size)
{
	shard->dispatcher->device->driver->commit(shard->network.queue, to, size);
	shard->network.needs_flush = true;
	count(&shard->card->counters.packets_sent);
}

void network_commit(struct shard *shard, const struct address *to, uint32_t size)
{
	if (likely(shard->network.queue))
		commit_to_device(shard, to, size);
	else
		pass_on(shard, shard->dispatcher->shards[0], ERRAND_SEND, to,
			shard->network.outgoing, size);
}

bool network_flush(struct shard *shard)
{
	struct network *network = &shard->network;
	struct list due;
	bool busy = false;

	if (unlikely(network->drafting))
		draft_abandon(shard);
	list_init(&due);
	list_splice(&due, &network->dirty);
	for (struct list *at; (at = list_pop(&due));)
		busy |= route_flush(container_of(at, struct route, dirty));
	if (!network->needs_flush)
		return busy;
	if (unlikely(network->is_resting))
		rouse(&network->source);
	network->needs_flush = shard->dispatcher->device->driver->flush(network->queue);
	return busy;
}

/* False if it must stay for the next turn. */
static bool run_errand(struct shard *shard, uint64_t mark, const uint64_t *words)
{
	const uint8_t *bytes = (const uint8_t *)words + PACKET_HEAD;
	const struct address *address = (const void *)(words + 1);
	uint8_t *space;

	switch (mark_tag(mark)) {
	case ERRAND_RECEIVE_MARKED:
		echo_mark(shard, bytes);
		__attribute__((fallthrough));
	case ERRAND_RECEIVE:
		take(shard, address, bytes, mark_size(mark));
		return true;
	case ERRAND_TOUR:
		if (shard->index == 0)
			peers_receive(shard, address, bytes, mark_size(mark));
		else
			tour(shard, address, bytes, mark_size(mark));
		return true;
	case ERRAND_DISOWN:
		peers_confirm_packet(shard->dispatcher, address, bytes, mark_size(mark));
		return true;
	default:
		space = network_reserve(shard);
		if (!space)
			return false;
		memcpy(space, bytes, mark_size(mark));
		commit_to_device(shard, address, mark_size(mark));
		return true;
	}
}

enum task_state packets_run(struct task *task)
{
	struct shard *shard = container_of(task, struct shard, packets.task);
	struct ring *ring = &shard->packets.mpsc.ring;
	uint32_t taken = 0;
	const uint64_t *words;

	for (uint64_t mark; taken < PACKETS_PER_TURN && (mark = ring_peek(ring, &words)); taken++) {
		if (!shard->network.is_closed && !run_errand(shard, mark, words))
			break;
		ring_consume(ring, mark);
	}
	return inbox_rest(&shard->packets, &shard->core, taken > 0);
}
