/* Bursts of mbufs out: the headers for each destination, and what the device has not yet taken. */
#include <net/ethernet.h>

#include <rte_ethdev.h>

#include "queue.h"

/* A device that takes nothing for this long has lost its link, and the backlog is dropped. */
#define STALL_NS 2000000000ULL
/* A turn that sends more than it could have received in one burst is streaming. Nobody waits for
 * its next few frames, and short bursts keep the receiver on the sender's heels (dpdk-bulk). */
#define STREAMING_TURN_BYTES (48U << 10)
#define STREAMING_BURST_BYTES (44U << 10)

void dpdk_queue_drop_outgoing(struct dpdk_queue *queue)
{
	queue_count_drops(&queue->head, DROP_UNSENT, queue->outgoing_count);
	rte_pktmbuf_free_bulk(queue->outgoing, queue->outgoing_count);
	queue->outgoing_count = 0;
	queue->stall_ends_ns = 0;
}

static void keep_unsent(struct dpdk_queue *queue, uint32_t sent, bool has_peer)
{
	memmove(queue->outgoing, queue->outgoing + sent,
		queue->outgoing_count * sizeof(struct rte_mbuf *));
	/* There is no time to go by until receive() has been called. */
	if (!sent && !queue->stall_ends_ns && queue->now_ns)
		queue->stall_ends_ns = queue->now_ns + STALL_NS;
	bool has_stalled = queue->stall_ends_ns && queue->now_ns >= queue->stall_ends_ns;

	if (has_stalled)
		queue->device->port.lanes[queue->lane].has_stalled = true;
	if (has_stalled || !has_peer)
		dpdk_queue_drop_outgoing(queue);
}

static void transmit(struct dpdk_queue *queue)
{
	struct gate *gate = queue->gate;
	bool has_peer = gate_enter(gate) != 0;
	uint32_t sent = has_peer ? rte_eth_tx_burst(queue->port_id, queue->lane, queue->outgoing,
						    (uint16_t)queue->outgoing_count)
				 : 0;

	gate_leave(gate);
	queue->unsent_bytes = 0;
	queue->outgoing_count -= sent;
	if (sent)
		queue->stall_ends_ns = 0;
	if (queue->outgoing_count)
		keep_unsent(queue, sent, has_peer);
}

static void enqueue(struct dpdk_queue *queue, struct rte_mbuf *mbuf)
{
	if (queue->outgoing_count == OUTGOING_MAX)
		dpdk_queue_drop(queue, mbuf, DROP_UNSENT);
	else
		queue->outgoing[queue->outgoing_count++] = mbuf;
}

/* Moves the addresses into the headroom. */
static void tag(struct rte_mbuf *mbuf, uint32_t vlan)
{
	const uint16_t words[] = { htons(ETHERTYPE_VLAN), htons((uint16_t)vlan) };
	const size_t addresses = offsetof(struct ethernet_header, type);

	mbuf->data_off = (uint16_t)(mbuf->data_off - VLAN_TAG_SIZE);
	mbuf_set_size(mbuf, mbuf->pkt_len + VLAN_TAG_SIZE);
	mbuf->l2_len = sizeof(struct ethernet_header) + VLAN_TAG_SIZE;
	memmove(frame_of(mbuf), frame_of(mbuf) + VLAN_TAG_SIZE, addresses);
	memcpy(frame_of(mbuf) + addresses, words, sizeof(words));
}

void dpdk_queue_add(struct dpdk_queue *queue, struct rte_mbuf *mbuf)
{
	if (queue->host.vlan)
		tag(mbuf, queue->host.vlan);
	enqueue(queue, mbuf);
}

bool dpdk_queue_add_frame(struct dpdk_queue *queue, const void *bytes, uint32_t size, uint32_t vlan)
{
	struct rte_mbuf *mbuf =
		queue->outgoing_count < BACKLOG_MAX ? rte_pktmbuf_alloc(queue->pool) : NULL;

	if (!mbuf)
		return false;
	memcpy(frame_of(mbuf), bytes, size);
	mbuf_set_size(mbuf, frame_pad(frame_of(mbuf), size));
	if (vlan)
		tag(mbuf, vlan);
	enqueue(queue, mbuf);
	return true;
}

