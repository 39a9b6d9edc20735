/* A handler must not block and stdout may, so the handler appends to one buffer while a writer
 * thread empties another. When the first is full the handler holds its message, the inbox fills
 * and senders wait. The lock is never held across a write. */
#include "printer.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "report.h"
#include "streams.h"

/* A buffer takes messages until it has this much, so it holds at most one message more. */
#define BACKLOG_BYTES (1 << 20)
#define FINISH_WAIT_NS 100000000
#define SECOND_NS 1000000000

struct buffer {
	char *bytes;
	size_t size;
	size_t capacity;
};

struct printer {
	struct rpost_ref endpoint;
	pthread_t writer;
	pthread_mutex_t lock; /* guards all below */
	pthread_cond_t wake;
	struct buffer backlog;
	bool holding;
	bool draining;
	bool finishing;
	int failure;
};

static int buffer_append_line(struct buffer *buffer, const void *data, size_t size)
{
	size_t needed = buffer->size + size + 1;

	if (needed > buffer->capacity) {
		size_t capacity = needed + needed / 2;
		char *bytes = realloc(buffer->bytes, capacity);

		if (!bytes)
			return -ENOMEM;
		buffer->bytes = bytes;
		buffer->capacity = capacity;
	}
	memcpy(buffer->bytes + buffer->size, data, size);
	buffer->bytes[needed - 1] = '\n';
	buffer->size = needed;
	return 0;
}

/* Returns -EAGAIN if the message must wait for the writer, which then resumes the endpoint. */
static int enqueue(struct printer *printer, const struct rpost_message *message)
{
	pthread_mutex_lock(&printer->lock);
	int status = printer->failure;

	if (status == 0) {
		printer->holding = printer->backlog.size >= BACKLOG_BYTES && !printer->draining;
		status = printer->holding ? -EAGAIN
					  : buffer_append_line(&printer->backlog, message->data,
							       message->size);
	}
	pthread_cond_signal(&printer->wake);
	pthread_mutex_unlock(&printer->lock);
	return status;
}

/* Ends the server: it must not go on taking messages that it cannot print. */
static void give_up(struct printer *printer, int status)
{
	pthread_mutex_lock(&printer->lock);
	if (printer->failure == 0)
		printer->failure = status;
	pthread_mutex_unlock(&printer->lock);
	kill(getpid(), SIGTERM);
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct printer *printer = rpost_state(self);
	int status = enqueue(printer, message);

	if (status == -EAGAIN)
		status = rpost_hold(message, RPOST_FOREVER);
	else if (status == 0 && message->is_ask)
		return rpost_reply(message, "", 0);
	if (status == -ENOMEM)
		give_up(printer, status);
	return status;
}

/* Waits for a backlog and trades `batch` for it. Returns false when no more will come. */
static bool take_batch(struct printer *printer, struct buffer *batch)
{
	struct buffer spare = { .bytes = batch->bytes, .capacity = batch->capacity };

	pthread_mutex_lock(&printer->lock);
	while (printer->backlog.size == 0 && !printer->finishing)
		pthread_cond_wait(&printer->wake, &printer->lock);
	bool holding = printer->holding;

	*batch = printer->backlog;
	printer->backlog = spare;
	printer->holding = false;
	pthread_mutex_unlock(&printer->lock);
	if (holding)
		rpost_retry_held(printer->endpoint);
	return batch->size > 0;
}

static void *write_batches(void *argument)
{
	struct printer *printer = argument;
	struct buffer batch = { 0 };
	int status = 0;

	while (status == 0 && take_batch(printer, &batch))
		status = stdout_write(batch.bytes, batch.size);
	if (status < 0)
		give_up(printer, status);
	free(batch.bytes);
	return NULL;
}

static void printer_free(struct printer *printer)
{
	pthread_cond_destroy(&printer->wake);
	pthread_mutex_destroy(&printer->lock);
	free(printer->backlog.bytes);
	free(printer);
}

int printer_open(struct rpost_node *node, struct printer **opened)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct printer *printer = calloc(1, sizeof(*printer));
	struct rpost_error error;

	if (!printer)
		return report(EXIT_FAILED, "out of memory; free some and try again");
	pthread_mutex_init(&printer->lock, NULL);
	pthread_cond_init(&printer->wake, NULL);
	options.state = printer;
	options.on_message = on_message;
	int status = rpost_spawn(node, "print", &options, &printer->endpoint, &error);

	if (status < 0) {
		printer_free(printer);
		return report_error(status, &error);
	}
	status = pthread_create(&printer->writer, NULL, write_batches, printer);
	if (status != 0) {
		rpost_abort(printer->endpoint);
		rpost_node_shutdown(node);
		rpost_node_wait(node);
		printer_free(printer);
		return report(EXIT_FAILED, "cannot start a thread (%s); raise `ulimit -u`",
			      strerror(status));
	}
	*opened = printer;
	return EXIT_DONE;
}

void printer_drain(struct printer *printer)
{
	/* Closed first, so that lifting the bound lets in nothing new. */
	rpost_stop(printer->endpoint);
	pthread_mutex_lock(&printer->lock);
	printer->draining = true;
	pthread_mutex_unlock(&printer->lock);
	rpost_retry_held(printer->endpoint);
}

bool printer_finish(struct printer *printer)
{
	struct timespec deadline;

	pthread_mutex_lock(&printer->lock);
	printer->finishing = true;
	pthread_cond_signal(&printer->wake);
	pthread_mutex_unlock(&printer->lock);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_nsec += FINISH_WAIT_NS;
	deadline.tv_sec += deadline.tv_nsec / SECOND_NS;
	deadline.tv_nsec %= SECOND_NS;
	return pthread_timedjoin_np(printer->writer, NULL, &deadline) == 0;
}

int printer_close(struct printer *printer)
{
	int failure = printer->failure;

	printer_free(printer);
	if (failure == -ENOMEM)
		return report(EXIT_FAILED,
			      "print ran out of memory and lost a message; lower message_max");
	return failure < 0 ? stdout_report(failure) : EXIT_DONE;
}
