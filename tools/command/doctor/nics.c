/* The machine's network cards, and whether the settings' device is there and near its cores. */
#include <inttypes.h>
#include <linux/capability.h>
#include <net/if.h>
#include <string.h>

#include "checks.h"

static void describe(const struct pci_device *nic)
{
	struct line interfaces = pci_interfaces(nic);
	struct line text =
		line_of("%s (%04" PRIx64 ":%04" PRIx64 "), %s", nic->address, nic->vendor,
			nic->model, nic->driver[0] ? nic->driver : "no driver");

	if (nic->numa_node >= 0)
		line_add(&text, ", NUMA node %" PRId64, nic->numa_node);
	if (interfaces.text[0]) {
		struct line why = pci_why_in_use(nic);

		line_add(&text, "; %s%s", why.text[0] ? why.text : interfaces.text,
			 why.text[0] ? "" : " is down");
	}
	finding(LEVEL_OK, "nic", "%s", text.text);
}

static bool allows_safe_mode(const struct needs *needs)
{
	return strstr(needs->options->dpdk_device, "safe-mode-support=1");
}

void check_nics(const struct needs *needs)
{
	glob_t found = machine_find(PCI_DEVICES "/*");
	size_t count = 0;

	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct pci_device nic;

		if (!pci_read(basename(found.gl_pathv[i]), &nic) || !nic.is_nic)
			continue;
		bool is_chosen = needs->has_pci && strcmp(nic.address, needs->device.address) == 0;

		count++;
		describe(&nic);
		check_firmware(&nic, !is_chosen		       ? LEVEL_NOTE
				     : allows_safe_mode(needs) ? LEVEL_WARN
							       : LEVEL_FAIL);
	}
	globfree(&found);
	if (count == 0)
		finding(LEVEL_NOTE, "nic", "there is no PCI network card");
	if (needs->names_pci && !needs->has_pci) {
		finding(LEVEL_FAIL, "device", "there is no network card at %s",
			needs->device.address);
		advice("Set dpdk_device to the address of one.");
	}
}

void check_numa(const struct needs *needs)
{
	int64_t node = needs->device.numa_node;

	if (!needs->has_pci || node < 0 || CPU_COUNT(&needs->cpus) == 0)
		return;
	cpu_set_t near = cpus_parse(
		machine_line("/sys/devices/system/node/node%" PRId64 "/cpulist", node).text);
	cpu_set_t far = cpus_outside(&needs->cpus, &near);

	if (CPU_COUNT(&near) == 0)
		return;
	if (CPU_COUNT(&far) == 0) {
		finding(LEVEL_OK, "numa", "the cores are on node %" PRId64 ", as the device is",
			node);
		return;
	}
	finding(LEVEL_WARN, "numa", "the device is on node %" PRId64 ", and CPU %s is not", node,
		cpus_print(&far).text);
	advice("Choose cpus from %s.", cpus_print(&near).text);
}

/* The virtual devices that lie on an interface of the kernel's. */
static const struct kind {
	const char *name;
	unsigned int capability;
	const char *capability_name;
	bool makes_interface;
} kinds[] = {
	{ "net_af_packet", CAP_NET_RAW, "CAP_NET_RAW", false },
	{ "net_af_xdp", CAP_NET_ADMIN, "CAP_NET_ADMIN", false },
	{ "net_tap", CAP_NET_ADMIN, "CAP_NET_ADMIN", true },
};

static void check_kind(const struct kind *kind, const char *device)
{
	const char *option = strstr(device, ",iface=");
	const char *name = option ? option + strlen(",iface=") : "";
	struct line interface = line_of("%.*s", (int)strcspn(name, ","), name);
	bool is_there = interface.text[0] && machine_has("/sys/class/net/%s", interface.text);

	if (!kind->makes_interface && !is_there) {
		finding(LEVEL_FAIL, "device", "%s needs an interface, and there is no \"%s\"",
			kind->name, interface.text);
		advice("Name one after iface= in dpdk_device. This lists them:");
		command("ip -brief link");
	} else if (!kind->makes_interface &&
		   !(machine_number("/sys/class/net/%s/flags", interface.text) & IFF_UP)) {
		finding(LEVEL_WARN, "device", "%s is down", interface.text);
		command("sudo ip link set dev %s up", shell_word(interface.text).text);
	} else if (!machine_grants(kind->capability)) {
		finding(LEVEL_FAIL, "device", "%s needs %s", kind->name, kind->capability_name);
		advice("Run as root.");
	} else {
		finding(LEVEL_OK, "device", "this process may use %s", kind->name);
	}
}

static void refuse_interface(const char *name)
{
	struct line card = machine_link("/sys/class/net/%s/device", name);
	char address[32];

	finding(LEVEL_FAIL, "device", "%s is an interface of the kernel's, and not a DPDK device",
		name);
	if (pci_parse_address(card.text, address))
		advice("To take its card from the kernel, set dpdk_device to %s.", address);
	advice("To leave it with the kernel, set dpdk_device to net_af_packet0,iface=%s.", name);
}

void check_virtual_device(const struct needs *needs)
{
	const char *device = needs->dpdk ? needs->options->dpdk_device : NULL;

	if (!device)
		return;
	if (strncmp(device, "net_", strlen("net_")) != 0 &&
	    machine_has("/sys/class/net/%s/flags", device))
		refuse_interface(device);
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
		if (strncmp(device, kinds[i].name, strlen(kinds[i].name)) == 0)
			check_kind(&kinds[i], device);
}
