/* Fences and flushes: what waits for the entries of a ledger that came before it. */
#ifndef FABRT_PEER_BARRIER_H
#define FABRT_PEER_BARRIER_H

#include "peer/op_queue.h"

int flush_submit(struct peer *peer, const fabrt_op_t *options);
/* Starts @entry now or once it is first in line; or cancels it, if a failure awaits a flush. */
void fence_submit(struct peer_op *peer_op);

/* Starts the fence, and ends the flushes, that need wait no longer. */
void barriers_advance(struct peer *peer);
/* Passes the failure of @entry on to the barriers behind it. If @silent, no callback reports it. */
void barriers_fail(struct peer_op *peer_op, const struct failure *failure, bool silent);
/* Ends the flushes of a peer that is gone. Call it once its entries have been ended. */
void flushes_abort(struct peer *peer);

/* How far the peer must have received replies for the waiting flushes to end; 0 if none waits. */
uint64_t barriers_await_replies(const struct op_queue *op_queue);

static inline bool barriers_waiting(const struct op_queue *op_queue)
{
	return !list_empty(&op_queue->fences) || !list_empty(&op_queue->flushes);
}

#endif
