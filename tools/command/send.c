/* `ringpost ask` and `ringpost tell`: a node that lives for one conversation with one endpoint. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands.h"
#include "node_flags.h"
#include "streams.h"

#define MESSAGE_TYPE 0
#define MESSAGE_MAX_DEFAULT (16 << 20)
#define READ_SIZE (64 << 10)
/* The outcome is known before the node closes, so it has only its goodbye left to send. */
#define LINGER_NS RPOST_MILLISECONDS(500)

struct client {
	const struct request *request;
	struct rpost_ref to;
	size_t message_max;
	char *input; /* room for one byte more than `message_max`, which shows an excess */
	size_t input_size;
};

static const char *explain(int status)
{
	switch (status) {
	case -ETIMEDOUT:
		return "it timed out; check that the endpoint keeps up, or raise --timeout";
	case -ENOENT:
		return "the endpoint has stopped; check that the server is running";
	case -ECONNRESET:
		return "the peer was lost; check that the server is running and reachable";
	case -EMSGSIZE:
		return "a message is over the size limit; raise it on both sides with "
		       "--set message_max=SIZE";
	default:
		return strerror(-status);
	}
}

static int report_unsent(const struct client *client, size_t size, int status)
{
	return report(EXIT_FAILED, "cannot send %zu bytes to %s: %s", size,
		      client->request->address, explain(status));
}

static int report_excess(const struct client *client, const char *what)
{
	return report(EXIT_FAILED,
		      "%s is over the size limit of %zu bytes; send less, or raise the limit on "
		      "both sides with --set message_max=SIZE",
		      what, client->message_max);
}

/* Appends to `input`, which must not be over the limit yet. Reports a failure. */
static ssize_t read_more(struct client *client)
{
	size_t room = client->message_max + 1 - client->input_size;
	ssize_t size =
		stdin_read(client->input + client->input_size, room < READ_SIZE ? room : READ_SIZE);

	if (size < 0)
		report(EXIT_FAILED,
		       "cannot read stdin (%s); give it a file or a pipe, or give TEXT",
		       strerror((int)-size));
	else
		client->input_size += (size_t)size;
	return size;
}

/* Puts TEXT, or else all of stdin, in `input`. */
static int read_message(struct client *client)
{
	const char *text = client->request->text;
	ssize_t size;

	if (text) {
		client->input_size = strlen(text);
		if (client->input_size > client->message_max)
			return report_excess(client, "TEXT");
		memcpy(client->input, text, client->input_size);
		return EXIT_DONE;
	}
	while ((size = read_more(client)) > 0)
		if (client->input_size > client->message_max)
			return report_excess(client, "stdin");
	return size < 0 ? EXIT_FAILED : EXIT_DONE;
}

static int show_result(const struct client *client, const struct rpost_result *result)
{
	const char *address = client->request->address;
	const char *fate = result->may_have_run ? "may have run" : "never ran";

	if (result->status == 0) {
		int status = stdout_write(result->data, result->size);

		return status < 0 ? stdout_report(status) : EXIT_DONE;
	}
	if (result->status == -EREMOTEIO)
		return report(EXIT_FAILED, "%s failed the ask with code %d: %s", address,
			      result->code, result->text);
	return report(EXIT_FAILED, "no reply from %s (%s; the ask %s): %s", address, result->text,
		      fate, explain(result->status));
}

static int ask(struct client *client)
{
	struct rpost_future *future;
	int outcome = read_message(client);

	if (outcome != EXIT_DONE)
		return outcome;
	int status = rpost_ask_wait(client->to, MESSAGE_TYPE, client->input, client->input_size, 0,
				    &future);

	if (!future)
		return report_unsent(client, client->input_size, status);
	outcome = show_result(client, rpost_future_poll(future));
	rpost_future_release(future);
	return outcome;
}

/* Like a pipe's writer, tell waits for a slow reader, unless given a timeout. A dead one is still
 * noticed within the liveness time. */
static uint64_t patience_ns(const struct client *client)
{
	uint64_t timeout_ns = client->request->options.timeout_ns;

	return timeout_ns ? timeout_ns : RPOST_FOREVER;
}

