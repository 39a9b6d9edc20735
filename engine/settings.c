#include "settings.h"

#include <arpa/inet.h>
#include <strings.h>

#include "config/options.h"
#include "error.h"
#include "node.h"
#include "secure/cipher.h"
#include "sized.h"
#include "text.h"

static int plan_cpus(const struct rpost_node_options *options, struct cpu_plan *plan,
		     struct rpost_error *error)
{
	int count = options->cpus ? rpost_parse_cpus(options->cpus, plan->cpus,
						     count_of(plan->cpus), error)
				  : 0;

	if (count < 0)
		return count;
	plan->cpu_count = (uint32_t)count;
	plan->shared_count = options->shared_cores == RPOST_NONE ? 0
			     : options->shared_cores		 ? options->shared_cores
								 : MAX(plan->cpu_count, 1);
	if (options->cpus && plan->shared_count > plan->cpu_count)
		return fail(error, -EINVAL,
			    "shared_cores is %u but cpus names only %u; name more CPUs or lower it",
			    plan->shared_count, plan->cpu_count);
	if (!options->cpus && plan->shared_count == 0)
		return fail(
			error, -EINVAL,
			"shared_cores is 0 but no CPU is named for the dedicated core; set cpus");
	return 0;
}

static int plan_listen(const char *text, struct settings *settings, struct rpost_error *error)
{
	struct rpost_error cause;
	int status = parse_host_addresses(text, strlen(text), true, &settings->listen, &cause);

	if (status < 0)
		return fail(error, status, "listen: %.900s", cause.text);
	settings->device.bind = settings->listen.at[0];
	return 0;
}

static int plan_device(struct settings *settings, struct rpost_error *error)
{
	const struct rpost_node_options *options = &settings->options;
	struct device_options *device = &settings->device;

	settings->listen.count = 0;
	*device = (struct device_options){ .bind = address_from_ipv4(0, 0),
					   .listening = options->listen != NULL,
					   .datagram_max = options->mtu - DATAGRAM_OVERHEAD,
					   .dpdk_device = options->dpdk_device,
					   .eal_args = options->eal_args,
					   .prefix_length = options->prefix_length };
	if (options->gateway)
		(void)inet_pton(AF_INET, options->gateway, &device->gateway);
	if (options->advertise && !options->listen)
		return fail(error, -EINVAL,
			    "advertise is set but the node does not listen; set listen too");
	if (options->dpdk_device && !(options->driver && strcasecmp(options->driver, "dpdk") == 0))
		return fail(error, -EINVAL,
			    "dpdk_device is set but the driver is not dpdk; set driver to dpdk, or "
			    "leave the device out");
	return options->listen ? plan_listen(options->listen, settings, error) : 0;
}

static int plan_keys(struct settings *settings, struct rpost_error *error)
{
	const struct rpost_node_options *options = &settings->options;
	bool has_bytes = options->keys || options->key_count;

	settings->keyring.count = 0;
	settings->key_warning.text[0] = '\0';
	if (options->key_file && has_bytes)
		return fail(error, -EINVAL, "key_file and keys are both set; leave one out");
	if (options->key_file)
		return keyring_read(&settings->keyring, options->key_file, &settings->key_warning,
				    error);
	return has_bytes ? keyring_set(&settings->keyring, options->keys, options->key_count, error)
			 : 0;
}

int settings_make(const struct rpost_node_options *given, struct settings *settings,
		  struct rpost_error *error)
{
	struct rpost_node_options *options = &settings->options;
	int status = sized_copy(options, sizeof(*options), given, "RPOST_NODE_OPTIONS_INIT", error);

	if (status == 0)
		status = options_complete(options, error);
	if (status < 0)
		return status;
	if (!options->name)
		options->name = "ringpost";
	settings->has_shm = !options->shm || strcasecmp(options->shm, "off") != 0;
	status = plan_cpus(options, &settings->plan, error);
	if (status >= 0)
		status = plan_device(settings, error);
	return status < 0 ? status : plan_keys(settings, error);
}

int rpost_node_options_check(const struct rpost_node_options *options, struct rpost_error *error)
{
	struct settings settings;
	int status = settings_make(options, &settings, error);

	wipe(&settings.keyring);
	return status < 0 ? status : device_check(&settings, error);
}
