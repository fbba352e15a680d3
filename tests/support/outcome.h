/* How an operation ended. A scenario fails unless each of its outcomes gets exactly one callback,
 * or none if settle was told that the operation was refused. */
#ifndef TESTS_OUTCOME_H
#define TESTS_OUTCOME_H

#include <fabrt/fabrt.h>
#include <stdbool.h>

#include "check.h"

struct outcome {
	fabrt_op_t op; /* Submit with this, after changing it if need be. */
	fabrt_ticket_t ticket;
	unsigned calls;
	bool refused;
	uint64_t moment;       /* See next_moment. */
	fabrt_result_t result; /* Its detail and data are copies. */
	struct place made;
};

/* Lasts to the end of the scenario. */
#define outcome_new() outcome_new_at(PLACE(outcome), 0)
#define outcome_with(flags) outcome_new_at(PLACE(outcome), flags)
struct outcome *outcome_new_at(struct place place, uint32_t flags);

/* The callback of an outcome's op, for fabrt_post and for callbacks that wrap it. */
void outcome_record(void *arg, const fabrt_result_t *result);

/* For a call that must be refused: its callback fails the test. */
const fabrt_op_t *never(void);

/* Turns until the callback, and gives its status. A lone runtime sleeps for as long as fabrt lets
 * it, so a lost wake-up fails the test. */
int await(struct outcome *outcome);

/* The status of an operation whose submit returned `rc`, whether from there or its callback. */
int settle(struct outcome *outcome, int rc);

#define assert_ends(outcome, status) check_ends(PLACE(outcome), outcome, status)
void check_ends(struct place place, struct outcome *outcome, int status);

#endif
