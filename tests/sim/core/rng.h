/* The only source of randomness, also for libsodium. The same seed gives the same numbers.
 *
 * Never draw twice where C leaves the order of evaluation open, as in the arguments of one call. A
 * seed must give the same run with every compiler. */
#ifndef SIM_CORE_RNG_H
#define SIM_CORE_RNG_H

#include "runtime/base.h"

/* Call this once, before libsodium is used. */
void rng_load_sodium(void);
void rng_seed(uint64_t seed);

uint64_t rng_next(void);
/* @bound must not be 0. */
uint64_t rng_below(uint64_t bound);
/* Both limits are included. */
uint64_t rng_between(uint64_t min, uint64_t max);
/* Returns a number from 0 to @max. Each order of magnitude is about equally likely. */
uint64_t rng_scaled(uint64_t max);
bool rng_percent(unsigned percent);

#endif
