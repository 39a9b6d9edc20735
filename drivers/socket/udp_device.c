/* Makes, binds and steers a device's sockets. Runs only while a device or a queue opens or closes.
 *
 * The first socket binds without SO_REUSEPORT, so it fails on any port in use, and port 0 picks
 * one that nobody shares. It takes the flag only when a second queue joins it. */
#include "udp_device.h"

#include <assert.h>
#include <errno.h>
#include <ifaddrs.h>
#include <linux/filter.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "appetite.h"
#include "error.h"

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) == 0 ? 0 : -errno;
}

/* The kernel silently caps `name` at net.core.rmem_max or wmem_max, and reports double what it
 * granted. Only a privileged process can exceed the cap; any other works with less. */
static void enlarge_buffer(int fd, int name, int privileged_name)
{
	int doubled = 0;
	socklen_t size = sizeof(doubled);

	(void)set_option(fd, SOL_SOCKET, name, SOCKET_BUFFER_BYTES);
	if (getsockopt(fd, SOL_SOCKET, name, &doubled, &size) == 0 &&
	    doubled / 2 < SOCKET_BUFFER_BYTES)
		(void)set_option(fd, SOL_SOCKET, privileged_name, SOCKET_BUFFER_BYTES);
}

/* PMTUDISC_PROBE sets DF and heeds only the interface's MTU. The link finds the path's by itself,
 * and the kernel's cache would go on refusing its probes for minutes after the path had widened.
 * A socket of both families sends and receives IPv4 by its IPv4 options, so it takes both sets. */
static int set_ip_options(int fd, bool is_ipv4)
{
	static const int options[][3] = {
		{ IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE },
		{ IPPROTO_IP, IP_TOS, IPTOS_ECN_ECT0 },
		{ IPPROTO_IP, IP_RECVTOS, 1 },
		{ IPPROTO_IPV6, IPV6_V6ONLY, 0 },
		{ IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE },
		{ IPPROTO_IPV6, IPV6_DONTFRAG, 1 },
		{ IPPROTO_IPV6, IPV6_TCLASS, IPTOS_ECN_ECT0 },
		{ IPPROTO_IPV6, IPV6_RECVTCLASS, 1 },
	};
	int status = 0;

	for (size_t i = 0; status == 0 && i < sizeof(options) / sizeof(options[0]); i++)
		if (!is_ipv4 || options[i][0] == IPPROTO_IP)
			status = set_option(fd, options[i][0], options[i][1], options[i][2]);
	return status;
}

static const char *socket_advice(int status, bool is_ipv4)
{
	if (status == -EMFILE)
		return "raise the limit on open files (ulimit -n)";
	return is_ipv4 ? "check that this process may use IPv4"
		       : "check that this machine has IPv6, or listen on an IPv4 address";
}

static int make_socket(const struct udp_device *udp, struct rpost_error *error)
{
	bool is_ipv4 = address_is_ipv4(&udp->device.bound);
	int fd = socket(is_ipv4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int status = fd < 0 ? -errno : set_ip_options(fd, is_ipv4);

	if (status < 0) {
		if (fd >= 0)
			close(fd);
		return fail(error, status, "cannot make a UDP socket for %s: %s; %s",
			    address_print(&udp->device.bound).text, strerror(-status),
			    socket_advice(status, is_ipv4));
	}
	enlarge_buffer(fd, SO_RCVBUF, SO_RCVBUFFORCE);
	enlarge_buffer(fd, SO_SNDBUF, SO_SNDBUFFORCE);
	/* IPV6_PKTINFO reports IPv4 addresses too, in their mapped form. */
	if (udp->sources)
		(void)set_option(fd, is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6,
				 is_ipv4 ? IP_PKTINFO : IPV6_RECVPKTINFO, 1);
	/* Without these, datagrams come singly and overflows go uncounted. */
	(void)set_option(fd, SOL_UDP, UDP_GRO, 1);
	(void)set_option(fd, SOL_SOCKET, SO_RXQ_OVFL, 1);
	return fd;
}

static const char *bind_advice(int status)
{
	switch (status) {
	case -EADDRINUSE:
		return "the address is in use; stop the program that has it (ss -ulpn names it), "
		       "or listen on another port, or on port 0 for a free one";
	case -EADDRNOTAVAIL:
		return "that is not an address of this machine; listen on one that `ip address` "
		       "lists, or on [::] or 0.0.0.0 for all of them";
	case -EACCES:
		return "the port is privileged; listen on a port from 1024 up, or give the program "
		       "CAP_NET_BIND_SERVICE";
	default:
		return strerror(-status);
	}
}

/* Stores the port that was picked in `address`. */
static int bind_socket(int fd, struct address *address, struct rpost_error *error)
{
	union udp_name name = udp_name_from(address);
	socklen_t size = udp_name_size(&name);

	if (bind(fd, &name.any, size) != 0 || getsockname(fd, &name.any, &size) != 0) {
		int status = -errno;

		return fail(error, status, "cannot listen on %s: %s", address_print(address).text,
			    bind_advice(status));
	}
	*address = udp_name_address(&name);
	return 0;
}

static bool has_address(const struct ifaddrs *interface, const struct address *address)
{
	const struct sockaddr *any = interface->ifa_addr;
	union udp_name name = { 0 };

	if (!any || (any->sa_family != AF_INET && any->sa_family != AF_INET6))
		return false;
	name.any.sa_family = any->sa_family;
	memcpy(&name, any, udp_name_size(&name));

	struct address own = udp_name_address(&name);

	return memcmp(own.ip, address->ip, sizeof(own.ip)) == 0;
}

/* The largest datagram that the interface with `address` carries, if there is exactly that address.
 * For 0.0.0.0 and [::] it depends on the peer. */
static uint32_t interface_datagram_max(int fd, const struct address *address)
{
	struct ifaddrs *interfaces;
	uint32_t largest = UINT32_MAX;

	if (address_is_any(address) || getifaddrs(&interfaces) != 0)
		return largest;
	for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
		struct ifreq request = { 0 };

		if (!has_address(at, address))
			continue;
		(void)snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", at->ifa_name);
		if (ioctl(fd, SIOCGIFMTU, &request) == 0 && request.ifr_mtu > DATAGRAM_OVERHEAD)
			largest = (uint32_t)request.ifr_mtu - DATAGRAM_OVERHEAD;
	}
	freeifaddrs(interfaces);
	return largest;
}

