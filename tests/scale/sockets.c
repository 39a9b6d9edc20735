/* A real node of four cores, with real sockets on loopback. */
#include <inttypes.h>
#include <linux/filter.h>
#include <malloc.h>
#include <sys/socket.h>

#include "crowd.h"
#include "node.h"

#define CORES 4U
#define FEW 8U
#define IDLE_BYTES_MAX (64 * KIB)

static struct rpost_node *hub;
static struct checker checkers[CORES];
static struct driver one_queue_driver;

static uint64_t read_clock(const void *context)
{
	(void)context;
	return monotonic_now();
}

static int open_first_queue_only(struct device *device, uint32_t index, struct queue **queue,
				 struct rpost_error *error)
{
	return index == 0 ? socket_driver.open_queue(device, index, queue, error) : -ENOSPC;
}

/* As rpost_node_open(), but the device may be kept to one queue. */
static void open_hub(uint32_t dedicated, bool has_one_queue)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct settings settings;
	struct node_parts parts = { .settings = &settings,
				    .clock = read_clock,
				    .has_threads = true };
	struct rpost_error error;

	options.listen = "127.0.0.1:0";
	options.driver = "socket";
	options.shm = "off";
	options.liveness_ns = CROWD_LIVENESS;
	options.shared_cores = CORES - dedicated;
	options.idle = RPOST_IDLE_ADAPTIVE;
	cr_assert_eq(getentropy(parts.seed, sizeof(parts.seed)), 0);
	cr_assert_eq(settings_make(&options, &settings, &error), 0, "%s", error.text);
	cr_assert_eq(device_open(&settings, &parts.device, &error), 0, "%s", error.text);
	one_queue_driver = socket_driver;
	one_queue_driver.open_queue = open_first_queue_only;
	if (has_one_queue)
		parts.device->driver = &one_queue_driver;
	cr_assert_eq(node_build(&parts, &hub, &error), 0, "%s", error.text);
	for (uint32_t i = 0; i < CORES; i++)
		cr_assert_eq(checker_spawn(&checkers[i], hub, (char[]){ (char)('0' + i), '\0' },
					   i < CORES - dedicated ? i + 1 : CORE_DEDICATED),
			     0);
}

static void close_all(void)
{
	for (uint32_t i = 0; i < CORES; i++)
		cr_assert_eq(checkers[i].wrong, 0);
	cr_assert_eq(crowd_wrong(), 0);
	cr_assert_eq(counters_of(hub).peers_lost, 0);
	cr_assert_eq(rpost_node_close(hub), 0);
	crowd_close();
}

static void join(uint32_t peers, bool is_dialled)
{
	if (is_dialled)
		crowd_dial(rpost_node_identity(hub)->address, CORES);
	for (uint32_t i = 0; i < peers && !is_dialled; i++)
		cr_assert_eq(
			caller_spawn(caller_at(i), hub, i % CORES + 1, crowd_address(i), "far"), 0);
	callers_await(peers, peers, 0);
	cr_assert_eq(counters_of(hub).peers_connected, peers);
}

static void run_round(uint32_t peers, bool is_dialled, struct round round)
{
	uint64_t answered = callers_tally(peers).answered + (uint64_t)peers * round.count / 2;

	if (is_dialled)
		crowd_begin(round);
	for (uint32_t i = 0; i < peers && !is_dialled; i++)
		cr_assert_eq(caller_begin(caller_at(i), round), 0);
	callers_await(peers, peers, answered);
}

static struct rpost_counters serve_a_few(void)
{
	const struct round round = { .count = 1000, .size = 300, .last_size = 300000 };

	join(FEW, true);
	run_round(FEW, true, round);
	for (uint32_t i = 0; i < CORES; i++)
		cr_assert_eq(checkers[i].handled, round.count * FEW / CORES);
	struct rpost_counters counters = counters_of(hub);

	close_all();
	return counters;
}

static void open_a_few(void)
{
	callers_reset();
	crowd_open(FEW);
}

Test(sockets, each_core_has_its_own_socket_and_a_dedicated_one_does_too, .init = open_a_few)
{
	open_hub(1, false);
	cr_assert_eq(serve_a_few().packets_forwarded, 0);
}

