/* The memory that one end holds for a plan, and its regions. The CPU may only touch host memory.
 * A function that returns false has set memory_error(). */
#ifndef BENCH_MEMORY_H
#define BENCH_MEMORY_H

#include "../../examples/device/device.h"
#include "plan.h"

#include <fabrt/fabrt.h>

struct memory {
	const struct plan *plan;
	unsigned char *base;
	fabrt_mem_t *regions;  /* plan->regions handles. */
	uint64_t region_count; /* How many of those are registered. */
	/* With MEMORY_ALLOCATED, all of the memory. Several regions are then windows on this. */
	fabrt_mem_t allocation;
};

/* Opens the process's device of this kind, which can take seconds. Does nothing if it is open. */
bool memory_open_device(enum memory_kind kind, int ordinal);

/* Closes the devices. Free all their memory first. */
void memory_close_devices(void);

/* Allocates and registers the plan's memory; the device must be open. Host memory is zero, and not
 * yet touched. Call memory_free even after a failure, which may leave some regions registered. */
bool memory_create(struct memory *memory, const struct plan *plan, fabrt_t *rt, uint32_t access);

/* Returns how many deregistrations it has started, each with @op. */
uint64_t memory_deregister(const struct memory *memory, fabrt_t *rt, const fabrt_op_t *op);

/* Deregister the regions or close the runtime first. Accepts a zeroed struct. */
void memory_free(struct memory *memory);

/* pattern_fill and pattern_digest for a range of the data. Offsets do not count gaps. */
bool memory_fill(const struct memory *memory, uint64_t offset, uint64_t len, uint64_t seed);
bool memory_digest(const struct memory *memory, uint64_t offset, uint64_t len, uint64_t *digest);

const char *memory_error(void);

#endif
