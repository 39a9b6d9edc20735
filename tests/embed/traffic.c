#include "traffic.h"

#include <unistd.h>

#define WIDTH 16
/* More than lies in a ring or fits a frame, and the most that is promised to need no allocation. */
#define LARGE (16 * KIB)

void (*_Atomic traffic_meddler)(void);

static struct rpost_node *nodes[2];
static struct rpost_core *cores[2];
static struct rpost_ref client, server, servers_own;
static struct rpost_channel *channel;
static const char bytes[LARGE];
static const size_t sizes[] = { 0, 32, 200, 3000 };
static _Atomic uint64_t done;
static uint64_t expected;

enum order {
	PLAIN,
	KEEP,
	TELLS,
	ASKS,
	LARGE_ASK,
	TIMERS,
	DRAFTS,
	BATCH,
	BUFFERS,
	TAKE
};

static void poll_cores(uint64_t since_ns)
{
	REQUIRE(now_ns() - since_ns < PATIENCE);
	for (size_t i = 0; i < COUNT_OF(cores) && cores[i]; i++)
		REQUIRE(rpost_core_poll(cores[i]) >= 0);
}

static void finish(uint64_t count)
{
	expected += count;
	for (uint64_t since_ns = now_ns(); done < expected;)
		poll_cores(since_ns);
}

static size_t size_at(size_t index)
{
	return sizes[index % COUNT_OF(sizes)];
}

static int serve(struct rpost_endpoint *self, const struct rpost_message *message)
{
	void (*meddle)(void) = traffic_meddler;
	struct rpost_token token;

	if (meddle)
		meddle();
	done += !message->is_ask;
	if (message->type == TAKE)
		return rpost_reply_buffer(message, rpost_buffer_take(message), message->size);
	if (message->type != KEEP)
		return echo(self, message);
	REQUIRE_OK(rpost_keep(message, &token));
	return rpost_token_reply(token, message->data, message->size);
}

static void on_result(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	(void)self;
	(void)context;
	REQUIRE_OK(result->status);
	done++;
}

static int on_task(struct rpost_endpoint *self, void *context)
{
	(void)self;
	(void)context;
	done++;
	return 0;
}

static void set_timers(void)
{
	struct rpost_task task = RPOST_TASK_INIT;
	struct rpost_timer timer;

	task.run = on_task;
	task.delay_ns = RPOST_MICROSECONDS(2);
	REQUIRE_OK(rpost_schedule(client, &task, NULL));
	task.delay_ns = PATIENCE;
	REQUIRE_OK(rpost_schedule(client, &task, &timer));
	REQUIRE_OK(rpost_timer_cancel(timer));
}

/* The last of these is too large for a ring. */
static size_t wide_size_at(size_t index)
{
	return index == WIDTH - 1 ? LARGE : size_at(index);
}

/* Each follows one that is discarded. */
static void write_drafts(struct rpost_channel *through)
{
	for (size_t i = 0; i < 2 * (size_t)WIDTH; i++) {
		size_t size = wide_size_at(i / 2);
		struct rpost_draft draft;

		REQUIRE_OK(through ? rpost_channel_reserve(through, PLAIN, size, &draft)
				   : rpost_reserve(server, PLAIN, size, &draft));
		memset(draft.data, 1, size);
		if (i % 2)
			REQUIRE_OK(rpost_draft_commit(&draft, size));
		else
			rpost_draft_discard(&draft);
	}
}

static void tell_batch(struct rpost_channel *through)
{
	struct rpost_batch_item items[WIDTH];

	for (size_t i = 0; i < WIDTH; i++)
		items[i] = (struct rpost_batch_item){ bytes, wide_size_at(i), PLAIN };
	REQUIRE_EQ(through ? rpost_channel_tell_batch(through, items, WIDTH)
			   : rpost_tell_batch(server, items, WIDTH),
		   WIDTH);
}

/* The server takes each, and gives it back as its reply. */
static void ask_with_buffers(void)
{
	struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;

	envelope.to = server;
	envelope.type = TAKE;
	envelope.on_result = on_result;
	envelope.is_buffer = true;
	for (size_t i = 0; i < WIDTH; i++) {
		envelope.size = wide_size_at(i);
		envelope.data = memset(rpost_buffer_new(envelope.size), 1, envelope.size);
		REQUIRE_OK(rpost_send(&envelope));
	}
}

static int obey(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	if (message->type == LARGE_ASK)
		REQUIRE_OK(rpost_ask(server, PLAIN, bytes, LARGE, 0, on_result, NULL));
	else if (message->type == DRAFTS)
		write_drafts(NULL);
	else if (message->type == BATCH)
		tell_batch(NULL);
	else if (message->type == BUFFERS)
		ask_with_buffers();
	for (size_t i = 0; i < WIDTH; i++) {
		if (message->type == TELLS)
			REQUIRE_OK(rpost_tell(server, PLAIN, bytes, size_at(i)));
		else if (message->type == ASKS)
			REQUIRE_OK(rpost_ask(server, i % 3 ? PLAIN : KEEP, bytes, size_at(i), 0,
					     on_result, NULL));
		else if (message->type == TIMERS)
			set_timers();
	}
	return 0;
}

