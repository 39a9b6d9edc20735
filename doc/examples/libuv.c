/* Two nodes in one libuv loop, with no other thread. A libuv timer asks the first node's endpoint
 * for a square through the second, and the loop ends when both nodes have stopped. */
#include <errno.h>
#include <ringpost.h>
#include <stdio.h>
#include <uv.h>

#define QUESTIONS 3

struct guest {
	struct rpost_node *node;
	struct rpost_core *core;
	uv_poll_t watcher;
};

static struct guest server, client;
static struct rpost_ref squarer, asker;
static int asked, answered, failed;

/* This and join() are all that libuv needs. */
static void on_readable(uv_poll_t *watcher, int status, int events)
{
	struct guest *guest = watcher->data;

	(void)status;
	(void)events;
	if (rpost_core_poll(guest->core) == -ESHUTDOWN)
		uv_close((uv_handle_t *)watcher, NULL);
}

static int join(struct guest *guest)
{
	guest->watcher.data = guest;
	return uv_poll_init(uv_default_loop(), &guest->watcher, rpost_core_fd(guest->core)) ||
	       uv_poll_start(&guest->watcher, UV_READABLE, on_readable);
}

static int square(struct rpost_endpoint *self, const struct rpost_message *message)
{
	uint32_t result = message->type * message->type;

	(void)self;
	return rpost_reply(message, &result, sizeof(result));
}

static void count_answer(bool is_good)
{
	failed |= !is_good;
	if (++answered == QUESTIONS) {
		rpost_node_shutdown(client.node);
		rpost_node_shutdown(server.node);
	}
}

/* Callbacks run on the loop's thread, so they share its data with no lock. */
static void on_square(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	(void)self;
	(void)context;
	if (result->status == 0)
		printf("%u\n", *(const uint32_t *)result->data);
	else
		fprintf(stderr, "%s\n", result->text);
	count_answer(result->status == 0);
}

static int ask(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	if (rpost_ask(squarer, message->type, NULL, 0, 0, on_square, NULL) < 0)
		count_answer(false);
	return 0;
}

static void on_tick(uv_timer_t *timer)
{
	if (rpost_tell(asker, (uint32_t)++asked, NULL, 0) < 0)
		count_answer(false);
	if (asked == QUESTIONS)
		uv_close((uv_handle_t *)timer, NULL);
}

/* The connect blocks, and runs both nodes meanwhile. */
static int open_nodes(struct rpost_error *error)
{
	struct rpost_node_options listening = RPOST_NODE_OPTIONS_INIT;
	struct rpost_endpoint_options squaring = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_endpoint_options asking = RPOST_ENDPOINT_OPTIONS_INIT;
	char address[RPOST_REF_TEXT_SIZE];

	listening.listen = "127.0.0.1:0";
	squaring.on_message = square;
	asking.on_message = ask;
	if (rpost_node_open_lent(&listening, &server.node, &server.core, error) ||
	    rpost_node_open_lent(NULL, &client.node, &client.core, error))
		return -1;
	snprintf(address, sizeof(address), "%s/squarer", rpost_node_identity(server.node)->address);
	return rpost_spawn(server.node, "squarer", &squaring, NULL, error) ||
	       rpost_spawn(client.node, "asker", &asking, &asker, error) ||
	       rpost_connect(client.node, address, 0, &squarer, error);
}

int main(void)
{
	struct rpost_error error = { "libuv cannot watch the nodes" };
	uv_timer_t timer;

	if (open_nodes(&error) || join(&server) || join(&client)) {
		fprintf(stderr, "%s\n", error.text);
		return 1;
	}
	uv_timer_init(uv_default_loop(), &timer);
	uv_timer_start(&timer, on_tick, 10, 10);
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	uv_loop_close(uv_default_loop());
	rpost_node_close(client.node);
	rpost_node_close(server.node);
	return failed;
}
