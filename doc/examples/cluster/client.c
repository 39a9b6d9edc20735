/* Submits a job and waits for its end. Meanwhile a blocking endpoint reads the files and writes the
 * counts as the JobMaster asks, so only the client needs to see the files. */
#include <signal.h>
#include <unistd.h>

#include "process.h"
#include "protocol.h"
#include "splitter.h"

static int client_read(struct rpost_endpoint *self, struct client_read_call call)
{
	struct rpost_bytes split;
	struct rpost_error error;
	int status = splitter_next(rpost_state(self), &split, &error);

	if (status)
		return rpost_fail(call.message, status, error.text);
	return client_read_reply(call, (struct input){ .ended = split.size == 0 }, split);
}

/* A terminal would obey control characters, so there each shows as a question mark. UTF-8 has
 * more of them from 0xc2 0x80 to 0xc2 0x9f. */
static void show(struct rpost_bytes text)
{
	static unsigned char previous;

	for (size_t i = 0; i < text.size; i++) {
		unsigned char byte = ((const unsigned char *)text.data)[i];
		bool control = g_ascii_iscntrl(byte) || (previous == 0xc2 && byte < 0xa0);

		putchar(control && byte != '\n' ? '?' : byte);
		previous = byte;
	}
}

static int client_write(struct rpost_endpoint *self, struct client_write_call call)
{
	(void)self;
	if (isatty(STDOUT_FILENO))
		show(call.tail);
	else
		fwrite(call.tail.data, 1, call.tail.size, stdout);
	if (fflush(stdout) || ferror(stdout)) {
		/* Signals are blocked on this thread. End quietly, as other filters do. */
		if (errno == EPIPE)
			_exit(128 + SIGPIPE);
		g_autofree char *text = g_strdup_printf(
			"cannot write the counts: %s; send them elsewhere", g_strerror(errno));

		return rpost_fail(call.message, -EIO, text);
	}
	return client_write_reply(call);
}

RPOST_SERVER(client, client, CLIENT_METHODS);

static void destroy(void *splitter)
{
	splitter_close(splitter);
}

static int submit(struct dispatcher_gateway dispatcher, struct client_gateway client)
{
	dispatcher.timeout_ns = RPOST_FOREVER;
	struct dispatcher_submit_result job =
		dispatcher_submit_ask_wait(dispatcher, client_pack(client));

	if (job.status) {
		say("the job failed: %s", job.text);
		/* Closing the node would wait for a read, which on a pipe may never return. */
		_exit(EXIT_FAILURE);
	}
	if (job.reply->splits_redone)
		say("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
		    " splits were redone after their slots were lost",
		    job.reply->splits_redone, job.reply->splits);
	rpost_future_release(job.future);
	return EXIT_SUCCESS;
}

int run_client(struct rpost_node *node, const char *dispatcher_address, char *const paths[])
{
	static struct splitter splitter;
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_error error;
	struct rpost_ref client;

	struct dispatcher_gateway dispatcher =
		dispatcher_connect(node, dispatcher_address, 0, &error);
	if (dispatcher.status) {
		say("%s", error.text);
		return EXIT_FAILURE;
	}
	splitter = splitter_open(paths);
	client_serve(&options);
	options.state = &splitter;
	options.placement = RPOST_BLOCKING;
	options.on_destroy = destroy;
	if (!process_start(node, "client", options, &client))
		return EXIT_FAILURE;
	return submit(dispatcher, client_of(client));
}
