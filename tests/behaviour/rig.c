/* Opens the nodes of each path, records what their hooks hear, and owns the test's memory, which
 * is freed only when no node is left to use it. */
#include "rig.h"

#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#ifndef RIG_USES_KEYS
#define RIG_USES_KEYS 0
#endif

#define SITES_MAX 16
/* Ends a test that hangs inside a call with no timeout of its own. */
#define WATCHDOG_SECONDS 150

struct block {
	struct block *older;
	max_align_t bytes[];
};

struct rig rig;
static struct block *blocks;
static struct site sites[SITES_MAX];
static size_t site_count;

void *rig_allocate(size_t size)
{
	struct block *block = calloc(1, sizeof(*block) + size);

	if (!block)
		abort();
	block->older = blocks;
	blocks = block;
	return block->bytes;
}

char *rig_format(const char *format, ...)
{
	const size_t room = 2 * KIB;
	char *text = rig_allocate(room);
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text, room, format, arguments);
	va_end(arguments);
	return text;
}

struct cpu_pair require_two_cpus(void)
{
	struct cpu_pair pair = cpu_pair();

	if (pair.count < 2)
		cr_skip_test("needs two CPUs");
	return pair;
}

static void on_dead_letter(void *context, const struct rpost_dead_letter *letter)
{
	static atomic_bool heard;
	const struct rpost_message *message = letter->message;

	(void)context;
	if (!atomic_exchange(&heard, true))
		rig.dead_first_recipient = letter->recipient;
	if (!payload_intact(message->data, message->size, message->type))
		rig.dead_damaged++;
	rig.dead_reason = letter->reason;
	rig.dead_letters++;
	if (message->type < TYPES_MAX)
		rig.fates[message->type]++;
}

static void on_peer_lost(void *context, const struct rpost_identity *peer, const char *cause)
{
	struct site *site = context;

	site->lost_peer = *peer;
	(void)snprintf(site->lost_cause, sizeof(site->lost_cause), "%s", cause);
	site->peers_lost++;
}

static void apply(struct rpost_node_options *options, char *settings)
{
	struct rpost_error error;
	char *rest;

	for (char *key = strtok_r(settings, " ", &rest); key; key = strtok_r(NULL, " ", &rest)) {
		char *value = key;

		strsep(&value, "=");
		if (rpost_node_options_set(options, key, value, &error) != 0)
			cr_assert_fail("%s", error.text);
	}
}

struct loan {
	const struct rpost_node_options *options;
	struct rpost_node **node;
	struct rpost_error *error;
	atomic_int status; /* positive until the open has returned */
};

static void *lend(void *argument)
{
	struct loan *loan = argument;
	struct rpost_core *core;

	loan->status = rpost_node_open_lent(loan->options, loan->node, &core, loan->error);
	while (core && rpost_core_poll(core) >= 0)
		poll(&(struct pollfd){ rpost_core_fd(core), POLLIN, 0 }, 1, -1);
	(void)rpost_core_close(core, NULL);
	return NULL;
}

static int open_lent(const struct rpost_node_options *options, struct rpost_node **node,
		     struct rpost_error *error)
{
	struct loan loan = { options, node, error, 1 };
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, lend, &loan));
	CHECK_OK(pthread_detach(thread));
	AWAIT(loan.status <= 0);
	return loan.status;
}

/* In a program that asks for it, a third of the cases on each path run with a cluster key, and
 * always the same ones. */
static bool has_key(void)
{
	uint32_t hash = rig.path;

	for (const char *at = criterion_current_test->name; *at; at++)
		hash = 31 * hash + (uint8_t)*at;
	return RIG_USES_KEYS && hash % 3 == 0;
}

struct site *site_open(const char *settings)
{
	static const struct rpost_key key = { { 1 } };
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_error error;

	CHECK(site_count < SITES_MAX);
	struct site *site = &sites[site_count++];

	options.idle = RPOST_IDLE_ADAPTIVE;
	options.shm = rig.path == SHM ? "auto" : "off";
	options.timeout_ns = options.liveness_ns = options.linger_ns = 2 * PATIENCE;
	options.key_count = has_key();
	options.keys = options.key_count ? &key : NULL;
	options.context = site;
	options.on_dead_letter = on_dead_letter;
	options.on_peer_lost = on_peer_lost;
	apply(&options, rig_format("%s", settings));
	int status =
		(rig.path == LENT ? open_lent : rpost_node_open)(&options, &site->node, &error);

