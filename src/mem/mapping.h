/* Asks the kernel what this process's mappings allow, without touching the memory. */
#ifndef FABRT_MEM_MAPPING_H
#define FABRT_MEM_MAPPING_H

#include "runtime/base.h"

/* Returns the PROT_READ and PROT_WRITE bits that all @len bytes at @addr have. A byte that is not
 * mapped has neither. Returns a negative errno value if /proc cannot be read. */
int mapping_protection(const void *addr, size_t len);

#endif
