/* Opening a peering: HELLO, COOKIE, HELLO with the cookie, WELCOME, and a link packet to confirm.
 *
 * Until the cookie comes back the responder keeps nothing and answers with less than it was sent.
 * A peering that is up ends only when its successor is confirmed, so a stale or forged datagram
 * costs at most a handshake. With a key, datagrams come here through keyed.c. */
#include "keyed.h"
#include "text.h"

#define RETRY_MIN_NS (5 * MILLISECOND)
#define RETRY_MAX_NS (100 * MILLISECOND)
/* A cookie is good for the period that it was made in, and the next. */
#define COOKIE_PERIOD_NS (10 * SECOND)

static_assert(sizeof(((struct greeting *)0)->name) == sizeof(((struct rpost_identity *)0)->name),
	      "names are copied whole");
static_assert(sizeof(((struct greeting *)0)->address) == RPOST_NODE_ADDRESS_SIZE,
	      "addresses are copied whole");

struct greeting handshake_greeting(const struct peerings *peerings, const struct peering *peering,
				   enum packet_kind kind)
{
	const struct peering_options *options = &peerings->options;
	struct greeting greeting = {
		.notice = { .kind = (uint8_t)kind,
			    .version = WIRE_VERSION,
			    .to_id = peering->remote_id,
			    .from_id = peering->local_id,
			    .replaces_id = peering->replaces_id,
			    .cookie = peering->cookie },
		.node_id = options->identity->id,
		.message_max = options->message_max,
		.datagram_max = options->datagram_max,
	};

	memcpy(greeting.name, options->identity->name, sizeof(greeting.name));
	memcpy(greeting.address, options->identity->address, sizeof(greeting.address));
	return greeting;
}

static void greet(struct peerings *peerings, const struct peering *peering, enum packet_kind kind)
{
	const struct greeting greeting = handshake_greeting(peerings, peering, kind);

	peerings->options.hooks->send(peerings, &peering->address, &greeting, sizeof(greeting));
}

void handshake_retry(struct peerings *peerings, struct peering *peering, uint64_t now_ns)
{
	if (peerings_have_key(peerings))
		keyed_send_hello(peerings, peering);
	else
		greet(peerings, peering, PACKET_HELLO);
	peering->retry_wait_ns = MIN(MAX(2 * peering->retry_wait_ns, RETRY_MIN_NS), RETRY_MAX_NS);
	peering->retry_ns = now_ns + peering->retry_wait_ns;
	peerings->opening_ns = MIN(peerings->opening_ns, peering->retry_ns);
}

/* An address that already has a place may exceed the limit. Otherwise a full node could neither
 * replace a peering nor finish a simultaneous open. */
static bool has_room_for(const struct peerings *peerings, const struct address *address)
{
	return peerings->count < peerings->options.peers_max ||
	       peering_by_address(peerings, address, PEERING_UP) ||
	       peering_by_address(peerings, address, PEERING_HALF_OPEN) ||
	       peering_by_address(peerings, address, PEERING_DIALLING);
}

/* `replaced` is the peering with that address which a RESET has put in doubt, or NULL. */
static void dial(struct peerings *peerings, const struct address *address,
		 const struct peering *replaced, uint64_t now_ns, uint64_t give_up_ns)
{
	struct peering *peering = peering_by_address(peerings, address, PEERING_DIALLING);

	if (peering) {
		peering->give_up_ns = MAX(peering->give_up_ns, give_up_ns);
		return;
	}
	if (!has_room_for(peerings, address)) {
		peerings->options.hooks->refused(
			peerings, address,
			(struct denial){ REFUSAL_TOO_MANY_PEERS, peerings->options.peers_max,
					 !list_is_empty(&peerings->opening), true, false });
		return;
	}
	peering = peering_add(peerings, address, PEERING_DIALLING, give_up_ns);
	if (!peering)
		return;
	if (replaced) {
		peering->replaces_id = replaced->remote_id;
		peering->site = replaced->site;
	}
	handshake_retry(peerings, peering, now_ns);
}

struct peering *peerings_dial(struct peerings *peerings, const struct address *address,
			      uint64_t now_ns, uint64_t give_up_ns)
{
	struct peering *peering = peering_by_address(peerings, address, PEERING_UP);

	if (!peering)
		dial(peerings, address, NULL, now_ns, give_up_ns);
	return peering;
}

static bool text_is_valid(const char *text, size_t room)
{
	size_t size = strnlen(text, room);

	return size == 0 || !name_fault(text, size, room - 1);
}

bool handshake_greeting_is_valid(const struct greeting *greeting)
{
	return greeting->notice.from_id != 0 && greeting->node_id != 0 &&
	       greeting->datagram_max >= DATAGRAM_MIN &&
	       text_is_valid(greeting->name, sizeof(greeting->name)) &&
	       text_is_valid(greeting->address, sizeof(greeting->address));
}

