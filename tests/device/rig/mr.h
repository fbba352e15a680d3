/* An MR is a registered pool, in this process or in the target. A test accesses both in the same
 * way. */
#pragma once

#include "sides.h"

struct mr {
	enum side side;
	enum kind kind;
	struct pool pool; /* if local */
	size_t index;	  /* if remote */
	fabrt_mem_t mem;
	fabrt_key_t key;
};

/* These last to the end of the scenario, or until a test frees the pool. */
struct pool *local_pool(enum kind kind, size_t len);
struct mr *mr_new(enum side side, enum kind kind, size_t len);

void mr_store(const struct mr *mr, size_t offset, const void *from, size_t len);
void mr_fill(const struct mr *mr, size_t offset, size_t len, uint8_t value);
/* The result is valid until the next access to any MR. */
const uint8_t *mr_load(const struct mr *mr, size_t offset, size_t len);

/* Opens a window on a remote MR. */
const fabrt_key_t *mr_window(const struct mr *mr, size_t offset, size_t len, uint32_t access);
/* Deregisters a remote MR. The callback frees the pool, and counts in shared->deregistered. */
void mr_start_deregister(const struct mr *mr);
/* Deregisters a local MR. */
void mr_deregister(const struct mr *mr, const fabrt_op_t *op);

/* The segment names its region only for a dmabuf, which has no usable address. */
fabrt_segment_t segment_of(const struct mr *local, size_t offset, size_t len,
			   const fabrt_key_t *key, uint64_t remote_offset);
/* Submits with fabrt_write or fabrt_read, or with their vector forms if the segment names its
 * region. */
int segment_submit(bool is_write, fabrt_segment_t segment, const fabrt_op_t *op);
int segment_now(bool is_write, fabrt_segment_t segment);
