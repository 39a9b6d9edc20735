/* One link's seals, with the packets in the test's hands. */
#include "secure/seal.h"

#include <criterion/criterion.h>

#include "link/wire.h"
#include "sim/random.h"

#define PLAIN 40U

struct packet {
	uint8_t bytes[PLAIN + TAG_BYTES];
};

static struct seal open_end(bool is_left, uint8_t local_core, uint8_t remote_core)
{
	struct session session = { .sending = { is_left },
				   .receiving = { !is_left },
				   .epoch_bits = 4,
				   .kind = ciphers_available() & CIPHER_AES ? CIPHER_AES
									    : CIPHER_CHACHA };
	struct seal seal;

	gcm_start();
	seal_open(&seal, &session, local_core, remote_core, FIRST_NUMBER);
	return seal;
}

static struct packet wrap(struct seal *seal, uint64_t number)
{
	struct packet packet = { { 0 } };

	memcpy(packet.bytes, &(struct link_header){ .number = (uint32_t)number },
	       sizeof(struct link_header));
	seal_wrap(seal, number, packet.bytes, packet.bytes, PLAIN);
	return packet;
}

static int unwrap(struct seal *seal, struct packet packet)
{
	return seal_unwrap(seal, packet.bytes, packet.bytes, sizeof(packet.bytes));
}

Test(seal, each_link_and_direction_has_its_own_key)
{
	struct seal sender = open_end(true, 1, 2);
	struct seal others[] = { sender, open_end(true, 2, 1), open_end(false, 1, 2),
				 open_end(false, 2, 0), open_end(false, 0, 1) };
	struct seal receiver = open_end(false, 2, 1);
	struct packet packet = wrap(&sender, FIRST_NUMBER);

	for (size_t i = 0; i < count_of(others); i++)
		cr_assert_eq(unwrap(&others[i], packet), -EACCES, "%zu", i);
	cr_assert_eq(unwrap(&receiver, packet), PLAIN);
}

Test(seal, the_key_changes_with_the_epoch_and_the_nonce_has_64_bits)
{
	struct seal sender = open_end(true, 0, 0);
	const struct cipher before = sender.sending.cipher;
	struct packet first = wrap(&sender, FIRST_NUMBER + UINT64_C(15));

	cr_assert_eq(memcmp(before.key, sender.sending.cipher.key, KEY_BYTES), 0);
	wrap(&sender, FIRST_NUMBER + UINT64_C(16));
	cr_assert_neq(memcmp(before.key, sender.sending.cipher.key, KEY_BYTES), 0);
	struct packet later = wrap(&sender, FIRST_NUMBER + 15 + (UINT64_C(1) << 32));

	cr_assert_neq(memcmp(&first, &later, PLAIN), 0);
}

Test(seal, takes_each_number_once_within_the_window_in_any_order_over_many_epochs)
{
	static bool was_taken[1 << 17];
	struct seal sender = open_end(true, 0, 0), receiver = open_end(false, 0, 0);
	struct sim_random random = { 1 };
	uint64_t highest = 0, late = 0, repeats = 0, stale = 0;

	for (uint64_t front = 0; front < 100000;
	     front += sim_random_below(&random, 1000) ? 3 : 2500) {
		uint64_t back = sim_random_below(&random, 2400);
		uint64_t index = front - MIN(back, front);
		bool is_stale = index + REPLAY_WINDOW <= highest;
		bool is_fresh = !is_stale && !was_taken[index];

		cr_assert_eq(unwrap(&receiver, wrap(&sender, FIRST_NUMBER + index)),
			     is_fresh ? (int)PLAIN : -EALREADY);
		late += is_fresh && index + 16 < highest;
		repeats += !is_stale && !is_fresh;
		stale += is_stale;
		was_taken[index] = true;
		highest = MAX(highest, index);
	}
	cr_assert(late > 0 && repeats > 0 && stale > 0);
}

/* The first sender uses libsodium, and the others libgcrypt. */
Test(seal, gives_the_same_bytes_when_sped_up_at_every_size_and_over_many_epochs)
{
	static uint8_t plain[9000], slow[sizeof(plain) + TAG_BYTES], fast[sizeof(slow) + 8];
	struct seal senders[] = { open_end(true, 0, 0), open_end(true, 0, 0) };
	struct seal receiver = open_end(false, 0, 0);
	struct sim_random random = { 1 };
	uint64_t number = FIRST_NUMBER;

	if (!(ciphers_available() & CIPHER_AES))
		cr_skip_test("this CPU has no AES-GCM");
	seal_speed_up(&senders[1]);
	seal_speed_up(&receiver);
	sim_random_fill(&random, plain, sizeof(plain));
	for (uint32_t size = 24; size <= sizeof(plain); size += 8, number++) {
		uint8_t *odd = fast + number % 8;

		memcpy(plain + offsetof(struct link_header, number), &number, sizeof(uint32_t));
		seal_wrap(&senders[0], number, slow, plain, size);
		seal_wrap(&senders[1], number, odd, plain, size);
		cr_assert_eq(memcmp(slow, odd, size + TAG_BYTES), 0, "%u bytes", size);
		odd[SEAL_CLEAR_BYTES + sim_random_below(&random, size + 4)] ^= 1;
		cr_assert_eq(seal_unwrap(&receiver, odd, odd, size + TAG_BYTES), -EACCES);
		cr_assert_eq(seal_unwrap(&receiver, slow, slow, size + TAG_BYTES), (int)size);
		cr_assert_eq(memcmp(slow, plain, size), 0);
	}
	cr_assert(senders[1].sending.gcm && receiver.receiving.gcm);
	seal_close(&senders[1]);
	seal_close(&receiver);
}

Test(seal, no_flipped_bit_passes_or_spoils_the_genuine_packet)
{
	struct seal sender = open_end(true, 0, 0), receiver = open_end(false, 0, 0);
	const struct packet packet = wrap(&sender, FIRST_NUMBER);

	seal_speed_up(&receiver);
	for (size_t bit = 0; bit < 8 * sizeof(packet); bit++) {
		struct packet altered = packet;

		altered.bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
		cr_assert_lt(unwrap(&receiver, altered), 0);
	}
	cr_assert_eq(unwrap(&receiver, packet), PLAIN);
	seal_close(&receiver);
}
