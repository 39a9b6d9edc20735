#include "settings.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <strings.h>

#include "endpoint/ask.h"
#include "error.h"
#include "sized.h"
#include "text.h"

enum form {
	FORM_TEXT,
	FORM_CHOICE,
	FORM_IDLE,
	FORM_COUNT,
	FORM_SIZE,
	FORM_DURATION
};

struct setting {
	const char *key;
	size_t offset;
	enum form form;
	uint64_t preset;
	uint64_t min;
	uint64_t max;
	const char *range; /* in words; for a choice, the choices, with the default first */
};

#define FIELD(name) #name, offsetof(struct rpost_node_options, name)
#define FIELD_NS(name) #name, offsetof(struct rpost_node_options, name##_ns)
#define DAY (86400 * SECOND)

static const struct setting table[] = {
	{ FIELD(name), .form = FORM_TEXT },
	{ FIELD(listen), .form = FORM_TEXT },
	{ FIELD(advertise), .form = FORM_TEXT },
	{ FIELD(key_file), .form = FORM_TEXT },
	{ FIELD(driver), FORM_CHOICE, .range = "auto, socket, uring, dpdk" },
	{ FIELD(shm), FORM_CHOICE, .range = "auto, off" },
	{ FIELD(memory), FORM_CHOICE, .range = "lazy, locked" },
	{ FIELD(cpus), .form = FORM_TEXT },
	{ FIELD(shared_cores), FORM_COUNT, 0, 0, CORES_MAX - 1, "0 to 255" },
	{ FIELD(idle), FORM_IDLE, .range = "default, spin, adaptive" },
	{ FIELD(mtu), FORM_COUNT, 1428, DATAGRAM_MIN + DATAGRAM_OVERHEAD,
	  DATAGRAM_MAX + DATAGRAM_OVERHEAD, "576 to 9000" },
	{ FIELD(asks_max), FORM_COUNT, 65536, 1, ASKS_MAX, "1 to 1048576" },
	{ FIELD(tasks_max), FORM_COUNT, 1U << 20, 1, 1U << 26, "1 to 67108864" },
	{ FIELD(peers_max), FORM_COUNT, 4096, 1, 65536, "1 to 65536" },
	{ FIELD(shm_peers_max), FORM_COUNT, 64, 1, 1024, "1 to 1024" },
	{ FIELD(message_max), FORM_SIZE, 16 * MIB, 1, GIB, "1 byte to 1GiB" },
	{ FIELD_NS(timeout), FORM_DURATION, 10 * SECOND, 1, NEVER, "at least 1ns" },
	{ FIELD_NS(liveness), FORM_DURATION, 3 * SECOND, 10 * MILLISECOND, DAY, "10ms to 1440min" },
	{ FIELD_NS(linger), FORM_DURATION, 5 * SECOND, 1, NEVER, "at least 1ns" },
	{ FIELD(dpdk_device), .form = FORM_TEXT },
	{ FIELD(eal_args), .form = FORM_TEXT },
	{ FIELD(gateway), .form = FORM_TEXT },
	{ FIELD(prefix_length), FORM_COUNT, 24, 1, 32, "1 to 32" },
	{ FIELD(vlan), FORM_COUNT, 0, 0, 4094, "1 to 4094, or 0 for none" },
	{ FIELD(capture), .form = FORM_TEXT },
	{ FIELD(capture_max), FORM_SIZE, GIB, 64 * KIB, 1024 * GIB, "64KiB to 1024GiB" },
};

static_assert(sizeof(enum rpost_idle) == sizeof(uint32_t), "it is stored as a count is");

static void *field(struct rpost_node_options *options, const struct setting *setting)
{
	return (char *)options + setting->offset;
}

static bool is_narrow(const struct setting *setting)
{
	return setting->form == FORM_COUNT || setting->form == FORM_IDLE;
}

static uint64_t get_number(struct rpost_node_options *options, const struct setting *setting)
{
	void *at = field(options, setting);

	return is_narrow(setting) ? *(uint32_t *)at : *(uint64_t *)at;
}

static void put_number(struct rpost_node_options *options, const struct setting *setting,
		       uint64_t value)
{
	if (is_narrow(setting))
		*(uint32_t *)field(options, setting) = (uint32_t)value;
	else
		*(uint64_t *)field(options, setting) = value;
}

/* The place of `value` among the setting's choices. */
static int find_choice(const struct setting *setting, const char *value, struct rpost_error *error)
{
	int index = 0;

	for (const char *at = setting->range; *at; index++) {
		size_t length = strcspn(at, ",");

		if (strlen(value) == length && strncasecmp(at, value, length) == 0)
			return index;
		at += length + strspn(at + length, ", ");
	}
	return fail(error, -EINVAL, "%s cannot be \"%.80s\"; choose one of %s", setting->key, value,
		    setting->range);
}

