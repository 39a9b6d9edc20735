/* An application that lends the test's thread to nodes, for the Criterion tests of this folder. */
#pragma once

#include <criterion/criterion.h>
#include <pthread.h>

#include "common.h"

#define CHECK_EQ(actual, expected) \
	check_equal((int64_t)(actual), (int64_t)(expected), #actual, __FILE__, __LINE__)
#define CHECK_OK(call) check_equal(call, 0, #call, __FILE__, __LINE__)
#define CHECK(condition) check_equal((bool)(condition), true, #condition, __FILE__, __LINE__)
void check_equal(int64_t actual, int64_t expected, const char *text, const char *file, int line);

/* Repeats `step` until the condition holds. */
#define UNTIL(condition, step)                                   \
	for (uint64_t since_ns = now_ns(); !(condition); (step)) \
	check_equal(now_ns() - since_ns < PATIENCE, true, #condition, __FILE__, __LINE__)
#define AWAIT(condition) UNTIL(condition, nap(RPOST_MICROSECONDS(100)))

struct host {
	struct rpost_node *node;
	struct rpost_core *core; /* NULL if the node has only its own threads */
};

/* `settings` is "KEY=VALUE ...". Timeouts are so long that only a hang reaches them. The caller
 * releases the options. */
struct rpost_node_options options_from(const char *settings);
struct host host_lend(const char *settings);
struct host host_open(const char *settings);

/* Also checks that the path is the one that the last settings asked for. */
struct rpost_ref host_connect(struct host from, struct host to, const char *name);

#define ON_SOCKET "driver=socket shm=off listen=127.0.0.1:0"
#define ON_SHM "listen=127.0.0.1:0"
#define ON_URING "driver=uring shm=off listen=127.0.0.1:0"

/* The settings for side 0 or 1 of a DPDK cable. They last until the next call. */
const char *on_memif(int side);

/* An endpoint that echoes asks, and notes where it ran. */
struct echo {
	struct rpost_ref ref;
	atomic_uint handled;
	atomic_int thread;
	void (*act)(struct echo *echo);
};

void echo_spawn(struct echo *echo, struct host host, const char *name, uint32_t core);
void expect_echo(struct rpost_ref to);

bool is_readable(int fd, uint64_t wait_ns);

/* Polls until the descriptor is no longer readable. */
void poll_until_quiet(struct rpost_core *core);

/* Waits for the descriptor, and polls once. */
void poll_when_readable(struct rpost_core *core);

pthread_t start_thread(void *(*run)(void *), void *argument);
void run_on_another_thread(void *(*run)(void *), void *argument);

/* A test with a body that takes the settings of a path between nodes, once for each but DPDK. */
#define PeerTest(suite, name)                             \
	static void suite##_##name(const char *settings); \
	Test(suite, name##_over_socket)                   \
	{                                                 \
		suite##_##name(ON_SOCKET);                \
	}                                                 \
	Test(suite, name##_over_uring)                    \
	{                                                 \
		suite##_##name(ON_URING);                 \
	}                                                 \
	Test(suite, name##_over_shm)                      \
	{                                                 \
		suite##_##name(ON_SHM);                   \
	}                                                 \
	static void suite##_##name(const char *settings)