static void learn(const struct peerings *peerings, struct peering *peering,
		  const struct greeting *greeting)
{
	peering->remote_id = greeting->notice.from_id;
	peering->identity.id = greeting->node_id;
	memcpy(peering->identity.name, greeting->name, sizeof(greeting->name));
	memcpy(peering->identity.address, greeting->address, sizeof(greeting->address));
	peering->message_max = MIN(greeting->message_max, peerings->options.message_max);
	peering->datagram_max = MIN(greeting->datagram_max, peerings->options.datagram_max);
}

static uint64_t cookie_for(const struct peerings *peerings, const struct address *from, uint32_t id,
			   uint64_t period)
{
	uint8_t input[sizeof(*from) + sizeof(id) + sizeof(period)];

	memcpy(input, from, sizeof(*from));
	memcpy(input + sizeof(*from), &id, sizeof(id));
	memcpy(input + sizeof(*from) + sizeof(id), &period, sizeof(period));
	return peerings_hash(peerings, input, sizeof(input));
}

static uint8_t reason_to_refuse(const struct peerings *peerings, const struct address *from,
				const struct greeting *hello)
{
	const struct peering *replaced = peering_by_id(peerings, hello->notice.replaces_id);

	if (hello->node_id == peerings->options.identity->id)
		return REFUSAL_SELF;
	if (replaced && replaced->state != PEERING_DIALLING)
		return REFUSAL_STILL_UP;
	if (!peerings->options.listening)
		return REFUSAL_NOT_LISTENING;
	if (!has_room_for(peerings, from))
		return REFUSAL_TOO_MANY_PEERS;
	return 0;
}

/* Our dial has lost to the peer's, and a WELCOME to it must not bring up a second peering. It goes
 * on under a new id, after a pause, in case the HELLO that won was stale. */
static void yield(struct peerings *peerings, struct peering *ours, uint64_t now_ns)
{
	struct peering *next =
		peering_add(peerings, &ours->address, PEERING_DIALLING, ours->give_up_ns);

	if (next) {
		next->replaces_id = ours->replaces_id;
		next->site = ours->site;
		next->retry_ns = now_ns + RETRY_MAX_NS;
		peerings->opening_ns = MIN(peerings->opening_ns, next->retry_ns);
	}
	peering_remove(peerings, ours, NULL);
}

/* Both sides are dialling. A node that does not listen must win, and otherwise the higher id does.
 * But with a key, a dial that a RESET prompted comes first, since only it can replace a peering
 * with the same node. */
static bool beats(const struct peerings *peerings, const struct peering *ours,
		  const struct greeting *hello)
{
	if (hello->address[0] == '\0')
		return false;
	if (peerings_have_key(peerings) && !ours->replaces_id != !hello->notice.replaces_id)
		return ours->replaces_id != 0;
	return peerings->options.identity->id > hello->node_id;
}

struct peering *handshake_accept(struct peerings *peerings, const struct address *from,
				 const struct greeting *hello, struct peering *half,
				 uint64_t now_ns)
{
	struct peering *up = peering_by_address(peerings, from, PEERING_UP);
	struct peering *ours = peering_by_address(peerings, from, PEERING_DIALLING);

	if (up && up->remote_id == hello->notice.from_id)
		return NULL;
	/* The same node either dialled while it was welcoming us, and the ping confirms that
	 * peering, or has given it up, and the reset that comes back makes us dial too. */
	if (up && up->identity.id == hello->node_id && !ours) {
		peerings->options.hooks->ping(peerings, up, false);
		return NULL;
	}
	if (half && half->remote_id == hello->notice.from_id)
		return half;
	if (ours && beats(peerings, ours, hello))
		return NULL;
	if (ours)
		yield(peerings, ours, now_ns);
	if (half)
		peering_remove(peerings, half, NULL);
	half = peering_add(peerings, from, PEERING_HALF_OPEN,
			   now_ns + peerings->options.liveness_ns);
	if (half)
		learn(peerings, half, hello);
	return half;
}

struct notice handshake_refusal(const struct peerings *peerings, const struct address *from,
				const struct greeting *hello)
{
	struct notice answer = { .kind = PACKET_REFUSE,
				 .version = WIRE_VERSION,
				 .refusal = reason_to_refuse(peerings, from, hello),
				 .to_id = hello->notice.from_id };

	if (answer.refusal == REFUSAL_TOO_MANY_PEERS) {
		answer.replaces_id = peerings->options.peers_max;
		answer.cookie = !list_is_empty(&peerings->opening);
	}
	return answer;
}

int handshake_refuse_keys(struct peerings *peerings, const struct address *from,
			  const struct notice *hello, enum refusal refusal)
{
	peerings_notify(peerings, from,
			(struct notice){ .kind = PACKET_REFUSE,
					 .refusal = (uint8_t)refusal,
					 .to_id = hello->from_id });
	return -EACCES;
}

bool handshake_check_cookie(struct peerings *peerings, const struct address *from,
			    const struct notice *hello, uint64_t now_ns)
{
	uint64_t period = now_ns / COOKIE_PERIOD_NS;
	const struct notice answer = { .kind = PACKET_COOKIE,
				       .to_id = hello->from_id,
				       .cookie =
					       cookie_for(peerings, from, hello->from_id, period) };

	if (hello->cookie == answer.cookie ||
	    hello->cookie == cookie_for(peerings, from, hello->from_id, period - 1))
		return true;
	peerings_notify(peerings, from, answer);
	return false;
}

