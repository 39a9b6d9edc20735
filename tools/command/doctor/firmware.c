/* The files that DPDK's drivers load into some cards. DPDK reads them itself, from fixed paths. */
#include <stdlib.h>
#include <string.h>

#include "checks.h"

#define FIRMWARE "/lib/firmware"

struct models {
	uint16_t vendor;
	uint16_t first;
	uint16_t last;
};

struct firmware {
	const char *driver;
	const char *file;	 /* under FIRMWARE */
	const char *patterns[4]; /* of what the driver takes, if that is more than `file` */
	/* For a card that is not bound to the kernel's driver. Virtual functions load nothing. */
	struct models models[12];
};

/* As DPDK 22.11's drivers name them. Other releases of qede and bnx2x want other versions. */
/* clang-format off */
static const struct firmware known[] = {
	{ "ice", "intel/ice/ddp/ice.pkg",
	  { "updates/intel/ice/ddp/ice.pkg", "updates/intel/ice/ddp/ice-????????????????.pkg",
	    "intel/ice/ddp/ice-????????????????.pkg" },
	  { { 0x8086, 0x0dbd, 0x0dbd }, { 0x8086, 0x0dcd, 0x0dcd }, { 0x8086, 0x124c, 0x124f },
	    { 0x8086, 0x151d, 0x151d }, { 0x8086, 0x1591, 0x1593 }, { 0x8086, 0x1599, 0x159b },
	    { 0x8086, 0x1888, 0x1888 }, { 0x8086, 0x188a, 0x188e }, { 0x8086, 0x1890, 0x1894 },
	    { 0x8086, 0x1897, 0x189a }, { 0x8086, 0x579c, 0x579f } } },
	{ "qede", "qed/qed_init_values-8.40.33.0.bin", { NULL },
	  { { 0x1077, 0x1629, 0x1629 }, { 0x1077, 0x1634, 0x1634 }, { 0x1077, 0x1644, 0x1644 },
	    { 0x1077, 0x1654, 0x1654 }, { 0x1077, 0x1656, 0x1656 }, { 0x1077, 0x8070, 0x8073 } } },
	{ "bnx2x", "bnx2x/bnx2x-e1h-7.13.11.0.fw", { NULL }, { { 0x14e4, 0x164f, 0x164f } } },
	{ "bnx2x", "bnx2x/bnx2x-e2-7.13.11.0.fw", { NULL },
	  { { 0x14e4, 0x163d, 0x163d }, { 0x14e4, 0x168a, 0x168a }, { 0x14e4, 0x168d, 0x168e },
	    { 0x14e4, 0x16a1, 0x16a2 }, { 0x1077, 0x16a1, 0x16a1 } } },
};
/* clang-format on */

static bool is_ice(const struct firmware *firmware)
{
	return strcmp(firmware->driver, "ice") == 0;
}

/* The kernel's ice also knows newer models, and leaves virtual functions to another driver. */
static bool is_for(const struct firmware *firmware, const struct pci_device *device)
{
	for (const struct models *models = firmware->models; models->vendor; models++)
		if (device->vendor == models->vendor && device->model >= models->first &&
		    device->model <= models->last)
			return true;
	return is_ice(firmware) && strcmp(device->driver, "ice") == 0;
}

static bool is_installed(const struct firmware *firmware)
{
	for (const char *const *pattern = firmware->patterns; *pattern; pattern++)
		if (machine_has_match(FIRMWARE "/%s", *pattern))
			return true;
	return machine_has(FIRMWARE "/%s", firmware->file);
}

static void advise_installing(const struct firmware *firmware)
{
	struct line release = machine_field("/etc/os-release", "VERSION_ID=\"");
	long version = strtol(release.text, NULL, 10);

	if (!is_ice(firmware) ||
	    strcmp(machine_field("/etc/os-release", "ID=").text, "debian") != 0) {
		advice("Install linux-firmware, or copy %s from it to " FIRMWARE ".",
		       firmware->file);
		return;
	}
	advice("From the non-free-firmware part of Debian:");
	command("sudo apt-get install %s",
		version > 0 && version < 13 ? "firmware-misc-nonfree" : "firmware-intel-misc");
}

static void check_file(const struct firmware *firmware, const char *address, enum level level)
{
	const char *file = firmware->file;
	bool is_xz = machine_has(FIRMWARE "/%s.xz", file);

	if (is_installed(firmware)) {
		finding(LEVEL_OK, "firmware", "DPDK's %s driver has its file for %s",
			firmware->driver, address);
	} else if (is_xz || machine_has(FIRMWARE "/%s.zst", file)) {
		finding(level == LEVEL_FAIL ? LEVEL_WARN : level, "firmware",
			"%s for %s is compressed, which not every build of DPDK reads", file,
			address);
		command("%s <" FIRMWARE "/%s.%s | sudo tee " FIRMWARE "/%s >/dev/null",
			is_xz ? "xz -d" : "zstd -d", file, is_xz ? "xz" : "zst", file);
	} else {
		/* Only ice's name is the same in every release of DPDK. */
		finding(level == LEVEL_FAIL && !is_ice(firmware) ? LEVEL_WARN : level, "firmware",
			"DPDK's %s driver needs " FIRMWARE "/%s for %s", firmware->driver, file,
			address);
		advise_installing(firmware);
	}
}

void check_firmware(const struct pci_device *device, enum level level)
{
	for (size_t i = 0; i < sizeof(known) / sizeof(known[0]); i++)
		if (is_for(&known[i], device))
			check_file(&known[i], device->address, level);
}
