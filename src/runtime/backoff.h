/* Exponential backoff, for retries and for polling. */
#ifndef FABRT_RUNTIME_BACKOFF_H
#define FABRT_RUNTIME_BACKOFF_H

#include "runtime/base.h"

/* Returns @first doubled @retries times, but no more than @max. @first must be below 2^32. */
static inline uint64_t backoff(uint64_t first, uint64_t max, uint64_t retries)
{
	return min_u64(first << min_u64(retries, 32), max);
}

#endif
