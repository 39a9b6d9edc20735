/* Finding, probing and removing a device. None of that is thread-safe, so it runs under one
 * lock. */
#include "port.h"

#include <errno.h>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_pci.h>

#include "eal.h"
#include "error.h"
#include "layout.h"
#include "log.h"
#include "memif.h"
#include "memif_options.h"
#include "pool.h"
#include "survey.h"
#include "xdp.h"

/* The wait doubles, so they take 1.3 s in all. */
#define XDP_RETRIES 6
#define XDP_RETRY_US 20000U

#define DEVICE_FORMS                                                       \
	"a PCI address such as 0000:3b:00.0, or a virtual device such as " \
	"net_memif0,role=server,socket=/NAME or net_af_packet0,iface=INTERFACE"

struct device_name {
	char text[RTE_DEV_NAME_MAX_LEN + DEVICE_TEXT_MAX]; /* with its options */
	char name[RTE_DEV_NAME_MAX_LEN];
	bool is_pci;
};

_Static_assert(PORT_NAME_SIZE == RTE_DEV_NAME_MAX_LEN, "names are copied whole");
_Static_assert(MEMIF_QUEUES_MAX <= LANES_MAX, "each has a gate");

static pthread_mutex_t control_lock = PTHREAD_MUTEX_INITIALIZER;
static bool claimed[RTE_MAX_ETHPORTS];

static bool is_kind(const struct device_name *device, const char *prefix)
{
	return strncmp(device->name, prefix, strlen(prefix)) == 0;
}

static int read_name(const char *text, struct device_name *device, struct rpost_error *error)
{
	struct rte_pci_addr address;

	text = text ? text + strspn(text, " \t") : "";
	size_t length = strcspn(text, ",");

	if (length == 0)
		return fail(error, -EINVAL,
			    "the dpdk driver needs a device; set dpdk_device to " DEVICE_FORMS
			    ". Found: %s",
			    survey_devices().text);
	if (length >= sizeof(device->name) || strlen(text) > DEVICE_TEXT_MAX)
		return fail(error, -EINVAL,
			    "the DPDK device \"%.80s\" is too long; use at most %zu bytes for its "
			    "name and %d in all",
			    text, sizeof(device->name) - 1, DEVICE_TEXT_MAX);
	*device = (struct device_name){ 0 };
	memcpy(device->name, text, length);
	device->is_pci = rte_pci_addr_parse(device->name, &address) == 0;
	/* Hotplug finds a PCI device only by its address in full. */
	if (device->is_pci)
		rte_pci_device_name(&address, device->name, sizeof(device->name));
	(void)snprintf(device->text, sizeof(device->text), "%s%s", device->name, text + length);
	if (!device->is_pci || survey_has_pci_device(device->name))
		return 0;
	return fail(error, -ENODEV, "there is no PCI device %s; name one that exists. Found: %s",
		    device->name, survey_devices().text);
}

/* Finds the first port of a device. A port's own name may differ from its device's. */
static struct rte_device *find_port(const struct device_name *device, uint16_t *id)
{
	for (*id = 0; *id < RTE_MAX_ETHPORTS; ++*id) {
		struct rte_eth_dev_info info;

		if (rte_eth_dev_is_valid_port(*id) && rte_eth_dev_info_get(*id, &info) == 0 &&
		    info.device && strcmp(rte_dev_name(info.device), device->name) == 0)
			return info.device;
	}
	return NULL;
}

static int fail_to_probe(const struct device_name *device, struct rpost_error *error)
{
	const char *remedy = "check its options and your privileges, and that it is " DEVICE_FORMS;

	if (device->is_pci)
		remedy =
			rte_eal_has_pci()
				? "bind it to vfio-pci with dpdk-devbind.py, install its poll-mode "
				  "driver, and reserve hugepages"
				: "EAL runs without PCI in this process, so open this device "
				  "first, or allow it with -a in the first eal_args";
	return fail(error, -ENODEV, "cannot open the DPDK device \"%s\"%s; %s. Found: %s",
		    device->name, log_errors().text, remedy, survey_devices().text);
}

static int probe(struct port *port, const struct device_name *device, struct rpost_error *error)
{
	if (is_kind(device, "net_memif")) {
		int status = memif_open(device->text, port->gates, &port->memif, error);

		if (status < 0)
			return status;
	}
	if (rte_dev_probe(port->memif ? memif_device(port->memif) : device->text) == 0)
		port->probed = find_port(device, &port->id);
	return port->probed ? 0 : fail_to_probe(device, error);
}

static int claim(struct port *port, const struct device_name *device, bool eal_is_new,
		 struct rpost_error *error)
{
	struct rte_device *found = find_port(device, &port->id);
	int status = 0;

