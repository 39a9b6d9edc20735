/* A node's peerings: the handshake that starts each, and the silence, goodbye or restart that ends
 * it. Like the link it is a pure state machine; even its randomness comes from a seed.
 *
 * Each side names a peering by a random id of its own, which the other puts in every packet. A new
 * handshake means new ids, so nothing crosses from one peering to the next. */
#pragma once

#include "address.h"
#include "list.h"
#include "secure/keyring.h"
#include "secure/seal.h"
#include "wire.h"

#define PEERING_BUCKETS 256
#define SEED_BYTES 16

enum peering_state {
	PEERING_DIALLING,
	PEERING_HALF_OPEN, /* welcomed, and waiting for the first link packet */
	PEERING_UP,
};

struct peering {
	struct list by_id;
	struct list by_address;
	struct list by_state; /* on `opening` or `up` */
	enum peering_state state;
	uint32_t local_id;
	uint32_t remote_id;
	uint32_t replaces_id;
	struct address address;
	uint64_t cookie;
	uint64_t retry_ns;
	uint64_t retry_wait_ns;
	uint64_t give_up_ns;
	uint64_t silent_ns;
	uint64_t unanswered_ns; /* since the first ping of this silence; NEVER before that */
	uint64_t called_ns;	/* when the last roll call went out */
	uint64_t present_ns;	/* when the last that counted came back */
	bool has_said_goodbye;
	bool has_failed; /* it was ended by a fault, and not by a close or a restart */
	/* From the handshake. The limits are the lower of the two sides'. */
	struct rpost_identity identity;
	uint32_t message_max;
	uint32_t datagram_max;
	void *owner; /* the user's, from `up` until `down` */
	/* With a key. */
	struct keying *keying; /* until it is up */
	struct session session;
	uint64_t site; /* the peer's. For a dial, that of the peer which `replaces_id` is about */
	uint64_t notices_sent;
	uint64_t notices_seen;
	uint32_t doubts;     /* how often a dial was told, with no proof, that its key is wrong */
	uint64_t doubted_ns; /* when that was first said */
	uint64_t doubted_round_ns; /* `retry_ns` when it last counted */
	uint64_t next_cookie;	   /* the last that a dial was sent after its first, or 0 */
	uint64_t trusted_ns;	   /* a RESET has proved false, and none is heeded before this */
};

enum peering_need {
	PEERING_IDLE,
	PEERING_AWAITED, /* an answer or an ack is due from the peer */
	PEERING_STALLED, /* and a link has not moved for a while */
};

/* Why a dial was refused. The middle three are for REFUSAL_TOO_MANY_PEERS. */
struct denial {
	enum refusal refusal;
	uint32_t peers_max;
	bool has_handshakes; /* some of the places are taken by ones that have not finished */
	bool is_own;	     /* it is this node that is full */
	bool is_hearsay;     /* anyone could have sent it, so the dial goes on */
};

struct peerings;

/* None of these may call back into the peerings. */
struct peering_hooks {
	void (*send)(struct peerings *peerings, const struct address *to, const void *datagram,
		     uint32_t size);
	/* False if there is no memory for it. */
	bool (*up)(struct peerings *peerings, struct peering *peering);
	/* `cause` is NULL when this node is closing. */
	void (*down)(struct peerings *peerings, struct peering *peering, const char *cause);
	void (*refused)(struct peerings *peerings, const struct address *by, struct denial denial);
	/* Whether any of its links has received a packet since the last call. */
	bool (*heard)(struct peering *peering);
	void (*ping)(struct peerings *peerings, struct peering *peering, bool on_every_link);
	/* PEERING_STALLED is reported once for each time that a link says so. */
	enum peering_need (*need)(struct peering *peering);
	/* Every core of both nodes has taken a turn since the last call. */
	void (*all_present)(struct peering *peering);
};

struct peering_options {
	const struct peering_hooks *hooks;
	const struct rpost_identity *identity;
	bool listening;
	uint32_t peers_max;
	uint32_t message_max;
	uint32_t datagram_max;
	uint64_t liveness_ns;
	uint8_t seed[SEED_BYTES];
	/* NULL for a node with no key. Otherwise it gives at least one. */
	void (*copy_keys)(struct peerings *peerings, struct keyring *ring);
	uint8_t ciphers;
	uint8_t epoch_bits;
	uint64_t site;	   /* see secure/site.h */
	bool is_simulated; /* so ephemeral keys come from the seed, and not from the kernel */
};

struct peerings {
	struct peering_options options;
	uint32_t count;
	uint64_t draws;
	uint64_t opening_ns;	  /* no handshake needs attention before this */
	uint64_t opening_rest_ns; /* nor gets any before this */
	uint64_t tick_ns;
	uint64_t ticked_ns;
	uint64_t beat_ns;   /* when a node with many peers next pings the idle ones */
	uint64_t resets_ns; /* when the allowance of resets is whole again */
	struct list opening;
	struct list up;
	struct list by_id[PEERING_BUCKETS];
	struct list by_address[PEERING_BUCKETS];
};

void peerings_open(struct peerings *peerings, const struct peering_options *options);

/* Says goodbye to every peer and forgets it. */
void peerings_close(struct peerings *peerings);

