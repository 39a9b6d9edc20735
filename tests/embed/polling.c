/* What runs on a lent thread, and what that thread may do between polls. */
#include <unistd.h>

#include "host.h"

static struct host host;
static struct echo echo;

PeerTest(polling, two_nodes_talk_with_no_thread_but_the_callers)
{
	size_t threads = count_threads();
	struct host server = host_lend(settings);
	struct host client = host_lend(settings);

	echo_spawn(&echo, server, "echo", 0);
	struct rpost_ref ref = host_connect(client, server, "echo");

	expect_echo(ref);
	CHECK_EQ(echo.thread, gettid());
	/* A thread that was joined while the device opened may be listed a moment longer. */
	AWAIT(count_threads() == threads);
	struct host usual = host_open(settings);

	AWAIT(count_threads() == threads + 1);
	CHECK_OK(rpost_node_close(usual.node));
	CHECK_OK(rpost_node_close(client.node));
	CHECK_OK(rpost_node_close(server.node));
}

#if HAVE_DPDK
Test(polling, on_dpdk_the_descriptor_ends_naps_and_the_core_can_be_handed_over)
{
	struct host server = host_lend(on_memif(0));
	struct host client = host_lend(on_memif(1));

	echo_spawn(&echo, server, "echo", 0);
	struct rpost_ref ref = host_connect(client, server, "echo");

	expect_echo(ref);
	CHECK_EQ(echo.thread, gettid());
	CHECK_OK(rpost_core_close(client.core, NULL));
	UNTIL(rpost_core_deadline(server.core) > 0, poll_when_readable(server.core));
	CHECK(rpost_core_deadline(server.core) <= now_ns() + RPOST_MICROSECONDS(200));
	CHECK_OK(rpost_tell(ref, 0, NULL, 0));
	UNTIL(echo.handled == 2, poll_when_readable(server.core));
	CHECK_OK(rpost_node_close(client.node));
	CHECK_OK(rpost_node_close(server.node));
}
#endif

Test(polling, handlers_run_inside_the_poll_and_nowhere_else)
{
	struct rpost_future *future;

	host = host_lend("");
	echo_spawn(&echo, host, "echo", 0);
	CHECK_OK(rpost_tell(echo.ref, 0, NULL, 0));
	CHECK_OK(rpost_ask_future(echo.ref, 0, "ping", 5, 0, &future));
	nap(RPOST_MILLISECONDS(20));
	CHECK(echo.handled == 0 && !rpost_future_poll(future));
	CHECK_EQ(rpost_core_poll(host.core), 1);
	UNTIL(rpost_future_poll(future), rpost_core_poll(host.core));
	CHECK_OK(rpost_future_poll(future)->status);
	CHECK(echo.handled == 2 && echo.thread == gettid());
	UNTIL(rpost_core_poll(host.core) == 0, (void)0);
	CHECK_OK(rpost_node_close(host.node));
}

static void tell_itself(struct echo *self)
{
	(void)rpost_tell(self->ref, 0, NULL, 0);
}

Test(polling, a_poll_returns_although_the_work_never_ends)
{
	host = host_lend("");
	echo.act = tell_itself;
	echo_spawn(&echo, host, "echo", 0);
	CHECK_OK(rpost_tell(echo.ref, 0, NULL, 0));
	int fd = rpost_core_fd(host.core);

	for (int i = 0; i < 3; i++) {
		uint32_t before = echo.handled;

		CHECK_EQ(rpost_core_poll(host.core), 1);
		CHECK(echo.handled > before && echo.handled - before <= 2048);
		CHECK(is_readable(fd, 0) && rpost_core_deadline(host.core) == 0);
	}
	echo.act = NULL;
	CHECK_OK(rpost_node_close(host.node));
}

static int statuses[7];

static void misuse_in_a_handler(struct echo *self)
{
	struct rpost_core *core;
	struct rpost_node *node;

	statuses[0] = rpost_core_poll(host.core);
	statuses[1] = rpost_core_spin(host.core);
	statuses[2] = rpost_core_close(host.core, NULL);
	statuses[3] = rpost_core_open(host.node, &core, NULL);
	statuses[4] = rpost_node_open_lent(NULL, &node, &core, NULL);
	statuses[5] = rpost_node_close(host.node);
	statuses[6] = rpost_tell_wait(self->ref, 0, NULL, 0, 0);
}

Test(polling, a_handler_can_neither_poll_nor_block)
{
	host = host_lend("");
	echo.act = misuse_in_a_handler;
	echo_spawn(&echo, host, "echo", 0);
	expect_echo(echo.ref);
	for (size_t i = 0; i < COUNT_OF(statuses); i++)
		CHECK_EQ(statuses[i], -EDEADLK);
	CHECK_OK(rpost_node_close(host.node));
}

static void *misuse_on_another_thread(void *unused)
{
	statuses[0] = rpost_core_poll(host.core);
	statuses[1] = rpost_core_spin(host.core);
	statuses[2] = rpost_core_fd(host.core);
	statuses[3] = rpost_core_close(host.core, NULL);
	return unused;
}

