#include "memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	SKEW = 512, /* all the alignment that an allocator promises */
};

static struct block *blocks; /* by address */

static uint64_t page_size(void)
{
	return (uint64_t)getpagesize();
}

bool is_page_aligned(uint64_t value)
{
	return value % page_size() == 0;
}

static uint64_t pages_for(uint64_t len)
{
	return (SKEW + len + page_size() - 1) / page_size() * page_size();
}

static uint8_t *reserve(int protection)
{
	void *start = mmap(NULL, ARENA_SIZE, protection,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	REQUIRE(start != MAP_FAILED, "no address space for a device");
	return start;
}

void arena_map(struct arena *arena)
{
	if (arena->bytes)
		return;
	arena->bytes = reserve(PROT_READ | PROT_WRITE);
	arena->base = (uintptr_t)(arena->kind == BUS_MANAGED ? arena->bytes : reserve(PROT_NONE));
	madvise(arena->bytes, ARENA_SIZE, MADV_DONTDUMP);
}

struct block *block_new(struct arena *arena, uint64_t len)
{
	static uint64_t last_id;
	if (len > ARENA_SIZE)
		return NULL;
	arena_map(arena);
	uint64_t start = arena->base + ARENA_RESERVED;
	struct block **place = &blocks;
	for (; *place && (*place)->address < start + pages_for(len); place = &(*place)->next)
		if ((*place)->arena == arena)
			start = (*place)->address - SKEW + pages_for((*place)->len);
	if (!range_holds(arena->base, ARENA_SIZE, start, pages_for(len)))
		return NULL;
	struct block *block = standin_allocate(sizeof *block);
	*block = (struct block){*place, arena, start + SKEW, len, .id = ++last_id};
	*place = block;
	return block;
}

void block_free(struct block *block)
{
	REQUIRE(!block->copies, "a copy still uses this device memory");
	REQUIRE(!block->registrations, "a NIC still has this device memory registered");
	bus_land_writes(block->arena);
	madvise(block_bytes(block, block->address - SKEW), pages_for(block->len), MADV_DONTNEED);
	struct block **place = &blocks;
	while (*place != block)
		place = &(*place)->next;
	*place = block->next;
	free(block);
}

struct block *block_at(uint64_t address)
{
	struct block *block = blocks;
	while (block && !range_holds(block->address, block->len, address, 1))
		block = block->next;
	return block;
}

struct block *block_of_context(const void *context)
{
	struct block *block = blocks;
	while (block && block->context != context)
		block = block->next;
	return block;
}

struct block *block_paging(uint64_t address, uint64_t len)
{
	struct block *block = blocks;
	while (block && !range_holds(block->address - SKEW, pages_for(block->len), address, len))
		block = block->next;
	return block;
}

struct block *block_holding(uint64_t address, uint64_t len)
{
	struct block *block = block_at(address);
	REQUIRE(block, "%#" PRIx64 " is no device address", address);
	REQUIRE(range_holds(block->address, block->len, address, len),
		"%" PRIu64 " bytes at %#" PRIx64 " run past their allocation", len, address);
	return block;
}

struct bus_range block_mapping(const struct block *block, uint64_t address)
{
	uint64_t size = block->mapping_size ? block->mapping_size : block->len;
	uint64_t offset = (address - block->address) / size * size, rest = block->len - offset;
	return (struct bus_range){block->arena->kind, block->arena->device, block->address + offset,
				  size < rest ? size : rest};
}

uint8_t *block_bytes(const struct block *block, uint64_t address)
{
	return block->arena->bytes + (address - block->arena->base);
}
