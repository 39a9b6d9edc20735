/* The data path: the queue calls of struct driver, on one lane of a started port. send.c and
 * receive.c have the usual path, and chores.c and strays.c the rest. All on the queue's thread.
 *
 * An mbuf that the queue has is in exactly one of `spare`, `lent`, `outgoing` and the frames that
 * `neighbours` holds. */
#pragma once

#include <rte_mbuf.h>

#include "device.h"
#include "neighbours.h"

#define SEND_BURST 32
#define SPARE_MAX (2 * SEND_BURST)
/* reserve() refuses at this backlog. Beyond it is room for answers, and for what ARP releases. */
#define BACKLOG_MAX 256
#define OUTGOING_MAX (BACKLOG_MAX + NEIGHBOUR_HELD_MAX + RECEIVE_BURST)
#define ROUTE_BITS 8

struct route {
	_Alignas(64) uint64_t key; /* the IP and port, and a bit that no empty entry has */
	uint32_t epoch;
	struct frame_template template;
};

struct dpdk_queue {
	struct queue head;
	struct gate *gate;
	uint16_t port_id, lane;
	bool is_plain; /* it sends with no offload and no tag */
	uint32_t spare_count, lent_count, outgoing_count;
	uint32_t unsent_bytes; /* committed since the last burst */
	uint32_t burst_bytes;
	uint32_t turn_bytes; /* committed since the last flush */
	uint64_t now_ns;
	uint64_t chores_due_ns;
	uint64_t stall_ends_ns; /* 0 unless the last burst sent nothing */
	struct host host;
	struct dpdk_device *device;
	struct rte_mempool *pool;
	struct rte_mbuf *spare[SPARE_MAX]; /* the last is the reserved one */
	struct rte_mbuf *lent[RECEIVE_BURST];
	struct rte_mbuf *outgoing[OUTGOING_MAX];
	struct route routes[1 << ROUTE_BITS];
	struct neighbours neighbours;
	uint32_t hearsay_cursor;

	/* Only queue 0 uses these. */
	uint32_t session; /* the gate's, when the host was last announced */
	bool has_post;
	bool has_just_swept; /* and found frames, so its own lane is next */
	uint16_t swept_lane;
	uint64_t sweep_due_ns;
	uint64_t eager_ends_ns;
};

static inline struct dpdk_queue *queue_of(struct queue *head)
{
	return (struct dpdk_queue *)(void *)head;
}

static inline uint8_t *frame_of(const struct rte_mbuf *mbuf)
{
	return rte_pktmbuf_mtod(mbuf, uint8_t *);
}

static inline void mbuf_set_size(struct rte_mbuf *mbuf, uint32_t size)
{
	mbuf->data_len = (uint16_t)size;
	mbuf->pkt_len = size;
}

/* The bit is in GOOD, and in NONE, which vouches for the bytes though the field is unfinished. BAD
 * is checked again in software, as the 82599 says that of a datagram that has no checksum. */
static inline bool mbuf_is_vouched(const struct rte_mbuf *mbuf)
{
	return mbuf->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_GOOD;
}

static inline void dpdk_queue_drop(struct dpdk_queue *queue, struct rte_mbuf *mbuf,
				   enum drop_reason reason)
{
	queue_count_drops(&queue->head, reason, 1);
	rte_pktmbuf_free(mbuf);
}

/* receive.c */
uint32_t dpdk_queue_receive(struct queue *head, struct datagram datagrams[], uint32_t room,
			    uint64_t now_ns);

/* send.c */
uint8_t *dpdk_queue_reserve(struct queue *head);
void dpdk_queue_commit(struct queue *head, const struct address *to, uint32_t size);
bool dpdk_queue_flush(struct queue *head);
/* Takes an untagged frame of the host's own, to go at the next flush. */
void dpdk_queue_add(struct dpdk_queue *queue, struct rte_mbuf *mbuf);
/* Copies any frame, to go at the next flush. False while the queue is full. */
bool dpdk_queue_add_frame(struct dpdk_queue *queue, const void *bytes, uint32_t size,
			  uint32_t vlan);
void dpdk_queue_drop_outgoing(struct dpdk_queue *queue);

/* strays.c. Deals with a frame that is not plainly a datagram. True if it is one after all;
 * otherwise the mbuf is no longer the caller's. */
bool strays_sort(struct dpdk_queue *queue, struct rte_mbuf *mbuf, struct datagram *datagram);

/* chores.c */
int dpdk_queue_open(struct dpdk_device *device, uint16_t lane, struct queue **queue,
		    struct rpost_error *error);
void dpdk_queue_close(struct dpdk_queue *queue);
/* When `chores_due_ns` has come, or the gate's bell is rung. */
void chores_do(struct dpdk_queue *queue);
