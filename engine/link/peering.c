/* The table of peerings. handshake.c opens them, and liveness.c watches over them. */
#include "keyed.h"

#define RESET_INTERVAL_NS (100 * MICROSECOND)
#define RESET_BURST 64
/* A walk through more handshakes than the first is followed by a rest, of the second for each. */
#define WALK_WITHOUT_REST 32
#define WALK_REST_NS MICROSECOND

static_assert(SEED_BYTES == crypto_shorthash_KEYBYTES, "the seed is a SipHash key");

uint64_t peerings_hash(const struct peerings *peerings, const void *bytes, size_t size)
{
	uint64_t hash;

	crypto_shorthash((unsigned char *)&hash, bytes, size, peerings->options.seed);
	return hash;
}

static size_t address_bucket(const struct peerings *peerings, const struct address *address)
{
	return peerings_hash(peerings, address, sizeof(*address)) % PEERING_BUCKETS;
}

const struct list *peerings_bucket(const struct peerings *peerings, const struct address *address)
{
	return &peerings->by_address[address_bucket(peerings, address)];
}

void peerings_open(struct peerings *peerings, const struct peering_options *options)
{
	*peerings = (struct peerings){ .options = *options, .opening_ns = NEVER, .tick_ns = NEVER };
	list_init(&peerings->opening);
	list_init(&peerings->up);
	for (size_t i = 0; i < PEERING_BUCKETS; i++) {
		list_init(&peerings->by_id[i]);
		list_init(&peerings->by_address[i]);
	}
}

struct peering *peering_by_id(const struct peerings *peerings, uint32_t id)
{
	list_for_each(at, &peerings->by_id[id % PEERING_BUCKETS]) {
		struct peering *peering = container_of(at, struct peering, by_id);

		if (peering->local_id == id)
			return peering;
	}
	return NULL;
}

struct peering *peering_by_address(const struct peerings *peerings, const struct address *address,
				   enum peering_state state)
{
	const struct list *bucket = peerings_bucket(peerings, address);

	list_for_each(at, bucket) {
		struct peering *peering = container_of(at, struct peering, by_address);

		if (peering->state == state && address_equal(&peering->address, address))
			return peering;
	}
	return NULL;
}

struct peering *peering_add(struct peerings *peerings, const struct address *address,
			    enum peering_state state, uint64_t give_up_ns)
{
	struct peering *peering = calloc(1, sizeof(*peering));

	if (!peering)
		return NULL;
	do {
		peerings->draws++;
		peering->local_id = (uint32_t)peerings_hash(peerings, &peerings->draws, 8);
	} while (peering->local_id == 0 || peering_by_id(peerings, peering->local_id));
	peering->state = state;
	peering->address = *address;
	peering->retry_ns = NEVER;
	peering->give_up_ns = give_up_ns;
	list_append(&peerings->by_id[peering->local_id % PEERING_BUCKETS], &peering->by_id);
	list_append(&peerings->by_address[address_bucket(peerings, address)], &peering->by_address);
	list_append(&peerings->opening, &peering->by_state);
	peerings->opening_ns = MIN(peerings->opening_ns, give_up_ns);
	peerings->count++;
	return peering;
}

void peering_remove(struct peerings *peerings, struct peering *peering, const char *cause)
{
	list_remove(&peering->by_id);
	list_remove(&peering->by_address);
	list_remove(&peering->by_state);
	peerings->count--;
	if (peering->state == PEERING_UP)
		peerings->options.hooks->down(peerings, peering, cause);
	keyed_forget(peering);
	wipe(&peering->session);
	free(peering);
}

/* With a key an address may have several, and a late packet must not bring an older one up. */
static void remove_older_halves(struct peerings *peerings, const struct peering *half)
{
	struct peering *oldest;

	while ((oldest = peering_by_address(peerings, &half->address, PEERING_HALF_OPEN)) != half)
		peering_remove(peerings, oldest, NULL);
}

/* These were welcomed while `up` was not, so nothing has checked that they may displace it. A dial
 * starts afresh at each welcome, so if `up` was one they are all older, and none is a successor. */
static void remove_rival_halves(struct peerings *peerings, const struct peering *up, bool was_dial)
{
	list_for_each(at, peerings_bucket(peerings, &up->address)) {
		struct peering *half = container_of(at, struct peering, by_address);

		if (half->state == PEERING_HALF_OPEN &&
		    address_equal(&half->address, &up->address) &&
		    (was_dial || !keyed_is_successor(up, half->site, half->identity.id)))
			peering_remove(peerings, half, NULL);
	}
}

