#include "runtime/pool.h"

#include "runtime/heap.h"

#define MAX_CACHED_BYTES (8 * MIB)
enum {
	MIN_SIZE_BITS = 7
};

void pool_init(struct pool *pool, size_t size)
{
	*pool = (struct pool){.size = size, .room = MAX_CACHED_BYTES / size};
}

void pool_destroy(struct pool *pool)
{
	while (pool->cached)
		heap_free(pool_get(pool));
}

void *pool_get(struct pool *pool)
{
	void **buffer = pool->cached;
	if (!buffer)
		return heap_alloc(pool->size);
	pool->cached = *buffer;
	pool->room++;
	return buffer;
}

void pool_put(struct pool *pool, void *buffer)
{
	if (pool->room == 0) {
		heap_free(buffer);
		return;
	}
	*(void **)buffer = pool->cached;
	pool->cached = buffer;
	pool->room--;
}

void buffers_init(struct buffers *buffers)
{
	for (size_t i = 0; i < COUNT_OF(buffers->by_size); i++)
		pool_init(&buffers->by_size[i], (size_t)1 << (MIN_SIZE_BITS + i));
}

void buffers_destroy(struct buffers *buffers)
{
	for (size_t i = 0; i < COUNT_OF(buffers->by_size); i++)
		pool_destroy(&buffers->by_size[i]);
}

struct pool *buffers_pool(struct buffers *buffers, size_t size)
{
	size_t bits = 64 - (size_t)__builtin_clzll(max_u64(size, 1U << MIN_SIZE_BITS) - 1);
	size_t index = bits - MIN_SIZE_BITS;
	return index < COUNT_OF(buffers->by_size) ? &buffers->by_size[index] : NULL;
}

NOINLINE void *buffers_get(struct buffers *buffers, size_t size)
{
	struct pool *pool = buffers_pool(buffers, size);
	return pool ? pool_get(pool) : heap_alloc(size);
}

NOINLINE void buffers_put(struct buffers *buffers, void *buffer, size_t size)
{
	struct pool *pool = buffers_pool(buffers, size);
	if (pool)
		pool_put(pool, buffer);
	else
		heap_free(buffer);
}
