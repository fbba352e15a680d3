/* The fences and flushes of an op queue, and how failures reach them. Only op_queue.c needs this
 * header: op_queue.h declares what the other layers call. */
#ifndef FABRT_PEER_ORDERING_H
#define FABRT_PEER_ORDERING_H

#include "peer/op_queue.h"

struct failure peer_op_failure(const struct peer_op *op, int status);
/* Passes the failure of @op on to the fences and flushes that were submitted after it. */
void ordering_propagate_failure(struct peer_op *op, int status, bool is_unreported);
/* Starts or cancels an op that has FABRT_FENCE, or makes it wait for the ops before it. */
void ordering_submit_fenced(struct peer_op *op);
/* Ends every flush with the status of the dropped peer. */
void ordering_abort_flushes(struct peer *peer);

/* Whether a failure has yet to be reported by a flush. */
static inline bool ordering_fails_fences(const struct op_queue *queue)
{
	return queue->unflushed.status || queue->flushes_with_unreported;
}

#endif
