/* Makes the programs that a test starts load the stand-ins for the device drivers. */
#ifndef TESTS_PROGRAMS_STANDINS_H
#define TESTS_PROGRAMS_STANDINS_H

#include <criterion/criterion.h>

#include <stdio.h>
#include <stdlib.h>

static inline void use_standins(void)
{
	const char *others = getenv("LD_LIBRARY_PATH");
	const char *standins = getenv("STANDIN_PATH");
	char path[4096];

	cr_assert_not_null(standins, "run this through meson test");
	snprintf(path, sizeof path, "%s%s%s", standins, others ? ":" : "", others ? others : "");
	setenv("LD_LIBRARY_PATH", path, 1);
}

#endif
