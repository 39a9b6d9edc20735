/* Received frames that are off the usual path: in pieces, tagged, ARP, pings, IGMP queries, and
 * other traffic, which goes to the application or is dropped. */
#include <net/ethernet.h>

#include "queue.h"

#define ADDRESSES_SIZE offsetof(struct ethernet_header, type)

/* Takes off the tag unless the device has, and returns its id. Id 0 only carries a priority. */
static uint32_t untag(struct rte_mbuf *mbuf)
{
	uint8_t *frame = frame_of(mbuf);
	uint16_t words[2];

	if (mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)
		return mbuf->vlan_tci & VLAN_ID_MASK;
	if (mbuf->data_len < sizeof(struct ethernet_header) + VLAN_TAG_SIZE)
		return 0;
	memcpy(words, frame + ADDRESSES_SIZE, sizeof(words));
	if (words[0] != htons(ETHERTYPE_VLAN))
		return 0;
	memmove(frame + VLAN_TAG_SIZE, frame, ADDRESSES_SIZE);
	rte_pktmbuf_adj(mbuf, VLAN_TAG_SIZE);
	return ntohs(words[1]) & VLAN_ID_MASK;
}

static void answer(struct dpdk_queue *queue, struct rte_mbuf *mbuf, uint32_t size)
{
	/* A tag that the device took off may have left no room to put one back. */
	if (size && rte_pktmbuf_headroom(mbuf) >= VLAN_TAG_SIZE) {
		/* These two say whose buffer it has, and freeing it needs them. */
		mbuf->ol_flags &= RTE_MBUF_F_EXTERNAL | RTE_MBUF_F_INDIRECT;
		mbuf_set_size(mbuf, size);
		dpdk_queue_add(queue, mbuf);
	} else {
		rte_pktmbuf_free(mbuf);
	}
}

static void hear_arp(struct dpdk_queue *queue, const struct arp_frame *arp)
{
	struct dpdk_device *device = queue->device;
	const struct rumour rumour = { arp->sender_ip, arp->sender_mac,
				       arp->target_ip == queue->host.ip };

	if (arp->sender_ip == queue->host.ip && !mac_equal(&arp->sender_mac, &queue->host.mac))
		device->rival = group_of_mac(&arp->sender_mac);
	neighbours_learn(&queue->neighbours, &queue->host, arp, queue->now_ns);
	if (device->port.lane_count == 1)
		return;
	hearsay_add(&device->hearsay, &rumour);
	for (uint32_t i = 0; i < device->port.lane_count; i++)
		gate_ring(&device->port.gates[i]);
}

/* The device's filter is rough, if it has one. `ip` is NULL unless it is on the host's VLAN. */
static bool is_wanted(const struct groups *groups, const struct mac *to,
		      const struct ipv4_header *ip)
{
	return !mac_is_group(to) || mac_is_broadcast(to) ||
	       (ip && IN_MULTICAST(ntohl(ip->to)) &&
		groups_has(groups, group_of_ip(ip->to, ip->from))) ||
	       groups_has(groups, group_of_mac(to));
}

/* False if nobody had a use for it. */
static bool pass_on(struct dpdk_queue *queue, const struct rte_mbuf *mbuf, uint32_t vlan)
{
	struct dpdk_device *device = queue->device;
	const struct ethernet_header *ethernet = (const struct ethernet_header *)frame_of(mbuf);
	const struct ipv4_header *ip = frame_ipv4(frame_of(mbuf), mbuf->data_len);
	const struct ipv4_header *own_ip = vlan == queue->host.vlan ? ip : NULL;
	struct rpost_frame frame = { .data = ethernet, .size = mbuf->data_len, .vlan = vlan };
	struct igmp_query query;

	if (own_ip && igmp_parse_query(own_ip, &query)) {
		groups_hear(&device->groups, &query);
		return true;
	}
	if (!device->on_frame || !is_wanted(&device->groups, &ethernet->to, own_ip))
		return false;
	if (ip)
		frame_describe_udp(ip, mbuf_is_vouched(mbuf), &frame);
	device->on_frame(&frame);
	return true;
}

bool strays_sort(struct dpdk_queue *queue, struct rte_mbuf *mbuf, struct datagram *datagram)
{
	if (rte_pktmbuf_linearize(mbuf) != 0 || mbuf->data_len < sizeof(struct ethernet_header)) {
		dpdk_queue_drop(queue, mbuf, DROP_FOREIGN);
		return false;
	}
	uint32_t vlan = untag(mbuf);
	uint8_t *frame = frame_of(mbuf);
	enum frame_kind kind = vlan != queue->host.vlan
				       ? FRAME_FOREIGN
				       : frame_parse_vouched(frame, mbuf->data_len, &queue->host,
							     datagram, mbuf_is_vouched(mbuf));

	if (kind == FRAME_DATAGRAM)
		return true;
	if (kind == FRAME_ARP) {
		hear_arp(queue, (const struct arp_frame *)frame);
		answer(queue, mbuf, frame_answer_arp(frame, &queue->host));
	} else if (kind == FRAME_PING && queue->outgoing_count < BACKLOG_MAX) {
		answer(queue, mbuf, frame_answer_ping(frame, &queue->host));
	} else if ((kind == FRAME_FOREIGN || kind == FRAME_FRAGMENT) &&
		   pass_on(queue, mbuf, vlan)) {
		rte_pktmbuf_free(mbuf);
	} else {
		dpdk_queue_drop(queue, mbuf, DROP_FOREIGN);
	}
	return false;
}
