/* The assertion of the helper programs, which run outside Criterion. */
#ifndef TESTS_REQUIRE_H
#define TESTS_REQUIRE_H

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
