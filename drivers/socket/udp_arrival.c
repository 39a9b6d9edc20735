/* Cuts what the kernel delivered into datagrams, and counts what it or we discarded. */
#include "udp_arrival.h"

#include <netinet/ip.h>
#include <netinet/udp.h>

void udp_arrival_init(struct udp_arrival *arrival, const struct device *device, struct queue *queue)
{
	*arrival = (struct udp_arrival){ .queue = queue,
					 .sources = ((const struct udp_device *)device)->sources,
					 .datagram_max = device->datagram_max };
}

static bool is_control(const struct cmsghdr *control, int level, int type)
{
	return control->cmsg_level == level && control->cmsg_type == type;
}

static uint32_t number_in(const struct cmsghdr *control)
{
	uint32_t value;

	memcpy(&value, CMSG_DATA(control), sizeof(value));
	return value;
}

static void note_local_address(struct udp_arrival *arrival, const struct cmsghdr *control)
{
	struct in_pktinfo ipv4;
	struct in6_pktinfo ipv6;
	struct address local;

	if (control->cmsg_level == IPPROTO_IP) {
		memcpy(&ipv4, CMSG_DATA(control), sizeof(ipv4));
		local = address_from_ipv4(ipv4.ipi_spec_dst.s_addr, 0);
	} else {
		memcpy(&ipv6, CMSG_DATA(control), sizeof(ipv6));
		local = address_from_ipv6(ipv6.ipi6_addr.s6_addr, 0);
	}
	udp_sources_set(arrival->sources, &arrival->from, &local);
}

static void note_overflows(struct udp_arrival *arrival, uint32_t total)
{
	/* Racing senders can queue their readings of the count out of order. */
	if ((int32_t)(total - arrival->overflows_seen) <= 0)
		return;
	queue_count_drops(arrival->queue, DROP_OVERFLOW, total - arrival->overflows_seen);
	arrival->overflows_seen = total;
}

/* IPv4's TOS comes as one byte, and IPv6's traffic class as an int. */
static void read_control(struct udp_arrival *arrival, const struct cmsghdr *control)
{
	if (is_control(control, IPPROTO_IP, IP_TOS))
		arrival->is_congested = IPTOS_ECN(*CMSG_DATA(control)) == IPTOS_ECN_CE;
	else if (is_control(control, IPPROTO_IPV6, IPV6_TCLASS))
		arrival->is_congested = IPTOS_ECN(number_in(control)) == IPTOS_ECN_CE;
	else if (is_control(control, SOL_UDP, UDP_GRO) && number_in(control) > 0)
		arrival->segment_size = number_in(control);
	else if (is_control(control, IPPROTO_IP, IP_PKTINFO) ||
		 is_control(control, IPPROTO_IPV6, IPV6_PKTINFO))
		note_local_address(arrival, control);
	else if (is_control(control, SOL_SOCKET, SO_RXQ_OVFL))
		note_overflows(arrival, number_in(control));
}

void udp_arrival_start(struct udp_arrival *arrival, struct msghdr *header, const uint8_t *bytes,
		       uint32_t size)
{
	arrival->next = bytes;
	arrival->bytes_left = size;
	arrival->segment_size = size;
	arrival->from = udp_name_address(header->msg_name);
	arrival->is_congested = false;
	if (!(header->msg_flags & MSG_CTRUNC))
		for (struct cmsghdr *at = CMSG_FIRSTHDR(header); at; at = CMSG_NXTHDR(header, at))
			read_control(arrival, at);
	if (size == 0 || (header->msg_flags & (MSG_TRUNC | MSG_CTRUNC)) ||
	    address_needs_zone(&arrival->from)) {
		queue_count_drops(arrival->queue, DROP_FOREIGN, 1);
		arrival->bytes_left = 0;
	}
}

uint32_t udp_arrival_take(struct udp_arrival *arrival, struct datagram datagrams[], uint32_t room)
{
	uint32_t count = 0;

	while (count < room && arrival->bytes_left > 0) {
		uint32_t size = arrival->bytes_left < arrival->segment_size ? arrival->bytes_left
									    : arrival->segment_size;

		if (size <= arrival->datagram_max)
			datagrams[count++] =
				(struct datagram){ .bytes = arrival->next,
						   .size = size,
						   .from = arrival->from,
						   .is_congested = arrival->is_congested };
		else
			queue_count_drops(arrival->queue, DROP_FOREIGN, 1);
		arrival->next += size;
		arrival->bytes_left -= size;
	}
	return count;
}
