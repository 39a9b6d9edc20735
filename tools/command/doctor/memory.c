/* Hugepages, and the limit on locked memory. */
#include <inttypes.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "appetite.h"
#include "checks.h"

#define POOLS "/sys/kernel/mm/hugepages"
#define NODES "/sys/devices/system/node"
/* The sizes that the driver tries. */
#define SMALLER "hugepages-2048kB"
#define LARGER "hugepages-1048576kB"
/* EAL's own tables, and the device's rings. */
#define SPARE_MEGABYTES 16
/* One thread's stack takes this much. */
#define LOCKED_MEGABYTES_MIN 8

static int64_t pool_megabytes_wanted(const struct needs *needs)
{
	const struct rpost_node_options *options = needs->options;
	int64_t queues = CPU_COUNT(&needs->cpus);

	if (queues == 0)
		queues = (options->shared_cores == RPOST_NONE ? 0 : MAX(options->shared_cores, 1)) +
			 SPARE_QUEUES;
	return queues * pool_megabytes(needs->mtu);
}

static int64_t huge_megabytes_wanted(const struct needs *needs)
{
	return MAX(HUGE_MEGABYTES_MIN, pool_megabytes_wanted(needs) + SPARE_MEGABYTES);
}

static int64_t count_pages(const char *folder, const char *size, const char *kind)
{
	int64_t count = machine_number("%s/%s/%s_hugepages", folder, size, kind);

	return MAX(count, 0);
}

/* A NUMA node's folder tells neither what is reserved nor what may be overcommitted. */
static int64_t pages_to_be_had(const char *folder, const char *size)
{
	int64_t surplus =
		count_pages(folder, size, "nr_overcommit") - count_pages(folder, size, "surplus");

	return count_pages(folder, size, "free") - count_pages(folder, size, "resv") +
	       MAX(surplus, 0);
}

static int64_t megabytes_to_be_had(const char *folder)
{
	return 2 * pages_to_be_had(folder, SMALLER) + 1024 * pages_to_be_had(folder, LARGER);
}

/* The device's own NUMA node, if there is a choice. */
static struct line nearest_pool(const struct needs *needs)
{
	struct line folder = line_of(NODES "/node%" PRId64 "/hugepages", needs->device.numa_node);
	bool has_choice = strpbrk(machine_line(NODES "/online").text, ",-");

	return needs->has_pci && has_choice && machine_has("%s", folder.text) ? folder
									      : line_of(POOLS);
}

/* It adds to the pool, so that no other program loses its pages. */
static void advise_reserving(const char *folder, int64_t missing_megabytes)
{
	int64_t pages = count_pages(folder, SMALLER, "nr") + (missing_megabytes + 1) / 2;

	if (machine_has("%s/" SMALLER, folder))
		command("echo %" PRId64 " | sudo tee %s/" SMALLER "/nr_hugepages", pages, folder);
	else
		advice("This kernel has no hugepages of 2 MiB. Use one that has CONFIG_HUGETLBFS.");
}

static bool refuses_hugepages(const struct needs *needs)
{
	return needs->dpdk && needs->options->eal_args &&
	       strstr(needs->options->eal_args, "--no-huge");
}

static enum level level_without_hugepages(const struct needs *needs)
{
	if (needs_physical_addresses(needs) &&
	    (pci_is_on_vfio(&needs->device) || pci_is_on_uio(&needs->device)))
		return LEVEL_FAIL;
	return needs->has_pci ? LEVEL_WARN : LEVEL_NOTE;
}

