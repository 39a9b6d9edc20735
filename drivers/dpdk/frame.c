/* The formats of RFC 826 (ARP), 791 (IPv4), 792 (ICMP) and 768 (UDP). */
#include "frame.h"

#include <net/ethernet.h>
#include <net/if_arp.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>

#include "addressing.h"
#include "checksum.h"
#include "ringpost_frames.h"

#define IPV4_PLAIN 0x45 /* version 4, and five words of header */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

struct WIRE_FORMAT echo_header {
	uint8_t type, code;
	uint16_t checksum, id, sequence;
};

static const struct mac broadcast = { { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff } };

bool host_is_unicast(const struct host *host, uint32_t ip)
{
	return addressing_is_one_host(ip, host->ip, host->netmask);
}

uint32_t host_next_hop(const struct host *host, uint32_t ip)
{
	if (ip == host->ip || !host_is_unicast(host, ip))
		return 0;
	return host_is_on_subnet(host, ip) ? ip : host->gateway;
}

/* The part of UDP's pseudo-header that does not depend on the size. */
static uint64_t pseudo_header_sum(const struct ipv4_header *ip)
{
	return (uint64_t)ip->from + ip->to + htons(IPPROTO_UDP);
}

static struct ipv4_header ipv4_header(uint8_t protocol, uint32_t from, uint32_t to)
{
	/* The id of a packet that cannot be fragmented may be anything (RFC 6864). */
	return (struct ipv4_header){ .version_length = IPV4_PLAIN,
				     .fragment = htons(IP_DF),
				     .time_to_live = IPDEFTTL,
				     .protocol = protocol,
				     .from = from,
				     .to = to };
}

void frame_template_init(struct frame_template *template, const struct host *host,
			 const struct mac *next_hop, const struct address *to)
{
	struct udp_frame *headers = &template->headers;

	*headers = (struct udp_frame){
		.ethernet = { .to = *next_hop, .from = host->mac, .type = htons(ETHERTYPE_IP) },
		.ip = ipv4_header(IPPROTO_UDP, host->ip, address_ipv4(to)),
		.udp = { .from = host->port, .to = htons(to->port) },
	};
	headers->ip.service = IPTOS_ECN_ECT0;
	template->pseudo_sum = (uint16_t)~checksum_finish(pseudo_header_sum(&headers->ip));
	template->ip_sum =
		(uint16_t)~checksum_finish(checksum_add(&headers->ip, sizeof(headers->ip)));
	template->udp_sum = (uint16_t)~checksum_finish(pseudo_header_sum(&headers->ip) +
						       headers->udp.from + headers->udp.to);
}

static uint16_t udp_length_of(uint32_t size)
{
	return htons((uint16_t)(size + sizeof(struct udp_header)));
}

static inline uint32_t put_headers(uint8_t *frame, const struct frame_template *template,
				   uint32_t size, uint16_t udp_checksum)
{
	struct udp_frame *headers = (struct udp_frame *)frame;
	uint16_t ip_length = htons((uint16_t)(size + DATAGRAM_OVERHEAD));

	*headers = template->headers;
	headers->ip.length = ip_length;
	headers->ip.checksum = checksum_finish((uint64_t)ip_length + template->ip_sum);
	headers->udp.length = udp_length_of(size);
	headers->udp.checksum = udp_checksum;
	return frame_pad(frame, sizeof(*headers) + size);
}

uint32_t frame_build_udp(uint8_t *frame, const struct frame_template *template, uint32_t size)
{
	uint16_t length = udp_length_of(size);
	/* The length counts twice: in the header and in the pseudo-header. */
	uint16_t checksum = checksum_finish(checksum_add(frame + sizeof(struct udp_frame), size) +
					    template->udp_sum + length + length);

	/* Zero would say that there is no checksum. */
	return put_headers(frame, template, size, checksum ? checksum : 0xffff);
}

uint32_t frame_build_udp_unsummed(uint8_t *frame, const struct frame_template *template,
				  uint32_t size)
{
	uint64_t sum = (uint64_t)udp_length_of(size) + template->pseudo_sum;

	return put_headers(frame, template, size, (uint16_t)~checksum_finish(sum));
}

static struct arp_frame arp_frame(const struct host *host, uint16_t operation, uint32_t target_ip)
{
	return (struct arp_frame){
		.ethernet = { .to = broadcast, .from = host->mac, .type = htons(ETHERTYPE_ARP) },
		.hardware = htons(ARPHRD_ETHER),
		.protocol = htons(ETHERTYPE_IP),
		.hardware_size = sizeof(struct mac),
		.protocol_size = sizeof(uint32_t),
		.operation = htons(operation),
		.sender_mac = host->mac,
		.sender_ip = host->ip,
		.target_ip = target_ip,
	};
}

uint32_t frame_build_arp_request(uint8_t *frame, const struct host *host, uint32_t ip)
{
	*(struct arp_frame *)frame = arp_frame(host, ARPOP_REQUEST, ip);
	return frame_pad(frame, sizeof(struct arp_frame));
}

