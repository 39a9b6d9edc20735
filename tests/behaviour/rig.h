/* The fixture: a sender, the node that it sends to, and one of the paths between them.
 *
 * A test spawns probes, which are endpoints that check and count what reaches them, and drives the
 * sender with rig_tell(), rig_ask() and the like. These run the real call where the path says: in a
 * sending endpoint or on the test's thread. A message's bytes follow from its type, and types rise,
 * so damage and disorder show at the probe. Only the test's thread asserts; handlers leave notes.
 * Criterion gives each test a process, and so a rig of its own. */
#pragma once

#include <criterion/criterion.h>

#include "common.h"

/* ---- Checks (check.c) ---- */

struct place {
	const char *file;
	int line;
	const char *text;
};
#define PLACE(text) (&(struct place){ __FILE__, __LINE__, text })

void check_equal(int64_t actual, int64_t expected, const struct place *place);
void check_text(const char *text, const char *part, const struct place *place);
void check_patience(uint64_t since_ns, const struct place *place);

#define CHECK_EQ(actual, expected) \
	check_equal((int64_t)(actual), (int64_t)(expected), PLACE(#actual))
#define CHECK_OK(call) check_equal(call, 0, PLACE(#call))
#define CHECK(condition) check_equal((bool)(condition), true, PLACE(#condition))
#define CHECK_HAS(text, part) check_text(text, part, PLACE(#text))
#define AWAIT(condition)                                  \
	for (uint64_t since_ns = now_ns(); !(condition);) \
	check_patience(since_ns, PLACE(#condition))

/* Gives what must not happen some time to. A slow machine cannot fail a test through this. */
void settle(void);

/* ---- Nodes and paths (rig.c) ---- */

enum path {
	SAME_CORE,
	OTHER_CORE,
	PLAIN_THREAD,
	SOCKET,
	URING,
	DPDK,
	SHM,
	THREAD_TO_SOCKET,
	LENT, /* as SOCKET, but each node's first core is a thread of the test's */
};

#define TYPES_MAX (1U << 18)

/* A node, and what its hooks have heard. */
struct site {
	struct rpost_node *node; /* NULL once closed */
	struct rpost_identity identity;
	atomic_uint peers_lost;
	struct rpost_identity lost_peer;
	char lost_cause[128];
};

struct rig {
	enum path path;
	bool remote;
	struct site *home;    /* where probes live unless they say otherwise */
	struct site *away;    /* where the sender lives: `home` on local paths */
	struct probe *sender; /* NULL where the test's thread sends */
	uint32_t next_type;

	/* Over all sites. */
	atomic_uint dead_letters;
	atomic_uint dead_damaged;
	atomic_int dead_reason; /* of the last one */
	struct rpost_ref dead_first_recipient;
	atomic_uchar fates[TYPES_MAX]; /* by type: times handled, plus times a dead letter */
};
extern struct rig rig;

/* `settings` is "KEY=VALUE ...", for both nodes. Skips the test if the path cannot be had. */
void rig_open(enum path path, const char *settings);

/* Closes the nodes that are still open, and checks that each accepted ask ended exactly once. */
void rig_close(void);

/* Zeroed memory, and formatted text, that last until rig_close(). Test's thread only. */
void *rig_allocate(size_t size);
char *rig_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Skips the test on one CPU. */
struct cpu_pair require_two_cpus(void);

/* One more node. Its timeouts are long and its cores adaptive, unless `settings` says otherwise. */
struct site *site_open(const char *settings);
int site_close(struct site *site);
const char *site_address(const struct site *site, const char *name);
struct rpost_ref site_connect(const struct site *from, const char *address);

/* A UDP socket on loopback that never answers. It keeps its port from anyone else. */
struct mute {
	int fd;
	const char *host_port;
};
struct mute mute_open(void);

/* Over both nodes: a reply is dropped by the first that knows it to be late. */
uint64_t rig_late_replies(void);

/* Waits until each of the first `count` types was handled or was a dead letter, exactly once. */
void rig_expect_fates(uint32_t count);

/* ---- Probes (probe.c) ---- */

struct probe;
typedef int probe_act_fn(struct probe *probe, const struct rpost_message *message);
typedef int task_fn(void *argument);

struct probe {
	/* The test's choices, all optional. */
	const char *name;
	struct site *site;
	probe_act_fn *act; /* by default, echoes asks */
	int (*on_start)(struct probe *probe);
	int (*on_stop)(struct probe *probe);
	enum rpost_placement placement;
	uint32_t core;
	uint32_t inbox_bytes;
	bool local_only;
	atomic_bool stalled; /* holds each message until probe_resume() */
	struct rpost_ref next;
	size_t amount;
	void *context;

	struct rpost_ref local; /* from rpost_spawn() */
	struct rpost_ref ref;	/* as the sender has it, if the probe is at home */

	/* The probe writes these. `handled` rises after `act`, and so publishes the notes. */
	struct rpost_endpoint *self;
	atomic_uint starts, stops, holds, handled, writables;
	atomic_uint damaged, disordered, asks;
	atomic_bool frozen;
	uint64_t next_type;
	uint64_t sender_node;
	struct rpost_ref writable_ref;
	int64_t notes[16];
	struct rpost_token tokens[16];
	struct rpost_ref noted_ref;

	struct probe *older;
};

#define PROBE(...) probe_spawn(&(struct probe){ __VA_ARGS__ })
struct probe *probe_spawn(const struct probe *choices);

/* Waits until the probe has handled `count` messages: no more, all intact and in order. */
void probe_expect(struct probe *probe, uint32_t count);
void probe_resume(struct probe *probe);

/* A thread's function, which does that to the probe that it is given after 20 ms. */
void *probe_resume_soon(void *argument);

/* Runs `task` in the probe's serial context and returns its result. */
int probe_run(struct probe *probe, task_fn *task, void *argument);

/* Blocks the probe's whole core, as if its process had been stopped, until `frozen` is cleared. */
void probe_freeze(struct probe *probe);

/* Lets go of every probe, so that their nodes can close. */
void probes_free_up(void);

/* Acts. The first keeps up to 16 asks in `tokens`; the second replies with `amount` bytes. */
probe_act_fn act_keep, act_reply_amount;

/* ---- The sender (sender.c) ---- */

/* How an ask, a lookup or a flush ended. */
struct outcome {
	int refusal; /* what the call returned */
	atomic_uint ends;
	int status;
	int code;
	bool may_have_run;
	char text[2 * RPOST_TEXT_MAX];
	size_t size;
	bool intact;
	struct rpost_ref ref;
	uint64_t elapsed_ns;

	uint32_t type;
	uint64_t started_ns;
	struct rpost_future *future;
	struct rpost_endpoint *ended_in;
	struct outcome *older;
};

/* Runs `task` where the path's sender is. */
int rig_run(task_fn *task, void *argument);

/* One attempt each. A message that is accepted takes the next type, counting from 0. */
int rig_tell(struct rpost_ref to, size_t size);
struct outcome *rig_try_ask(struct rpost_ref to, size_t size, uint64_t timeout_ns);
struct outcome *rig_flush(struct rpost_ref to, uint64_t timeout_ns);
struct outcome *rig_lookup(const char *address, uint32_t flags, uint64_t timeout_ns);

/* An ask that must be accepted, once there is room. */
struct outcome *rig_ask(struct rpost_ref to, size_t size, uint64_t timeout_ns);

struct stream {
	struct rpost_ref to;
	struct rpost_channel *channel; /* used instead of `to`, if set */
	uint32_t count;
	size_t size;
	bool mixed; /* sizes vary with the type */
};

/* Tells `count` messages. After each -EAGAIN it waits to be told that there is room. */
#define STREAM(...) rig_stream((struct stream){ __VA_ARGS__ })
void rig_stream(struct stream stream);

/* Tells until the path stays full, and returns how many were accepted. */
#define FILL(...) rig_fill((struct stream){ .size = FILL_SIZE, __VA_ARGS__ })
#define FILL_SIZE 500
uint32_t rig_fill(struct stream stream);

struct rpost_channel *rig_channel(struct rpost_ref to, uint32_t bytes);

/* Copies a result into the outcome that is its context. */
rpost_result_fn outcome_note;

bool outcome_ended(struct outcome *outcome);

/* Waits for the end and returns its status, or the refusal if the call was not accepted. */
int outcome_wait(struct outcome *outcome);

/* Checks that an ask of `size` bytes comes back unchanged. */
void rig_expect_echo(struct rpost_ref to, size_t size);

/* For rig.c: before the sender's node is freed, and after. */
void outcomes_collect(void);
void outcomes_check(void);

/* ---- Declaring tests ----
 *
 * Each takes a suite, a name and perhaps settings, and is followed by the body. */

#define TEST_ON(path, suffix, suite, name, ...) \
	Test(suite, name##suffix)               \
	{                                       \
		rig_open(path, "" __VA_ARGS__); \
		suite##_##name();               \
		rig_close();                    \
	}

#define ON_CORES(...)                                 \
	TEST_ON(SAME_CORE, _on_one_core, __VA_ARGS__) \
	TEST_ON(OTHER_CORE, _across_cores, __VA_ARGS__)
#define ON_KERNEL(...)                             \
	TEST_ON(SOCKET, _over_socket, __VA_ARGS__) \
	TEST_ON(URING, _over_uring, __VA_ARGS__)
#define ON_DPDK(...) TEST_ON(DPDK, _over_dpdk, __VA_ARGS__)
#define ON_SHM(...) TEST_ON(SHM, _over_shm, __VA_ARGS__)
#define ON_THREAD(...) TEST_ON(PLAIN_THREAD, _from_a_thread, __VA_ARGS__)
#define ON_REMOTE_THREAD(...) TEST_ON(THREAD_TO_SOCKET, _from_a_thread_over_socket, __VA_ARGS__)
#define ON_LENT(...) TEST_ON(LENT, _on_lent_threads, __VA_ARGS__)
#define ON_NODE(...) TEST_ON(PLAIN_THREAD, , __VA_ARGS__)

#define ON_LOCAL(...) ON_CORES(__VA_ARGS__) ON_THREAD(__VA_ARGS__)
#define ON_HOST(...) ON_KERNEL(__VA_ARGS__) ON_SHM(__VA_ARGS__)
#define ON_NETWORK(...) ON_KERNEL(__VA_ARGS__) ON_DPDK(__VA_ARGS__) ON_REMOTE_THREAD(__VA_ARGS__)
#define ON_REMOTE(...) ON_NETWORK(__VA_ARGS__) ON_SHM(__VA_ARGS__)
#define ON_EVERY(...) ON_LOCAL(__VA_ARGS__) ON_REMOTE(__VA_ARGS__)
#define ON_ENDPOINT(...) ON_CORES(__VA_ARGS__) ON_HOST(__VA_ARGS__) ON_DPDK(__VA_ARGS__)
#define ON_ROUTED(...) ON_LOCAL(__VA_ARGS__) ON_HOST(__VA_ARGS__) ON_REMOTE_THREAD(__VA_ARGS__)

#define TESTS(paths, suite, name, ...)    \
	static void suite##_##name(void); \
	paths(suite, name, __VA_ARGS__) static void suite##_##name(void)

#define ON_EVERY_AND_LENT(...) ON_EVERY(__VA_ARGS__) ON_LENT(__VA_ARGS__)
#define PathTest(...) TESTS(ON_EVERY_AND_LENT, __VA_ARGS__)
#define LocalTest(...) TESTS(ON_LOCAL, __VA_ARGS__)
#define RemoteTest(...) TESTS(ON_REMOTE, __VA_ARGS__)
/* Every path on which an endpoint sends. */
#define EndpointTest(...) TESTS(ON_ENDPOINT, __VA_ARGS__)
/* Every path that can reach a third node. DPDK's pair of virtual devices is a cable for two. */
#define RoutedTest(...) TESTS(ON_ROUTED, __VA_ARGS__)
/* Every path that carries packets. */
#define NetworkTest(...) TESTS(ON_NETWORK, __VA_ARGS__)
/* Every path between two ports of this host. */
#define HostTest(...) TESTS(ON_HOST, __VA_ARGS__)
#define KernelTest(...) TESTS(ON_KERNEL, __VA_ARGS__)
/* One node with one core, and the test's thread as the sender. */
#define NodeTest(...) TESTS(ON_NODE, __VA_ARGS__)
