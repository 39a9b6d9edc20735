/* Nodes for `ringpost top` and `ringpost stats` to look at: scene SCENE NAME [COUNT].
 *
 * It writes "ready" to stderr once the scene is set. SIGUSR1 ends a jam, and SIGTERM the program.
 */
#include <netinet/in.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "node.h"

#define JAM_MESSAGES 100
#define STRAYS 7

static struct rpost_error error;
static struct rpost_node *nodes[2];
static sem_t has_jammed;
static sem_t may_go_on;
static const char *name;
static unsigned long many;

static void must(int status)
{
	if (status >= 0)
		return;
	(void)fprintf(stderr, "scene: %s: %s\n", strerrordesc_np(-status), error.text);
	_exit(1);
}

static struct rpost_node_options options_named(const char *node_name)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;

	options.name = node_name;
	options.listen = "127.0.0.1:0";
	options.shm = "off";
	options.liveness_ns = options.timeout_ns = RPOST_SECONDS(600);
	return options;
}

static struct rpost_node *open_node(const char *node_name)
{
	struct rpost_node_options options = options_named(node_name);
	struct rpost_node **node = &nodes[nodes[0] != NULL];

	must(rpost_node_open(&options, node, &error));
	return *node;
}

static struct rpost_ref spawn(struct rpost_node *node, const char *endpoint,
			      rpost_handler_fn *handler, uint32_t inbox_bytes)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref ref;

	options.on_message = handler;
	options.inbox_bytes = inbox_bytes;
	must(rpost_spawn(node, endpoint, &options, &ref, &error));
	return ref;
}

static int echo(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	return message->is_ask ? rpost_reply(message, message->data, message->size) : 0;
}

static int jam_once(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	if (message->type == 0)
		return 0;
	sem_post(&has_jammed);
	while (sem_wait(&may_go_on) < 0)
		continue;
	return 0;
}

static void ask(struct rpost_ref to, int times)
{
	for (struct rpost_future *future; times-- > 0; rpost_future_release(future))
		must(rpost_ask_wait(to, 0, "ping", 4, 0, &future));
}

static struct rpost_ref connect_to_echo(struct rpost_node *from, const struct rpost_node *to)
{
	char address[RPOST_NODE_ADDRESS_SIZE + 8];
	struct rpost_ref ref;

	(void)snprintf(address, sizeof(address), "%s/echo", rpost_node_identity(to)->address);
	must(rpost_connect(from, address, 0, &ref, &error));
	return ref;
}

static void send_strays(const struct rpost_node *node)
{
	struct sockaddr_in to = { .sin_family = AF_INET,
				  .sin_port = htons(node->dispatcher.device->bound.port),
				  .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct rpost_counters counters = RPOST_COUNTERS_INIT;
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	for (int i = 0; i < STRAYS; i++)
		must((int)sendto(fd, "?", 1, 0, (const struct sockaddr *)&to, sizeof(to)));
	close(fd);
	for (; counters.packets_malformed < STRAYS; usleep(1000))
		rpost_node_counters(node, &counters);
}

/* The culprit is neither first, nor busiest, nor fullest. */
static void set_jam(void)
{
	struct rpost_node *node = open_node(name);
	struct rpost_ref victim = spawn(node, "victim", echo, 256);

	spawn(node, "echo", echo, 0);
	struct rpost_ref culprit = spawn(node, "culprit", jam_once, 0);

	ask(connect_to_echo(open_node("client"), node), 50);
	send_strays(node);
	must(rpost_tell(culprit, 1, NULL, 0));
	while (sem_wait(&has_jammed) < 0)
		continue;
	for (int i = 0; i < JAM_MESSAGES; i++)
		must(rpost_tell(culprit, 0, "12345678", 8));
	while (rpost_tell(victim, 0, NULL, 0) == 0)
		continue;
}

static int tell_self(struct rpost_endpoint *self, void *context)
{
	(void)context;
	(void)rpost_tell(rpost_self(self), 0, NULL, 0);
	return 0;
}

static void set_ticking(void)
{
	struct rpost_task task = RPOST_TASK_INIT;

	task.run = tell_self;
	task.period_ns = RPOST_MILLISECONDS(10);
	spawn(open_node(name), "idle", echo, 0);
	must(rpost_schedule(spawn(nodes[0], "ticker", echo, 0), &task, NULL));
}

static int hog(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)message;
	usleep(3000);
	return tell_self(self, NULL);
}

