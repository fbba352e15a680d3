/* Caches of free buffers, so that steady traffic allocates nothing. */
#ifndef FABRT_RUNTIME_POOL_H
#define FABRT_RUNTIME_POOL_H

#include "runtime/base.h"

/* Buffers of one size. */
struct pool {
	size_t size;
	size_t room; /* how many more buffers the pool will cache */
	void *cached;
};

void pool_init(struct pool *pool, size_t size);
/* Frees the cached buffers. The pool can still be used. */
void pool_destroy(struct pool *pool);
void *pool_get(struct pool *pool); /* NULL if memory is short */
void pool_put(struct pool *pool, void *buffer);

/* Buffers of any size: a pool for each power of two up to 256 KiB, and the heap beyond. */
struct buffers {
	struct pool by_size[12];
};

void buffers_init(struct buffers *buffers);
void buffers_destroy(struct buffers *buffers);
/* Returns the pool that serves @size, or NULL if the heap does. */
struct pool *buffers_pool(struct buffers *buffers, size_t size);
void *buffers_get(struct buffers *buffers, size_t size);
void buffers_put(struct buffers *buffers, void *buffer, size_t size);

#endif
