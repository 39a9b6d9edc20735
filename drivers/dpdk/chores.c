/* A queue's beginning and end, and what it does now and then between bursts: ARP, and for queue 0
 * the frames that other threads have posted. */
#include <errno.h>
#include <stdlib.h>

#include "eal.h"
#include "error.h"
#include "queue.h"

static void ask_for(void *context, uint32_t ip)
{
	struct dpdk_queue *queue = context;
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(queue->pool);

	if (!mbuf)
		return;
	mbuf_set_size(mbuf, frame_build_arp_request(frame_of(mbuf), &queue->host, ip));
	dpdk_queue_add(queue, mbuf);
}

static void release_held(void *context, void *frame, const struct mac *mac)
{
	if (!mac) {
		dpdk_queue_drop(context, frame, DROP_UNSENT);
		return;
	}
	((struct ethernet_header *)frame_of(frame))->to = *mac;
	dpdk_queue_add(context, frame);
}

static bool take_posted(void *context, const void *frame, uint32_t size, uint32_t vlan)
{
	return dpdk_queue_add_frame(context, frame, size, vlan);
}

/* An entry that is unfinished ends this early, and its writer then rings again. */
static void catch_up(struct dpdk_queue *queue)
{
	struct rumour rumour;

	for (uint32_t i = 0; i < HEARSAY_ENTRIES &&
			     hearsay_next(&queue->device->hearsay, &queue->hearsay_cursor, &rumour);
	     i++) {
		const struct arp_frame arp = { .sender_mac = rumour.mac,
					       .sender_ip = rumour.ip,
					       .target_ip = rumour.is_for_us ? queue->host.ip : 0 };

		neighbours_learn(&queue->neighbours, &queue->host, &arp, queue->now_ns);
	}
}

/* A memif peer may be replaced between two of the keeper's looks at the link, and the new one may
 * remember another Ethernet address for this IP. */
static void greet_session(struct dpdk_queue *queue)
{
	uint32_t session = atomic_load(&queue->gate->session);

	if (session && session != queue->session)
		ask_for(queue, queue->host.ip);
	queue->session = session;
}

void chores_do(struct dpdk_queue *queue)
{
	if (gate_answer(queue->gate)) {
		catch_up(queue);
		queue->has_post = queue->lane == 0;
	}
	if (queue->lane == 0)
		greet_session(queue);
	if (queue->has_post)
		queue->has_post = !postbox_empty(&queue->device->postbox, take_posted, queue);
	if (queue->now_ns >= queue->neighbours.due_ns)
		neighbours_tick(&queue->neighbours, queue->now_ns);
	(void)dpdk_queue_flush(&queue->head);
	queue->chores_due_ns =
		queue->has_post ? 0 : RTE_MIN(queue->neighbours.due_ns, queue->sweep_due_ns);
}

int dpdk_queue_open(struct dpdk_device *device, uint16_t lane, struct queue **queue,
		    struct rpost_error *error)
{
	struct dpdk_queue *opened = aligned_alloc(_Alignof(struct dpdk_queue), sizeof(*opened));
	struct port *port = &device->port;

	if (!opened)
		return fail(error, -ENOMEM, "out of memory for a DPDK queue of %zu KiB; free some",
			    sizeof(*opened) >> 10);
	memset(opened, 0, sizeof(*opened));
	opened->head.fd = -1;
	opened->gate = &port->gates[lane];
	opened->port_id = port->id;
	opened->lane = lane;
	opened->is_plain = !port->features.sums_sent && !device->host.vlan;
	opened->burst_bytes = port->burst_bytes;
	opened->host = device->host;
	opened->device = device;
	opened->pool = port->lanes[lane].pool;
	opened->neighbours.hooks = (struct neighbour_hooks){ opened, ask_for, release_held };
	/* What was said before may be long out of date. */
	opened->hearsay_cursor = device->hearsay.count;
	opened->sweep_due_ns = lane == 0 && port->lane_count > 1 ? 0 : UINT64_MAX;
	eal_thread_enter();
	*queue = &opened->head;
	return 0;
}

void dpdk_queue_close(struct dpdk_queue *queue)
{
	bool is_stuck = dpdk_queue_flush(&queue->head);

	/* The last of the post, which has the groups' farewells, may be several backlogs. */
	for (uint32_t i = 0; queue->lane == 0 && !is_stuck && i <= RPOST_GROUPS_MAX / BACKLOG_MAX;
	     i++) {
		(void)postbox_empty(&queue->device->postbox, take_posted, queue);
		is_stuck = dpdk_queue_flush(&queue->head);
	}
	dpdk_queue_drop_outgoing(queue);
	neighbours_abandon(&queue->neighbours);
	rte_pktmbuf_free_bulk(queue->lent, queue->lent_count);
	rte_pktmbuf_free_bulk(queue->spare, queue->spare_count);
	eal_thread_leave();
	free(queue);
}
