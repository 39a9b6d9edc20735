/* The player's side of a keyed peering, written from doc/wire.md and the Noise specification.
 * The verbs pass ciphertext to and from the script in the variable $cipher. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "player.h"

#define KEY 32U
#define TAG 16U
#define NOTICE 24U
#define CLEAR 12U
#define CHACHA 1
#define AES 2
#define NOTICES_LINK 65536

static const uint8_t own_secret[KEY] = "the player's ephemeral secret...";

static struct {
	uint8_t chaining[KEY], hash[KEY], key[KEY];
	uint8_t remote[KEY];
	uint8_t secrets[2][KEY]; /* for receiving, and for sending */
	uint8_t cipher;		 /* 0 until the handshake has ended */
	uint8_t epoch_bits;
	uint8_t psk[KEY];
	bool is_recorded;
} noise;

/* In place, on the bytes from `start`, with a tag added or removed. */
struct job {
	bool is_sealing;
	uint8_t cipher;
	const uint8_t *key;
	uint64_t count;
	const uint8_t *clear;
	size_t clear_size;
};

static void run_aead(struct job job, struct bytes *bytes, size_t start)
{
	uint8_t *text = bytes->at + start;
	size_t size = bytes->size - start;
	bool is_aes = job.cipher == AES;
	uint8_t nonce[12] = { 0 };

	put_number(nonce + 4, 8, is_aes ? __builtin_bswap64(job.count) : job.count);
	if (job.is_sealing)
		(is_aes ? crypto_aead_aes256gcm_encrypt
			: crypto_aead_chacha20poly1305_ietf_encrypt)(
			text, NULL, text, size, job.clear, job.clear_size, NULL, nonce, job.key);
	else if ((is_aes ? crypto_aead_aes256gcm_decrypt
			 : crypto_aead_chacha20poly1305_ietf_decrypt)(
			 text, NULL, NULL, text, size, job.clear, job.clear_size, nonce, job.key))
		give_up("what the node sent does not decrypt");
	bytes->size = job.is_sealing ? bytes->size + TAG : bytes->size - TAG;
}

static void hash_on(const void *bytes, size_t size, uint8_t hash[KEY])
{
	static struct bytes joined;

	joined.size = 0;
	bytes_append(&joined, noise.hash, KEY);
	bytes_append(&joined, bytes, size);
	crypto_hash_sha256(hash, joined.at, joined.size);
}

static void hkdf(const uint8_t *input, size_t size, uint8_t outputs[3][KEY])
{
	uint8_t key[KEY];
	uint8_t block[KEY + 1];

	crypto_auth_hmacsha256(key, input, size, noise.chaining);
	crypto_auth_hmacsha256(outputs[0], (const uint8_t *)"\1", 1, key);
	for (uint8_t i = 1; i < 3; i++) {
		memcpy(block, outputs[i - 1], KEY);
		block[KEY] = i + 1;
		crypto_auth_hmacsha256(outputs[i], block, sizeof(block), key);
	}
}

static void mix_key(const uint8_t input[KEY])
{
	uint8_t outputs[3][KEY];

	hkdf(input, KEY, outputs);
	memcpy(noise.chaining, outputs[0], KEY);
	memcpy(noise.key, outputs[1], KEY);
}

static void start_handshake(void)
{
	static const char name[] = "Noise_NNpsk0_25519_ChaChaPoly_SHA256";
	uint8_t outputs[3][KEY];

	crypto_hash_sha256(noise.hash, (const uint8_t *)name, strlen(name));
	memcpy(noise.chaining, noise.hash, KEY);
	hash_on("ringpost 1", strlen("ringpost 1"), noise.hash);
	hkdf(noise.psk, KEY, outputs);
	memcpy(noise.chaining, outputs[0], KEY);
	hash_on(outputs[1], KEY, noise.hash);
}

static void split(const uint8_t *welcome, bool is_responder)
{
	uint8_t outputs[3][KEY];

	hkdf(noise.hash, 0, outputs);
	memcpy(noise.secrets[!is_responder], outputs[0], KEY);
	memcpy(noise.secrets[is_responder], outputs[1], KEY);
	noise.cipher = welcome[392];
	noise.epoch_bits = welcome[393];
}

/* `message` is an ephemeral key and a payload. */
static void run_message(struct bytes *message, bool is_welcome, bool is_sealing)
{
	static struct bytes before;
	uint8_t shared[KEY];

	before = *message;
	if (!is_welcome)
		start_handshake();
	if (!is_sealing)
		memcpy(noise.remote, message->at, KEY);
	hash_on(message->at, KEY, noise.hash);
	mix_key(message->at);
	if (is_welcome) {
		require(crypto_scalarmult(shared, own_secret, noise.remote) == 0, "X25519");
		mix_key(shared);
	}
	run_aead((struct job){ is_sealing, CHACHA, noise.key, 0, noise.hash, KEY }, message, KEY);
	const struct bytes *sealed = is_sealing ? message : &before;

	hash_on(sealed->at + KEY, sealed->size - KEY, noise.hash);
	if (is_welcome)
		split((is_sealing ? before.at : message->at) + KEY, is_sealing);
}

