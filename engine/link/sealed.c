/* The datagrams of a keyed peering that no open link takes: its notices, and a link's first packet.
 */
#include "keyed.h"

/* No driver hands over more than a 9000-byte MTU holds. */
#define PACKET_BYTES_MAX 9000U

struct sealed_notice peering_seal(struct peering *peering, struct notice notice)
{
	struct sealed_notice sealed = { .outer = { .kind = notice.kind,
						   .version = WIRE_VERSION,
						   .to_id = notice.to_id,
						   .from_id = notice.from_id,
						   .cookie = ++peering->notices_sent } };

	notice.version = WIRE_VERSION;
	session_encrypt(&peering->session, sealed.outer.cookie,
			(struct clear){ &sealed.outer, sizeof(sealed.outer) }, sealed.inner,
			&notice, sizeof(notice));
	return sealed;
}

int peering_unseal(struct peering *peering, const void *datagram, size_t size,
		   struct notice *notice)
{
	struct sealed_notice sealed;

	if (size != sizeof(sealed) || peering->state == PEERING_DIALLING)
		return -EACCES;
	memcpy(&sealed, datagram, sizeof(sealed));
	if (!session_decrypt(&peering->session, sealed.outer.cookie,
			     (struct clear){ &sealed.outer, sizeof(sealed.outer) }, notice,
			     sealed.inner, sizeof(*notice)))
		return -EACCES;
	if (sealed.outer.cookie <= peering->notices_seen)
		return -EALREADY;
	peering->notices_seen = sealed.outer.cookie;
	return 0;
}

bool session_vouches_for(const struct session *session, const uint8_t *datagram, uint32_t size)
{
	uint8_t packet[PACKET_BYTES_MAX];
	struct link_header header;
	struct seal seal;

	if (size < sizeof(header) || size > sizeof(packet))
		return false;
	memcpy(&header, datagram, sizeof(header));
	seal_open(&seal, session, header.to_core, header.from_core, FIRST_NUMBER);
	bool is_authentic = seal_unwrap(&seal, packet, datagram, size) >= 0;

	seal_close(&seal);
	return is_authentic;
}
