/* Ethernet frames that carry ARP, ICMP echo or UDP over IPv4: building and checking them in plain
 * memory. Any thread. Addresses and header fields are in network order. */
#pragma once

#include <arpa/inet.h>

#include "driver.h"

/* Ethernet's least, without the frame check sequence. Every buffer has room for this much. */
#define FRAME_MIN 60

#define VLAN_TAG_SIZE 4
#define VLAN_ID_MASK 0xfffU
#define VLAN_ID_MAX 4094

#define WIRE_FORMAT __attribute__((packed, may_alias))

struct WIRE_FORMAT mac {
	uint8_t bytes[6];
};

struct WIRE_FORMAT ethernet_header {
	struct mac to, from;
	uint16_t type;
};

struct WIRE_FORMAT ipv4_header {
	uint8_t version_length, service;
	uint16_t length, id, fragment;
	uint8_t time_to_live, protocol;
	uint16_t checksum;
	uint32_t from, to;
};

struct WIRE_FORMAT udp_header {
	uint16_t from, to, length, checksum;
};

struct WIRE_FORMAT udp_frame {
	struct ethernet_header ethernet;
	struct ipv4_header ip;
	struct udp_header udp;
};

struct WIRE_FORMAT arp_frame {
	struct ethernet_header ethernet;
	uint16_t hardware, protocol;
	uint8_t hardware_size, protocol_size;
	uint16_t operation;
	struct mac sender_mac;
	uint32_t sender_ip;
	struct mac target_mac;
	uint32_t target_ip;
};

/* This end of the wire. */
struct host {
	struct mac mac;
	uint16_t port;
	uint32_t ip, netmask, gateway;
	uint32_t datagram_max;
	uint32_t vlan; /* host order; 0 for none. Frames are built and parsed without their tag */
};

/* The headers for one destination, with the sums of all in them that does not depend on size. */
struct frame_template {
	struct udp_frame headers;
	uint16_t ip_sum, udp_sum, pseudo_sum;
};

enum frame_kind {
	FRAME_DATAGRAM,
	FRAME_ARP,
	FRAME_PING,
	FRAME_FOREIGN, /* for another host, port or protocol */
	FRAME_FRAGMENT,
	FRAME_MALFORMED,
	FRAME_CORRUPT, /* a checksum is wrong */
	FRAME_OVERSIZE,
};

static inline bool mac_equal(const struct mac *left, const struct mac *right)
{
	return memcmp(left, right, sizeof(*left)) == 0;
}

static inline bool mac_is_group(const struct mac *mac)
{
	return mac->bytes[0] & 1;
}

static inline bool mac_is_broadcast(const struct mac *mac)
{
	return memcmp(mac, "\xff\xff\xff\xff\xff\xff", sizeof(*mac)) == 0;
}

static inline uint32_t ipv4_header_size(const struct ipv4_header *ip)
{
	return (ip->version_length & 0xfU) * 4;
}

/* Zeroes what Ethernet's least size adds to a frame, and returns the size with that. */
static inline uint32_t frame_pad(uint8_t *frame, size_t size)
{
	if (size >= FRAME_MIN)
		return (uint32_t)size;
	memset(frame + size, 0, FRAME_MIN - size);
	return FRAME_MIN;
}

static inline bool host_is_on_subnet(const struct host *host, uint32_t ip)
{
	return ((ip ^ host->ip) & host->netmask) == 0;
}

/* False for 0.0.0.0/8, multicast, the reserved block and the subnet's broadcast address. */
bool host_is_unicast(const struct host *host, uint32_t ip);

/* Whose Ethernet address a packet for `ip` is sent to, or 0 if there is no way there. */
uint32_t host_next_hop(const struct host *host, uint32_t ip);

void frame_template_init(struct frame_template *template, const struct host *host,
			 const struct mac *next_hop, const struct address *to);

/* Puts headers before the `size` bytes that follow a struct udp_frame at `frame`. This and the
 * other builders return the frame's size, padding included. */
uint32_t frame_build_udp(uint8_t *frame, const struct frame_template *template, uint32_t size);

/* The same for a device that finishes the UDP checksum: that field has the pseudo-header's sum. */
uint32_t frame_build_udp_unsummed(uint8_t *frame, const struct frame_template *template,
				  uint32_t size);

/* Asking for the host's own address announces it (RFC 5227). */
uint32_t frame_build_arp_request(uint8_t *frame, const struct host *host, uint32_t ip);

/* These turn a frame that frame_parse() accepted into its answer. 0 if none is due. */
uint32_t frame_answer_arp(uint8_t *frame, const struct host *host);
uint32_t frame_answer_ping(uint8_t *frame, const struct host *host);

/* Reads at most `size` bytes. Fills in `datagram` only for FRAME_DATAGRAM. `is_vouched` says that
 * the device has verified the UDP checksum. */
enum frame_kind frame_parse_vouched(const uint8_t *frame, uint32_t size, const struct host *host,
				    struct datagram *datagram, bool is_vouched);

static inline enum frame_kind frame_parse(const uint8_t *frame, uint32_t size,
					  const struct host *host, struct datagram *datagram)
{
	return frame_parse_vouched(frame, size, host, datagram, false);
}

/* For a frame of at least an Ethernet header, to any host: its IPv4 header, or NULL unless that is
 * sound and the packet is all there. */
const struct ipv4_header *frame_ipv4(const uint8_t *frame, uint32_t size);

/* Fills in what `described` says of UDP, if a packet that frame_ipv4() found is a sound
 * datagram. */
void frame_describe_udp(const struct ipv4_header *ip, bool is_vouched,
			struct rpost_frame *described);