	if (!found)
		status = probe(port, device, error);
	else if (claimed[port->id])
		status = fail(error, -EBUSY,
			      "another node of this process has the DPDK device \"%s\"; close it, "
			      "or give this device another name",
			      device->name);
	else if (is_kind(device, "net_memif"))
		status = fail(error, -EBUSY,
			      "the memif device \"%s\" exists already, and would crash when its "
			      "peer left; name it only in dpdk_device, not in EAL's arguments",
			      device->name);
	else if (eal_is_new && device->is_pci)
		port->probed = found;
	if (status == 0)
		claimed[port->id] = port->claimed = true;
	return status;
}

static int start(struct port *port, const struct device_options *options, struct rpost_error *error)
{
	int status = layout_start(port, options, error);

	if (status < 0)
		return status;
	/* A memif burst costs no doorbell or system call, so the peer gets frames early. Bursts of
	 * four full frames still move half as many again as single ones. */
	port->burst_bytes = port->memif ? 5120 : 32768;
	if (port->memif)
		return memif_start(port->memif, port->id, error);
	for (uint32_t i = 0; i < port->lane_count; i++)
		atomic_store(&port->gates[i].session, 1);
	return 0;
}

static int start_eal(const struct device_name *device, const struct device_options *options,
		     struct rpost_error *error)
{
	uint32_t megabytes = pool_megabytes(options->datagram_max + DATAGRAM_OVERHEAD);

	if (device->is_pci && survey_needs_hugepages(device->name) &&
	    !eal_has_hugepages(options->eal_args))
		return fail(
			error, -ENOMEM,
			"the DPDK device %s is bound without an IOMMU, so it needs hugepages, and "
			"this process has none; reserve at least 64 MiB (sysctl "
			"vm.nr_hugepages=64) "
			"and leave --no-huge out, or bind it to vfio-pci with the IOMMU on",
			device->name);
	return eal_start(device->is_pci ? device->text : NULL, options->eal_args,
			 megabytes * options->queues_wanted, error);
}

static void release(struct port *port)
{
	if (port->memif)
		memif_close(port->memif);
	if (port->started)
		(void)rte_eth_dev_stop(port->id);
	/* A port that stays may still point into its pools. */
	if (port->probed) {
		if (port->is_xdp)
			xdp_close(port->id);
		else
			(void)rte_eth_dev_close(port->id);
		(void)rte_dev_remove(port->probed);
		for (uint32_t i = 0; i < LANES_MAX; i++)
			rte_mempool_free(port->lanes[i].pool);
	}
	if (port->claimed)
		claimed[port->id] = false;
}

static int try_open(struct port *port, const struct device_name *device, bool eal_is_new,
		    const struct device_options *options, struct rpost_error *error)
{
	int status = claim(port, device, eal_is_new, error);

	if (status == 0)
		status = start(port, options, error);
	if (status < 0)
		release(port);
	return status;
}

/* The kernel frees an interface's queue some time after its last socket has closed. */
static int open_xdp(struct port *port, const struct device_name *device, bool eal_is_new,
		    const struct device_options *options, struct rpost_error *error)
{
	log_catch_begin();
	int status = try_open(port, device, eal_is_new, options, error);

	for (uint32_t i = 0; status == -EIO && port->probed && i < XDP_RETRIES; i++) {
		usleep(XDP_RETRY_US << i);
		port->probed = NULL;
		port->claimed = false;
		memset(port->lanes, 0, sizeof(port->lanes));
		log_forget();
		status = try_open(port, device, false, options, error);
	}
	log_catch_end();
	return status;
}

static int open_locked(struct port *port, const struct device_options *options,
		       struct rpost_error *error)
{
	struct device_name device;
	int status = read_name(options->dpdk_device, &device, error);

	if (status == 0)
		status = start_eal(&device, options, error);
	if (status < 0)
		return status;
	memcpy(port->name, device.name, sizeof(port->name));
	port->is_pci = device.is_pci;
	port->is_xdp = is_kind(&device, "net_af_xdp");
	if (!device.is_pci)
		log_forget();
	return port->is_xdp ? open_xdp(port, &device, status == 1, options, error)
			    : try_open(port, &device, status == 1, options, error);
}

void port_log(const struct port *port, enum rpost_log_level level, const char *format, ...)
{
	char text[RPOST_TEXT_MAX];
	struct rpost_error line;
	va_list arguments;

	if (!port->on_log)
		return;
	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	error_write(&line, "dpdk: %s%s", port->name, text);
	port->on_log(port->context, level, line.text);
}

int port_open(struct port *port, const struct device_options *options, struct rpost_error *error)
{
	port->context = options->context;
	port->on_log = options->on_log;
	port->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&control_lock);
	log_forget();
	int status = open_locked(port, options, error);

	pthread_mutex_unlock(&control_lock);
	return status;
}

void port_close(struct port *port)
{
	pthread_mutex_lock(&control_lock);
	if (port->is_xdp)
		log_catch_begin();
	release(port);
	if (port->is_xdp)
		log_catch_end();
	pthread_mutex_unlock(&control_lock);
}
