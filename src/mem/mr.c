#include "mem/mr.h"

#include <unistd.h>

#include "mem/flushes.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/log.h"

#define REMOTE_RIGHTS ((uint32_t)(MR_REMOTE_READ | MR_REMOTE_WRITE))

struct region_mr {
	struct list node;
	uint32_t rights;
	struct mr mr;
	struct flush_target flush_target; /* only for device memory */
};

int region_choose_rails(struct regions *regions, struct mem *region, const uint32_t *rails,
			size_t count)
{
	uint32_t nearest[MAX_RAILS];
	if (count == 0) {
		count = region->device ? rails_near_device(&regions->nearness, region->device->pci,
							   nearest)
				       : rails_near_memory(&regions->nearness, region->addr,
							   region->len, nearest);
		rails = nearest;
	}
	unsigned width = rails_width(regions->rails);
	uint64_t seen = 0;
	for (size_t i = 0; i < count; i++) {
		if (rails[i] >= width)
			return fail(-EINVAL, "there is no rail %u: this runtime has %u", rails[i],
				    width);
		if (seen & UINT64_C(1) << rails[i])
			return fail(-EINVAL, "the list has rail %u twice", rails[i]);
		seen |= UINT64_C(1) << rails[i];
		region->rails[i] = (uint8_t)rails[i];
	}
	region->rail_count = (uint8_t)count;
	return 0;
}

/* Deregisters the region's MRs on @rail, or on every rail if @rail is NULL. */
static void deregister_mrs_on(struct mem *region, const struct rail *rail)
{
	list_each (node, &region->mrs) {
		struct region_mr *item = container_of(node, struct region_mr, node);
		if (rail && item->mr.rail != rail)
			continue;
		list_remove(node);
		if (region->device)
			flush_target_remove(&item->flush_target);
		item->mr.rail->ops->deregister(&item->mr);
		heap_free(item);
	}
}

void region_deregister_mrs(struct mem *region)
{
	deregister_mrs_on(region, NULL);
}

void regions_leave_rail(struct regions *regions, const struct rail *rail)
{
	struct mem *mem;
	for (size_t i = 0; (mem = table_next(&regions->mems, &i));)
		if (mem == mem->region)
			deregister_mrs_on(mem, rail);
}

/* MRs are cheap on a rail that does not pin, so there an rkey gets only its window's rights. */
static bool is_usable_for(const struct region_mr *item, uint32_t wanted)
{
	uint32_t remote = wanted & REMOTE_RIGHTS;
	return (item->rights & wanted) == wanted &&
	       (!remote || item->mr.rail->caps->pins || remote == (item->rights & REMOTE_RIGHTS));
}

/* Adds the local rights that are safe, to save a registration later. A sink must be writable. */
static uint32_t with_local_use(uint32_t rights)
{
	return rights | MR_LOCAL_SOURCE | (rights & MR_REMOTE_WRITE ? MR_LOCAL_SINK : 0);
}

/* An MR stays valid after the dmabuf's fd is closed. */
static int register_with_rail(const struct mem *region, struct rail *rail, uint32_t rights,
			      struct mr *mr)
{
	struct device *device = region->device;
	if (!device)
		return rail->ops->register_host(rail, region->addr, region->len, rights, mr);
	if (!mem_is_direct(region, rail->caps))
		return fail(-ENOTSUP, "the rail cannot access this device's memory");
	struct device_range range = {
		.kind = device->kind, .addr = region->addr, .len = region->len, .dmabuf_fd = -1};
	int rc = device->ops->enter ? device->ops->enter(device) : 0;
	if (rc < 0)
		return rc;
	rc = device->ops->describe(device, &range);
	if (rc == 0)
		rc = rail->ops->register_device(rail, &range, rights, mr);
	if (device->ops->leave)
		device->ops->leave(device);
	if (range.dmabuf_fd >= 0)
		close(range.dmabuf_fd);
	return rc;
}

