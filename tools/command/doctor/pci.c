#include "pci.h"

#include <dirent.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#define CLASS_NETWORK 0x02
#define VENDOR_MELLANOX 0x15b3
#define UPPER "upper_"

bool pci_parse_address(const char *text, char address[32])
{
	unsigned long parts[4] = { 0 };
	const char *end = text + strcspn(text, ",");
	const char *colon = strchr(text, ':');
	bool has_domain = colon && colon < end && memchr(colon + 1, ':', (size_t)(end - colon - 1));

	for (int i = !has_domain; i < 4; i++) {
		size_t length = strspn(text, "0123456789abcdefABCDEF");

		if (length == 0 || length > 8 ||
		    (i < 3 ? text[length] != "::."[i] : text + length != end))
			return false;
		parts[i] = strtoul(text, NULL, 16);
		text += length + 1;
	}
	snprintf(address, 32, "%04lx:%02lx:%02lx.%lx", parts[0], parts[1], parts[2], parts[3]);
	return true;
}

bool pci_read(const char *address, struct pci_device *device)
{
	*device = (struct pci_device){
		.vendor = machine_number(PCI_DEVICES "/%s/vendor", address),
		.model = machine_number(PCI_DEVICES "/%s/device", address),
		.numa_node = machine_number(PCI_DEVICES "/%s/numa_node", address),
		.is_nic =
			machine_number(PCI_DEVICES "/%s/class", address) / 0x10000 == CLASS_NETWORK,
	};
	snprintf(device->address, sizeof(device->address), "%.31s", address);
	snprintf(device->driver, sizeof(device->driver), "%.63s",
		 machine_link(PCI_DEVICES "/%s/driver", address).text);
	snprintf(device->group, sizeof(device->group), "%.15s",
		 machine_link(PCI_DEVICES "/%s/iommu_group", address).text);
	return machine_has(PCI_DEVICES "/%s", address);
}

bool pci_is_on_vfio(const struct pci_device *device)
{
	return strstr(device->driver, "vfio");
}

bool pci_is_on_uio(const struct pci_device *device)
{
	return strcmp(device->driver, "uio_pci_generic") == 0 ||
	       strcmp(device->driver, "igb_uio") == 0;
}

bool pci_has_iommu(const struct pci_device *device)
{
	return device->group[0] && !machine_has("/dev/vfio/noiommu-%s", device->group) &&
	       strcmp(machine_line(PCI_DEVICES "/%s/iommu_group/name", device->address).text,
		      "vfio-noiommu") != 0;
}

bool pci_is_bifurcated(const struct pci_device *device)
{
	return device->vendor == VENDOR_MELLANOX;
}

/* A virtio card has a device of the virtio bus between it and its interface. */
static glob_t find_interfaces(const struct pci_device *device)
{
	bool is_virtio = strcmp(device->driver, "virtio-pci") == 0;

	return machine_find(PCI_DEVICES "/%s/%snet/*", device->address,
			    is_virtio ? "virtio*/" : "");
}

struct line pci_interfaces(const struct pci_device *device)
{
	glob_t found = find_interfaces(device);
	struct line names = { "" };

	for (size_t i = 0; i < found.gl_pathc; i++)
		line_add(&names, "%s%s", i ? ", " : "", basename(found.gl_pathv[i]));
	globfree(&found);
	return names;
}

/* An IPv4 route starts with its interface. An IPv6 one ends with it, and every interface that is up
 * has those for link-local and multicast addresses. */
static bool is_route_of(char *route, bool is_ipv6, const char *interface)
{
	route[strcspn(route, is_ipv6 ? "\n" : " \t")] = '\0';
	if (!is_ipv6)
		return strcmp(route, interface) == 0;
	const char *last = strrchr(route, ' ');

	return last && strcmp(last + 1, interface) == 0 && strncmp(route, "fe80", 4) != 0 &&
	       strncmp(route, "ff", 2) != 0;
}

static bool has_route(const char *interface, bool is_ipv6)
{
	FILE *routes = machine_open("/proc/net/%s", is_ipv6 ? "ipv6_route" : "route");
	char route[256];
	bool is_found = false;

	while (routes && !is_found && fgets(route, sizeof(route), routes))
		is_found = is_route_of(route, is_ipv6, interface);
	if (routes)
		fclose(routes);
	return is_found;
}

/* The bond, bridge or VLAN that lies on the interface in `folder`, or "". */
static struct line find_upper(const char *folder)
{
	DIR *entries = opendir(folder);
	struct line upper = { "" };

	for (const struct dirent *entry; entries && (entry = readdir(entries));)
		if (strncmp(entry->d_name, UPPER, strlen(UPPER)) == 0)
			upper = line_of("%s", entry->d_name + strlen(UPPER));
	if (entries)
		closedir(entries);
	return upper;
}

/* /proc/net/route has only the main table, so no interface that is up is known to be spare. */
static struct line why_interface_is_in_use(const char *folder)
{
	const char *name = basename(folder);
	struct line upper = find_upper(folder);

	if (has_route(name, false) || has_route(name, true))
		return line_of("%s carries routes of this machine", name);
	if (upper.text[0])
		return line_of("%s carries %s, and any routes on that", name, upper.text);
	if (machine_number("/%s/flags", folder) & IFF_UP)
		return line_of("%s is up, so something may use it", name);
	return (struct line){ "" };
}

struct line pci_why_in_use(const struct pci_device *device)
{
	if (!device->driver[0])
		return (struct line){ "" };
	if (!device->is_nic || pci_is_on_uio(device) || pci_is_on_vfio(device))
		return line_of("%s is driven by %s, and may be in use", device->address,
			       device->driver);
	if (machine_number(PCI_DEVICES "/%s/sriov_numvfs", device->address) > 0)
		return line_of("%s has virtual functions, which depend on it", device->address);
	glob_t found = find_interfaces(device);
	struct line why = { "" };

	if (found.gl_pathc == 0)
		why = line_of("%s shows no interface here, so another network namespace may use it",
			      device->address);
	for (size_t i = 0; i < found.gl_pathc && !why.text[0]; i++)
		why = why_interface_is_in_use(found.gl_pathv[i]);
	globfree(&found);
	return why;
}
