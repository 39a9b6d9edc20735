/* A capture's counters against the node's own and against the file. */
#include <criterion/criterion.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ringpost.h"

static char folder[] = "/tmp/ringpost-capture-XXXXXX";
static char path[sizeof(folder) + sizeof("/run.pcap")];
static struct rpost_node *server, *client;

static void make_folder(void)
{
	cr_assert_not_null(mkdtemp(folder));
	(void)snprintf(path, sizeof(path), "%s/run.pcap", folder);
}

static void remove_folder(void)
{
	unlink(path);
	rmdir(folder);
}

TestSuite(capture, .init = make_folder, .fini = remove_folder, .timeout = 120);

static int echo(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	return rpost_reply(message, message->data, message->size);
}

static _Atomic unsigned limits_logged;

static void note_line(void *context, enum rpost_log_level level, const char *line)
{
	(void)context;
	limits_logged += level == RPOST_LOG_ERROR && strstr(line, "ulimit -f");
}

static void open_nodes(const char *driver, uint64_t capture_max)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_error error;

	options.driver = driver;
	options.shm = "off";
	options.listen = "127.0.0.1:0";
	options.liveness_ns = RPOST_SECONDS(60);
	cr_assert_eq(rpost_node_open(&options, &client, &error), 0, "%s", error.text);
	options.on_log = note_line;
	options.capture = path;
	options.capture_max = capture_max;
	cr_assert_eq(rpost_node_open(&options, &server, &error), 0, "%s", error.text);
}

static struct rpost_ref add_echo(uint32_t core)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	char address[RPOST_REF_TEXT_SIZE];
	struct rpost_ref ref;

	options.on_message = echo;
	options.core = core;
	cr_assert_eq(rpost_spawn(server, "echo", &options, NULL, NULL), 0);
	(void)snprintf(address, sizeof(address), "%s/echo", rpost_node_identity(server)->address);
	cr_assert_eq(rpost_connect(client, address, RPOST_SECONDS(60), &ref, NULL), 0);
	return ref;
}

/* This thread's lent cores run while it waits. */
static void ask(struct rpost_ref ref)
{
	static const char message[100000];
	struct rpost_future *future;

	cr_assert_eq(rpost_ask_wait(ref, 0, message, sizeof(message), RPOST_SECONDS(60), &future),
		     0);
	rpost_future_release(future);
}

static uint64_t packets_in_file(void)
{
	FILE *file = fopen(path, "re");
	uint64_t count = 0;
	uint32_t head[4];

	cr_assert_not_null(file);
	cr_assert_eq(fseek(file, 24, SEEK_SET), 0);
	for (; fread(head, sizeof(head), 1, file) == 1; count++)
		cr_assert_eq(fseek(file, head[2], SEEK_CUR), 0);
	(void)fclose(file);
	return count;
}

/* Waits until each datagram of the server's is in one counter or the other. */
static struct rpost_counters close_nodes(void)
{
	struct rpost_counters counters = RPOST_COUNTERS_INIT;

	rpost_node_close(client);
	rpost_node_shutdown(server);
	rpost_node_wait(server);
	do {
		usleep(1000);
		rpost_node_counters(server, &counters);
	} while (counters.packets_captured + counters.packets_uncaptured !=
		 counters.packets_sent + counters.packets_received);
	rpost_node_close(server);
	cr_assert_geq(packets_in_file(), counters.packets_captured);
	return counters;
}

static void outlast_a_loan(const char *driver)
{
	struct rpost_core *core;

	open_nodes(driver, 0);
	cr_assert_eq(rpost_core_open(server, &core, NULL), 0);
	struct rpost_ref ref = add_echo(rpost_core_number(core));

	ask(ref);
	cr_assert_eq(rpost_core_close(core, NULL), 0);
	ask(ref);
	struct rpost_counters counters = close_nodes();

	cr_assert_geq(counters.packets_captured, 4 * 100000 / 1400);
	cr_assert_eq(counters.packets_uncaptured, 0);
}

Test(capture, has_every_datagram_of_a_core_that_changes_threads)
{
	outlast_a_loan("socket");
}

Test(capture, has_them_on_uring_too)
{
	outlast_a_loan("uring");
}

Test(capture, counts_every_datagram_beyond_its_limit)
{
	open_nodes("socket", 65536);
	ask(add_echo(1));
	struct rpost_counters counters = close_nodes();

	cr_assert_eq(packets_in_file(), counters.packets_captured);
	cr_assert_geq(counters.packets_captured, 40);
	cr_assert_geq(counters.packets_uncaptured, 90);
}

/* Returns the old limit. */
static rlim_t limit_files(rlim_t size)
{
	struct rlimit usual;

	cr_assert_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size, usual.rlim_max }), 0);
	return usual.rlim_cur;
}

/* The goodbye is the last packet, and the closing thread is left to write it. */
Test(capture, ends_without_a_signal_when_its_last_packets_pass_the_file_size_limit)
{
	struct rpost_counters counters = RPOST_COUNTERS_INIT;

	open_nodes("socket", 0);
	ask(add_echo(1));
	do {
		usleep(50000);
		rpost_node_counters(server, &counters);
	} while (counters.packets_captured != counters.packets_sent + counters.packets_received);
	rlim_t usual = limit_files(1000);

	rpost_node_close(server);
	limit_files(usual);
	rpost_node_close(client);
	cr_assert_eq(limits_logged, 1);
	cr_assert_geq(packets_in_file(), counters.packets_captured);
}

Test(capture, is_refused_without_a_signal_when_the_file_size_limit_is_zero)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_error error;
	rlim_t usual = limit_files(0);

	options.capture = path;
	int status = rpost_node_open(&options, &server, &error);

	limit_files(usual);
	cr_assert_eq(status, -EFBIG);
	cr_assert_not_null(strstr(error.text, "ulimit -f"), "%s", error.text);
	cr_assert_neq(access(path, F_OK), 0);
}
