/* A whole simulated node. A real peer connects and sends, and then the input speaks in its place:
 * frames in order on its link, datagrams of any kind, and silence. The node must go on serving a
 * second, honest peer, end each ask once, keep its memory bounded, close, and leak nothing. */
#include "node.h"
#include "fuzz.h"
#include "link/frame.h"
#include "simulator/simulator.h"

#define HOSTILE_PORT 7002
#define PAYLOAD_MAX 1024U
#define MOVES_MAX 200
#define HEAP_MAX (128 * MIB)
#define LIVENESS_NS (100 * MILLISECOND)

enum move {
	FRAME,
	STREAM,
	DATAGRAM,
	WAIT,
	ASK_HOSTILE,
	ASK_HONESTLY,
	MOVES
};
/* The first byte of a frame's word, unless that is the word. */
enum word {
	WORD_ECHO = 0xd0,
	WORD_POWER,
	WORD_RAW,
	WORD_OVERHEARD = 0xe0
};

static struct world {
	struct rpost_sim *sim;
	struct rpost_node *server;
	struct rpost_ref echo;	       /* the honest peer's */
	struct rpost_ref hostile_echo; /* the server's */
	uint64_t echo_id;
	bool is_hijacked;
	bool has_key;
	struct session sessions[2]; /* the server's and the hostile peer's, once they are known */
	struct address server_address;
	struct address hostile_address;
	struct link_header header; /* of the hostile peer's next packet */
	uint64_t overheard[32];	   /* the last words that it was sent, where the ids are */
	uint32_t overheard_count;
	struct rpost_future *asks[MOVES_MAX];
	uint32_t ask_count;
} world;

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct rpost_ref sender;

	(void)self;
	REQUIRE(message->size <= MIB && (message->size == 0 || (uintptr_t)message->data % 8 == 0));
	free(exact_copy(message->size ? message->data : "", message->size));
	if (message->type % 2 && rpost_sender(message, &sender) == 0)
		rpost_ref_release(sender);
	return message->is_ask ? rpost_reply(message, message->data, message->size) : 0;
}

/* Follows both directions of the hostile peer's link, and once hijacked drops what it is sent. */
static bool overhear_plain(void *context, const struct datagram *datagram, const struct address *to)
{
	bool is_from_hostile = datagram->from.port == HOSTILE_PORT;
	struct link_header header;

	(void)context;
	if (!is_from_hostile && to->port != HOSTILE_PORT)
		return false;
	memcpy(&header, datagram->bytes, sizeof(header));
	if (header.kind != PACKET_LINK || (header.flags & LINK_RANGES))
		return world.is_hijacked;
	uint32_t end = header.offset + datagram->size - (uint32_t)sizeof(header);

	if (is_from_hostile && !world.is_hijacked) {
		world.hostile_address = datagram->from;
		world.server_address = *to;
		world.header = header;
		world.header.offset = end;
	} else if (!is_from_hostile) {
		world.header.acked_number = header.number;
		world.header.acked_offset = end;
		for (size_t at = sizeof(header); at < MIN(datagram->size, 256); at += 8)
			memcpy(&world.overheard[world.overheard_count++ %
						count_of(world.overheard)],
			       datagram->bytes + at, 8);
	}
	return world.is_hijacked;
}

static bool overhear(void *context, const struct datagram *datagram, const struct address *to)
{
	static uint8_t packet[DATAGRAM_MAX];
	struct datagram plain = *datagram;
	struct seal seal;

	if (!world.has_key || datagram->bytes[0] != PACKET_LINK ||
	    (datagram->from.port != HOSTILE_PORT && to->port != HOSTILE_PORT))
		return overhear_plain(context, datagram, to);
	if (!world.sessions[0].kind)
		return false;
	seal_open(&seal, &world.sessions[to->port == HOSTILE_PORT], datagram->bytes[2],
		  datagram->bytes[3], FIRST_NUMBER);
	int size = seal_unwrap(&seal, packet, datagram->bytes, datagram->size);

	REQUIRE(size > 0);
	plain.bytes = packet;
	plain.size = (uint32_t)size;
	return overhear_plain(context, &plain, to);
}

static void inject(const void *bytes, size_t size)
{
	sim_network_inject(simulator_network(world.sim),
			   &(struct datagram){ .bytes = bytes,
					       .size = (uint32_t)size,
					       .from = world.hostile_address },
			   &world.server_address, 0);
}

