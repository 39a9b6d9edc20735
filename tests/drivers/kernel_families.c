/* The kernel drivers over IPv4, over IPv6 and on a socket of both: batching, ECN and the MTU. */
#include <criterion/criterion.h>
#include <errno.h>
#include <netinet/ip.h>
#include <poll.h>
#include <unistd.h>

#include "kernel_deny.h"
#include "kernel_fixture.h"
#include "link/keyed.h"

struct family {
	const char *bound;
	const char *dialled;
};

static const struct family families[] = {
	{ "127.0.0.1", "127.0.0.1" },
	{ "[::1]", "[::1]" },
	{ "[::]", "127.0.0.1" },
	{ "[::]", "[::1]" },
};

static struct station sender;
static struct station receiver;
static struct address to;

static void stop(void)
{
	station_close(&sender);
	station_close(&receiver);
}

static void open_pair(const struct family *family)
{
	stop();
	kernel_station_open(&sender, family->bound, 0);
	kernel_station_open(&receiver, family->bound, 0);
	to = kernel_address(family->dialled, receiver.device->bound.port);
}

static void in_each_family(void (*check)(void))
{
	for (size_t i = 0; i < sizeof(families) / sizeof(families[0]); i++) {
		open_pair(&families[i]);
		check();
	}
}

static void send_run(uint32_t size, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		station_queue(&sender, &to, size, i);
}

static const struct datagram *expect(uint32_t size, uint32_t number)
{
	const struct datagram *datagram = station_next(&receiver, &sender);

	pattern_check(datagram, size, number);
	cr_assert_arr_eq(datagram->from.ip, to.ip, sizeof(to.ip));
	cr_assert_eq(datagram->from.port, sender.device->bound.port);
	return datagram;
}

/* Neighbours in a burst touch only if they crossed the kernel as one buffer. */
static void expect_whole_run(bool is_congested)
{
	uint32_t calls = send_calls;

	send_run(1000, 20);
	for (uint32_t i = 0; i < 20; i++)
		cr_assert_eq(expect(1000, i)->is_congested, is_congested);
	cr_assert_eq(send_calls, calls + 1);
	cr_assert_eq(receiver.count, 20);
	cr_assert_eq(receiver.burst[19].bytes - receiver.burst[0].bytes, 19000);
}

TestSuite(families, .fini = stop);

static void set_ecn(int bits)
{
	int fd = sender.queue->fd;

	cr_assert_eq(address_is_ipv4(&to)
			     ? setsockopt(fd, IPPROTO_IP, IP_TOS, &bits, sizeof(bits))
			     : setsockopt(fd, IPPROTO_IPV6, IPV6_TCLASS, &bits, sizeof(bits)),
		     0);
}

static void check_marks(void)
{
	static const int classes[] = { IPTOS_ECN_CE, IPTOS_ECN_ECT1, IPTOS_DSCP_EF | IPTOS_ECN_CE,
				       IPTOS_ECN_NOT_ECT, IPTOS_DSCP_EF | IPTOS_ECN_ECT0 };

	expect_whole_run(false);
	for (size_t i = 0; i < sizeof(classes) / sizeof(classes[0]); i++) {
		bool is_marked = IPTOS_ECN(classes[i]) == IPTOS_ECN_CE;

		set_ecn(classes[i]);
		send_run(100, 1);
		cr_assert_eq(expect(100, 0)->is_congested, is_marked);
		expect_whole_run(is_marked);
	}
}

Test(families, runs_travel_whole_and_a_congestion_mark_is_on_each_datagram)
{
	in_each_family(check_marks);
}

/* Reads the receiver's socket past its driver. */
static int next_traffic_class(void)
{
	_Alignas(struct cmsghdr) uint8_t control[256];
	struct msghdr header = { .msg_control = control, .msg_controllen = sizeof(control) };
	struct pollfd wanted = { .fd = receiver.queue->fd, .events = POLLIN };

	station_flush(&sender);
	for (uint64_t deadline_ns = 0; recvmsg(wanted.fd, &header, 0) < 0; poll(&wanted, 1, 100))
		keep_waiting(&deadline_ns, "a datagram");
	for (struct cmsghdr *at = CMSG_FIRSTHDR(&header); at; at = CMSG_NXTHDR(&header, at))
		if ((at->cmsg_level == IPPROTO_IP && at->cmsg_type == IP_TOS) ||
		    (at->cmsg_level == IPPROTO_IPV6 && at->cmsg_type == IPV6_TCLASS))
			return *CMSG_DATA(at);
	return -1;
}

static void check_capable(void)
{
	send_run(100, 1);
	cr_assert_eq(next_traffic_class(), IPTOS_ECN_ECT0);
	send_run(100, 5);
	cr_assert_eq(next_traffic_class(), IPTOS_ECN_ECT0);
}

Test(families, datagrams_leave_as_ecn_capable)
{
	in_each_family(check_capable);
}

static void check_oversize(void)
{
	uint32_t largest = 1280 - DATAGRAM_OVERHEAD - address_extra_overhead(&to);

	station_queue(&sender, &to, 100, 0);
	send_run(largest + 1, 1);
	station_queue(&sender, &to, largest, 1);
	send_run(largest + 1, 3);
	station_queue(&sender, &to, 200, 2);
	station_queue(&sender, &to, 300, 3);
	expect(100, 0);
	expect(largest, 1);
	expect(200, 2);
	expect(300, 3);
	cr_assert_eq(station_dropped(&sender), 4);
	expect_whole_run(false);
}

