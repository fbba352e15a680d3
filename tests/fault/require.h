/* How the suite's own programs give up. */
#ifndef TESTS_FAULT_REQUIRE_H
#define TESTS_FAULT_REQUIRE_H

#include <errno.h>
#include <fabrt/fabrt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static inline void require(bool condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "%s: cannot %s (fabrt's last error: %s)\n", program_invocation_short_name,
		what, fabrt_error());
	_exit(EXIT_FAILURE);
}

#endif