static void take_hello(struct peerings *peerings, const struct address *from,
		       const struct greeting *hello, uint64_t now_ns)
{
	const struct notice refusal = handshake_refusal(peerings, from, hello);

	if (refusal.refusal) {
		peerings_notify(peerings, from, refusal);
		return;
	}
	if (!handshake_check_cookie(peerings, from, &hello->notice, now_ns))
		return;
	const struct peering *half =
		handshake_accept(peerings, from, hello,
				 peering_by_address(peerings, from, PEERING_HALF_OPEN), now_ns);

	if (half)
		greet(peerings, half, PACKET_WELCOME);
}

static void take_refusal(struct peerings *peerings, struct peering *peering,
			 const struct notice *notice, uint64_t now_ns)
{
	enum refusal refusal = notice->refusal;
	struct address address = peering->address;
	struct peering *old = peering_by_address(peerings, &address, PEERING_UP);
	/* Whoever reflects a node's datagrams can make it refuse itself. */
	bool old_is_forgotten = old && old->remote_id == peering->replaces_id &&
				refusal != REFUSAL_STILL_UP && refusal != REFUSAL_SELF;

	peering_remove(peerings, peering, NULL);
	if (old_is_forgotten)
		peering_remove(peerings, old, "it no longer knows this node");
	else if (old && peerings_have_key(peerings))
		old->trusted_ns = now_ns + RETRY_MAX_NS;
	if (refusal != REFUSAL_STILL_UP)
		peerings->options.hooks->refused(peerings, &address,
						 (struct denial){ refusal, notice->replaces_id,
								  notice->cookie != 0, false,
								  false });
}

/* The answer may come from another of the peer's addresses, so only our random id identifies it. */
int handshake_take_answer(struct peerings *peerings, const struct greeting *answer, uint64_t now_ns)
{
	struct peering *peering = peering_by_id(peerings, answer->notice.to_id);

	if (!peering)
		return -ENOENT;
	if (peering->state != PEERING_DIALLING)
		return 0;
	if (answer->notice.kind == PACKET_REFUSE) {
		take_refusal(peerings, peering, &answer->notice, now_ns);
	} else if (answer->notice.kind == PACKET_WELCOME) {
		if (answer->notice.version > WIRE_VERSION)
			return -EBADMSG;
		learn(peerings, peering, answer);
		if (peering_establish(peerings, peering, now_ns))
			peerings->options.hooks->ping(peerings, peering, false);
	} else if (peering->cookie != answer->notice.cookie) {
		keyed_forget(peering);
		peering->cookie = answer->notice.cookie;
		peering->retry_wait_ns = 0;
		handshake_retry(peerings, peering, now_ns);
	}
	return 0;
}

int handshake_take_reset(struct peerings *peerings, const struct address *from, uint32_t unknown_id,
			 uint64_t now_ns)
{
	const struct peering *peering = peering_by_address(peerings, from, PEERING_UP);

	if (!peering || peering->remote_id != unknown_id)
		return -ENOENT;
	if (now_ns >= peering->trusted_ns)
		dial(peerings, from, peering, now_ns, now_ns + peerings->options.liveness_ns);
	return 0;
}

int peerings_receive(struct peerings *peerings, const struct address *from, const uint8_t *datagram,
		     uint32_t size, uint64_t now_ns)
{
	struct greeting greeting = { 0 };
	const struct notice *notice = &greeting.notice;

	/* A newer node's datagram may be longer. */
	memcpy(&greeting, datagram, MIN(size, sizeof(greeting)));
	if (size < sizeof(*notice) || notice->version == 0 || notice->to_core != 0 ||
	    (notice->kind == PACKET_REFUSE && notice->refusal == 0))
		return -EBADMSG;
	if (peerings_have_key(peerings))
		return keyed_receive(peerings, from, datagram, size, now_ns);
	if (notice->kind == PACKET_HELLO && notice->refusal != SUITE_NONE)
		return handshake_refuse_keys(peerings, from, notice, REFUSAL_HAS_NO_KEY);
	if ((notice->kind == PACKET_HELLO || notice->kind == PACKET_WELCOME) &&
	    (size < sizeof(greeting) || !handshake_greeting_is_valid(&greeting)))
		return -EBADMSG;
	switch (notice->kind) {
	case PACKET_HELLO:
		take_hello(peerings, from, &greeting, now_ns);
		return 0;
	case PACKET_COOKIE:
	case PACKET_WELCOME:
	case PACKET_REFUSE:
		return handshake_take_answer(peerings, &greeting, now_ns);
	case PACKET_RESET:
		return handshake_take_reset(peerings, from, notice->from_id, now_ns);
	case PACKET_BYE:
	case PACKET_ROLL_CALL:
	case PACKET_ALL_PRESENT:
		return liveness_receive(peerings, notice, now_ns);
	default:
		return -EBADMSG;
	}
}
