#include "mem/mr.h"

#include <sys/mman.h>
#include <unistd.h>

#include "mem/flushes.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/log.h"

#define REMOTE_RIGHTS ((uint32_t)(MR_REMOTE_READ | MR_REMOTE_WRITE))

/* How long the loop goes on pinning before it attends to its peers again. */
#define PIN_SLICE (4 * MILLISECOND)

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

static void deregister_mr(const struct mem *region, struct region_mr *item)
{
	list_remove(&item->node);
	if (region->device)
		flush_target_remove(&item->flush_target);
	item->mr.rail->ops->deregister(&item->mr);
	heap_free(item);
}

static struct region_mr *mr_at(struct list *node)
{
	return container_of(node, struct region_mr, node);
}

void region_deregister_mrs(struct mem *region)
{
	list_remove(&region->in_pinning);
	list_each (node, &region->mrs)
		deregister_mr(region, mr_at(node));
}

/* No transfer has used the pins yet. */
static void unpin(struct mem *region)
{
	region->is_unpinned = true;
	list_each (node, &region->mrs)
		if (mr_at(node)->mr.rail->caps->pins)
			deregister_mr(region, mr_at(node));
}

void regions_leave_rail(struct regions *regions, const struct rail *rail)
{
	struct mem *mem;
	for (size_t i = 0; (mem = table_next(&regions->mems, &i));)
		list_each (node, &mem->mrs)
			if (mr_at(node)->mr.rail == rail)
				deregister_mr(mem, mr_at(node));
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
	if (rc < 0) {
		heap_free(item);
		return rc;
	}
	struct device *device = region->device;
	if (device)
		flush_target_add(&device->flush_targets, &item->flush_target, &item->mr,
				 &device->devices->loop->settings);
	item->rights = rights;
	list_append(&region->mrs, &item->node);
	*mr = &item->mr;
	return 0;
}

int mem_get_mr(struct mem *mem, struct rail *rail, uint32_t rights, const struct mr **mr)
{
	list_each (node, &mem->region->mrs) {
		struct region_mr *item = mr_at(node);
		*mr = &item->mr;
		if (item->mr.rail == rail && is_usable_for(item, rights))
			return 0;
	}
	return add_mr(mem->region, rail, with_local_use(rights), mr);
}

/* ---- Pinning ---- */

static bool is_refusal_of_rights(int status)
{
	return status == -EFAULT || status == -EACCES || status == -EPERM || status == -EINVAL;
}

/* Registers with every right that a window's rkey could have, so that no window pins the region
 * again. A NIC cannot register read-only memory for writing. */
static int pin_on(struct mem *region, struct rail *rail)
{
	const struct mr *mr;
	if (rail->is_disabled || !rail->caps->pins || rail->caps->max_piece == 0 ||
	    !mem_is_direct(region, rail->caps))
		return 0;
	bool is_read_only = region->knows_protection && !(region->protection & PROT_WRITE);
	int rc = add_mr(region, rail, with_local_use(is_read_only ? MR_REMOTE_READ : REMOTE_RIGHTS),
			&mr);
	if (is_refusal_of_rights(rc) && !region->knows_protection &&
	    !(region->rights & FABRT_REMOTE_WRITE))
		rc = add_mr(region, rail, with_local_use(MR_REMOTE_READ), &mr);
	return rc;
}

/* Staging is faster than a wait in every sync. */
static int check_flushes(const struct mem *region)
{
	if (!region->device || !region->device->can_copy || list_empty(&region->mrs))
		return 0;
	list_each (node, &region->mrs)
		if (!mr_at(node)->mr.needs_flush || mr_at(node)->mr.rail->failed_flushes == 0)
			return 0;
	return fail(-EIO, "none of its NICs can read the device, to flush its writes");
}

/* Pins on the region's next rail, and on further ones until @deadline. Returns -EINPROGRESS if
 * rails are left. Host memory does without a rail whose failure is not the memory's or the limit's.
 */
static int pin_until(const struct regions *regions, struct mem *region, uint64_t deadline)
{
	const struct rail_set *set = regions->rails->best;
	struct rail_range all = {0, set->count};
	for (;;) {
		struct rail *rail = set->at[mem_rail(region, all, region->rails_tried++)];
		int rc = pin_on(region, rail);
		if (rc < 0 && (region->device || status_is_shortage(rc) || rc == -EFAULT))
			return rc;
		if (rc < 0)
			log_line(&regions->loop->settings, LOG_WARN,
				 "a region is not pinned on rail %u: %s", rail->index,
				 error_text());
		if (region->rails_tried == mem_rail_count(region, all))
			return check_flushes(region);
		if (!list_empty(&region->mrs) && clock_now() >= deadline)
			return -EINPROGRESS;
	}
}

