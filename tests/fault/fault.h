/* All that a scenario of faults needs. */
#ifndef TESTS_FAULT_H
#define TESTS_FAULT_H

#include <unistd.h>

#include "harness.h"

#include "bulk.h"
#include "process.h"
#include "sockets.h"
#include "tally.h"

/* Short enough to wait for, and long enough that a busy machine does not pass for a silent peer. */
#define SHORT_TIMEOUT "peer_timeout_ms=1000"
/* Outlasts any wait of a scenario, so what happens under it does not happen by a timeout. */
#define LONG_TIMEOUT "peer_timeout_ms=120000"

enum {
	SHORT_TIMEOUT_MS = 1000,
	/* The time that something that must not happen is given. */
	QUIET_MS = 100,
};

#endif
