/* Encrypting a link's packets. One core owns a seal, as it does the link.
 *
 * Each direction of each link has a secret of its own, and a key for each epoch of packet numbers.
 * The number is the nonce. It is safe as that because a link takes a new one for every packet,
 * resends included, and is opened only once in its peering. */
#pragma once

#include "gcm.h"

/* What a receiver needs to find the core, the key and the nonce. It ends with the number's low
 * half. */
#define SEAL_CLEAR_BYTES 12U
/* 2^22 of the largest packets are about 2^31 blocks, a tenth of what TLS 1.3 allows a GCM key. */
#define EPOCH_BITS_MAX 22U
/* A packet that this many have overtaken is dropped, as if it were a replay. */
#define REPLAY_WINDOW 1984U

/* What a handshake leaves. It never changes. */
struct session {
	uint8_t sending[KEY_BYTES];
	uint8_t receiving[KEY_BYTES];
	enum cipher_kind kind;
	uint8_t epoch_bits;
};

struct seal_half {
	struct cipher cipher;
	struct gcm *gcm; /* NULL, or used in place of `cipher`, with the same key */
	uint64_t epoch;	 /* of that key */
	uint8_t secret[KEY_BYTES];
};

struct seal {
	struct seal_half sending;
	struct seal_half receiving;
	uint8_t epoch_bits;
	uint64_t highest; /* of the numbers received */
	uint64_t seen[REPLAY_WINDOW / 64 + 1];
};

/* Allocates nothing. */
void seal_open(struct seal *seal, const struct session *session, uint8_t local_core,
	       uint8_t remote_core, uint64_t first_number);

/* For a seal that will see many packets. It works without this, and also if gcm_open()
 * fails. */
void seal_speed_up(struct seal *seal);

/* Wipes it. */
void seal_close(struct seal *seal);

/* Returns the size with the tag. `to` may be `packet`. */
uint32_t seal_wrap(struct seal *seal, uint64_t number, uint8_t *to, const uint8_t *packet,
		   uint32_t size);

/* Returns the size without the tag. `to` may be `datagram`. -EACCES if it is not authentic, and
 * -EALREADY if its number has been seen or is too old; neither changes the seal. */
int seal_unwrap(struct seal *seal, uint8_t *to, const uint8_t *datagram, uint32_t size);

/* For the few datagrams that belong to the peering and to no link. As cipher_encrypt() and
 * cipher_decrypt(), under keys that no link has. */
void session_encrypt(const struct session *session, uint64_t number, struct clear clear, void *to,
		     const void *from, size_t size);
bool session_decrypt(const struct session *session, uint64_t number, struct clear clear, void *to,
		     const void *from, size_t size);
