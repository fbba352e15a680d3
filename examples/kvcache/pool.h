/* Pages in host or GPU memory, and a stand-in for the model that fills and reads them. */
#ifndef KVCACHE_POOL_H
#define KVCACHE_POOL_H

#include "protocol.h"

#include <stdbool.h>

struct pool {
	struct shape shape;
	bool on_gpu;
	unsigned char *memory;	/* On a GPU, not for the CPU to touch. */
	unsigned char *scratch; /* Two pages of host memory. */
	uint32_t *free_pages;	/* A stack: the last to be given back is the first to be taken. */
	uint32_t free_count;
};

/* One request's pages. */
struct cache {
	uint64_t prompt;
	uint32_t *pages;
	uint32_t page_count;
};

/* Says why and exits if it fails. */
void pool_open(struct pool *pool, struct shape shape, bool on_gpu);
void pool_close(struct pool *pool);

fabrt_region_t pool_region(const struct pool *pool, uint32_t access);
uint64_t layer_offset(struct shape shape, uint32_t layer);

/* Fills cache->pages; or returns false, if too few are free. */
bool pool_take(struct pool *pool, const struct cache *cache);
void pool_give_back(struct pool *pool, const struct cache *cache);

/* Returns once the layer is in place: fabrt's copies do not wait for the application's. */
void pool_compute_layer(struct pool *pool, const struct cache *cache, uint32_t layer);

/* Whether each byte is what pool_compute_layer makes of the prompt. */
bool pool_layer_is_intact(struct pool *pool, const struct cache *cache, uint32_t layer);

#endif
