/* The allocator behind runtime/heap.h: it knows each block's process, and can fail. */
#ifndef SIM_SYSTEM_HEAP_H
#define SIM_SYSTEM_HEAP_H

#include "runtime/heap.h"
#include "system/process.h"

void heap_reclaim(struct process *process);

#endif
