/* A histogram that gives percentiles of any number of samples, to within half a percent. */
#ifndef TOOLS_LATENCY_H
#define TOOLS_LATENCY_H

#include <stdint.h>

enum {
	/* Each power of two is split into 2^LATENCY_STEP_BITS buckets. */
	LATENCY_STEP_BITS = 7,
	LATENCY_BUCKETS = (64 - LATENCY_STEP_BITS + 1) << LATENCY_STEP_BITS,
};

/* A zeroed struct is an empty histogram. */
struct latency {
	uint64_t samples;
	uint64_t buckets[LATENCY_BUCKETS];
};

void latency_add(struct latency *latency, uint64_t ns);

/* The time that @p percent of the samples did not exceed; 0 if there are none. */
uint64_t latency_percentile(const struct latency *latency, unsigned percent);

#endif
