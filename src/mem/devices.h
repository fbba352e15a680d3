/* A runtime's devices, and which of them a region is on. */
#ifndef FABRT_MEM_DEVICES_H
#define FABRT_MEM_DEVICES_H

#include "mem/driver.h"

enum {
	DRIVERS = 2
};

struct devices {
	struct loop *loop;
	struct list all;
	void *libraries[DRIVERS]; /* each is NULL until the process has loaded it */
	uint64_t searched_at;	  /* libraries_loaded() at the last search for those */
};

void devices_init(struct devices *devices, struct loop *loop);
/* No copy may be in progress. */
void devices_close(struct devices *devices);

/* Finds the region's device and takes a reference to it. For host memory, the device is NULL. */
int devices_claim(struct devices *devices, const fabrt_region_t *region, struct claim *claim);
/* Drops that reference. A device that is not persistent closes after its last region, in a task
 * that runs before any task deferred later. */
void device_release(struct device *device);
/* Like device_release, but closes the device at once. For a region that was never used. */
void device_release_now(struct device *device);

/* Makes everything that NICs have written visible to the devices. */
int devices_sync(struct devices *devices);

#endif
