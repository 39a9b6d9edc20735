/* What a cluster key changes in a peering: the handshake carries Noise, and the datagrams that
 * follow it are sealed. A node has a key from its opening to its close, or never. */
#pragma once

#include "peering.h"
#include "secure/noise.h"

/* In a HELLO or WELCOME, in place of a refusal. */
#define SUITE_NONE 0
#define SUITE_NOISE 1

/* A Noise payload. It repeats the notice that goes in the clear, and so vouches for it. */
struct keyed_payload {
	struct greeting greeting;
	uint8_t ciphers; /* offered in a HELLO; in a WELCOME the one to use */
	uint8_t epoch_bits;
	uint8_t unused[6];
	uint64_t site;
	uint64_t replaces_site; /* that of the peer which `replaces_id` is about */
};

struct keyed_greeting {
	struct notice notice;
	uint8_t message[sizeof(struct keyed_payload) + NOISE_OVERHEAD];
};

struct keyed_refusal {
	struct notice notice;
	uint8_t tag[TAG_BYTES];
};

struct sealed_notice {
	struct notice outer; /* the kind and the ids, with the nonce as its cookie */
	uint8_t inner[sizeof(struct notice) + TAG_BYTES];
};

/* Greetings are kept whole, since one ephemeral key must never encrypt two different payloads. */
struct keying {
	uint32_t count; /* a dial has one for each key that it tries, and a half-open peering one */
	struct keyring ring; /* what the node held when the dial wrote its HELLOs */
	struct noise noises[RPOST_KEYS_MAX];
	struct keyed_greeting greetings[RPOST_KEYS_MAX];
	uint8_t answered[KEY_BYTES]; /* the ephemeral key of the HELLO that was welcomed */
};

static_assert(sizeof(struct keyed_greeting) == 488, "doc/wire.md gives this size");
static_assert(offsetof(struct link_header, offset) == SEAL_CLEAR_BYTES, "the number is readable");

static inline bool peerings_have_key(const struct peerings *peerings)
{
	return peerings->options.copy_keys;
}

static inline bool refusal_is_about_keys(enum refusal refusal)
{
	return refusal >= REFUSAL_NEEDS_KEY && refusal <= REFUSAL_WRONG_KEY;
}

/* The cause and the remedy, for a refusal that is about keys. */
const char *refusal_explain_keys(enum refusal refusal);

/* ---- keyed.c ---- */

void keyed_send_hello(struct peerings *peerings, struct peering *dial);

/* As peerings_receive(), which has checked the notice. */
int keyed_receive(struct peerings *peerings, const struct address *from, const uint8_t *datagram,
		  uint32_t size, uint64_t now_ns);

/* Whether a node is a restart of the peer, and so may displace it by dialling. The peer itself may
 * not, since its HELLO may have been meant for some other node. */
static inline bool keyed_is_successor(const struct peering *up, uint64_t site, uint64_t node_id)
{
	return site == up->site && node_id != up->identity.id;
}

/* Wipes what the handshake kept. A dial's next HELLO starts a new one. */
void keyed_forget(struct peering *peering);

/* ---- sealed.c. The peering is half-open or up ---- */

struct sealed_notice peering_seal(struct peering *peering, struct notice notice);

/* -EACCES if it is not authentic, and -EALREADY unless it is newer than the last. */
int peering_unseal(struct peering *peering, const void *datagram, size_t size,
		   struct notice *notice);

/* Whether a link packet is authentic, for a link that has received nothing. */
bool session_vouches_for(const struct session *session, const uint8_t *datagram, uint32_t size);
