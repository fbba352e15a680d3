/* Copies between a device and the host, through pinned buffers, without waiting for any.
 *
 * Each direction has two buffers: one fills while the other's batch runs. A buffer is given back as
 * soon as its batch has ended, so that no peer, however slow, can keep it from the others. */
#ifndef FABRT_MEM_STAGING_H
#define FABRT_MEM_STAGING_H

#include "mem/driver.h"

/* The most that one copy moves. */
#define STAGING_BUFFER_SIZE (2 * MIB)

/* What to charge for one beside its bytes, so that a limit bounds tiny ones too. */
#define STAGING_COST_OF_A_COPY 512

/* It stays put until it is done. */
struct copy {
	const void *region; /* a driver takes no copy that spans two allocations */
	uintptr_t addr;
	size_t len;
	/* From a later turn, where callbacks may run. What was fetched is valid only meanwhile. */
	void (*done)(struct copy *copy, int status, const uint8_t *fetched);

	struct list node;
	uint8_t *host;
};

int staging_open(struct loop *loop, struct device *device, struct staging **opened);
/* No copy is under way. Harmless on NULL. */
void staging_close(struct staging *staging);

/* Each runs copy->done, unless it fails at once. */
int staging_store(struct device *device, struct copy *copy, const void *data);
int staging_fetch(struct device *device, struct copy *copy);

#endif
