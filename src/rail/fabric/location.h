/* Finds the name and PCI address of a rail's NIC. */
#ifndef FABRT_RAIL_FABRIC_LOCATION_H
#define FABRT_RAIL_FABRIC_LOCATION_H

#include "topology/pci.h"

struct fi_info;
struct rail;

/* Asks the provider first, and then the sysfs that is mounted at @sysfs. */
struct pci_id location_of(const struct fi_info *info, const char *sysfs);

/* The NIC's name, in the form that the nics setting takes. */
const char *location_name(struct rail *rail);
const char *location_device_name(const struct fi_info *info);

#endif
