#include "cipher.h"

uint8_t ciphers_available(void)
{
	if (sodium_init() < 0 || !crypto_aead_aes256gcm_is_available())
		return CIPHER_CHACHA;
	return CIPHER_CHACHA | CIPHER_AES;
}

void cipher_set_key(struct cipher *cipher, enum cipher_kind kind, const uint8_t key[KEY_BYTES])
{
	cipher->kind = kind;
	if (kind == CIPHER_AES)
		crypto_aead_aes256gcm_beforenm(&cipher->expanded, key);
	else
		memcpy(cipher->key, key, KEY_BYTES);
}

void cipher_encrypt(const struct cipher *cipher, uint64_t nonce, struct clear clear, void *to,
		    const void *from, size_t size)
{
	const struct nonce wide = nonce_for(cipher->kind, nonce);
	uint8_t *tag = (uint8_t *)to + size;

	if (cipher->kind == CIPHER_AES)
		crypto_aead_aes256gcm_encrypt_detached_afternm(to, tag, NULL, from, size,
							       clear.bytes, clear.size, NULL,
							       wide.bytes, &cipher->expanded);
	else
		crypto_aead_chacha20poly1305_ietf_encrypt_detached(to, tag, NULL, from, size,
								   clear.bytes, clear.size, NULL,
								   wide.bytes, cipher->key);
}

bool cipher_decrypt(const struct cipher *cipher, uint64_t nonce, struct clear clear, void *to,
		    const void *from, size_t size)
{
	const struct nonce wide = nonce_for(cipher->kind, nonce);
	const uint8_t *tag = (const uint8_t *)from + size;

	if (cipher->kind == CIPHER_AES)
		return crypto_aead_aes256gcm_decrypt_detached_afternm(
			       to, NULL, from, size, tag, clear.bytes, clear.size, wide.bytes,
			       &cipher->expanded) == 0;
	return crypto_aead_chacha20poly1305_ietf_decrypt_detached(to, NULL, from, size, tag,
								  clear.bytes, clear.size,
								  wide.bytes, cipher->key) == 0;
}