Test(families, what_the_interface_cannot_carry_is_counted_and_harms_nothing_else)
{
	static const struct family wide[] = { { "0.0.0.0", "127.0.0.1" },
					      { "[::]", "127.0.0.1" },
					      { "[::]", "[::1]" } };

	enter_private_network(1280);
	for (size_t i = 0; i < sizeof(wide) / sizeof(wide[0]); i++) {
		open_pair(&wide[i]);
		check_oversize();
	}
}

static void check_path_is_ignored(void)
{
	union udp_name name = udp_name_from(&to);
	int fd = socket(name.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int mtu = 0;
	socklen_t size = sizeof(mtu);

	cr_assert_eq(connect(fd, &name.any, udp_name_size(&name)), 0);
	cr_assert_eq(address_is_ipv4(&to) ? getsockopt(fd, IPPROTO_IP, IP_MTU, &mtu, &size)
					  : getsockopt(fd, IPPROTO_IPV6, IPV6_MTU, &mtu, &size),
		     0);
	close(fd);
	cr_assert_eq(mtu, 1280, "the kernel does not think the path narrow");
	send_run(1400, 1);
	expect(1400, 0);
	send_run(1400, 3);
	for (uint32_t i = 0; i < 3; i++)
		expect(1400, i);
}

Test(families, what_the_kernel_believes_of_the_path_stops_no_datagram)
{
	enter_private_network(1500);
	IP("route", "replace", "local", "127.0.0.1", "dev", "lo", "table", "local", "mtu", "1280");
	IP("-6", "route", "del", "local", "::1", "table", "local");
	IP("-6", "route", "add", "local", "::1", "dev", "lo", "table", "local", "mtu", "1280");
	in_each_family(check_path_is_ignored);
}

static bool shares_buffer_with_a_lone_large_one(uint32_t size)
{
	station_queue(&sender, &to, 1400, 0);
	station_queue(&sender, &to, size, 1);

	const uint8_t *first = expect(1400, 0)->bytes;

	return expect(size, 1)->bytes == first + 1400;
}

Test(families, a_lone_large_datagram_shares_its_buffer_with_anything_but_a_witness)
{
	open_pair(&families[0]);
	cr_assert_not(shares_buffer_with_a_lone_large_one(sizeof(struct link_header)));
	cr_assert_not(shares_buffer_with_a_lone_large_one(sizeof(struct link_header) + TAG_BYTES));
	cr_assert(shares_buffer_with_a_lone_large_one(48));
	cr_assert(shares_buffer_with_a_lone_large_one(1200));
	cr_assert_eq(send_calls, 4);
}

Test(families, on_every_address_it_answers_each_family_from_the_one_that_was_dialled)
{
	static const char *const dialled[] = { "[fd00::2]", "127.0.0.3", "[fd00::3]", "127.0.0.2" };
	struct station clients[2];

	enter_private_network(1500);
	IP("address", "add", "fd00::2/128", "dev", "lo", "nodad");
	IP("address", "add", "fd00::3/128", "dev", "lo", "nodad");
	kernel_station_open(&receiver, "[::]", 0);
	kernel_station_open(&clients[0], "[::1]", 0);
	kernel_station_open(&clients[1], "127.0.0.1", 0);
	for (uint32_t i = 0; i < 4; i++) {
		struct station *client = &clients[i % 2];

		to = kernel_address(dialled[i], receiver.device->bound.port);
		station_queue(client, &to, 100, i);
		station_expect(&receiver, client, 100, i);
		for (uint32_t j = 0; j <= i; j++)
			station_queue(&receiver, &client->device->bound, 200, j);
		for (uint32_t j = 0; j <= i; j++)
			cr_assert_str_eq(address_print(&station_next(client, &receiver)->from).text,
					 address_print(&to).text);
	}
	station_close(&clients[0]);
	station_close(&clients[1]);
}

Test(families, a_datagram_from_a_link_local_address_is_dropped_and_counted)
{
	union udp_name from = { .ipv6 = { .sin6_family = AF_INET6,
					  .sin6_addr.s6_addr = { 0xfe, 0x80, [15] = 1 },
					  .sin6_scope_id = 1 } };

	enter_private_network(1500);
	IP("address", "add", "fe80::1/64", "dev", "lo", "nodad");
	open_pair(&families[3]);

	union udp_name name = udp_name_from(&to);
	int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	cr_assert_eq(bind(fd, &from.any, udp_name_size(&from)), 0);
	cr_assert_eq(sendto(fd, "x", 1, 0, &name.any, udp_name_size(&name)), 1);
	close(fd);
	send_run(100, 1);
	expect(100, 0);
	cr_assert_eq(station_dropped(&receiver), 1);
}

Test(families, what_is_for_the_other_family_is_counted)
{
	for (size_t i = 0; i < 2; i++) {
		open_pair(&families[i]);

		struct address other = kernel_address(families[1 - i].dialled, to.port);

		for (uint32_t j = 0; j < 3; j++)
			station_queue(&sender, &other, 100, j);
		station_flush(&sender);
		cr_assert_eq(station_dropped(&sender), 3);
		expect_whole_run(false);
	}
}

Test(families, without_ipv6_every_address_means_every_ipv4_one)
{
	struct rpost_error error;
	struct device *device;

	cr_assert(deny_call(SYS_socket, AF_INET6, EAFNOSUPPORT));
	open_pair(&families[2]);
	cr_assert(address_is_ipv4(&receiver.device->bound));
	expect_whole_run(false);
	cr_assert_eq(kernel_open("[::1]", 0, 1400, &device, &error), -EAFNOSUPPORT);
	cr_assert_not_null(strstr(error.text, "this machine has IPv6"), "%s", error.text);
}
