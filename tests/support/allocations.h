/* Counts the heap allocations of this whole process, its libraries included. */
#ifndef TESTS_ALLOCATIONS_H
#define TESTS_ALLOCATIONS_H

#include <stdatomic.h>

/* From now on, each allocation adds one to *counter. */
void allocations_count_in(atomic_size_t *counter);

#endif
