/* The two authenticated ciphers, with 64-bit nonces laid out as the Noise specification has
 * them. */
#pragma once

#include <endian.h>
#include <sodium.h>

#include "base.h"

#define KEY_BYTES 32U
#define TAG_BYTES 16U

/* Bits, so that a node can offer a set. */
enum cipher_kind {
	CIPHER_CHACHA = 1,
	CIPHER_AES = 2,
};

struct cipher {
	union {
		crypto_aead_aes256gcm_state expanded;
		uint8_t key[KEY_BYTES];
	};
	enum cipher_kind kind;
};

/* Bytes that are authenticated but not hidden. */
struct clear {
	const void *bytes;
	size_t size;
};

struct nonce {
	uint8_t bytes[12];
};

static inline struct nonce nonce_for(enum cipher_kind kind, uint64_t number)
{
	uint64_t ordered = kind == CIPHER_AES ? htobe64(number) : htole64(number);
	struct nonce nonce = { { 0 } };

	memcpy(nonce.bytes + 4, &ordered, sizeof(ordered));
	return nonce;
}

/* What this CPU can run. Call it before any other use of a key, since it starts libsodium. */
uint8_t ciphers_available(void);

void cipher_set_key(struct cipher *cipher, enum cipher_kind kind, const uint8_t key[KEY_BYTES]);

/* Writes `size` bytes and then the tag. `to` may be `from`. */
void cipher_encrypt(const struct cipher *cipher, uint64_t nonce, struct clear clear, void *to,
		    const void *from, size_t size);

/* `size` leaves out the tag that follows. After false, `to` holds nothing of use. */
bool cipher_decrypt(const struct cipher *cipher, uint64_t nonce, struct clear clear, void *to,
		    const void *from, size_t size);

#define wipe(object) sodium_memzero(object, sizeof(*(object)))

/* The libraries leave copies of keys in the frames of calls that have returned. */
#define wipe_stack() sodium_stackzero(8 * KIB)