void check_hugepages(const struct needs *needs)
{
	enum level level = level_without_hugepages(needs);
	const char *harm = level == LEVEL_FAIL ? "a device with no IOMMU cannot do without them"
					       : "DPDK runs on small pages, which is slower";
	struct line near = nearest_pool(needs);
	int64_t wanted = huge_megabytes_wanted(needs);
	int64_t anywhere = megabytes_to_be_had(POOLS);
	int64_t nearby = MIN(megabytes_to_be_had(near.text), anywhere);

	if (refuses_hugepages(needs)) {
		finding(level, "hugepages", "eal_args has --no-huge; %s", harm);
		advice("Take --no-huge out of eal_args.");
		return;
	}
	if (nearby >= wanted) {
		finding(LEVEL_OK, "hugepages", "%" PRId64 " MiB are free, and DPDK wants %" PRId64,
			nearby, wanted);
		return;
	}
	if (anywhere >= HUGE_MEGABYTES_MIN) {
		level = needs->dpdk ? LEVEL_WARN : LEVEL_NOTE;
		harm = anywhere < wanted ? "some cores get no queue"
					 : "frames lie on another NUMA node";
	}
	finding(level, "hugepages",
		"%" PRId64 " MiB are free%s, of the %" PRId64 " that DPDK wants; %s", nearby,
		strcmp(near.text, POOLS) == 0 ? "" : " on the device's NUMA node", wanted, harm);
	advise_reserving(near.text, wanted - nearby);
}

/* vfio pins all of DPDK's memory, in whole pages. The others pin only pools. */
static int64_t pinned_megabytes(const struct needs *needs)
{
	const char *device = needs->dpdk ? needs->options->dpdk_device : NULL;
	int64_t wanted = huge_megabytes_wanted(needs);

	if (device && strncmp(device, "net_af_xdp", strlen("net_af_xdp")) == 0)
		return pool_megabytes(needs->mtu);
	if (!needs_binding(needs))
		return needs->has_pci ? pool_megabytes_wanted(needs) : 0;
	if (refuses_hugepages(needs) || megabytes_to_be_had(POOLS) < HUGE_MEGABYTES_MIN)
		return small_page_megabytes((uint32_t)pool_megabytes_wanted(needs));
	bool has_only_larger = 2 * pages_to_be_had(POOLS, SMALLER) < HUGE_MEGABYTES_MIN;

	return has_only_larger ? MAX(wanted, 1024) : wanted;
}

void check_memlock(const struct needs *needs)
{
	const char *memory = needs->options->memory;
	bool locks_all = memory && strcasecmp(memory, "locked") == 0;
	struct line limits = machine_field("/proc/self/limits", "Max locked memory");
	int64_t kilobytes = strtoll(limits.text, NULL, 10) >> 10;
	int64_t pinned = pinned_megabytes(needs);

	if (!limits.text[0]) {
		finding(LEVEL_NOTE, "memlock", "the limit is hidden here");
		return;
	}
	if (strncmp(limits.text, "unlimited", strlen("unlimited")) == 0) {
		finding(LEVEL_OK, "memlock", "unlimited");
		return;
	}
	if (machine_grants_fully(CAP_IPC_LOCK)) {
		finding(LEVEL_OK, "memlock", "CAP_IPC_LOCK lifts the limit");
		return;
	}
	if (!locks_all && kilobytes >= pinned << 10) {
		finding(LEVEL_OK, "memlock", "%" PRId64 " KiB, which is enough for these settings",
			kilobytes);
		return;
	}
	if (locks_all)
		finding(needs->dpdk || kilobytes <= LOCKED_MEGABYTES_MIN << 10 ? LEVEL_FAIL
									       : LEVEL_WARN,
			"memlock", "%" PRId64 " KiB must cover all that a locked process ever maps",
			kilobytes);
	else
		finding(LEVEL_FAIL, "memlock",
			"%" PRId64 " KiB is less than the %" PRId64 " MiB that the device pins",
			kilobytes, pinned);
	advice("For this shell. A systemd unit takes LimitMEMLOCK=infinity.");
	command("%s", strstr(limits.text, "unlimited")
			      ? "ulimit -l unlimited"
			      : "sudo prlimit --pid $$ --memlock=unlimited");
}
