/* The handshake. An input is a list of moves for three nodes' peerings and the network between
 * them. Whatever comes, an address has at most one peering that is up, each `up` gets one `down`,
 * the table is bounded, a peer's text is printable, and a HELLO that proved nothing leaves nothing
 * behind. Once the network heals, a dial gives both ends the same peering. */
#include "fuzz.h"
#include "link/keyed.h"
#include "text.h"

#define NODES 3U
#define POOL_SIZE 32U
#define LIVENESS_NS (3 * SECOND)

enum move {
	DIAL,
	DELIVER,
	REPEAT,
	LOSE,
	WAIT,
	RESTART,
	END,
	EXCHANGE,
	FORGE,
	MOVES
};

struct node {
	struct peerings peerings;
	struct rpost_identity identity;
	struct address address;
	struct peering *up[NODES];
	bool was_heard[NODES];
};

struct packet {
	uint32_t from;
	uint32_t to;
	uint32_t size;
	struct keyed_greeting bytes;
};

static struct world {
	struct node nodes[NODES];
	struct packet pool[POOL_SIZE];
	uint32_t pool_count;
	uint32_t peers_max;
	bool has_key;
	bool is_roaming; /* nodes restart at another site */
	uint64_t now_ns;
	uint64_t births;
	size_t bytes_sent;
} world;

static struct node *node_of(struct peerings *peerings)
{
	return container_of(peerings, struct node, peerings);
}

static uint32_t index_of(const struct address *address)
{
	REQUIRE(address->port >= 1 && address->port <= NODES);
	return address->port - 1U;
}

static void on_send(struct peerings *peerings, const struct address *to, const void *bytes,
		    uint32_t size)
{
	struct packet packet = { index_of(&node_of(peerings)->address), index_of(to), size,
				 .bytes.notice.kind = 0 };

	REQUIRE(size <= sizeof(packet.bytes));
	memcpy(&packet.bytes, bytes, size);
	world.bytes_sent += size;
	if (world.pool_count < POOL_SIZE)
		world.pool[world.pool_count++] = packet;
}

static bool is_printable(const char *text, size_t room)
{
	size_t size = strnlen(text, room);

	return size == 0 || !name_fault(text, size, room - 1);
}

static bool on_up(struct peerings *peerings, struct peering *peering)
{
	struct node *node = node_of(peerings);
	uint32_t index = index_of(&peering->address);

	REQUIRE(!node->up[index] && peering->remote_id != 0 && peering->identity.id != 0);
	REQUIRE(peering->datagram_max >= DATAGRAM_MIN && peering->datagram_max <= 1400);
	REQUIRE(peering->message_max <= MIB);
	REQUIRE(is_printable(peering->identity.name, sizeof(peering->identity.name)));
	REQUIRE(is_printable(peering->identity.address, sizeof(peering->identity.address)));
	REQUIRE(!world.has_key || (strcmp(peering->identity.name, "node") == 0 &&
				   peering->datagram_max == 1400 && peering->message_max == MIB));
	node->up[index] = peering;
	node->was_heard[index] = true;
	peering->owner = &node->was_heard[index];
	return true;
}

static bool is_up_at_the_other_end(const struct peering *peering)
{
	for (const struct node *node = world.nodes; node < world.nodes + NODES; node++)
		for (uint32_t i = 0; i < NODES && node->identity.id == peering->identity.id; i++)
			if (node->up[i] && node->up[i]->local_id == peering->remote_id)
				return true;
	return false;
}

/* With a key, no handshake ends a peering that the peer still has, however it was relayed. */
static void on_down(struct peerings *peerings, struct peering *peering, const char *cause)
{
	struct peering **up = &node_of(peerings)->up[index_of(&peering->address)];

	if (world.has_key && cause && !peering->has_failed)
		REQUIRE(!is_up_at_the_other_end(peering));
	REQUIRE(*up == peering);
	*up = NULL;
}

