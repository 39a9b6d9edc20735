/* Handshakes from thousands of addresses, as fast as one thread can send them, in a namespace that
 * holds nothing else. */
#include <linux/sock_diag.h>
#include <malloc.h>
#include <unistd.h>

#include "real.h"

#define SOURCES 4096U
#define FIRST_SOURCE 0x7f010000U /* 127.1.0.0 */
#define BATCH 64U
/* How many must get as far as Noise. What the node's socket has no room for does not. */
#define ATTEMPTS 10000U
#define WAVES_MAX 200U
/* Less than two bytes for each of those. A link that loses a packet may take some. */
#define HEAP_SLACK (16 * KIB)

struct stranger {
	uint64_t cookie;
	uint64_t bytes_sent;
	uint64_t bytes_back;
};

union packet_info {
	struct cmsghdr header;
	uint8_t room[CMSG_SPACE(sizeof(struct in_pktinfo))];
};

static struct {
	int fd;
	struct sockaddr_in to;
	struct stranger sources[SOURCES];
	uint64_t answers[PACKET_KINDS_END];
} flood;

#ifdef __SANITIZE_ADDRESS__
size_t heap_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");
#else
static size_t heap_bytes(void)
{
	const struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}
#endif

static void open_flood(const struct rpost_node *server)
{
	const int yes = 1, room = 64 << 20;

	flood.to = real_port_at(server, INADDR_LOOPBACK);
	flood.fd = socket(AF_INET, SOCK_DGRAM, 0);
	cr_assert_eq(setsockopt(flood.fd, IPPROTO_IP, IP_PKTINFO, &yes, sizeof(yes)), 0);
	cr_assert_eq(setsockopt(flood.fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)), 0);
}

/* A source with no cookie sends the smallest datagram that is answered. One in eight has no key. */
static size_t write_hello(uint32_t index, struct keyed_greeting *hello)
{
	struct stranger *source = &flood.sources[index];
	size_t size = source->cookie ? sizeof(*hello) : sizeof(hello->notice);

	hello->notice =
		(struct notice){ PACKET_HELLO, WIRE_VERSION, .refusal = index % 8 ? SUITE_NOISE : 0,
				 .from_id = index + 1, .cookie = source->cookie };
	memcpy(hello->message, pattern() + source->bytes_sent + index, sizeof(hello->message));
	source->bytes_sent += size;
	return size;
}

static void send_batch(uint32_t first)
{
	static struct keyed_greeting hellos[BATCH];
	static union packet_info infos[BATCH];
	struct mmsghdr headers[BATCH];
	struct iovec parts[BATCH];

	for (uint32_t i = 0; i < BATCH; i++) {
		const struct in_pktinfo from = { .ipi_spec_dst = {
							 htonl(FIRST_SOURCE + first + i) } };

		parts[i] = (struct iovec){ &hellos[i], write_hello(first + i, &hellos[i]) };
		infos[i].header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(from)),
						    .cmsg_level = IPPROTO_IP,
						    .cmsg_type = IP_PKTINFO };
		memcpy(CMSG_DATA(&infos[i].header), &from, sizeof(from));
		headers[i].msg_hdr = (struct msghdr){ &flood.to, sizeof(flood.to), &parts[i], 1,
						      &infos[i], sizeof(infos[i]), 0 };
	}
	cr_assert_eq(sendmmsg(flood.fd, headers, BATCH, 0), BATCH);
}

static bool take_answer(void)
{
	struct notice answer;
	union packet_info info;
	struct in_pktinfo to;
	struct msghdr header = { .msg_iov = &(struct iovec){ &answer, sizeof(answer) },
				 .msg_iovlen = 1,
				 .msg_control = &info,
				 .msg_controllen = sizeof(info) };
	ssize_t size = recvmsg(flood.fd, &header, MSG_DONTWAIT | MSG_TRUNC);

	if (size < 0)
		return false;
	memcpy(&to, CMSG_DATA(&info.header), sizeof(to));
	uint32_t index = ntohl(to.ipi_addr.s_addr) - FIRST_SOURCE;

	if (index >= SOURCES || size != sizeof(answer) ||
	    (answer.kind != PACKET_COOKIE && answer.kind != PACKET_REFUSE))
		cr_assert_fail("source %u got %zd bytes of kind %#x", index, size, answer.kind);
	flood.sources[index].bytes_back += (size_t)size;
	flood.answers[answer.kind] += answer.refusal != REFUSAL_NEEDS_KEY;
	if (answer.kind == PACKET_COOKIE)
		flood.sources[index].cookie = answer.cookie;
	return true;
}

/* An ask sets out in the middle of it. */
static void send_wave(struct rpost_ref ref)
{
	struct rpost_future *future = NULL;

	for (uint32_t first = 0; first < SOURCES; first += BATCH) {
		if (first == SOURCES / 2)
			cr_assert_eq(rpost_ask_future(ref, 0, "x", 1, 0, &future), 0);
		send_batch(first);
	}
	cr_assert_eq(world_finish(NULL, future), 0);
	while (take_answer())
		continue;
}

static void expect_no_more_back_than_was_sent(void)
{
	uint32_t memory[SK_MEMINFO_VARS];

	while (take_answer())
		continue;
	cr_assert_eq(getsockopt(flood.fd, SOL_SOCKET, SO_MEMINFO, memory,
				&(socklen_t){ sizeof(memory) }),
		     0);
	cr_assert_eq(memory[SK_MEMINFO_DROPS], 0, "some answers were not counted");
	for (const struct stranger *at = flood.sources; at < flood.sources + SOURCES; at++)
		cr_assert_leq(at->bytes_back, at->bytes_sent);
}

/* The server has room for two peers, so a stranger that held a place would keep the second out. */
Test(flood, of_handshakes_holds_no_memory_gets_no_more_back_and_leaves_links_working)
{
	real_enter_namespace();
	struct rpost_node *server = real_open("127.0.0.1:0", OLD, "off", 2);
	struct rpost_node *early = real_open(NULL, OLD, "off", 2);
	struct rpost_node *late = real_open(NULL, OLD, "off", 2);
	struct rpost_ref ref = real_connect(early, server, "socket");

	open_flood(server);
	size_t heap_before = heap_bytes();

	for (uint32_t wave = 0; flood.answers[PACKET_REFUSE] < ATTEMPTS; wave++) {
		cr_assert_lt(wave, WAVES_MAX);
		send_wave(ref);
	}
	cr_assert_leq(heap_bytes(), heap_before + HEAP_SLACK);
	cr_assert_geq(counters_of(server).packets_unauthentic, ATTEMPTS - 1);
	real_connect(late, server, "socket");
	cr_assert_eq(counters_of(server).peers_lost + counters_of(early).peers_lost, 0);
	rpost_node_close(early);
	rpost_node_close(late);
	rpost_node_close(server);
	expect_no_more_back_than_was_sent();
	close(flood.fd);
}
