/* Giving a PCI device to DPDK: the IOMMU, vfio-pci, the device's driver and its IOMMU group. */
#include <linux/capability.h>
#include <string.h>

#include "checks.h"

#define DRIVERS "/sys/bus/pci/drivers"
#define NO_IOMMU_MODE "/sys/module/vfio/parameters/enable_unsafe_noiommu_mode"

static bool allows_no_iommu(void)
{
	return machine_line(NO_IOMMU_MODE).text[0] == 'Y';
}

/* ACPI's DMAR table describes Intel's IOMMUs, and IVRS AMD's, which Linux uses unless told not to.
 */
static void advise_iommu(void)
{
	if (strstr(machine_line("/proc/cmdline").text, "iommu=off")) {
		advice("Take the parameter that ends in iommu=off out of the command line of the "
		       "kernel, and reboot.");
	} else if (machine_has("/sys/firmware/acpi/tables/DMAR")) {
		add_kernel_parameter("iommu", "intel_iommu=on");
	} else {
		advice("Turn on VT-d, AMD-Vi or the SMMU in the firmware, or give a virtual "
		       "machine "
		       "an IOMMU.");
	}
}

static void advise_doing_without(void)
{
	advice("Or do without. The device can then reach all memory, and the kernel is tainted:");
	withhold_commands(true);
	command("sudo modprobe vfio-pci");
	command("echo 1 | sudo tee " NO_IOMMU_MODE);
	withhold_commands(false);
}

void check_iommu(const struct needs *needs)
{
	const struct pci_device *device = &needs->device;

	if (needs_binding(needs) ? pci_has_iommu(device)
				 : machine_has_match("/sys/class/iommu/*")) {
		finding(LEVEL_OK, "iommu", "on");
		return;
	}
	bool is_stuck = needs_binding(needs) && !pci_is_on_uio(device) && !pci_is_on_vfio(device) &&
			!allows_no_iommu();

	if (!needs_binding(needs))
		finding(LEVEL_NOTE, "iommu", "off; DPDK wants it for most PCI devices");
	else if (is_stuck)
		finding(LEVEL_FAIL, "iommu", "off, so vfio-pci refuses %s", device->address);
	else
		finding(LEVEL_WARN, "iommu", "off, so %s can reach all memory", device->address);
	advise_iommu();
	if (is_stuck)
		advise_doing_without();
}

void check_vfio(const struct needs *needs)
{
	bool is_needed = needs_binding(needs) && !pci_is_on_uio(&needs->device);

	if (machine_has(DRIVERS "/vfio-pci")) {
		finding(LEVEL_OK, "vfio", "vfio-pci is loaded");
		return;
	}
	finding(is_needed ? LEVEL_FAIL : LEVEL_NOTE, "vfio",
		"vfio-pci is not loaded; DPDK wants it for most PCI devices");
	command("sudo modprobe vfio-pci");
}

/* With no `driver`, the kernel picks its own. `can_succeed` is false while a finding above would
 * leave the device with none. */
static void advise_rebinding(const struct pci_device *device, const char *driver, bool can_succeed)
{
	struct line why = pci_why_in_use(device);
	struct line address = shell_word(device->address);

	if (why.text[0])
		advice("CAUTION: %s. Unbinding it may cut this machine off, or stop its work.",
		       why.text);
	if (why.text[0] && device->is_nic && driver[0])
		advice("Use another NIC, a virtual function or net_af_xdp. Only if it is spare:");
	if (!can_succeed)
		advice("These work only once the IOMMU is on:");
	withhold_commands(why.text[0] || !can_succeed);
	command("echo %s | sudo tee " PCI_DEVICES "/%s/driver_override", shell_word(driver).text,
		address.text);
	if (device->driver[0])
		command("echo %s | sudo tee " PCI_DEVICES "/%s/driver/unbind", address.text,
			address.text);
	command("echo %s | sudo tee /sys/bus/pci/drivers_probe", address.text);
	withhold_commands(false);
}

