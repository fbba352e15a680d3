/* Drivers' libraries, which are loaded on first need so that one binary runs with or without. */
#ifndef FABRT_MEM_LIBRARY_H
#define FABRT_MEM_LIBRARY_H

#include "runtime/base.h"

/* The first of @names, which NULL ends, that loads; else NULL, with the reason recorded. It stays
 * loaded: drivers do not expect to be closed. */
void *library_load(const char *const *names);
/* Likewise, if the process has already loaded it. */
void *library_find(const char *const *names);
/* Changes whenever the process loads one. */
uint64_t libraries_loaded(void);

/* A function pointer at an offset in a struct. */
struct symbol {
	const char *name;
	size_t offset;
	bool optional;
};

int library_bind(void *library, const struct symbol *symbols, size_t count, void *table);

#endif
