/* Sends, receives, writes and reads on a simulated link.
 *
 * Each post touches memory as late as rail/rail.h allows. Writes and reads keep no order. */
#ifndef SIM_SYSTEM_POSTS_H
#define SIM_SYSTEM_POSTS_H

#include "system/endpoint.h"

void posts_reset(void);

/* The receive, send and post_rma of struct rail_ops. */
int post_receive(struct link *link, struct post *post, void *to, size_t size);
int post_send(struct link *link, struct post *post, const void *from, size_t len);
int post_rma_request(struct link *link, struct rma_request *request, bool more);

/* Starts the RMA requests that were posted with the flag "more". */
void posts_ring_doorbell(struct endpoint *ep);
/* Call this when the scheduler is idle. Fails the run if a working link still has requests that
 * wait for a doorbell. */
void posts_check_doorbells(void);

/* The other endpoint is about to close. Lands the writes that have already left @ep. */
void posts_land_last(struct endpoint *ep);
/* Ends all of the endpoint's RMA requests, without completions. */
void posts_drop_rmas(struct endpoint *ep);

#endif