/* `packet` has room for the tag. */
static void inject_as_peer(uint8_t *packet, size_t size)
{
	struct link_header header;
	struct seal seal;

	if (world.has_key && size >= sizeof(header) && packet[0] == PACKET_LINK) {
		memcpy(&header, packet, sizeof(header));
		seal_open(&seal, &world.sessions[1], header.from_core, header.to_core,
			  FIRST_NUMBER);
		size = seal_wrap(&seal, (uint64_t)FIRST_NUMBER + (header.number - FIRST_NUMBER),
				 packet, packet, (uint32_t)size);
	}
	inject(packet, size);
}

static void send_stream(struct input stream)
{
	uint8_t datagram[sizeof(world.header) + PAYLOAD_MAX + TAG_BYTES];

	stream.size -= stream.size % 8;
	do {
		struct input payload = input_take(&stream, PAYLOAD_MAX);

		world.header.number++;
		memcpy(datagram, &world.header, sizeof(world.header));
		memcpy(datagram + sizeof(world.header), payload.bytes, payload.size);
		inject_as_peer(datagram, sizeof(world.header) + payload.size);
		world.header.offset += (uint32_t)payload.size;
	} while (stream.size > 0);
}

static uint64_t read_word(struct input *input)
{
	uint8_t code = input_byte(input);

	if (code >= WORD_OVERHEARD)
		return world.overheard[(world.overheard_count - 1 - (code - WORD_OVERHEARD)) %
				       count_of(world.overheard)];
	if (code == WORD_ECHO)
		return world.echo_id;
	if (code == WORD_POWER)
		return UINT64_C(1) << input_byte(input) % 64;
	return code > WORD_POWER ? input_number(input, 8) : code;
}

static void send_frame(struct input *input)
{
	static uint64_t space[FRAME_BYTES_MAX / 8];
	uint64_t words[FRAME_WORDS_MAX];
	uint8_t body[FRAME_BODY_MAX] = { 0 };
	struct frame frame = { .kind = input_byte(input), .words = words, .body = body };

	frame.argument = (uint32_t)read_word(input);
	frame.word_count = input_byte(input) % (FRAME_WORDS_MAX + 1);
	for (uint32_t i = 0; i < frame.word_count; i++)
		words[i] = read_word(input);
	frame.size = (uint32_t)(read_word(input) % (FRAME_BODY_MAX + 1));

	struct input start = input_take(input, frame.size <= 128 ? frame.size : 0);

	memcpy(body, start.bytes, start.size);
	frame_write(space, &frame);
	send_stream((struct input){ (const uint8_t *)space, frame_length(&frame) });
}

/* The fuzzer sees comparisons and so could learn the honest peering's id, which no peer can. */
static void send_datagram(struct input *input)
{
	uint8_t datagram[512 + TAG_BYTES] = { 0 };
	struct input given =
		input_take(input, 1 + input_number(input, 2) % (sizeof(datagram) - TAG_BYTES));
	uint8_t *to_id = &datagram[offsetof(struct link_header, to_id)];

	memcpy(datagram, given.bytes, given.size);
	uint32_t id = world.header.to_id + *to_id % 2;

	memcpy(to_id, &id, sizeof(id));
	inject_as_peer(datagram, MAX(given.size, 1));
}

static void ask_honestly(struct rpost_ref to)
{
	static const char text[] = "still here";
	struct rpost_future *future;

	REQUIRE(rpost_ask_wait(to, 0, text, sizeof(text), RPOST_SECONDS(30), &future) == 0);
	const struct rpost_result *result = rpost_future_poll(future);

	REQUIRE(result->size == sizeof(text) && memcmp(result->data, text, sizeof(text)) == 0);
	rpost_future_release(future);
}

static void make_move(struct input *input)
{
	static const uint8_t zeros[1 << 16];
	enum move move = input_byte(input) % MOVES;

	if (move == FRAME)
		send_frame(input);
	else if (move == STREAM)
		send_stream(input_take(input, input_byte(input)));
	else if (move == DATAGRAM)
		send_datagram(input);
	else if (move == WAIT)
		REQUIRE(rpost_sim_run(world.sim, UINT64_C(1) << input_byte(input) % 28) == 0);
	else if (move == ASK_HONESTLY)
		ask_honestly(world.echo);
	else if (move == ASK_HOSTILE)
		world.ask_count +=
			rpost_ask_future(world.hostile_echo, 0, zeros,
					 (size_t)1 << input_byte(input) % 17, LIVENESS_NS / 4,
					 &world.asks[world.ask_count]) == 0;
}

static struct rpost_node *add_node(const char *listen, struct rpost_ref *echo)
{
	static const struct rpost_key key = { { 1 } };
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_endpoint_options endpoint = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_node *node;

