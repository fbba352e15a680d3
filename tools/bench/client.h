/* The measuring end of the benchmark: one run, from connecting to the last check of the data. */
#ifndef BENCH_CLIENT_H
#define BENCH_CLIENT_H

#include "options.h"
#include "plan.h"

/* One row of the output. */
struct measurement {
	struct plan plan;
	char provider[64], endpoint[8];
	uint64_t operations;
	double seconds;
	double p50_us;
	double p99_us;
	uint64_t latency_samples;
	double submit_p50_us; /* Time inside the submit call; measured with plan_uses_pool only. */
	double client_cpu_percent;
	double server_cpu_percent;
};

struct results {
	size_t count;
	struct measurement rows[2]; /* The workload, and any paced calls made beside it. */
};

/* Prints an error and returns false if an operation fails or any data is wrong. */
bool client_measure(const struct options *options, const char *address, const struct plan *plan,
		    struct results *results);

#endif