static void on_refused(struct peerings *peerings, const struct address *by, struct denial denial)
{
	(void)peerings;
	REQUIRE(denial.refusal != 0 && index_of(by) < NODES);
}

static bool on_heard(struct peering *peering)
{
	bool *was_heard = peering->owner;
	bool result = *was_heard;

	*was_heard = false;
	return result;
}

/* Stands in for a link, of which the peerings see only the id. */
static void send_link_packet(struct peerings *peerings, const struct peering *peering,
			     uint8_t flags)
{
	struct link_header header = { PACKET_LINK, flags, .to_id = peering->remote_id };
	uint8_t sealed[sizeof(header) + TAG_BYTES];
	struct seal seal;

	if (!world.has_key) {
		on_send(peerings, &peering->address, &header, sizeof(header));
		return;
	}
	header.number = FIRST_NUMBER;
	seal_open(&seal, &peering->session, 0, 0, FIRST_NUMBER);
	on_send(peerings, &peering->address, sealed,
		seal_wrap(&seal, FIRST_NUMBER, sealed, (const uint8_t *)&header, sizeof(header)));
}

static void on_ping(struct peerings *peerings, struct peering *peering, bool on_every_link)
{
	(void)on_every_link;
	send_link_packet(peerings, peering, LINK_PING);
}

static enum peering_need on_need(struct peering *peering)
{
	return (enum peering_need)(peering->local_id % (PEERING_STALLED + 1));
}

static void on_all_present(struct peering *peering)
{
	REQUIRE(peering->state == PEERING_UP);
}

/* The first node has a newer key too, which the others lack. */
static void copy_keys(struct peerings *peerings, struct keyring *ring)
{
	*ring = node_of(peerings) == world.nodes ? (struct keyring){ 2, { { { 2 } }, { { 1 } } } }
						 : (struct keyring){ 1, { { { 1 } } } };
}

/* The last node does not listen. */
static void start(uint32_t index)
{
	static const struct peering_hooks hooks = { .send = on_send,
						    .up = on_up,
						    .down = on_down,
						    .refused = on_refused,
						    .heard = on_heard,
						    .ping = on_ping,
						    .need = on_need,
						    .all_present = on_all_present };
	struct node *node = &world.nodes[index];
	uint64_t id = ++world.births * UINT64_C(0x9e3779b97f4a7c15);
	struct peering_options options = { .hooks = &hooks,
					   .identity = &node->identity,
					   .listening = index < NODES - 1,
					   .peers_max = world.peers_max,
					   .message_max = MIB,
					   .datagram_max = 1400,
					   .liveness_ns = LIVENESS_NS,
					   .copy_keys = world.has_key ? copy_keys : NULL,
					   .ciphers =
						   index == 1 ? CIPHER_CHACHA : ciphers_available(),
					   .epoch_bits = EPOCH_BITS_MAX,
					   .site = world.is_roaming ? id : index + 1,
					   .is_simulated = true };

	node->address = address_from_ipv4(1, (uint16_t)(index + 1));
	node->identity = (struct rpost_identity){ .id = id, .name = "node" };
	if (options.listening)
		memcpy(node->identity.address, ADDRESS_SCHEME, sizeof(ADDRESS_SCHEME));
	memcpy(options.seed, &id, sizeof(id));
	peerings_open(&node->peerings, &options);
}

static void stop(uint32_t index)
{
	peerings_close(&world.nodes[index].peerings);
	for (uint32_t i = 0; i < NODES; i++)
		REQUIRE(!world.nodes[index].up[i]);
}

static void receive_link_packet(struct node *node, const struct packet *packet)
{
	struct link_header header;

	memcpy(&header, &packet->bytes, sizeof(header));
	if (!peerings_confirm_packet(&node->peerings, &world.nodes[packet->from].address,
				     (const uint8_t *)&packet->bytes, packet->size, world.now_ns))
		return;
	struct peering *peering = peering_by_id(&node->peerings, header.to_id);

	REQUIRE(peering && node->up[index_of(&peering->address)] == peering);
	if (world.has_key &&
	    !session_vouches_for(&peering->session, (const uint8_t *)&packet->bytes, packet->size))
		return;
	*(bool *)peering->owner = true;
	if (header.flags & LINK_PING)
		send_link_packet(&node->peerings, peering, 0);
}

