#include "bus.h"

#include <stdlib.h>
#include <string.h>

#include "exports.h"
#include "memory.h"

#define TIME_ON_BUS_NS UINT64_C(45000000)

struct posted_write {
	struct posted_write *next;
	const struct arena *arena;
	uint8_t *to;
	size_t len;
	uint64_t lands_at; /* even without a flush */
	uint8_t data[];
};

static struct posted_write *posted, **posted_end = &posted;

static struct bus_range describe(uint64_t address, uint64_t len)
{
	const struct block *block = block_paging(address, len);
	if (!block)
		return (struct bus_range){.kind = BUS_HOST};
	return (struct bus_range){block->arena->kind, block->arena->device, address, len};
}

struct bus_range bus_describe(uint64_t address, uint64_t len)
{
	LOCK();
	return describe(address, len);
}

struct bus_range bus_import(int fd)
{
	LOCK();
	uint64_t address, len;
	if (!export_find(fd, &address, &len))
		return (struct bus_range){.kind = BUS_HOST};
	struct block *block = block_paging(address, len);
	if (block)
		block->needs_read = block->export_needs_read;
	return describe(address, len);
}

static struct block *reached(uint64_t address, size_t len)
{
	struct block *block = block_paging(address, len);
	REQUIRE(block, "a NIC reaches for device memory that is not allocated");
	return block;
}

bool bus_find_mapping(uint64_t address, struct bus_range *mapping)
{
	LOCK();
	*mapping = block_mapping(reached(address, 1), address);
	return *contexts_pushed() > 0;
}

bool bus_attach(uint64_t address)
{
	LOCK();
	struct block *block = reached(address, 1);
	if (block->arena->kind == BUS_CUDA && standin_board()->cuda_lacks_rdma)
		return false;
	block->registrations++;
	return true;
}

void bus_detach(uint64_t address)
{
	LOCK();
	reached(address, 1)->registrations--;
}

static struct block *accessed(uint64_t address, size_t len)
{
	struct block *block = reached(address, len);
	REQUIRE(block->arena->kind != BUS_CUDA || block->syncs_memops ||
			*block->context_syncs_memops,
		"RDMA on CUDA memory whose memory operations were not made synchronous");
	return block;
}

void bus_write(uint64_t address, const void *from, size_t len)
{
	LOCK();
	const struct block *block = accessed(address, len);
	if (!block->needs_read &&
	    (block->arena->kind != BUS_CUDA || standin_board()->cuda_write_ordering)) {
		memcpy(block_bytes(block, address), from, len);
		return;
	}
	struct posted_write *write = malloc(sizeof *write + len);
	REQUIRE(write, "no memory for a write of %zu bytes", len);
	*write = (struct posted_write){NULL, block->arena, block_bytes(block, address), len,
				       block->needs_read ? now_ns() + TIME_ON_BUS_NS : UINT64_MAX};
	memcpy(write->data, from, len);
	*posted_end = write;
	posted_end = &write->next;
}

void bus_read(uint64_t address, void *to, size_t len)
{
	LOCK();
	const struct block *block = accessed(address, len);
	bus_land_writes(block->arena);
	memcpy(to, block_bytes(block, address), len);
}

static void land_writes(const struct arena *arena, uint64_t due_by)
{
	for (posted_end = &posted; *posted_end;) {
		struct posted_write *write = *posted_end;
		if (write->arena != arena || write->lands_at > due_by) {
			posted_end = &write->next;
			continue;
		}
		memcpy(write->to, write->data, write->len);
		*posted_end = write->next;
		free(write);
	}
}

void bus_land_writes(const struct arena *arena)
{
	land_writes(arena, UINT64_MAX);
}

void bus_land_old_writes(const struct arena *arena)
{
	land_writes(arena, now_ns());
}
