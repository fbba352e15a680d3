/* The one source of chance. The same seed gives the same throws, libsodium's included.
 *
 * Never throw twice where C leaves the order open, as among a call's arguments: a seed must mean
 * the same run under every compiler. */
#ifndef SIM_CORE_RNG_H
#define SIM_CORE_RNG_H

#include "runtime/base.h"

/* Once, before libsodium is used. */
void rng_load_sodium(void);
void rng_seed(uint64_t seed);

uint64_t rng_next(void);
/* @bound is not 0. */
uint64_t rng_below(uint64_t bound);
/* Both ends included. */
uint64_t rng_between(uint64_t min, uint64_t max);
/* From 0 to @most, with each order of magnitude about as likely as the next. */
uint64_t rng_scaled(uint64_t max);
bool rng_percent(unsigned percent);

#endif
