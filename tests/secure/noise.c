/* The handshake against the published vectors. */
#include <criterion/criterion.h>
#include <jansson.h>
#include <stdio.h>

#include "secure/gcm.h"
#include "secure/noise.h"

struct bytes {
	uint8_t at[256];
	size_t size;
};

static struct bytes decode(const json_t *text)
{
	struct bytes bytes;

	cr_assert(json_is_string(text));
	cr_assert_eq(sodium_hex2bin(bytes.at, sizeof(bytes.at), json_string_value(text),
				    json_string_length(text), NULL, &bytes.size, NULL),
		     0);
	return bytes;
}

static struct bytes field(const json_t *object, const char *name)
{
	return decode(json_object_get(object, name));
}

static void check_gcm(const uint8_t key[KEY_BYTES], uint64_t nonce, const struct bytes *payload,
		      const struct bytes *expected)
{
	const struct clear nothing = { "", 0 };

	gcm_start();
	struct gcm *gcm = gcm_open();
	uint8_t bytes[256];

	cr_assert(gcm && gcm_set_key(gcm, key));
	cr_assert(gcm_encrypt(gcm, nonce, nothing, bytes, payload->at, payload->size));
	cr_assert_eq(memcmp(bytes, expected->at, expected->size), 0);
	cr_assert(gcm_decrypt(gcm, nonce, nothing, bytes, expected->at, payload->size));
	cr_assert_eq(memcmp(bytes, payload->at, payload->size), 0);
	gcm_close(gcm);
}

static void check_vector(const json_t *vector, enum cipher_kind kind)
{
	const json_t *messages = json_object_get(vector, "messages");
	const struct bytes prologue = field(vector, "init_prologue");
	const struct bytes psk = decode(json_array_get(json_object_get(vector, "init_psks"), 0));
	const struct bytes secrets[] = { field(vector, "init_ephemeral"),
					 field(vector, "resp_ephemeral") };
	const struct bytes hash = field(vector, "handshake_hash");
	struct noise sides[2];

	noise_start(&sides[0], kind, (struct clear){ prologue.at, prologue.size }, psk.at);
	sides[1] = sides[0];
	cr_assert_eq(json_array_size(messages), 6);
	for (size_t i = 0; i < 6; i++) {
		const struct bytes payload = field(json_array_get(messages, i), "payload");
		const struct bytes expected = field(json_array_get(messages, i), "ciphertext");
		uint8_t sent[256], got[256], keys[2][KEY_BYTES];
		struct cipher cipher;

		if (i == 0) {
			noise_write_first(&sides[0], secrets[0].at, payload.at, payload.size, sent);
			cr_assert(noise_read_first(&sides[1], sent, got, payload.size));
		} else if (i == 1) {
			cr_assert(noise_write_second(&sides[1], secrets[1].at, payload.at,
						     payload.size, sent));
			cr_assert(noise_read_second(&sides[0], sent, got, payload.size));
		} else {
			noise_split(&sides[i % 2], keys[0], keys[1]);
			if (kind == CIPHER_AES)
				check_gcm(keys[i % 2], i / 2 - 1, &payload, &expected);
			cipher_set_key(&cipher, kind, keys[i % 2]);
			cipher_encrypt(&cipher, i / 2 - 1, (struct clear){ "", 0 }, sent,
				       payload.at, payload.size);
			cr_assert(cipher_decrypt(&cipher, i / 2 - 1, (struct clear){ "", 0 }, got,
						 sent, payload.size));
		}
		cr_assert_eq(memcmp(sent, expected.at, expected.size), 0, "message %zu", i);
		cr_assert_eq(memcmp(got, payload.at, payload.size), 0, "payload %zu", i);
	}
	cr_assert_eq(memcmp(sides[0].hash, hash.at, KEY_BYTES), 0);
	cr_assert_eq(memcmp(sides[1].hash, hash.at, KEY_BYTES), 0);
}

static void check_protocol(const char *name, enum cipher_kind kind)
{
	const char *folder = getenv("RINGPOST_TEST_DATA");
	char path[4096];
	size_t checked = 0;

	(void)snprintf(path, sizeof(path), "%s/noise-nnpsk0.json", folder ? folder : "");
	if (!(ciphers_available() & kind))
		cr_skip_test("this CPU has no AES-GCM");
	json_t *root = json_load_file(path, 0, NULL);
	const json_t *vectors = json_object_get(root, "vectors");

	if (!root)
		cr_skip_test("needs noise-nnpsk0.json in $RINGPOST_TEST_DATA");
	for (size_t i = 0; i < json_array_size(vectors); i++) {
		const json_t *vector = json_array_get(vectors, i);

		if (strcmp(json_string_value(json_object_get(vector, "protocol_name")), name) ==
		    0) {
			check_vector(vector, kind);
			checked++;
		}
	}
	json_decref(root);
	cr_assert_gt(checked, 0);
}

Test(noise, reproduces_the_vectors_of_aes_gcm)
{
	check_protocol("Noise_NNpsk0_25519_AESGCM_SHA256", CIPHER_AES);
}

Test(noise, reproduces_the_vectors_of_chacha_poly)
{
	check_protocol("Noise_NNpsk0_25519_ChaChaPoly_SHA256", CIPHER_CHACHA);
}
