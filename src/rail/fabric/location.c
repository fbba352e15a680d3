#include "rail/fabric/location.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rail/fabric/fabric.h"

enum {
	MAX_LAYERS = 4, /* such as a bridge on a VLAN on a bond */
};

const char *location_device_name(const struct fi_info *info)
{
	const struct fi_device_attr *device = info->nic ? info->nic->device_attr : NULL;
	return device && device->name && device->name[0] ? device->name : info->domain_attr->name;
}

const char *location_name(struct rail *rail)
{
	return location_device_name(fabric_of(rail)->info);
}

static struct pci_id from_provider(const struct fi_info *info)
{
	const struct fi_bus_attr *bus = info->nic ? info->nic->bus_attr : NULL;
	if (!bus || bus->bus_type != FI_BUS_PCI)
		return (struct pci_id){0};
	const struct fi_pci_attr *pci = &bus->attr.pci;
	return (struct pci_id){pci->domain_id, pci->bus_id, pci->device_id, pci->function_id, true};
}

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
	return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

/* Takes the nearest PCI address in the device's path: a virtio device or a subfunction is a child
 * of the PCI device. */
static struct pci_id from_device_link(const char *folder)
{
	struct pci_id id = {0};
	char link[PATH_MAX], path[PATH_MAX];
	if (!join(link, folder, "device") || !realpath(link, path))
		return id;
	for (char *last; !id.known && (last = strrchr(path, '/')); *last = '\0')
		id = pci_parse(last + 1);
	return id;
}

/* Replaces the sysfs folder of a bond or VLAN with that of its first lower interface. */
static bool go_to_lower(char folder[PATH_MAX])
{
	char pattern[PATH_MAX];
	glob_t lower;
	if (!join(pattern, folder, "lower_*") || glob(pattern, 0, NULL, &lower) != 0)
		return false;
	bool found = realpath(lower.gl_pathv[0], folder) != NULL;
	globfree(&lower);
	return found;
}

static struct pci_id from_class(const char *sysfs, const char *class, const char *name)
{
	char folder[PATH_MAX];
	int without_alias = (int)strcspn(name, ":");
	snprintf(folder, sizeof folder, "%s/class/%s/%.*s", sysfs, class, without_alias, name);
	struct pci_id id = from_device_link(folder);
	for (int layer = 0; !id.known && layer < MAX_LAYERS && go_to_lower(folder); layer++)
		id = from_device_link(folder);
	return id;
}

struct pci_id location_of(const struct fi_info *info, const char *sysfs)
{
	struct pci_id id = from_provider(info);
	const char *name = location_device_name(info);
	if (!id.known && name)
		id = from_class(sysfs, "infiniband", name);
	if (!id.known && name)
		id = from_class(sysfs, "net", name);
	return id;
}
