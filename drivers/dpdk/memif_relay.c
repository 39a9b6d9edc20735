#include "memif_relay.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "error.h"

#define HANDSHAKE_MS 5000
#define DRAIN_MS 100
#define REDIAL_MS 50
#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK)

enum {
	MESSAGE_ADD_RING = 5,
	MESSAGE_CONNECT = 6,
	MESSAGE_CONNECTED = 7,
	MESSAGE_DISCONNECT = 8
};

void relay_close_socket(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

int relay_open_socket(const char *name, bool is_abstract, bool listens)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const struct sockaddr *generic = (const struct sockaddr *)&address;
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name) + 1);
	int fd = socket(AF_UNIX, SOCKET_TYPE, 0);

	if (fd < 0)
		return -errno;
	memcpy(address.sun_path + is_abstract, name, strlen(name));
	if (listens ? bind(fd, generic, size) == 0 && listen(fd, SOMAXCONN) == 0
		    : connect(fd, generic, size) == 0)
		return fd;
	int status = -errno;

	close(fd);
	return status;
}

bool relay_inner_is_abstract(const struct memif *memif)
{
	return memif->options.is_abstract || !memif->options.is_server;
}

static bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) > 0;
}

static bool is_open(const struct memif *memif)
{
	return atomic_load(&memif->gates[0].session) != 0;
}

static void open_gates(struct memif *memif)
{
	memif->sessions++;
	for (uint32_t i = 0; i < memif->options.queues; i++) {
		/* Release, paired with the acquire in gate_enter(). */
		atomic_store_explicit(&memif->gates[i].session, memif->sessions,
				      memory_order_release);
		gate_ring(&memif->gates[i]);
	}
}

static void shut_gates(struct memif *memif)
{
	for (uint32_t i = 0; i < memif->options.queues; i++)
		atomic_store(&memif->gates[i].session, 0);
	/* After this each queue's thread has either seen those stores or shown its own. */
	(void)syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
	for (uint32_t i = 0; i < memif->options.queues; i++)
		while (atomic_load(&memif->gates[i].inside))
			usleep(100);
}

/* Gives the queues a moment to read what the peer sent last. One empty poll may predate that. */
static void drain(const struct memif *memif)
{
	uint32_t before[MEMIF_QUEUES_MAX];
	uint32_t count = memif->options.queues;
	int waited_ms = 0;

	for (uint32_t i = 0; i < count; i++)
		before[i] = atomic_load(&memif->gates[i].empty_polls);
	for (uint32_t i = 0; i < count; i++)
		while (atomic_load(&memif->gates[i].empty_polls) - before[i] < 2)
			if (++waited_ms > DRAIN_MS || is_readable(memif->stop, 1))
				return;
}

static bool link_comes_up(const struct memif *memif)
{
	for (int waited_ms = 0; waited_ms < HANDSHAKE_MS; waited_ms++) {
		struct rte_eth_link link;

		if (rte_eth_link_get_nowait(memif->port_id, &link) == 0 && link.link_status)
			return true;
		if (is_readable(memif->inner, 1))
			break;
	}
	return false;
}

/* The PMD refuses a client with too many rings. With too few, it would let the queues that lack
 * one use the first. */
static bool check_rings(struct memif *memif, uint16_t type)
{
	struct memif_message refusal = { .type = MESSAGE_DISCONNECT };

	memif->rings += type == MESSAGE_ADD_RING;
	if (type != MESSAGE_CONNECT || memif->rings == 2U * memif->options.queues)
		return true;
	(void)snprintf(refusal.reason, sizeof(refusal.reason), "The server has queues=%u",
		       memif->options.queues);
	(void)send(memif->outer, &refusal, sizeof(refusal), MSG_NOSIGNAL);
	return false;
}

/* Passes one message along, with the descriptor that it may carry. False ends the session. */
static bool forward(struct memif *memif, int from, int to)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct memif_message message = { 0 };
	struct iovec part = { &message, sizeof(message) };
	/* Not the padded size, which has room for a second descriptor. */
	struct msghdr header = { .msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t size = recvmsg(from, &header, MSG_CMSG_CLOEXEC);
	int passed = -1;

	if (size < 0)
		return errno == EINTR || errno == EAGAIN;
	if (header.msg_controllen)
		memcpy(&passed, CMSG_DATA((struct cmsghdr *)control), sizeof(passed));
	if (message.type == MESSAGE_DISCONNECT && from == memif->outer)
		memif->farewell = message;
	/* Once connected, anything at all could make the PMD disconnect. */
	bool going = size == sizeof(message) && !is_open(memif);
	bool connected = message.type == MESSAGE_CONNECTED;

	if (going && from == memif->outer && memif->options.is_server)
		going = check_rings(memif, message.type);
	/* A server is ready before its client hears so, and a client once it has heard. */
	if (going && connected && from == memif->inner)
		open_gates(memif);
	going = going && sendmsg(to, &header, MSG_NOSIGNAL) == size;
	relay_close_socket(&passed);
	if (going && connected && from == memif->outer) {
		going = !memif->options.is_server && link_comes_up(memif);
		if (going)
			open_gates(memif);
	}
	return going && message.type != MESSAGE_DISCONNECT;
}

