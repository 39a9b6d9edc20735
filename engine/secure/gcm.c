#include "gcm.h"

#include <fcntl.h>
#include <gcrypt.h>
#include <pthread.h>
#include <unistd.h>

static atomic_bool is_usable;

/* libgcrypt's start reads this file, and aborts if that fails for any but these two reasons. */
static bool can_start(void)
{
	int fd = open("/proc/sys/crypto/fips_enabled", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT || errno == EACCES;
	close(fd);
	return true;
}

/* The first key of a process sets off a self-test, which allocates and is not guarded by a lock. */
static bool passes_self_test(void)
{
	static const uint8_t key[KEY_BYTES];
	gcry_cipher_hd_t handle;

	if (gcry_cipher_open(&handle, GCRY_CIPHER_AES256, GCRY_CIPHER_MODE_GCM, 0))
		return false;
	bool has_passed = !gcry_cipher_setkey(handle, key, sizeof(key));

	gcry_cipher_close(handle);
	return has_passed;
}

/* The rest of libgcrypt's set-up is about its secure memory and random numbers. Neither is used
 * here, so that is left to an application that does use them. In FIPS mode each call takes a lock
 * of the whole process, and 1.10.1 will not encrypt under a nonce that it is given. */
void gcm_start(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);
	if (!is_usable)
		is_usable = can_start() && gcry_check_version(NULL) && !gcry_fips_mode_active() &&
			    passes_self_test();
	pthread_mutex_unlock(&lock);
}

static gcry_cipher_hd_t handle_of(struct gcm *gcm)
{
	return (gcry_cipher_hd_t)gcm;
}

struct gcm *gcm_open(void)
{
	gcry_cipher_hd_t handle;

	if (!is_usable || gcry_cipher_open(&handle, GCRY_CIPHER_AES256, GCRY_CIPHER_MODE_GCM, 0))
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
