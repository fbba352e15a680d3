/* Each kind of pool, behind pool.c. */
#pragma once

#include <stdbool.h>

#include "pool.h"

struct vendor {
	void (*allocate)(struct pool *pool);
	void (*free)(struct pool *pool);
	void (*copy)(const struct pool *pool, uint64_t address, void *host, size_t len,
		     bool to_device);
};

extern const struct vendor cuda_vendor, gaudi_vendor;

void gaudi_finish(void);
void copy_by_cpu(const struct pool *pool, uint64_t address, void *host, size_t len, bool to_pool);

/* Loads the library if need be. Aborts if it or the function is missing. */
void *vendor_function(const char *library, const char *name);
void vendor_require(bool condition, const char *what);

/* Makes a call that must return 0. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters are part of a type */
#define VENDOR_CALL(library, name, parameters, ...)                                                \
	vendor_require(((int(*) parameters)vendor_function(library, #name))(__VA_ARGS__) == 0,     \
		       #name)
/* NOLINTEND(bugprone-macro-parentheses) */
