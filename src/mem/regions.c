#include "mem/regions.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "mem/mapping.h"
#include "mem/mr.h"
#include "runtime/error.h"
#include "runtime/forks.h"
#include "runtime/log.h"
#include "runtime/memfd.h"

#define ALL_RIGHTS (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE | FABRT_REMOTE_ATOMIC)

void regions_open(struct regions *regions, struct loop *loop, struct rails *rails,
		  void (*revoke_exports)(struct mem *mem))
{
	*regions = (struct regions){.loop = loop, .rails = rails, .revoke_exports = revoke_exports};
	regions->nearness.rails = rails;
	table_init(&regions->mems, sizeof(struct mem));
	table_enable_shrinking(&regions->mems, &loop->timers);
	regions_init_pinning(regions);
	devices_init(&regions->devices, loop);
}

static void free_memfd(int fd, void *addr, size_t len)
{
	munmap(addr, len);
	fd_close(fd);
}

static void detach(struct mem *mem)
{
	region_deregister_mrs(mem);
	if (mem->memfd >= 0)
		free_memfd(mem->memfd, mem->addr, mem->len);
}

void regions_close(struct regions *regions)
{
	struct mem *mem;
	for (size_t i = 0; (mem = table_next(&regions->mems, &i));)
		detach(mem);
	loop_timer_stop(regions->loop, &regions->pinning.timer);
	table_destroy(&regions->mems);
	range_index_destroy(&regions->in_host);
	range_index_destroy(&regions->on_devices);
	devices_close(&regions->devices);
	nearness_close(&regions->nearness);
}

static void report_deregistered(struct task *task)
{
	op_report_alone(container_of(task, struct op, report), 0);
}

static int new_mem(struct regions *regions, uint8_t *addr, size_t len, struct device *device,
		   uint32_t rights, struct mem **made)
{
	static const struct op_type type = {.name = "deregister"};
	if (rights & ~(uint32_t)ALL_RIGHTS)
		return fail(-EINVAL, "access 0x%x is not a set of FABRT_REMOTE_* rights", rights);
	struct mem *mem = table_add(&regions->mems);
	struct op *op = mem ? op_new(regions->loop, &type, report_deregistered) : NULL;
	if (!op) {
		if (mem)
			table_remove(&regions->mems, mem);
		return fail(-ENOMEM, "no memory for another region or window");
	}
	*mem = (struct mem){.key.mem = table_id(mem),
			    .addr = addr,
			    .len = len,
			    .device = device,
			    .rights = rights,
			    .holds = 1,
			    .deregistration = op,
			    .region = mem,
			    .memfd = -1};
	entropy_take(&regions->loop->entropy, mem->key.secret, sizeof mem->key.secret);
	key_set_for_device(&mem->key, device != NULL);
	key_set_mappable(&mem->key, false);
	list_init(&mem->windows);
	list_init(&mem->sibling);
	list_init(&mem->exports);
	list_init(&mem->mrs);
	list_init(&mem->in_pinning);
	*made = mem;
	return 0;
}

static int check_region(const fabrt_region_t *region)
{
	if (region->reserved[0] | region->reserved[1] | region->reserved[2])
		return fail(-EINVAL, "region->reserved must be zero");
	if (region->kind > FABRT_MEM_DMABUF)
		return fail(-EINVAL, "kind %u is not one of FABRT_MEM_*", region->kind);
	if ((!region->addr && region->kind != FABRT_MEM_DMABUF) || region->len == 0 ||
	    !range_fits((uintptr_t)region->addr, region->len, UINTPTR_MAX))
		return fail(-EINVAL, "%zu bytes at %p are not a valid region", region->len,
			    region->addr);
	return 0;
}

/* The application may change the protection later, so a right that the mapping lacks is no error.
 * If the kernel cannot be asked, the application is trusted. */
