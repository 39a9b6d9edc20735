/* The player's side of shared memory, written from doc/shared-memory.md. No script fills a ring, so
 * positions never wrap, and what lies ahead of the writer is zero already. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "player.h"

#define CHUNKS_AT 4096U
#define RING_BYTES (CHUNKS_AT + 256U * 1024)
#define CHUNK_MAX 8184U
#define PRESENT UINT64_C(0x80000000)

struct ring {
	uint8_t *memory;
	uint64_t position;
	uint64_t stream_bytes;
	int wake_fd; /* its writer's */
};

static int listener = -1;
static int connection = -1;
static struct ring own, nodes;

union control {
	struct cmsghdr head;
	char bytes[CMSG_SPACE(2 * sizeof(int))];
};

static int open_socket(uint64_t port, bool is_listener)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int length = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
			      "ringpost/%u/127.0.0.1:%u", geteuid(), (unsigned)port);
	socklen_t size = (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)length;
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	require(fd >= 0 && (is_listener ? bind(fd, (struct sockaddr *)&name, size) == 0 &&
						  listen(fd, 1) == 0
					: connect(fd, (struct sockaddr *)&name, size) == 0),
		"opening the abstract socket");
	return fd;
}

static void connect_to_node(const char *rest)
{
	(void)rest;
	connection = open_socket(get_number(variable_get("port")->at, 2), false);
}

static void listen_for_node(const char *rest)
{
	(void)rest;
	listener = open_socket(peer_port(), true);
}

bool ring_is_used(void)
{
	return listener >= 0 || connection >= 0;
}

static uint8_t *map(int fd)
{
	void *memory = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	require(memory != MAP_FAILED, "mapping a ring");
	return memory;
}

static _Atomic uint64_t *word_at(const struct ring *ring, uint64_t offset)
{
	require(ring->memory && offset < RING_BYTES, "having such a word in a ring");
	return (_Atomic uint64_t *)(void *)(ring->memory + offset);
}

void ring_send(const struct bytes *datagram)
{
	require(send(connection, datagram->at, datagram->size, MSG_NOSIGNAL) >= 0, "sending");
}

static void offer(const char *pattern)
{
	const struct bytes *note = pattern_make(pattern);
	int fds[] = { memfd_create("player", MFD_ALLOW_SEALING), eventfd(0, EFD_NONBLOCK) };
	union control control = { .head = { CMSG_LEN(sizeof(fds)), SOL_SOCKET, SCM_RIGHTS } };
	const struct msghdr message = { .msg_iov = &(struct iovec){ (void *)note->at, note->size },
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = sizeof(control) };

	require(fallocate(fds[0], 0, 0, RING_BYTES) == 0 &&
			fcntl(fds[0], F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0,
		"making a ring");
	own = (struct ring){ .memory = map(fds[0]), .wake_fd = fds[1] };
	memcpy(control.bytes + CMSG_LEN(0), fds, sizeof(fds));
	require(sendmsg(connection, &message, MSG_NOSIGNAL) >= 0, "offering a ring");
}

static void take_offer(const int fds[2])
{
	struct stat file;

	require(fstat(fds[0], &file) == 0 && file.st_size == RING_BYTES &&
			fcntl(fds[0], F_GET_SEALS) >= 0 &&
			(~fcntl(fds[0], F_GET_SEALS) &
			 (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)) == 0,
		"being offered a sealed ring of the right size");
	nodes = (struct ring){ .memory = map(fds[0]), .wake_fd = fds[1] };
}

bool ring_receive(struct bytes *datagram)
{
	union control control;
	struct msghdr message = { .msg_iov = &(struct iovec){ datagram->at, BYTES_MAX },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	int fds[2];

	if (connection < 0 && listener >= 0)
		connection = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	ssize_t size = connection < 0 ? 0 : recvmsg(connection, &message, 0);

	if (size <= 0)
		return false;
	datagram->size = (size_t)size;
	if (message.msg_controllen == sizeof(control))
		take_offer(memcpy(fds, control.bytes + CMSG_LEN(0), sizeof(fds)));
	return true;
}

static void advance(struct ring *ring, uint64_t size)
{
	ring->position += (8 + size + 63) / 64 * 64;
	ring->stream_bytes += size;
}

static void write_chunk(const uint8_t *bytes, size_t size, uint64_t flags)
{
	_Atomic uint64_t *mark = word_at(&own, CHUNKS_AT + own.position);

	memcpy(own.memory + CHUNKS_AT + own.position + 8, bytes, size);
	*mark = own.position << 32 | PRESENT | flags | size;
	advance(&own, size);
	if (atomic_exchange(word_at(&own, 128), 0))
		require(eventfd_write(nodes.wake_fd, 1) == 0, "waking the node");
}

void ring_write(const struct bytes *frames)
{
	for (size_t at = 0; at < frames->size; at += CHUNK_MAX)
		write_chunk(frames->at + at,
			    frames->size - at < CHUNK_MAX ? frames->size - at : CHUNK_MAX, 0);
}

static void ping(const char *rest)
{
	write_chunk((const uint8_t *)rest, 0, 0x10000);
}

bool ring_read(struct bytes *stream)
{
	uint64_t mark = nodes.memory ? *word_at(&nodes, CHUNKS_AT + nodes.position) : 0;
	uint64_t size = mark & 0xffff;

	if (mark == 0)
		return false;
	require((mark & ~UINT64_C(0x1ffff)) == (nodes.position << 32 | PRESENT) &&
			size <= CHUNK_MAX,
		"finding a good mark");
	bytes_append(stream, nodes.memory + CHUNKS_AT + nodes.position + 8, size);
	advance(&nodes, size);
	*word_at(&nodes, 8) = nodes.stream_bytes;
	*word_at(&nodes, 0) = nodes.position;
	return true;
}

/* An offset, and the pattern that must come to be there. */
static void await_bytes(const struct ring *ring, const char *rest)
{
	char *pattern;
	const void *bytes = word_at(ring, strtoul(rest, &pattern, 10));

	while (!pattern_matches(pattern, bytes, pattern_size(pattern)))
		take_turns();
}

static void await_in_own(const char *rest)
{
	await_bytes(&own, rest);
}

static void await_in_nodes(const char *rest)
{
	await_bytes(&nodes, rest);
}

static void doze(const char *rest)
{
	eventfd_t count;

	(void)rest;
	(void)eventfd_read(own.wake_fd, &count);
	*word_at(&nodes, 128) = 1;
}

static void await_waking(const char *rest)
{
	eventfd_t count;

	(void)rest;
	while (*word_at(&nodes, 128) != 0 || eventfd_read(own.wake_fd, &count) < 0)
		take_turns();
}

const struct verb ring_verbs[] = {
	{ "shm-connect", connect_to_node },
	{ "shm-listen", listen_for_node },
	{ "offer", offer },
	{ "shm-ping", ping },
	{ "own-ring", await_in_own },
	{ "node-ring", await_in_nodes },
	{ "doze", doze },
	{ "woken", await_waking },
	{ NULL, NULL },
};
