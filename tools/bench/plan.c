#include "plan.h"

#include <fabrt/fabrt.h>

const char *workload_name(enum workload workload)
{
	static const char *const names[WORKLOAD_COUNT] = {
		[WORKLOAD_CALL] = "call",     [WORKLOAD_SEND] = "send",
		[WORKLOAD_ATOMIC] = "atomic", [WORKLOAD_WRITE] = "write",
		[WORKLOAD_NOTIFY] = "notify", [WORKLOAD_READ] = "read",
		[WORKLOAD_PAGES] = "pages",
	};

	return names[workload];
}

const char *memory_kind_name(enum memory_kind kind)
{
	static const char *const names[MEMORY_KIND_COUNT] = {
		[MEMORY_HOST] = "host",
		[MEMORY_CUDA] = "cuda",
		[MEMORY_GAUDI] = "gaudi",
	};

	return names[kind];
}

/* How many pieces of plan->size bytes each end holds. A message is copied as it is submitted, so
 * one buffer serves the whole window. */
static uint64_t pieces(const struct plan *plan)
{
	return plan_copies_memory(plan) ? plan->window * plan->pages : 1;
}

const char *plan_check(const struct plan *plan, uint64_t max_memory)
{
	size_t memory;

	if (plan->window < 1 || plan->window > PLAN_WINDOW_MAX)
		return "the window must be from 1 to 1048576";
	if (plan->pages < 1 || plan->pages > PLAN_PAGES_MAX)
		return "a vector holds from 1 to 1048576 pages";
	if (plan->workload != WORKLOAD_PAGES && plan->pages != 1)
		return "only the pages workload has pages";
	if (plan->workload == WORKLOAD_PAGES && plan->size == 0)
		return "a page cannot be empty";
	if (plan->workload == WORKLOAD_ATOMIC && plan->size != 4 && plan->size != 8)
		return "the size of an atomic is 4 or 8";
	if (!plan_is_on_host(plan) && !plan_copies_memory(plan))
		return "it works on host memory only; --memory is for write, notify, read and "
		       "pages";
	if (plan_sends_messages(plan) && plan->size > FABRT_MESSAGE_MAX)
		return "a message holds at most 16M";
	if (__builtin_mul_overflow(plan->size, pieces(plan), &memory) || memory > max_memory)
		return "it needs more memory than --max-memory allows; lower --window or --size";
	return NULL;
}

uint64_t plan_memory(const struct plan *plan)
{
	return plan->size * pieces(plan);
}

uint64_t plan_region_len(const struct plan *plan)
{
	return plan->size ? plan_memory(plan) : 1;
}
