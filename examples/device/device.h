/* Allocates memory on a CUDA or Gaudi device, and copies data to and from that memory.
 *
 * The vendor's library is loaded at run time, so the build needs no SDK. A function that fails
 * returns false or NULL, and device_error() then says why. */
#ifndef EXAMPLES_DEVICE_H
#define EXAMPLES_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	/* CUDA device 0, or the first Gaudi module that is free. */
	ANY_DEVICE = -1,
};

struct device {
	uint32_t id;   /* The driver's handle of the device. */
	void *context; /* The CUDA context or Synapse stream. NULL unless the device is open. */
};

struct device_driver {
	/* Loads the vendor's library, without using a device. open does that too. */
	bool (*load)(void);
	/* Opening a device can take seconds. */
	bool (*open)(struct device *device, int ordinal);
	/* Free all of the device's memory first. */
	bool (*close)(struct device *device);
	/* Returns a device address, which the CPU must not dereference. */
	void *(*allocate)(const struct device *device, size_t len);
	bool (*free)(const struct device *device, void *memory);
	/* May return before the data has reached the device; synchronize waits for the data. */
	bool (*upload)(const struct device *device, void *to, const void *from, size_t len);
	/* Returns once the data is in host memory. */
	bool (*download)(const struct device *device, void *to, const void *from, size_t len);
	bool (*synchronize)(const struct device *device);
};

extern const struct device_driver cuda_driver, gaudi_driver;

const char *device_error(void);

/* The rest of this file is for the drivers. */

struct device_symbol {
	const char *name;
	void *pointer; /* The address of the function pointer to set. */
};

/* Loads the first library in @p files that exists, and looks up @p symbols in that library. Both
 * arrays end with a null element. */
bool device_load(const char *const *files, const struct device_symbol *symbols);

/* Returns whether @p status, the result of the driver function @p call, is 0. */
bool device_check(const char *call, int status);

/* Sets the text of device_error(), and returns false. */
bool device_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