/* These drivers do no DMA of their own, so vfio lets them share a group. */
static bool blocks_group(const struct pci_device *member)
{
	return member->driver[0] && !pci_is_on_vfio(member) &&
	       strcmp(member->driver, "pci-stub") != 0 && strcmp(member->driver, "pcieport") != 0;
}

static void check_group(const struct pci_device *device)
{
	glob_t members = machine_find(PCI_DEVICES "/%s/iommu_group/devices/*", device->address);

	for (size_t i = 0; i < members.gl_pathc; i++) {
		struct pci_device member;

		if (!pci_read(basename(members.gl_pathv[i]), &member) ||
		    strcmp(member.address, device->address) == 0 || !blocks_group(&member))
			continue;
		finding(LEVEL_FAIL, "device",
			"%s shares IOMMU group %s and is bound to %s, but vfio takes only whole "
			"groups",
			member.address, device->group, member.driver);
		advise_rebinding(&member, "vfio-pci", true);
	}
	globfree(&members);
}

static void check_access(const struct needs *needs)
{
	const struct pci_device *device = &needs->device;
	struct line path =
		line_of("/dev/vfio/%s%s", pci_has_iommu(device) ? "" : "noiommu-", device->group);

	if (needs_physical_addresses(needs) && !machine_grants_fully(CAP_SYS_ADMIN)) {
		finding(LEVEL_FAIL, "device", "with no IOMMU, only root can drive %s",
			device->address);
		advice("Run as root, or use vfio-pci with the IOMMU on.");
	} else if (pci_is_on_uio(device)) {
		finding(LEVEL_WARN, "device", "%s is bound to %s, which gives no protection",
			device->address, device->driver);
		advise_rebinding(device, "vfio-pci", pci_has_iommu(device));
	} else if (!machine_has("%s", path.text)) {
		finding(LEVEL_FAIL, "device", "%s is bound to %s, but there is no %s",
			device->address, device->driver, path.text);
		advice("Give a container both that and /dev/vfio/vfio.");
	} else if (!machine_may_write("%s", path.text)) {
		finding(LEVEL_FAIL, "device", "this user may not open %s", path.text);
		command("sudo chown \"$(id -u)\" %s", shell_word(path.text).text);
	} else {
		finding(LEVEL_OK, "device", "%s is bound to %s, and this user may open it",
			device->address, device->driver);
	}
}

static void check_bifurcated(const struct pci_device *device)
{
	if (strncmp(device->driver, "mlx", strlen("mlx")) != 0 || pci_is_on_vfio(device)) {
		finding(LEVEL_FAIL, "device",
			"DPDK drives %s through the kernel's driver, which is not bound",
			device->address);
		advise_rebinding(device, "", true);
	} else if (!machine_has_match(PCI_DEVICES "/%s/infiniband_verbs/*", device->address)) {
		finding(LEVEL_FAIL, "device",
			"%s has no verbs device, through which DPDK drives it", device->address);
		command("sudo modprobe -a ib_uverbs %s",
			device->driver[3] == '4' ? "mlx4_ib" : "mlx5_ib");
	} else {
		finding(LEVEL_OK, "device", "%s stays bound to %s, which shares it with DPDK",
			device->address, device->driver);
	}
}

void check_binding(const struct needs *needs)
{
	const struct pci_device *device = &needs->device;

	if (!needs->has_pci)
		return;
	if (!needs_binding(needs)) {
		check_bifurcated(device);
		return;
	}
	if (pci_is_on_vfio(device) || pci_is_on_uio(device)) {
		check_access(needs);
	} else {
		finding(LEVEL_FAIL, "device", "%s is bound to %s, and not to vfio-pci",
			device->address, device->driver[0] ? device->driver : "no driver");
		advise_rebinding(device, "vfio-pci", pci_has_iommu(device) || allows_no_iommu());
	}
	if (!pci_is_on_uio(device))
		check_group(device);
}
