/* The memory that one end holds for a plan. Only on the host may the CPU touch it.
 * What returns false, or NULL, has set memory_error. */
#ifndef BENCH_MEMORY_H
#define BENCH_MEMORY_H

#include "plan.h"

#include <fabrt/fabrt.h>

/* Chooses the process's device of that kind, which can take seconds. Only the first call counts. */
bool memory_open(enum memory_kind kind, int device);

/* Gives the devices back, once all their memory has been freed. */
void memory_close_all(void);

/* A region's worth, after memory_open. On the host it is zeroes, not yet touched. */
unsigned char *memory_allocate(const struct plan *plan);

/* NULL is fine. */
void memory_free(const struct plan *plan, unsigned char *memory);

fabrt_region_t memory_region(const struct plan *plan, unsigned char *memory, uint32_t access);

/* As pattern_fill and pattern_digest, on any part of it. */
bool memory_fill(const struct plan *plan, unsigned char *to, size_t len, uint64_t seed);
bool memory_digest(const struct plan *plan, const unsigned char *from, size_t len,
		   uint64_t *digest);

const char *memory_error(void);

#endif
