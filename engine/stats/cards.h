/* What a node keeps on its board, as other processes find it.
 *
 * A board is a row of segments, a segment a row of blocks, and a block a row of cards of one kind
 * and size. Each counter has one writer at a time. A card that comes and goes begins with an id,
 * which is 0 while it is free, is set last, and never repeats: a reader that finds the same id
 * after copying the card has copied one tenant's.
 *
 * The reader may be of another release. Kinds and fields may be added at the end, and any other
 * change needs a new BOARD_VERSION; so does one to the bits of an id or a claim word. */
#pragma once

#include "base.h"
#include "driver.h"

#define BOARD_FILE_NAME "rpost-stats"
#define BOARD_VERSION 1U
#define BOARD_MAGIC 0x74737072U
#define SEGMENT_BYTES (1024 * 1024U)

/* Blocks follow it. */
struct segment {
	alignas(CACHE_LINE) _Atomic(struct segment *) next; /* for the node's own process */
};

enum card_kind {
	CARD_NODE = 1, /* the first block */
	CARD_CORE,
	CARD_MAILBOX,
	CARD_ENDPOINT,
	CARD_CHANNEL,
	CARD_LINK,
};

/* Cards follow it. */
struct block {
	alignas(CACHE_LINE) _Atomic uint32_t size; /* with this head. Set last; 0 ends a segment */
	uint32_t kind;
	uint32_t card_size;
	uint32_t first_slot; /* of mailboxes */
};

/* Mailboxes and channels are on the board themselves, since senders fill them while their reader
 * does nothing. These are the offsets of what tells how full they are. */
struct ring_layout {
	uint32_t tail;
	uint32_t head;
	uint32_t capacity;
	uint32_t attached_bytes;
};

struct board_layout {
	struct ring_layout inbox; /* its tail is a claim word */
	uint32_t backlog_count;
	uint32_t attention;
	uint32_t halted_bits; /* of that */
	struct ring_layout channel;
	uint32_t channel_to;
};

struct node_card {
	_Atomic uint32_t magic; /* while the node is open */
	uint32_t version;
	int32_t pid;		     /* in its own namespace. A forked child has the file too */
	_Atomic uint32_t is_partial; /* later segments are not in the file */
	uint64_t opened_ns;
	uint64_t slow_handler_ns;
	struct rpost_identity identity;
	char driver[16];
	struct board_layout layout;
	/* Any thread adds to these. */
	alignas(CACHE_LINE) _Atomic uint64_t late_replies; /* those that futures dropped */
	_Atomic uint64_t packets_captured;
	_Atomic uint64_t packets_uncaptured;
};

/* Those of struct rpost_counters that a core keeps under the same name. */
#define CORE_COUNTERS(X)            \
	X(messages_handled)         \
	X(packets_sent)             \
	X(packets_received)         \
	X(shm_bytes_sent)           \
	X(shm_bytes_received)       \
	X(sleeps)                   \
	X(late_replies)             \
	X(packets_resent)           \
	X(packets_forwarded)        \
	X(packets_malformed)        \
	X(packets_unknown)          \
	X(packets_unauthentic)      \
	X(packets_replayed)         \
	X(packets_stale)            \
	X(packets_core_full)        \
	X(peers_connected)          \
	X(peers_lost)               \
	X(shm_peers_connected)      \
	X(dead_letters_expired)     \
	X(dead_letters_no_endpoint) \
	X(dead_letters_peer_lost)   \
	X(dead_letters_fenced)      \
	X(dead_letters_other)       \
	X(slow_runs)

struct counters {
#define DECLARE_COUNTER(name) _Atomic uint64_t name;
	CORE_COUNTERS(DECLARE_COUNTER)
#undef DECLARE_COUNTER
	_Atomic uint64_t drops[DROP_REASONS];
};

/* What runs when it is a hook of the node's options, and no endpoint. */
#define RUNNING_HOOK UINT64_MAX

struct core_card {
	_Atomic uint64_t id; /* its index, plus one */
	/* When it last read the clock, and the endpoint that has run last since then, if any. */
	_Atomic uint64_t since_ns;
	_Atomic uint64_t running;
	_Atomic uint64_t busy_ns;
	struct counters counters;
	_Atomic uint64_t longest_run_ns;
	_Atomic uint32_t role; /* enum rpost_core_role */
	_Atomic int32_t cpu;
	_Atomic uint32_t is_lent;
	_Atomic uint32_t is_asleep;
	_Atomic uint32_t has_queue;
};

/* Narrow fields, since there may be millions (local-spawn). Its size follows its name's. */
struct endpoint_card {
	_Atomic uint64_t id; /* the endpoint's */
	_Atomic uint64_t messages_handled;
	_Atomic uint64_t long_runs_ns;
	_Atomic uint32_t longest_run_us;
	_Atomic uint32_t dead_letters;
	union {
		_Atomic uint32_t slow_runs;
		/* Of a blocking endpoint, which is never slow: see run_stamp(). 0 if none runs. */
		_Atomic uint32_t running_since;
	};
	char name[];
};

static inline uint32_t run_stamp(uint64_t now_ns)
{
	return MAX((uint32_t)(now_ns / MILLISECOND), 1);
}

/* The channel follows it. */
struct channel_card {
	alignas(CACHE_LINE) _Atomic uint64_t id;
};

struct link_card {
	alignas(CACHE_LINE) _Atomic uint64_t id;
	_Atomic uint64_t packets_sent;
	_Atomic uint64_t packets_received;
	_Atomic uint64_t packets_resent;
	_Atomic uint64_t bytes_sent;
	_Atomic uint64_t bytes_received;
	_Atomic uint64_t bytes_waiting;
	_Atomic uint64_t rtt_ns;
	uint64_t peer_id;
	uint32_t core;
	uint32_t peer_core;
	uint32_t is_on_shm;
	char peer_name[RPOST_NODE_NAME_MAX + 1];
	char peer_address[104];
};

static inline void count_by(_Atomic uint64_t *counter, uint64_t amount)
{
	store_relaxed(counter, load_relaxed(counter) + amount);
}

static inline void count(_Atomic uint64_t *counter)
{
	count_by(counter, 1);
}
