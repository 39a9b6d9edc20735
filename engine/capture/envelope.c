#include "envelope.h"

#include <net/ethernet.h>
#include <net/if_arp.h>
#include <netinet/ip.h>
#include <netpacket/packet.h>

#define IPV4_BYTES 20U
#define HOPS 64

static void put16(uint8_t *to, uint32_t value)
{
	to[0] = (uint8_t)(value >> 8);
	to[1] = (uint8_t)value;
}

/* RFC 1071's sum, not yet folded. */
static uint32_t sum_of(const uint8_t *bytes, uint32_t size)
{
	uint32_t sum = size % 2 ? (uint32_t)bytes[size - 1] << 8 : 0;

	for (uint32_t at = 0; at + 1 < size; at += 2)
		sum += (uint32_t)bytes[at] << 8 | bytes[at + 1];
	return sum;
}

static uint16_t checksum_from(uint32_t sum)
{
	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)~sum;
}

struct journey {
	const struct address *from;
	const struct address *to;
	uint32_t udp_size;
	uint8_t ecn;
};

/* These two get zeroed room, and return the sum of the two addresses. The last four bytes of [::]
 * are 0.0.0.0. */
static uint32_t write_ipv4(uint8_t *header, const struct journey *journey)
{
	header[0] = IPVERSION << 4 | IPV4_BYTES / 4;
	header[1] = journey->ecn;
	put16(header + 2, IPV4_BYTES + journey->udp_size);
	put16(header + 6, IP_DF);
	header[8] = HOPS;
	header[9] = IPPROTO_UDP;
	memcpy(header + 12, journey->from->ip + 12, 4);
	memcpy(header + 16, journey->to->ip + 12, 4);
	put16(header + 10, checksum_from(sum_of(header, IPV4_BYTES)));
	return sum_of(header + 12, 8);
}

static uint32_t write_ipv6(uint8_t *header, const struct journey *journey)
{
	header[0] = 6 << 4;
	header[1] = (uint8_t)(journey->ecn << 4);
	put16(header + 4, journey->udp_size);
	header[6] = IPPROTO_UDP;
	header[7] = HOPS;
	memcpy(header + 8, journey->from->ip, 16);
	memcpy(header + 24, journey->to->ip, 16);
	return sum_of(header + 8, 32);
}

static void write_udp(uint8_t *header, const struct journey *journey, uint32_t address_sum)
{
	put16(header, journey->from->port);
	put16(header + 2, journey->to->port);
	put16(header + 4, journey->udp_size);
	uint16_t checksum = checksum_from(address_sum + IPPROTO_UDP + journey->udp_size +
					  sum_of(header, journey->udp_size));

	/* Zero would mean that there is none. */
	put16(header + 6, checksum ? checksum : UINT16_MAX);
}

uint32_t envelope_write(uint8_t packet[ENVELOPE_BYTES_MAX], const struct sighting *sighting)
{
	bool is_out = sighting->passage == PASSAGE_OUT;
	bool is_ipv4 = address_is_ipv4(sighting->peer);
	uint32_t udp_at = COOKED_BYTES + (is_ipv4 ? IPV4_BYTES : IPV6_BYTES);
	const struct journey journey = {
		.from = is_out ? sighting->local : sighting->peer,
		.to = is_out ? sighting->peer : sighting->local,
		.udp_size = UDP_BYTES + sighting->size,
		.ecn = sighting->passage == PASSAGE_IN_MARKED ? IPTOS_ECN_CE : IPTOS_ECN_ECT0,
	};

	memset(packet, 0, udp_at + UDP_BYTES);
	put16(packet, is_out ? PACKET_OUTGOING : PACKET_HOST);
	put16(packet + 2, ARPHRD_NONE);
	put16(packet + 14, is_ipv4 ? ETHERTYPE_IP : ETHERTYPE_IPV6);
	memcpy(packet + udp_at + UDP_BYTES, sighting->bytes, sighting->size);
	write_udp(packet + udp_at, &journey,
		  (is_ipv4 ? write_ipv4 : write_ipv6)(packet + COOKED_BYTES, &journey));
	return udp_at + journey.udp_size;
}