/* Returns the peering with `address` if one is up. Otherwise tries for one until `give_up_ns`. */
struct peering *peerings_dial(struct peerings *peerings, const struct address *address,
			      uint64_t now_ns, uint64_t give_up_ns);

/* Takes any datagram but a link's. -EBADMSG if it is malformed, -ENOENT if nothing awaits it.
 * With a key, also -EACCES if it is not authentic, and -EALREADY if it is a repeat. */
int peerings_receive(struct peerings *peerings, const struct address *from, const uint8_t *datagram,
		     uint32_t size, uint64_t now_ns);

/* A link packet has come for `id`, which no link knows. True if that peering is up, perhaps because
 * of this packet; if there is none, the sender may be sent a reset. */
bool peerings_confirm(struct peerings *peerings, const struct address *from, uint32_t id,
		      uint64_t now_ns);

/* The same for a whole packet, which with a key must be authentic to bring a peering up. */
bool peerings_confirm_packet(struct peerings *peerings, const struct address *from,
			     const uint8_t *datagram, uint32_t size, uint64_t now_ns);

extern const char *const farewell_causes[FAREWELLS];

/* Ends a peering from this side, and tells the peer: also why, if `cause` is one of those. */
void peerings_end(struct peerings *peerings, uint32_t id, const char *cause);

/* Some peering is no longer PEERING_IDLE. */
void peerings_hurry(struct peerings *peerings, uint64_t now_ns);

/* How often a peering that is awaited is looked at, and how often a stalled one has a roll call. */
static inline uint64_t liveness_tick(uint64_t liveness_ns)
{
	return MAX(liveness_ns / 128, 250 * MICROSECOND);
}

static inline uint64_t liveness_roll_call_interval(uint64_t liveness_ns)
{
	return MAX(liveness_ns / 16, 25 * MILLISECOND);
}

static inline uint64_t peerings_opening_deadline(const struct peerings *peerings)
{
	return MAX(peerings->opening_ns, peerings->opening_rest_ns);
}

static inline uint64_t peerings_deadline(const struct peerings *peerings)
{
	return MIN(peerings_opening_deadline(peerings), peerings->tick_ns);
}

void peerings_expire(struct peerings *peerings, uint64_t now_ns);

/* ---- Shared by the files of this folder ---- */

struct peering *peering_add(struct peerings *peerings, const struct address *address,
			    enum peering_state state, uint64_t give_up_ns);
void peering_remove(struct peerings *peerings, struct peering *peering, const char *cause);
struct peering *peering_by_id(const struct peerings *peerings, uint32_t id);
struct peering *peering_by_address(const struct peerings *peerings, const struct address *address,
				   enum peering_state state);

/* The peerings of this address and some others, oldest first. */
const struct list *peerings_bucket(const struct peerings *peerings, const struct address *address);

/* Brings it up in place of any other peering with its address. False if it had to be removed. */
bool peering_establish(struct peerings *peerings, struct peering *peering, uint64_t now_ns);

/* A hash keyed by the seed. */
uint64_t peerings_hash(const struct peerings *peerings, const void *bytes, size_t size);
void peerings_notify(struct peerings *peerings, const struct address *to, struct notice notice);
/* Fills in the ids, and seals it if there is a key. */
void peering_notify(struct peerings *peerings, struct peering *peering, struct notice notice);
void peering_say_goodbye(struct peerings *peerings, struct peering *peering, enum farewell farewell,
			 const char *cause);

void handshake_retry(struct peerings *peerings, struct peering *peering, uint64_t now_ns);
struct greeting handshake_greeting(const struct peerings *peerings, const struct peering *peering,
				   enum packet_kind kind);
bool handshake_greeting_is_valid(const struct greeting *greeting);
/* If the HELLO lacks a good cookie, this sends one. */
bool handshake_check_cookie(struct peerings *peerings, const struct address *from,
			    const struct notice *hello, uint64_t now_ns);
/* The REFUSE for a HELLO. Its `refusal` is 0 if there is no reason for one. */
struct notice handshake_refusal(const struct peerings *peerings, const struct address *from,
				const struct greeting *hello);
/* Sends a REFUSE, and returns -EACCES. */
int handshake_refuse_keys(struct peerings *peerings, const struct address *from,
			  const struct notice *hello, enum refusal refusal);
/* The half-open peering that answers a proven HELLO, or NULL if it needs no answer. `half` is one
 * that may have answered it already, and is replaced if it has not. */
struct peering *handshake_accept(struct peerings *peerings, const struct address *from,
				 const struct greeting *hello, struct peering *half,
				 uint64_t now_ns);
int handshake_take_answer(struct peerings *peerings, const struct greeting *answer,
			  uint64_t now_ns);
int handshake_take_reset(struct peerings *peerings, const struct address *from, uint32_t unknown_id,
			 uint64_t now_ns);

void liveness_start(struct peerings *peerings, struct peering *peering, uint64_t now_ns);
void liveness_expire(struct peerings *peerings, uint64_t now_ns);
/* Takes a BYE, ROLL_CALL or ALL_PRESENT. */
int liveness_receive(struct peerings *peerings, const struct notice *notice, uint64_t now_ns);
