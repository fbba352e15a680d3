/* Which rails a region uses, and its registrations with them. */
#ifndef FABRT_MEM_MR_H
#define FABRT_MEM_MR_H

#include "mem/regions.h"

/* Sets the region's list of rails. If @count is 0, chooses the nearest rails. */
int region_choose_rails(struct regions *regions, struct mem *region, const uint32_t *rails,
			size_t count);
void regions_init_pinning(struct regions *regions);
/* Registers the region with each of its rails that pins memory: now or, if that takes long, in
 * later turns of the loop. If a rail refuses device memory, or its driver has given a reason in
 * @why_staged, the region is staged instead. */
int region_pin(struct regions *regions, struct mem *region, const char *why_staged);
void region_deregister_mrs(struct mem *region);
/* Deregisters every MR on @rail, which no peer uses any more. */
void regions_leave_rail(struct regions *regions, const struct rail *rail);

/* Finds or creates an MR of @mem's region on @rail that allows @rights. */
int mem_get_mr(struct mem *mem, struct rail *rail, uint32_t rights, const struct mr **mr);

/* Returns whether a rail with @caps can access the memory, so that no frame need carry it. */
static inline bool mem_is_direct(const struct mem *mem, const struct rail_caps *caps)
{
	if (mem->device)
		return caps->reaches_devices && !mem->region->is_unpinned;
	return !caps->pins || !mem->region->is_unpinned;
}

/* Whether a use of @mem on a rail with @caps must wait for pinning.done. */
static inline bool mem_awaits_pins(const struct mem *mem, const struct rail_caps *caps)
{
	return caps->pins && list_linked(&mem->region->in_pinning);
}

/* Returns how many rails of @range @mem uses. Unregistered memory, a NULL @mem, uses them all. */
static inline unsigned mem_rail_count(const struct mem *mem, struct rail_range range)
{
	bool uses_list = mem && mem->region->rail_count && range.count > 1;
	return uses_list ? mem->region->rail_count : range.count;
}

/* Returns the index in the rail set of @mem's rail number @n. The region's list names rails of the
 * best set, so it wraps around in a smaller range. */
static inline unsigned mem_rail(const struct mem *mem, struct rail_range range, unsigned n)
{
	return rail_range_at(range, mem && mem->region->rail_count ? mem->region->rails[n] : n);
}

#endif
