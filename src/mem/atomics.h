/* Atomics on host memory. A CPU runs them, because those of a NIC are not atomic with a CPU's. */
#ifndef FABRT_MEM_ATOMICS_H
#define FABRT_MEM_ATOMICS_H

#include <stdbool.h>
#include <stdint.h>

/* @at must be aligned to @width, which is 4 or 8. Returns the old value, zero-extended. */
uint64_t atomic_apply(void *at, uint32_t kind, uint32_t width, uint64_t operand, uint64_t expected);

/* @width is 4 or 8. */
static inline bool atomic_is_aligned(const void *at, uint64_t width)
{
	return ((uintptr_t)at & (width - 1)) == 0;
}

#endif
