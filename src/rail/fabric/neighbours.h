/* The rails of this process, where the provider's endpoints use each other's mappings. Two that
 * have met are tied, and those that are tied are destroyed together, when the last closes. */
#ifndef FABRT_RAIL_FABRIC_NEIGHBOURS_H
#define FABRT_RAIL_FABRIC_NEIGHBOURS_H

#include "runtime/list.h"
#include "wire/handshake.h"

struct fabric;

/* Under the lock of all such rails. */
struct neighbour {
	struct list node;
	bool is_shared, closed;
};

/* The rail has an endpoint and a name. */
void neighbours_join(struct fabric *fabric);
/* Before @name goes into its address vector. False if that is a neighbour which has closed. */
bool neighbours_meet(struct fabric *fabric, const struct rail_name *name);
/* Calls @destroy once no other rail can use this one's memory: now, or on the thread that closes
 * the last of those. */
void neighbours_leave(struct fabric *fabric, void (*destroy)(struct fabric *fabric));

#endif
