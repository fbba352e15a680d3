#include "memory.h"

#include "../cli.h"
#include "pattern.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static const struct {
	uint32_t region_kind;
	const struct device_driver *driver; /* NULL for host memory. */
} kinds[MEMORY_KIND_COUNT] = {
	[MEMORY_HOST] = {FABRT_MEM_HOST, NULL},
	[MEMORY_CUDA] = {FABRT_MEM_CUDA, &cuda_driver},
	[MEMORY_GAUDI] = {FABRT_MEM_GAUDI, &gaudi_driver},
};

/* A process uses at most one device of each kind. */
static struct device devices[MEMORY_KIND_COUNT];
static char error[400];

const char *memory_error(void)
{
	return error;
}

static bool fail(const char *why)
{
	snprintf(error, sizeof error, "%s", why);
	return false;
}

static bool fail_to_allocate(uint64_t len, const char *why)
{
	snprintf(error, sizeof error, "cannot allocate %" PRIu64 " bytes: %s", len, why);
	return false;
}

bool memory_open_device(enum memory_kind kind, int ordinal)
{
	return !kinds[kind].driver || devices[kind].context ||
	       kinds[kind].driver->open(&devices[kind], ordinal) || fail(device_error());
}

void memory_close_devices(void)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (devices[i].context)
			kinds[i].driver->close(&devices[i]);
}

static unsigned char *map_zeroes(uint64_t len)
{
	void *mapped = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mapped != MAP_FAILED)
		return mapped;
	fail_to_allocate(len, strerror(errno));
	return NULL;
}

/* A region cannot be empty, so operations of size 0 get one byte. */
static uint64_t allocation_len(const struct plan *plan)
{
	return plan->size ? plan_memory(plan) : 1;
}

static bool allocate(struct memory *memory, fabrt_t *rt, uint32_t access)
{
	enum memory_kind kind = memory->plan->memory;
	uint64_t len = allocation_len(memory->plan);

	if (kind == MEMORY_ALLOCATED) {
		void *base;
		int rc = fabrt_alloc(rt, len, access, &base, &memory->allocation);

		memory->base = base;
		return rc == 0 || fail_to_allocate(len, fabrt_error());
	}
	if (kind == MEMORY_HOST) {
		memory->base = map_zeroes(len);
		return memory->base != NULL;
	}
	memory->base = kinds[kind].driver->allocate(&devices[kind], len);
	return memory->base || fail_to_allocate(len, device_error());
}

static int add_region(struct memory *memory, fabrt_t *rt, uint32_t access)
{
	const struct plan *plan = memory->plan;
	uint64_t spacing = allocation_len(plan) / plan->regions;
	uint64_t offset = memory->region_count * spacing;
	fabrt_mem_t *mem = &memory->regions[memory->region_count];
	fabrt_region_t region = {
		.addr = memory->base + offset,
		.len = spacing - plan_gap(plan),
		.access = access,
		.kind = kinds[plan->memory].region_kind,
	};

	if (plan->memory != MEMORY_ALLOCATED)
		return fabrt_register(rt, &region, mem);
	if (plan->regions > 1)
		return fabrt_window(rt, memory->allocation, offset, region.len, access, mem);
	*mem = memory->allocation;
	return 0;
}

bool memory_create(struct memory *memory, const struct plan *plan, fabrt_t *rt, uint32_t access)
{
	*memory = (struct memory){.plan = plan,
				  .regions = calloc(plan->regions, sizeof(fabrt_mem_t))};
	if (!memory->regions)
		return fail("out of memory");
	if (!allocate(memory, rt, access))
		return false;
	for (; memory->region_count < plan->regions; memory->region_count++)
		if (add_region(memory, rt, access) < 0)
			return fail(fabrt_error());
	return true;
}

/* Only a closing runtime refuses, and then no peer can reach the memory any more. */
uint64_t memory_deregister(const struct memory *memory, fabrt_t *rt, const fabrt_op_t *op)
{
	uint64_t started = 0;

	if (memory->allocation.id)
		return fabrt_deregister(rt, memory->allocation, op) == 0;
	for (uint64_t i = 0; i < memory->region_count; i++)
		started += fabrt_deregister(rt, memory->regions[i], op) == 0;
	return started;
}

void memory_free(struct memory *memory)
{
	const struct plan *plan = memory->plan;

	if (memory->base && plan->memory == MEMORY_HOST)
		munmap(memory->base, allocation_len(plan));
	else if (memory->base && kinds[plan->memory].driver)
		kinds[plan->memory].driver->free(&devices[plan->memory], memory->base);
	free(memory->regions);
}

/* The contiguous bytes at the start of a range of the data. */
struct extent {
	unsigned char *addr;
	uint64_t len;
};

static struct extent extent_at(const struct memory *memory, uint64_t offset, uint64_t len)
{
	const struct plan *plan = memory->plan;

	if (plan_gap(plan) == 0)
		return (struct extent){memory->base + offset, len};
	uint64_t until_gap = plan->size - offset % plan->size;
	return (struct extent){memory->base + offset + offset / plan->size * plan_gap(plan),
			       len < until_gap ? len : until_gap};
}

static bool fill_extent(enum memory_kind kind, struct extent extent, uint64_t seed)
{
	const struct device_driver *driver = kinds[kind].driver;
	unsigned char *host = driver ? map_zeroes(extent.len) : extent.addr;

	if (!host)
		return false;
	pattern_fill(host, extent.len, seed);
	if (!driver)
		return true;
	bool filled = driver->upload(&devices[kind], extent.addr, host, extent.len) &&
		      driver->synchronize(&devices[kind]);
	munmap(host, extent.len);
	return filled || fail(device_error());
}

static bool digest_extent(enum memory_kind kind, struct extent extent, uint64_t *digest)
{
	const struct device_driver *driver = kinds[kind].driver;

	if (!driver) {
		*digest = pattern_digest(extent.addr, extent.len);
		return true;
	}
	unsigned char *host = map_zeroes(extent.len);
	if (!host)
		return false;
	bool copied = driver->download(&devices[kind], host, extent.addr, extent.len);
	*digest = pattern_digest(host, extent.len);
	munmap(host, extent.len);
	return copied || fail(device_error());
}

bool memory_fill(const struct memory *memory, uint64_t offset, uint64_t len, uint64_t seed)
{
	for (uint64_t done = 0; done < len;) {
		struct extent extent = extent_at(memory, offset + done, len - done);

		if (!fill_extent(memory->plan->memory, extent, seed + done))
			return false;
		done += extent.len;
	}
	return true;
}

bool memory_digest(const struct memory *memory, uint64_t offset, uint64_t len, uint64_t *digest)
{
	*digest = 0;
	for (uint64_t done = 0; done < len;) {
		struct extent extent = extent_at(memory, offset + done, len - done);
		uint64_t part;

		if (!digest_extent(memory->plan->memory, extent, &part))
			return false;
		*digest = *digest * 33 + part;
		done += extent.len;
	}
	return true;
}
