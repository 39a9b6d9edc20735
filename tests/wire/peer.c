/* The player's socket on loopback, and the least that keeps one link going: it numbers what it
 * writes, takes the node's bytes in order, and acknowledges them. It never needs to resend. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "player.h"

#define LINK 0xb0
#define HEAD_BYTES 24
#define PACKET_STREAM_BYTES 1024
#define QUEUE_MAX 64
#define PIECE 8

static struct {
	int fd;
	uint16_t port;
	uint16_t node_port; /* that of the last datagram, if there was one */
	bool is_manual;	    /* LINKs are the script's to expect and acknowledge */

	uint8_t core;
	uint32_t number;
	uint32_t offset;
	uint32_t acked_number;
	uint32_t acked_offset;
	struct bytes stream;

	struct bytes queue[QUEUE_MAX];
	size_t queued;
	size_t taken;
} peer;

static struct sockaddr_in loopback(uint16_t port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
}

/* Also a verb: what follows is a new link, of a new peering or from another core. */
static void start_link(const char *core)
{
	peer.core = (uint8_t)strtoul(core, NULL, 10);
	peer.number = 0xfffffff0;
	peer.acked_number = 0xffffffef;
	peer.offset = peer.acked_offset = 0xfffffc00;
}

void peer_open(void)
{
	struct sockaddr_in own = loopback(0);
	socklen_t size = sizeof(own);
	uint8_t port[2];

	peer.fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	require(peer.fd >= 0 && bind(peer.fd, (struct sockaddr *)&own, size) == 0 &&
			getsockname(peer.fd, (struct sockaddr *)&own, &size) == 0,
		"binding a socket");
	peer.port = ntohs(own.sin_port);
	put_number(port, sizeof(port), peer.port);
	variable_set("own_port", port, sizeof(port));
	start_link("0");
}

uint16_t peer_port(void)
{
	return peer.port;
}

static void print(char direction, const struct bytes *datagram)
{
	printf("%c 0000", direction);
	for (size_t i = 0; i < datagram->size; i++)
		printf(" %02x", datagram->at[i]);
	putchar('\n');
}

static void transmit(const struct bytes *plain)
{
	static struct bytes datagram;
	const struct sockaddr_in to =
		loopback(peer.node_port ? peer.node_port
					: (uint16_t)get_number(variable_get("port")->at, 2));

	datagram = *plain;
	cipher_seal_link(&datagram);
	print('I', &datagram);
	require(sendto(peer.fd, datagram.at, datagram.size, 0, (const struct sockaddr *)&to,
		       sizeof(to)) >= 0,
		"sending");
}

static void transmit_link(const uint8_t *bytes, size_t size)
{
	static struct bytes packet;

	packet.size = HEAD_BYTES;
	put_number(packet.at, 3, LINK);
	packet.at[3] = peer.core;
	memcpy(packet.at + 4, variable_get("id")->at, 4);
	put_number(packet.at + 8, 4, peer.number++);
	put_number(packet.at + 12, 4, peer.offset);
	put_number(packet.at + 16, 4, peer.acked_number);
	put_number(packet.at + 20, 4, peer.acked_offset);
	bytes_append(&packet, bytes, size);
	peer.offset += (uint32_t)size;
	transmit(&packet);
}

static void take_link(const struct bytes *packet)
{
	size_t ranges = packet->at[1] & 0x3f;
	size_t start = HEAD_BYTES + 8 * ranges;
	uint32_t seen = peer.acked_offset - (uint32_t)get_number(packet->at + 12, 4);

	if (packet->at[2] != peer.core || ranges > 32)
		return;
	peer.acked_number = (uint32_t)get_number(packet->at + 8, 4);
	if (start + seen < packet->size) {
		bytes_append(&peer.stream, packet->at + start + seen, packet->size - start - seen);
		peer.acked_offset += (uint32_t)(packet->size - start - seen);
	}
	if (packet->size > start || packet->at[1] & 0x80)
		transmit_link(packet->at, 0);
}

static bool receive(struct bytes *datagram)
{
	struct sockaddr_in from = { 0 };
	socklen_t from_size = sizeof(from);
	ssize_t size =
		recvfrom(peer.fd, datagram->at, BYTES_MAX, 0, (struct sockaddr *)&from, &from_size);

	if (size < 0)
		return false;
	datagram->size = (size_t)size;
	peer.node_port = ntohs(from.sin_port);
	print('O', datagram);
	require(!ring_is_used(), "keeping off the network");
	cipher_unseal_link(datagram);
	return true;
}

