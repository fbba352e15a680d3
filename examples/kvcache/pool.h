/* Pages in host or GPU memory, and a stand-in for the model that fills and reads them. */
#ifndef KVCACHE_POOL_H
#define KVCACHE_POOL_H

#include "../device/device.h"
#include "protocol.h"

#include <stdbool.h>

struct pool {
	struct shape shape;
	bool on_gpu;
	struct device gpu;
	unsigned char *memory;	/* With on_gpu, a device address that the CPU must not use. */
	unsigned char *scratch; /* Two pages of host memory. */
	uint32_t *free_pages;	/* A stack: the page freed last is allocated first. */
	uint32_t free_count;
};

/* One request's pages. */
struct cache {
	uint64_t prompt;
	uint32_t *pages;
	uint32_t page_count;
};

/* Prints an error and exits on failure. */
void pool_open(struct pool *pool, struct shape shape, bool on_gpu);
void pool_close(struct pool *pool);

fabrt_region_t pool_region(const struct pool *pool, uint32_t access);
uint64_t layer_offset(struct shape shape, uint32_t layer);

/* Fills cache->pages. Returns false if too few pages are free. */
bool pool_allocate(struct pool *pool, const struct cache *cache);
void pool_release(struct pool *pool, const struct cache *cache);

/* Returns once the layer is in memory. That matters on a GPU, where fabrt's copies do not wait for
 * the application's copies. */
void pool_compute_layer(struct pool *pool, const struct cache *cache, uint32_t layer);

/* Whether the layer holds exactly what pool_compute_layer computes for the prompt. */
bool pool_layer_is_intact(struct pool *pool, const struct cache *cache, uint32_t layer);

#endif
