#include "memory.h"

#include "driver.h"
#include "pattern.h"

#include <errno.h>
#include <sys/mman.h>

static const struct {
	uint32_t region_kind;
	const struct driver *driver;
} kinds[MEMORY_KIND_COUNT] = {
	[MEMORY_HOST] = {FABRT_MEM_HOST, NULL},
	[MEMORY_CUDA] = {FABRT_MEM_CUDA, &cuda_driver},
	[MEMORY_GAUDI] = {FABRT_MEM_GAUDI, &gaudi_driver},
};

static const struct driver *driver_of(const struct plan *plan)
{
	return kinds[plan->memory].driver;
}

const char *memory_error(void)
{
	return driver_error();
}

bool memory_open(enum memory_kind kind, int device)
{
	return !kinds[kind].driver || kinds[kind].driver->open(device);
}

void memory_close_all(void)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (kinds[i].driver)
			kinds[i].driver->close();
}

static unsigned char *map_zeroes(uint64_t len)
{
	void *memory = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory != MAP_FAILED)
		return memory;
	driver_fail("%s", strerror(errno));
	return NULL;
}

unsigned char *memory_allocate(const struct plan *plan)
{
	uint64_t address;

	if (plan_is_on_host(plan))
		return map_zeroes(plan_region_len(plan));
	if (!driver_of(plan)->allocate(plan_region_len(plan), &address))
		return NULL;
	return (unsigned char *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

void memory_free(const struct plan *plan, unsigned char *memory)
{
	if (memory && plan_is_on_host(plan))
		munmap(memory, plan_region_len(plan));
	else if (memory)
		driver_of(plan)->release((uintptr_t)memory);
}

fabrt_region_t memory_region(const struct plan *plan, unsigned char *memory, uint32_t access)
{
	return (fabrt_region_t){
		.addr = memory,
		.len = plan_region_len(plan),
		.access = access,
		.kind = kinds[plan->memory].region_kind,
	};
}

bool memory_fill(const struct plan *plan, unsigned char *to, size_t len, uint64_t seed)
{
	if (plan_is_on_host(plan) || len == 0) {
		pattern_fill(to, len, seed);
		return true;
	}
	unsigned char *copy = map_zeroes(len);
	if (!copy)
		return false;
	pattern_fill(copy, len, seed);
	bool filled = driver_of(plan)->upload((uintptr_t)to, copy, len);
	munmap(copy, len);
	return filled;
}

bool memory_digest(const struct plan *plan, const unsigned char *from, size_t len, uint64_t *digest)
{
	if (plan_is_on_host(plan) || len == 0) {
		*digest = pattern_digest(from, len);
		return true;
	}
	unsigned char *copy = map_zeroes(len);
	if (!copy)
		return false;
	bool copied = driver_of(plan)->download(copy, (uintptr_t)from, len);
	*digest = pattern_digest(copy, len);
	munmap(copy, len);
	return copied;
}
