/* The moves that wait to be posted on one link, and which of them ring its doorbell.
 *
 * Whether a post may leave the doorbell to the next is decided here alone, from what this very link
 * has in hand. So a link never ends on such a post, however a transfer was spread or cut short:
 * either the run is empty, or its first move is still to be posted. */
#ifndef FABRT_RMA_BATCH_H
#define FABRT_RMA_BATCH_H

#include "rail/rail.h"

enum {
	MAX_BATCH = 16
};

struct post_batch {
	struct list moves;
	unsigned length;
	unsigned unrung; /* posts since the last that rang */
	bool refused;	 /* the last post was */
};

static inline void batch_init(struct post_batch *batch)
{
	*batch = (struct post_batch){0};
	list_init(&batch->moves);
}

static inline void batch_add(struct post_batch *batch, struct rma_request *move)
{
	list_append(&batch->moves, &move->node);
	batch->length++;
}

/* Posts the first move and gives it; or keeps it, and returns why the link has refused it. */
int batch_post_next(struct post_batch *batch, struct link *link, struct rma_request **posted);

#endif
