/* Idle endpoints and idle peers, and ringpost's side of local-spawn. */
#include "crowd.h"

#include <sys/resource.h>
#include <unistd.h>

#include "child.h"
#include "node.h"

#define DIALS_AT_ONCE 100

static atomic_uint started;
static struct child peers;

static int on_start(struct rpost_endpoint *self)
{
	(void)self;
	atomic_fetch_add(&started, 1);
	return 0;
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)message;
	side_fail("%s got a message, though it should be idle", rpost_name(self));
}

void crowd_spawn(struct stage *stage)
{
	struct rpost_endpoint_options options = { .on_start = on_start,
						  .on_message = on_message,
						  .inbox_bytes = INBOX_BYTES_MIN };
	char name[32];

	if (!stage->workload.endpoints)
		return;
	for (uint32_t i = 0; i < stage->workload.endpoints; i++) {
		snprintf(name, sizeof(name), "idle-%u", i);
		node_spawn(name, options);
	}
	while (atomic_load(&started) < stage->workload.endpoints)
		usleep(1000);
	stage->proofs[0] = atomic_load(&started);
}

static struct rpost_future *dial_as_peer(const struct stage *stage)
{
	struct rpost_node_options options = node_options(stage, CLIENT, CLIENT);
	struct rpost_error error;
	struct rpost_node *node;
	struct rpost_future *lookup;

	options.cpus = NULL;
	options.idle = RPOST_IDLE_ADAPTIVE;
	options.driver = "socket";
	options.asks_max = options.tasks_max = options.peers_max = 16;
	options.on_log = NULL;
	if (rpost_node_open(&options, &node, &error) < 0 ||
	    rpost_lookup_future(node, stage->address, NULL, 0, RPOST_FOREVER, &lookup, &error) < 0)
		side_fail("an idle peer: %s", error.text);
	return lookup;
}

static void connect_peers(const struct stage *stage)
{
	struct rpost_future *lookups[DIALS_AT_ONCE];

	for (uint32_t left = stage->workload.peers; left > 0;) {
		uint32_t count = left < DIALS_AT_ONCE ? left : DIALS_AT_ONCE;

		for (uint32_t i = 0; i < count; i++)
			lookups[i] = dial_as_peer(stage);
		for (uint32_t i = 0; i < count; i++)
			if (rpost_future_wait(lookups[i]) < 0)
				side_fail("an idle peer: %s", rpost_future_poll(lookups[i])->text);
		left -= count;
	}
}

void crowd_prepare_peers(struct stage *stage)
{
	struct rlimit files;
	char byte;

	if (!stage->workload.peers)
		return;
	peers = child_fork();
	if (peers.pid != 0)
		return;
	/* Each node has a few descriptors. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	if (read(STDIN_FILENO, &byte, 1) == 1)
		connect_peers(stage);
	_exit(write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &byte, 1) != 0);
}

void crowd_connect_peers(struct stage *stage)
{
	if (!peers.pid)
		return;
	child_ask(&peers, "\n", NULL, 0);
	stage->proofs[1] = node_counters().peers_connected;
}

void crowd_check_peers(void)
{
	if (peers.pid && node_counters().peers_lost > 0)
		side_fail("idle peers were lost during the run");
}

void crowd_end_peers(void)
{
	if (peers.pid && !child_end(&peers))
		side_fail("the process of the idle peers failed");
}

static void open_empty(struct stage *stage)
{
	struct rpost_node_options options = node_options(stage, SERVER, SERVER);

	options.idle = RPOST_IDLE_ADAPTIVE;
	node_open(&options);
	node_note_path(stage, node_spawn("first", (struct rpost_endpoint_options){
							  .on_message = on_message }));
}

static void weigh(struct stage *stage)
{
	uint64_t before = resident_bytes(getpid());

	crowd_spawn(stage);
	stage->resident_bytes = resident_bytes(getpid()) - before;
}

const struct side spawn_side = { .open = open_empty, .round = weigh, .close = node_close };
