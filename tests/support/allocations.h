/* Counts the heap allocations of this whole process, its libraries included. */
#ifndef TESTS_ALLOCATIONS_H
#define TESTS_ALLOCATIONS_H

#include <stdatomic.h>
#include <stdbool.h>

/* From now on, each allocation adds one to *counter. */
void allocations_count_in(atomic_size_t *counter);

/* The strict provider calls this around its own allocations, which must not count as fabrt's. */
void allocations_excuse(bool excused);

#endif
