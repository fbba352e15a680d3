#include "rail/nearness.h"

#include "rail/topology.h"
#include "rail/topology_pages.h"
#include "runtime/error.h"
#include "runtime/log.h"

int rails_load_topology(struct rails *rails)
{
	if (rails->topology)
		return 0;
	int rc = topology_load(NULL, &rails->topology);
	if (rc < 0)
		return rc;
	for (unsigned i = 0; rails->best && i < rails->best->count; i++)
		topology_add_rail(rails->topology, i, rails->best->at[i]->pci);
	topology_deal(rails->topology);
	return 0;
}

static bool offers_a_choice(const struct rail_set *set)
{
	bool differ = false;
	for (unsigned i = 0; set && i < set->count; i++) {
		if (!set->at[i]->pci.known)
			return false;
		differ |= pci_rank(set->at[i]->pci) != pci_rank(set->at[0]->pci);
	}
	return differ;
}

static bool find_whether_it_matters(struct rails *rails)
{
	if (!offers_a_choice(rails->best))
		return false;
	bool loaded = rails_load_topology(rails) == 0;
	if (loaded && !rails->topology->has_stray_rail)
		return true;
	log_line(&rails->loop->settings, LOG_WARN, "every region uses all rails: %s",
		 loaded ? "a NIC is missing from the topology" : error_text());
	return false;
}

static bool nearness_matters(struct rails *rails)
{
	if (!rails->nearness_is_settled)
		rails->nearness_matters = find_whether_it_matters(rails);
	rails->nearness_is_settled = true;
	return rails->nearness_matters;
}

static unsigned list_unless_all(const struct topology *topology, uint64_t near,
				uint32_t list[MAX_RAILS])
{
	return near == topology->all_rails ? 0 : list_bits(near, list);
}

unsigned rails_near_device(struct rails *rails, struct pci_id device, uint32_t list[MAX_RAILS])
{
	if (!device.known || !nearness_matters(rails))
		return 0;
	struct topology *topology = rails->topology;
	if (!topology_accelerator(topology, device) && topology_admit(topology, device))
		topology_deal(topology);
	const struct site *accelerator = topology_accelerator(topology, device);
	return accelerator ? list_unless_all(topology, accelerator->rails, list) : 0;
}

unsigned rails_near_memory(struct rails *rails, const void *addr, size_t len,
			   uint32_t list[MAX_RAILS])
{
	if (len == 0 || !nearness_matters(rails) || !topology_nics_differ_in_node(rails->topology))
		return 0;
	int node = node_of_pages(addr, len);
	if (node == NO_SINGLE_NODE)
		return 0;
	uint64_t near = topology_rails_of_node(rails->topology, (unsigned)node);
	return list_unless_all(rails->topology, near, list);
}
