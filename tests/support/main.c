/* The entry point of a suite. Criterion runs the program again for each test. */
#include <criterion/criterion.h>
#include <criterion/hooks.h>
#include <stdio.h>
#include <stdlib.h>

#include "loop.h"
#include "system.h"
#include "variant.h"

enum {
	EXIT_SKIPPED = 77,
};

static bool has_run_a_test;

ReportHook(PRE_INIT)(struct criterion_test *test)
{
	(void)test;
	has_run_a_test = true;
}

static bool run_tests(struct criterion_test_set *tests)
{
	bool passed = criterion_run_all_tests(tests);

	if (!has_run_a_test)
		fputs("The filter matches no test.\n", stderr);
	return passed && has_run_a_test;
}

int main(int argc, char **argv)
{
	struct criterion_test_set *tests;
	bool passed = true;

	if (variant_is("FABRT_REACTOR", "io_uring") && !io_uring_is_allowed()) {
		puts("io_uring is forbidden here");
		return EXIT_SKIPPED;
	}
	if (getenv("NEEDS_RDMA_GUEST") && !is_in_rdma_guest()) {
		puts("this variant runs only under scripts/test-rdma");
		return EXIT_SKIPPED;
	}
	/* Defaults for a run by hand. Debian's libfabric would otherwise catch crashes and write
	 * them to files. */
	setenv("IPATH_NO_BACKTRACE", "1", 0);
	setenv("FABRT_PROVIDER", "tcp", 0);

	tests = criterion_initialize();
	if (criterion_handle_args(argc, argv, true))
		passed = run_tests(tests);
	criterion_finalize(tests);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