bool peering_establish(struct peerings *peerings, struct peering *peering, uint64_t now_ns)
{
	struct peering *old = peering_by_address(peerings, &peering->address, PEERING_UP);
	bool was_dial = peering->state == PEERING_DIALLING;

	keyed_forget(peering);
	if (!was_dial)
		remove_older_halves(peerings, peering);
	if (old)
		peering_remove(peerings, old,
			       old->identity.id == peering->identity.id ? "it gave this node up"
									: "it restarted");
	if (!peerings->options.hooks->up(peerings, peering)) {
		peering_remove(peerings, peering, NULL);
		return false;
	}
	peering->state = PEERING_UP;
	list_remove(&peering->by_state);
	list_append(&peerings->up, &peering->by_state);
	liveness_start(peerings, peering, now_ns);
	if (peerings_have_key(peerings))
		remove_rival_halves(peerings, peering, was_dial);
	/* Our own dial has nothing left to do. */
	old = peering_by_address(peerings, &peering->address, PEERING_DIALLING);
	if (old)
		peering_remove(peerings, old, NULL);
	return true;
}

void peerings_notify(struct peerings *peerings, const struct address *to, struct notice notice)
{
	notice.version = WIRE_VERSION;
	peerings->options.hooks->send(peerings, to, &notice, sizeof(notice));
}

void peering_notify(struct peerings *peerings, struct peering *peering, struct notice notice)
{
	notice.to_id = peering->remote_id;
	notice.from_id = peering->local_id;
	if (!peerings_have_key(peerings)) {
		peerings_notify(peerings, &peering->address, notice);
		return;
	}
	const struct sealed_notice sealed = peering_seal(peering, notice);

	peerings->options.hooks->send(peerings, &peering->address, &sealed, sizeof(sealed));
}

bool peerings_confirm(struct peerings *peerings, const struct address *from, uint32_t id,
		      uint64_t now_ns)
{
	struct peering *peering = peering_by_id(peerings, id);

	if (peering)
		return peering->state == PEERING_UP ||
		       (peering->state == PEERING_HALF_OPEN &&
			peering_establish(peerings, peering, now_ns));
	if (peerings->resets_ns < now_ns + RESET_BURST * RESET_INTERVAL_NS) {
		peerings->resets_ns = MAX(peerings->resets_ns, now_ns) + RESET_INTERVAL_NS;
		peerings_notify(peerings, from,
				(struct notice){ .kind = PACKET_RESET, .from_id = id });
	}
	return false;
}

bool peerings_confirm_packet(struct peerings *peerings, const struct address *from,
			     const uint8_t *datagram, uint32_t size, uint64_t now_ns)
{
	uint32_t id;

	memcpy(&id, datagram + offsetof(struct link_header, to_id), sizeof(id));
	const struct peering *peering = peering_by_id(peerings, id);

	if (peerings_have_key(peerings) && peering && peering->state == PEERING_HALF_OPEN &&
	    !session_vouches_for(&peering->session, datagram, size))
		return false;
	return peerings_confirm(peerings, from, id, now_ns);
}

void peering_say_goodbye(struct peerings *peerings, struct peering *peering, enum farewell farewell,
			 const char *cause)
{
	peering->has_failed = cause != NULL;
	if (peering->state != PEERING_DIALLING)
		peering_notify(peerings, peering,
			       (struct notice){ .kind = PACKET_BYE, .refusal = (uint8_t)farewell });
	peering_remove(peerings, peering, cause);
}

void peerings_close(struct peerings *peerings)
{
	list_splice(&peerings->up, &peerings->opening);
	list_for_each(at, &peerings->up)
		peering_say_goodbye(peerings, container_of(at, struct peering, by_state),
				    FAREWELL_CLOSED, NULL);
	peerings->opening_ns = peerings->tick_ns = NEVER;
}

/* Thousands of dials fall due at as many different times, and the rest keeps that from meaning a
 * walk through all of them for each. */
static void expire_handshakes(struct peerings *peerings, uint64_t now_ns)
{
	uint64_t walked = 0;

	peerings->opening_ns = NEVER;
	list_for_each(at, &peerings->opening) {
		struct peering *peering = container_of(at, struct peering, by_state);

		walked++;
		if (peering->give_up_ns <= now_ns) {
			peering_remove(peerings, peering, NULL);
			continue;
		}
		if (peering->retry_ns <= now_ns)
			handshake_retry(peerings, peering, now_ns);
		peerings->opening_ns = MIN(peerings->opening_ns, peering->retry_ns);
		peerings->opening_ns = MIN(peerings->opening_ns, peering->give_up_ns);
	}
	if (walked > WALK_WITHOUT_REST)
		peerings->opening_rest_ns = now_ns + walked * WALK_REST_NS;
}

void peerings_expire(struct peerings *peerings, uint64_t now_ns)
{
	if (peerings_opening_deadline(peerings) <= now_ns)
		expire_handshakes(peerings, now_ns);
	if (peerings->tick_ns <= now_ns)
		liveness_expire(peerings, now_ns);
}
