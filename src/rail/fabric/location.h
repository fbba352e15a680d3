/* Which device a rail is on. */
#ifndef FABRT_RAIL_FABRIC_LOCATION_H
#define FABRT_RAIL_FABRIC_LOCATION_H

#include "topology/pci.h"

struct fi_info;
struct rail;

/* Asks the provider, and then the file system that is mounted at @sysfs. */
struct pci_id location_of(const struct fi_info *info, const char *sysfs);

/* As the nics setting takes it. */
const char *location_name(struct rail *rail);
const char *location_device_name(const struct fi_info *info);

#endif