bool peer_poll(void)
{
	struct bytes *datagram = &peer.queue[peer.queued % QUEUE_MAX];

	if (peer.queued - peer.taken == QUEUE_MAX ||
	    (!receive(datagram) && !ring_receive(datagram)))
		return ring_read(&peer.stream);
	if (datagram->at[0] == LINK && !peer.is_manual)
		take_link(datagram);
	else
		peer.queued++;
	return true;
}

void peer_check_all_read(void)
{
	if (peer.stream.size > 0)
		give_up_on("the node also wrote", peer.stream.at, peer.stream.size);
}

static void send_datagram(const char *pattern)
{
	if (ring_is_used())
		ring_send(pattern_make(pattern));
	else
		transmit(pattern_make(pattern));
}

static void set_ecn(int bits)
{
	require(setsockopt(peer.fd, IPPROTO_IP, IP_TOS, &bits, sizeof(bits)) == 0, "setting ECN");
}

static void send_marked(const char *pattern)
{
	set_ecn(3);
	send_datagram(pattern);
	set_ecn(0);
}

/* What a node sends again, or of its own accord, whenever it sees fit. */
static bool may_be_passed_over(uint8_t kind)
{
	return kind == LINK || kind == 0xb1 || kind == 0xb7;
}

void peer_forget_repeats(void)
{
	while (peer_poll())
		continue;
	while (peer.taken < peer.queued &&
	       may_be_passed_over(peer.queue[peer.taken % QUEUE_MAX].at[0]))
		peer.taken++;
}

static void expect(const char *pattern)
{
	for (;;) {
		while (peer.taken == peer.queued)
			take_turns();
		const struct bytes *datagram = &peer.queue[peer.taken++ % QUEUE_MAX];

		if (pattern_matches(pattern, datagram->at, datagram->size))
			return;
		if (!may_be_passed_over(datagram->at[0]))
			give_up_on("the node sent another datagram", datagram->at, datagram->size);
	}
}

static void write_frames(const char *pattern)
{
	const struct bytes *frames = pattern_make(pattern);

	require(frames->size % 8 == 0, "padding the frames");
	if (ring_is_used()) {
		ring_write(frames);
		return;
	}
	for (size_t at = 0, size; at < frames->size; at += size) {
		size = frames->size - at < PACKET_STREAM_BYTES ? frames->size - at
							       : PACKET_STREAM_BYTES;
		transmit_link(frames->at + at, size);
	}
}

static void await_stream(size_t size)
{
	while (peer.stream.size < size)
		take_turns();
}

static void read_frames(const char *pattern)
{
	size_t size = pattern_size(pattern);

	await_stream(size);
	if (!pattern_matches(pattern, peer.stream.at, size))
		give_up_on("the node wrote other frames", peer.stream.at, peer.stream.size);
	bytes_drop(&peer.stream, size);
}

/* For frames that come in no set order. The others are dropped. */
static void read_among(const char *pattern)
{
	size_t size = pattern_size(pattern);

	for (await_stream(size); !pattern_matches(pattern, peer.stream.at, size);
	     await_stream(size))
		bytes_drop(&peer.stream, 8);
	peer.stream.size = 0;
}

/* The pattern is the flow and then the whole message, since a sender may cut that as it likes. */
static void read_pieces(const char *pattern)
{
	static struct bytes whole;
	const uint8_t *head = peer.stream.at;

	whole = *pattern_make(pattern);
	for (size_t at = 4, size; at < whole.size; at += size) {
		await_stream(8);
		size = get_number(head + 2, 2);
		size_t length = 8 + (size + 7) / 8 * 8;

		await_stream(length);
		if (get_number(head, 2) != PIECE || size > 8960 || size > whole.size - at ||
		    memcmp(head + 4, whole.at, 4) != 0 ||
		    memcmp(head + 8, whole.at + at, size) != 0 ||
		    get_number(head + 8 + size, length - 8 - size) != 0)
			give_up_on("the node wrote another piece", head, length);
		bytes_drop(&peer.stream, length);
	}
}

static void go_manual(const char *rest)
{
	(void)rest;
	peer.is_manual = true;
}

/* A name, and the pattern of its value. */
static void let(const char *rest)
{
	size_t length = strcspn(rest, " \t");
	const struct bytes *value = pattern_make(rest + length);
	char name[32];

	(void)snprintf(name, sizeof(name), "%.*s", (int)length, rest);
	variable_set(name, value->at, value->size);
}

const struct verb peer_verbs[] = {
	{ "let", let },
	{ "send", send_datagram },
	{ "send-marked", send_marked },
	{ "expect", expect },
	{ "link", start_link },
	{ "write", write_frames },
	{ "read", read_frames },
	{ "read-among", read_among },
	{ "read-pieces", read_pieces },
	{ "manual", go_manual },
	{ NULL, NULL },
};
