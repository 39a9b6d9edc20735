/* The link. An input is a list of moves for two links and the network between them, which may
 * lose, repeat, reorder and forge. Until a forgery is accepted, each side must get exactly what the
 * other wrote, in order, and all of it once the network heals. Whatever comes, datagrams keep to
 * their size, a refused one changes nothing, and memory is bounded. */
#include "link/link.h"

#include "driver.h"
#include "fuzz.h"

#define POOL_SIZE 64U
#define WRITTEN_MAX (256 * KIB)
/* For each side a full window both ways, and its records. */
#define HEAP_MAX (2 * (2 * STREAM_WINDOW + MIB))
#define HEALING_ROUNDS_MAX 20000

enum move {
	WRITE,
	SEND,
	DELIVER,
	REPEAT,
	LOSE,
	WAIT,
	TRIM,
	EXCHANGE,
	FORGE,
	MOVES
};

struct packet {
	uint8_t *bytes;
	uint32_t size;
};

struct side {
	struct link link;
	uint64_t written; /* in words, as the next is */
	uint64_t read;
	uint32_t pool_count;
	struct packet pool[POOL_SIZE]; /* on their way to this side */
};

static struct world {
	struct side sides[2];
	uint32_t datagram_max;
	uint64_t now_ns;
	bool is_honest;
} world;

static struct side *other(const struct side *side)
{
	return &world.sides[side == world.sides];
}

static uint64_t word_at(const struct side *writer, uint64_t index)
{
	return index << 1 | (writer == world.sides);
}

static void write_words(struct side *side, uint32_t count)
{
	uint64_t *space = side->written * 8 < WRITTEN_MAX
				  ? stream_reserve(&side->link.stream, count * 8)
				  : NULL;

	if (!space)
		return;
	for (uint32_t i = 0; i < count; i++)
		space[i] = word_at(side, side->written++);
	stream_commit(&side->link.stream, count * 8);
}

static struct packet take_packet(struct side *side, uint32_t index)
{
	struct packet packet = side->pool[index];

	side->pool_count--;
	memmove(&side->pool[index], &side->pool[index + 1],
		(side->pool_count - index) * sizeof(packet));
	return packet;
}

static void send_packets(struct side *side, uint32_t count)
{
	static uint8_t space[DATAGRAM_MAX];
	struct side *to = other(side);
	bool is_resend;

	for (; count > 0 && to->pool_count < POOL_SIZE && link_has_packet(&side->link); count--) {
		uint32_t size = link_build(&side->link, space, world.now_ns, &is_resend);

		REQUIRE(size >= sizeof(struct link_header) && size <= world.datagram_max);
		REQUIRE(size % 8 == 0);
		to->pool[to->pool_count++] = (struct packet){ exact_copy(space, size), size };
	}
}

static void read_chunk(struct side *side, struct chunk chunk)
{
	const uint64_t *words = (const void *)chunk.bytes;

	REQUIRE(chunk.size % 8 == 0 && (chunk.size == 0 || (uintptr_t)words % 8 == 0));
	for (uint32_t i = 0; i < chunk.size / 8; i++)
		REQUIRE(words[i] == word_at(other(side), side->read++) || !world.is_honest);
	REQUIRE(side->read <= other(side)->written || !world.is_honest);
}

static void receive(struct side *side, struct packet packet, bool is_forged)
{
	uint8_t before[sizeof(side->link)];
	struct chunk chunk = { 0 };

	memcpy(before, &side->link, sizeof(before));
	int status = link_receive(&side->link, packet.bytes, packet.size, world.now_ns, &chunk);

	if (status == -EBADMSG) {
		REQUIRE(is_forged || !world.is_honest);
		REQUIRE(memcmp(before, (const uint8_t *)&side->link, sizeof(before)) == 0);
		return;
	}
	world.is_honest &= !is_forged;
	if (status < 0)
		return;
	do
		read_chunk(side, chunk);
	while (link_next_chunk(&side->link, &chunk));
}

static void deliver(struct side *side, uint32_t index)
{
	struct packet packet = take_packet(side, index);

	receive(side, packet, false);
	free(packet.bytes);
}

/* Shortens a real packet and adds to a few of its fields, which keeps them near what is
 * expected. */
static void forge(struct side *side, struct packet real, struct input *input)
{
	uint32_t size = real.size - input_byte(input) % real.size;
	struct packet packet = { exact_copy(real.bytes, size), size };

	for (uint32_t edits = input_byte(input) % 8; edits > 0 && size >= 4; edits--) {
		uint32_t *field = (uint32_t *)(void *)packet.bytes + input_byte(input) % (size / 4);
		uint32_t change = (uint32_t)(int16_t)input_number(input, 2);

		*field += change << input_byte(input) % 32;
	}
	receive(side, packet, true);
	free(packet.bytes);
}

