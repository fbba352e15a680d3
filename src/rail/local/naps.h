/* Which links are polled, and the bells of those that are not.
 *
 * A side says that it sleeps and then looks at the ring; the other writes to the ring and then
 * looks whether it sleeps. With a full fence in between, one of the two sees the other. */
#ifndef FABRT_RAIL_LOCAL_NAPS_H
#define FABRT_RAIL_LOCAL_NAPS_H

#include "rail/local/local.h"

/* Has it polled from the next turn on. */
void link_rouse(struct local_link *link);
/* Stops polling it. @reasons are NAP_*. Look at the rings once more after this. */
void link_nap(struct local_link *link, uint64_t reasons);
/* Rings, once for each nap, if the other side sleeps and has asked for this NAP_* news. */
void link_ring_bell(struct local_link *link, uint64_t news);
/* Its owner hears of it on the next turn. The first status stays. */
void link_fail(struct local_link *link, int status);

#endif
