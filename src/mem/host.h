/* Host memory, which needs no driver. */
#ifndef FABRT_MEM_HOST_H
#define FABRT_MEM_HOST_H

#include <fabrt/memory.h>
#include <stdbool.h>

/* -EFAULT unless all of it is mapped: a peer's write would crash the process much later. */
int host_check(const fabrt_region_t *region);
/* Finds out without a fault. */
bool host_can_read(const void *addr);

#endif