static void pass_time(uint64_t duration_ns)
{
	world.now_ns += duration_ns;
	for (struct side *side = world.sides; side < world.sides + 2; side++)
		if (link_deadline(&side->link) <= world.now_ns)
			link_expire(&side->link, world.now_ns);
}

/* A round trip with no faults. False if neither side had anything to say. */
static bool exchange(void)
{
	bool has_talked = false;

	for (struct side *side = world.sides; side < world.sides + 2; side++) {
		send_packets(other(side), POOL_SIZE);
		has_talked |= side->pool_count > 0;
		pass_time(5 * MICROSECOND);
		while (side->pool_count > 0)
			deliver(side, 0);
	}
	return has_talked;
}

static void move_packet(enum move move, struct side *side, uint32_t index, struct input *input)
{
	if (move == DELIVER)
		deliver(side, index);
	else if (move == REPEAT)
		receive(side, side->pool[index], false);
	else if (move == LOSE)
		free(take_packet(side, index).bytes);
	else
		forge(side, side->pool[index], input);
}

static void make_move(struct input *input)
{
	uint8_t code = input_byte(input);
	uint32_t amount = input_byte(input);
	struct side *side = &world.sides[code % 2];
	enum move move = code / 2 % MOVES;

	if (move == WRITE)
		write_words(side, 1 + amount * amount / 58);
	else if (move == SEND)
		send_packets(side, 1 + amount);
	else if (move == WAIT)
		pass_time(UINT64_C(1) << amount % 34);
	else if (move == TRIM)
		link_trim(&side->link);
	else if (move == EXCHANGE)
		exchange();
	else if (side->pool_count > 0)
		move_packet(move, side, amount % side->pool_count, input);
}

static bool is_settled(const struct side *side)
{
	return side->written == other(side)->read &&
	       side->link.stream.acked == side->link.stream.written;
}

static void heal(void)
{
	struct side *sides = world.sides;

	for (int round = 0; !is_settled(&sides[0]) || !is_settled(&sides[1]); round++) {
		if (!world.is_honest && round == 20)
			return;
		REQUIRE(round < HEALING_ROUNDS_MAX);
		if (exchange() || link_has_packet(&sides[0].link) ||
		    link_has_packet(&sides[1].link))
			continue;
		uint64_t due_ns = MIN(link_deadline(&sides[0].link), link_deadline(&sides[1].link));

		REQUIRE(due_ns != NEVER || !world.is_honest);
		if (due_ns != NEVER)
			pass_time(due_ns - MIN(due_ns, world.now_ns));
	}
}

void fuzz_one(struct input input)
{
	static const uint32_t sizes[] = { DATAGRAM_MIN, 1400, 1453, DATAGRAM_MAX };

	world = (struct world){ .datagram_max = sizes[input_byte(&input) % count_of(sizes)],
				.now_ns = SECOND,
				.is_honest = true };
	for (struct side *side = world.sides; side < world.sides + 2; side++)
		REQUIRE(link_open(&side->link, &(struct link_options){
						       .remote_id = 1,
						       .datagram_max = world.datagram_max }) == 0);
	while (input.size > 0)
		make_move(&input);
	REQUIRE(fuzz_heap_growth() <= HEAP_MAX);
	heal();
	for (struct side *side = world.sides; side < world.sides + 2; side++) {
		while (side->pool_count > 0)
			free(take_packet(side, 0).bytes);
		link_close(&side->link);
	}
}

void fuzz_seeds(void)
{
	for (uint8_t size = 0; size < 4; size++) {
		for (uint8_t fault = DELIVER; fault < (uint8_t)MOVES; fault++) {
			SEED_BYTES_OF(size, 2 * WRITE + 1, 9, 2 * EXCHANGE, 0);
			for (uint8_t i = 0; i < 3; i++) {
				SEED_BYTES_OF(2 * WRITE, 255, 2 * WRITE, 100, 2 * SEND, 20);
				SEED_BYTES_OF((uint8_t)(2 * fault + 1), 1 + i);
				if (fault == FORGE)
					SEED_BYTES_OF(0, 1, 3 + i, 8, 0, 0);
				SEED_BYTES_OF(2 * DELIVER + 1, 3, 2 * SEND + 1, 0, 2 * EXCHANGE, 0);
			}
			seed_save();
		}
	}
}