static void refuse_client(int listener)
{
	const struct memif_message busy = { .type = MESSAGE_DISCONNECT,
					    .reason = "Already connected" };
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd >= 0)
		(void)send(fd, &busy, sizeof(busy), MSG_NOSIGNAL);
	relay_close_socket(&fd);
}

static void run_session(struct memif *memif)
{
	enum {
		STOP,
		OUTER,
		INNER,
		LISTENER,
		COUNT
	};
	struct pollfd fds[COUNT] = {
		[STOP] = { .fd = memif->stop, .events = POLLIN },
		[OUTER] = { .fd = memif->outer, .events = POLLIN },
		[INNER] = { .fd = memif->inner, .events = POLLIN },
		/* Last, so that a client that has left is seen before the next one is refused. */
		[LISTENER] = { .fd = memif->listener, .events = POLLIN },
	};

	for (bool going = true; going;) {
		int ready = poll(fds, COUNT, is_open(memif) ? -1 : HANDSHAKE_MS);

		if (ready < 0)
			going = errno == EINTR;
		else if (ready == 0 || fds[STOP].revents)
			going = false;
		else if (fds[OUTER].revents)
			going = forward(memif, memif->outer, memif->inner);
		else if (fds[INNER].revents)
			going = forward(memif, memif->inner, memif->outer);
		else if (!is_readable(memif->outer, 0))
			refuse_client(memif->listener);
	}
}

void relay_end_session(struct memif *memif)
{
	struct memif_message ignored;

	if (is_open(memif)) {
		drain(memif);
		shut_gates(memif);
	}
	/* The PMD closes its end only when it has finished disconnecting. */
	if (memif->inner >= 0 && shutdown(memif->inner, SHUT_WR) == 0)
		while (is_readable(memif->inner, HANDSHAKE_MS) &&
		       recv(memif->inner, &ignored, sizeof(ignored), 0) > 0)
			continue;
	relay_close_socket(&memif->inner);
	relay_close_socket(&memif->outer);
	memif->rings = 0;
}

static bool accept_client(struct memif *memif)
{
	struct pollfd fds[] = { { .fd = memif->stop, .events = POLLIN },
				{ .fd = memif->listener, .events = POLLIN } };

	if (poll(fds, 2, -1) <= 0 || fds[0].revents)
		return false;
	memif->outer = accept4(memif->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (memif->outer >= 0)
		memif->inner =
			relay_open_socket(memif->inner_name, relay_inner_is_abstract(memif), false);
	return memif->inner >= 0;
}

/* The PMD dialled when its port started. Nobody else may stand in for it. */
static bool accept_pmd(struct memif *memif)
{
	while ((memif->inner =
			accept4(memif->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0) {
		struct ucred caller;
		socklen_t size = sizeof(caller);

		if (getsockopt(memif->inner, SOL_SOCKET, SO_PEERCRED, &caller, &size) == 0 &&
		    caller.pid == getpid())
			return true;
		relay_close_socket(&memif->inner);
	}
	return false;
}

static bool redial(struct memif *memif)
{
	memif->outer = relay_open_socket(memif->options.socket, memif->options.is_abstract, false);
	return memif->outer >= 0 && rte_eth_dev_stop(memif->port_id) == 0 &&
	       rte_eth_dev_start(memif->port_id) == 0 && accept_pmd(memif);
}

void *relay_run(void *argument)
{
	struct memif *memif = argument;
	bool is_server = memif->options.is_server;
	int pause_ms;

	do {
		bool joined =
			memif->inner >= 0 || (is_server ? accept_client(memif) : redial(memif));

		if (joined)
			run_session(memif);
		relay_end_session(memif);
		pause_ms = joined && is_server ? 0 : REDIAL_MS;
	} while (!is_readable(memif->stop, pause_ms));
	return NULL;
}

int relay_join_server(struct memif *memif, struct rpost_error *error)
{
	struct pollfd fds[] = { { .fd = memif->outer, .events = POLLIN }, { .events = POLLIN } };
	bool going = accept_pmd(memif);
	int ready = 1;

	fds[1].fd = memif->inner;
	while (going && !is_open(memif)) {
		ready = poll(fds, 2, HANDSHAKE_MS);
		if (ready <= 0)
			going = ready < 0 && errno == EINTR;
		else if (fds[0].revents)
			going = forward(memif, memif->outer, memif->inner);
		else
			going = forward(memif, memif->inner, memif->outer);
	}
	if (going)
		return 0;
	if (ready == 0)
		return fail(error, -ETIMEDOUT,
			    "the memif server at \"%s\" did not answer in %d s; check that it is "
			    "not stopped",
			    memif->options.socket, HANDSHAKE_MS / 1000);
	return fail(error, -ECONNREFUSED,
		    "the memif server at \"%s\" turned this client away (%.96s); it takes one "
		    "client at a time, with its own id, secret and queues",
		    memif->options.socket,
		    memif->farewell.reason[0] ? memif->farewell.reason : "it hung up");
}
