/* How a loan begins and ends, and which endpoints a lent core gets. */
#include <sys/resource.h>
#include <unistd.h>

#include "host.h"

static struct host host;

struct lender {
	pthread_t thread;
	char name[16];
	struct echo echo;
	atomic_int id;
	atomic_bool has_closed;
};

static void *lend_until_shutdown(void *argument)
{
	struct lender *lender = argument;
	struct rpost_core *core;

	CHECK_OK(rpost_core_open(host.node, &core, NULL));
	echo_spawn(&lender->echo, host, lender->name, rpost_core_number(core));
	lender->id = gettid();
	while (rpost_core_poll(core) >= 0)
		CHECK(is_readable(rpost_core_fd(core), PATIENCE));
	/* The node's closer must not free the core meanwhile. */
	nap(RPOST_MILLISECONDS(10));
	CHECK_EQ(rpost_core_poll(core), -ESHUTDOWN);
	lender->has_closed = true;
	CHECK_OK(rpost_core_close(core, NULL));
	return NULL;
}

PeerTest(loans, several_threads_serve_beside_the_nodes_own)
{
	struct lender lenders[3] = { 0 };
	struct echo unplaced[4] = { 0 };
	struct host peer = host_open(settings);

	host = host_open(settings);
	for (size_t i = 0; i < COUNT_OF(lenders); i++) {
		(void)snprintf(lenders[i].name, sizeof(lenders[i].name), "lent%zu", i);
		lenders[i].thread = start_thread(lend_until_shutdown, &lenders[i]);
	}
	for (struct lender *at = lenders; at < lenders + COUNT_OF(lenders); at++) {
		AWAIT(at->id);
		expect_echo(at->echo.ref);
		expect_echo(host_connect(peer, host, at->name));
		CHECK_EQ(at->echo.thread, at->id);
	}
	for (size_t i = 0; i < COUNT_OF(unplaced); i++) {
		echo_spawn(&unplaced[i], host, (char[]){ (char)('a' + i), 0 }, 0);
		expect_echo(unplaced[i].ref);
		for (size_t j = 0; j < COUNT_OF(lenders); j++)
			CHECK(unplaced[i].thread != lenders[j].id);
	}
	CHECK_OK(rpost_node_close(peer.node));
	CHECK_OK(rpost_node_close(host.node));
	for (size_t i = 0; i < COUNT_OF(lenders); i++)
		CHECK(lenders[i].has_closed);
	for (size_t i = 0; i < COUNT_OF(lenders); i++)
		CHECK_OK(pthread_join(lenders[i].thread, NULL));
}

Test(loans, the_lent_thread_is_the_first_of_several_shared_cores)
{
	struct echo first = { 0 }, second = { 0 };

	host = host_lend("shared_cores=2");
	CHECK_EQ(rpost_core_number(host.core), 1);
	echo_spawn(&first, host, "first", 1);
	echo_spawn(&second, host, "second", 2);
	expect_echo(first.ref);
	expect_echo(second.ref);
	CHECK(first.thread == gettid() && second.thread != gettid());
	CHECK_OK(rpost_node_close(host.node));
}

static int reply_empty(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	return rpost_reply(message, "ping", 5);
}

Test(loans, dedicated_and_blocking_endpoints_leave_the_threads_affinity_alone)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	cpu_set_t before, after;
	struct rpost_ref ref;

	if (cpu_pair().count < 2)
		cr_skip_test("needs two CPUs");
	CHECK_OK(sched_getaffinity(0, sizeof(before), &before));
	host = host_lend("");
	options.on_message = reply_empty;
	for (options.placement = RPOST_DEDICATED; options.placement <= RPOST_BLOCKING;
	     options.placement++) {
		const char *name = options.placement == RPOST_DEDICATED ? "dedicated" : "blocking";

		CHECK_OK(rpost_spawn(host.node, name, &options, &ref, NULL));
		expect_echo(ref);
	}
	CHECK_OK(sched_getaffinity(0, sizeof(after), &after));
	CHECK(CPU_EQUAL(&before, &after));
	CHECK_OK(rpost_node_close(host.node));
}

/* If the outbox were on the node's own core, the message would leave without a poll. */
PeerTest(loans, the_threads_refs_go_out_through_its_own_core)
{
	struct host peer = host_open(settings);
	struct echo echo = { 0 };

	host = host_open(settings);
	CHECK_OK(rpost_core_open(host.node, &host.core, NULL));
	echo_spawn(&echo, peer, "echo", 0);
	CHECK_OK(rpost_tell(host_connect(host, peer, "echo"), 0, NULL, 0));
	nap(RPOST_MILLISECONDS(20));
	CHECK_EQ(echo.handled, 0);
	UNTIL(echo.handled == 1, rpost_core_poll(host.core));
	CHECK_OK(rpost_node_close(host.node));
	CHECK_OK(rpost_node_close(peer.node));
}

