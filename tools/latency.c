#include "latency.h"

enum {
	STEPS = 1 << LATENCY_STEP_BITS,
};

static unsigned bucket_of(uint64_t ns)
{
	if (ns < STEPS)
		return (unsigned)ns;
	unsigned dropped_bits = 63 - (unsigned)__builtin_clzll(ns) - LATENCY_STEP_BITS;
	return dropped_bits * STEPS + (unsigned)(ns >> dropped_bits);
}

static uint64_t middle_of(unsigned bucket)
{
	if (bucket < STEPS)
		return bucket;
	uint64_t width = (uint64_t)1 << (bucket / STEPS - 1);
	return (STEPS + bucket % STEPS) * width + width / 2;
}

void latency_add(struct latency *latency, uint64_t ns)
{
	latency->buckets[bucket_of(ns)]++;
	latency->samples++;
}

uint64_t latency_percentile(const struct latency *latency, unsigned percent)
{
	uint64_t rank = (latency->samples * percent + 99) / 100;
	uint64_t seen = 0;

	for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
		seen += latency->buckets[bucket];
		if (seen >= rank)
			return middle_of(bucket);
	}
	return 0;
}
