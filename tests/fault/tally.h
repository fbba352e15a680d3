/* A tally counts ended operations, where there are too many for one outcome each. */
#ifndef TESTS_FAULT_TALLY_H
#define TESTS_FAULT_TALLY_H

#include <fabrt/fabrt.h>

struct tally {
	fabrt_op_t op; /* Pass this to the submit call. */
	size_t ended, failed;
	int last_failure;
};

/* The result is valid until the scenario ends. */
struct tally *tally_new(void);

#endif
