/* The DPDK driver's table, and opening and closing its device and its queues. */
#include "device.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "addressing.h"
#include "error.h"
#include "queue.h"
#include "random.h"
#include "steering.h"

/* The dynamic ports of RFC 6335. */
#define PICKED_PORT_FIRST 49152
#define PICKED_PORT_COUNT 16384

__attribute__((visibility("default"))) extern const struct driver rpost_dpdk_driver;

static int read_host(const struct device_options *options, struct host *host,
		     struct rpost_error *error)
{
	int status = addressing_check(options, error);

	if (status < 0)
		return status;
	*host = (struct host){ .ip = address_ipv4(&options->bind),
			       .netmask = addressing_netmask(options),
			       .gateway = options->gateway,
			       .vlan = options->vlan };
	if (host->vlan > VLAN_ID_MAX)
		return fail(error, -EINVAL, "vlan is %u; give a number from 1 to %d, or none",
			    host->vlan, VLAN_ID_MAX);
	return 0;
}

static void describe(const struct dpdk_device *device)
{
	static const char *const checksums[2][2] = { { "in software", "offloaded on receiving" },
						     { "offloaded on sending",
						       "offloaded both ways" } };
	const struct port *port = &device->port;
	const struct features *features = &port->features;
	const char *steering = port->has_rules ? "flow" : features->has_rss ? "rss" : "none";
	char vlan[sizeof(", VLAN 4294967295")] = "";

	if (device->host.vlan)
		(void)snprintf(vlan, sizeof(vlan), ", VLAN %u", device->host.vlan);
	port_log(port, RPOST_LOG_INFO, " (%s): %u queue%s, steering %s, checksums %s, MTU %u, %s%s",
		 port->kind, port->lane_count, port->lane_count == 1 ? "" : "s", steering,
		 checksums[features->sums_sent][features->sums_received], port->mtu,
		 rte_eal_has_hugepages() ? "hugepages" : "small pages", vlan);
}

static int start(struct dpdk_device *device, const struct device_options *options,
		 struct rpost_error *error)
{
	uint16_t udp_port = options->bind.port;
	int status = port_open(&device->port, options, error);

	if (status < 0)
		return status;
	if (!udp_port)
		udp_port = (uint16_t)(PICKED_PORT_FIRST + random_number() % PICKED_PORT_COUNT);
	device->host.mac = device->port.mac;
	device->host.port = htons(udp_port);
	device->host.datagram_max = device->port.datagram_max;
	device->head = (struct device){ .driver = &rpost_dpdk_driver,
					.bound = address_from_ipv4(device->host.ip, udp_port),
					.datagram_max = device->port.datagram_max };
	device->port.has_rules = steering_has_rules(&device->port, &device->host);
	describe(device);
	status = keeper_start(device, error);
	if (status < 0)
		port_close(&device->port);
	return status;
}

static int device_open(const struct device_options *options, struct device **device,
		       struct rpost_error *error)
{
	struct dpdk_device *opened = aligned_alloc(_Alignof(struct dpdk_device), sizeof(*opened));

	if (!opened)
		return fail(error, -ENOMEM, "out of memory for a DPDK device; free some");
	memset(opened, 0, sizeof(*opened));
	opened->postbox.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	opened->on_frame = options->on_frame;
	int status = read_host(options, &opened->host, error);

	if (status == 0)
		status = start(opened, options, error);
	if (status < 0)
		free(opened);
	else
		*device = &opened->head;
	return status;
}

static struct dpdk_device *device_of(struct device *head)
{
	return (struct dpdk_device *)(void *)head;
}

/* Lanes are given out in order, and a core that opens its queue again gets the same one. Returns
 * the count of lanes if none is left. */
static uint16_t lane_for(struct port *port, uint32_t core)
{
	uint16_t lane = 0;

	while (lane < port->lanes_given && port->lanes[lane].core != core)
		lane++;
	if (lane == port->lanes_given && lane < port->lane_count)
		port->lanes[port->lanes_given++].core = core;
	return lane;
}

static void check_numa_node(const struct port *port, uint32_t core)
{
	int wanted = port->is_pci ? rte_eth_dev_socket_id(port->id) : SOCKET_ID_ANY;
	unsigned int cpu;
	unsigned int node;

	if (wanted >= 0 && getcpu(&cpu, &node) == 0 && node != (unsigned int)wanted)
		port_log(port, RPOST_LOG_WARNING,
			 ": it is on NUMA node %d, but core %u runs on CPU %u of node %u, which "
			 "slows "
			 "every frame; choose cpus from the device's node",
			 wanted, core, cpu, node);
}

static int device_open_queue(struct device *head, uint32_t index, struct queue **queue,
			     struct rpost_error *error)
{
	struct dpdk_device *device = device_of(head);
	struct port *port = &device->port;
	uint16_t lane = lane_for(port, index);

	if (lane == port->lane_count)
		return fail(error, -ENOSPC,
			    "all %u queues of \"%s\" are taken; send through one of them",
			    port->lane_count, port->name);
	/* Queue 0 may have it for a burst. */
	while (!lane_acquire(&port->lanes[lane], LANE_TAKEN))
		sched_yield();
	int status = dpdk_queue_open(device, lane, queue, error);

	if (status < 0) {
		lane_release(&port->lanes[lane]);
		return status;
	}
	steering_add(port, &device->host, lane, (uint8_t)index);
	check_numa_node(port, index);
	return 0;
}

static void device_close_queue(struct queue *head)
{
	struct dpdk_device *device = queue_of(head)->device;
	uint16_t lane = queue_of(head)->lane;

	steering_remove(&device->port, lane);
	dpdk_queue_close(queue_of(head));
	lane_release(&device->port.lanes[lane]);
}

static void device_close(struct device *head)
{
	struct dpdk_device *device = device_of(head);
	bool has_groups = device->groups.count > 0;
	struct queue *queue;

	keeper_stop(device);
	/* Closing it sends the groups' farewells. */
	if (has_groups && dpdk_queue_open(device, 0, &queue, NULL) == 0)
		dpdk_queue_close(queue_of(queue));
	port_close(&device->port);
	free(device);
}

static int device_send_frame(struct device *head, struct queue *queue, const void *bytes,
			     size_t size, uint32_t vlan)
{
	struct dpdk_device *device = device_of(head);

	if (vlan > VLAN_ID_MAX)
		return -EINVAL;
	if (size < sizeof(struct ethernet_header) ||
	    size > sizeof(struct ethernet_header) + device->port.mtu)
		return -EMSGSIZE;
	if (!queue)
		return device_post(device, bytes, (uint32_t)size, vlan) ? 0 : -EAGAIN;
	bool is_taken = dpdk_queue_add_frame(queue_of(queue), bytes, (uint32_t)size, vlan);

	(void)dpdk_queue_flush(queue);
	return is_taken ? 0 : -EAGAIN;
}

static int device_set_membership(struct device *head, const char *group, const char *source,
				 bool is_member, struct rpost_error *error)
{
	return keeper_set_membership(device_of(head), group, source, is_member, error);
}

const struct driver rpost_dpdk_driver = {
	.name = "dpdk",
	.needs_polling = true,
	.open = device_open,
	.open_queue = device_open_queue,
	.receive = dpdk_queue_receive,
	.reserve = dpdk_queue_reserve,
	.commit = dpdk_queue_commit,
	.flush = dpdk_queue_flush,
	.close_queue = device_close_queue,
	.close = device_close,
	.send_frame = device_send_frame,
	.set_membership = device_set_membership,
};
