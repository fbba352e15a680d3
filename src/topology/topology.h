/* A host's tree of processors and PCI devices, from hwloc, with its accelerators and some NICs. */
#ifndef FABRT_TOPOLOGY_TOPOLOGY_H
#define FABRT_TOPOLOGY_TOPOLOGY_H

#include "runtime/settings.h"
#include "topology/pci.h"

enum {
	NO_SINGLE_NODE = -1,
	ACCELERATOR_NAME_SIZE = 96,
};

/* A device in the tree. A set of rails has a bit for each place. */
struct topology_device {
	struct pci_id pci;
	struct hwloc_obj *object;
	struct hwloc_obj *nic_ancestor; /* of an accelerator, once it has been dealt to */
	uint64_t rails;			/* those on a NIC, or those dealt to an accelerator */
};

struct topology {
	struct hwloc_topology *tree;
	uint64_t all_rails;
	bool has_unknown_nic; /* on a NIC that is not in the tree, and may be the nearest */
	/* Each in the order of the bus. */
	size_t nic_count, accelerator_count;
	struct topology_device nics[MAX_RAILS];
	struct topology_device accelerators[]; /* with room for every PCI device */
};

/* Reads an hwloc dump; without one, that which HWLOC_XMLFILE names, or else this host. */
int topology_load(const char *xml_file, struct topology **made);
/* NULL is fine. */
void topology_free(struct topology *topology);

/* False if the tree has no such NIC. After the last, call topology_assign_rails. */
bool topology_add_rail(struct topology *topology, unsigned index, struct pci_id nic);
/* Takes a device for an accelerator whatever its ids, and with it all of its model, so that they
 * share evenly. False if the tree has no such device; else call topology_assign_rails. */
bool topology_add_accelerator(struct topology *topology, struct pci_id device);
/* Gives each accelerator its rails. */
void topology_assign_rails(struct topology *topology);

/* NULL if there is none at that address. */
const struct topology_device *topology_accelerator(const struct topology *topology,
						   struct pci_id device);
/* Empty if the node has no NIC. */
uint64_t topology_rails_of_node(const struct topology *topology, unsigned node);
bool topology_nics_differ_in_node(const struct topology *topology);

/* For people. A device that is not in the tree has no name, and NO_SINGLE_NODE. */
int topology_node_of(const struct topology *topology, struct pci_id device);
const char *topology_nic_name(const struct topology *topology, struct pci_id nic);
void topology_accelerator_name(const struct topology_device *accelerator,
			       char name[ACCELERATOR_NAME_SIZE]);

static inline unsigned list_bits(uint64_t set, uint32_t list[MAX_RAILS])
{
	unsigned count = 0;
	for (; set; set &= set - 1)
		list[count++] = (uint32_t)__builtin_ctzll(set);
	return count;
}

/* Judges by a few pages, and brings none into memory. An untouched one counts where this thread
 * would put it, as pinning is about to. NO_SINGLE_NODE if they differ, or the kernel will not say.
 */
int node_of_pages(const void *addr, size_t len);

#endif
