/* A plan describes one run. The client sends its plan to the server, and both ends validate it. */
#ifndef BENCH_PLAN_H
#define BENCH_PLAN_H

#include <stdbool.h>
#include <stdint.h>

/* These values are sent in METHOD_SETUP, so add new workloads at the end. */
enum workload {
	WORKLOAD_CALL,
	WORKLOAD_SEND,
	WORKLOAD_ATOMIC,
	WORKLOAD_WRITE,
	WORKLOAD_NOTIFY,
	WORKLOAD_READ,
	WORKLOAD_PAGES,
	WORKLOAD_WRITEV,
	WORKLOAD_READV,
	WORKLOAD_PACED,
	WORKLOAD_STRIDED,
	WORKLOAD_COUNT,
};

enum memory_kind {
	MEMORY_HOST,
	MEMORY_CUDA,
	MEMORY_GAUDI,
	MEMORY_ALLOCATED, /* Host memory from fabrt_alloc. */
	MEMORY_KIND_COUNT,
};

enum {
	PLAN_WINDOW_MAX = 1 << 20,
	PLAN_PAGES_MAX = 1 << 20,
	/* The keys of all regions must fit in one reply. */
	PLAN_REGIONS_MAX = 1 << 18,
	/* In WORKLOAD_STRIDED, what the plan calls a page is a slice, and a page of the request has
	 * this many. The request has a layer for each region, and covers the whole pool. */
	PLAN_SLICES = 16,
};

struct plan {
	enum workload workload;
	enum memory_kind memory;
	uint64_t size;	  /* Bytes in an operation, or in each page of a vector. */
	uint64_t pages;	  /* Pages in a vector; 1 for the other workloads. */
	uint64_t window;  /* Operations in flight. */
	uint64_t pool;	  /* With plan_uses_pool, the pages that each end holds. */
	uint64_t regions; /* The regions that the pool is split into; 1 without a pool. */
	bool high_pps;	  /* Not sent to the server. */
};

const char *workload_name(enum workload workload);
const char *memory_kind_name(enum memory_kind kind);

/* Returns NULL, or what is wrong with the plan. The functions below need a valid plan. */
const char *plan_check(const struct plan *plan, uint64_t max_memory);

/* How many buffers of plan->size bytes each end holds. */
uint64_t plan_buffers(const struct plan *plan);

static inline bool memory_kind_is_host(enum memory_kind kind)
{
	return kind == MEMORY_HOST || kind == MEMORY_ALLOCATED;
}

static inline bool plan_is_on_host(const struct plan *plan)
{
	return memory_kind_is_host(plan->memory);
}

static inline bool plan_sends_messages(const struct plan *plan)
{
	return plan->workload == WORKLOAD_CALL || plan->workload == WORKLOAD_SEND ||
	       plan->workload == WORKLOAD_PACED;
}

/* Whether each operation copies a part of one end's memory to the same offset in the other's. */
static inline bool plan_copies_memory(const struct plan *plan)
{
	return !plan_sends_messages(plan) && plan->workload != WORKLOAD_ATOMIC;
}

/* Whether successive vectors take successive pages from a shuffled pool. In the other workloads,
 * each slot of the window has memory of its own. */
static inline bool plan_uses_pool(const struct plan *plan)
{
	return plan->workload == WORKLOAD_WRITEV || plan->workload == WORKLOAD_READV ||
	       plan->workload == WORKLOAD_STRIDED;
}

static inline bool plan_uses_vectors(const struct plan *plan)
{
	return plan->workload == WORKLOAD_PAGES || plan_uses_pool(plan);
}

/* Whether each operation is stamped (see pattern.h). On a device, the copy for a stamp would be
 * most of what is measured. In a pool, another vector in flight may be using the same page. */
static inline bool plan_uses_stamps(const struct plan *plan)
{
	return plan_is_on_host(plan) && !plan_uses_pool(plan);
}

/* The unused bytes after each page of a pool. They keep fabrt from merging adjacent segments. */
static inline uint64_t plan_gap(const struct plan *plan)
{
	return plan_uses_pool(plan) ? plan->size : 0;
}

static inline uint64_t plan_operation_bytes(const struct plan *plan)
{
	return plan->size * plan->pages;
}

/* The bytes of data at each end. */
static inline uint64_t plan_data_bytes(const struct plan *plan)
{
	return plan->size * plan_buffers(plan);
}

/* The bytes that each end allocates: the data and the gaps. */
static inline uint64_t plan_memory(const struct plan *plan)
{
	return (plan->size + plan_gap(plan)) * plan_buffers(plan);
}

/* The operations in one pass, which uses every slot of the window or every page of the pool. */
static inline uint64_t plan_pass_len(const struct plan *plan)
{
	return plan_uses_pool(plan) ? plan->pool / plan->pages : plan->window;
}

#endif
