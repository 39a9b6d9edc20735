/* The life of a sending endpoint: finding its target, waiting for room, and its rounds. */
#include "client.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum command {
	COMMAND_BEGIN,
	COMMAND_AGAIN
};

static void command(struct client *client, enum command what)
{
	int status = rpost_tell(client->self, what, "", 0);

	if (status < 0)
		side_fail("cannot tell its own client: %s", strerror(-status));
}

void client_again(struct client *client)
{
	if (!client->is_coming)
		command(client, COMMAND_AGAIN);
	client->is_coming = true;
}

void client_end_round(struct client *client)
{
	if (client->is_running)
		sem_post(&client->idle);
	client->is_running = false;
}

void client_refused(struct client *client, int status)
{
	if (status != -EAGAIN)
		side_fail("a send was refused: %s", strerror(-status));
	client->is_blocked = true;
}

static int on_command(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct client *client = rpost_state(self);

	if (message->type == COMMAND_BEGIN)
		client->is_running = true;
	else
		client->is_coming = false;
	if (client->is_running)
		client->step();
	return 0;
}

static void on_writable(struct rpost_endpoint *self, struct rpost_ref ref)
{
	struct client *client = rpost_state(self);

	(void)ref;
	client->is_blocked = false;
	if (client->is_running)
		client->step();
}

static void on_found(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	struct client *client = context;

	(void)self;
	if (result->status < 0)
		side_fail("%s was not found: %s", client->address, result->text);
	client->target = result->ref;
	node_note_path(client->stage, client->target);
	sem_post(&client->idle);
}

static int on_start(struct rpost_endpoint *self)
{
	struct client *client = rpost_state(self);
	struct rpost_error error;

	if (rpost_lookup(client->address, NULL, 0, 0, on_found, client, &error) < 0)
		side_fail("%s", error.text);
	return 0;
}

static int on_stop(struct rpost_endpoint *self)
{
	rpost_ref_release(((struct client *)rpost_state(self))->target);
	return 0;
}

/* The conductor bounds this wait, as it does every wait of a side. */
static void wait_until_idle(struct client *client)
{
	while (sem_wait(&client->idle) < 0)
		;
}

void client_start(struct client *client, struct stage *stage, const char *address,
		  void (*step)(void))
{
	static int count;
	char name[32];

	*client = (struct client){ .stage = stage, .address = address, .step = step };
	sem_init(&client->idle, 0, 0);
	snprintf(name, sizeof(name), "client-%d", ++count);
	client->self = node_spawn(name, (struct rpost_endpoint_options){
						.state = client,
						.on_start = on_start,
						.on_message = on_command,
						.on_writable = on_writable,
						.on_stop = on_stop,
						.core = 1,
					});
	wait_until_idle(client);
}

void client_begin_round(struct client *client)
{
	command(client, COMMAND_BEGIN);
}

void client_await_round(struct client *client)
{
	wait_until_idle(client);
	struct rpost_counters counters = node_counters();

	client->stage->messages = client->sent;
	/* A peering over shared memory begins with a few packets, which carry no message. */
	if (client->stage->workload.path != PATH_SHM)
		client->stage->packets = counters.packets_sent + counters.packets_received;
}
