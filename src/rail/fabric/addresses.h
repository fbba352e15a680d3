/* A connectionless rail's address vector. Links to the same rail share an entry, since providers
 * disagree about what removing one that was inserted twice does. */
#ifndef FABRT_RAIL_FABRIC_ADDRESSES_H
#define FABRT_RAIL_FABRIC_ADDRESSES_H

#include "rail/fabric/fabric.h"

/* Points the link at the rail with this name. */
int address_hold(struct fabric *fabric, struct fabric_link *link, const struct rail_name *name);
/* The link has no post under way: removing an address from under one crashes shm. */
void address_release(struct fabric *fabric, struct fabric_link *link);

#endif
