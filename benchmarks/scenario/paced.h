#ifndef SCENARIO_PACED_H
#define SCENARIO_PACED_H

#include "client.h"

struct paced_figures {
	double calls_per_second;
	uint64_t p50_ns;
	uint64_t p99_ns;
};

/* Makes an 8-byte call each millisecond, whether or not the last has been answered: a caller that
 * waited would take the fewest samples just when calls are slow. */
struct paced_figures paced_run(struct client *client, uint64_t duration_ns);

#endif
