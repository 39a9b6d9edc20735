/* PCI devices as sysfs shows them, and whether the machine depends on one. */
#pragma once

#include "machine.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

struct pci_device {
	char address[32];
	char driver[64]; /* empty if none is bound */
	char group[16];	 /* its IOMMU group, or empty */
	int64_t vendor;
	int64_t model;
	int64_t numa_node; /* -1 if unknown */
	bool is_nic;
};

/* Reads the address that starts a DPDK device string, with or without its domain, and writes it as
 * sysfs does. Returns false for a virtual device. */
bool pci_parse_address(const char *text, char address[32]);

/* Returns whether the device is there. */
bool pci_read(const char *address, struct pci_device *device);

/* Bound to vfio-pci or to one of its variants. */
bool pci_is_on_vfio(const struct pci_device *device);
bool pci_is_on_uio(const struct pci_device *device);

/* Whether an IOMMU translates its DMA. vfio makes a group without one too, if told to. */
bool pci_has_iommu(const struct pci_device *device);

/* DPDK drives it through the kernel's driver, which must stay bound. */
bool pci_is_bifurcated(const struct pci_device *device);

/* The names of its network interfaces, with ", " between them. */
struct line pci_interfaces(const struct pci_device *device);

/* Why unbinding it could harm the machine, or "" if nothing speaks against that. */
struct line pci_why_in_use(const struct pci_device *device);
