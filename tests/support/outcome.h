/* An outcome records how an operation ended. A scenario fails unless each outcome gets exactly one
 * callback, or none if `settle` was told that the submit failed. */
#ifndef TESTS_OUTCOME_H
#define TESTS_OUTCOME_H

#include <fabrt/fabrt.h>
#include <stdbool.h>

#include "check.h"

struct outcome {
	fabrt_op_t op; /* Pass this to the submit call. A test may change it first. */
	fabrt_ticket_t ticket;
	unsigned calls;
	bool refused;
	uint64_t moment;       /* See next_moment. */
	fabrt_result_t result; /* `detail` and `data` point to copies. */
	struct source_line made;
};

/* The result is valid until the scenario ends. */
#define outcome_new() outcome_new_at(SOURCE_LINE(outcome), 0)
#define outcome_with(flags) outcome_new_at(SOURCE_LINE(outcome), flags)
struct outcome *outcome_new_at(struct source_line where, uint32_t flags);

/* Only such an operation can take effect inside its submit, on mapped memory. */
static inline struct outcome *outcome_without_ticket(void)
{
	struct outcome *outcome = outcome_new();

	outcome->op.ticket = NULL;
	return outcome;
}

/* The callback of an outcome's op, for fabrt_post and for callbacks that wrap it. */
void outcome_record(void *arg, const fabrt_result_t *result);

/* Returns an op for a submit that must fail. The op's callback fails the test. */
const fabrt_op_t *never(void);

/* Turns until the callback, and returns the status. If there is only one runtime, it sleeps for as
 * long as fabrt allows, so a lost wake-up fails the test. */
int await(struct outcome *outcome);

/* Returns `rc` if the submit failed. Otherwise waits for the callback and returns its status. */
int settle(struct outcome *outcome, int rc);

#define assert_ends(outcome, status) check_ends(SOURCE_LINE(outcome), outcome, status)
void check_ends(struct source_line where, struct outcome *outcome, int status);

#endif
