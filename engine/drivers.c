/* Choosing a node's driver and opening its device. */
#include <dlfcn.h>
#include <errno.h>
#include <strings.h>

#include "appetite.h"
#include "dpdk/addressing.h"
#include "error.h"
#include "frames.h"
#include "module.h"
#include "node.h"
#include "uring/uring.h"

#define DPDK_MODULE "ringpost-dpdk.so"

static int load_dpdk(const struct driver **driver, struct rpost_error *error)
{
	*driver = module_load(DPDK_MODULE, DPDK_DRIVER_SYMBOL);
	if (*driver)
		return 0;
	return fail(error, -ENODEV,
		    "the dpdk driver cannot be loaded (%s); install the package ringpost-dpdk, "
		    "or build ringpost with libdpdk-dev, or choose the driver auto",
		    dlerror()); /* NOLINT(concurrency-mt-unsafe): glibc's is per thread */
}

static struct device_options complete(const struct settings *settings)
{
	const struct cpu_plan *plan = &settings->plan;
	struct device_options options = settings->device;

	options.vlan = settings->options.vlan == RPOST_NONE ? 0 : settings->options.vlan;
	options.queues_shared = plan->shared_count;
	options.queues_wanted =
		plan->cpu_count ? plan->cpu_count : plan->shared_count + SPARE_QUEUES;
	options.context = settings->options.context;
	options.on_log = settings->options.on_log;
	options.on_frame = settings->options.on_frame ? frames_deliver : NULL;
	return options;
}

/* Listens on the first of a name's addresses that this machine has. */
static int open_kernel(const struct driver *driver, const struct settings *settings,
		       struct device **device, struct rpost_error *error)
{
	struct device_options options = complete(settings);
	int status = driver->open(&options, device, error);

	for (uint32_t i = 1;
	     i < settings->listen.count && (status == -EADDRNOTAVAIL || status == -EAFNOSUPPORT);
	     i++) {
		options.bind = settings->listen.at[i];
		status = driver->open(&options, device, error);
	}
	return status;
}

static int open_dpdk(const struct settings *settings, struct device **device,
		     struct rpost_error *error)
{
	struct device_options options = complete(settings);
	const struct driver *driver;
	int status = load_dpdk(&driver, error);

	return status < 0 ? status : driver->open(&options, device, error);
}

/* auto takes socket: under load uring's round trip is the longer, whatever the idle policy
 * (doc/drivers.md). So io_uring is tried only to tell the log whether there was a choice. */
static void log_choice(const struct rpost_node_options *options)
{
	struct rpost_error cause;
	struct rpost_error line;

	if (uring_check(&cause) == 0) {
		options->on_log(options->context, RPOST_LOG_INFO,
				"using the socket driver, which is faster than uring");
		return;
	}
	error_write(&line, "using the socket driver; %.900s", cause.text);
	options->on_log(options->context, RPOST_LOG_WARNING, line.text);
}

static const char *driver_name(const struct settings *settings)
{
	return settings->options.driver ? settings->options.driver : "auto";
}

/* Refuses options that are for another driver than the chosen one. */
static int check_choice(const struct settings *settings, struct rpost_error *error)
{
	const char *name = driver_name(settings);

	if (strcasecmp(name, "dpdk") == 0) {
		if (address_is_ipv4(&settings->device.bind))
			return 0;
		return fail(error, -EAFNOSUPPORT,
			    "cannot listen on %s: the dpdk driver speaks only IPv4; give listen an "
			    "IPv4 address, or choose the driver auto",
			    address_print(&settings->device.bind).text);
	}
	if (settings->options.on_frame)
		return frames_refuse(name, "on_frame", error);
	if (settings->options.vlan && settings->options.vlan != RPOST_NONE)
		return fail(error, -EINVAL,
			    "vlan is set but the driver is not dpdk; set driver to dpdk, or leave "
			    "vlan out and listen on the address of a VLAN interface");
	return 0;
}

int device_check(const struct settings *settings, struct rpost_error *error)
{
	int status = check_choice(settings, error);

	if (status < 0 || strcasecmp(driver_name(settings), "dpdk") != 0)
		return status;
	if (!settings->device.dpdk_device)
		return fail(error, -EINVAL, "the dpdk driver needs a device; set dpdk_device");
	return addressing_check(&settings->device, error);
}

int device_open(const struct settings *settings, struct device **device, struct rpost_error *error)
{
	const char *name = driver_name(settings);
	int status = check_choice(settings, error);

	if (status < 0)
		return status;
	if (strcasecmp(name, "dpdk") == 0)
		return open_dpdk(settings, device, error);
	status = open_kernel(strcasecmp(name, "uring") == 0 ? &uring_driver : &socket_driver,
			     settings, device, error);
	if (status == 0 && strcasecmp(name, "auto") == 0 && settings->options.on_log)
		log_choice(&settings->options);
	return status;
}