	options.listen = listen;
	options.key_count = world.has_key;
	options.keys = world.has_key ? &key : NULL;
	options.asks_max = 2 * MOVES_MAX;
	options.message_max = MIB;
	options.liveness_ns = LIVENESS_NS;
	endpoint.on_message = on_message;
	REQUIRE(rpost_sim_add_node(world.sim, &options, 1, &node, NULL) == 0);
	REQUIRE(rpost_spawn(node, "echo", &endpoint, echo, NULL) == 0);
	return node;
}

static struct rpost_ref connect_to(struct rpost_node *from, const char *address)
{
	struct rpost_ref ref;

	REQUIRE(rpost_connect(from, address, 0, &ref, NULL) == 0);
	ask_honestly(ref);
	return ref;
}

static struct session newest_session(const struct rpost_node *node)
{
	return container_of(node->dispatcher.peerings.up.previous, struct peering, by_state)
		->session;
}

static void open_world(bool has_key)
{
	struct rpost_ref echo;

	world = (struct world){ .has_key = has_key };
	REQUIRE(rpost_sim_open(NULL, &world.sim, NULL) == 0);
	sim_network_set_filter(simulator_network(world.sim), overhear, NULL);
	world.server = add_node("10.0.0.1:7000", &echo);
	world.echo_id = echo.id;
	world.echo = connect_to(add_node("10.0.0.2:7001", &echo), "ringpost://10.0.0.1:7000/echo");
	struct rpost_node *hostile = add_node("10.0.0.3:7002", &echo);

	connect_to(hostile, "ringpost://10.0.0.1:7000/echo");
	world.sessions[0] = newest_session(world.server);
	world.sessions[1] = newest_session(hostile);
	world.hostile_echo = connect_to(world.server, "ringpost://10.0.0.3:7002/echo");
	REQUIRE(rpost_sim_run(world.sim, MILLISECOND) == 0);
	world.is_hijacked = true;
	REQUIRE(rpost_sim_kill(world.sim, hostile) == 0);
}

/* Shows that the node takes the input for its peer, since otherwise nothing would be tested. */
static void check_hijack(void)
{
	uint32_t heard = world.header.acked_offset;

	send_frame(&(struct input){ (const uint8_t[]){ FRAME_ASK, 0, 1, 77, 0 }, 5 });
	REQUIRE(rpost_sim_run(world.sim, 10 * MICROSECOND) == 0);
	REQUIRE(world.header.acked_offset != heard);
}

void fuzz_one(struct input input)
{
	open_world(input.size > 0 && (input.size + input.bytes[input.size / 2]) % 2);
	check_hijack();
	for (int i = 0; i < MOVES_MAX && input.size > 0; i++)
		make_move(&input);
	ask_honestly(world.echo);
	REQUIRE(fuzz_heap_growth() <= HEAP_MAX);
	for (uint32_t i = 0; i < world.ask_count; i++) {
		(void)rpost_future_wait(world.asks[i]);
		REQUIRE(rpost_future_poll(world.asks[i]));
		rpost_future_release(world.asks[i]);
	}
	rpost_ref_release(world.hostile_echo);
	REQUIRE(rpost_node_close(world.server) != -EDEADLK);
	REQUIRE(rpost_sim_close(world.sim) == 0);
}

void fuzz_seeds(void)
{
	for (uint8_t kind = FRAME_TELL; kind < (uint8_t)FRAME_KINDS; kind++) {
		for (uint8_t flow = 0; flow < 2; flow++) {
			SEED_BYTES_OF(FRAME, FRAME_OPEN, 1, 2, 9, WORD_ECHO, 0);
			SEED_BYTES_OF(ASK_HOSTILE, 3, WAIT, 16);
			SEED_BYTES_OF(FRAME, kind, flow, 4, flow ? 9 : WORD_OVERHEARD + 1, 40,
				      WORD_ECHO, 1, 4, 'e', 'c', 'h', 'o');
			SEED_BYTES_OF(FRAME, FRAME_TELL, 1, 0, 0, ASK_HONESTLY);
			seed_save();
		}
	}
	SEED_BYTES_OF(FRAME, FRAME_BEGIN, 0, 2, 5, WORD_POWER, 14, 0);
	for (int i = 0; i < 2; i++)
		SEED_BYTES_OF(FRAME, FRAME_PIECE, 0, 0, WORD_POWER, 13);
	seed_save();
	for (uint8_t kind = PACKET_LINK; kind <= (uint8_t)PACKET_BYE; kind++) {
		SEED_BYTES_OF(DATAGRAM, sizeof(struct notice) - 1, 0);
		seed_add(&(struct notice){ .kind = kind, .version = WIRE_VERSION, .from_id = 1 },
			 sizeof(struct notice));
		seed_save();
	}
}
