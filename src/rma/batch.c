#include "rma/batch.h"

int batch_post_next(struct post_batch *batch, struct link *link, struct rma_request **posted)
{
	struct rma_request *move = list_first(&batch->moves, struct rma_request, node);
	/* A refusal may be for lack of the very room that the unrung posts take. */
	bool more = move->batches && batch->length > 1 && batch->unrung + 1 < MAX_BATCH &&
		    !batch->refused;
	int rc = link_ops(link)->post_rma(link, move, more);
	batch->refused = rc < 0;
	if (rc < 0)
		return rc;
	list_remove(&move->node);
	batch->length--;
	batch->unrung = more ? batch->unrung + 1 : 0;
	*posted = move;
	return 0;
}
