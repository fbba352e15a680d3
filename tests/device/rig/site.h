/* A registered pool on either side, which a test reaches alike. */
#pragma once

#include "sides.h"

struct site {
	enum side side;
	enum kind kind;
	struct pool pool; /* here */
	size_t index;	  /* there */
	fabrt_mem_t mem;
	fabrt_key_t key;
};

/* These last to the end of the scenario, or until a test frees the pool. */
struct pool *pool_here(enum kind kind, size_t len);
struct site *site_new(enum side side, enum kind kind, size_t len);

void site_store(const struct site *site, size_t offset, const void *from, size_t len);
void site_fill(const struct site *site, size_t offset, size_t len, uint8_t value);
/* Valid until the next access to any site. */
const uint8_t *site_load(const struct site *site, size_t offset, size_t len);

/* Of a site there. */
const fabrt_key_t *site_window(const struct site *site, size_t offset, size_t len, uint32_t access);
/* It is freed in the callback, which counts in shared->deregistered. */
void site_start_deregister(const struct site *site);
/* Of a site here. */
void site_deregister(const struct site *site, const fabrt_op_t *op);

/* Names the region only if it has to. */
fabrt_segment_t segment_of(const struct site *here, size_t offset, size_t len,
			   const fabrt_key_t *key, uint64_t remote_offset);
/* By fabrt_write or fabrt_read, unless the segment names its region. */
int segment_submit(bool is_write, fabrt_segment_t segment, const fabrt_op_t *op);
int segment_now(bool is_write, fabrt_segment_t segment);
