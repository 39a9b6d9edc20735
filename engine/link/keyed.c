/* The handshake of nodes that have a key. handshake.c still decides who is welcomed, and this file
 * lets only what is authentic reach it.
 *
 * Noise starts once the dialler has a cookie, and vouches for that cookie. So a HELLO that was
 * recorded is worthless from any other address, and from its own after 20 s. Until then it can at
 * most make a half-open peering, which displaces nothing and which nobody can confirm.
 *
 * Anyone can relay a handshake between any two members, under any source address. So a handshake
 * ends a peering only if it is with a node at the peer's own site, and else silence has to. */
#include "keyed.h"

#define PROLOGUE "ringpost 1"
#define HALF_OPEN_PER_ADDRESS 4
/* Anyone can say that the key is wrong, so a dial ends only if it hears nothing else for long. */
#define DOUBTS_TO_GIVE_UP 8
#define DOUBT_NS (500 * MILLISECOND)

const char *refusal_explain_keys(enum refusal refusal)
{
	if (refusal == REFUSAL_NEEDS_KEY)
		return "that node requires a cluster key and this one has none; set key_file here";
	if (refusal == REFUSAL_HAS_NO_KEY)
		return "this node has a cluster key and that one has none; set key_file there";
	return "that node has a different cluster key; give both the same key file";
}

void keyed_forget(struct peering *peering)
{
	if (peering->keying)
		wipe(peering->keying);
	free(peering->keying);
	peering->keying = NULL;
}

static void draw_secret(struct peerings *peerings, uint8_t secret[KEY_BYTES])
{
	if (!peerings->options.is_simulated) {
		randombytes_buf(secret, KEY_BYTES);
		return;
	}
	peerings->draws++;
	crypto_generichash(secret, KEY_BYTES, (const uint8_t *)&peerings->draws,
			   sizeof(peerings->draws), peerings->options.seed, SEED_BYTES);
}

/* Every CPU runs this cipher, so the handshake itself has no choice to tamper with. */
static void start(struct noise *noise, const struct rpost_key *key)
{
	noise_start(noise, CIPHER_CHACHA, (struct clear){ PROLOGUE, strlen(PROLOGUE) }, key->bytes);
}

static void send(struct peerings *peerings, const struct address *to, const void *datagram,
		 uint32_t size)
{
	peerings->options.hooks->send(peerings, to, datagram, size);
}

static struct keyed_payload payload_of(const struct peerings *peerings,
				       const struct peering *peering, enum packet_kind kind)
{
	struct keyed_payload payload = { .greeting = handshake_greeting(peerings, peering, kind),
					 .ciphers = peerings->options.ciphers,
					 .epoch_bits = peerings->options.epoch_bits,
					 .site = peerings->options.site,
					 .replaces_site =
						 peering->replaces_id ? peering->site : 0 };

	payload.greeting.notice.refusal = SUITE_NOISE;
	return payload;
}

/* The first key is tried alone until somebody says that it is wrong. */
static void write_hellos(struct peerings *peerings, struct peering *dial,
			 const struct keyed_payload *payload)
{
	struct keying *keying = dial->keying;
	uint8_t secret[KEY_BYTES];
	struct keyring ring;

	peerings->options.copy_keys(peerings, &ring);
	/* What was written under keys that have been replaced, and what was said of it, is void. */
	if (keying->count > 0 && sodium_memcmp(&ring, &keying->ring, sizeof(ring)) != 0) {
		wipe(keying);
		dial->doubts = 0;
	}
	keying->ring = ring;
	for (; keying->count < (dial->doubts > 0 ? ring.count : 1); keying->count++) {
		struct noise *noise = &keying->noises[keying->count];
		struct keyed_greeting *hello = &keying->greetings[keying->count];

		hello->notice = payload->greeting.notice;
		draw_secret(peerings, secret);
		start(noise, &ring.keys[keying->count]);
		noise_write_first(noise, secret, payload, sizeof(*payload), hello->message);
	}
	wipe(&secret);
	wipe(&ring);
	wipe_stack();
}

