/* An accelerator's library, loaded as the program runs, so that the build needs no SDK. A process
 * uses one device of each kind. What returns false has set driver_error. */
#ifndef BENCH_DRIVER_H
#define BENCH_DRIVER_H

#include "../cli.h"

#include <stddef.h>

enum {
	ANY_DEVICE = -1,
};

struct driver {
	/* Does nothing if it is open. */
	bool (*open)(int device);
	/* Does nothing unless it is open. Every allocation has been released. */
	void (*close)(void);
	bool (*allocate)(uint64_t len, uint64_t *address);
	void (*release)(uint64_t address);
	/* Each returns once the data is in place. */
	bool (*upload)(uint64_t to, const void *from, size_t len);
	bool (*download)(void *to, uint64_t from, size_t len);
};

extern const struct driver cuda_driver;
extern const struct driver gaudi_driver;

struct symbol {
	const char *name;
	void *pointer; /* To the function pointer that takes it. */
};

/* Finds each symbol in the first of @p files, which end in NULL, that can be loaded. */
bool driver_load(const char *const *files, const struct symbol *symbols, size_t count);

/* Whether a call's status is 0. */
bool driver_check(const char *call, int status);

/* Returns false. */
bool driver_fail(const char *format, ...) PRINTF_LIKE(1);

const char *driver_error(void);

#endif