static void find_unsure_rights(const struct regions *regions, struct mem *mem)
{
	struct mem *region = mem->region;
	if (mem->device || !mem->rights)
		return;
	if (!region->knows_protection) {
		int protection = mapping_protection(region->addr, region->len);
		region->knows_protection = protection >= 0;
		region->protection =
			(uint8_t)(protection < 0 ? PROT_READ | PROT_WRITE : protection);
	}
	if (region->protection & PROT_WRITE)
		return;
	bool is_readable = region->protection & PROT_READ;
	mem->unsure_rights =
		mem->rights & (is_readable ? ~(uint32_t)FABRT_REMOTE_READ : ALL_RIGHTS);
	if (!mem->unsure_rights || region->has_warned)
		return;
	region->has_warned = true;
	log_line(&regions->loop->settings, LOG_WARN,
		 "the region of %zu bytes at %p has %s pages: a peer's %s there fails with -EACCES",
		 region->len, (void *)region->addr, is_readable ? "read-only" : "inaccessible",
		 is_readable ? "write or atomic" : "access");
}

NOINLINE int mem_check_mapping(const struct mem *mem, bool stores, uint64_t offset, uint64_t extent)
{
	int protection = mapping_protection(mem->addr + offset, extent);
	return protection > 0 && protection & (stores ? PROT_WRITE : PROT_READ) ? 0 : -EACCES;
}

/* The application picks a dmabuf region's addresses, so they may collide with other memory. */
static bool is_found_by_address(const struct mem *mem)
{
	return !mem->parent && (!mem->device || mem->device->kind != FABRT_MEM_DMABUF);
}

static struct range_index *index_of(struct regions *regions, const struct mem *region)
{
	return region->device ? &regions->on_devices : &regions->in_host;
}

static int attach_to_rails(struct regions *regions, struct mem *region, const struct claim *claim,
			   const uint32_t *rails, size_t rail_count)
{
	int rc = region_choose_rails(regions, region, rails, rail_count);
	if (rc == 0)
		rc = region_pin(regions, region, claim->why_staged);
	if (rc == 0)
		return 0;
	region_deregister_mrs(region);
	op_free(region->deregistration);
	table_remove(&regions->mems, region);
	return rc;
}

static int new_region(struct regions *regions, const fabrt_region_t *region,
		      const struct claim *claim, const uint32_t *rails, size_t rail_count,
		      struct mem **made)
{
	int rc = new_mem(regions, region->addr, region->len, claim->device, region->access, made);
	if (rc < 0)
		return rc;
	find_unsure_rights(regions, *made);
	return attach_to_rails(regions, *made, claim, rails, rail_count);
}

int mem_register(struct regions *regions, const fabrt_region_t *region, const uint32_t *rails,
		 size_t rail_count, struct mem **made)
{
	struct claim claim;
	int rc = check_region(region);
	if (rc == 0)
		rc = devices_claim(&regions->devices, region, &claim);
	if (rc < 0)
		return rc;
	rc = new_region(regions, region, &claim, rails, rail_count, made);
	if (rc < 0 && claim.device)
		device_release_now(claim.device);
	uintptr_t first = (uintptr_t)region->addr;
	if (rc == 0 && is_found_by_address(*made))
		range_index_add(index_of(regions, *made), &(*made)->range, first,
				first + region->len - 1);
	return rc;
}

#define READ_AND_WRITE (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE)

/* A key is mappable if it allows just the loads and stores that the memfd does. Only a seal keeps a
 * process from opening a memfd again for writing, and a seal binds every process. So the rights of
 * the region decide whether its peers map it only to read, or to read and write. */
static void decide_mappable(struct mem *mem)
{
	const struct mem *region = mem->region;
	uint32_t allowed = region->is_sealed ? FABRT_REMOTE_READ : READ_AND_WRITE;
	key_set_mappable(&mem->key, region->memfd >= 0 && mem->len > 0 && !mem->unsure_rights &&
					    (mem->rights & READ_AND_WRITE) == allowed);
}

