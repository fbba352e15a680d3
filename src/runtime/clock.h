/* The monotonic clock, in nanoseconds. The simulation links its own implementation. */
#ifndef FABRT_RUNTIME_CLOCK_H
#define FABRT_RUNTIME_CLOCK_H

#include <stdint.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

uint64_t clock_now(void);
/* Lags clock_now by up to a few milliseconds, and is several times cheaper. */
uint64_t clock_coarse(void);

#endif
