/* The datagrams, as doc/wire.md specifies them. The structs are the bytes: little-endian, with no
 * padding. */
#pragma once

#include "base.h"
#include "ringpost.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the wire structs are little-endian");

#define WIRE_VERSION 1
/* What a 576-byte IP packet holds. Every path must carry this much. */
#define DATAGRAM_MIN 548
/* How far a later version may lengthen its HELLO. */
#define HELLO_BYTES_MAX 544

enum packet_kind {
	PACKET_LINK = 0xb0,
	PACKET_HELLO,
	PACKET_COOKIE,
	PACKET_WELCOME,
	PACKET_REFUSE,
	PACKET_RESET,
	PACKET_BYE,
	PACKET_ROLL_CALL,
	PACKET_ALL_PRESENT,
	PACKET_KINDS_END,
};

/* Both start just below the wrap, so that every link crosses it at once instead of after hours. */
#define FIRST_NUMBER (UINT32_MAX - 15)
#define FIRST_OFFSET (UINT32_MAX - 1023)
/* A sender never has more than this many stream bytes unacknowledged. */
#define STREAM_WINDOW (1U << 21)
#define RANGES_MAX 32

#define LINK_PING 0x80
#define LINK_CONGESTED 0x40
#define LINK_RANGES 0x3f
/* In place of all the flags: padding that tries a size, and the answer to that. */
#define LINK_TRIAL 0x3e
#define LINK_VERDICT 0x3f

/* Followed by the ranges, and then by stream bytes to the end of the datagram. */
struct link_header {
	uint8_t kind;
	uint8_t flags;
	uint8_t to_core;
	uint8_t from_core;
	uint32_t to_id;
	uint32_t number;
	uint32_t offset;
	uint32_t acked_number; /* the highest seen */
	uint32_t acked_offset; /* everything before it has arrived */
};

/* Stream bytes that have arrived beyond a gap. */
struct range {
	uint32_t start;
	uint32_t end;
};

enum refusal {
	REFUSAL_NOT_LISTENING = 1,
	REFUSAL_TOO_MANY_PEERS,
	REFUSAL_STILL_UP, /* the peering to be replaced is alive */
	REFUSAL_SELF,
	REFUSAL_NEEDS_KEY,
	REFUSAL_HAS_NO_KEY,
	REFUSAL_WRONG_KEY,
	REFUSAL_OLD_VERSION, /* only a later version can have cause to send it */
};

/* Why a BYE was sent, in place of a refusal. */
enum farewell {
	FAREWELL_CLOSED,
	FAREWELL_SILENCE,
	FAREWELL_NARROW,
	FAREWELL_STUCK,
	FAREWELLS,
};

/* All of every datagram that is not a link's, but only the start of HELLO and WELCOME. */
struct notice {
	uint8_t kind;
	uint8_t version;
	uint8_t to_core; /* always 0 */
	uint8_t refusal;
	uint32_t to_id;
	uint32_t from_id;
	uint32_t replaces_id;
	uint64_t cookie;
};

struct greeting {
	struct notice notice;
	uint64_t node_id;
	uint32_t message_max;
	uint32_t datagram_max;
	char name[64];
	char address[288];
};

static_assert(sizeof(struct link_header) == 24, "stream bytes start 8-aligned");
static_assert(sizeof(struct notice) <= sizeof(struct link_header), "a reset must not amplify");
static_assert(sizeof(struct greeting) == 392, "doc/wire.md gives this size");

/* Packet numbers and stream offsets wrap, and compare by their distance. */
static inline bool is_before(uint32_t left, uint32_t right)
{
	return (int32_t)(left - right) < 0;
}