static int set_number(struct rpost_node_options *options, const struct setting *setting,
		      const char *text, struct rpost_error *error)
{
	struct rpost_error cause;
	uint64_t value;
	int status = setting->form == FORM_COUNT  ? parse_count(text, &value, &cause)
		     : setting->form == FORM_SIZE ? rpost_parse_size(text, &value, &cause)
						  : rpost_parse_duration(text, &value, &cause);

	if (status < 0)
		return fail(error, status, "%s: %.900s", setting->key, cause.text);
	if (value < setting->min || value > setting->max)
		return fail(error, -EINVAL, "%s cannot be %.80s; choose %s", setting->key, text,
			    setting->range);
	/* In the struct, 0 would mean the default. */
	put_number(options, setting, value ? value : RPOST_NONE);
	return 0;
}

static int refuse_key(const char *key, struct rpost_error *error)
{
	char keys[400] = "";

	for (size_t i = 0, at = 0; i < count_of(table) && at < sizeof(keys); i++)
		at += (size_t)snprintf(keys + at, sizeof(keys) - at, "%s%s", i ? ", " : "",
				       table[i].key);
	return fail(error, -EINVAL, "there is no setting \"%.80s\"; choose one of %s", key, keys);
}

int rpost_node_options_set(struct rpost_node_options *options, const char *key, const char *value,
			   struct rpost_error *error)
{
	const struct setting *setting = table;

	while (setting < table + count_of(table) && strcasecmp(setting->key, key) != 0)
		setting++;
	if (setting == table + count_of(table))
		return refuse_key(key, error);
	if (setting->offset >= options->struct_size)
		return fail(error, -EINVAL,
			    "the options have no room for %s; start from RPOST_NODE_OPTIONS_INIT",
			    setting->key);
	if (setting->form >= FORM_COUNT)
		return set_number(options, setting, value, error);
	int choice = setting->form == FORM_TEXT ? 0 : find_choice(setting, value, error);

	if (choice < 0)
		return choice;
	if (setting->form == FORM_IDLE)
		put_number(options, setting, (uint64_t)choice);
	else
		*(const char **)field(options, setting) = value;
	return 0;
}

static int check(struct rpost_node_options *options, const struct setting *setting,
		 struct rpost_error *error)
{
	if (setting->form <= FORM_CHOICE) {
		const char *value = *(const char **)field(options, setting);

		return value && setting->form == FORM_CHOICE ? find_choice(setting, value, error)
							     : 0;
	}
	uint64_t value = get_number(options, setting);
	uint64_t max = setting->form == FORM_IDLE ? RPOST_IDLE_ADAPTIVE : setting->max;

	if (value == 0)
		put_number(options, setting, setting->preset);
	else if ((value < setting->min || value > max) &&
		 !(setting->form == FORM_COUNT && setting->min == 0 && value == RPOST_NONE))
		return fail(error, -EINVAL, "%s cannot be %" PRIu64 "%s; choose %s", setting->key,
			    value, setting->form == FORM_DURATION ? "ns" : "", setting->range);
	return 0;
}

static int plan_cpus(const struct rpost_node_options *options, struct cpu_plan *plan,
		     struct rpost_error *error)
{
	int count = options->cpus
			    ? parse_cpus(options->cpus, plan->cpus, count_of(plan->cpus), error)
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

/* A name may be one that only others can resolve, so just the form is checked. */
static int check_advertise(const char *text, struct rpost_error *error)
{
	struct rpost_error cause;
	int status = check_host_port(text, &cause);

	return status < 0 ? fail(error, status, "advertise: %.900s", cause.text) : 0;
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
	if (options->gateway && inet_pton(AF_INET, options->gateway, &device->gateway) != 1)
		return fail(
			error, -EINVAL,
			"gateway: \"%.80s\" is not an IPv4 address; write one such as 192.0.2.1",
			options->gateway);
	if (options->advertise && !options->listen)
		return fail(error, -EINVAL,
			    "advertise is set but the node does not listen; set listen too");
	if (options->dpdk_device && !(options->driver && strcasecmp(options->driver, "dpdk") == 0))
		return fail(error, -EINVAL,
			    "dpdk_device is set but the driver is not dpdk; set driver to dpdk, or "
			    "leave the device out");
	int status = options->advertise ? check_advertise(options->advertise, error) : 0;

	if (status == 0 && options->listen)
		status = plan_listen(options->listen, settings, error);
	return status;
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

	for (size_t i = 0; status >= 0 && i < count_of(table); i++)
		status = check(options, &table[i], error);
	if (status < 0)
		return status;
	if (!options->name)
		options->name = "ringpost";
	const char *fault = name_fault(options->name, strlen(options->name), RPOST_NODE_NAME_MAX);

	if (fault)
		return fail(error, -EINVAL,
			    "the node's name %s; use 1 to %d bytes of printable UTF-8", fault,
			    RPOST_NODE_NAME_MAX);
	settings->has_shm = !options->shm || strcasecmp(options->shm, "off") != 0;
	status = plan_cpus(options, &settings->plan, error);
	if (status >= 0)
		status = plan_device(settings, error);
	return status < 0 ? status : plan_keys(settings, error);
}
