/* The memory of the usual target: one region, in the file that the target shares with its test.
 * With TARGET_MEMORY=allocated the region is from fabrt_alloc, and both processes map it over that
 * part of the file. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "memfds.h"
#include "require.h"
#include "target_memory.h"

static struct shared *shared;

void target_memory_init(struct shared *mapping)
{
	shared = mapping;
}

static void allocate(fabrt_t *rt)
{
	void *addr;

	require(fabrt_alloc(rt, TARGET_MEMORY, ALL_RIGHTS, &addr, &shared->mem) == 0, "allocate");
	require(mremap(addr, 0, TARGET_MEMORY, MREMAP_MAYMOVE | MREMAP_FIXED, shared->memory) !=
			MAP_FAILED,
		"map its memory again");
	shared->memfd = find_region_memfd();
	require(shared->memfd > 0, "find its memfd");
}

void target_memory_start(fabrt_t *rt)
{
	const char *kind = getenv("TARGET_MEMORY");
	fabrt_region_t all = {.addr = shared->memory, .len = TARGET_MEMORY, .access = ALL_RIGHTS};

	if (kind && strcmp(kind, "allocated") == 0)
		allocate(rt);
	else
		require(fabrt_register(rt, &all, &shared->mem) == 0, "register its memory");
	require(fabrt_key(rt, shared->mem, &shared->key) == 0, "get its key");
}

uint64_t target_memory_digest(void)
{
	return digest_of(shared->memory, shared->watched_len);
}

void target_memory_close(fabrt_t *rt)
{
	require(fabrt_close(rt) == 0, "close its runtime");
}