PeerTest(loans, a_thread_of_the_node_takes_over_with_the_endpoints_and_peers)
{
	struct host peer = host_open(settings);
	struct echo echo = { 0 };

	host = host_lend(settings);
	echo_spawn(&echo, host, "echo", 0);
	struct rpost_ref ref = host_connect(peer, host, "echo");

	expect_echo(ref);
	poll_until_quiet(host.core);
	CHECK_OK(rpost_tell(ref, 0, NULL, 0));
	CHECK_OK(rpost_core_close(host.core, NULL));
	CHECK_EQ(rpost_core_poll(host.core), -EPERM);
	AWAIT(echo.handled == 2);
	expect_echo(ref);
	CHECK(echo.thread != gettid());
	CHECK_EQ(counters_of(peer.node).peers_lost, 0);
	CHECK_OK(rpost_node_close(peer.node));
	CHECK_OK(rpost_node_close(host.node));
}

static void *lend_and_leave(void *settings)
{
	host = host_lend(settings);
	return NULL;
}

PeerTest(loans, a_thread_that_ends_hands_its_core_over)
{
	struct host peer = host_open(settings);
	struct echo echo = { 0 };

	run_on_another_thread(lend_and_leave, (void *)settings);
	echo_spawn(&echo, host, "echo", 0);
	expect_echo(host_connect(peer, host, "echo"));
	CHECK_OK(rpost_node_close(peer.node));
	CHECK_OK(rpost_node_close(host.node));
}

static void *lend_spin_and_leave(void *settings)
{
	struct rpost_node_options options = options_from(settings);

	options.idle = RPOST_IDLE_SPIN;
	CHECK_OK(rpost_node_open_lent(&options, &host.node, &host.core, NULL));
	rpost_node_options_release(&options);
	for (int i = 0; i < 20; i++) {
		CHECK(rpost_core_poll(host.core) >= 0);
		nap(RPOST_MILLISECONDS(2));
	}
	return NULL;
}

/* By then the core hears of new peers through an io_uring of the thread that ends. */
PeerTest(loans, a_core_that_never_sleeps_is_still_found_after_its_thread_has_ended)
{
	struct host peer = host_open(settings);
	struct echo echo = { 0 };

	run_on_another_thread(lend_spin_and_leave, (void *)settings);
	echo_spawn(&echo, host, "echo", 0);
	expect_echo(host_connect(peer, host, "echo"));
	CHECK_OK(rpost_node_close(peer.node));
	CHECK_OK(rpost_node_close(host.node));
}

static void stop_node(struct echo *self)
{
	(void)self;
	rpost_node_shutdown(host.node);
}

Test(loans, waiting_for_the_node_serves_until_a_handler_stops_it)
{
	struct echo echo = { .act = stop_node };

	host = host_lend("");
	echo_spawn(&echo, host, "echo", 0);
	CHECK_OK(rpost_tell(echo.ref, 0, NULL, 0));
	CHECK_OK(rpost_node_wait(host.node));
	CHECK_EQ(echo.handled, 1);
	CHECK_EQ(rpost_core_poll(host.core), -ESHUTDOWN);
	CHECK_OK(rpost_core_close(host.core, NULL));
	CHECK_OK(rpost_node_close(host.node));
}

Test(loans, what_cannot_be_lent_is_refused)
{
	struct rpost_endpoint_options placed = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_node_options options = options_from("cpus=0 shared_cores=0");
	struct rpost_core *core;
	struct rpost_error error;

	CHECK_EQ(rpost_node_open_lent(&options, &host.node, &core, &error), -EINVAL);
	rpost_node_options_release(&options);
	CHECK(!host.node && !core && strstr(error.text, "rpost_core_open()"));
	host = host_open("");
	CHECK_OK(rpost_core_open(host.node, &host.core, NULL));
	CHECK_EQ(rpost_core_open(host.node, &core, NULL), -EEXIST);
	placed.core = rpost_core_number(host.core) + 1;
	CHECK_EQ(rpost_spawn(host.node, "nowhere", &placed, NULL, NULL), -EINVAL);
	CHECK_OK(rpost_core_close(host.core, NULL));
	rpost_node_shutdown(host.node);
	CHECK_EQ(rpost_core_open(host.node, &core, NULL), -ESHUTDOWN);
	CHECK_OK(rpost_node_close(host.node));
}

Test(loans, a_thread_serves_up_to_64_nodes)
{
	struct rpost_node *nodes[64];
	struct rpost_error error;

	for (size_t i = 0; i < COUNT_OF(nodes); i++)
		nodes[i] = host_lend("").node;
	CHECK_EQ(rpost_node_open_lent(NULL, &host.node, &host.core, &error), -EBUSY);
	CHECK(strstr(error.text, "64 nodes"));
	for (size_t i = 0; i < COUNT_OF(nodes); i++)
		CHECK_OK(rpost_node_close(nodes[i]));
}

Test(loans, running_out_of_descriptors_at_any_point_leaks_none)
{
	struct rpost_node_options options = options_from("shm=off");
	size_t before = count_descriptors();
	struct rlimit usual;
	struct rpost_error error;
	rlim_t limit = 0;

	CHECK_OK(getrlimit(RLIMIT_NOFILE, &usual));
	for (int status = -EMFILE; status != 0; limit++) {
		CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit, usual.rlim_max }));
		status = rpost_node_open_lent(&options, &host.node, &host.core, &error);
		CHECK_OK(setrlimit(RLIMIT_NOFILE, &usual));
		CHECK(status == 0 || (status == -EMFILE && strstr(error.text, "open files")));
		CHECK_OK(rpost_node_close(host.node));
		CHECK_EQ(count_descriptors(), before);
	}
	CHECK(limit > 5);
	rpost_node_options_release(&options);
}
