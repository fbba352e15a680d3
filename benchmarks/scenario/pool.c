#include "pool.h"

static size_t stride(const struct pool *pool)
{
	return 2 * pool->shape.slot_bytes;
}

static size_t slots_per_region(const struct pool *pool)
{
	return pool->shape.slots / pool->shape.regions;
}

static uint64_t *slot_at(const struct pool *pool, size_t slot)
{
	return (uint64_t *)(pool->memory + slot * stride(pool));
}

static void fill(struct pool *pool, uint64_t seed)
{
	size_t words = pool->shape.slot_bytes / sizeof(uint64_t);

	for (size_t slot = 0; slot < pool->shape.slots; slot++) {
		uint64_t *content = slot_at(pool, slot);

		for (size_t i = 0; i < words; i++)
			content[i] = seed++;
	}
}

static void register_region(struct pool *pool, fabrt_t *rt, size_t index)
{
	fabrt_region_t region = {
		.addr = slot_at(pool, index * slots_per_region(pool)),
		.len = slots_per_region(pool) * stride(pool) - pool->shape.slot_bytes,
		.access = FABRT_REMOTE_READ | FABRT_REMOTE_WRITE,
	};
	fabrt_mem_t mem;

	must(fabrt_register(rt, &region, &mem));
	must(fabrt_key(rt, mem, &pool->keys[index]));
}

void pool_open(struct pool *pool, fabrt_t *rt, struct pool_shape shape, uint64_t seed)
{
	pool->shape = shape;
	pool->memory = allocate(shape.slots, stride(pool));
	pool->keys = allocate(shape.regions, sizeof *pool->keys);
	fill(pool, seed);
	for (size_t i = 0; i < shape.regions; i++)
		register_region(pool, rt, i);
}

uint64_t pool_digest(const struct pool *pool)
{
	size_t words = pool->shape.slot_bytes / sizeof(uint64_t);
	uint64_t digest = 0;

	for (size_t slot = 0; slot < pool->shape.slots; slot++) {
		const uint64_t *content = slot_at(pool, slot);

		for (size_t i = 0; i < words; i++)
			digest = digest * 33 + content[i];
	}
	return digest;
}

static uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return *state >> 32;
}

fabrt_segment_t *pool_scatter(const struct pool *pool, const fabrt_key_t *their_keys)
{
	fabrt_segment_t *segments = allocate(pool->shape.slots, sizeof *segments);
	uint64_t random = 0;

	for (size_t slot = 0; slot < pool->shape.slots; slot++) {
		size_t place = next_random(&random) % (slot + 1);

		segments[slot] = segments[place];
		segments[place] = (fabrt_segment_t){
			.addr = slot_at(pool, slot),
			.len = pool->shape.slot_bytes,
			.key = &their_keys[slot / slots_per_region(pool)],
			.offset = slot % slots_per_region(pool) * stride(pool),
		};
	}
	return segments;
}
