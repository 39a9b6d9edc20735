/* Opens and closes the node of a ringpost side. */
#include "node.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "report.h"

/* Longer than the conductor waits, so that time spent stopped cannot end a peering. */
#define LIVENESS RPOST_SECONDS(60)

static struct rpost_node *node;
static atomic_bool is_halted;

static void on_log(void *context, enum rpost_log_level level, const char *line)
{
	/* Nobody else can reach the addresses of a memif link or of a namespace. */
	if (strstr(line, "with no cluster key"))
		return;
	if (!atomic_load(&is_halted) || level == RPOST_LOG_ERROR)
		report_log(context, level, line);
}

void node_halt(void)
{
	atomic_store(&is_halted, true);
}

struct rpost_node_options node_options(const struct stage *stage, enum role first, enum role last)
{
	static const struct rpost_key key = { { 1 } };
	static char cpus[32];
	static char device[128];
	enum path path = stage->workload.path;
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;

	if (first == last)
		snprintf(cpus, sizeof(cpus), "%d", stage->cpus[first]);
	else
		snprintf(cpus, sizeof(cpus), "%d,%d", stage->cpus[first], stage->cpus[last]);
	options.cpus = cpus;
	options.idle = RPOST_IDLE_SPIN;
	options.shm = path == PATH_SHM ? "auto" : "off";
	options.liveness_ns = LIVENESS;
	options.on_log = on_log;
	/* A side is stopped outside its turn, which would be logged as a slow handler. */
	options.slow_handler_ns = RPOST_SECONDS(3600);
	options.key_count = stage->workload.has_key;
	options.keys = stage->workload.has_key ? &key : NULL;
	/* On DPDK, the addresses exist only inside the memif link between the two processes. */
	if (path == PATH_DPDK) {
		snprintf(device, sizeof(device), "net_memif0,role=%s,socket=%s",
			 first == SERVER ? "server" : "client", stage->memif_socket);
		options.driver = "dpdk";
		options.dpdk_device = device;
		options.eal_args = "--no-huge"; /* as the baseline has it */
		options.listen = first == SERVER ? "192.0.2.1:7000" : "192.0.2.2:0";
	} else if (path != PATH_LOCAL && first == SERVER) {
		options.listen = side_listen_address(stage);
	}
	return options;
}

struct rpost_node *node_open(const struct rpost_node_options *options)
{
	struct rpost_error error;

	if (rpost_node_open(options, &node, &error) < 0)
		side_fail("%s", error.text);
	return node;
}

void node_close(void)
{
	int status = rpost_node_close(node);

	if (status < 0)
		side_fail("closing the node failed: %s", strerror(-status));
}

struct rpost_ref node_spawn(const char *name, struct rpost_endpoint_options options)
{
	struct rpost_error error;
	struct rpost_ref ref;

	options.struct_size = sizeof(options);
	if (!options.inbox_bytes)
		options.inbox_bytes = RING_BYTES;
	if (rpost_spawn(node, name, &options, &ref, &error) < 0)
		side_fail("%s", error.text);
	return ref;
}

struct rpost_counters node_counters(void)
{
	struct rpost_counters counters = RPOST_COUNTERS_INIT;

	rpost_node_counters(node, &counters);
	return counters;
}

void node_serve(struct stage *stage, rpost_handler_fn *handler, enum rpost_idle idle)
{
	bool is_local = stage->workload.path == PATH_LOCAL;
	struct rpost_node_options options = node_options(stage, is_local ? CLIENT : SERVER, SERVER);
	struct rpost_endpoint_options endpoint = { .on_message = handler };

	options.idle = idle;
	if (is_local) {
		endpoint.core = 2;
	} else if (!stage->workload.stream_size) {
		/* With a stream there are two endpoints for the one CPU, so both are shared. */
		options.shared_cores = RPOST_NONE;
		endpoint.placement = RPOST_DEDICATED;
	}
	node_open(&options);
	node_spawn("server", endpoint);
	snprintf(stage->address, sizeof(stage->address), "%s%sserver",
		 rpost_node_identity(node)->address, is_local ? "" : "/");
}

void node_note_path(struct stage *stage, struct rpost_ref ref)
{
	enum path wanted = stage->workload.path;
	const char *path = rpost_ref_path(ref);
	const char *expected = wanted == PATH_LOCAL ? "local"
			       : wanted == PATH_SHM ? "shm"
						    : rpost_node_driver(node);

	if (strcmp(path, expected) != 0)
		side_fail("its messages would go by %s and not by %s", path, expected);
	snprintf(stage->path, sizeof(stage->path), "%s", path);
}

uint64_t *message_new(size_t size)
{
	void *words = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (words == MAP_FAILED)
		side_fail("no memory for a message of %zu bytes", size);
	return words;
}