static int tell_one(const struct client *client, const char *data, size_t size)
{
	int status = rpost_tell_wait(client->to, MESSAGE_TYPE, data, size, patience_ns(client));

	return status < 0 ? report_unsent(client, size, status) : EXIT_DONE;
}

static int flush(const struct client *client)
{
	int status = rpost_flush_wait(client->to, patience_ns(client));

	if (status < 0)
		return report(EXIT_FAILED, "some messages may not have reached %s: %s",
			      client->request->address, explain(status));
	return EXIT_DONE;
}

/* Tells each line that ends in the last `fresh` bytes of `input`, and keeps the unfinished one. */
static int tell_finished_lines(struct client *client, size_t fresh, uint64_t *told)
{
	const char *line = client->input;
	const char *end = line + client->input_size;
	const char *from = end - fresh;

	for (const char *newline; (newline = memchr(from, '\n', (size_t)(end - from))); ++*told) {
		if (tell_one(client, line, (size_t)(newline - line)) != EXIT_DONE)
			return EXIT_FAILED;
		from = line = newline + 1;
	}
	client->input_size = (size_t)(end - line);
	if (line != client->input)
		memmove(client->input, line, client->input_size);
	return EXIT_DONE;
}

static int tell_lines(struct client *client)
{
	uint64_t told = 0;
	ssize_t fresh;

	while ((fresh = read_more(client)) > 0) {
		if (tell_finished_lines(client, (size_t)fresh, &told) != EXIT_DONE)
			return EXIT_FAILED;
		if (client->input_size > client->message_max)
			break;
	}
	if (fresh == 0 && client->input_size > 0 &&
	    tell_one(client, client->input, client->input_size) != EXIT_DONE)
		return EXIT_FAILED;
	/* The lines before a bad one are delivered too, so the user knows where to go on from. */
	if (flush(client) != EXIT_DONE || fresh < 0)
		return EXIT_FAILED;
	if (fresh == 0)
		return EXIT_DONE;
	char what[80];

	snprintf(what, sizeof(what), "the lines before it arrived, but line %" PRIu64, told + 1);
	return report_excess(client, what);
}

static int tell_whole(struct client *client)
{
	int outcome = read_message(client);

	if (outcome == EXIT_DONE)
		outcome = tell_one(client, client->input, client->input_size);
	return outcome == EXIT_DONE ? flush(client) : outcome;
}

/* Connects before it reads stdin, so that a wrong address costs the user no input. */
static int converse(struct rpost_node *node, const struct request *request,
		    int (*talk)(struct client *client))
{
	uint64_t message_max = request->options.message_max;
	struct client client = {
		.request = request,
		.message_max = message_max ? message_max : MESSAGE_MAX_DEFAULT,
	};
	struct rpost_error error;
	int status = rpost_connect(node, request->address, 0, &client.to, &error);

	if (status < 0)
		return report_error(status, &error);
	client.input = malloc(client.message_max + 1);
	int outcome = client.input
			      ? talk(&client)
			      : report(EXIT_FAILED,
				       "no memory for a message of %zu bytes; lower message_max",
				       client.message_max);

	free(client.input);
	rpost_ref_release(client.to);
	return outcome;
}

static bool is_stdin(const char *path)
{
	struct stat named, input;

	return path && stat(path, &named) == 0 && fstat(STDIN_FILENO, &input) == 0 &&
	       named.st_dev == input.st_dev && named.st_ino == input.st_ino;
}

static int run_client(const struct request *request, int (*talk)(struct client *client))
{
	struct rpost_node_options options = request->options;
	struct rpost_node *node;

	if (!request->text && is_stdin(options.key_file))
		return report(EXIT_USAGE,
			      "stdin is the key file, and would be sent as the message; "
			      "give TEXT, or another stdin");
	if (!options.linger_ns)
		options.linger_ns = LINGER_NS;
	int outcome = node_flags_open(&options, &node);

	if (outcome != EXIT_DONE)
		return outcome;
	outcome = converse(node, request, talk);
	rpost_node_close(node);
	return outcome;
}

int command_ask(const struct request *request)
{
	/* An ask may have effects, so it is not sent if its reply has nowhere to go. */
	int status = stdout_check();

	return status < 0 ? stdout_report(status) : run_client(request, ask);
}

int command_tell(const struct request *request)
{
	return run_client(request, request->lines ? tell_lines : tell_whole);
}