/* Staging deserves a warning only if the runtime has an RDMA NIC that could have avoided it. */
static void log_staging(const struct settings *settings, bool has_rdma, const char *why)
{
	log_line(settings, has_rdma ? LOG_WARN : LOG_INFO,
		 "staging a region through host memory: %s", why);
}

/* A rail has refused the region. The region gives back its pins, since peers need some too. */
static void do_without_pins(const struct settings *settings, struct mem *region)
{
	if (region->device)
		log_staging(settings, true, error_text());
	else
		log_line(settings, LOG_WARN,
			 "a region is not pinned, so its transfers are emulated: %s", error_text());
	unpin(region);
}

/* The pause lets a handshake make several round trips between two slices. */
static void continue_pinning(struct timer *timer)
{
	struct regions *regions = container_of(timer, struct regions, pinning.timer);
	struct pinning *pinning = &regions->pinning;
	uint64_t start = clock_now();
	bool any_done = false;
	list_each (node, &pinning->regions) {
		struct mem *region = container_of(node, struct mem, in_pinning);
		int rc = pin_until(regions, region, start + PIN_SLICE);
		if (rc == -EINPROGRESS)
			break;
		if (rc < 0)
			do_without_pins(&regions->loop->settings, region);
		list_remove(node);
		any_done = true;
		if (clock_now() >= start + PIN_SLICE)
			break;
	}
	if (!list_empty(&pinning->regions))
		loop_timer(regions->loop, timer, (clock_now() - start) / 8);
	if (any_done)
		pinning->done(pinning->owner);
}

void regions_init_pinning(struct regions *regions)
{
	list_init(&regions->pinning.regions);
	regions->pinning.turn = NEVER;
	timer_init(&regions->pinning.timer, continue_pinning);
}

/* A user who has named a provider, or rma=native, would rather raise a limit than lose speed. */
static bool insists_on_pins(const struct settings *settings, const struct mem *region, int status)
{
	if (region->device)
		return !region->device->can_copy;
	return status_is_shortage(status) &&
	       (settings->rma == RMA_NATIVE || strcmp(settings->provider, "auto") != 0);
}

/* Only fabrt_register can return a rail's refusal. Other libraries' pins count against the limit
 * too, so no sum of lengths can predict whether host memory will fit. */
static bool may_pin_later(const struct regions *regions, const struct mem *region)
{
	const struct rail_set *set = regions->rails->best;
	const struct rail_ops *ops = set->at[set->count - 1]->ops;
	return !insists_on_pins(&regions->loop->settings, region, -ENOMEM) ||
	       (!region->device && (!ops->pin_limit || ops->pin_limit() == SIZE_MAX));
}

/* The calls between two turns of the loop share an eighth of the peer timeout. The loop pins what
 * is left after that. */
static int start_pinning(struct regions *regions, struct mem *region)
{
	struct pinning *pinning = &regions->pinning;
	struct loop *loop = regions->loop;
	uint64_t start = clock_now();
	if (pinning->turn != loop->now)
		pinning->time_left = loop->settings.peer_timeout_ms * MILLISECOND / 8;
	pinning->turn = loop->now;
	int rc = pin_until(regions, region, start + pinning->time_left);
	if (rc == -EINPROGRESS && !may_pin_later(regions, region))
		rc = pin_until(regions, region, NEVER);
	pinning->time_left -= min_u64(clock_now() - start, pinning->time_left);
	if (rc != -EINPROGRESS)
		return rc;
	list_append(&pinning->regions, &region->in_pinning);
	loop_timer(loop, &pinning->timer, PIN_SLICE);
	return 0;
}

/* No rail has been asked to register the device's memory. @why is its driver's reason, or NULL. */
static int stage(const struct regions *regions, const struct mem *region, const char *why)
{
	static const struct rail_caps no_rail;
	const struct settings *settings = &regions->loop->settings;
	const struct rail_set *set = regions->rails->best;
	const struct rail_caps *caps = set ? set->at[0]->caps : &no_rail;
	bool has_rdma = caps->pins && caps->max_piece > 0 && settings->rma != RMA_EMULATED;
	if (!region->device->can_copy)
		return fail(-ENOTSUP, "no rail reaches a dmabuf, and the CPU cannot map this one");
	if (!has_rdma || (!why && !caps->reaches_devices))
		why = rail_why_staged(caps, settings);
	log_staging(settings, has_rdma, why ? why : "none of its rails is usable");
	return 0;
}

int region_pin(struct regions *regions, struct mem *region, const char *why_staged)
{
	const struct settings *settings = &regions->loop->settings;
	region->is_unpinned = why_staged != NULL;
	int rc = regions->rails->best && settings->rma != RMA_EMULATED
			 ? start_pinning(regions, region)
			 : 0;
	if (rc < 0 && insists_on_pins(settings, region, rc))
		return rc;
	if (rc < 0)
		do_without_pins(settings, region);
	else if (region->device && list_empty(&region->mrs))
		return stage(regions, region, why_staged);
	return 0;
}
