/* Writes and reads on a simulated link. They keep no order, and touch memory as late as rail.h
 * allows. */
#ifndef SIM_SYSTEM_MOVES_H
#define SIM_SYSTEM_MOVES_H

#include "system/cable.h"

void moves_reset(void);

int moves_post(struct link *link, struct rma_request *move, bool more);
/* Starts those that wait for the link's doorbell. */
void moves_ring(struct plug *plug);
/* Nothing is under way: fails the run if a link that works still holds one back. */
void moves_check_rung(void);

/* Lands the writes that the arrival of that post would show. False if one has yet to cross. */
bool moves_land_before(struct plug *plug, uint64_t serial);
/* The other end is about to close: what has left this one gets there just in time. */
void moves_land_last(struct plug *plug);
void moves_drop_all(struct plug *plug);

#endif
