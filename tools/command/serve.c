/* `ringpost serve`: a node with the endpoints echo, sink and print. The main thread only waits for
 * a signal, and then sees the node and stdout drained. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "node_flags.h"
#include "printer.h"
#include "streams.h"

/* Rounds of printer_finish() before a slow stdout is mentioned. */
#define QUIET_ROUNDS 10

static int echo(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	return message->is_ask ? rpost_reply(message, message->data, message->size) : 0;
}

static int sink(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	return message->is_ask ? rpost_reply(message, "", 0) : 0;
}

/* Keeps one of the named CPUs for echo. With only one, echo's core also polls the device. */
static void leave_cpu_for_echo(struct rpost_node_options *options)
{
	if (!options->cpus || options->shared_cores != 0)
		return;
	uint32_t count = node_flags_cpu_count(options);

	options->shared_cores = count > 1 ? count - 1 : RPOST_NONE;
}

static int spawn_echo_and_sink(struct rpost_node *node, bool dedicated)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_error error;

	options.on_message = echo;
	options.placement = dedicated ? RPOST_DEDICATED : RPOST_SHARED;
	int status = rpost_spawn(node, "echo", &options, NULL, &error);

	if (status == 0) {
		options.on_message = sink;
		options.placement = RPOST_SHARED;
		status = rpost_spawn(node, "sink", &options, NULL, &error);
	}
	return status < 0 ? report_error(status, &error) : EXIT_DONE;
}

static bool take_signals(const sigset_t *signals)
{
	bool taken = false;

	while (sigtimedwait(signals, NULL, &(struct timespec){ 0 }) > 0)
		taken = true;
	return taken;
}

/* Only a signal that follows the notice gives up: timeout(1), for one, sends its signal twice. */
static bool await_stdout(struct printer *printer, const sigset_t *signals)
{
	for (int round = 0; round < QUIET_ROUNDS; round++)
		if (printer_finish(printer))
			return true;
	take_signals(signals);
	report(EXIT_DONE,
	       "waiting for stdout to take the last messages; signal again to drop them");
	while (!printer_finish(printer))
		if (take_signals(signals))
			return printer_finish(printer);
	return true;
}

static void show_totals(const struct rpost_node *node, bool has_key)
{
	struct rpost_counters counters = RPOST_COUNTERS_INIT;

	rpost_node_counters(node, &counters);
	fprintf(stderr,
		"stopped: %" PRIu64 " messages handled, %" PRIu64 " dead letters, %" PRIu64
		" packets resent, %" PRIu64 " malformed\n",
		counters.messages_handled, counters.dead_letters, counters.packets_resent,
		counters.packets_malformed);
	if (has_key)
		fprintf(stderr, "kept out: %" PRIu64 " unauthentic, %" PRIu64 " replayed\n",
			counters.packets_unauthentic, counters.packets_replayed);
}

/* SIGHUP is blocked only if there is a key file. It stays out of `signals`, which all mean stop. */
static void await_stop(struct rpost_node *node, const sigset_t *signals, const char *key_file)
{
	sigset_t awaited = *signals;
	struct rpost_error error;
	int received;

	if (key_file)
		sigaddset(&awaited, SIGHUP);
	while (sigwait(&awaited, &received) == 0 && received == SIGHUP) {
		if (rpost_node_load_keys(node, key_file, &error) < 0)
			report(EXIT_DONE, "the keys stay as they were: %s", error.text);
		else
			fputs("keys reloaded\n", stderr);
	}
}

static int serve(struct rpost_node *node, const sigset_t *signals, const char *key_file)
{
	struct printer *printer;
	int outcome = printer_open(node, &printer);

	if (outcome != EXIT_DONE)
		return outcome;
	fprintf(stderr, "ready %s\n", rpost_node_identity(node)->address);
	await_stop(node, signals, key_file);
	rpost_node_shutdown(node);
	printer_drain(printer);
	/* The endpoints have no on_stop, so this can only be the linger time. */
	if (rpost_node_wait(node) < 0)
		report_log(NULL, RPOST_LOG_WARNING,
			   "the linger time ended before the node had drained, so a peer may "
			   "lack replies");
	show_totals(node, key_file);
	/* The writer is stuck in write() and still owns its buffers, so nothing can be freed. */
	if (!await_stdout(printer, signals))
		_exit(report(EXIT_FAILED, "dropped the messages that stdout had not taken"));
	return printer_close(printer);
}

int command_serve(const struct request *request)
{
	struct rpost_node_options options = request->options;
	struct rpost_node *node;
	sigset_t signals;

	if (!options.listen)
		return report(EXIT_USAGE,
			      "serve needs an address; add --listen HOST:PORT, such as --listen "
			      "127.0.0.1:7000");
	int status = stdout_check();

	if (status < 0)
		return stdout_report(status);
	if (request->dedicated)
		leave_cpu_for_echo(&options);
	/* Before any thread starts, so that all inherit the mask. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigset_t blocked = signals;

	if (options.key_file)
		sigaddset(&blocked, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &blocked, NULL);
	int outcome = node_flags_open(&options, &node);

	if (outcome != EXIT_DONE)
		return outcome;
	outcome = spawn_echo_and_sink(node, request->dedicated);
	if (outcome == EXIT_DONE)
		outcome = serve(node, &signals, options.key_file);
	rpost_node_close(node);
	return outcome;
}
