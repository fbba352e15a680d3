#include "mem/nearness.h"

#include "runtime/error.h"
#include "runtime/log.h"
#include "topology/topology.h"

int nearness_load_topology(struct nearness *nearness)
{
	if (nearness->topology)
		return 0;
	int rc = topology_load(NULL, &nearness->topology);
	if (rc < 0)
		return rc;
	for (unsigned i = 0; nearness->rails->best && i < nearness->rails->best->count; i++)
		topology_add_rail(nearness->topology, i, nearness->rails->best->at[i]->pci);
	topology_assign_rails(nearness->topology);
	return 0;
}

void nearness_close(struct nearness *nearness)
{
	topology_free(nearness->topology);
}

static bool spans_several_nics(const struct rail_set *set)
{
	bool differ = false;
	for (unsigned i = 0; set && i < set->count; i++) {
		if (!set->at[i]->pci.known)
			return false;
		differ |= pci_rank(set->at[i]->pci) != pci_rank(set->at[0]->pci);
	}
	return differ;
}

static bool check_topology(struct nearness *nearness)
{
	if (!spans_several_nics(nearness->rails->best))
		return false;
	bool loaded = nearness_load_topology(nearness) == 0;
	if (loaded && !nearness->topology->has_unknown_nic)
		return true;
	log_line(&nearness->rails->loop->settings, LOG_WARN, "every region uses all rails: %s",
		 loaded ? "a NIC is missing from the topology" : error_text());
	return false;
}

static bool nearness_matters(struct nearness *nearness)
{
	if (!nearness->is_checked)
		nearness->matters = check_topology(nearness);
	nearness->is_checked = true;
	return nearness->matters;
}

static unsigned list_unless_all(const struct topology *topology, uint64_t near,
				uint32_t list[MAX_RAILS])
{
	return near == topology->all_rails ? 0 : list_bits(near, list);
}

unsigned rails_near_device(struct nearness *nearness, struct pci_id device,
			   uint32_t list[MAX_RAILS])
{
	if (!device.known || !nearness_matters(nearness))
		return 0;
	struct topology *topology = nearness->topology;
	if (!topology_accelerator(topology, device) && topology_add_accelerator(topology, device))
		topology_assign_rails(topology);
	const struct topology_device *accelerator = topology_accelerator(topology, device);
	return accelerator ? list_unless_all(topology, accelerator->rails, list) : 0;
}

unsigned rails_near_memory(struct nearness *nearness, const void *addr, size_t len,
			   uint32_t list[MAX_RAILS])
{
	if (len == 0 || !nearness_matters(nearness) ||
	    !topology_nics_differ_in_node(nearness->topology))
		return 0;
	int node = node_of_pages(addr, len);
	if (node == NO_SINGLE_NODE)
		return 0;
	uint64_t near = topology_rails_of_node(nearness->topology, (unsigned)node);
	return list_unless_all(nearness->topology, near, list);
}
