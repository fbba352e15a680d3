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
	void *libraries[DRIVERS]; /* NULL until the process has loaded it */
	uint64_t searched_at;	  /* libraries_loaded, when those were last looked for */
};

void devices_init(struct devices *devices, struct loop *loop);
/* No copy is under way. */
void devices_close(struct devices *devices);

/* Leaves claim->device NULL for host memory, and else holds it. */
int devices_claim(struct devices *devices, const fabrt_region_t *region, struct claim *claim);
/* One that is not lasting closes with its last region, before any task that is deferred later. */
void device_release(struct device *device);
/* Likewise but at once, for a region that has never been used. */
void device_release_now(struct device *device);

/* Makes all that NICs have written visible to the devices. */
int devices_sync(struct devices *devices);

#endif
