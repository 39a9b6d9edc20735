#include "host.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

/* Ends a test that hangs inside a call with no timeout of its own. */
#define WATCHDOG_SECONDS 100

static atomic_bool is_shm_off;

void check_equal(int64_t actual, int64_t expected, const char *text, const char *file, int line)
{
	if (actual != expected)
		cr_assert_fail("%s:%d: %s is %" PRId64 ", not %" PRId64, file, line, text, actual,
			       expected);
}

struct rpost_node_options options_from(const char *settings)
{
	char text[512];
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_error error;
	char *rest;

	alarm(WATCHDOG_SECONDS);
	options.timeout_ns = options.liveness_ns = options.linger_ns = 2 * PATIENCE;
	options.idle = RPOST_IDLE_ADAPTIVE;
	(void)snprintf(text, sizeof(text), "%s", settings);
	for (char *key = strtok_r(text, " ", &rest); key; key = strtok_r(NULL, " ", &rest)) {
		char *value = key;

		strsep(&value, "=");
		if (rpost_node_options_set(&options, key, value, &error) != 0)
			cr_assert_fail("%s", error.text);
	}
	is_shm_off = options.shm != NULL;
	return options;
}

const char *on_memif(int side)
{
	static char settings[200];

	(void)snprintf(settings, sizeof(settings),
		       "driver=dpdk shm=off listen=192.0.2.%d:7000 "
		       "dpdk_device=net_memif%d,role=%s,socket=/ringpost-embed-%d",
		       side + 1, side, side ? "client" : "server", getpid());
	return settings;
}

static struct host open_host(const char *settings, bool is_lent)
{
	struct rpost_node_options options = options_from(settings);
	struct rpost_error error;
	struct host host = { 0 };
	int status = is_lent ? rpost_node_open_lent(&options, &host.node, &host.core, &error)
			     : rpost_node_open(&options, &host.node, &error);

	rpost_node_options_release(&options);
	if ((status == -EPERM || status == -ENOSYS) && strstr(settings, "driver=uring"))
		cr_skip_test("io_uring is not allowed here: %s", error.text);
	if (status != 0)
		cr_assert_fail("cannot open a node with \"%s\": %s", settings, error.text);
	return host;
}

struct host host_lend(const char *settings)
{
	return open_host(settings, true);
}

struct host host_open(const char *settings)
{
	return open_host(settings, false);
}

struct rpost_ref host_connect(struct host from, struct host to, const char *name)
{
	char address[RPOST_REF_TEXT_SIZE];
	struct rpost_error error;
	struct rpost_ref ref;

	(void)snprintf(address, sizeof(address), "%s/%s", rpost_node_identity(to.node)->address,
		       name);
	if (rpost_connect(from.node, address, PATIENCE, &ref, &error) != 0)
		cr_assert_fail("cannot connect to %s: %s", address, error.text);
	CHECK_OK(strcmp(rpost_ref_path(ref), is_shm_off ? rpost_node_driver(from.node) : "shm"));
	return ref;
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct echo *echo = rpost_state(self);

	echo->thread = gettid();
	if (echo->act)
		echo->act(echo);
	echo->handled++;
	return message->is_ask ? rpost_reply(message, message->data, message->size) : 0;
}

void echo_spawn(struct echo *echo, struct host host, const char *name, uint32_t core)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_error error;

	options.state = echo;
	options.on_message = on_message;
	options.core = core;
	if (rpost_spawn(host.node, name, &options, &echo->ref, &error) != 0)
		cr_assert_fail("%s", error.text);
}

void expect_echo(struct rpost_ref to)
{
	struct rpost_future *future;

	CHECK_OK(rpost_ask_wait(to, 0, "ping", 5, PATIENCE, &future));
	CHECK_OK(strcmp(rpost_future_poll(future)->data, "ping"));
	rpost_future_release(future);
}

bool is_readable(int fd, uint64_t wait_ns)
{
	struct pollfd watched = { .fd = fd, .events = POLLIN };
	int count;

	while ((count = poll(&watched, 1, (int)(wait_ns / RPOST_MILLISECONDS(1)))) < 0)
		CHECK_EQ(errno, EINTR);
	return count > 0;
}

void poll_until_quiet(struct rpost_core *core)
{
	UNTIL(!is_readable(rpost_core_fd(core), 0), CHECK(rpost_core_poll(core) >= 0));
}

void poll_when_readable(struct rpost_core *core)
{
	CHECK(is_readable(rpost_core_fd(core), PATIENCE));
	CHECK(rpost_core_poll(core) >= 0);
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, run, argument));
	return thread;
}

void run_on_another_thread(void *(*run)(void *), void *argument)
{
	CHECK_OK(pthread_join(start_thread(run, argument), NULL));
}
