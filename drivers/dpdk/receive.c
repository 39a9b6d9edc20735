/* Bursts of mbufs in: from the queue's own lane and, for queue 0, from the lanes that no queue
 * has. */
#include <rte_ethdev.h>

#include "queue.h"

/* How often free lanes are looked at while nothing comes on them, and for how long after a frame
 * they are looked at on every turn. */
#define SWEEP_NS 50000ULL
#define EAGER_NS 1000000000ULL

/* A device may attach a buffer of its own, as mlx5 does with mprq_en, and another pool's mbuf may
 * be smaller. Neither is sure to hold a datagram. */
static inline bool is_reusable(const struct dpdk_queue *queue, const struct rte_mbuf *mbuf)
{
	return RTE_MBUF_DIRECT(mbuf) && mbuf->pool == queue->pool;
}

/* What was received is still in the cache, so it becomes the space for what is sent next. */
static inline void take_back_lent(struct dpdk_queue *queue)
{
	uint32_t count = queue->lent_count;

	/* They go beneath the last spare, which may be reserved. */
	for (; count && queue->spare_count && queue->spare_count < SPARE_MAX &&
	       is_reusable(queue, queue->lent[count - 1]);
	     count--) {
		struct rte_mbuf **top = &queue->spare[queue->spare_count++];

		rte_pktmbuf_reset(queue->lent[count - 1]);
		top[0] = top[-1];
		top[-1] = queue->lent[count - 1];
	}
	if (count)
		rte_pktmbuf_free_bulk(queue->lent, count);
	queue->lent_count = 0;
}

static inline bool is_plain_datagram(const struct dpdk_queue *queue, const struct rte_mbuf *mbuf,
				     struct datagram *datagram)
{
	return mbuf->nb_segs == 1 &&
	       !((mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) | queue->host.vlan) &&
	       frame_parse_vouched(frame_of(mbuf), mbuf->data_len, &queue->host, datagram,
				   mbuf_is_vouched(mbuf)) == FRAME_DATAGRAM;
}

/* Leaves in `lent` only the frames that hold datagrams. */
static __rte_always_inline uint32_t sort_frames(struct dpdk_queue *queue, uint32_t count,
						struct datagram datagrams[])
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = queue->lent[i];

		if (likely(is_plain_datagram(queue, mbuf, &datagrams[kept])) ||
		    strays_sort(queue, mbuf, &datagrams[kept]))
			queue->lent[kept++] = mbuf;
	}
	queue->lent_count = kept;
	/* The caller does not know of the driver's own frames, and may never flush them. */
	if (unlikely(queue->outgoing_count) && (kept != count || count == 0))
		(void)dpdk_queue_flush(&queue->head);
	return kept;
}

/* Fills `lent`. `counted` is the lane's own gate. */
static __rte_always_inline uint32_t poll_lane(struct dpdk_queue *queue, uint16_t lane,
					      struct gate *counted, uint16_t most)
{
	uint32_t count = gate_enter(queue->gate)
				 ? rte_eth_rx_burst(queue->port_id, lane, queue->lent, most)
				 : 0;

	gate_leave(queue->gate);
	if (!count)
		gate_count_empty_poll(counted);
	return count;
}

/* Polls the free lanes in turn, until one has frames. */
static uint32_t sweep(struct dpdk_queue *queue, uint16_t most)
{
	struct port *port = &queue->device->port;
	uint32_t count = 0;

	for (uint32_t i = 0; !count && i < port->lane_count; i++) {
		uint16_t index = queue->swept_lane =
			(uint16_t)((queue->swept_lane + 1) % port->lane_count);
		struct lane *lane = &port->lanes[index];

		if (lane->state == LANE_FREE && lane_acquire(lane, LANE_BORROWED)) {
			count = poll_lane(queue, index, &port->gates[index], most);
			lane_release(lane);
		}
	}
	if (count)
		queue->eager_ends_ns = queue->now_ns + EAGER_NS;
	queue->sweep_due_ns = queue->now_ns < queue->eager_ends_ns ? 0 : queue->now_ns + SWEEP_NS;
	return count;
}

static __rte_noinline uint32_t receive_with_chores(struct dpdk_queue *queue,
						   struct datagram datagrams[], uint16_t most)
{
	bool sweeps = queue->now_ns >= queue->sweep_due_ns && !queue->has_just_swept;
	uint32_t count = sweeps ? sweep(queue, most) : 0;

	queue->has_just_swept = count > 0;
	if (!count)
		count = poll_lane(queue, queue->lane, queue->gate, most);
	count = sort_frames(queue, count, datagrams);
	/* After the frames, so that an answer that waited out a long pause still counts. */
	chores_do(queue);
	return count;
}

uint32_t dpdk_queue_receive(struct queue *head, struct datagram datagrams[], uint32_t room,
			    uint64_t now_ns)
{
	struct dpdk_queue *queue = queue_of(head);
	uint16_t most = (uint16_t)(room < RECEIVE_BURST ? room : RECEIVE_BURST);

	if (queue->lent_count)
		take_back_lent(queue);
	queue->now_ns = now_ns;
	if (unlikely(now_ns >= queue->chores_due_ns || gate_is_rung(queue->gate)))
		return receive_with_chores(queue, datagrams, most);
	return sort_frames(queue, poll_lane(queue, queue->lane, queue->gate, most), datagrams);
}
