/* Which rails a region uses, and its registrations with them. */
#ifndef FABRT_MEM_MR_H
#define FABRT_MEM_MR_H

#include "mem/regions.h"

/* Gives the region its list of rails; the nearest if @count is 0. */
int region_choose_rails(struct regions *regions, struct mem *region, const uint32_t *rails,
			size_t count);
/* Registers it now with those of its rails on which that is costly. Device memory that one of them
 * refuses is staged instead. */
int region_pin(struct regions *regions, struct mem *region);
/* Ends its registrations. */
void region_deregister_mrs(struct mem *region);

/* A registration of @mem's region with @rail that allows @rights. */
int mem_get_mr(struct mem *mem, struct rail *rail, uint32_t rights, const struct mr **mr);

/* Whether a rail could move its bytes by itself. */
static inline bool mem_is_direct(const struct mem *mem, const struct rail_caps *caps)
{
	return !mem->device || (caps->reaches_devices && !mem->region->is_staged);
}

/* How long the list of @mem is for @set. Memory that is not registered, NULL, has every rail. */
static inline unsigned mem_rail_count(const struct mem *mem, const struct rail_set *set)
{
	return mem && mem->region->rail_count ? mem->region->rail_count : rail_set_width(set);
}

/* The place in @set of that list's rail. A set that is not the best may be narrower. */
static inline unsigned mem_rail(const struct mem *mem, const struct rail_set *set, unsigned index)
{
	return mem && mem->region->rail_count ? mem->region->rails[index] % rail_set_width(set)
					      : index;
}

#endif
