/* Whole nodes with several cores each, both in this process. Every core's messages arrive in order,
 * whichever queues their datagrams land on. */
#include <criterion/criterion.h>
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "journal.h"
#include "module.h"
#include "namespace.h"

#define CORES 4
#define MESSAGES 3000
#define SIZE_MAX_SENT 3000

/* Numbered messages from an endpoint of the client to one of the server. */
struct stream {
	char address[RPOST_NODE_ADDRESS_SIZE + 16];
	uint32_t sent;
	_Atomic uint32_t received;
	atomic_int failure;
};

static struct rpost_node *server;
static struct rpost_node *client;
static struct stream streams[CORES];
static uint32_t stream_count;
static struct rpost_error error;

static uint32_t fill(uint8_t bytes[SIZE_MAX_SENT], uint32_t number)
{
	uint32_t size = number * 37 % SIZE_MAX_SENT;

	for (uint32_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)(number + i * 7);
	return size;
}

static int take(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct stream *stream = rpost_state(self);
	uint8_t due[SIZE_MAX_SENT];

	if (message->type != stream->received || message->size != fill(due, message->type) ||
	    memcmp(message->data, due, message->size) != 0)
		stream->failure = -EBADMSG;
	stream->received++;
	return 0;
}

static void send_more(struct rpost_endpoint *self, struct rpost_ref to)
{
	struct stream *stream = rpost_state(self);
	uint8_t bytes[SIZE_MAX_SENT];
	int status = 0;

	while (status == 0 && stream->sent < MESSAGES) {
		status = rpost_tell(to, stream->sent, bytes, fill(bytes, stream->sent));
		stream->sent += status == 0;
	}
	if (status < 0 && status != -EAGAIN)
		stream->failure = status;
}

static void on_found(struct rpost_endpoint *self, const struct rpost_result *result, void *stream)
{
	if (result->status < 0)
		((struct stream *)stream)->failure = result->status;
	else
		send_more(self, result->ref);
}

static int look_up(struct rpost_endpoint *self)
{
	struct stream *stream = rpost_state(self);

	return rpost_lookup(stream->address, NULL, 0, RPOST_SECONDS(30), on_found, stream, NULL);
}

static struct rpost_node *open_node(const char *device, const char *listen, uint32_t cores)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_node *node;

	options.driver = device ? "dpdk" : "socket";
	options.dpdk_device = device;
	options.listen = listen;
	options.shm = "off";
	options.shared_cores = cores;
	options.idle = RPOST_IDLE_ADAPTIVE;
	options.liveness_ns = RPOST_SECONDS(60);
	options.on_log = journal_write;
	cr_assert_eq(rpost_node_open(&options, &node, &error), 0, "%s", error.text);
	return node;
}

static struct device_text memif_with(bool is_server, uint32_t queues)
{
	struct device_text out = memif_text(is_server, getpid());

	sprintf(out.text + strlen(out.text), ",queues=%u", queues);
	return out;
}

static void open_over_memif(uint32_t queues, uint32_t cores)
{
	server = open_node(memif_with(true, queues).text, RIGHT_IP ":7000", cores);
	client = open_node(memif_with(false, queues).text, LEFT_IP ":0", cores);
}

static void spawn(struct rpost_node *node, uint32_t core, struct rpost_endpoint_options options)
{
	char name[16];

	sprintf(name, "%u", stream_count);
	options.struct_size = sizeof(options);
	options.state = &streams[stream_count];
	options.core = core;
	options.placement = core ? RPOST_SHARED : RPOST_DEDICATED;
	cr_assert_eq(rpost_spawn(node, name, &options, NULL, &error), 0, "%s", error.text);
}

/* Shared cores count from 1, and 0 is a dedicated one. */
static void start_stream(uint32_t from_core, uint32_t to_core)
{
	sprintf(streams[stream_count].address, "%s/%u", rpost_node_identity(server)->address,
		stream_count);
	spawn(server, to_core, (struct rpost_endpoint_options){ .on_message = take });
	spawn(client, from_core,
	      (struct rpost_endpoint_options){ .on_start = look_up, .on_writable = send_more });
	stream_count++;
}

static void finish_streams(void)
{
	for (uint32_t i = 0, naps = 0; i < stream_count; i++) {
		while (streams[i].received < MESSAGES && !streams[i].failure)
			nap(&naps, "the messages");
		cr_assert_eq(streams[i].failure, 0, "stream %u: %d", i, streams[i].failure);
	}
}

static struct rpost_counters counters_of(const struct rpost_node *node)
{
	struct rpost_counters counters = RPOST_COUNTERS_INIT;

	rpost_node_counters(node, &counters);
	return counters;
}

/* Of the datagrams that the server received. A few are lookups, which go by way of core 0. */
static void expect_forwarded(uint64_t least_percent, uint64_t most_percent)
{
	struct rpost_counters counters = counters_of(server);
	uint64_t percent = 100 * counters.packets_forwarded / counters.packets_received;

	cr_assert_geq(counters.packets_received, MESSAGES, "the messages took another path");
	cr_assert(percent >= least_percent && percent <= most_percent,
		  "%" PRIu64 " of %" PRIu64 " were forwarded", counters.packets_forwarded,
		  counters.packets_received);
}

static void stream_from_each_core(uint32_t shift, uint32_t server_cores)
{
	for (uint32_t i = 0; i < CORES; i++)
		start_stream(i + 1, (i + shift) % server_cores + 1);
	finish_streams();
}

static void stop(void)
{
	rpost_node_close(client);
	rpost_node_close(server);
}