static void receive(struct packet packet)
{
	struct node *node = &world.nodes[packet.to];
	uint32_t count = node->peerings.count;

	if (packet.bytes.notice.kind == PACKET_LINK) {
		receive_link_packet(node, &packet);
		return;
	}
	uint8_t *bytes = exact_copy(&packet.bytes, packet.size);

	world.bytes_sent = 0;
	int status = peerings_receive(&node->peerings, &world.nodes[packet.from].address, bytes,
				      packet.size, world.now_ns);

	free(bytes);
	/* With a key, a RESET or REFUSE that proves nothing may still start or end a dial. */
	bool may_dial = status == -EACCES && (packet.bytes.notice.kind == PACKET_RESET ||
					      packet.bytes.notice.kind == PACKET_REFUSE);

	if ((status < 0 && !may_dial) ||
	    (packet.bytes.notice.kind == PACKET_HELLO && !packet.bytes.notice.cookie))
		REQUIRE(node->peerings.count == count && world.bytes_sent <= packet.size);
	/* An address may have one that is up, one dialling, and one half open, or 4 with a key. */
	REQUIRE(node->peerings.count <= (world.has_key ? 6U : 3U) * MIN(world.peers_max, NODES));
}

static struct packet take_packet(uint32_t index)
{
	struct packet packet = world.pool[index];

	world.pool_count--;
	memmove(&world.pool[index], &world.pool[index + 1],
		(world.pool_count - index) * sizeof(packet));
	return packet;
}

static void forge(struct packet packet, struct input *input)
{
	uint8_t ends = input_byte(input);
	size_t at = input_number(input, 2) % sizeof(packet.bytes);
	struct input edit = input_take(input, input_byte(input));

	packet.from = (packet.from + ends % 4) % NODES;
	packet.to = (packet.to + ends / 4 % 4) % NODES;
	if (ends & 0x80)
		packet.size = (uint32_t)(input_number(input, 2) % (sizeof(packet.bytes) + 1));
	memcpy((uint8_t *)&packet.bytes + at, edit.bytes,
	       MIN(edit.size, sizeof(packet.bytes) - at));
	receive(packet);
}

static void pass_time(uint64_t duration_ns)
{
	world.now_ns += duration_ns;
	for (struct node *node = world.nodes; node < world.nodes + NODES; node++)
		if (peerings_deadline(&node->peerings) <= world.now_ns)
			peerings_expire(&node->peerings, world.now_ns);
}

/* With no time passing, the nodes must run out of things to say. */
static void exchange(void)
{
	for (int count = 0; world.pool_count > 0; count++) {
		REQUIRE(count < 2000);
		receive(take_packet(0));
	}
}

static void dial(struct node *node, uint32_t to)
{
	REQUIRE(peerings_dial(&node->peerings, &world.nodes[to].address, world.now_ns,
			      world.now_ns + SECOND) == node->up[to]);
}

static void restart(uint32_t index, bool says_goodbye)
{
	uint32_t sent = world.pool_count;

	stop(index);
	if (!says_goodbye)
		world.pool_count = sent;
	start(index);
}

