/* That things end. Whenever the network falls quiet, whatever no fault has touched must be over
 * already: waiting for a timeout would let a liveness probe hide a lost wake-up. */
#ifndef SIM_MODEL_PROGRESS_H
#define SIM_MODEL_PROGRESS_H

#include "runtime/base.h"

enum tolerance {
	TOLERATE_FAULTS,
	TOLERATE_NOTHING
};

/* Says what should have happened by now and has not; or NULL. */
const char *progress_overdue(enum tolerance tolerance);

#endif
