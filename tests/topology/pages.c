/* Finding the NUMA node of some memory, with system calls faked to report several nodes. */
#include "topology/topology.h"

#include <criterion/criterion.h>
#include <linux/mempolicy.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	PAGES = 1000,
	THREAD_NODE = 5,
};

struct policy {
	int mode;
	unsigned long nodes;
};

static struct {
	bool forbids;
	int node_of[PAGES];
	struct policy of_mapping, of_thread;
	unsigned calls;
} kernel;

static char *memory;
static size_t page_size;

static long tell_policy(va_list arguments)
{
	int *mode = va_arg(arguments, int *);
	unsigned long *nodes = va_arg(arguments, unsigned long *);
	(void)va_arg(arguments, unsigned long);
	const char *page = va_arg(arguments, const char *);
	if (va_arg(arguments, unsigned long) & MPOL_F_NODE) {
		*mode = kernel.node_of[(size_t)(page - memory) / page_size];
	} else {
		struct policy policy = page ? kernel.of_mapping : kernel.of_thread;
		*mode = policy.mode;
		*nodes = policy.nodes;
	}
	return kernel.forbids ? -1 : 0;
}

static long tell_cpu(va_list arguments)
{
	(void)va_arg(arguments, unsigned *);
	*va_arg(arguments, unsigned *) = THREAD_NODE;
	return 0;
}

long __wrap_syscall(long number, ...);

long __wrap_syscall(long number, ...)
{
	cr_assert(number == SYS_get_mempolicy || number == SYS_getcpu);
	kernel.calls++;
	va_list arguments;
	va_start(arguments, number);
	long rc = number == SYS_getcpu ? tell_cpu(arguments) : tell_policy(arguments);
	va_end(arguments);
	return rc;
}

static void map_memory(void)
{
	page_size = (size_t)sysconf(_SC_PAGESIZE);
	memory = mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		      -1, 0);
	cr_assert_neq(memory, MAP_FAILED);
	madvise(memory, PAGES * page_size, MADV_NOHUGEPAGE);
}

TestSuite(pages, .init = map_memory);

static void put_on_node(size_t first, size_t end, int node)
{
	for (size_t i = first; i < end; i++) {
		memory[i * page_size] = 1;
		kernel.node_of[i] = node;
	}
}

static int node_of_all(void)
{
	return node_of_pages(memory, PAGES * page_size);
}

Test(pages, are_where_they_lie_whatever_the_policy_at_the_cost_of_a_few_calls)
{
	kernel.of_thread = (struct policy){MPOL_BIND, 1 << 3};
	put_on_node(0, PAGES, 8);
	cr_assert_eq(node_of_all(), 8);
	cr_assert_leq(kernel.calls, 10);
}

Test(pages, have_no_node_if_they_span_two)
{
	put_on_node(0, PAGES, 1);
	put_on_node(PAGES - 1, PAGES, 0);
	cr_assert_eq(node_of_all(), NO_SINGLE_NODE);

	char *border = memory + (PAGES - 1) * page_size;
	cr_assert_eq(node_of_pages(border - 1, 1), 1);
	cr_assert_eq(node_of_pages(border - 1, 2), NO_SINGLE_NODE);
	cr_assert_eq(node_of_pages(border, page_size), 0);

	put_on_node(PAGES - 1, PAGES, 1);
	put_on_node(400, 600, 0);
	cr_assert_eq(node_of_all(), NO_SINGLE_NODE);
}

Test(pages, have_no_node_if_interleaved_though_the_samples_agree)
{
	kernel.of_mapping = (struct policy){MPOL_INTERLEAVE, 3};
	put_on_node(0, PAGES, 1);
	cr_assert_eq(node_of_all(), NO_SINGLE_NODE);
}

Test(pages, count_where_they_would_go_while_untouched)
{
	cr_assert_eq(node_of_all(), THREAD_NODE);
	kernel.of_thread = (struct policy){MPOL_PREFERRED, 1 << 3};
	cr_assert_eq(node_of_all(), 3);
	kernel.of_mapping = (struct policy){MPOL_BIND, 1 << 8};
	cr_assert_eq(node_of_all(), 8);
	kernel.of_mapping.nodes |= 1;
	cr_assert_eq(node_of_all(), NO_SINGLE_NODE);

	unsigned char resident[PAGES];
	cr_assert_eq(mincore(memory, PAGES * page_size, resident), 0);
	cr_assert_null(memchr(resident, 1, PAGES));
}

Test(pages, have_no_node_if_the_kernel_will_not_say)
{
	kernel.forbids = true;
	cr_assert_eq(node_of_all(), NO_SINGLE_NODE);
	put_on_node(0, PAGES, 1);
	cr_assert_eq(node_of_all(), NO_SINGLE_NODE);
}
