#include "crowd.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "node.h"

#define PATIENCE_NS (120 * SECOND)

enum order {
	ORDER_NONE,
	ORDER_OPEN,
	ORDER_DIAL,
	ORDER_BEGIN,
	ORDER_END,
};

/* Both processes see it. The child clears `order` when it has obeyed. */
struct bulletin {
	_Atomic enum order order;
	uint32_t count;
	uint32_t checkers;
	struct round round;
	char hub[RPOST_NODE_ADDRESS_SIZE];
	char addresses[CROWD_MAX][32];
	struct checker far;
};

static struct bulletin *board;
static pid_t child;

/* The rest of these are the child's. */
static struct rpost_node *nodes[CROWD_MAX];
static int readable;

static void insist(bool holds, const char *text)
{
	if (holds)
		return;
	(void)fprintf(stderr, "the crowd failed: %s\n", text);
	_exit(1);
}

static uint64_t read_clock(const void *context)
{
	(void)context;
	return monotonic_now();
}

static void open_node(uint32_t number)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct epoll_event event = { .events = EPOLLIN, .data.u32 = number };
	struct settings settings;
	struct node_parts parts = { .settings = &settings, .clock = read_clock };
	struct rpost_error error = { "no randomness" };

	options.listen = "127.0.0.1:0";
	options.driver = "socket";
	options.shm = "off";
	options.liveness_ns = CROWD_LIVENESS;
	insist(getentropy(parts.seed, sizeof(parts.seed)) == 0 &&
		       settings_make(&options, &settings, &error) == 0 &&
		       device_open(&settings, &parts.device, &error) == 0 &&
		       node_build(&parts, &nodes[number], &error) == 0,
	       error.text);
	insist(checker_spawn(&board->far, nodes[number], "far", 0) == 0, "no checker");
	insist(epoll_ctl(readable, EPOLL_CTL_ADD, nodes[number]->cores[0]->shard->network.queue->fd,
			 &event) == 0,
	       "no epoll");
	(void)snprintf(board->addresses[number], sizeof(board->addresses[number]), "%.31s",
		       rpost_node_identity(nodes[number])->address);
}

static void obey(enum order order, uint32_t number)
{
	char name[16];

	if (order == ORDER_OPEN) {
		open_node(number);
	} else if (order == ORDER_DIAL) {
		(void)snprintf(name, sizeof(name), "%u", number % board->checkers);
		insist(caller_spawn(caller_at(number), nodes[number], 0, board->hub, name) == 0,
		       "no caller");
	} else if (order == ORDER_BEGIN) {
		insist(caller_begin(caller_at(number), board->round) == 0, "no round");
	} else {
		_exit(0);
	}
}

/* A turn for each node that has a datagram, a task or a timer due. */
static void take_turns(void)
{
	static struct epoll_event events[CROWD_MAX];
	static bool is_busy[CROWD_MAX];
	bool any_was_busy = memchr(is_busy, true, board->count);
	int ready = epoll_wait(readable, events, CROWD_MAX, any_was_busy ? 0 : 2);
	uint64_t now_ns = monotonic_now();

	for (int i = 0; i < ready; i++)
		is_busy[events[i].data.u32] = true;
	for (uint32_t i = 0; i < board->count; i++) {
		struct shard *shard = nodes[i]->cores[0]->shard;

		shard->core.drowsy = true;
		if (is_busy[i] || core_has_tasks(&shard->core) || shard_deadline(shard) <= now_ns)
			is_busy[i] = shard_turn(shard, monotonic_now());
	}
}

static _Noreturn void run_child(void)
{
	struct rlimit files;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	readable = epoll_create1(0);
	for (;;) {
		enum order order = board->order;

		for (uint32_t i = 0; order != ORDER_NONE && i < board->count; i++)
			obey(order, i);
		if (order != ORDER_NONE)
			board->order = ORDER_NONE;
		take_turns();
	}
}

static void nap(uint64_t since_ns)
{
	cr_assert_lt(monotonic_now() - since_ns, PATIENCE_NS, "it never finished");
	if (child)
		cr_assert_eq(waitpid(child, NULL, WNOHANG), 0, "the crowd has ended");
	usleep(5000);
}

static void await_obedience(void)
{
	for (uint64_t since_ns = monotonic_now(); board->order != ORDER_NONE;)
		nap(since_ns);
}

void crowd_open(uint32_t count)
{
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	cr_assert_neq(board, MAP_FAILED);
	board->count = count;
	board->order = ORDER_OPEN;
	child = fork();
	if (child == 0)
		run_child();
	cr_assert_gt(child, 0);
	await_obedience();
}

void crowd_close(void)
{
	int status;

	board->order = ORDER_END;
	cr_assert_eq(waitpid(child, &status, 0), child);
	cr_assert_eq(status, 0);
	munmap(board, sizeof(*board));
	child = 0;
}

const char *crowd_address(uint32_t number)
{
	return board->addresses[number];
}

void crowd_dial(const char *address, uint32_t checkers)
{
	(void)snprintf(board->hub, sizeof(board->hub), "%s", address);
	board->checkers = checkers;
	board->order = ORDER_DIAL;
	await_obedience();
}

void crowd_begin(struct round round)
{
	board->round = round;
	board->order = ORDER_BEGIN;
	await_obedience();
}

uint32_t crowd_wrong(void)
{
	return board->far.wrong;
}

void callers_await(uint32_t count, uint32_t connected, uint64_t answered)
{
	for (uint64_t since_ns = monotonic_now();; nap(since_ns)) {
		struct tally tally = callers_tally(count);

		cr_assert_eq(tally.failed, 0, "%u callers failed, one with %d", tally.failed,
			     tally.failure);
		cr_assert_eq(tally.wrong, 0);
		if (tally.connected >= connected && tally.answered >= answered)
			return;
	}
}
