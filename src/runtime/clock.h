/* The clock: a seam that the simulation replaces. Times are monotonic nanoseconds. */
#ifndef FABRT_RUNTIME_CLOCK_H
#define FABRT_RUNTIME_CLOCK_H

#include <stdint.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

uint64_t clock_now(void);
/* Up to a few milliseconds behind, and several times cheaper. */
uint64_t clock_coarse(void);

#endif
