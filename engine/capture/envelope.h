/* The headers that a datagram gets in a capture file. Drivers hand over only the UDP payload and
 * the peer, so these are made up from that: Linux's "cooked" header, which says which way it went,
 * then IP and UDP with right checksums. */
#pragma once

#include "driver.h"

#define COOKED_BYTES 16U
#define IPV6_BYTES 40U
#define UDP_BYTES 8U
#define ENVELOPE_BYTES_MAX (COOKED_BYTES + IPV6_BYTES + UDP_BYTES + DATAGRAM_MAX)

enum passage {
	PASSAGE_OUT,
	PASSAGE_IN,
	PASSAGE_IN_MARKED, /* by a router, as CE */
};

struct sighting {
	enum passage passage;
	const struct address *local; /* as bound, so perhaps [::] with an IPv4 peer */
	const struct address *peer;
	const uint8_t *bytes;
	uint32_t size;
};

/* Writes the headers and the datagram, and returns their size. */
uint32_t envelope_write(uint8_t packet[ENVELOPE_BYTES_MAX], const struct sighting *sighting);