	rpost_node_options_release(&options);
	if ((status == -EPERM || status == -ENOSYS) && strstr(settings, "driver=uring"))
		cr_skip_test("io_uring is not allowed here: %s", error.text);
	if (status != 0)
		cr_assert_fail("cannot open a node with \"%s\": %s", settings, error.text);
	site->identity = *rpost_node_identity(site->node);
	return site;
}

int site_close(struct site *site)
{
	if (site->node && site == rig.away) {
		rpost_node_shutdown(site->node);
		(void)rpost_node_wait(site->node);
		outcomes_collect();
	}
	int status = rpost_node_close(site->node);

	site->node = NULL;
	return status;
}

const char *site_address(const struct site *site, const char *name)
{
	return rig_format("%s/%s", site->identity.address, name);
}

struct rpost_ref site_connect(const struct site *from, const char *address)
{
	struct rpost_error error;
	struct rpost_ref ref;

	if (rpost_connect(from->node, address, PATIENCE, &ref, &error) != 0)
		cr_assert_fail("cannot connect to %s: %s", address, error.text);
	if (rig.remote && strcmp(rpost_ref_path(ref), "local") != 0)
		cr_assert_str_eq(rpost_ref_path(ref),
				 rig.path == SHM ? "shm" : rpost_node_driver(from->node));
	return ref;
}

struct mute mute_open(void)
{
	struct sockaddr_in bound = { .sin_family = AF_INET,
				     .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(bound);
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	CHECK_OK(bind(fd, (struct sockaddr *)&bound, size));
	CHECK_OK(getsockname(fd, (struct sockaddr *)&bound, &size));
	return (struct mute){ fd, rig_format("127.0.0.1:%u", ntohs(bound.sin_port)) };
}

static void open_pair(const char *driver, const char *home, const char *away, const char *settings)
{
	rig.remote = true;
	rig.home = site_open(rig_format("name=home driver=%s %s %s", driver, home, settings));
	rig.away = site_open(rig_format("name=away driver=%s %s %s", driver, away, settings));
	CHECK_HAS(rpost_node_driver(rig.away->node), driver);
}

/* memif needs no privilege, and its abstract socket leaves no file. */
static void open_dpdk_pair(const char *settings)
{
	if (!HAVE_DPDK)
		cr_skip_test("built without DPDK");
	const char *cable = rig_format("socket=/ringpost-behaviour-%d", getpid());

	open_pair("dpdk",
		  rig_format("listen=192.0.2.1:7000 dpdk_device=net_memif0,role=server,%s", cable),
		  rig_format("listen=192.0.2.2:7000 dpdk_device=net_memif1,role=client,%s", cable),
		  settings);
}

void rig_open(enum path path, const char *settings)
{
	const char *listen = "listen=127.0.0.1:0";

	alarm(WATCHDOG_SECONDS);
	rig.path = path;
	if (path == DPDK)
		open_dpdk_pair(settings);
	else if (path == SOCKET || path == LENT || path == THREAD_TO_SOCKET || path == URING ||
		 path == SHM)
		open_pair(path == URING ? "uring" : "socket", listen, listen, settings);
	else if (path == OTHER_CORE)
		rig.home = rig.away = site_open(rig_format("name=home %s cpus=%s %s", listen,
							   require_two_cpus().list, settings));
	else
		rig.home = rig.away = site_open(rig_format("name=home %s %s", listen, settings));
	if (path != PLAIN_THREAD && path != THREAD_TO_SOCKET)
		rig.sender = PROBE(.name = "sender", .site = rig.away,
				   .core = path == OTHER_CORE ? 2 : 1);
}

void rig_close(void)
{
	probes_free_up();
	while (site_count > 0)
		CHECK_OK(site_close(&sites[--site_count]));
	outcomes_check();
	CHECK_EQ(rig.dead_damaged, 0);
	while (blocks) {
		struct block *block = blocks;

		blocks = block->older;
		free(block);
	}
}

uint64_t rig_late_replies(void)
{
	return counters_of(rig.home->node).late_replies +
	       (rig.remote ? counters_of(rig.away->node).late_replies : 0);
}

void rig_expect_fates(uint32_t count)
{
	CHECK(count <= TYPES_MAX);
	for (uint32_t type = 0; type < count; type++)
		AWAIT(rig.fates[type] > 0);
	settle();
	for (uint32_t type = 0; type < TYPES_MAX; type++)
		CHECK_EQ(rig.fates[type], type < count);
}
