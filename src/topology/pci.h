/* Where a NIC or an accelerator sits on the PCI bus. */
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

/* Takes "domain:bus:device.function" in hex, of any width and letter case. Domain 0 may be left
 * out. */
struct pci_id pci_parse(const char *text);
/* As sysfs writes it; empty if it is not known. */
struct pci_text pci_format(struct pci_id id);

/* Equal for one address, and in the order of the bus. */
static inline uint64_t pci_rank(struct pci_id id)
{
	return (uint64_t)id.domain << 24 | (uint64_t)id.bus << 16 | (uint64_t)id.device << 8 |
	       id.function;
}

#endif