uint32_t frame_answer_arp(uint8_t *frame, const struct host *host)
{
	struct arp_frame *arp = (struct arp_frame *)frame;
	struct mac asker = arp->sender_mac;

	if (arp->operation != htons(ARPOP_REQUEST) || arp->target_ip != host->ip)
		return 0;
	*arp = arp_frame(host, ARPOP_REPLY, arp->sender_ip);
	arp->ethernet.to = asker;
	arp->target_mac = asker;
	return frame_pad(frame, sizeof(*arp));
}

uint32_t frame_answer_ping(uint8_t *frame, const struct host *host)
{
	struct ethernet_header *ethernet = (struct ethernet_header *)frame;
	struct ipv4_header *ip = (struct ipv4_header *)(ethernet + 1);
	struct echo_header *echo = (struct echo_header *)(ip + 1);
	uint32_t size = ntohs(ip->length) - ipv4_header_size(ip);

	/* The answer carries no IP options. */
	memmove(echo, (uint8_t *)ip + ipv4_header_size(ip), size);
	ethernet->to = ethernet->from;
	ethernet->from = host->mac;
	*ip = ipv4_header(IPPROTO_ICMP, host->ip, ip->from);
	ip->length = htons((uint16_t)(sizeof(*ip) + size));
	ip->checksum = checksum_finish(checksum_add(ip, sizeof(*ip)));
	echo->type = ICMP_ECHOREPLY;
	echo->checksum = 0;
	echo->checksum = checksum_finish(checksum_add(echo, size));
	return frame_pad(frame, sizeof(*ethernet) + sizeof(*ip) + size);
}

static enum frame_kind parse_arp(const struct arp_frame *arp, uint32_t size,
				 const struct host *host)
{
	if (!mac_equal(&arp->ethernet.to, &host->mac) && !mac_is_broadcast(&arp->ethernet.to))
		return FRAME_FOREIGN;
	if (size < sizeof(*arp))
		return FRAME_MALFORMED;
	if (arp->hardware != htons(ARPHRD_ETHER) || arp->protocol != htons(ETHERTYPE_IP))
		return FRAME_FOREIGN;
	if (arp->hardware_size != sizeof(struct mac) || arp->protocol_size != sizeof(uint32_t) ||
	    (arp->operation != htons(ARPOP_REQUEST) && arp->operation != htons(ARPOP_REPLY)) ||
	    mac_is_group(&arp->sender_mac))
		return FRAME_MALFORMED;
	return FRAME_ARP;
}

static enum frame_kind parse_icmp(const struct echo_header *echo, uint32_t size)
{
	if (echo->type != ICMP_ECHO || echo->code != 0)
		return FRAME_FOREIGN;
	return checksum_finish(checksum_add(echo, size)) ? FRAME_CORRUPT : FRAME_PING;
}

/* In one store. address_from_ipv4() goes by way of the stack, and reading its pieces back as a
 * whole stalls until every earlier store is done, the device's to shared memory among them. */
static void store_address(struct address *address, uint32_t ip, uint16_t port)
{
	uint32_t mapped __attribute__((vector_size(16))) = { 0, 0, htonl(0xffff), ip };

	memcpy(address->ip, &mapped, sizeof(address->ip));
	address->port = port;
}

ALWAYS_INLINE bool is_udp_corrupt(const struct ipv4_header *ip, const struct udp_header *udp,
				  uint32_t size)
{
	return udp->checksum &&
	       checksum_finish(pseudo_header_sum(ip) + udp->length +
			       checksum_add(udp, sizeof(*udp)) + checksum_add(udp + 1, size));
}

ALWAYS_INLINE enum frame_kind parse_udp(const struct ipv4_header *ip, const struct udp_header *udp,
					uint32_t room, const struct host *host,
					struct datagram *datagram, bool is_vouched)
{
	uint32_t length = ntohs(udp->length);
	uint32_t size = length - (uint32_t)sizeof(*udp);

	if (udp->to != host->port)
		return FRAME_FOREIGN;
	if (length <= sizeof(*udp) || length > room)
		return FRAME_MALFORMED;
	if (size > host->datagram_max)
		return FRAME_OVERSIZE;
	if (!is_vouched && is_udp_corrupt(ip, udp, size))
		return FRAME_CORRUPT;
	datagram->bytes = (const uint8_t *)(udp + 1);
	datagram->size = size;
	datagram->is_congested = IPTOS_ECN(ip->service) == IPTOS_ECN_CE;
	store_address(&datagram->from, ip->from, ntohs(udp->from));
	return FRAME_DATAGRAM;
}

/* `room` may include padding, so sizes come from the headers. */
ALWAYS_INLINE bool is_ipv4_malformed(const struct ipv4_header *ip, uint32_t room)
{
	return room < sizeof(*ip) || ip->version_length >> 4 != IPVERSION ||
	       ipv4_header_size(ip) < sizeof(*ip) || ntohs(ip->length) < ipv4_header_size(ip) ||
	       ntohs(ip->length) > room;
}

