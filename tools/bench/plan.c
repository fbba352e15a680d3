#include "plan.h"

#include <fabrt/fabrt.h>

const char *workload_name(enum workload workload)
{
	static const char *const names[WORKLOAD_COUNT] = {
		[WORKLOAD_CALL] = "call",	[WORKLOAD_SEND] = "send",
		[WORKLOAD_ATOMIC] = "atomic",	[WORKLOAD_WRITE] = "write",
		[WORKLOAD_NOTIFY] = "notify",	[WORKLOAD_READ] = "read",
		[WORKLOAD_PAGES] = "pages",	[WORKLOAD_WRITEV] = "writev",
		[WORKLOAD_READV] = "readv",	[WORKLOAD_PACED] = "paced",
		[WORKLOAD_STRIDED] = "strided",
	};

	return names[workload];
}

const char *memory_kind_name(enum memory_kind kind)
{
	static const char *const names[MEMORY_KIND_COUNT] = {
		[MEMORY_HOST] = "host",
		[MEMORY_CUDA] = "cuda",
		[MEMORY_GAUDI] = "gaudi",
		[MEMORY_ALLOCATED] = "allocated",
	};

	return names[kind];
}

uint64_t plan_buffers(const struct plan *plan)
{
	if (plan_uses_pool(plan))
		return plan->pool;
	/* fabrt copies a message when it is submitted, so one buffer serves the whole window. */
	return plan_copies_memory(plan) ? plan->window * plan->pages : 1;
}

static const char *check_pool(const struct plan *plan)
{
	if (plan->regions < 1 || plan->regions > PLAN_REGIONS_MAX)
		return "--regions must be from 1 to 262144";
	if (plan->pool < 1 || plan->pool % plan->pages || plan->pool % plan->regions)
		return "--pages and --regions must both divide --pool";
	if (plan->workload == WORKLOAD_STRIDED &&
	    (plan->pool != plan->pages || plan->pages % (plan->regions * PLAN_SLICES)))
		return "--pages must be the whole pool, and a multiple of 16 times --regions";
	return NULL;
}

const char *plan_check(const struct plan *plan, uint64_t max_memory)
{
	size_t memory;

	if (plan->window < 1 || plan->window > PLAN_WINDOW_MAX)
		return "the window must be from 1 to 1048576";
	if (plan->workload == WORKLOAD_STRIDED && plan->pages / PLAN_SLICES > PLAN_PAGES_MAX)
		return "--pages is at most 16777216";
	if (plan->pages < 1 || (plan->workload != WORKLOAD_STRIDED && plan->pages > PLAN_PAGES_MAX))
		return "a vector holds from 1 to 1048576 pages";
	if (!plan_uses_vectors(plan) && plan->pages != 1)
		return "only pages, writev, readv and strided have pages";
	if (plan_uses_vectors(plan) && plan->size == 0)
		return "a page cannot be empty";
	if (plan->workload == WORKLOAD_ATOMIC && plan->size != 4 && plan->size != 8)
		return "the size of an atomic is 4 or 8";
	if (!plan_is_on_host(plan) && (!plan_copies_memory(plan) || plan_uses_pool(plan)))
		return "it works on host memory only; --memory is for write, notify, read and "
		       "pages";
	if (plan_sends_messages(plan) && plan->size > FABRT_MESSAGE_MAX)
		return "a message holds at most 16M";
	if (__builtin_mul_overflow(plan->size, plan_buffers(plan), &memory) ||
	    memory > (plan_gap(plan) ? max_memory / 2 : max_memory))
		return plan_uses_pool(plan) ? "it needs more memory than --max-memory allows; "
					      "lower --pool or --size"
					    : "it needs more memory than --max-memory allows; "
					      "lower --window or --size";
	return plan_uses_pool(plan) ? check_pool(plan) : NULL;
}
