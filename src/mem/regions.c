#include "mem/regions.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mem/exposures.h"
#include "runtime/error.h"

#define ALL_RIGHTS (FABRT_REMOTE_READ | FABRT_REMOTE_WRITE | FABRT_REMOTE_ATOMIC)

int regions_open(struct regions *regions, struct loop *loop, struct rails *rails,
		 void (*recall)(struct mem *mem))
{
	*regions = (struct regions){.loop = loop, .rails = rails, .recall = recall};
	table_init(&regions->mems, sizeof(struct mem));
	if (loop->settings.mem_kind != MEM_KIND_AUTO)
		return fail(-ENOTSUP, "mem_kind is not supported: only host memory is");
	return 0;
}

void regions_close(struct regions *regions)
{
	struct mem *mem;
	for (size_t i = 0; (mem = table_next(&regions->mems, &i));)
		region_conceal(mem);
	table_destroy(&regions->mems);
}

static void report_deregistered(struct task *task)
{
	op_report_alone(container_of(task, struct op, report), 0);
}

static int new_mem(struct regions *regions, uint8_t *addr, size_t len, uint32_t rights,
		   struct mem **made)
{
	static const struct op_type type = {.name = "deregister"};
	if (rights & ~(uint32_t)ALL_RIGHTS)
		return fail(-EINVAL, "access 0x%x is no set of FABRT_REMOTE_* rights", rights);
	struct mem *mem = table_add(&regions->mems);
	struct op *op = mem ? op_new(regions->loop, &type, report_deregistered) : NULL;
	if (!op) {
		if (mem)
			table_remove(&regions->mems, mem);
		return fail(-ENOMEM, "no memory for another region or window");
	}
	op_accept(op, &(fabrt_op_t){0});
	*mem = (struct mem){.key.mem = table_id(mem),
			    .addr = addr,
			    .len = len,
			    .rights = rights,
			    .holds = 1,
			    .deregistration = op,
			    .region = mem};
	entropy_take(&regions->loop->entropy, mem->key.secret, sizeof mem->key.secret);
	list_init(&mem->windows);
	list_init(&mem->sibling);
	list_init(&mem->loans);
	list_init(&mem->exposures);
	*made = mem;
	return 0;
}

/* Or a peer's write would crash the process much later. An asynchronous msync does nothing else. */
static bool is_mapped(uint8_t *addr, size_t len)
{
	size_t lead = (uintptr_t)addr % (size_t)sysconf(_SC_PAGESIZE);
	return msync(addr - lead, lead + len, MS_ASYNC) == 0 || errno != ENOMEM;
}

static int check_region(const fabrt_region_t *region)
{
	if (region->reserved[0] | region->reserved[1] | region->reserved[2])
		return fail(-EINVAL, "region->reserved must be zero");
	if (region->kind > FABRT_MEM_DMABUF)
		return fail(-EINVAL, "kind %u is none of FABRT_MEM_*", region->kind);
	if (region->kind > FABRT_MEM_HOST)
		return fail(-ENOTSUP, "device memory is not supported: only host memory is");
	if (!region->addr || region->len == 0 ||
	    !range_fits((uintptr_t)region->addr, region->len, UINTPTR_MAX))
		return fail(-EINVAL, "%zu bytes at %p are no region", region->len, region->addr);
	if (!is_mapped(region->addr, region->len))
		return fail(-EFAULT, "not all of the %zu bytes at %p are mapped", region->len,
			    region->addr);
	return 0;
}

static int place_region(struct regions *regions, struct mem *region, const uint32_t *rails,
			size_t rail_count)
{
	int rc = region_choose_rails(regions, region, rails, rail_count);
	if (rc == 0)
		rc = region_pin(regions, region);
	if (rc == 0)
		return 0;
	region_conceal(region);
	op_free(region->deregistration);
	table_remove(&regions->mems, region);
	return rc;
}

int mem_register(struct regions *regions, const fabrt_region_t *region, const uint32_t *rails,
		 size_t rail_count, struct mem **made)
{
	int rc = check_region(region);
	if (rc == 0)
		rc = new_mem(regions, region->addr, region->len, region->access, made);
	if (rc == 0)
		rc = place_region(regions, *made, rails, rail_count);
	if (rc < 0)
		return rc;
	uintptr_t first = (uintptr_t)region->addr;
	ranges_add(&regions->by_address, &(*made)->range, first, first + region->len - 1);
	return 0;
}

int mem_window(struct regions *regions, struct mem *of, uint64_t offset, size_t len,
	       uint32_t rights, struct mem **made)
{
	if (!range_fits(offset, len, of->len))
		return fail(-ERANGE, "a window of %zu bytes at %" PRIu64 " does not fit in %zu",
			    len, offset, of->len);
	int rc = new_mem(regions, of->addr + offset, len, rights, made);
	if (rc < 0)
		return rc;
	(*made)->parent = of;
	(*made)->region = of->region;
	list_append(&of->windows, &(*made)->sibling);
	mem_hold(of);
	return 0;
}

void mem_release(struct regions *regions, struct mem *mem)
{
	while (mem && --mem->holds == 0) {
		struct mem *parent = mem->parent;
		region_conceal(mem);
		op_end(mem->deregistration, 0);
		table_remove(&regions->mems, mem);
		mem = parent;
	}
}

static void revoke_one(struct regions *regions, struct mem *mem)
{
	mem->revoked = true;
	list_remove(&mem->sibling);
	if (!mem->parent)
		ranges_remove(&regions->by_address, &mem->range);
	regions->recall(mem);
	mem_release(regions, mem);
}

/* Windows first, and without recursion, since they nest as deep as the caller likes. */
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

struct mem *mem_find_address(const struct regions *regions, const void *addr, size_t len)
{
	uintptr_t first = (uintptr_t)addr;
	struct range *range =
		len ? ranges_find(&regions->by_address, first, first + len - 1) : NULL;
	return range ? container_of(range, struct mem, range) : NULL;
}
