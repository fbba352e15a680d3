/* The interface that cuda.c, gaudi.c and dmabuf.c implement for device memory, and helpers. */
#ifndef FABRT_MEM_DRIVER_H
#define FABRT_MEM_DRIVER_H

#include "rail/rail.h"

enum direction {
	TO_DEVICE,
	TO_HOST,
	DIRECTIONS
};

struct device;
struct survey;

/* copy, poll and sync must not block. */
struct device_ops {
	void (*close)(struct device *device); /* no copy may be in progress */

	/* Optional: prepare and release the host buffers that copies will use. */
	int (*pin)(struct device *device, void *host, size_t size);
	void (*unpin)(struct device *device, void *host);
	int (*copy)(struct device *device, enum direction direction, uintptr_t addr, void *host,
		    size_t len);
	/* Returns -EAGAIN until all copies in that direction have ended. If the device
	 * copies_with_cpu, returns -EAGAIN until copies may begin. */
	int (*poll)(struct device *device, enum direction direction);

	/* Optional: make the device current on this thread, and undo that. They surround describe
	 * and the registration, in which libfabric may call the driver too. */
	int (*enter)(struct device *device);
	void (*leave)(struct device *device);
	/* Prepares range->addr and range->len for a NIC, and fills in the other fields. The caller
	 * must close range->dmabuf_fd. */
	int (*describe)(struct device *device, struct device_range *range);
	/* Makes NICs' writes visible to the device. Called only if the device needs_sync. */
	int (*sync)(struct device *device);
};

/* One accelerator or dmabuf in one runtime. Each driver's own struct begins with this one. */
struct device {
	const struct device_ops *ops;
	uint32_t kind;
	struct pci_id pci;
	bool can_copy, copies_with_cpu;
	bool needs_sync;
	bool is_persistent; /* the device stays open after its last region is gone */

	/* Maintained by devices.c: */
	struct list node;
	struct devices *devices;
	struct staging *staging;
	struct list flush_targets; /* see flushes.h */
	size_t regions;
	struct task close_task;
};

/* A driver's answer to whether a region is in its memory. */
struct claim {
	struct device *device;	/* NULL if the memory is not the driver's */
	const char *why_staged; /* NULL if NICs may access the memory */
};

struct driver {
	const char *name;
	const char *const *libraries; /* names for dlopen, ending with NULL */
	/* Sets claim->device to a device from the list @known, or else to a new one. */
	int (*claim)(void *library, const struct list *known, const fabrt_region_t *region,
		     struct claim *claim);
	/* Reports each device, without opening it. */
	int (*survey)(void *library, const struct survey *survey);
};

extern const struct driver cuda_driver, gaudi_driver;
int dmabuf_claim(const fabrt_region_t *region, struct claim *claim);

/* Drivers' libraries are loaded on demand, so that one binary runs with or without them. This loads
 * the first of the NULL-terminated @names that works, or sets the error text and returns NULL. The
 * library stays loaded, because drivers do not expect dlclose. */
void *library_load(const char *const *names);
/* Like library_load, but only finds a library that the process has already loaded. */
void *library_find(const char *const *names);
/* Returns a count that changes whenever the process loads a library. */
uint64_t libraries_loaded(void);

/* A function to look up, and the offset of its pointer in the table that library_bind fills. */
struct symbol {
	const char *name;
	size_t offset;
	bool optional;
};

int library_bind(void *library, const struct symbol *symbols, size_t count, void *table);

/* Returns whether the CPU can read @addr, without risking a fault. */
bool host_can_read(const void *addr);

#endif