ALWAYS_INLINE bool is_ipv4_corrupt(const struct ipv4_header *ip)
{
	uint64_t sum = checksum_add(ip, sizeof(*ip));

	if (ipv4_header_size(ip) > sizeof(*ip))
		sum += checksum_add(ip + 1, ipv4_header_size(ip) - sizeof(*ip));
	return checksum_finish(sum);
}

static bool is_fragment(const struct ipv4_header *ip)
{
	return ip->fragment & htons(IP_MF | IP_OFFMASK);
}

ALWAYS_INLINE enum frame_kind parse_ipv4(const struct ipv4_header *ip, uint32_t room,
					 const struct host *host, struct datagram *datagram,
					 bool is_vouched)
{
	if (is_ipv4_malformed(ip, room))
		return FRAME_MALFORMED;
	if (is_ipv4_corrupt(ip))
		return FRAME_CORRUPT;
	if (ip->to != host->ip || (ip->protocol != IPPROTO_UDP && ip->protocol != IPPROTO_ICMP))
		return FRAME_FOREIGN;
	if (is_fragment(ip))
		return FRAME_FRAGMENT;
	const void *body = (const uint8_t *)ip + ipv4_header_size(ip);
	uint32_t size = ntohs(ip->length) - ipv4_header_size(ip);

	_Static_assert(sizeof(struct echo_header) == sizeof(struct udp_header), "one check serves");
	if (size < sizeof(struct udp_header) || !host_is_unicast(host, ip->from))
		return FRAME_MALFORMED;
	if (ip->protocol == IPPROTO_ICMP)
		return parse_icmp(body, size);
	return parse_udp(ip, body, size, host, datagram, is_vouched);
}

static __attribute__((noinline)) enum frame_kind parse_other(const uint8_t *frame, uint32_t size,
							     const struct host *host,
							     struct datagram *datagram,
							     bool is_vouched)
{
	const struct ethernet_header *ethernet = (const struct ethernet_header *)frame;

	if (size < sizeof(*ethernet) || mac_is_group(&ethernet->from))
		return FRAME_MALFORMED;
	if (ethernet->type == htons(ETHERTYPE_IP) && mac_equal(&ethernet->to, &host->mac))
		return parse_ipv4((const struct ipv4_header *)(ethernet + 1),
				  size - (uint32_t)sizeof(*ethernet), host, datagram, is_vouched);
	if (ethernet->type == htons(ETHERTYPE_ARP))
		return parse_arp((const struct arp_frame *)frame, size, host);
	return FRAME_FOREIGN;
}

enum frame_kind frame_parse_vouched(const uint8_t *frame, uint32_t size, const struct host *host,
				    struct datagram *datagram, bool is_vouched)
{
	const struct udp_frame *headers = (const struct udp_frame *)frame;

	/* The same checks, but compiled knowing the protocol and the header's size (dpdk-rate). */
	if (size >= sizeof(*headers) && headers->ethernet.type == htons(ETHERTYPE_IP) &&
	    headers->ip.version_length == IPV4_PLAIN && headers->ip.protocol == IPPROTO_UDP &&
	    !mac_is_group(&headers->ethernet.from) && mac_equal(&headers->ethernet.to, &host->mac))
		return parse_ipv4(&headers->ip, size - (uint32_t)sizeof(headers->ethernet), host,
				  datagram, is_vouched);
	return parse_other(frame, size, host, datagram, is_vouched);
}

const struct ipv4_header *frame_ipv4(const uint8_t *frame, uint32_t size)
{
	const struct ethernet_header *ethernet = (const struct ethernet_header *)frame;
	const struct ipv4_header *ip = (const struct ipv4_header *)(ethernet + 1);

	if (ethernet->type != htons(ETHERTYPE_IP) ||
	    is_ipv4_malformed(ip, size - (uint32_t)sizeof(*ethernet)) || is_ipv4_corrupt(ip))
		return NULL;
	return ip;
}

void frame_describe_udp(const struct ipv4_header *ip, bool is_vouched,
			struct rpost_frame *described)
{
	const struct udp_header *udp = (const void *)((const uint8_t *)ip + ipv4_header_size(ip));
	uint32_t room = ntohs(ip->length) - ipv4_header_size(ip);

	if (ip->protocol != IPPROTO_UDP || is_fragment(ip) || room < sizeof(*udp) ||
	    ntohs(udp->length) < sizeof(*udp) || ntohs(udp->length) > room)
		return;
	uint32_t size = ntohs(udp->length) - (uint32_t)sizeof(*udp);

	if (!is_vouched && is_udp_corrupt(ip, udp, size))
		return;
	described->payload = udp + 1;
	described->payload_size = size;
	described->from_ip = ip->from;
	described->to_ip = ip->to;
	described->from_port = ntohs(udp->from);
	described->to_port = ntohs(udp->to);
}
