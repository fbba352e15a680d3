/* Makes 8-byte calls at a fixed rate. A call does not wait for the reply to the call before it. */
#ifndef BENCH_PACED_H
#define BENCH_PACED_H

#include "../latency.h"
#include "connection.h"

/* Must outlive the connection, because connection_close runs the outstanding callbacks. */
struct paced {
	struct connection *connection;
	uint64_t rate; /* Calls per second. */

	/* The current or latest run. */
	uint64_t count;
	uint64_t submitted;
	uint64_t answered;
	uint64_t started_ns;
	uint64_t finished_ns;
	bool finished;
	struct latency latency;
};

/* The number of calls that are due in this time; at least 1. */
uint64_t paced_calls_in(const struct paced *paced, uint64_t microseconds);

/* Makes @p count calls, and returns when all have been answered or the connection has failed. */
bool paced_run(struct paced *paced, uint64_t count);

#endif
