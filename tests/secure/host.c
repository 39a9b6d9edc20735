/* Real nodes on loopback: a flood of handshakes, and shared memory. */
#include <netinet/in.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "scene.h"
#include "shm/shm_socket.h"

#define PATIENCE_MS 60000
#define PATIENCE_NS (PATIENCE_MS * MILLISECOND)

static struct rpost_node *open_node(const struct rpost_key *key, const char *shm,
				    uint32_t peers_max)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_node *node;

	options.listen = "127.0.0.1:0";
	options.shm = shm;
	options.keys = key;
	options.key_count = 1;
	options.peers_max = peers_max;
	options.timeout_ns = options.liveness_ns = PATIENCE_NS;
	cr_assert_eq(rpost_node_open(&options, &node, NULL), 0);
	echo_spawn(node, "echo", 1, &scene.echo);
	return node;
}

static struct rpost_ref connect_by(struct rpost_node *from, struct rpost_node *to, const char *path)
{
	char address[RPOST_NODE_ADDRESS_SIZE + 8];
	struct rpost_ref ref;

	(void)snprintf(address, sizeof(address), "%s/echo", rpost_node_identity(to)->address);
	cr_assert_eq(rpost_connect(from, address, 0, &ref, NULL), 0);
	cr_assert_str_eq(rpost_ref_path(ref), path);
	cr_assert_eq(world_ask(NULL, ref, 0, 2000), 0);
	return ref;
}

static void await_readable(int fd)
{
	cr_assert_eq(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PATIENCE_MS), 1);
}

static struct notice exchange(int fd, const struct keyed_greeting *hello, size_t size)
{
	struct notice answer;

	cr_assert_eq(send(fd, hello, size, 0), (ssize_t)size);
	await_readable(fd);
	cr_assert_leq(recv(fd, &answer, sizeof(answer), MSG_TRUNC), (ssize_t)sizeof(answer));
	return answer;
}

/* The server has room for two peers, so a stranger that held a place would keep the second out. */
Test(host, a_flood_of_handshakes_holds_nothing_gets_less_back_and_leaves_links_working)
{
	struct rpost_node *server = open_node(OLD, "off", 2), *early = open_node(OLD, "off", 2),
			  *late = open_node(OLD, "off", 2);
	struct rpost_ref ref = connect_by(early, server, "socket");
	struct sockaddr_in to = { AF_INET,
				  htons(server->dispatcher.device->bound.port),
				  { htonl(INADDR_LOOPBACK) },
				  { 0 } };

	for (uint32_t id = 1; id <= 300; id++) {
		struct keyed_greeting hello = { .notice = { PACKET_HELLO, WIRE_VERSION, 0,
							    SUITE_NOISE, .from_id = id } };
		int fd = socket(AF_INET, SOCK_DGRAM, 0);

		cr_assert_eq(connect(fd, (struct sockaddr *)&to, sizeof(to)), 0);
		hello.notice.cookie = exchange(fd, &hello, sizeof(hello.notice)).cookie;
		randombytes_buf(hello.message, sizeof(hello.message));
		cr_assert_eq(exchange(fd, &hello, sizeof(hello)).refusal, REFUSAL_WRONG_KEY);
		close(fd);
		if (id % 50 == 0)
			cr_assert_eq(world_ask(NULL, ref, 0, 8), 0);
	}
	connect_by(late, server, "socket");
	cr_assert_eq(counters_of(server).packets_unauthentic, 300);
	rpost_node_close(early);
	rpost_node_close(late);
	rpost_node_close(server);
}

/* A dialler of the test's own, on a tunnel, which stops short of the confirmation. */
static int tunnel;

static void send_to_tunnel(struct peerings *peerings, const struct address *to, const void *bytes,
			   uint32_t size)
{
	(void)peerings, (void)to;
	cr_assert_eq(shm_socket_send(tunnel,
				     &(struct shm_message){ .bytes = (void *)bytes, .size = size }),
		     0);
}

static void copy_old_key(struct peerings *peerings, struct keyring *ring)
{
	(void)peerings;
	*ring = (struct keyring){ 1, { *OLD } };
}

static uint32_t half_open_through_tunnel(const struct address *to)
{
	static const struct peering_hooks hooks = { .send = send_to_tunnel };
	static const struct rpost_identity identity = { .id = 5 };
	static struct peerings peerings;
	struct address from = address_from_ipv4(0, 9);
	uint8_t introduction[32] = { 1 };
	struct keyed_greeting answer;

	peerings_open(&peerings,
		      &(struct peering_options){ &hooks, &identity, .peers_max = 1,
						 .datagram_max = 1400, .copy_keys = copy_old_key,
						 .ciphers = CIPHER_CHACHA, .epoch_bits = 8 });
	tunnel = shm_socket_connect(to, &from);
	memcpy(introduction + 8, &from, sizeof(from));
	send_to_tunnel(NULL, NULL, introduction, sizeof(introduction));
	peerings_dial(&peerings, to, 0, NEVER);
	for (;;) {
		struct shm_message message = { .bytes = &answer, .size = sizeof(answer) };

		await_readable(tunnel);
		cr_assert_eq(shm_socket_receive(tunnel, &message), 0);
		if (answer.notice.kind == PACKET_WELCOME)
			break;
		cr_assert_eq(
			peerings_receive(&peerings, to, message.bytes, (uint32_t)message.size, 0),
			0);
	}
	peerings_close(&peerings);
	return answer.notice.from_id;
}

Test(host, shared_memory_needs_the_key_and_an_offer_without_proof_confirms_nothing)
{
	struct rpost_node *server = open_node(OLD, "auto", 8), *client = open_node(OLD, "auto", 8);
	uint32_t offer[24] = { 2, half_open_through_tunnel(&server->dispatcher.device->bound) };
	int fd = eventfd(0, 0);

	cr_assert_eq(shm_socket_send(tunnel, &(struct shm_message){ offer, 32, { fd, fd }, 2 }), 0);
	cr_assert_eq(shm_socket_send(tunnel,
				     &(struct shm_message){ offer, sizeof(offer), { fd, fd }, 2 }),
		     0);
	for (int waited = 0; counters_of(server).packets_unauthentic < 2; waited++) {
		cr_assert_lt(waited, PATIENCE_MS);
		usleep(1000);
	}
	cr_assert_eq(counters_of(server).peers_connected, 0);
	connect_by(client, server, "shm");
	rpost_node_close(client);
	rpost_node_close(server);
	close(tunnel);
	close(fd);
}
