/* Registered memory in equal slots, each followed by a gap, so that no two segments can merge. */
#ifndef SCENARIO_POOL_H
#define SCENARIO_POOL_H

#include "loop.h"

struct pool_shape {
	size_t slots;
	size_t slot_bytes;
	size_t regions;
};

struct pool {
	struct pool_shape shape;
	char *memory;
	fabrt_key_t *keys; /* One for each region. */
};

/* Pools with different seeds differ in every word. */
void pool_open(struct pool *pool, fabrt_t *rt, struct pool_shape shape, uint64_t seed);
uint64_t pool_digest(const struct pool *pool);

/* A segment for each slot, in random order, to the same slot of the pool that has those keys. */
fabrt_segment_t *pool_scatter(const struct pool *pool, const fabrt_key_t *their_keys);

#endif
