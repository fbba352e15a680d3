/* Writes and reads on a simulated link. They keep no order, and touch memory as late as rail.h
 * allows. */
#ifndef SIM_SYSTEM_MOVES_H
#define SIM_SYSTEM_MOVES_H

#include "system/cable.h"

void posts_reset(void);

int post_rma_request(struct link *link, struct rma_request *request, bool more);
/* Starts those that wait for the link's doorbell. */
void posts_ring_doorbell(struct endpoint *ep);
/* Nothing is under way: fails the run if a link that works still holds one back. */
void posts_check_doorbells(void);

/* Lands the writes that the arrival of that post would show. False if one has yet to cross. */
bool land_writes_before(struct endpoint *ep, uint64_t serial);
/* The other end is about to close: what has left this one gets there just in time. */
void posts_land_last(struct endpoint *ep);
void posts_drop_rmas(struct endpoint *ep);

#endif