void keyed_send_hello(struct peerings *peerings, struct peering *dial)
{
	if (dial->next_cookie != 0 && dial->next_cookie != dial->cookie) {
		keyed_forget(dial);
		dial->cookie = dial->next_cookie;
	}
	const struct keyed_payload payload = payload_of(peerings, dial, PACKET_HELLO);

	if (dial->cookie == 0) {
		send(peerings, &dial->address, &payload.greeting.notice, sizeof(struct notice));
		return;
	}
	if (!dial->keying)
		dial->keying = calloc(1, sizeof(*dial->keying));
	if (!dial->keying)
		return;
	write_hellos(peerings, dial, &payload);
	for (uint32_t i = 0; i < dial->keying->count; i++)
		send(peerings, &dial->address, &dial->keying->greetings[i],
		     sizeof(struct keyed_greeting));
}

static bool vouches_for(const struct keyed_payload *payload, const struct notice *notice)
{
	return memcmp(&payload->greeting.notice, notice, sizeof(*notice)) == 0;
}

static bool payload_is_valid(const struct keyed_payload *payload)
{
	return handshake_greeting_is_valid(&payload->greeting) && payload->epoch_bits > 0;
}

/* A later version's payload may be longer, and the rest of it is dropped. */
static bool read_hello(struct peerings *peerings, const uint8_t *hello, uint32_t size,
		       struct noise *noise, struct keyed_payload *payload)
{
	uint8_t whole[HELLO_BYTES_MAX];
	struct keyring ring;
	bool is_authentic = false;

	peerings->options.copy_keys(peerings, &ring);
	for (uint32_t i = 0; i < ring.count && !is_authentic; i++) {
		start(noise, &ring.keys[i]);
		is_authentic = noise_read_first(noise, hello + sizeof(struct notice), whole,
						size - sizeof(struct notice) - NOISE_OVERHEAD);
	}
	if (is_authentic)
		memcpy(payload, whole, sizeof(*payload));
	wipe(&ring);
	return is_authentic;
}

static bool write_welcome(struct peerings *peerings, struct peering *half, struct noise *noise,
			  const struct keyed_payload *hello)
{
	struct keyed_payload payload = payload_of(peerings, half, PACKET_WELCOME);
	struct keying *keying = half->keying = calloc(1, sizeof(*keying));
	uint8_t secret[KEY_BYTES];

	if (!keying)
		return false;
	payload.ciphers =
		payload.ciphers & hello->ciphers & CIPHER_AES ? CIPHER_AES : CIPHER_CHACHA;
	payload.epoch_bits = MIN(payload.epoch_bits, hello->epoch_bits);
	half->site = hello->site;
	memcpy(keying->answered, noise->remote, KEY_BYTES);
	keying->greetings[0].notice = payload.greeting.notice;
	draw_secret(peerings, secret);
	bool is_written = noise_write_second(noise, secret, &payload, sizeof(payload),
					     keying->greetings[0].message);

	wipe(&secret);
	half->session =
		(struct session){ .kind = payload.ciphers, .epoch_bits = payload.epoch_bits };
	noise_split(noise, half->session.receiving, half->session.sending);
	return is_written;
}

/* The half-open peering that has answered this very HELLO, if any; and how many the address has. */
static struct peering *find_half(const struct peerings *peerings, const struct address *from,
				 const struct noise *noise, uint32_t *count)
{
	struct peering *found = NULL;

	list_for_each(at, peerings_bucket(peerings, from)) {
		struct peering *half = container_of(at, struct peering, by_address);

		if (half->state != PEERING_HALF_OPEN || !address_equal(&half->address, from))
			continue;
		++*count;
		if (memcmp(half->keying->answered, noise->remote, KEY_BYTES) == 0)
			found = half;
	}
	return found;
}

/* Only the node at that site can say that a peering has been forgotten there. */
static struct notice refusal_for(const struct peerings *peerings, const struct address *from,
				 const struct keyed_payload *hello)
{
	const struct notice *notice = &hello->greeting.notice;

	if (notice->replaces_id == 0 || hello->replaces_site == peerings->options.site)
		return handshake_refusal(peerings, from, &hello->greeting);
	return (struct notice){ .kind = PACKET_REFUSE,
				.version = WIRE_VERSION,
				.refusal = REFUSAL_STILL_UP,
				.to_id = notice->from_id };
}

