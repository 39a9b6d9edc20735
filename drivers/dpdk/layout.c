/* Choosing the MTU, the lanes and the offloads. Under the lock of port_open().
 *
 * A device may offer what it then refuses, so a start that fails is tried again with less. */
#include "layout.h"

#include <errno.h>

#include <rte_ethdev.h>

#include "error.h"
#include "log.h"
#include "memif.h"
#include "pool.h"
#include "steering.h"
#include "survey.h"

#define RECEIVE_DESCRIPTORS 1024
#define SEND_DESCRIPTORS 1024

struct layout {
	struct port *port;
	struct rte_eth_dev_info info;
	uint16_t shared_count; /* the first lanes, which the shared cores will take */
	uint16_t vlan;
	/* The device's options made its queues, and it feeds them all whether or not they are
	 * used. */
	bool is_fixed;
};

/* The arithmetic is rte_eth_dev_configure()'s. */
static uint32_t largest_mtu(const struct rte_eth_dev_info *info)
{
	if (info->max_mtu != UINT16_MAX && info->max_rx_pktlen > info->max_mtu)
		return info->max_mtu;
	return RTE_MIN(info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN,
		       (uint32_t)info->max_mtu);
}

static void choose_mtu(struct layout *layout, uint32_t datagram_max)
{
	struct port *port = layout->port;
	uint32_t wanted = datagram_max + DATAGRAM_OVERHEAD;
	struct interface interface;

	port->mtu = RTE_MAX(wanted, (uint32_t)RTE_ETHER_MTU);
	port->mtu = RTE_MIN(port->mtu, largest_mtu(&layout->info));
	if (port->interface && survey_interface(port->interface, &interface) == 0)
		port->mtu = RTE_MIN(port->mtu, interface.mtu);
	port->datagram_max = RTE_MIN(datagram_max, port->mtu - DATAGRAM_OVERHEAD);
	if (port->mtu < wanted)
		port_log(port, RPOST_LOG_WARNING, ": mtu is %u, but the device carries at most %u",
			 wanted, port->mtu);
}

static void choose_lanes(struct layout *layout, uint32_t wanted)
{
	struct port *port = layout->port;
	uint32_t most =
		RTE_MIN((uint32_t)layout->info.max_rx_queues, (uint32_t)layout->info.max_tx_queues);

	layout->is_fixed = port->memif || port_is(port, "net_vhost") ||
			   port_is(port, "net_af_packet") || port_is(port, "net_af_xdp") ||
			   port_is(port, "net_ring");
	if (layout->is_fixed)
		wanted = port->memif ? memif_queue_count(port->memif) : most;
	/* On starting it puts two descriptors a queue in one message, and before 24.11 overruns its
	 * stack if they do not fit. */
	if (port_is(port, "net_tap"))
		most = RTE_MIN(most, RTE_MP_MAX_FD_NUM / 2U);
	/* It may claim two, but these NICs have one context for sending checksums. */
	if (port_is(port, "net_e1000_em"))
		most = 1;
	most = RTE_MIN(most, (uint32_t)LANES_MAX);
	port->lane_count = (uint16_t)(wanted > 1 && most > 1 ? RTE_MIN(wanted, most) : 1);
}

static int open_pools(struct layout *layout, struct rpost_error *error)
{
	struct port *port = layout->port;
	uint16_t count = 0;

	while (count < port->lane_count && (port->lanes[count].pool = pool_open(port, count)))
		count++;
	if (count == port->lane_count)
		return 0;
	if (count == 0 || layout->is_fixed)
		return fail(error, -ENOMEM,
			    "cannot get %u MiB from DPDK for the frames of \"%s\": %s%s; raise "
			    "vm.nr_hugepages, or without hugepages -m in eal_args",
			    pool_megabytes(port->mtu) * (layout->is_fixed ? port->lane_count : 1U),
			    port->name, rte_strerror(rte_errno), log_errors().text);
	/* The device needs memory for its rings too. */
	if (count > 1 && port->probed) {
		rte_mempool_free(port->lanes[--count].pool);
		port->lanes[count].pool = NULL;
	}
	port_log(port, RPOST_LOG_WARNING,
		 ": there is memory for %u of %u queues, at %u MiB each; raise vm.nr_hugepages, or "
		 "without hugepages -m in eal_args",
		 count, port->lane_count, pool_megabytes(port->mtu));
	port->lane_count = count;
	log_forget();
	return 0;
}

static void choose_features(struct layout *layout)
{
	const struct rte_eth_dev_info *info = &layout->info;
	struct port *port = layout->port;

	if (layout->shared_count > port->lane_count)
		layout->shared_count = port->lane_count;
	port->features = (struct features){
		.has_rss = steering_suits_rss(info, layout->shared_count, port->lane_count),
		.sums_sent = info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM,
		.sums_received = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_UDP_CKSUM,
		/* Virtual functions and virtio drop the VLANs that were not asked for. */
		.filters_vlan =
			layout->vlan && (info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_VLAN_FILTER),
	};
}

