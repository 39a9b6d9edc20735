#include "table.h"

#include <arpa/inet.h>

#include "driver.h"
#include "endpoint/ask.h"
#include "endpoint/dispatcher.h"
#include "error.h"
#include "text.h"

#define KEY_MAX 63
#define DAY (86400 * SECOND)

static int check_name(const char *text, struct rpost_error *error)
{
	const char *fault = name_fault(text, strlen(text), RPOST_NODE_NAME_MAX);

	if (!fault)
		return 0;
	return fail(error, -EINVAL, "the node's name %s; use 1 to %d bytes of printable UTF-8",
		    fault, RPOST_NODE_NAME_MAX);
}

static int check_cpus(const char *text, struct rpost_error *error)
{
	uint16_t cpus[CORES_MAX - 1];

	return rpost_parse_cpus(text, cpus, count_of(cpus), error);
}

static int check_ipv4(const char *text, struct rpost_error *error)
{
	struct in_addr address;

	if (inet_pton(AF_INET, text, &address) == 1)
		return 0;
	return fail(error, -EINVAL, "\"%.80s\" is not an IPv4 address; write one such as 192.0.2.1",
		    text);
}

#define AT(field) offsetof(struct rpost_node_options, field)

/* Key, value's name, default, what is allowed and summary; then field, form and limits.
 * doc/settings.md and doc/examples/ringpost.ini list the same, and a test compares them. */
/* clang-format off */
static const struct setting table[] = {
	{ { "name", "NAME", "ringpost", "1 to 63 bytes of UTF-8",
	    "the node's name, which peers see" },
	  AT(name), FORM_TEXT, .check = check_name },
	{ { "listen", "HOST:PORT", "none", "IPv4, [IPv6] or a name, and a port",
	    "where to accept peers; port 0 picks a free one. On dpdk, HOST is the address that "
	    "the port takes" },
	  AT(listen), FORM_STRICT, .check = check_host_port },
	{ { "advertise", "HOST:PORT", "the bound address", "IPv4, [IPv6] or a name, and a port",
	    "what peers should dial" },
	  AT(advertise), FORM_STRICT, .check = check_advertised },
	{ { "key_file", "FILE", "none", "a path",
	    "admit only nodes with this cluster key, and encrypt every packet" },
	  AT(key_file), .form = FORM_PATH },
	{ { "driver", "NAME", "auto", "auto, socket, uring, dpdk",
	    "the network driver" },
	  AT(driver), .form = FORM_CHOICE },
	{ { "shm", "MODE", "auto", "auto, off",
	    "shared memory with nodes of the same user and host" },
	  AT(shm), .form = FORM_CHOICE },
	{ { "memory", "MODE", "lazy", "lazy, locked",
	    "whether to touch and lock the whole process" },
	  AT(memory), .form = FORM_CHOICE },
	{ { "cpus", "LIST", "none", "up to 255 CPUs, such as 0,2-3",
	    "the CPUs to pin cores to" },
	  AT(cpus), FORM_STRICT, .check = check_cpus },
	{ { "shared_cores", "N", "all of cpus, or 1", "0 to 255",
	    "how many cores are shared; the other cpus wait for dedicated endpoints" },
	  AT(shared_cores), FORM_COUNT, 0, CORES_MAX - 1, NULL },
	{ { "idle", "POLICY", "default", "default, spin, adaptive",
	    "what an idle core does; by default only dedicated cores and dpdk spin" },
	  AT(idle), FORM_IDLE, 0, RPOST_IDLE_ADAPTIVE, NULL },
	{ { "mtu", "BYTES", "1428", "576 to 9000",
	    "the largest IP packet to send" },
	  AT(mtu), FORM_COUNT, DATAGRAM_MIN + DATAGRAM_OVERHEAD, DATAGRAM_MAX + DATAGRAM_OVERHEAD,
	  NULL },
	{ { "asks_max", "N", "65536", "1 to 1048576",
	    "open asks for each core" },
	  AT(asks_max), FORM_COUNT, 1, ASKS_MAX, NULL },
	{ { "tasks_max", "N", "1048576", "1 to 67108864",
	    "tasks and timers that wait" },
	  AT(tasks_max), FORM_COUNT, 1, 1U << 26, NULL },
	{ { "peers_max", "N", "4096", "1 to 65536",
	    "peers, those that are connecting included" },
	  AT(peers_max), FORM_COUNT, 1, 65536, NULL },
	{ { "shm_peers_max", "N", "64", "1 to 1024",
	    "peers on shared memory; further ones use the network" },
	  AT(shm_peers_max), FORM_COUNT, 1, 1024, NULL },
	{ { "message_max", "SIZE", "16MiB", "1 byte to 1GiB",
	    "the largest message or reply" },
	  AT(message_max), FORM_SIZE, 1, GIB, NULL },
	{ { "timeout", "TIME", "10s", "at least 1ns",
	    "how long asks, lookups and flushes may take" },
	  AT(timeout_ns), FORM_DURATION, 1, NEVER, NULL },
	{ { "liveness", "TIME", "3s", "10ms to 24h",
	    "how long a peer may leave pings unanswered" },
	  AT(liveness_ns), FORM_DURATION, 10 * MILLISECOND, DAY, NULL },
	{ { "linger", "TIME", "5s", "at least 1ns",
	    "how long closing may drain and flush" },
	  AT(linger_ns), FORM_DURATION, 1, NEVER, NULL },
	{ { "dpdk_device", "DEVICE", "none", "a PCI address or a vdev string",
	    "dpdk: the device" },
	  AT(dpdk_device), .form = FORM_TEXT },
	{ { "eal_args", "WORDS", "none", "words with spaces between them",
	    "dpdk: more arguments for EAL" },
	  AT(eal_args), .form = FORM_TEXT },
	{ { "gateway", "IP", "none", "an IPv4 address",
	    "dpdk: the router for other subnets" },
	  AT(gateway), FORM_STRICT, .check = check_ipv4 },
	{ { "prefix_length", "BITS", "24", "1 to 32",
	    "dpdk: the length of the subnet's prefix" },
	  AT(prefix_length), FORM_COUNT, 1, 32, NULL },
	{ { "vlan", "ID", "0", "1 to 4094, or 0 for none",
	    "dpdk: the 802.1Q id" },
	  AT(vlan), FORM_COUNT, 0, 4094, NULL },
	{ { "capture", "PATH", "none", "a path",
	    "write the node's datagrams to a new pcap file, or to one in this folder" },
	  AT(capture), .form = FORM_PATH },
	{ { "capture_max", "SIZE", "1GiB", "64KiB to 1024GiB",
	    "the size at which that file is ended" },
	  AT(capture_max), FORM_SIZE, 64 * KIB, 1024 * GIB, NULL },
	{ { "stats", "MODE", "on", "on, off",
	    "let the user's other processes read the counters" },
	  AT(stats), .form = FORM_CHOICE },
	{ { "slow_handler", "TIME", "100ms", "at least 10us",
	    "log callbacks that hold a core for this long" },
	  AT(slow_handler_ns), FORM_DURATION, 10 * MICROSECOND, NEVER, NULL },
};
/* clang-format on */