static int answer_hello(struct peerings *peerings, const struct address *from, struct noise *noise,
			const struct keyed_payload *hello, uint64_t now_ns)
{
	struct keyed_refusal refusal = { .notice = refusal_for(peerings, from, hello) };
	struct peering *up = peering_by_address(peerings, from, PEERING_UP);
	uint32_t count = 0;

	if (refusal.notice.refusal) {
		noise_tag(noise, (struct clear){ &refusal.notice, sizeof(refusal.notice) },
			  refusal.tag);
		send(peerings, from, &refusal, sizeof(refusal));
		return 0;
	}
	if (up && up->remote_id != hello->greeting.notice.from_id &&
	    !keyed_is_successor(up, hello->site, hello->greeting.node_id)) {
		peerings->options.hooks->ping(peerings, up, false);
		return -EALREADY;
	}
	struct peering *half = find_half(peerings, from, noise, &count);

	half = handshake_accept(peerings, from, &hello->greeting, half, now_ns);
	if (!half)
		return -EALREADY;
	bool is_new = !half->keying;

	if (is_new && !write_welcome(peerings, half, noise, hello)) {
		peering_remove(peerings, half, NULL);
		return -EBADMSG;
	}
	send(peerings, from, &half->keying->greetings[0], sizeof(struct keyed_greeting));
	if (is_new && count >= HALF_OPEN_PER_ADDRESS)
		peering_remove(peerings, peering_by_address(peerings, from, PEERING_HALF_OPEN),
			       NULL);
	return 0;
}

static int take_hello(struct peerings *peerings, const struct address *from,
		      const struct notice *notice, const uint8_t *hello, uint32_t size,
		      uint64_t now_ns)
{
	struct keyed_payload payload;
	struct noise noise;
	int status = -EACCES;

	if (notice->refusal != SUITE_NOISE)
		return handshake_refuse_keys(peerings, from, notice, REFUSAL_NEEDS_KEY);
	if (!handshake_check_cookie(peerings, from, notice, now_ns))
		return 0;
	if (size < sizeof(struct keyed_greeting) || size > HELLO_BYTES_MAX)
		return -EBADMSG;
	if (!read_hello(peerings, hello, size, &noise, &payload))
		handshake_refuse_keys(peerings, from, notice, REFUSAL_WRONG_KEY);
	else if (vouches_for(&payload, notice))
		status = payload_is_valid(&payload)
				 ? answer_hello(peerings, from, &noise, &payload, now_ns)
				 : -EBADMSG;
	wipe(&noise);
	wipe_stack();
	return status;
}

static bool read_welcome(struct peering *dial, const struct keyed_greeting *welcome,
			 struct keyed_payload *payload)
{
	bool is_authentic = false;

	for (uint32_t i = 0; dial->keying && i < dial->keying->count && !is_authentic; i++) {
		struct noise noise = dial->keying->noises[i];

		is_authentic =
			noise_read_second(&noise, welcome->message, payload, sizeof(*payload)) &&
			vouches_for(payload, &welcome->notice);
		if (is_authentic)
			noise_split(&noise, dial->session.sending, dial->session.receiving);
		wipe(&noise);
	}
	wipe_stack();
	return is_authentic;
}

static int take_welcome(struct peerings *peerings, struct peering *dial,
			const struct keyed_greeting *welcome, uint32_t size, uint64_t now_ns)
{
	struct keyed_payload payload;

	if (size != sizeof(*welcome) || !read_welcome(dial, welcome, &payload))
		return -EACCES;
	if (!payload_is_valid(&payload) || payload.epoch_bits > peerings->options.epoch_bits ||
	    (payload.ciphers != CIPHER_AES && payload.ciphers != CIPHER_CHACHA) ||
	    !(payload.ciphers & peerings->options.ciphers))
		return -EBADMSG;
	dial->site = payload.site;
	dial->session.kind = payload.ciphers;
	dial->session.epoch_bits = payload.epoch_bits;
	return handshake_take_answer(peerings, &payload.greeting, now_ns);
}

