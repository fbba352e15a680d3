/* The memory of the usual target: one region, in the file that the target shares with its test. */
#include "require.h"
#include "target_memory.h"

static struct shared *shared;

void target_memory_init(struct shared *mapping)
{
	shared = mapping;
}

void target_memory_start(fabrt_t *rt)
{
	fabrt_region_t all = {.addr = shared->memory, .len = TARGET_MEMORY, .access = ALL_RIGHTS};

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
