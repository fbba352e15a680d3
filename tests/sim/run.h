/* One run: start the runtimes, take actions and inject faults, let all operations end, close the
 * runtimes, and check the memory. */
#ifndef SIM_RUN_H
#define SIM_RUN_H

#include <stdint.h>

/* Returns only if every check has passed. The result is a digest of the run. */
uint64_t run_seed(uint64_t seed);

#endif
