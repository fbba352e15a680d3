/* Finds the NUMA node that holds some host memory. */
#include "topology/topology.h"

#include <limits.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	MAX_SAMPLES = 8,
	MAX_NODES = 1024, /* the kernel's limit */
	NODES_IN_WORD = CHAR_BIT * sizeof(unsigned long),
};

struct policy {
	int mode;
	unsigned long nodes[MAX_NODES / NODES_IN_WORD];
};

/* Gets the NUMA policy of the mapping at @page, or that of the thread if @page is NULL. */
static bool ask_policy(const char *page, struct policy *policy)
{
	*policy = (struct policy){0};
	long rc = syscall(SYS_get_mempolicy, &policy->mode, policy->nodes, (unsigned long)MAX_NODES,
			  page, page ? (unsigned long)MPOL_F_ADDR : 0UL);
	return rc == 0;
}

static bool find_policy(const char *page, struct policy *policy)
{
	return ask_policy(page, policy) &&
	       (policy->mode != MPOL_DEFAULT || ask_policy(NULL, policy));
}

static int node_of_this_thread(void)
{
	unsigned node;
	return syscall(SYS_getcpu, NULL, &node, NULL) == 0 ? (int)node : NO_SINGLE_NODE;
}

static int node_on_first_touch(const char *page)
{
	struct policy policy;
	if (!find_policy(page, &policy) || policy.mode & MPOL_F_RELATIVE_NODES)
		return NO_SINGLE_NODE;
	int count = 0, node = NO_SINGLE_NODE;
	for (size_t i = 0; i < COUNT_OF(policy.nodes); i++) {
		if (!policy.nodes[i])
			continue;
		count += __builtin_popcountl(policy.nodes[i]);
		node = (int)i * NODES_IN_WORD + __builtin_ctzl(policy.nodes[i]);
	}
	if (count == 0)
		return node_of_this_thread();
	return count == 1 ? node : NO_SINGLE_NODE;
}

/* For an untouched page, get_mempolicy would report the node of the shared zero page. */
static int node_of_page(const char *page)
{
	unsigned char state;
	if (mincore((void *)page, 1, &state) < 0)
		return NO_SINGLE_NODE;
	if (!(state & 1))
		return node_on_first_touch(page);
	int node;
	long rc = syscall(SYS_get_mempolicy, &node, NULL, 0UL, page,
			  (unsigned long)(MPOL_F_NODE | MPOL_F_ADDR));
	return rc == 0 ? node : NO_SINGLE_NODE;
}

/* Evenly spaced samples of interleaved memory could all fall on one node. */
static bool is_interleaved(const char *page)
{
	struct policy policy;
	return find_policy(page, &policy) && (policy.mode & ~MPOL_MODE_FLAGS) == MPOL_INTERLEAVE &&
	       node_on_first_touch(page) == NO_SINGLE_NODE;
}

int node_of_pages(const void *addr, size_t len)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	size_t lead = (uintptr_t)addr % page_size;
	const char *first = (const char *)addr - lead;
	size_t last = (lead + len - 1) / page_size;
	size_t steps = min_u64(last, MAX_SAMPLES - 1);
	if (last > steps && is_interleaved(first))
		return NO_SINGLE_NODE;
	int node = node_of_page(first);
	for (size_t i = 1; i <= steps && node != NO_SINGLE_NODE; i++)
		if (node_of_page(first + last * i / steps * page_size) != node)
			return NO_SINGLE_NODE;
	return node;
}
