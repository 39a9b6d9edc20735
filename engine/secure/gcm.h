/* AES-256-GCM for a link's many packets, from libgcrypt. It gives the same bytes as cipher.h does
 * from libsodium, in less than half the time (secure-rate). Only opening allocates or locks. */
#pragma once

#include "cipher.h"

struct gcm;

/* As a node opens, and never on a core: it reads files. It may leave libgcrypt unused. */
void gcm_start(void);

/* NULL if libgcrypt is not in use, or there is no memory. It needs a key before use. */
struct gcm *gcm_open(void);

/* Wipes the key. `gcm` may be NULL. */
void gcm_close(struct gcm *gcm);

/* After false, `to` holds nothing of use. Under a key, only a bad tag is known to cause that. */
bool gcm_set_key(struct gcm *gcm, const uint8_t key[KEY_BYTES]);
bool gcm_encrypt(struct gcm *gcm, uint64_t nonce, struct clear clear, void *to, const void *from,
		 size_t size);
bool gcm_decrypt(struct gcm *gcm, uint64_t nonce, struct clear clear, void *to, const void *from,
		 size_t size);
