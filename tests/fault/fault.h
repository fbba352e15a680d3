/* Includes everything that a fault scenario needs. */
#ifndef TESTS_FAULT_H
#define TESTS_FAULT_H

#include <unistd.h>

#include "harness.h"

#include "bulk.h"
#include "process.h"
#include "sockets.h"
#include "tally.h"

/* Short enough to wait for, and long enough that a busy machine is not mistaken for a silent
 * peer. */
#define SHORT_TIMEOUT "peer_timeout_ms=1000"
/* Longer than any wait of a scenario, so the peer timeout cannot cause what the scenario sees. */
#define LONG_TIMEOUT "peer_timeout_ms=120000"

enum {
	SHORT_TIMEOUT_MS = 1000,
	/* How long to wait to show that something does not happen. */
	QUIET_MS = 100,
};

#endif
