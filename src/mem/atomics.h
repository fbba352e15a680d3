/* Atomics on host memory. They run on the owner's CPU: a NIC's are not atomic against it. */
#ifndef FABRT_MEM_ATOMICS_H
#define FABRT_MEM_ATOMICS_H

#include <stdint.h>

/* @at is aligned to @width, which is 4 or 8. Returns the old value, zero-extended. */
uint64_t atomic_apply(void *at, uint32_t kind, uint32_t width, uint64_t operand, uint64_t expected);

#endif