static bool refusal_is_authentic(const struct keying *keying, const struct keyed_refusal *refusal)
{
	uint8_t tag[TAG_BYTES];

	for (uint32_t i = 0; keying && i < keying->count; i++) {
		noise_tag(&keying->noises[i],
			  (struct clear){ &refusal->notice, sizeof(refusal->notice) }, tag);
		if (crypto_verify_16(tag, refusal->tag) == 0)
			return true;
	}
	return false;
}

/* A node that lacks our key cannot prove that it does. What it says never touches a peering that
 * is up. */
static int take_doubt(struct peerings *peerings, struct peering *dial, enum refusal refusal,
		      uint64_t now_ns)
{
	struct address address = dial->address;

	if (refusal != REFUSAL_HAS_NO_KEY && refusal != REFUSAL_WRONG_KEY)
		return -EACCES;
	/* One counts for each round of HELLOs, so that a batch cannot outrun the real answer. */
	if (dial->doubts > 0 && dial->doubted_round_ns == dial->retry_ns)
		return -EACCES;
	dial->doubted_round_ns = dial->retry_ns;
	if (dial->doubts++ == 0)
		dial->doubted_ns = now_ns;
	bool is_over = dial->doubts >= DOUBTS_TO_GIVE_UP && now_ns - dial->doubted_ns >= DOUBT_NS;

	if (is_over)
		peering_remove(peerings, dial, NULL);
	peerings->options.hooks->refused(
		peerings, &address, (struct denial){ .refusal = refusal, .is_hearsay = !is_over });
	return -EACCES;
}

union keyed_datagram {
	struct notice notice;
	struct keyed_greeting greeting;
	struct keyed_refusal refusal;
};

static int take_answer(struct peerings *peerings, struct peering *dial,
		       const union keyed_datagram *answer, uint32_t size, uint64_t now_ns)
{
	const struct notice *notice = &answer->notice;

	if (dial->state != PEERING_DIALLING)
		return -EALREADY;
	/* Anyone can send a cookie, and taking one up costs a key pair and forfeits the WELCOME
	 * that may be on its way. So all but the first wait for the next round. */
	if (notice->kind == PACKET_COOKIE && dial->cookie != 0) {
		dial->next_cookie = notice->cookie;
		return 0;
	}
	if (notice->kind == PACKET_WELCOME)
		return take_welcome(peerings, dial, &answer->greeting, size, now_ns);
	if (notice->kind == PACKET_REFUSE &&
	    (size != sizeof(answer->refusal) ||
	     !refusal_is_authentic(dial->keying, &answer->refusal)))
		return take_doubt(peerings, dial, notice->refusal, now_ns);
	return handshake_take_answer(peerings, &(struct greeting){ .notice = *notice }, now_ns);
}

int keyed_receive(struct peerings *peerings, const struct address *from, const uint8_t *datagram,
		  uint32_t size, uint64_t now_ns)
{
	union keyed_datagram copy = { .greeting = { { 0 }, { 0 } } };
	struct notice inner;

	memcpy(&copy, datagram, MIN(size, sizeof(copy)));
	if (copy.notice.kind == PACKET_HELLO)
		return take_hello(peerings, from, &copy.notice, datagram, size, now_ns);
	if (copy.notice.kind == PACKET_RESET)
		return handshake_take_reset(peerings, from, copy.notice.from_id, now_ns) < 0
			       ? -ENOENT
			       : -EACCES;
	struct peering *peering = peering_by_id(peerings, copy.notice.to_id);

	if (!peering)
		return -ENOENT;
	if (copy.notice.kind == PACKET_COOKIE || copy.notice.kind == PACKET_WELCOME ||
	    copy.notice.kind == PACKET_REFUSE)
		return take_answer(peerings, peering, &copy, size, now_ns);
	int status = peering_unseal(peering, datagram, size, &inner);

	if (status == 0 && (inner.kind < PACKET_BYE || inner.kind > PACKET_ALL_PRESENT))
		return -EBADMSG;
	return status < 0 ? status : liveness_receive(peerings, &inner, now_ns);
}
