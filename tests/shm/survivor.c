/* A node whose peers are other processes, which are killed or write garbage. It keeps asking each
 * of them, so that both rings are in use when that happens. */
#include <fcntl.h>
#include <malloc.h>
#include <spawn.h>
#include <unistd.h>

#include "peer.h"
#include "rig.h"

#define WINDOW 4

/* The survivor's endpoint writes these. */
static struct {
	atomic_uint hellos, hellos_on_shm, replies, received, damaged;
	atomic_uint asks, ends, ends_by_loss;
	struct rpost_ref last;
} seen;

static int orders;
static int receipts;

static void take_result(struct rpost_endpoint *self, const struct rpost_result *result,
			void *context);

static void ask(struct rpost_ref ref, uint32_t type, struct rpost_ref *context)
{
	static uint64_t bytes[MIXED_SIZE_MAX / 8];
	size_t size = mixed_size(seen.asks);

	payload_fill(bytes, size, type);
	if (rpost_ask(ref, type, bytes, size, RPOST_FOREVER, take_result, context) == 0)
		seen.asks++;
}

/* `context` is the ref to ask again, or NULL. */
static void take_result(struct rpost_endpoint *self, const struct rpost_result *result,
			void *context)
{
	(void)self;
	seen.ends_by_loss += result->status == -ECONNRESET;
	if (result->status == 0) {
		seen.damaged += !payload_intact(result->data, result->size, TYPE_DATA);
		seen.replies++;
		if (context)
			ask(seen.last, TYPE_DATA, context);
	}
	seen.ends++;
}

static int serve(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct rpost_ref sender;

	if (message->type == TYPE_HELLO && rpost_sender(message, &sender) == 0) {
		rpost_ref_release(seen.last);
		seen.last = sender;
		seen.hellos_on_shm += strcmp(rpost_ref_path(sender), "shm") == 0;
		ask(sender, TYPE_KEEP, NULL);
		for (int i = 0; i < WINDOW; i++)
			ask(sender, TYPE_DATA, rpost_state(self));
		seen.hellos++;
		return 0;
	}
	seen.damaged += !payload_intact(message->data, message->size, message->type);
	seen.received++;
	return message->is_ask ? rpost_reply(message, message->data, message->size) : 0;
}

/* The rig's liveness is a minute, twice its patience, so only the socket can tell of a death. */
static void open_survivor(bool keeps_asking, const char *settings)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	posix_spawn_file_actions_t actions;
	int in[2];
	int out[2];
	pid_t forker;

	rig_open(PLAIN_THREAD, rig_format("shm=auto %s", settings));
	options.on_message = serve;
	options.state = keeps_asking ? &seen.last : NULL;
	CHECK_OK(rpost_spawn(rig.home->node, "survivor", &options, NULL, NULL));
	CHECK_OK(pipe2(in, O_CLOEXEC));
	CHECK_OK(pipe2(out, O_CLOEXEC));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, in[0], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
	CHECK_OK(posix_spawn(
		&forker, PEER_PROGRAM, &actions, NULL,
		(char *[]){ PEER_PROGRAM, (char *)site_address(rig.home, "survivor"), NULL },
		environ));
	posix_spawn_file_actions_destroy(&actions);
	close(in[0]);
	close(out[1]);
	orders = in[1];
	receipts = out[0];
}

static void order(char what)
{
	CHECK_EQ(write(orders, &what, 1), 1);
	CHECK_EQ(read(receipts, &what, 1), 1);
}

/* More often than AWAIT looks, since these tests wait thousands of times. */
static void await_hello(uint32_t before)
{
	for (uint64_t since_ns = now_ns(); seen.hellos == before; nap(RPOST_MICROSECONDS(50)))
		if (now_ns() - since_ns > PATIENCE)
			cr_assert_fail("no peer said hello");
}

static void start_and_await(char role)
{
	uint32_t before = seen.hellos;

	order(role);
	await_hello(before);
}

static void await_all_lost(void)
{
	AWAIT(counters_of(rig.home->node).peers_lost ==
	      counters_of(rig.home->node).peers_connected);
	AWAIT(seen.ends == seen.asks);
}

static size_t count_rings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t count = 0;

	for (char line[512]; fgets(line, sizeof(line), maps);)
		count += strstr(line, "/memfd:ringpost") != NULL;
	(void)fclose(maps);
	return count;
}

