#ifndef SCENARIO_CALLS_H
#define SCENARIO_CALLS_H

#include "client.h"

/* Makes one 8-byte call after another, and returns how many a second. */
double calls_run(struct client *client, uint64_t duration_ns);

#endif