static void order(enum order what, uint64_t count)
{
	REQUIRE_OK(rpost_tell(client, what, NULL, 0));
	finish(count);
}

static void endpoint_tells(void)
{
	order(TELLS, WIDTH);
}

static void endpoint_asks(void)
{
	order(ASKS, WIDTH);
}

static void endpoint_asks_large(void)
{
	order(LARGE_ASK, 1);
}

static void endpoint_timers(void)
{
	order(TIMERS, WIDTH);
}

static void thread_tells(void)
{
	for (size_t i = 0; i < WIDTH; i++)
		REQUIRE_OK(rpost_tell(server, PLAIN, bytes, size_at(i)));
	finish(WIDTH);
}

static void thread_tells_large(void)
{
	REQUIRE_OK(rpost_tell(server, PLAIN, bytes, LARGE));
	finish(1);
}

static void channel_tells(void)
{
	for (size_t i = 0; i < WIDTH; i++)
		REQUIRE_OK(rpost_channel_tell(channel, PLAIN, bytes, size_at(i)));
	finish(WIDTH);
}

static void futures(void)
{
	struct rpost_future *pending[WIDTH];

	for (size_t i = 0; i < WIDTH; i++)
		REQUIRE_OK(rpost_ask_future(server, PLAIN, bytes, i ? size_at(i) : LARGE, 0,
					    &pending[i]));
	REQUIRE_OK(rpost_future_wait_all(pending, WIDTH));
	for (size_t i = 0; i < WIDTH; i++)
		rpost_future_release(pending[i]);
}

static void thread_tasks(void)
{
	for (size_t i = 0; i < WIDTH; i++)
		REQUIRE_OK(rpost_schedule_now(servers_own, on_task, NULL));
	finish(WIDTH);
}

static void drafts(void)
{
	order(DRAFTS, WIDTH);
	write_drafts(NULL);
	finish(WIDTH);
	write_drafts(channel);
	finish(WIDTH);
}

static void batches(void)
{
	order(BATCH, WIDTH);
	tell_batch(NULL);
	finish(WIDTH);
	tell_batch(channel);
	finish(WIDTH);
}

static void buffers(void)
{
	order(BUFFERS, WIDTH);
	REQUIRE_OK(
		rpost_tell_buffer(server, PLAIN, memset(rpost_buffer_new(LARGE), 1, LARGE), LARGE));
	finish(1);
}

const struct kind kinds[] = {
	{ "tells", endpoint_tells, false },
	{ "asks", endpoint_asks, false },
	{ "large asks", endpoint_asks_large, false },
	{ "timers", endpoint_timers, false },
	{ "a thread's tells", thread_tells, false },
	{ "a thread's large tells", thread_tells_large, false },
	{ "a channel", channel_tells, false },
	{ "futures", futures, false },
	{ "drafts", drafts, false },
	{ "batches", batches, false },
	{ "buffers", buffers, false },
	{ "a thread's tasks", thread_tasks, true },
};
const size_t kind_count = COUNT_OF(kinds);

static void open_node(int side, const struct traffic_options *traffic, bool is_remote)
{
	struct rpost_node_options options = stress_options();
	bool is_shm = strcmp(traffic->path, "shm") == 0;
	char device[100];

	options.cpus = NULL;
	options.idle = RPOST_IDLE_SPIN;
	options.liveness_ns = RPOST_SECONDS(3);
	options.memory = traffic->memory;
	options.shared_cores = strcmp(traffic->path, "cores") == 0 ? 2 : 1;
	options.shm = is_shm ? "auto" : "off";
	options.driver = is_remote && !is_shm ? traffic->path : NULL;
	options.listen = is_remote ? "127.0.0.1:0" : NULL;
	if (strcmp(traffic->path, "dpdk") == 0) {
		(void)snprintf(device, sizeof(device),
			       "net_memif%d,role=%s,socket=/ringpost-steady-%d", side,
			       side ? "client" : "server", getpid());
		options.dpdk_device = device;
		options.listen = side ? "192.0.2.2:7000" : "192.0.2.1:7000";
	}
	nodes[side] = stress_lend(&options, &cores[side]);
}

void traffic_open(const struct traffic_options *options)
{
	bool is_remote = strncmp(options->path, "core", 4) != 0;

	for (int side = 0; side <= is_remote; side++)
		open_node(side, options, is_remote);
	client = SPAWN(nodes[0], "client", .on_message = obey, .core = 1);
	server = servers_own = SPAWN(nodes[is_remote], "server", .on_message = serve,
				     .core = strcmp(options->path, "cores") == 0 ? 2 : 1,
				     .inbox_bytes = options->ring_bytes);
	if (is_remote)
		server = stress_connect(nodes[0], nodes[1], "server");
	REQUIRE_OK(strcmp(rpost_ref_path(server), is_remote ? options->path : "local"));
	REQUIRE_OK(rpost_channel_open(server, options->ring_bytes, &channel));
}

void traffic_close(void)
{
	REQUIRE_OK(rpost_node_close(nodes[0]));
	REQUIRE_OK(rpost_node_close(nodes[1]));
}
