/* Device memory: addresses that fault on CPU access, and the bytes behind those addresses. */
#pragma once

#include "bus.h"
#include "rules.h"

#define ARENA_SIZE (UINT64_C(16) << 30)
/* No allocation lies in this many bytes at the start of an arena. */
#define ARENA_RESERVED (UINT64_C(2) << 20)

/* The memory of one device. */
struct arena {
	enum bus_kind kind;
	int device;
	uint64_t base;
	uint8_t *bytes;
};

struct block {
	struct block *next;
	struct arena *arena;
	uint64_t address, len;
	uint64_t id;
	void *context;
	bool is_vmm;
	bool needs_read;	/* only a read by the NIC flushes its writes */
	bool export_needs_read; /* that will be so once a NIC imports the export */
	uint64_t mapping_size;	/* 0 if the block is one mapping */
	bool syncs_memops;
	const bool *context_syncs_memops;
	unsigned copies, registrations; /* how many use the block now */
};

void arena_map(struct arena *arena);

/* Returns NULL if there is no room. The address is never page-aligned, and may reuse that of a
 * freed block. */
struct block *block_new(struct arena *arena, uint64_t len);
void block_free(struct block *block);
/* Each returns NULL if there is none. */
struct block *block_at(uint64_t address);
struct block *block_of_context(const void *context);
/* Returns the block whose pages contain the whole range. */
struct block *block_paging(uint64_t address, uint64_t len);
/* Returns the block that contains the whole range. It is a violation if there is none. */
struct block *block_holding(uint64_t address, uint64_t len);

/* Returns the part of the block that the driver has mapped together with @address. */
struct bus_range block_mapping(const struct block *block, uint64_t address);
uint8_t *block_bytes(const struct block *block, uint64_t address);
bool is_page_aligned(uint64_t value);

static inline bool range_holds(uint64_t start, uint64_t size, uint64_t address, uint64_t len)
{
	return address - start < size && len <= size - (address - start);
}