Test(polling, another_thread_is_refused)
{
	host = host_lend("");
	echo_spawn(&echo, host, "echo", 0);
	CHECK_OK(rpost_tell(echo.ref, 0, NULL, 0));
	run_on_another_thread(misuse_on_another_thread, NULL);
	for (size_t i = 0; i < 4; i++)
		CHECK_EQ(statuses[i], -EPERM);
	CHECK_EQ(echo.handled, 0);
	CHECK_OK(rpost_node_close(host.node));
	CHECK_EQ(echo.handled, 1);
}

PeerTest(polling, waiting_for_room_and_for_a_flush_runs_the_cores)
{
	static const char filler[1000];
	struct host server = host_lend(settings);
	uint32_t sent = 0;

	host = host_lend(settings);
	echo_spawn(&echo, server, "echo", 0);
	struct rpost_ref refs[] = { echo.ref, host_connect(host, server, "echo") };

	for (size_t i = 0; i < COUNT_OF(refs); i++) {
		while (rpost_tell(refs[i], 0, filler, sizeof(filler)) == 0)
			sent++;
		for (int more = 0; more < 1000; more++, sent++)
			CHECK_OK(rpost_tell_wait(refs[i], 0, filler, sizeof(filler), 0));
		CHECK_OK(rpost_flush_wait(refs[i], 0));
	}
	CHECK_OK(rpost_node_close(host.node));
	CHECK_OK(rpost_node_close(server.node));
	CHECK_EQ(echo.handled, sent);
}

static void wait_until_the_lender_sleeps(struct echo *self)
{
	(void)self;
	while (counters_of(host.node).sleeps == 0)
		nap(RPOST_MILLISECONDS(1));
	nap(RPOST_MILLISECONDS(5));
}

/* The answer touches none of the sleeping thread's cores. */
Test(polling, a_blocking_call_sleeps_and_is_woken_from_another_node)
{
	struct host other = host_open("");
	struct rpost_future *future;

	host = host_lend("");
	echo.act = wait_until_the_lender_sleeps;
	echo_spawn(&echo, other, "echo", 0);
	CHECK_OK(rpost_ask_wait(echo.ref, 0, NULL, 0, RPOST_FOREVER, &future));
	CHECK_OK(rpost_node_close(other.node));
	CHECK_OK(rpost_node_close(host.node));
}

Test(polling, a_blocking_call_times_out)
{
	struct rpost_ref ref;
	uint64_t started_ns = now_ns();

	host = host_lend("");
	echo_spawn(&echo, host, "echo", 0);
	CHECK_OK(rpost_pause(echo.ref));
	struct rpost_future *future;

	CHECK_EQ(rpost_ask_wait(echo.ref, 0, NULL, 0, RPOST_MILLISECONDS(20), &future), -ETIMEDOUT);
	CHECK_EQ(rpost_lookup_wait(host.node, "nobody", NULL, RPOST_LOOKUP_RETRY,
				   RPOST_MILLISECONDS(20), &ref, NULL) < 0,
		 true);
	CHECK(now_ns() - started_ns >= RPOST_MILLISECONDS(40));
	CHECK_OK(rpost_node_close(host.node));
}

static atomic_uint losses;

static void count_loss(void *context, const struct rpost_identity *peer, const char *cause)
{
	(void)context;
	(void)peer;
	(void)cause;
	losses++;
}

PeerTest(polling, a_thread_that_stays_away_loses_its_peers_and_can_dial_again)
{
	struct rpost_node_options options = options_from(settings);
	struct host peer = { 0 };

	options.liveness_ns = RPOST_SECONDS(1);
	options.on_peer_lost = count_loss;
	CHECK_OK(rpost_node_open(&options, &peer.node, NULL));
	CHECK_OK(rpost_node_open_lent(&options, &host.node, &host.core, NULL));
	rpost_node_options_release(&options);
	echo_spawn(&echo, peer, "echo", 0);
	struct rpost_ref ref = host_connect(host, peer, "echo");

	expect_echo(ref);
	AWAIT(losses == 1);
	UNTIL(losses == 2, poll_when_readable(host.core));
	UNTIL(rpost_tell(ref, 0, NULL, 0) == -ECONNRESET, poll_when_readable(host.core));
	expect_echo(host_connect(host, peer, "echo"));
	CHECK_OK(rpost_node_close(host.node));
	CHECK_OK(rpost_node_close(peer.node));
}

PeerTest(polling, a_further_core_may_stay_away_while_the_first_keeps_the_peers)
{
	char hasty[200];

	(void)snprintf(hasty, sizeof(hasty), "%s liveness=1s", settings);
	struct host peer = host_open(hasty);

	host = host_open(hasty);
	CHECK_OK(rpost_core_open(host.node, &host.core, NULL));
	echo_spawn(&echo, host, "echo", rpost_core_number(host.core));
	struct rpost_ref ref = host_connect(peer, host, "echo");
	struct rpost_future *future;

	expect_echo(ref);
	CHECK_OK(rpost_ask_future(ref, 0, NULL, 0, 0, &future));
	nap(RPOST_MILLISECONDS(2500));
	CHECK(echo.handled == 1 && !rpost_future_poll(future));
	CHECK_OK(rpost_future_wait(future));
	CHECK_EQ(counters_of(peer.node).peers_lost, 0);
	CHECK_OK(rpost_node_close(peer.node));
	CHECK_OK(rpost_node_close(host.node));
}