uint8_t *dpdk_queue_reserve(struct queue *head)
{
	struct dpdk_queue *queue = queue_of(head);

	if (unlikely(queue->outgoing_count >= BACKLOG_MAX))
		return NULL;
	if (unlikely(!queue->spare_count)) {
		if (rte_pktmbuf_alloc_bulk(queue->pool, queue->spare, SEND_BURST) != 0)
			return NULL;
		queue->spare_count = SEND_BURST;
	}
	return frame_of(queue->spare[queue->spare_count - 1]) + sizeof(struct udp_frame);
}

/* Fills in `route` and returns true, or else holds or drops the frame. */
static __rte_noinline bool find_route(struct dpdk_queue *queue, struct route *route,
				      const struct address *to, struct rte_mbuf *mbuf,
				      uint32_t size)
{
	uint32_t hop = host_next_hop(&queue->host, address_ipv4(to));
	const struct mac *mac =
		hop ? neighbours_find(&queue->neighbours, hop, queue->now_ns) : NULL;
	struct frame_template unresolved;

	/* A request may have gone out. */
	queue->chores_due_ns = RTE_MIN(queue->chores_due_ns, queue->neighbours.due_ns);
	if (mac) {
		frame_template_init(&route->template, &queue->host, mac, to);
		return true;
	}
	frame_template_init(&unresolved, &queue->host, &(struct mac){ 0 }, to);
	mbuf_set_size(mbuf, frame_build_udp(frame_of(mbuf), &unresolved, size));
	if (!neighbours_hold(&queue->neighbours, hop, mbuf))
		dpdk_queue_drop(queue, mbuf, DROP_UNSENT);
	return false;
}

static __rte_noinline void build_with_features(const struct dpdk_queue *queue,
					       struct rte_mbuf *mbuf,
					       const struct frame_template *template, uint32_t size)
{
	if (queue->device->port.features.sums_sent) {
		mbuf_set_size(mbuf, frame_build_udp_unsummed(frame_of(mbuf), template, size));
		mbuf->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_UDP_CKSUM;
		mbuf->l2_len = sizeof(struct ethernet_header);
		mbuf->l3_len = sizeof(struct ipv4_header);
		/* ethdev does not ask for this one, but net_tap 22.11 sends a wrong sum without it.
		 */
		mbuf->l4_len = sizeof(struct udp_header);
	} else {
		mbuf_set_size(mbuf, frame_build_udp(frame_of(mbuf), template, size));
	}
	if (queue->host.vlan)
		tag(mbuf, queue->host.vlan);
}

void dpdk_queue_commit(struct queue *head, const struct address *to, uint32_t size)
{
	struct dpdk_queue *queue = queue_of(head);
	struct rte_mbuf *mbuf = queue->spare[--queue->spare_count];
	uint64_t key = 1ULL << 48 | (uint64_t)to->port << 32 | address_ipv4(to);
	struct route *route = &queue->routes[key * 0x9e3779b97f4a7c15ULL >> (64 - ROUTE_BITS)];

	if (unlikely(route->key != key || route->epoch != queue->neighbours.epoch)) {
		if (!find_route(queue, route, to, mbuf, size))
			return;
		route->key = key;
		route->epoch = queue->neighbours.epoch;
	}
	if (likely(queue->is_plain))
		mbuf_set_size(mbuf, frame_build_udp(frame_of(mbuf), &route->template, size));
	else
		build_with_features(queue, mbuf, &route->template, size);
	enqueue(queue, mbuf);
	queue->unsent_bytes += size;
	queue->turn_bytes += size;
	if (queue->unsent_bytes >= queue->burst_bytes || queue->outgoing_count % SEND_BURST == 0)
		transmit(queue);
}

bool dpdk_queue_flush(struct queue *head)
{
	struct dpdk_queue *queue = queue_of(head);

	queue->burst_bytes = queue->turn_bytes > STREAMING_TURN_BYTES
				     ? STREAMING_BURST_BYTES
				     : queue->device->port.burst_bytes;
	queue->turn_bytes = 0;
	if (queue->outgoing_count)
		transmit(queue);
	return queue->outgoing_count != 0;
}