/* The IP checksum is never offloaded: a template makes it one addition. Nor is the VLAN tag, which
 * is a move of 12 bytes. */
static struct rte_eth_conf configuration_of(const struct layout *layout)
{
	const struct features *features = &layout->port->features;
	struct rte_eth_conf configuration = { .rxmode.mtu = layout->port->mtu };

	if (features->has_rss)
		steering_ask_for_rss(&layout->info, &configuration);
	if (features->sums_sent)
		configuration.txmode.offloads |= RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
	if (features->sums_received)
		configuration.rxmode.offloads |= RTE_ETH_RX_OFFLOAD_UDP_CKSUM;
	if (features->filters_vlan)
		configuration.rxmode.offloads |= RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	/* An mbuf holds any frame, but some devices fill less of it. */
	if (layout->port->mtu > RTE_ETHER_MTU)
		configuration.rxmode.offloads |=
			layout->info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER;
	return configuration;
}

static int set_up_lanes(struct port *port)
{
	uint16_t receive_count = RECEIVE_DESCRIPTORS;
	uint16_t send_count = SEND_DESCRIPTORS;
	int status = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &receive_count, &send_count);

	for (uint16_t i = 0; status == 0 && i < port->lane_count; i++) {
		struct rte_mempool *pool = port->lanes[i].pool;
		unsigned int node = (unsigned int)pool->socket_id;

		status = rte_eth_rx_queue_setup(port->id, i, receive_count, node, NULL, pool);
		if (status == 0)
			status = rte_eth_tx_queue_setup(port->id, i, send_count, node, NULL);
	}
	return status;
}

static bool try_start(const struct layout *layout)
{
	struct port *port = layout->port;
	const struct rte_eth_conf configuration = configuration_of(layout);
	struct rte_ether_addr mac;

	if (rte_eth_dev_configure(port->id, port->lane_count, port->lane_count, &configuration) !=
		    0 ||
	    set_up_lanes(port) != 0 || rte_eth_dev_start(port->id) != 0)
		return false;
	port->started = (!port->features.has_rss || layout->shared_count == port->lane_count ||
			 steering_confine_rss(port->id, layout->shared_count)) &&
			(!port->features.filters_vlan ||
			 rte_eth_dev_vlan_filter(port->id, layout->vlan, 1) == 0) &&
			rte_eth_macaddr_get(port->id, &mac) == 0;
	if (port->started)
		memcpy(&port->mac, &mac, sizeof(port->mac));
	else
		(void)rte_eth_dev_stop(port->id);
	return port->started;
}

/* Tries without each feature in turn, and then without all, so that one refusal costs no other. */
static bool start_with_less(const struct layout *layout)
{
	struct port *port = layout->port;
	struct features *features = &port->features;
	bool *const each[] = { &features->has_rss, &features->sums_sent, &features->sums_received,
			       &features->filters_vlan };
	uint32_t wanted = 0;

	for (size_t i = 0; i < RTE_DIM(each); i++) {
		if (!*each[i])
			continue;
		wanted++;
		*each[i] = false;
		if (try_start(layout))
			return true;
		*each[i] = true;
	}
	*features = (struct features){ 0 };
	return wanted > 1 && try_start(layout);
}

static bool start_with_one_lane(struct layout *layout)
{
	if (layout->is_fixed || layout->port->lane_count == 1)
		return false;
	layout->port->lane_count = 1;
	choose_features(layout);
	return try_start(layout) || start_with_less(layout);
}

static int start(struct layout *layout, struct rpost_error *error)
{
	struct port *port = layout->port;

	if (try_start(layout))
		return 0;
	struct log_text refusal = log_errors();

	if (!start_with_less(layout) && !start_with_one_lane(layout))
		return fail(error, -EIO,
			    "cannot start the DPDK device \"%s\" with an MTU of %u%s; check its "
			    "options and your privileges, and that nothing else has started it",
			    port->name, port->mtu, log_errors().text);
	port_log(port, RPOST_LOG_WARNING, ": it refused some of what it offers, and runs without%s",
		 refusal.text);
	return 0;
}

int layout_start(struct port *port, const struct device_options *options, struct rpost_error *error)
{
	struct layout layout = { .port = port,
				 .shared_count = (uint16_t)options->queues_shared,
				 .vlan = (uint16_t)options->vlan };

	if (rte_eth_dev_info_get(port->id, &layout.info) != 0)
		return fail(
			error, -EIO,
			"the DPDK device \"%s\" does not say what it can do%s; check that it is "
			"still there",
			port->name, log_errors().text);
	port->kind = layout.info.driver_name;
	if (port_is(port, "net_af_packet") || port_is(port, "net_af_xdp") ||
	    port_is(port, "net_tap"))
		port->interface = layout.info.if_index;
	choose_mtu(&layout, options->datagram_max);
	choose_lanes(&layout, options->queues_wanted);
	int status = open_pools(&layout, error);

	if (status < 0)
		return status;
	choose_features(&layout);
	return start(&layout, error);
}
