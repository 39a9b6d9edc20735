/* Which path two nodes choose, and what the door does with connections that are not a node's. */
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "rig.h"

#define NOBODY 65534

static const char *port_of(const struct site *site)
{
	return strrchr(site->identity.address, ':') + 1;
}

static struct rpost_ref expect_path(struct site *from, const char *address, const char *path)
{
	struct rpost_ref ref = site_connect(from, address);

	cr_assert_str_eq(rpost_ref_path(ref), path, "to %s it is %s", address, rpost_ref_path(ref));
	rig_expect_echo(ref, 20 * KIB);
	return ref;
}

static const char *open_home(const char *settings)
{
	rig_open(PLAIN_THREAD, rig_format("shm=auto driver=socket %s", settings));
	return site_address(rig.home, PROBE(.name = "echo")->name);
}

Test(path, is_shared_memory_by_default_and_carries_no_packet)
{
	const char *echo = open_home("");
	struct rpost_node *node;
	struct rpost_ref ref;

	CHECK_OK(rpost_node_open(NULL, &node, NULL));
	CHECK_OK(rpost_connect(node, echo, PATIENCE, &ref, NULL));
	cr_assert_str_eq(rpost_ref_path(ref), "shm");
	CHECK_OK(rpost_flush_wait(ref, PATIENCE));
	CHECK_EQ(counters_of(node).packets_sent + counters_of(rig.home->node).packets_sent, 0);
	CHECK_EQ(counters_of(node).shm_peers_connected, 1);
	CHECK_OK(rpost_node_close(node));
	rig_close();
}

Test(path, is_the_network_if_either_side_has_shm_off)
{
	const char *echo = open_home("");
	struct site *off = site_open("driver=socket listen=127.0.0.1:0");

	expect_path(off, echo, "socket");
	PROBE(.name = "echo", .site = off);
	expect_path(site_open("shm=auto driver=socket"), site_address(off, "echo"), "socket");
	CHECK_EQ(counters_of(rig.home->node).shm_peers_connected, 0);
	rig_close();
}

Test(path, is_shared_memory_whatever_the_network_drivers)
{
	if (!HAVE_DPDK)
		cr_skip_test("built without DPDK");
	const char *echo = open_home("");
	/* Its cable leads nowhere. */
	struct site *bypass =
		site_open(rig_format("shm=auto driver=dpdk listen=127.1.%d.%d:7000 "
				     "dpdk_device=net_memif0,role=server,socket=/ringpost-%d",
				     getpid() / 250 % 250, getpid() % 250 + 1, getpid()));

	PROBE(.name = "echo", .site = bypass);
	expect_path(bypass, echo, "shm");
	expect_path(site_open("shm=auto driver=uring"), site_address(bypass, "echo"), "shm");
	rig_close();
}

Test(path, finds_a_node_that_listens_on_every_address)
{
	open_home("");
	struct site *any = site_open("shm=auto listen=0.0.0.0:0");
	struct site *both = site_open("shm=auto listen=[::]:0");
	const char *hosts[] = { "127.0.0.1", "127.0.0.9", "localhost", "[::1]" };

	PROBE(.name = "echo", .site = any);
	PROBE(.name = "echo", .site = both);
	for (size_t i = 0; i < COUNT_OF(hosts); i++) {
		struct site *client = site_open("shm=auto");

		if (hosts[i][0] != '[')
			expect_path(client,
				    rig_format("ringpost://%s:%s/echo", hosts[i], port_of(any)),
				    "shm");
		expect_path(client, rig_format("ringpost://%s:%s/echo", hosts[i], port_of(both)),
			    "shm");
	}
	rig_close();
}

