/* Writes and reads through a mapping of the peer's memory: one copy, by this side's CPU. */
#ifndef FABRT_RMA_MAPPED_H
#define FABRT_RMA_MAPPED_H

#include "rma/rma.h"

/* Copies a limited number of bytes for the mapped queue, and passes the transfers that cannot use a
 * mapping to the other queues. Call it between sharing_enter and sharing_leave. */
void mapped_copy(struct peer *peer);
/* A find_mapping_fn. */
enum mapping_state mapped_find(struct peer *peer, const struct key *key, bool may_ask,
			       const struct mapping **mapping);

#endif