Test(sockets, with_every_packet_on_the_wrong_socket_all_arrives_in_order, .init = open_a_few)
{
	struct sock_filter next_socket[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, DATAGRAM_CORE_OFFSET),
		BPF_STMT(BPF_ALU | BPF_ADD, 1),
		BPF_STMT(BPF_ALU | BPF_MOD, CORES),
		BPF_STMT(BPF_RET | BPF_A, 0),
	};
	const struct sock_fprog program = { count_of(next_socket), next_socket };

	open_hub(1, false);
	cr_assert_eq(setsockopt(hub->cores[0]->shard->network.queue->fd, SOL_SOCKET,
				SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program)),
		     0);
	struct rpost_counters counters = serve_a_few();

	/* The two are not read at one instant. */
	cr_assert_gt(counters.packets_forwarded, counters.packets_received * 9 / 10);
}

Test(sockets, with_four_cores_on_one_socket_all_arrives_in_order, .init = open_a_few)
{
	open_hub(1, true);
	struct rpost_counters counters = serve_a_few();

	cr_assert_gt(counters.packets_forwarded, counters.packets_received / 2);
}

struct usage {
	uint64_t heap;
	uint64_t resident;
};

/* A sanitizer has a heap of its own, and keeps what is freed. */
#ifndef __SANITIZE_ADDRESS__
static struct usage usage_now(void)
{
	struct mallinfo2 heap = mallinfo2();
	FILE *file = fopen("/proc/self/smaps_rollup", "re");
	char text[2048] = "";

	cr_assert_neq(file, NULL);
	cr_assert_gt(fread(text, 1, sizeof(text) - 1, file), 0);
	(void)fclose(file);
	const char *line = strstr(text, "Anonymous:");

	cr_assert_neq(line, NULL);
	return (struct usage){ heap.uordblks + heap.hblkhd,
			       strtoull(strchr(line, ':') + 1, NULL, 10) * KIB };
}

static struct usage usage_per_peer(struct usage before)
{
	struct usage now = usage_now();

	return (struct usage){ (now.heap - MIN(now.heap, before.heap)) / CROWD_MAX,
			       (now.resident - MIN(now.resident, before.resident)) / CROWD_MAX };
}

static struct usage await_idle_size(struct usage before)
{
	for (uint64_t end_ns = monotonic_now() + 60 * SECOND;; usleep(100000)) {
		struct usage each = usage_per_peer(before);

		if (each.heap <= IDLE_BYTES_MAX && each.resident <= IDLE_BYTES_MAX)
			return each;
		cr_assert_lt(monotonic_now(), end_ns,
			     "%" PRIu64 " bytes of heap and %" PRIu64 " resident, for each peer",
			     each.heap, each.resident);
	}
}

static void check_a_thousand_peers(bool is_dialled)
{
	callers_reset();
	crowd_open(CROWD_MAX);
	open_hub(0, false);
	struct usage before = usage_now();

	join(CROWD_MAX, is_dialled);
	struct usage fresh = await_idle_size(before);

	run_round(CROWD_MAX, is_dialled,
		  (struct round){ .count = 26, .size = 4000, .last_size = 20000 });
	struct usage busy = usage_per_peer(before);
	struct usage rested = await_idle_size(before);

	cr_log_info("heap and resident bytes a peer: %" PRIu64 " and %" PRIu64 " new, %" PRIu64
		    " and %" PRIu64 " after a burst, %" PRIu64 " and %" PRIu64 " rested",
		    fresh.heap, fresh.resident, busy.heap, busy.resident, rested.heap,
		    rested.resident);
	cr_assert_gt(fresh.resident, KIB, "the peers were not measured");
	run_round(CROWD_MAX, is_dialled, (struct round){ .count = 2 });
	close_all();
}

Test(sockets, a_thousand_peers_that_dial_at_once_all_get_in_and_cost_under_64_kib_each)
{
	check_a_thousand_peers(true);
}

Test(sockets, a_node_dials_a_thousand_peers_at_once_and_they_cost_under_64_kib_each)
{
	check_a_thousand_peers(false);
}
#endif
