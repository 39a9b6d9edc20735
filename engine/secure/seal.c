#include "seal.h"

/* Beyond every pair of cores. */
#define NO_LINK 0x10000U

static void set_epoch(struct seal_half *half, enum cipher_kind kind, uint64_t epoch)
{
	uint8_t key[KEY_BYTES];

	crypto_kdf_derive_from_key(key, sizeof(key), epoch,
				   kind == CIPHER_AES ? "rpaesgcm" : "rpchacha", half->secret);
	half->epoch = epoch;
	cipher_set_key(&half->cipher, kind, key);
	if (half->gcm && !gcm_set_key(half->gcm, key)) {
		gcm_close(half->gcm);
		half->gcm = NULL;
	}
	wipe(&key);
	wipe_stack();
}

static void half_open(struct seal_half *half, const struct session *session,
		      const uint8_t direction[KEY_BYTES], uint32_t link, uint64_t number)
{
	crypto_kdf_derive_from_key(half->secret, KEY_BYTES, link, "ringpost", direction);
	half->gcm = NULL;
	set_epoch(half, session->kind, number >> session->epoch_bits);
}

void seal_open(struct seal *seal, const struct session *session, uint8_t local_core,
	       uint8_t remote_core, uint64_t first_number)
{
	*seal = (struct seal){ .epoch_bits = session->epoch_bits, .highest = first_number };
	half_open(&seal->sending, session, session->sending, local_core * 256U + remote_core,
		  first_number);
	half_open(&seal->receiving, session, session->receiving, remote_core * 256U + local_core,
		  first_number);
}

static void half_speed_up(struct seal_half *half)
{
	if (half->cipher.kind != CIPHER_AES)
		return;
	half->gcm = gcm_open();
	set_epoch(half, CIPHER_AES, half->epoch);
}

void seal_speed_up(struct seal *seal)
{
	half_speed_up(&seal->sending);
	half_speed_up(&seal->receiving);
}

void seal_close(struct seal *seal)
{
	gcm_close(seal->sending.gcm);
	gcm_close(seal->receiving.gcm);
	wipe(seal);
	wipe_stack();
}

uint32_t seal_wrap(struct seal *seal, uint64_t number, uint8_t *to, const uint8_t *packet,
		   uint32_t size)
{
	struct seal_half *half = &seal->sending;
	const struct clear clear = { packet, SEAL_CLEAR_BYTES };
	const uint8_t *plain = packet + SEAL_CLEAR_BYTES;
	uint8_t *hidden = to + SEAL_CLEAR_BYTES;

	if (unlikely(number >> seal->epoch_bits != half->epoch))
		set_epoch(half, half->cipher.kind, number >> seal->epoch_bits);
	if (!half->gcm ||
	    !gcm_encrypt(half->gcm, number, clear, hidden, plain, size - SEAL_CLEAR_BYTES))
		cipher_encrypt(&half->cipher, number, clear, hidden, plain,
			       size - SEAL_CLEAR_BYTES);
	memmove(to, packet, SEAL_CLEAR_BYTES);
	return size + TAG_BYTES;
}

static uint64_t *word_of(struct seal *seal, uint64_t number)
{
	return &seal->seen[number / 64 % count_of(seal->seen)];
}

static bool is_fresh(struct seal *seal, uint64_t number)
{
	return number > seal->highest || (seal->highest - number < REPLAY_WINDOW &&
					  !(*word_of(seal, number) >> number % 64 & 1));
}

static void note_seen(struct seal *seal, uint64_t number)
{
	if (number > seal->highest) {
		uint64_t words = MIN(number / 64 - seal->highest / 64, count_of(seal->seen));

		for (uint64_t i = 0; i < words; i++)
			*word_of(seal, number - 64 * i) = 0;
		seal->highest = number;
	}
	*word_of(seal, number) |= UINT64_C(1) << number % 64;
}

static bool decrypt(const struct seal_half *half, uint64_t number, uint8_t *to,
		    const uint8_t *datagram, uint32_t size)
{
	const struct clear clear = { to, SEAL_CLEAR_BYTES };
	const uint8_t *hidden = datagram + SEAL_CLEAR_BYTES;
	uint8_t *plain = to + SEAL_CLEAR_BYTES;

	size -= SEAL_CLEAR_BYTES + TAG_BYTES;
	return half->gcm ? gcm_decrypt(half->gcm, number, clear, plain, hidden, size)
			 : cipher_decrypt(&half->cipher, number, clear, plain, hidden, size);
}

/* Only an authentic packet moves the epoch on. A straggler's key is made for it and not kept. */
OUT_OF_LINE static bool decrypt_in_other_epoch(struct seal *seal, uint64_t number, uint8_t *to,
					       const uint8_t *datagram, uint32_t size)
{
	struct seal_half *half = &seal->receiving;
	uint64_t epoch = number >> seal->epoch_bits;
	struct seal_half other = { .gcm = NULL };

	memcpy(other.secret, half->secret, KEY_BYTES);
	set_epoch(&other, half->cipher.kind, epoch);
	bool is_authentic = decrypt(&other, number, to, datagram, size);

	if (is_authentic && epoch > half->epoch)
		set_epoch(half, half->cipher.kind, epoch);
	wipe(&other);
	wipe_stack();
	return is_authentic;
}

int seal_unwrap(struct seal *seal, uint8_t *to, const uint8_t *datagram, uint32_t size)
{
	uint32_t low;

	if (size < SEAL_CLEAR_BYTES + TAG_BYTES)
		return -EACCES;
	memmove(to, datagram, SEAL_CLEAR_BYTES);
	memcpy(&low, to + SEAL_CLEAR_BYTES - sizeof(low), sizeof(low));
	uint64_t number =
		seal->highest + (uint64_t)(int64_t)(int32_t)(low - (uint32_t)seal->highest);

	if (!is_fresh(seal, number))
		return -EALREADY;
	if (likely(number >> seal->epoch_bits == seal->receiving.epoch)
		    ? !decrypt(&seal->receiving, number, to, datagram, size)
		    : !decrypt_in_other_epoch(seal, number, to, datagram, size))
		return -EACCES;
	note_seen(seal, number);
	return (int)(size - TAG_BYTES);
}

void session_encrypt(const struct session *session, uint64_t number, struct clear clear, void *to,
		     const void *from, size_t size)
{
	struct seal_half half;

	half_open(&half, session, session->sending, NO_LINK, number);
	cipher_encrypt(&half.cipher, number, clear, to, from, size);
	wipe(&half);
	wipe_stack();
}

bool session_decrypt(const struct session *session, uint64_t number, struct clear clear, void *to,
		     const void *from, size_t size)
{
	struct seal_half half;

	half_open(&half, session, session->receiving, NO_LINK, number);
	bool is_authentic = cipher_decrypt(&half.cipher, number, clear, to, from, size);

	wipe(&half);
	wipe_stack();
	return is_authentic;
}
