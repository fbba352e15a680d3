/* A connectionless rail's address vector. Links to the same rail share an entry, since providers
 * disagree about what removing one that was inserted twice does. */
#ifndef FABRT_RAIL_FABRIC_ADDRESSES_H
#define FABRT_RAIL_FABRIC_ADDRESSES_H

#include "runtime/list.h"
#include "runtime/ranges.h"
#include "wire/handshake.h"

struct fabric;
struct fabric_link;

struct addresses {
	struct ranges by_name;
	struct list unheld;
	unsigned count;
};

void addresses_init(struct fabric *fabric);
/* Every link has been released. */
void addresses_destroy(struct fabric *fabric);

/* Points the link at the rail with this name. */
int address_hold(struct fabric *fabric, struct fabric_link *link, const struct rail_name *name);
/* The link has no post under way: removing an address from under one crashes shm. */
void address_release(struct fabric *fabric, struct fabric_link *link);

#endif
