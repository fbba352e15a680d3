/* What one run does. Both ends hold the same plan, and each checks it for itself. */
#ifndef BENCH_PLAN_H
#define BENCH_PLAN_H

#include <stdbool.h>
#include <stdint.h>

enum workload {
	WORKLOAD_CALL,
	WORKLOAD_SEND,
	WORKLOAD_ATOMIC,
	WORKLOAD_WRITE,
	WORKLOAD_NOTIFY,
	WORKLOAD_READ,
	WORKLOAD_PAGES,
	WORKLOAD_COUNT,
};

enum memory_kind {
	MEMORY_HOST,
	MEMORY_CUDA,
	MEMORY_GAUDI,
	MEMORY_KIND_COUNT,
};

enum {
	PLAN_WINDOW_MAX = 1 << 20,
	PLAN_PAGES_MAX = 1 << 20,
};

struct plan {
	enum workload workload;
	enum memory_kind memory;
	uint64_t size;	 /* Bytes in an operation, or in each of its pages. */
	uint64_t pages;	 /* Pages in an operation: 1, but for WORKLOAD_PAGES. */
	uint64_t window; /* Operations in flight. */
	bool high_pps;	 /* Known to the client alone. */
};

const char *workload_name(enum workload workload);
const char *memory_kind_name(enum memory_kind kind);

/* Returns NULL, or what is wrong with the plan. The functions below need a plan that passed. */
const char *plan_check(const struct plan *plan, uint64_t max_memory);

/* The bytes that each end needs. */
uint64_t plan_memory(const struct plan *plan);

/* The length of the region that holds those bytes, since a region cannot be empty. */
uint64_t plan_region_len(const struct plan *plan);

/* If not, operations carry no stamps: a copy for each would be most of what is measured. */
static inline bool plan_is_on_host(const struct plan *plan)
{
	return plan->memory == MEMORY_HOST;
}

static inline uint64_t plan_operation_bytes(const struct plan *plan)
{
	return plan->size * plan->pages;
}

static inline bool plan_sends_messages(const struct plan *plan)
{
	return plan->workload == WORKLOAD_CALL || plan->workload == WORKLOAD_SEND;
}

/* Whether each operation copies a part of one end's memory to the same place in the other's. */
static inline bool plan_copies_memory(const struct plan *plan)
{
	return !plan_sends_messages(plan) && plan->workload != WORKLOAD_ATOMIC;
}

#endif
