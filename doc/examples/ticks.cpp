// A feed handler passes ticks to a dedicated strategy endpoint in another process, and prints how
// long they took. Both are one user's on one host, so the ticks go through shared memory.
// Usage: ticks [COUNT]
#include <ringpost.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <vector>

namespace
{

using Clock = std::chrono::steady_clock;

enum Type : uint32_t {
	TICK,
	REPORT
};

struct Tick {
	Clock::time_point due;
	uint64_t sequence;
	int64_t price;
};

struct Report {
	uint64_t in_order;
	int64_t p50_ns, p99_ns, p999_ns, max_ns;
};

constexpr auto tick_interval = std::chrono::microseconds(10);
constexpr unsigned long count_max = 100000000;
rpost_error error;

void check(int status, const char *what)
{
	if (status >= 0)
		return;
	if (!error.text[0])
		rpost_explain_send(status, rpost_ref{}, 0, &error);
	std::fprintf(stderr, "ticks: cannot %s: %s\n", what, error.text);
	std::_Exit(1);
}

class Strategy
{
	std::vector<int64_t> latencies_ns;
	uint64_t in_order = 0;

	int report(const rpost_message *message)
	{
		std::sort(latencies_ns.begin(), latencies_ns.end());
		auto at = [&](size_t thousandths) {
			return latencies_ns[(latencies_ns.size() - 1) * thousandths / 1000];
		};
		const Report result = { in_order, at(500), at(990), at(999), at(1000) };

		return rpost_reply(message, &result, sizeof(result));
	}

      public:
	// Filled once, so that no tick meets a page fault.
	explicit Strategy(size_t count) : latencies_ns(count)
	{
		latencies_ns.clear();
	}

	static int on_message(rpost_endpoint *self, const rpost_message *message)
	{
		auto *strategy = static_cast<Strategy *>(rpost_state(self));
		const auto *tick = static_cast<const Tick *>(message->data);

		if (message->type == REPORT && !strategy->latencies_ns.empty()) {
			rpost_node_shutdown(rpost_node_of(self));
			return strategy->report(message);
		}
		if (message->size != sizeof(Tick))
			return -EINVAL;
		strategy->in_order += tick->sequence == strategy->latencies_ns.size();
		strategy->latencies_ns.push_back(
			std::chrono::nanoseconds(Clock::now() - tick->due).count());
		return 0;
	}
};

// Writes its endpoint's address to `pipe`, and serves until it has given its report.
int run_strategy(size_t count, int pipe)
{
	rpost_node_options node_options = RPOST_NODE_OPTIONS_INIT;
	rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	rpost_node *node = nullptr;
	Strategy strategy(count);

	node_options.listen = "127.0.0.1:0";
	options.placement = RPOST_DEDICATED;
	options.state = &strategy;
	options.on_message = Strategy::on_message;
	check(rpost_node_open(&node_options, &node, &error), "open the strategy's node");
	check(rpost_spawn(node, "strategy", &options, nullptr, &error), "start the strategy");
	dprintf(pipe, "%s/strategy", rpost_node_identity(node)->address);
	rpost_node_wait(node);
	return rpost_node_close(node) < 0;
}

// This thread is the node's only core. Timing a tick from when it was due counts any wait for room.
void run_feed(size_t count, const char *address)
{
	rpost_node *node = nullptr;
	rpost_core *core = nullptr;
	rpost_future *future = nullptr;
	rpost_ref strategy;

	check(rpost_node_open_lent(nullptr, &node, &core, &error), "open the feed's node");
	check(rpost_connect(node, address, 0, &strategy, &error), "find the strategy");
	check(rpost_flush_wait(strategy, 0), "reach the strategy");
	const char *path = rpost_ref_path(strategy);
	auto due = Clock::now();

	for (uint64_t sequence = 0; sequence < count; rpost_core_poll(core)) {
		rpost_draft draft;
		int status = Clock::now() < due
				     ? -EAGAIN
				     : rpost_reserve(strategy, TICK, sizeof(Tick), &draft);

		if (status == -EAGAIN)
			continue;
		check(status, "send a tick");
		new (draft.data) Tick{ due, sequence, 10000 + static_cast<int64_t>(sequence % 7) };
		rpost_draft_commit(&draft, sizeof(Tick));
		sequence++;
		due += tick_interval;
	}
	check(rpost_ask_wait(strategy, REPORT, nullptr, 0, 0, &future), "get the report");
	const auto *report = static_cast<const Report *>(rpost_future_poll(future)->data);

	std::printf("%lu ticks in order over %s\n", report->in_order, path);
	std::printf("latency: p50 %ld ns, p99 %ld ns, p99.9 %ld ns, max %ld ns\n", report->p50_ns,
		    report->p99_ns, report->p999_ns, report->max_ns);
	rpost_node_close(node);
}

} // namespace

int main(int argc, char **argv)
{
	char *end = nullptr;
	unsigned long count = argc > 1 ? std::strtoul(argv[1], &end, 10) : 200000;
	char address[RPOST_REF_TEXT_SIZE] = "";
	int ends[2];
	int state = 0;

	if (argc > 2 || (end && *end) || count == 0 || count > count_max) {
		std::fprintf(stderr, "usage: ticks [COUNT], from 1 to %lu\n", count_max);
		return 2;
	}
	// Before either node opens, since a node does not survive a fork.
	pid_t child = pipe(ends) < 0 ? -1 : fork();

	check(child < 0 ? -errno : 0, "start a process");
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		return run_strategy(count, ends[1]);
	}
	close(ends[1]);
	if (read(ends[0], address, sizeof(address) - 1) > 0)
		run_feed(count, address);
	waitpid(child, &state, 0);
	return state != 0;
}
