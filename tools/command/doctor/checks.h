/* The doctor's checks. Each reads the machine, judges it against what the settings need, and prints
 * its findings. */
#pragma once

#include "findings.h"
#include "pci.h"
#include "ringpost.h"

/* What the settings ask of the machine. */
struct needs {
	const struct rpost_node_options *options;
	bool is_live; /* this machine itself, and not a copy of its files */
	bool dpdk;
	bool uring;
	bool names_pci; /* dpdk_device is a PCI address: `device.address` */
	bool has_pci;	/* and it is there: all of `device` */
	struct pci_device device;
	bool spins; /* some core never sleeps */
	cpu_set_t cpus;
	uint32_t mtu;
};

/* Whether the device must be taken from its kernel driver. */
static inline bool needs_binding(const struct needs *needs)
{
	return needs->has_pci && !pci_is_bifurcated(&needs->device);
}

/* Whether DPDK must give the device physical addresses. */
static inline bool needs_physical_addresses(const struct needs *needs)
{
	return needs_binding(needs) &&
	       (!pci_has_iommu(&needs->device) || pci_is_on_uio(&needs->device));
}

/* kernel.c */
void check_kernel(const struct needs *needs);
void check_buffers(const struct needs *needs);
void check_uring(const struct needs *needs);

/* cpus.c */
void check_cpus(const struct needs *needs);
void check_isolation(const struct needs *needs);
void check_governor(const struct needs *needs);

/* memory.c */
void check_hugepages(const struct needs *needs);
void check_memlock(const struct needs *needs);

/* vfio.c */
void check_iommu(const struct needs *needs);
void check_vfio(const struct needs *needs);
void check_binding(const struct needs *needs);

/* nics.c */
void check_nics(const struct needs *needs);
void check_numa(const struct needs *needs);
void check_virtual_device(const struct needs *needs);

/* firmware.c. `level` is that of a missing file. */
void check_firmware(const struct pci_device *device, enum level level);
