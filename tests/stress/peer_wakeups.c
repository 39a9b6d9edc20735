/* Usage: peer_wakeups socket|uring|shm. An ask from another process arrives just as a core falls
 * asleep: first a node's own, then a lent one.
 *
 * A resend or a ping would wake the core and hide a loss. So the asker is a lent core that stops
 * polling once the ask has left, and learns of the handler's run through a shared page. */
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loop.h"

#define DURATION RPOST_MILLISECONDS(400)
#define SLEEPS_LEAST 50
/* After a longer pause the link may need an exchange before the ask can leave. */
#define FRESH RPOST_MILLISECONDS(50)

enum order {
	COUNT,
	STOP
};

static struct page {
	char address[RPOST_REF_TEXT_SIZE];
	atomic_bool is_ready;
	struct tally handled;
	_Atomic uint64_t sleeps;
} * page;

static const char *path;
static struct rpost_node *asker;

static struct rpost_node_options peer_options(void)
{
	struct rpost_node_options options = stress_options();
	bool is_shm = strcmp(path, "shm") == 0;

	options.cpus = NULL;
	options.listen = "127.0.0.1:0";
	options.shm = is_shm ? "auto" : "off";
	options.driver = is_shm ? NULL : path;
	options.liveness_ns = RPOST_SECONDS(86400);
	return options;
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	if (message->type == STOP)
		rpost_node_shutdown(rpost_node_of(self));
	page->sleeps = counters_of(rpost_node_of(self)).sleeps;
	tally_add(&page->handled, 1);
	spin(LINGER);
	return echo(self, message);
}

static void serve(bool is_lent)
{
	struct rpost_node_options options = peer_options();
	struct rpost_node *node = is_lent ? loop_open(&options) : stress_open(&options);

	SPAWN(node, "server", .on_message = on_message);
	(void)snprintf(page->address, sizeof(page->address), "%s/server",
		       rpost_node_identity(node)->address);
	page->is_ready = true;
	REQUIRE_OK(rpost_node_wait(node));
	REQUIRE_OK(rpost_node_close(node));
}

static uint64_t output(void)
{
	struct rpost_counters counters = counters_of(asker);

	return counters.packets_sent + counters.shm_bytes_sent;
}

/* Returns whether it was a round in which nothing else could wake the server. */
static bool ask(struct rpost_core *core, struct rpost_ref to, uint64_t gap_ns,
		struct rpost_future **future)
{
	static uint64_t last_ns;
	uint64_t handled = tally_read(&page->handled);
	uint64_t started_ns = now_ns();
	uint64_t before = output();

	spin(gap_ns);
	REQUIRE_OK(rpost_ask_future(to, COUNT, NULL, 0, RPOST_FOREVER, future));
	while (rpost_core_poll(core) > 0)
		continue;
	uint64_t sent_ns = now_ns();
	bool is_strict = sent_ns - last_ns < FRESH && output() > before;

	while (is_strict && tally_read(&page->handled) == handled)
		if (now_ns() - sent_ns > RPOST_MICROSECONDS(200))
			require_patience(sent_ns, "a wake-up", __FILE__, __LINE__);
	if (!is_strict)
		REQUIRE_OK(rpost_future_wait(*future));
	last_ns = started_ns;
	return is_strict;
}

/* The second does not wait for the first one's reply, which comes too late to race with. */
static uint64_t ask_twice(struct rpost_core *core, struct rpost_ref to, uint64_t gap_ns)
{
	struct rpost_future *futures[2];
	uint64_t strict = ask(core, to, 0, &futures[0]);

	strict += ask(core, to, gap_ns, &futures[1]);
	REQUIRE_OK(rpost_future_wait_all(futures, 2));
	rpost_future_release(futures[0]);
	rpost_future_release(futures[1]);
	return strict;
}

static void ask_repeatedly(const char *name)
{
	struct rpost_node_options options = peer_options();
	struct rpost_core *core;
	struct rpost_ref server;
	uint64_t strict = 0;

	asker = stress_lend(&options, &core);
	AWAIT(page->is_ready);
	REQUIRE_OK(rpost_connect(asker, page->address, 0, &server, NULL));
	REQUIRE_OK(strcmp(rpost_ref_path(server), path));
	for (uint64_t started_ns = now_ns(), round = 0;
	     stress_continues(started_ns, DURATION, MIN(page->sleeps, strict) >= SLEEPS_LEAST);)
		strict += ask_twice(core, server, gap_for(++round));
	printf("%s: %" PRIu64 " rounds, %" PRIu64 " sleeps\n", name, strict, page->sleeps);
	REQUIRE_OK(rpost_tell(server, STOP, NULL, 0));
	REQUIRE_OK(rpost_node_close(asker));
}

/* Each side is a new child of a process with no threads. */
static pid_t start(bool is_server, bool is_lent)
{
	pid_t child = fork();

	REQUIRE(child >= 0);
	if (child > 0)
		return child;
	REQUIRE_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	keep_to(is_server ? FIRST_CPU : LAST_CPU);
	if (is_server)
		serve(is_lent);
	else
		ask_repeatedly(is_lent ? "a lent core" : "the node's own core");
	exit(0);
}

int main(int count, char *arguments[])
{
	REQUIRE_EQ(count, 2);
	path = arguments[1];
	for (int is_lent = 0; is_lent < 2; is_lent++) {
		page = mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			    -1, 0);
		REQUIRE(page != MAP_FAILED);
		start(true, is_lent);
		start(false, is_lent);
		for (int status; wait(&status) > 0;)
			if (status != 0)
				return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
	}
	return 0;
}
