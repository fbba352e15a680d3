/* The PCI address of a NIC or an accelerator. */
#ifndef FABRT_TOPOLOGY_PCI_H
#define FABRT_TOPOLOGY_PCI_H

#include "runtime/base.h"

struct pci_id {
	uint32_t domain;
	uint8_t bus, device, function;
	bool known;
};

struct pci_text {
	char text[sizeof "ffffffff:ff:ff.ff"];
};

/* Parses "domain:bus:device.function" in hex, of any width and letter case. The domain defaults to
 * 0. For invalid text, the result's `known` is false. */
struct pci_id pci_parse(const char *text);
/* Formats the address as sysfs does. The text is empty if the address is not known. */
struct pci_text pci_format(struct pci_id id);

/* Returns a number for comparing addresses and sorting them in bus order. */
static inline uint64_t pci_rank(struct pci_id id)
{
	return (uint64_t)id.domain << 24 | (uint64_t)id.bus << 16 | (uint64_t)id.device << 8 |
	       id.function;
}

#endif