static int add_mr(struct mem *region, struct rail *rail, uint32_t rights, const struct mr **mr)
{
	struct region_mr *item = heap_alloc(sizeof *item);
	if (!item)
		return fail(-ENOMEM, "no memory to register a region with a rail");
	int rc = register_with_rail(region, rail, rights, &item->mr);
	if (rc == 0 && region->device) {
		rc = flush_target_add(&region->device->flush_targets, &item->flush_target,
				      &item->mr);
		if (rc < 0)
			rail->ops->deregister(&item->mr);
	}
	if (rc < 0) {
		heap_free(item);
		return rc;
	}
	item->rights = rights;
	list_append(&region->mrs, &item->node);
	*mr = &item->mr;
	return 0;
}

int mem_get_mr(struct mem *mem, struct rail *rail, uint32_t rights, const struct mr **mr)
{
	list_each (node, &mem->region->mrs) {
		struct region_mr *item = container_of(node, struct region_mr, node);
		*mr = &item->mr;
		if (item->mr.rail == rail && is_usable_for(item, rights))
			return 0;
	}
	return add_mr(mem->region, rail, with_local_use(rights), mr);
}

/* Registers with every right that a window could have, so that no window pins the region again. */
static int pin_on(struct mem *region, const struct rail_set *set)
{
	int rc = 0;
	struct rail_range all = {0, set->count};
	for (unsigned i = 0; i < mem_rail_count(region, all) && rc == 0; i++) {
		struct rail *rail = set->at[mem_rail(region, all, i)];
		const struct mr *mr;
		if (rail->is_disabled || !rail->caps->pins || rail->caps->max_piece == 0 ||
		    !mem_is_direct(region, rail->caps))
			continue;
		rc = add_mr(region, rail, with_local_use(REMOTE_RIGHTS), &mr);
		if (rc < 0 && !(region->rights & FABRT_REMOTE_WRITE)) /* it may be read-only */
			rc = add_mr(region, rail, with_local_use(MR_REMOTE_READ), &mr);
	}
	return rc;
}

/* A user who has named a provider, or rma=native, would rather raise a limit than lose speed. */
static bool insists_on_pins(const struct settings *settings)
{
	return settings->rma == RMA_NATIVE || strcmp(settings->provider, "auto") != 0;
}

/* verbs cannot register read-only memory, but frames can still carry it. -ENOMEM means that a limit
 * was reached. The region then gives back its pins, since peers need some too. */
static int pin_host(const struct settings *settings, struct mem *region, const struct rail_set *set)
{
	int rc = set ? pin_on(region, set) : 0;
	if (rc == 0 || (rc == -ENOMEM && insists_on_pins(settings)))
		return rc;
	log_line(settings, LOG_WARN, "a region is not pinned, so its transfers are emulated: %s",
		 error_text());
	region->is_unpinned = rc == -ENOMEM;
	if (region->is_unpinned)
		region_deregister_mrs(region);
	return 0;
}

/* Staging deserves a warning only if the runtime has an RDMA NIC that could have avoided it. */
static int pin_device(const struct settings *settings, struct mem *region,
		      const struct rail_set *set, const char *why_staged)
{
	static const struct rail_caps no_rail;
	const struct rail_caps *caps = set ? set->at[0]->caps : &no_rail;
	bool has_rdma = caps->pins && caps->max_piece > 0;
	region->is_unpinned = why_staged != NULL;
	int rc = set ? pin_on(region, set) : 0;
	if (rc == 0 && !list_empty(&region->mrs))
		return 0;
	if (!region->device->can_copy)
		return rc < 0 ? rc
			      : fail(-ENOTSUP,
				     "no rail reaches a dmabuf, and the CPU cannot map this one");
	if (rc < 0)
		why_staged = error_text();
	else if (!has_rdma || (!why_staged && !caps->reaches_devices))
		why_staged = rail_why_staged(caps, settings);
	else if (!why_staged)
		why_staged = "none of its rails is usable";
	log_line(settings, has_rdma ? LOG_WARN : LOG_INFO,
		 "staging a region through host memory: %s", why_staged);
	region_deregister_mrs(region);
	region->is_unpinned |= rc < 0;
	return 0;
}

int region_pin(struct regions *regions, struct mem *region, const char *why_staged)
{
	const struct settings *settings = &regions->loop->settings;
	const struct rail_set *set = settings->rma != RMA_EMULATED ? regions->rails->best : NULL;
	return region->device ? pin_device(settings, region, set, why_staged)
			      : pin_host(settings, region, set);
}