static void make_move(struct input *input)
{
	enum move move = input_byte(input) % MOVES;
	uint32_t amount = input_byte(input);
	struct node *node = &world.nodes[amount % NODES];
	uint32_t peer = amount / NODES % NODES;
	uint32_t index = amount % MAX(world.pool_count, 1);

	if (move == DIAL)
		dial(node, peer);
	else if (move == WAIT)
		pass_time(UINT64_C(1) << amount % 36);
	else if (move == RESTART)
		restart(amount % NODES, peer == 0);
	else if (move == END && node->up[peer])
		peerings_end(&node->peerings, node->up[peer]->local_id, "it broke the protocol");
	else if (move == EXCHANGE)
		exchange();
	else if (move == DELIVER && world.pool_count > 0)
		receive(take_packet(index));
	else if (move == REPEAT && world.pool_count > 0)
		receive(world.pool[index]);
	else if (move == LOSE && world.pool_count > 0)
		take_packet(index);
	else if (move == FORGE && world.pool_count > 0)
		forge(world.pool[index], input);
}

static bool first_two_agree(void)
{
	const struct peering *there = world.nodes[0].up[1];
	const struct peering *back = world.nodes[1].up[0];

	return there && back && there->remote_id == back->local_id &&
	       back->remote_id == there->local_id;
}

static void heal(void)
{
	for (uint64_t end_ns = world.now_ns + 10 * LIVENESS_NS; !first_two_agree();) {
		REQUIRE(world.now_ns < end_ns);
		dial(&world.nodes[0], 1);
		exchange();
		pass_time(40 * MILLISECOND);
	}
}

void fuzz_one(struct input input)
{
	uint8_t shape = input_byte(&input);
	bool is_crowded = shape % 2;

	world.has_key = shape / 2 % 2;
	world.is_roaming = shape / 4 % 2;
	world.pool_count = 0;
	world.births = 0;
	world.now_ns = 100 * SECOND;
	world.peers_max = is_crowded ? 1 : 16;
	for (uint32_t i = 0; i < NODES; i++)
		start(i);
	while (input.size > 0)
		make_move(&input);
	if (!is_crowded)
		heal();
	for (uint32_t i = 0; i < NODES; i++)
		stop(i);
}

/* Blind changes seldom hit a greeting's fields at the step where they count. */
static void save_forged_greetings(void)
{
	static const uint8_t fields[] = { offsetof(struct greeting, node_id),
					  offsetof(struct greeting, datagram_max) + 1,
					  offsetof(struct greeting, name),
					  offsetof(struct greeting, address) };

	for (size_t field = 0; field < count_of(fields); field++) {
		for (int steps = 2; steps <= 3; steps++) {
			SEED_BYTES_OF(0, DIAL, NODES);
			for (int i = 0; i < steps; i++)
				SEED_BYTES_OF(DELIVER, 0);
			SEED_BYTES_OF(FORGE, 0, 0, fields[field], 0, 1, 1, EXCHANGE, 0);
			seed_save();
		}
	}
}

/* The first node's peering with the second is up, and the third's dial comes as if from the second.
 */
static void save_relayed_dial(void)
{
	SEED_BYTES_OF(2, DIAL, 1, EXCHANGE, 0, DIAL, 2);
	for (int round = 0; round < 2; round++)
		SEED_BYTES_OF(FORGE, 0, 2, 0, 0, 0, LOSE, 0, FORGE, 0, 4, 0, 0, 0, LOSE, 0);
	SEED_BYTES_OF(EXCHANGE, 0);
	seed_save();
}

void fuzz_seeds(void)
{
	save_forged_greetings();
	save_relayed_dial();
	for (uint8_t steps = 0; steps < 6; steps++) {
		for (uint8_t fault = DIAL; fault < (uint8_t)MOVES; fault++) {
			SEED_BYTES_OF((uint8_t)((steps == 5) + 2 * ((steps + fault) % 2)), DIAL,
				      NODES, DIAL, 2);
			for (int i = 0; i < 2 * steps; i++)
				SEED_BYTES_OF(DELIVER, 0);
			SEED_BYTES_OF(fault, 1);
			if (fault == FORGE)
				SEED_BYTES_OF(0, 4 * steps, 0, 1, 7);
			SEED_BYTES_OF(WAIT, 27, EXCHANGE, 0);
			seed_save();
		}
	}
}