/* A sanitizer has a heap of its own, which holds on to what is freed, and reports leaks itself. */
static size_t resident_bytes(void)
{
	char text[64] = "";
#ifndef __SANITIZE_ADDRESS__
	int fd = open("/proc/self/statm", O_RDONLY);

	malloc_trim(0);
	CHECK(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
#endif
	return strtoul(text + strcspn(text, " "), NULL, 10) * (size_t)getpagesize();
}

/* A core that stays awake for long opens one descriptor more, once. */
static void expect_nothing_left(size_t descriptors)
{
	await_all_lost();
	AWAIT(count_rings() == 0);
	AWAIT(count_descriptors() <= descriptors + 1);
}

Test(survivor, hears_of_a_death_from_the_socket_even_while_it_spins)
{
	open_survivor(false, "idle=spin");
	start_and_await(PEER_QUIET);
	AWAIT(seen.replies == WINDOW);
	CHECK_EQ(seen.hellos_on_shm, 1);
	CHECK_EQ(count_rings(), 2);
	settle();
	order(PEER_KILL);
	AWAIT(rig.home->peers_lost == 1 && seen.ends_by_loss == 1);
	CHECK_HAS(rig.home->lost_cause, "its process ended");
	rig_close();
}

Test(survivor, talks_to_another_users_process_by_the_network)
{
	if (geteuid() != 0)
		cr_skip_test("needs root, to become another user");
	open_survivor(false, "driver=socket");
	start_and_await(PEER_STRANGER);
	AWAIT(seen.replies == WINDOW);
	cr_assert_str_eq(rpost_ref_path(seen.last), "socket");
	CHECK_EQ(counters_of(rig.home->node).shm_peers_connected + count_rings(), 0);
	rig_close();
}

/* A quarter die while they start, connect or offer rings, and the rest in full flow. */
static void kill_peers(uint32_t first, uint32_t count)
{
	for (uint32_t i = first; i < first + count; i++) {
		if (i % 4 == 0)
			order(PEER_BUSY);
		else
			start_and_await(PEER_BUSY);
		nap(RPOST_MICROSECONDS(scramble(i) % 2000));
		order(PEER_KILL);
	}
}

Test(survivor, serves_on_after_a_thousand_kills_with_flat_memory_and_descriptors)
{
	open_survivor(true, "");
	size_t descriptors = count_descriptors();

	kill_peers(0, 200);
	expect_nothing_left(descriptors);
	size_t before = resident_bytes();

	kill_peers(200, 800);
	expect_nothing_left(descriptors);
	size_t after = resident_bytes();

	cr_log_info("%u hellos, %u messages, %u replies; resident %zu KiB, then %zu KiB",
		    seen.hellos, seen.received, seen.replies, before / KIB, after / KIB);
	CHECK(after < before + 2 * MIB);
	CHECK(seen.hellos >= 750 && seen.ends_by_loss >= 750 && seen.received > 0);
	CHECK_EQ(seen.damaged + counters_of(rig.home->node).packets_malformed, 0);
	CHECK_EQ(counters_of(rig.home->node).shm_peers_connected,
		 counters_of(rig.home->node).peers_connected);
	uint32_t replies = seen.replies;

	start_and_await(PEER_QUIET);
	AWAIT(seen.replies > replies + 100);
	order(PEER_KILL);
	rig_close();
}

Test(survivor, serves_others_while_peers_write_garbage_into_their_rings)
{
	open_survivor(true, "");
	struct site *witness = site_open("shm=auto");
	struct rpost_ref echo = site_connect(witness, site_address(rig.home, PROBE()->name));
	size_t descriptors = count_descriptors();

	for (uint32_t i = 0; i < 60 || counters_of(rig.home->node).packets_malformed < 10; i++) {
		uint64_t connected = counters_of(rig.home->node).peers_connected;

		CHECK(i < 500);
		order(PEER_VANDAL);
		AWAIT(counters_of(rig.home->node).peers_connected > connected);
		/* Not all garbage is noticed. On a slow machine, later peers get ever longer. */
		uint64_t end_ns = now_ns() + RPOST_MILLISECONDS(20) * (i < 60 ? 1 : i - 58);

		do
			rig_expect_echo(echo, 1000);
		while (now_ns() < end_ns && rig.home->peers_lost <= i);
		order(PEER_KILL);
	}
	cr_assert_str_eq(rpost_ref_path(echo), "shm");
	CHECK_EQ(witness->peers_lost, 0);
	CHECK_OK(site_close(witness));
	expect_nothing_left(descriptors);
	/* Garbage that passed for a message may have been a dead letter. */
	rig.dead_damaged = 0;
	rig_close();
}
