#include "gcm.h"

#include <gcrypt.h>
#include <pthread.h>

static bool is_started;

/* The rest of libgcrypt's set-up is about its secure memory and random numbers. Neither is used
 * here, so that is left to an application that does use them. */
static void start(void)
{
	is_started = gcry_check_version(NULL);
}

static gcry_cipher_hd_t handle_of(struct gcm *gcm)
{
	return (gcry_cipher_hd_t)gcm;
}

struct gcm *gcm_open(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	gcry_cipher_hd_t handle;

	pthread_once(&once, start);
	if (!is_started || gcry_cipher_open(&handle, GCRY_CIPHER_AES256, GCRY_CIPHER_MODE_GCM, 0))
		return NULL;
	return (struct gcm *)handle;
}

void gcm_close(struct gcm *gcm)
{
	if (gcm)
		gcry_cipher_close(handle_of(gcm));
}

bool gcm_set_key(struct gcm *gcm, const uint8_t key[KEY_BYTES])
{
	return !gcry_cipher_setkey(handle_of(gcm), key, KEY_BYTES);
}

static bool begin(gcry_cipher_hd_t handle, uint64_t number, struct clear clear)
{
	const struct nonce nonce = nonce_for(CIPHER_AES, number);

	return !gcry_cipher_setiv(handle, nonce.bytes, sizeof(nonce.bytes)) &&
	       !gcry_cipher_authenticate(handle, clear.bytes, clear.size);
}

bool gcm_encrypt(struct gcm *gcm, uint64_t nonce, struct clear clear, void *to, const void *from,
		 size_t size)
{
	gcry_cipher_hd_t handle = handle_of(gcm);

	return begin(handle, nonce, clear) && !gcry_cipher_encrypt(handle, to, size, from, size) &&
	       !gcry_cipher_gettag(handle, (uint8_t *)to + size, TAG_BYTES);
}

bool gcm_decrypt(struct gcm *gcm, uint64_t nonce, struct clear clear, void *to, const void *from,
		 size_t size)
{
	gcry_cipher_hd_t handle = handle_of(gcm);

	return begin(handle, nonce, clear) && !gcry_cipher_decrypt(handle, to, size, from, size) &&
	       !gcry_cipher_checktag(handle, (const uint8_t *)from + size, TAG_BYTES);
}
