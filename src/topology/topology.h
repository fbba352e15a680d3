/* A host's tree of CPUs and PCI devices, read by hwloc, and which NICs are near which memory. */
#ifndef FABRT_TOPOLOGY_TOPOLOGY_H
#define FABRT_TOPOLOGY_TOPOLOGY_H

#include "runtime/settings.h"
#include "topology/pci.h"

enum {
	NO_SINGLE_NODE = -1,
	ACCELERATOR_NAME_SIZE = 96,
};

/* A NIC or an accelerator. A set of rails is a bit mask, by index in the rail set. */
struct topology_device {
	struct pci_id pci;
	struct hwloc_obj *object;
	struct hwloc_obj *nic_ancestor; /* an accelerator's lowest ancestor that has a NIC */
	uint64_t rails;			/* the rails on a NIC, or assigned to an accelerator */
};

struct topology {
	struct hwloc_topology *tree;
	uint64_t all_rails;
	bool has_unknown_nic; /* a rail's NIC is not in the tree, and might be the nearest */
	/* Both arrays are sorted by PCI address. */
	size_t nic_count, accelerator_count;
	struct topology_device nics[MAX_RAILS];
	struct topology_device accelerators[]; /* with room for every PCI device */
};

/* Reads the hwloc XML file @xml_file. If that is NULL, reads HWLOC_XMLFILE, or else this host. */
int topology_load(const char *xml_file, struct topology **made);
/* Accepts NULL. */
void topology_free(struct topology *topology);

/* Returns false if the tree has no such NIC. Call topology_assign_rails after the last rail. */
bool topology_add_rail(struct topology *topology, unsigned index, struct pci_id nic);
/* Treats @device as an accelerator whatever its PCI ids, and likewise every device of the same
 * model, so that they share NICs evenly. Returns false if the tree has no such device. Otherwise,
 * call topology_assign_rails again. */
bool topology_add_accelerator(struct topology *topology, struct pci_id device);
/* Sets the `rails` of each accelerator. */
void topology_assign_rails(struct topology *topology);

/* Returns NULL if there is no accelerator at that address. */
const struct topology_device *topology_accelerator(const struct topology *topology,
						   struct pci_id device);
/* Returns 0 if the NUMA node has no NIC. */
uint64_t topology_rails_of_node(const struct topology *topology, unsigned node);
bool topology_nics_differ_in_node(const struct topology *topology);

/* For reports. A device that is not in the tree has an empty name, and NO_SINGLE_NODE. */
int topology_node_of(const struct topology *topology, struct pci_id device);
const char *topology_nic_name(const struct topology *topology, struct pci_id nic);
void topology_accelerator_name(const struct topology_device *accelerator,
			       char name[ACCELERATOR_NAME_SIZE]);

/* Lists the indexes of the bits that are set, and returns their number. */
static inline unsigned list_bits(uint64_t set, uint32_t list[MAX_RAILS])
{
	unsigned count = 0;
	for (; set; set &= set - 1)
		list[count++] = (uint32_t)__builtin_ctzll(set);
	return count;
}

/* Returns the NUMA node of host memory, from a sample of its pages, without faulting any in. An
 * untouched page counts for the node where this thread would allocate it, as pinning soon will.
 * Returns NO_SINGLE_NODE if the pages differ or the kernel gives no answer. */
int node_of_pages(const void *addr, size_t len);

#endif
