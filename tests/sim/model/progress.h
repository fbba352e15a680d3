/* Checks that operations end. Whenever the scheduler is idle, everything that no fault has affected
 * must have ended already. Waiting for a timeout instead would let a liveness probe hide a lost
 * wake-up. */
#ifndef SIM_MODEL_PROGRESS_H
#define SIM_MODEL_PROGRESS_H

#include "runtime/base.h"

enum tolerance {
	TOLERATE_FAULTS,
	TOLERATE_NOTHING
};

/* Describes something that should have happened by now and has not, or returns NULL. */
const char *progress_overdue(enum tolerance tolerance);

#endif