Test(path, is_shared_memory_to_a_node_that_appears_during_the_wait)
{
	struct rpost_future *future;
	char byte;

	open_home("");
	struct mute mute = mute_open();

	CHECK_OK(rpost_lookup_future(rig.home->node,
				     rig_format("ringpost://%s/echo", mute.host_port), NULL,
				     RPOST_LOOKUP_RETRY, PATIENCE, &future, NULL));
	CHECK_EQ(recv(mute.fd, &byte, 1, 0), 1);
	close(mute.fd);
	PROBE(.name = "echo", .site = site_open(rig_format("shm=auto listen=%s", mute.host_port)));
	CHECK_OK(rpost_future_wait(future));
	cr_assert_str_eq(rpost_ref_path(rpost_future_poll(future)->ref), "shm");
	rpost_future_release(future);
	rig_close();
}

Test(path, two_nodes_that_dial_each_other_at_once_get_one_peering)
{
	const char *echo = open_home("");
	struct site *other = site_open("shm=auto listen=127.0.0.1:0");
	struct probe *probes[] = { PROBE(), PROBE(.name = "echo", .site = other) };
	struct rpost_future *futures[2];

	probe_freeze(probes[0]);
	probe_freeze(probes[1]);
	CHECK_OK(rpost_lookup_future(other->node, echo, NULL, 0, PATIENCE, &futures[0], NULL));
	CHECK_OK(rpost_lookup_future(rig.home->node, site_address(other, "echo"), NULL, 0, PATIENCE,
				     &futures[1], NULL));
	probes[0]->frozen = probes[1]->frozen = false;
	CHECK_OK(rpost_future_wait_all(futures, 2));
	for (size_t i = 0; i < 2; i++) {
		cr_assert_str_eq(rpost_ref_path(rpost_future_poll(futures[i])->ref), "shm");
		rig_expect_echo(rpost_future_poll(futures[i])->ref, 8);
		rpost_future_release(futures[i]);
	}
	CHECK_EQ(counters_of(other->node).peers_connected, 1);
	CHECK_EQ(counters_of(rig.home->node).peers_connected, 1);
	rig_close();
}

Test(path, to_a_nodes_own_address_is_local)
{
	const char *echo = open_home("");

	expect_path(rig.home, echo, "local");
	rig_close();
}

Test(path, joins_every_core_to_every_core)
{
	open_home("shared_cores=3");
	struct site *away = site_open("shm=auto shared_cores=3");

	for (uint32_t from = 1; from <= 3; from++) {
		rig.sender = PROBE(.site = away, .core = from);
		for (uint32_t to = 1; to <= 3; to++) {
			struct outcome *found =
				rig_lookup(site_address(rig.home, PROBE(.core = to)->name), 0, 0);

			CHECK_OK(outcome_wait(found));
			rig_expect_echo(found->ref, 300 * KIB);
		}
	}
	CHECK_EQ(counters_of(away->node).packets_sent, 0);
	rig.sender = NULL;
	rig_close();
}

static struct sockaddr_un door_name(const char *host_port, socklen_t *size)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };

	*size = 3 + (socklen_t)snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
					"ringpost/%u/%s", geteuid(), host_port);
	return name;
}

/* -1 if the home node's door is shut. */
static int knock_as(uid_t user)
{
	uid_t own = geteuid();
	socklen_t size;
	struct sockaddr_un name = door_name(rig_format("127.0.0.1:%s", port_of(rig.home)), &size);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	/* Not seteuid(), which would change the node's threads too. */
	CHECK_OK(syscall(SYS_setresuid, -1, user, -1));
	int status = connect(fd, (struct sockaddr *)&name, size);

	CHECK_OK(syscall(SYS_setresuid, -1, own, -1));
	if (status < 0)
		close(fd);
	return status < 0 ? -1 : fd;
}

static void expect_closed(int fd)
{
	char byte;

	CHECK_EQ(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 30000), 1);
	CHECK(recv(fd, &byte, 1, 0) <= 0);
	close(fd);
}

static bool door_is_open(void)
{
	int fd = knock_as(geteuid());

	return fd >= 0 && close(fd) == 0;
}