static int make_sources(struct udp_device *udp, const struct device_options *options,
			struct rpost_error *error)
{
	if (!options->listening || !address_is_any(&options->bind))
		return 0;
	udp->sources = calloc(1, sizeof(*udp->sources));
	return udp->sources ? 0 : fail(error, -ENOMEM, "no memory for the table of peers");
}

static int open_first_socket(struct udp_device *udp, struct rpost_error *error)
{
	struct address *bound = &udp->device.bound;
	int fd = make_socket(udp, error);

	/* A kernel without IPv6 says EAFNOSUPPORT, but a sandbox can say what it likes. */
	if (fd < 0 && address_is_any(bound) && !address_is_ipv4(bound)) {
		*bound = address_from_ipv4(htonl(INADDR_ANY), bound->port);
		fd = make_socket(udp, error);
	}
	if (fd < 0)
		return fd;
	udp->sockets[udp->socket_count++] = fd;

	uint32_t carried = interface_datagram_max(fd, bound);

	if (carried < udp->device.datagram_max)
		udp->device.datagram_max = carried;
	return bind_socket(fd, bound, error);
}

int udp_device_open(const struct driver *driver, const struct device_options *options,
		    struct device **device, struct rpost_error *error)
{
	struct udp_device *udp = calloc(1, sizeof(*udp));
	int status;

	assert(options->datagram_max > 0 && options->datagram_max <= DATAGRAM_MAX);
	if (!udp)
		return fail(error, -ENOMEM, "no memory for the %s device", driver->name);
	udp->device = (struct device){ .driver = driver,
				       .bound = options->bind,
				       .datagram_max = options->datagram_max };
	if (!options->listening && address_is_any(&options->bind))
		udp->device.bound = address_from_ipv6(in6addr_any.s6_addr, options->bind.port);
	status = make_sources(udp, options, error);
	if (status == 0)
		status = open_first_socket(udp, error);
	if (status < 0) {
		udp_device_close(&udp->device);
		return status;
	}
	*device = &udp->device;
	return 0;
}

void udp_device_close(struct device *device)
{
	struct udp_device *udp = (struct udp_device *)device;

	for (uint32_t i = 0; i < udp->socket_count; i++)
		close(udp->sockets[i]);
	free(udp->sources);
	free(udp);
}

/* The program sees the UDP payload and returns a position in the group, which is the order of
 * binding. The kernel would spread a position past the end by hash, so those become 0. A load past
 * the end of a short datagram also returns 0. */
static int steer_by_core(int fd, uint32_t socket_count)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, DATAGRAM_CORE_OFFSET),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, socket_count, 1, 0),
		BPF_STMT(BPF_RET | BPF_A, 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog program = { .len = sizeof(steps) / sizeof(steps[0]), .filter = steps };

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program));
}

static bool join_port(const struct udp_device *udp, int fd)
{
	union udp_name name = udp_name_from(&udp->device.bound);

	return set_option(udp->sockets[0], SOL_SOCKET, SO_REUSEPORT, 1) == 0 &&
	       set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1) == 0 &&
	       bind(fd, &name.any, udp_name_size(&name)) == 0 &&
	       steer_by_core(fd, udp->socket_count + 1) == 0;
}

int udp_device_socket(struct device *device, uint32_t index, struct rpost_error *error)
{
	struct udp_device *udp = (struct udp_device *)device;

	if (index < udp->socket_count)
		return udp->sockets[index];
	if (index > udp->socket_count || index == UDP_SOCKETS_MAX)
		return fail(error, -ENOSPC, "the device has only %u queues", udp->socket_count);

	int fd = make_socket(udp, error);

	if (fd < 0)
		return fd;
	if (!join_port(udp, fd)) {
		error_write(error, "the system will not steer %s to more than %u sockets: %s",
			    address_print(&device->bound).text, udp->socket_count, strerror(errno));
		close(fd);
		return -ENOSPC;
	}
	udp->sockets[udp->socket_count++] = fd;
	return fd;
}