static void encrypt_greeting(const char *pattern)
{
	static struct bytes message;
	const struct bytes *payload = pattern_make(pattern);

	crypto_scalarmult_base(message.at, own_secret);
	message.size = KEY;
	bytes_append(&message, payload->at, payload->size);
	run_message(&message, payload->at[0] == 0xb3, true);
	variable_set("cipher", message.at, message.size);
}

static void compare(const char *pattern, const uint8_t *bytes, size_t size)
{
	if (!pattern_matches(pattern, bytes, size))
		give_up_on("it decrypts to something else", bytes, size);
}

static void decrypt_greeting(const char *pattern)
{
	static struct bytes message;

	message = *variable_get("cipher");
	run_message(&message, strncmp(pattern, "b3", 2) == 0, false);
	compare(pattern, message.at + KEY, message.size - KEY);
}

static void tag_refusal(const char *pattern)
{
	const struct bytes *notice = pattern_make(pattern);
	uint8_t input[KEY + 1] = { 0 };
	uint8_t outputs[3][KEY];

	hash_on(notice->at, notice->size, input);
	hkdf(input, sizeof(input), outputs);
	variable_set("cipher", outputs[0], TAG);
}

static void run_link(struct bytes *bytes, size_t clear_size, uint64_t link, uint64_t count,
		     bool is_sealing)
{
	uint8_t link_key[KEY];
	uint8_t subkey[KEY];

	crypto_kdf_derive_from_key(link_key, KEY, link, "ringpost", noise.secrets[is_sealing]);
	crypto_kdf_derive_from_key(subkey, KEY, count >> noise.epoch_bits,
				   noise.cipher == AES ? "rpaesgcm" : "rpchacha", link_key);
	run_aead((struct job){ is_sealing, noise.cipher, subkey, count, bytes->at, clear_size },
		 bytes, clear_size);
}

static void run_packet(struct bytes *packet, bool is_sealing)
{
	uint32_t sent_before = (uint32_t)get_number(packet->at + 8, 4) - 0xfffffff0;

	if (noise.cipher && packet->at[0] == 0xb0)
		run_link(packet, CLEAR, 256U * packet->at[3] + packet->at[2],
			 UINT64_C(0xfffffff0) + sent_before, is_sealing);
}

void cipher_seal_link(struct bytes *packet)
{
	run_packet(packet, true);
}

void cipher_unseal_link(struct bytes *packet)
{
	if (!noise.is_recorded)
		run_packet(packet, false);
}

/* The patterns of these two are the outer notice and the inner. $cipher is all 64 bytes. */
static void encrypt_notice(const char *pattern)
{
	static struct bytes notice;

	notice = *pattern_make(pattern);
	run_link(&notice, NOTICE, NOTICES_LINK, get_number(notice.at + 16, 8), true);
	variable_set("cipher", notice.at, notice.size);
}

static void decrypt_notice(const char *pattern)
{
	static struct bytes notice;

	notice = *variable_get("cipher");
	run_link(&notice, NOTICE, NOTICES_LINK, get_number(notice.at + 16, 8), false);
	compare(pattern, notice.at, notice.size);
}

static void set_key(const char *pattern)
{
	require(sodium_init() >= 0 && pattern_size(pattern) == KEY, "setting a key");
	memcpy(noise.psk, pattern_make(pattern)->at, KEY);
}

static void fill_evenly(void *bytes, size_t size)
{
	memset(bytes, 0x5a, size);
}

/* Noise's keys depend on nothing but the cluster key and the two ephemeral ones. So with the node's
 * fixed too, its packets are the same in every run, and the script gets them as they are. */
static void expect_recorded(const char *rest)
{
	static randombytes_implementation fixed = { .buf = fill_evenly };

	(void)rest;
	require(randombytes_set_implementation(&fixed) == 0, "fixing libsodium's randomness");
	noise.is_recorded = true;
}

static void need_aes(const char *rest)
{
	(void)rest;
	if (!crypto_aead_aes256gcm_is_available())
		_exit(77);
}

const struct verb cipher_verbs[] = {
	{ "key", set_key },
	{ "recorded", expect_recorded },
	{ "need-aes", need_aes },
	{ "encrypt-greeting", encrypt_greeting },
	{ "decrypt-greeting", decrypt_greeting },
	{ "encrypt-notice", encrypt_notice },
	{ "decrypt-notice", decrypt_notice },
	{ "tag-refusal", tag_refusal },
	{ NULL, NULL },
};
