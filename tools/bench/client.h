/* The measuring end: one run, from connecting to the last check. */
#ifndef BENCH_CLIENT_H
#define BENCH_CLIENT_H

#include "options.h"
#include "plan.h"

struct measurement {
	uint64_t operations;
	double seconds;
	double p50_us;
	double p99_us;
	uint64_t latency_samples;
	double client_cpu_percent;
	double server_cpu_percent;
};

/* Complains, and returns false, if an operation fails or any data is wrong. */
bool client_measure(const struct options *options, const char *address, const struct plan *plan,
		    struct measurement *measured);

#endif
