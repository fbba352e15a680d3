#include "core/rng.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static uint64_t state;

void rng_seed(uint64_t seed)
{
	state = seed;
	state = rng_next();
}

/* SplitMix64. */
uint64_t rng_next(void)
{
	state += UINT64_C(0x9e3779b97f4a7c15);
	uint64_t mixed = (state ^ state >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
	return mixed ^ mixed >> 31;
}

uint64_t rng_below(uint64_t bound)
{
	return rng_next() % bound;
}

uint64_t rng_between(uint64_t min, uint64_t max)
{
	return min + rng_below(max - min + 1);
}

uint64_t rng_scaled(uint64_t max)
{
	unsigned bits = 64 - (unsigned)__builtin_clzll(max | 1);
	return rng_between(0, max >> rng_below(bits));
}

bool rng_percent(unsigned percent)
{
	return rng_below(100) < percent;
}

static const char *sodium_name(void)
{
	return "seeded";
}

static uint32_t sodium_word(void)
{
	return (uint32_t)rng_next();
}

static void sodium_bytes(void *to, size_t size)
{
	for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
		uint64_t word = rng_next();
		memcpy((uint8_t *)to + done, &word, min_u64(sizeof word, size - done));
	}
}

void rng_load_sodium(void)
{
	static randombytes_implementation seeded = {
		.implementation_name = sodium_name, .random = sodium_word, .buf = sodium_bytes};
	/* sodium_init draws random bytes. Calling it now keeps that out of the first run. */
	if (randombytes_set_implementation(&seeded) < 0 || sodium_init() < 0)
		abort();
}