const struct setting *setting_at(size_t index)
{
	return index < count_of(table) ? &table[index] : NULL;
}

const struct rpost_setting *rpost_setting_at(size_t index)
{
	return index < count_of(table) ? &table[index].about : NULL;
}

/* tolower() would follow the application's locale. */
static void spell_plainly(const char *typed, char key[KEY_MAX + 1])
{
	(void)snprintf(key, KEY_MAX + 1, "%s", typed);
	for (; *key; key++) {
		if (*key == '-' || *key == ' ')
			*key = '_';
		else if (*key >= 'A' && *key <= 'Z')
			*key += 'a' - 'A';
	}
}

/* Levenshtein's. */
static size_t edit_distance(const char *typed, const char *key)
{
	size_t row[KEY_MAX + 1];
	size_t length = strnlen(typed, KEY_MAX);

	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (; *key; key++) {
		size_t diagonal = row[0]++;

		for (size_t i = 1; i <= length; i++) {
			size_t replaced = diagonal + (typed[i - 1] != *key);

			diagonal = row[i];
			row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
		}
	}
	return row[length];
}

/* Slips of the finger come first, and then a key with a word too few or too many. */
static const char *nearest_key(const char *typed)
{
	const char *nearest = NULL;
	size_t least = SIZE_MAX;

	for (size_t i = 0; i < count_of(table); i++) {
		const char *key = table[i].about.key;
		size_t distance = edit_distance(typed, key);
		bool is_slip =
			distance <= (strlen(typed) == strlen(key) ? 2 : MIN(strlen(key) / 2, 2));
		bool is_part = strlen(typed) >= 3 && (strstr(key, typed) || strstr(typed, key));

		if ((is_slip || is_part) && distance < least) {
			nearest = key;
			least = distance;
		}
	}
	return nearest;
}

static void refuse_key(const char *typed, const char *nearest, struct rpost_error *error)
{
	char keys[600] = "";

	for (size_t i = 0, at = 0; i < count_of(table) && at < sizeof(keys); i++)
		at += (size_t)snprintf(keys + at, sizeof(keys) - at, "%s%s", i ? ", " : "",
				       table[i].about.key);
	if (nearest)
		error_write(error, "there is no setting \"%.80s\"; the nearest is %s, among %s",
			    typed, nearest, keys);
	else
		error_write(error, "there is no setting \"%.80s\"; choose one of %s", typed, keys);
}

const struct setting *setting_find(const char *key, struct rpost_error *error)
{
	char plain[KEY_MAX + 1];

	spell_plainly(key, plain);
	for (size_t i = 0; i < count_of(table); i++)
		if (strcmp(table[i].about.key, plain) == 0)
			return &table[i];
	refuse_key(key, nearest_key(plain), error);
	return NULL;
}
