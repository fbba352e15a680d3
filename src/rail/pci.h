/* Where a NIC or an accelerator sits on the PCI bus. */
#ifndef FABRT_RAIL_PCI_H
#define FABRT_RAIL_PCI_H

#include "runtime/base.h"

struct pci_id {
	bool known;
	uint32_t domain;
	uint8_t bus, device, function;
};

/* Takes "domain:bus:device.function" in hex, of any width and letter case. */
struct pci_id pci_parse(const char *text);

#endif
