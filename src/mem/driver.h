/* Memory that the CPU does not touch: what cuda.c, gaudi.c and dmabuf.c each provide. */
#ifndef FABRT_MEM_DRIVER_H
#define FABRT_MEM_DRIVER_H

#include "rail/rail.h"

enum direction {
	TO_DEVICE,
	TO_HOST,
	DIRECTIONS
};

struct device;

/* None of copy, poll and flush may block. */
struct device_ops {
	void (*close)(struct device *device); /* no copy is under way */

	/* Host memory for copies. Without these two, any will do. */
	int (*pin)(struct device *device, void *host, size_t size);
	void (*unpin)(struct device *device, void *host);
	int (*copy)(struct device *device, enum direction direction, uintptr_t addr, void *host,
		    size_t len);
	/* -EAGAIN until all copies in that direction have ended or, if it copies_with_cpu, may
	 * begin. */
	int (*poll)(struct device *device, enum direction direction);

	/* Readies the range's addr and len for a NIC, and fills in the rest. The fd is a new one.
	 */
	int (*describe)(struct device *device, struct device_range *range);
	/* If it needs_sync: makes what NICs have written visible to the device. */
	int (*sync)(struct device *device);
};

/* One accelerator, or one dmabuf, as a runtime uses it. Each kind's state begins with this. */
struct device {
	const struct device_ops *ops;
	uint32_t kind;
	struct pci_id pci;
	bool can_copy, copies_with_cpu;
	bool needs_sync;
	bool is_persistent; /* it is safe to keep once it has no region */

	/* Kept by devices.c: */
	struct list node;
	struct devices *devices;
	struct staging *staging;
	size_t regions;
	struct task close_task;
};

/* What a driver says of a region. */
struct claim {
	struct device *device; /* NULL if the memory is not the driver's */
	bool nics_may_reach;
};

struct driver {
	const char *name;
	const char *const *libraries; /* where dlopen may find it; NULL ends the list */
	/* Gives one of @known, a list of devices, or else a new one. */
	int (*claim)(void *library, const struct list *known, const fabrt_region_t *region,
		     struct claim *claim);
};

extern const struct driver cuda_driver, gaudi_driver;
int dmabuf_claim(const fabrt_region_t *region, struct claim *claim);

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

/* Finds out without a fault. */
bool host_can_read(const void *addr);

#endif
