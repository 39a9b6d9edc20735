/* Real nodes on loopback: where they can be reached, their sites, and shared memory. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "real.h"
#include "shm/shm_socket.h"

/* 0 if a HELLO is answered there. */
static int knock(struct sockaddr_in at)
{
	struct notice hello = { PACKET_HELLO, WIRE_VERSION, 0, SUITE_NOISE, .from_id = 1 };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	cr_assert_eq(connect(fd, (struct sockaddr *)&at, sizeof(at)), 0);
	cr_assert_eq(send(fd, &hello, sizeof(hello), 0), sizeof(hello));
	await_readable(fd);
	int status = recv(fd, &hello, sizeof(hello), 0) < 0 ? -errno : 0;

	close(fd);
	return status;
}

Test(host, a_node_is_reached_only_at_the_address_that_it_was_given)
{
	real_enter_namespace();
	struct rpost_node *server = real_open("127.0.0.2:0", OLD, "auto", 8);

	cr_assert_eq(knock(real_port_at(server, INADDR_LOOPBACK + 1)), 0);
	cr_assert_eq(knock(real_port_at(server, INADDR_LOOPBACK)), -ECONNREFUSED);
	rpost_node_close(server);
}

Test(host, a_node_that_was_given_no_address_refuses_even_those_with_its_key)
{
	struct rpost_node *server = real_open("127.0.0.1:0", OLD, "auto", 8);
	struct rpost_node *client = real_open(NULL, OLD, "off", 8);
	struct rpost_node *other = real_open(NULL, OLD, "auto", 8);
	struct rpost_error error;
	struct rpost_ref ref;
	char address[64];

	real_connect(client, server, "socket");
	(void)snprintf(address, sizeof(address), "ringpost://127.0.0.1:%u/echo",
		       client->dispatcher.device->bound.port);
	cr_assert_eq(rpost_connect(other, address, 0, &ref, &error), -ECONNREFUSED);
	cr_assert(strstr(error.text, "listen"), "%s", error.text);
	cr_assert_eq(counters_of(client).peers_connected, 1);
	rpost_node_close(other);
	rpost_node_close(client);
	rpost_node_close(server);
}

static uint64_t site_at(const char *listen)
{
	struct rpost_node *node = real_open(listen, OLD, "off", 8);
	uint64_t site = peerings_of(node)->options.site;

	rpost_node_close(node);
	return site;
}

Test(host, a_site_outlasts_a_restart_and_differs_with_the_port_the_ip_and_the_namespace)
{
	real_enter_namespace();
	const uint64_t site = site_at("127.0.0.1:7000");
	/* It keeps the namespace, whose number could otherwise pass to the next. */
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	cr_assert_eq(site_at("127.0.0.1:7000"), site);
	cr_assert_neq(site_at("127.0.0.1:7001"), site);
	cr_assert_neq(site_at("127.0.0.2:7000"), site);
	real_enter_namespace();
	cr_assert_neq(site_at("127.0.0.1:7000"), site);
	close(fd);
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
	struct rpost_node *server = real_open("127.0.0.1:0", OLD, "auto", 8),
			  *client = real_open("127.0.0.1:0", OLD, "auto", 8);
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
	real_connect(client, server, "shm");
	rpost_node_close(client);
	rpost_node_close(server);
	close(tunnel);
	close(fd);
}
