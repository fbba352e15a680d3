/* The part of the target program that depends on its memory. target_main.c is linked either with
 * target_host.c, or with device/rig/target_device.c. The functions are in the order of their calls.
 */
#ifndef TESTS_TARGET_MEMORY_H
#define TESTS_TARGET_MEMORY_H

#include "protocol.h"

/* Called before the runtime opens. */
void target_memory_init(struct shared *mapping);
/* Called before the runtime listens. */
void target_memory_start(fabrt_t *rt);
/* The digest of the memory that the test watches, for a journal entry. */
uint64_t target_memory_digest(void);
/* Closes the runtime, and then frees the memory. */
void target_memory_close(fabrt_t *rt);

#endif
