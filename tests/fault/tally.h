/* How many operations have ended, where there are too many for an outcome each. */
#ifndef TESTS_FAULT_TALLY_H
#define TESTS_FAULT_TALLY_H

#include <fabrt/fabrt.h>

struct tally {
	fabrt_op_t op; /* Submit with this. */
	size_t ended, failed;
	int last_failure;
};

/* Lasts to the end of the scenario. */
struct tally *tally_new(void);

#endif
