#include "real.h"

#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

void real_enter_namespace(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };

	if (unshare(CLONE_NEWNET) != 0)
		cr_skip_test("making a network namespace needs root");
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	cr_assert_eq(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
	close(fd);
}

struct rpost_node *real_open(const char *listen, const struct rpost_key *key, const char *shm,
			     uint32_t peers_max)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_node *node;

	options.listen = listen;
	options.shm = shm;
	options.keys = key;
	options.key_count = 1;
	options.peers_max = peers_max;
	options.timeout_ns = options.liveness_ns = PATIENCE_MS * MILLISECOND;
	cr_assert_eq(rpost_node_open(&options, &node, NULL), 0);
	echo_spawn(node, "echo", 1, &scene.echo);
	return node;
}

struct rpost_ref real_connect(struct rpost_node *from, struct rpost_node *to, const char *path)
{
	char address[RPOST_NODE_ADDRESS_SIZE + 8];
	struct rpost_ref ref;

	(void)snprintf(address, sizeof(address), "%s/echo", rpost_node_identity(to)->address);
	cr_assert_eq(rpost_connect(from, address, 0, &ref, NULL), 0);
	cr_assert_str_eq(rpost_ref_path(ref), path);
	cr_assert_eq(world_ask(NULL, ref, 0, 2000), 0);
	return ref;
}

struct sockaddr_in real_port_at(const struct rpost_node *node, uint32_t ip)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(node->dispatcher.device->bound.port),
				     .sin_addr = { htonl(ip) } };
}

void await_readable(int fd)
{
	cr_assert_eq(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PATIENCE_MS), 1);
}
