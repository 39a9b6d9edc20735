/* A lent core's descriptor and deadline: each kind of work makes them say so. */
#include <sys/epoll.h>
#include <unistd.h>

#include "host.h"

static struct host host;
static struct echo echo;
static int fd;

static void set_up(const char *settings)
{
	host = host_lend(settings);
	echo_spawn(&echo, host, "echo", 0);
	fd = rpost_core_fd(host.core);
	CHECK(is_readable(fd, 0));
	poll_until_quiet(host.core);
}

static void expect_one_poll_to_handle(uint32_t count)
{
	CHECK(is_readable(fd, 0));
	CHECK_EQ(rpost_core_poll(host.core), 1);
	CHECK_EQ(echo.handled, count);
	CHECK(!is_readable(fd, 0));
}

static void *tell(void *unused)
{
	CHECK_OK(rpost_tell(echo.ref, 0, NULL, 0));
	return unused;
}

Test(descriptor, is_quiet_while_there_is_no_work)
{
	set_up("");
	CHECK(!is_readable(fd, RPOST_MILLISECONDS(50)));
	CHECK_EQ(rpost_core_deadline(host.core), RPOST_FOREVER);
	CHECK_EQ(rpost_core_poll(host.core), 0);
	CHECK(!is_readable(fd, 0));
	CHECK_OK(rpost_node_close(host.node));
}

Test(descriptor, turns_readable_for_a_send_from_any_thread)
{
	set_up("");
	tell(NULL);
	CHECK_EQ(rpost_core_deadline(host.core), 0);
	expect_one_poll_to_handle(1);
	run_on_another_thread(tell, NULL);
	expect_one_poll_to_handle(2);
	CHECK_OK(rpost_node_close(host.node));
}

Test(descriptor, turns_readable_for_a_channel)
{
	struct rpost_channel *channel;

	set_up("");
	CHECK_OK(rpost_channel_open(echo.ref, 0, &channel));
	for (uint32_t count = 1; count <= 3; count++) {
		poll_until_quiet(host.core);
		CHECK_OK(rpost_channel_tell(channel, 0, NULL, 0));
		expect_one_poll_to_handle(count);
	}
	CHECK_OK(rpost_node_close(host.node));
}

PeerTest(descriptor, turns_readable_for_a_peers_message)
{
	char patient[200];

	(void)snprintf(patient, sizeof(patient), "%s liveness=1440min", settings);
	struct host peer = host_open(patient);

	set_up(patient);
	struct rpost_ref ref = host_connect(peer, host, "echo");

	for (uint32_t count = 1; count <= 20; count++) {
		poll_until_quiet(host.core);
		CHECK_OK(rpost_tell(ref, 0, NULL, 0));
		UNTIL(echo.handled == count, poll_when_readable(host.core));
	}
	CHECK_OK(rpost_node_close(peer.node));
	CHECK_OK(rpost_node_close(host.node));
}

static int note_time(struct rpost_endpoint *self, void *ran_ns)
{
	(void)self;
	*(uint64_t *)ran_ns = now_ns();
	return 0;
}

static uint64_t schedule(uint64_t delay_ns, uint64_t *ran_ns)
{
	struct rpost_task task = RPOST_TASK_INIT;
	uint64_t due_ns = now_ns() + delay_ns;

	task.run = note_time;
	task.context = ran_ns;
	task.delay_ns = delay_ns;
	CHECK_OK(rpost_schedule(echo.ref, &task, NULL));
	poll_until_quiet(host.core);
	return due_ns;
}

Test(descriptor, turns_readable_at_the_deadline)
{
	uint64_t ran_ns[3] = { 0 };

	set_up("");
	uint64_t far_ns = schedule(10 * PATIENCE, &ran_ns[0]);

	CHECK(rpost_core_deadline(host.core) - far_ns < PATIENCE);
	/* Each earlier than the one that the core was waiting for. */
	uint64_t later_ns = schedule(RPOST_MILLISECONDS(40), &ran_ns[1]);
	uint64_t sooner_ns = schedule(RPOST_MILLISECONDS(10), &ran_ns[2]);

	UNTIL(ran_ns[1] && ran_ns[2], poll_when_readable(host.core));
	CHECK(ran_ns[0] == 0 && ran_ns[1] >= later_ns && ran_ns[2] >= sooner_ns);
	poll_until_quiet(host.core);
	CHECK(rpost_core_deadline(host.core) - far_ns < PATIENCE);
	CHECK_OK(rpost_node_close(host.node));
}

Test(descriptor, stays_readable_after_a_spin_or_a_blocking_call)
{
	set_up("");
	CHECK_EQ(rpost_core_spin(host.core), 0);
	tell(NULL);
	expect_one_poll_to_handle(1);
	expect_echo(echo.ref);
	tell(NULL);
	expect_one_poll_to_handle(3);
	CHECK_OK(rpost_node_close(host.node));
}

/* Long enough for the core to start looking at its own descriptors while it is awake. */
PeerTest(descriptor, stays_readable_however_long_the_spinning_lasts)
{
	set_up(settings);
	for (uint64_t since_ns = now_ns(); now_ns() - since_ns < RPOST_MILLISECONDS(40);) {
		CHECK(rpost_core_spin(host.core) >= 0);
		CHECK(is_readable(fd, 0));
	}
	poll_until_quiet(host.core);
	CHECK_OK(rpost_node_close(host.node));
}

#define CHAIN 20000

static void continue_chain(struct echo *self)
{
	if (self->handled + 1 < CHAIN)
		(void)rpost_tell(self->ref, 0, NULL, 0);
}

static void follow_a_chain(uint32_t trigger)
{
	struct epoll_event event = { .events = EPOLLIN | trigger };
	int loop = epoll_create1(EPOLL_CLOEXEC);
	uint32_t polls = 0;

	echo.act = continue_chain;
	set_up("");
	CHECK_OK(epoll_ctl(loop, EPOLL_CTL_ADD, fd, &event));
	for (tell(NULL); echo.handled < CHAIN; polls++) {
		CHECK(is_readable(loop, 0));
		CHECK_EQ(epoll_wait(loop, &event, 1, 0), 1);
		CHECK_EQ(rpost_core_poll(host.core), 1);
	}
	CHECK(polls > 1);
	CHECK_OK(rpost_node_close(host.node));
	close(loop);
}

Test(descriptor, brings_a_level_triggered_loop_back_for_work_left_over)
{
	follow_a_chain(0);
}

Test(descriptor, brings_an_edge_triggered_loop_back_for_work_left_over)
{
	follow_a_chain(EPOLLET);
}

PeerTest(descriptor, leads_a_loop_through_the_shutdown)
{
	int status = 0;

	set_up(settings);
	tell(NULL);
	rpost_node_shutdown(host.node);
	while (status >= 0) {
		CHECK(is_readable(fd, PATIENCE));
		status = rpost_core_poll(host.core);
	}
	CHECK_EQ(status, -ESHUTDOWN);
	CHECK_EQ(echo.handled, 1);
	CHECK_OK(rpost_node_close(host.node));
}
