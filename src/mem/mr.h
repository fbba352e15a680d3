/* Which rails a region uses, and its registrations with them. */
#ifndef FABRT_MEM_MR_H
#define FABRT_MEM_MR_H

#include "mem/regions.h"

/* Sets the region's list of rails. If @count is 0, chooses the nearest rails. */
int region_choose_rails(struct regions *regions, struct mem *region, const uint32_t *rails,
			size_t count);
/* Registers the region now with each of its rails that pins memory. If a rail refuses device
 * memory, the region is staged instead. */
int region_pin(struct regions *regions, struct mem *region);
void region_deregister_mrs(struct mem *region);

/* Finds or creates an MR of @mem's region on @rail that allows @rights. */
int mem_get_mr(struct mem *mem, struct rail *rail, uint32_t rights, const struct mr **mr);

/* Returns whether a rail with @caps can access the memory without staging. */
static inline bool mem_is_direct(const struct mem *mem, const struct rail_caps *caps)
{
	return !mem->device || (caps->reaches_devices && !mem->region->is_staged);
}

/* Returns how many rails of @set @mem uses. Unregistered memory, a NULL @mem, uses them all. */
static inline unsigned mem_rail_count(const struct mem *mem, const struct rail_set *set)
{
	return mem && mem->region->rail_count ? mem->region->rail_count : rail_set_width(set);
}

/* Returns the index in @set of @mem's rail number @index. The list wraps around if @set has fewer
 * rails than the best set. */
static inline unsigned mem_rail(const struct mem *mem, const struct rail_set *set, unsigned index)
{
	return mem && mem->region->rail_count ? mem->region->rails[index] % rail_set_width(set)
					      : index;
}

#endif
