#include "pool.h"

#include <endian.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

static void check_cuda(bool succeeded)
{
	if (!succeeded)
		errx(EXIT_FAILURE, "CUDA: %s\nLeave out --cuda to use host memory.",
		     device_error());
}

/* The finaliser of SplitMix64. */
static uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

/* Shuffles the free list, as long use would, so that a request's pages are not adjacent. */
static void scatter_free_pages(struct pool *pool)
{
	for (uint32_t page = 0; page < pool->shape.pages; page++) {
		uint32_t place = (uint32_t)(mix(page) % (page + 1));

		pool->free_pages[page] = pool->free_pages[place];
		pool->free_pages[place] = page;
	}
	pool->free_count = pool->shape.pages;
}

uint64_t layer_offset(struct shape shape, uint32_t layer)
{
	return (uint64_t)layer * shape.pages * shape.page_size;
}

void pool_open(struct pool *pool, struct shape shape, bool on_gpu)
{
	size_t len = layer_offset(shape, shape.layers);

	*pool = (struct pool){
		.shape = shape,
		.on_gpu = on_gpu,
		.scratch = calloc(2, shape.page_size),
		.free_pages = calloc(shape.pages, sizeof *pool->free_pages),
	};
	if (on_gpu) {
		/* CUDA_VISIBLE_DEVICES chooses which GPU is device 0. */
		check_cuda(cuda_driver.open(&pool->gpu, 0));
		pool->memory = cuda_driver.allocate(&pool->gpu, len);
		check_cuda(pool->memory != NULL);
	} else {
		pool->memory = calloc(1, len);
	}
	if (!pool->memory || !pool->scratch || !pool->free_pages)
		errx(EXIT_FAILURE, "cannot allocate %zu MiB; use fewer --pages", len >> 20);
	scatter_free_pages(pool);
}

void pool_close(struct pool *pool)
{
	free(pool->free_pages);
	free(pool->scratch);
	if (pool->on_gpu) {
		check_cuda(cuda_driver.free(&pool->gpu, pool->memory));
		check_cuda(cuda_driver.close(&pool->gpu));
	} else {
		free(pool->memory);
	}
}

fabrt_region_t pool_region(const struct pool *pool, uint32_t access)
{
	return (fabrt_region_t){
		.addr = pool->memory,
		.len = layer_offset(pool->shape, pool->shape.layers),
		.access = access,
		.kind = pool->on_gpu ? FABRT_MEM_CUDA : FABRT_MEM_HOST,
	};
}

bool pool_allocate(struct pool *pool, const struct cache *cache)
{
	if (cache->page_count > pool->free_count)
		return false;
	for (uint32_t i = 0; i < cache->page_count; i++)
		cache->pages[i] = pool->free_pages[--pool->free_count];
	return true;
}

void pool_release(struct pool *pool, const struct cache *cache)
{
	for (uint32_t i = 0; i < cache->page_count; i++)
		pool->free_pages[pool->free_count++] = cache->pages[i];
}

static unsigned char *page_at(const struct pool *pool, uint32_t layer, uint32_t page)
{
	return pool->memory + layer_offset(pool->shape, layer) +
	       (size_t)page * pool->shape.page_size;
}

/* The bytes differ for each prompt, layer and position, so a misplaced page is detected. */
static const unsigned char *compute_page(struct pool *pool, uint64_t prompt, uint32_t layer,
					 uint32_t position)
{
	uint64_t seed = mix(mix(prompt) + ((uint64_t)layer << 32 | position));

	for (size_t at = 0; at < pool->shape.page_size; at += sizeof seed) {
		uint64_t word = htole64(mix(seed + at));

		memcpy(pool->scratch + at, &word, sizeof word);
	}
	return pool->scratch;
}

void pool_compute_layer(struct pool *pool, const struct cache *cache, uint32_t layer)
{
	for (uint32_t i = 0; i < cache->page_count; i++) {
		const unsigned char *computed = compute_page(pool, cache->prompt, layer, i);
		unsigned char *page = page_at(pool, layer, cache->pages[i]);

		if (pool->on_gpu)
			check_cuda(cuda_driver.upload(&pool->gpu, page, computed,
						      pool->shape.page_size));
		else
			memcpy(page, computed, pool->shape.page_size);
	}
	if (pool->on_gpu)
		check_cuda(cuda_driver.synchronize(&pool->gpu));
}

bool pool_layer_is_intact(struct pool *pool, const struct cache *cache, uint32_t layer)
{
	size_t size = pool->shape.page_size;

	for (uint32_t i = 0; i < cache->page_count; i++) {
		const unsigned char *page = page_at(pool, layer, cache->pages[i]);

		if (pool->on_gpu) {
			check_cuda(
				cuda_driver.download(&pool->gpu, pool->scratch + size, page, size));
			page = pool->scratch + size;
		}
		if (memcmp(page, compute_page(pool, cache->prompt, layer, i), size) != 0)
			return false;
	}
	return true;
}
