/* The memory that peers' entries may name. */
#ifndef FABRT_RAIL_LOCAL_EXPOSURES_H
#define FABRT_RAIL_LOCAL_EXPOSURES_H

#include "rail/local/local.h"

/* As in struct rail_ops. */
int local_expose(struct rail *rail, void *addr, size_t len, uint32_t rights, struct mr *mr);
void local_conceal(struct mr *mr);

/* Where those bytes are; NULL unless the key has them all, and the right. */
uint8_t *local_reach(struct local *local, uint64_t key, uint32_t right, uint64_t address,
		     uint64_t len);

#endif