static int chatter(struct rpost_endpoint *self, const struct rpost_message *message)
{
	for (uint32_t i = 0; message->type == 0 && i < 10; i++)
		must(rpost_tell(rpost_self(self), i < 9, NULL, 0));
	return 0;
}

/* Never slow enough to be logged, and it shares each turn with a busier endpoint. */
static void set_hog(void)
{
	must(rpost_tell(spawn(open_node(name), "chatter", chatter, 0), 0, NULL, 0));
	must(rpost_tell(spawn(nodes[0], "hog", hog, 0), 0, NULL, 0));
}

/* No call or handshake takes a name that is not UTF-8 or that has controls, but another program
 * could write one to its own board. */
static void set_names(void)
{
	/* NOLINTBEGIN(misc-misleading-bidirectional): one is meant to mislead. */
	static const char *const names[] = { "say \"hi\"",
					     "back\\slash\\n",
					     "%s%n",
					     "e\xcc\x81t\xc3\xa9",
					     "\xe2\x80\xaegnp.exe",
					     "a},x=\"1",
					     "日本語の名前はとても長いのでここで切れますよ" };
	/* NOLINTEND(misc-misleading-bidirectional) */
	static const char rogue[] = "bad\xff\xc3\033[2J\n\xc2\x9b!";
	struct rpost_node *node = open_node(name);
	struct rpost_node *peer = open_node("rogue");

	for (size_t i = 0; i < count_of(names); i++)
		spawn(node, names[i], echo, 0);
	spawn(peer, "echo", echo, 0);
	ask(connect_to_echo(node, peer), 1);
	memcpy(peer->dispatcher.board.card->identity.name, rogue, sizeof(rogue));
	struct link_card *link =
		(struct link_card *)(void *)node->dispatcher.shards[0]->racks.links.unused - 1;

	memcpy(link->peer_name, rogue, sizeof(rogue));
}

static int stop_slowly(struct rpost_endpoint *self)
{
	must(rpost_defer_stop(self));
	sem_post(&has_jammed);
	return 0;
}

/* Two nodes of one name, and in the first two endpoints of one name. */
static void set_twins(void)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref ref;

	options.on_stop = stop_slowly;
	must(rpost_spawn(open_node(name), "twin", &options, &ref, &error));
	must(rpost_stop(ref));
	while (sem_wait(&has_jammed) < 0)
		continue;
	spawn(nodes[0], "twin", echo, 0);
	spawn(open_node(name), "twin", echo, 0);
}

static void set_lent(void)
{
	struct rpost_node_options options = options_named(name);
	struct rpost_core *core;

	must(rpost_node_open_lent(&options, &nodes[0], &core, &error));
	struct rpost_ref ref = spawn(nodes[0], "waiter", echo, 0);

	ask(ref, 3);
	must(rpost_tell(ref, 0, "12345678", 8));
}

static void set_many(void)
{
	struct rpost_node *node = open_node(name);
	struct rpost_ref last = { 0 };
	char endpoint[32];

	for (unsigned long i = 1; i <= many; i++) {
		(void)snprintf(endpoint, sizeof(endpoint), "worker-%lu", i);
		last = spawn(node, endpoint, i == many ? jam_once : echo, 256);
	}
	must(rpost_tell(last, 1, NULL, 0));
	while (sem_wait(&has_jammed) < 0)
		continue;
}

int main(int argc, char *argv[])
{
	static const struct {
		const char *name;
		void (*set)(void);
	} scenes[] = { { "jam", set_jam },	    { "ticking", set_ticking },
		       { "names", set_names },	    { "twins", set_twins },
		       { "lent", set_lent },	    { "many", set_many },
		       { "headless", set_ticking }, { "hog", set_hog } };
	sigset_t signals;

	if (argc < 3)
		return 2;
	name = argv[2];
	many = argc > 3 ? strtoul(argv[3], NULL, 10) : 1;
	sem_init(&has_jammed, 0, 0);
	sem_init(&may_go_on, 0, 0);
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	for (size_t i = 0; i < count_of(scenes); i++)
		if (strcmp(argv[1], scenes[i].name) == 0)
			scenes[i].set();
	if (!nodes[0])
		return 2;
	(void)fprintf(stderr, "ready %s\n", rpost_node_identity(nodes[0])->address);
	if (strcmp(argv[1], "headless") == 0)
		pthread_exit(NULL);
	for (int number; (number = sigwaitinfo(&signals, NULL)) != SIGTERM;)
		if (number == SIGUSR1)
			sem_post(&may_go_on);
	_exit(0);
}