int mem_allocate(struct regions *regions, size_t len, uint32_t rights, struct mem **made)
{
	fabrt_region_t region = {.len = len, .access = rights, .kind = FABRT_MEM_HOST};
	if (len == 0)
		return fail(-EINVAL, "a region cannot be empty");
	if (len > PTRDIFF_MAX)
		return fail(-ENOMEM, "%zu bytes do not fit in the address space", len);
	bool is_sealed = (rights & READ_AND_WRITE) == FABRT_REMOTE_READ;
	int fd = memfd_open("fabrt-region", len, !is_sealed, &region.addr);
	if (fd < 0)
		return fd;
	int rc = mem_register(regions, &region, NULL, 0, made);
	if (rc < 0) {
		free_memfd(fd, region.addr, len);
		return rc;
	}
	(*made)->memfd = fd;
	(*made)->is_sealed = is_sealed;
	decide_mappable(*made);
	return 0;
}

int mem_window(struct regions *regions, struct mem *of, uint64_t offset, size_t len,
	       uint32_t rights, struct mem **made)
{
	if (!range_fits(offset, len, of->len))
		return fail(-ERANGE, "a window of %zu bytes at %" PRIu64 " does not fit in %zu",
			    len, offset, of->len);
	int rc = new_mem(regions, address_plus(of->addr, offset), len, of->device, rights, made);
	if (rc < 0)
		return rc;
	(*made)->parent = of;
	(*made)->region = of->region;
	find_unsure_rights(regions, *made);
	decide_mappable(*made);
	list_append(&of->windows, &(*made)->sibling);
	mem_hold(of);
	return 0;
}

NOINLINE void mem_free(struct regions *regions, struct mem *mem)
{
	do {
		struct mem *parent = mem->parent;
		detach(mem);
		if (!parent && mem->device)
			device_release(mem->device);
		op_end(mem->deregistration, 0);
		table_remove(&regions->mems, mem);
		mem = parent;
	} while (mem && --mem->holds == 0);
}

static void revoke_one(struct regions *regions, struct mem *mem)
{
	mem->revoked = true;
	list_remove(&mem->sibling);
	if (is_found_by_address(mem))
		range_index_remove(index_of(regions, mem), &mem->range);
	regions->revoke_exports(mem);
	mem_release(regions, mem);
}

/* Revokes the windows first. There is no recursion, because windows can nest to any depth. */
void mem_deregister(struct regions *regions, struct mem *mem, const fabrt_op_t *options)
{
	op_accept(mem->deregistration, options);
	for (struct mem *at = mem; at;) {
		while (!list_empty(&at->windows))
			at = list_first(&at->windows, struct mem, sibling);
		struct mem *next = at == mem ? NULL : at->parent;
		revoke_one(regions, at);
		at = next;
	}
}

static struct mem *find_live(const struct regions *regions, uint64_t id)
{
	struct mem *mem = table_find(&regions->mems, id);
	return mem && !mem->revoked ? mem : NULL;
}

struct mem *mem_find(const struct regions *regions, fabrt_mem_t handle)
{
	struct mem *mem = find_live(regions, handle.id);
	if (!mem)
		error_set("the handle names no region or window of this runtime");
	return mem;
}

struct mem *mem_find_key(const struct regions *regions, const struct key *key)
{
	struct mem *mem = find_live(regions, key->mem);
	return mem && key_secrets_match(&mem->key, key) ? mem : NULL;
}

struct mem *mem_find_address(struct regions *regions, const void *addr, size_t len)
{
	uintptr_t first = (uintptr_t)addr, last = first + len - 1;
	struct range *range = len && regions->on_devices.count > 0
				      ? range_index_find(&regions->on_devices, first, last)
				      : NULL;
	if (len && !range)
		range = range_index_find(&regions->in_host, first, last);
	return range ? container_of(range, struct mem, range) : NULL;
}
