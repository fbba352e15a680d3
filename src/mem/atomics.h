/* Atomics on host memory. The owner's CPU runs them, as a NIC's are not atomic with a CPU's. */
#ifndef FABRT_MEM_ATOMICS_H
#define FABRT_MEM_ATOMICS_H

#include <stdint.h>

/* @at must be aligned to @width, which is 4 or 8. Returns the old value, zero-extended. */
uint64_t atomic_apply(void *at, uint32_t kind, uint32_t width, uint64_t operand, uint64_t expected);

#endif