Test(path, is_the_network_past_the_limit_until_a_peer_leaves)
{
	const char *echo = open_home("shm_peers_max=2");
	struct site *first = site_open("shm=auto");

	expect_path(first, echo, "shm");
	expect_path(site_open("shm=auto"), echo, "shm");
	expect_path(site_open("shm=auto driver=socket"), echo, "socket");
	CHECK_OK(site_close(first));
	AWAIT(door_is_open());
	AWAIT(rig.home->peers_lost == 1);
	rig_close();
}

Test(path, is_the_network_while_descriptors_are_short_and_not_afterwards)
{
	const char *echo = open_home("");
	struct rlimit limit;

	CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
	/* Each step of setting up needs one more, and fails in turn. */
	for (rlim_t spare = 0; spare < 4; spare++) {
		struct site *client = site_open("shm=auto driver=socket");
		int lowest_free = fcntl(STDERR_FILENO, F_DUPFD, 0);

		close(lowest_free);
		CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ (rlim_t)lowest_free + spare,
								    limit.rlim_max }));
		expect_path(client, echo, "socket");
		CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
		settle();
		AWAIT(door_is_open());
		settle();
	}
	expect_path(site_open("shm=auto"), echo, "shm");
	rig_close();
}

Test(door, is_not_trusted_when_another_user_holds_its_name)
{
	if (geteuid() != 0)
		cr_skip_test("needs root, to become another user");
	struct mute mute = mute_open();
	int squatter = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	socklen_t size;
	struct sockaddr_un name = door_name(mute.host_port, &size);

	CHECK_OK(seteuid(NOBODY));
	CHECK_OK(bind(squatter, (struct sockaddr *)&name, size));
	CHECK_OK(listen(squatter, 100));
	CHECK_OK(seteuid(0));
	close(mute.fd);
	const char *echo = open_home(rig_format("listen=%s", mute.host_port));

	expect_path(site_open("shm=auto driver=socket"), echo, "socket");
	expect_closed(accept(squatter, NULL, NULL));
	rig_close();
}

Test(door, shuts_out_another_user)
{
	if (geteuid() != 0)
		cr_skip_test("needs root, to become another user");
	open_home("");
	int fd = knock_as(NOBODY);

	CHECK(fd >= 0);
	expect_closed(fd);
	rig_close();
}

/* Only the calling thread does. */
static int become(void *user)
{
	return (int)syscall(SYS_setresuid, -1, *(uid_t *)user, -1);
}

Test(door, of_a_node_that_has_changed_its_user_sends_the_old_one_to_the_network)
{
	if (geteuid() != 0)
		cr_skip_test("needs root, to become another user");
	const char *echo = open_home("");
	struct probe *on_core_0 = PROBE();

	CHECK_OK(probe_run(on_core_0, become, &(uid_t){ NOBODY }));
	expect_path(site_open("shm=auto driver=socket"), echo, "socket");
	CHECK_OK(probe_run(on_core_0, become, &(uid_t){ 0 }));
	rig_close();
}

Test(door, drops_a_connection_that_says_nothing)
{
	open_home("liveness=100ms");
	int fd = knock_as(geteuid());

	CHECK(fd >= 0);
	expect_closed(fd);
	rig_close();
}

Test(door, counts_and_drops_junk_and_serves_on)
{
	const char *echo = open_home("");
	uint8_t junk[700];

	for (uint32_t i = 0; i < 50; i++) {
		int fd = knock_as(geteuid());

		payload_fill(junk, sizeof(junk), i);
		junk[0] = i % 2 ? 2 : 'G';
		CHECK(send(fd, junk, 1 + scramble(i) % sizeof(junk), 0) > 0);
		expect_closed(fd);
	}
	CHECK_EQ(counters_of(rig.home->node).packets_malformed, 50);
	expect_path(site_open("shm=auto"), echo, "shm");
	rig_close();
}
