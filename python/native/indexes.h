/* A private copy of a list of indexes, which no Python code can change after it has been checked.
 */
#ifndef FABRT_NATIVE_INDEXES_H
#define FABRT_NATIVE_INDEXES_H

#include "native.h"

struct indexes {
	uint32_t *values;
	size_t count;
	uint32_t highest;
};

/* Copies a one-dimensional buffer of integers, or a sequence. Call indexes_free even on failure. */
bool indexes_copy(struct indexes *indexes, PyObject *source);
void indexes_free(struct indexes *indexes);

#endif
