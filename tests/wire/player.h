/* Plays the scripts in fixtures/ against a real node, as a peer of wire version 1.
 *
 * It stands for every node that has been released. So it sees the node only through the public API
 * and a socket, shares no struct or constant with the engine, and has the cryptography of
 * doc/wire.md a second time. One thread runs both it and the node. doc/wire-fixtures.md has the
 * language.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdnoreturn.h>
#include <string.h>

#define BYTES_MAX 32768

struct bytes {
	size_t size;
	uint8_t at[BYTES_MAX];
};

/* A verb gets the rest of its line. */
struct verb {
	const char *name;
	void (*run)(const char *rest);
};

/* Each ends with a zeroed entry. */
extern const struct verb subject_verbs[], peer_verbs[], cipher_verbs[], ring_verbs[];

static inline uint64_t get_number(const uint8_t *from, size_t size)
{
	uint64_t value = 0;

	while (size-- > 0)
		value = value << 8 | from[size];
	return value;
}

static inline void put_number(uint8_t *to, size_t size, uint64_t value)
{
	for (size_t i = 0; i < size; i++)
		to[i] = (uint8_t)(value >> 8 * i);
}

/* ---- script.c ---- */

/* Names the script's line, and exits. */
__attribute__((format(printf, 1, 2))) noreturn void give_up(const char *format, ...);
noreturn void give_up_on(const char *what, const uint8_t *bytes, size_t size);
void require(bool is_true, const char *what);

/* Lets the node and the peer each take a turn. Gives up once the line has taken too long. */
void take_turns(void);

/* ---- pattern.c ---- */

void bytes_append(struct bytes *bytes, const void *more, size_t size);
void bytes_drop(struct bytes *bytes, size_t size);
void variable_set(const char *name, const void *bytes, size_t size);
const struct bytes *variable_get(const char *name);

/* The bytes that a pattern stands for, which last until the next call. */
const struct bytes *pattern_make(const char *text);
size_t pattern_size(const char *text);

/* If so, the pattern's variables are set. */
bool pattern_matches(const char *text, const uint8_t *bytes, size_t size);

/* ---- subject.c: the node ---- */

bool subject_poll(void);
void subject_close(void);

/* ---- peer.c: datagrams, and one link ---- */

void peer_open(void);
bool peer_poll(void);
uint16_t peer_port(void);

/* Drops what the node has repeated, so that it cannot pass for what a call brings. */
void peer_forget_repeats(void);

/* Gives up if the node has written frames that the script did not read. */
void peer_check_all_read(void);

/* ---- cipher.c. Both leave a LINK alone until a keyed handshake has ended ---- */

void cipher_seal_link(struct bytes *packet);
void cipher_unseal_link(struct bytes *packet);

/* ---- ring.c: shared memory ---- */

bool ring_is_used(void);
void ring_send(const struct bytes *datagram);
bool ring_receive(struct bytes *datagram);
void ring_write(const struct bytes *frames);
bool ring_read(struct bytes *stream);