TestSuite(cores, .fini = stop);

/* On memif a frame arrives on the queue of the number that it left by. */
Test(cores, datagrams_on_the_right_queue_are_not_forwarded)
{
	open_over_memif(CORES, CORES);
	stream_from_each_core(0, CORES);
	expect_forwarded(0, 2);
}

Test(cores, with_every_datagram_on_the_wrong_queue_all_arrives_in_order)
{
	open_over_memif(CORES, CORES);
	stream_from_each_core(1, CORES);
	expect_forwarded(95, 100);
}

Test(cores, four_cores_share_a_device_with_one_queue)
{
	open_over_memif(1, CORES);
	journal_expect("1 queue,", 2);
	stream_from_each_core(0, CORES);
	expect_forwarded(40, 95);
}

Test(cores, queues_that_no_core_has_lose_nothing)
{
	server = open_node(memif_with(true, CORES).text, RIGHT_IP ":7000", 1);
	client = open_node(memif_with(false, CORES).text, LEFT_IP ":0", CORES);
	stream_from_each_core(0, 1);
	expect_forwarded(0, 0);
}

Test(cores, a_dedicated_endpoint_gets_the_queue_that_a_blocking_one_does_not_take)
{
	struct rpost_endpoint_options blocking = RPOST_ENDPOINT_OPTIONS_INIT;
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) != 0 || CPU_COUNT(&cpus) < 2)
		cr_skip_test("a dedicated endpoint needs a second CPU");
	open_over_memif(2, 1);
	blocking.placement = RPOST_BLOCKING;
	cr_assert_eq(rpost_spawn(server, "blocking", &blocking, NULL, &error), 0, "%s", error.text);
	start_stream(0, 0);
	finish_streams();
	expect_forwarded(0, 2);
}

Test(cores, memif_ends_with_different_counts_of_queues_are_refused)
{
	struct device *device;

	server = open_node(memif_with(true, 2).text, RIGHT_IP ":7000", 1);
	for (uint32_t queues = 1; queues <= 3; queues += 2) {
		cr_assert_eq(
			module_open(memif_with(false, queues).text, LEFT_IP, 0, &device, &error),
			-ECONNREFUSED);
		cr_assert_not_null(strstr(error.text, queues == 1 ? "queues=2" : "ring index"),
				   "%s", error.text);
	}
	client = open_node(memif_with(false, 2).text, LEFT_IP ":0", 2);
	start_stream(2, 1);
	finish_streams();
}

Test(cores, vhost_and_virtio_carry_a_queue_for_each_core)
{
	char folder[] = "/tmp/ringpost-test-XXXXXX";
	char text[200];

	cr_assert_not_null(mkdtemp(folder));
	sprintf(text, "net_vhost0,iface=%s/socket,queues=4", folder);
	server = open_node(text, RIGHT_IP ":7000", CORES);
	sprintf(text, "net_virtio_user0,path=%s/socket,queues=4", folder);
	client = open_node(text, LEFT_IP ":0", CORES);
	journal_expect("4 queues,", 2);
	stream_from_each_core(0, CORES);
	expect_forwarded(0, 2);
	stop();
	client = server = NULL;
	cr_assert_eq(rmdir(folder), 0);
}

/* The client is on the kernel's stack, which checks every sum and picks the queues. */
static void open_for_kernel(const char *device)
{
	close(enter_new_namespace());
	if (!strstr(device, "tap"))
		run("ip link add bypass up type veth peer name kernel; ethtool -K kernel tx off "
		    ">/dev/null");
	server = open_node(device, RIGHT_IP ":7000", CORES);
	run("ip address add " LEFT_IP "/24 dev kernel; ip link set kernel up");
	client = open_node(NULL, LEFT_IP ":0", CORES);
}

Test(cores, tap_has_a_queue_for_each_core_and_its_offloads_are_used)
{
	open_for_kernel("net_tap0,iface=kernel");
	/* 7 are wanted, which is more than some versions can start with. */
	cr_assert_eq(journal_count("(net_tap): 4 queues") + journal_count("(net_tap): 7 queues"),
		     1);
	journal_expect("checksums offloaded both ways", 1);
	stream_from_each_core(0, CORES);
	expect_forwarded(0, 100);
}

Test(cores, af_packet_spreads_over_more_queues_than_there_are_cores)
{
	open_for_kernel("net_af_packet0,iface=bypass,qpairs=8");
	journal_expect("8 queues", 1);
	stream_from_each_core(0, CORES);
	expect_forwarded(40, 100);
}

static void outlast_a_dead_link(const char *device, const char *down, const char *up)
{
	open_for_kernel(device);
	start_stream(1, 1);
	finish_streams();
	/* Only a link that was seen up is reported down at once. */
	run(down);
	start_stream(2, 2);
	journal_expect("the link is down", 1);
	cr_assert_eq(streams[1].received, 0, "the link was not down");
	run(up);
	journal_expect("the link is up", 1);
	finish_streams();
}

Test(cores, traffic_resumes_when_the_far_end_of_the_link_is_back)
{
	outlast_a_dead_link("net_af_packet0,iface=bypass", "ip link set kernel down",
			    "ip link set kernel up");
}

Test(cores, traffic_resumes_when_the_devices_own_interface_is_back)
{
	outlast_a_dead_link("net_af_packet0,iface=bypass", "ip link set bypass down",
			    "ip link set bypass up");
}

Test(cores, traffic_resumes_when_a_tap_is_back)
{
	outlast_a_dead_link("net_tap0,iface=kernel", "ip link set kernel down",
			    "ip link set kernel up");
}
