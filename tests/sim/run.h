/* One run: start the runtimes, act and strike, let everything end, close, and audit. */
#ifndef SIM_RUN_H
#define SIM_RUN_H

#include <stdint.h>

/* Returns only if every promise has held, with a digest of the course that the run has taken. */
uint64_t run_seed(uint64_t seed);

#endif
