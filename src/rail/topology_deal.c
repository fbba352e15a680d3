/* Shares NICs out among accelerators. An accelerator's anchor is its lowest ancestor that has a NIC
 * below it, and a NIC belongs to the lowest anchor above it. A set of NICs has a bit for each
 * index.
 */
#include "rail/topology.h"

#include <hwloc.h>

static bool is_below(hwloc_obj_t object, hwloc_obj_t ancestor)
{
	while (object && object != ancestor)
		object = object->parent;
	return object != NULL;
}

static uint64_t nics_below(const struct topology *topology, hwloc_obj_t ancestor)
{
	uint64_t nics = 0;
	for (size_t i = 0; i < topology->nic_count; i++)
		if (is_below(topology->nics[i].object, ancestor))
			nics |= UINT64_C(1) << i;
	return nics;
}

static hwloc_obj_t anchor_of(const struct topology *topology, const struct site *accelerator)
{
	hwloc_obj_t anchor = accelerator->object;
	while (anchor->parent && !nics_below(topology, anchor))
		anchor = anchor->parent;
	return anchor;
}

/* If lower anchors have taken all of its NICs, it uses them too. */
static uint64_t pool_of(const struct topology *topology, hwloc_obj_t anchor)
{
	uint64_t below = nics_below(topology, anchor), pool = below;
	for (size_t i = 0; i < topology->accelerator_count; i++) {
		hwloc_obj_t other = topology->accelerators[i].anchor;
		if (other != anchor && is_below(other, anchor))
			pool &= ~nics_below(topology, other);
	}
	return pool ? pool : below;
}

/* Among the first @end accelerators. */
static size_t count_anchored(const struct topology *topology, hwloc_obj_t anchor, size_t end)
{
	size_t count = 0;
	for (size_t i = 0; i < end; i++)
		count += topology->accelerators[i].anchor == anchor;
	return count;
}

/* The remainder goes to the first. */
static size_t start_of_run(size_t turn, size_t nics, size_t takers)
{
	return turn * (nics / takers) + min_u64(turn, nics % takers);
}

static uint64_t share_of(const struct topology *topology, size_t accelerator)
{
	hwloc_obj_t anchor = topology->accelerators[accelerator].anchor;
	uint32_t pool[MAX_RAILS];
	size_t nics = list_bits(pool_of(topology, anchor), pool);
	size_t takers = count_anchored(topology, anchor, topology->accelerator_count);
	size_t turn = count_anchored(topology, anchor, accelerator);
	size_t first = 0, end = nics;
	if (takers > 1 && nics >= takers) {
		first = start_of_run(turn, nics, takers);
		end = start_of_run(turn + 1, nics, takers);
	}
	uint64_t rails = 0;
	for (size_t i = first; i < end; i++)
		rails |= topology->nics[pool[i]].rails;
	return rails;
}

void topology_deal(struct topology *topology)
{
	for (size_t i = 0; i < topology->accelerator_count; i++)
		topology->accelerators[i].anchor = anchor_of(topology, &topology->accelerators[i]);
	for (size_t i = 0; i < topology->accelerator_count; i++)
		topology->accelerators[i].rails =
			topology->has_stray_rail ? topology->all_rails : share_of(topology, i);
}
