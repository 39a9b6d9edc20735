/* Other traffic on the Ethernet port that a node owns, such as a multicast market feed. Only the
 * dpdk driver owns a port; with the others, open a socket. ringpost.h's conventions hold here.
 *
 * `on_frame` in struct rpost_node_options gets every frame but ringpost's own datagrams, ARP and
 * pings, and multicast for groups that were not joined. Without it they are counted and dropped.
 * It runs on the core whose queue received the frame, so on several at once if the node has
 * several queues, and perhaps before rpost_node_open() returns. A device keeps one flow on one
 * queue. It must not block. It may tell endpoints and call rpost_frame_send(). */
#ifndef RINGPOST_FRAMES_H
#define RINGPOST_FRAMES_H

#include "ringpost.h"

RPOST_BEGIN_

/* How many memberships a node may have. */
#define RPOST_GROUPS_MAX 512

/* It and its bytes, which have any alignment, last until on_frame returns. */
struct rpost_frame {
	const void *data; /* from the Ethernet header on, without the VLAN tag; may be padded */
	size_t size;
	uint32_t vlan; /* the tag's id, or 0 */

	/* NULL unless the frame is a whole UDP datagram over IPv4 with right checksums. */
	const void *payload;
	size_t payload_size;
	uint32_t from_ip, to_ip;     /* network order, as in struct in_addr */
	uint16_t from_port, to_port; /* host order */
};

/* Sends an Ethernet frame, from its header on, padded if short and tagged unless `vlan` is 0. A
 * core that has a queue sends at once. Other threads take a lock and hand it to the first core.
 * -EAGAIN while the device is backed up, -EMSGSIZE unless `size` is from 14 to 14 more than the
 * port's MTU, -EINVAL if `vlan` is over 4094, -ENOTSUP with another driver. */
int rpost_frame_send(struct rpost_node *node, const void *data, size_t size, uint32_t vlan);

/* Opens the port's filter to a multicast group, until it is left or the node closes. `group` is an
 * IPv4 one such as "239.1.2.3", or an Ethernet one such as "01:1b:19:00:00:00". An IPv4 group is
 * joined with IGMP on the node's VLAN, and `source`, unless NULL, is the one sender to hear.
 * Takes a lock and programs the device, which may take milliseconds.
 * -EINVAL, -EEXIST, -ENOBUFS past RPOST_GROUPS_MAX, -EIO, -ENOTSUP with another driver. */
int rpost_group_join(struct rpost_node *node, const char *group, const char *source,
		     struct rpost_error *error);

/* Undoes the join that had these arguments. -ENOENT if there was none. */
int rpost_group_leave(struct rpost_node *node, const char *group, const char *source,
		      struct rpost_error *error);

RPOST_END_

#endif
