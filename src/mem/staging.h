/* Asynchronous copies between a device and the host, through pinned staging buffers.
 *
 * Each direction has two buffers: one collects a batch of copies while the other's batch runs. A
 * buffer is reused as soon as its batch has ended, so a slow peer cannot keep it from other
 * peers. */
#ifndef FABRT_MEM_STAGING_H
#define FABRT_MEM_STAGING_H

#include "mem/driver.h"

/* Also the most bytes in one copy. */
#define STAGING_BUFFER_SIZE (2 * MIB)

/* The bytes to count for each copy beyond its data, so that a byte limit bounds tiny copies. */
#define STAGING_COST_OF_A_COPY 512

/* The caller keeps this struct valid until `done` runs. */
struct copy {
	const void *region; /* only copies in one region are merged, as drivers require */
	uintptr_t addr;
	size_t len;
	/* Runs in a later turn, where callbacks may run. @fetched is valid only during the call. */
	void (*done)(struct copy *copy, int status, const uint8_t *fetched);

	struct list node;
	uint8_t *host;
};

int staging_open(struct loop *loop, struct device *device, struct staging **opened);
/* No copy may be in progress. Accepts NULL. */
void staging_close(struct staging *staging);

/* Copy to and from the device. Unless the call returns an error, copy->done runs once. */
int staging_store(struct device *device, struct copy *copy, const void *data);
int staging_fetch(struct device *device, struct copy *copy);

#endif
