/* What this side puts into its ring: frames, writes, reads, and the data of the peer's reads. */
#ifndef FABRT_RAIL_LOCAL_OUTFLOW_H
#define FABRT_RAIL_LOCAL_OUTFLOW_H

#include "rail/local/local.h"

/* As in struct rail_ops. */
int outflow_send(struct link *base, struct post *post, const void *from, size_t len);
int outflow_move(struct link *base, struct rma_request *move, bool more);

/* Whether anything waits for the other side to take entries. */
static inline bool outflow_waits(const struct local_link *link)
{
	return !list_empty(&link->sends) || !list_empty(&link->moves) ||
	       !list_empty(&link->owed_reads) || !list_empty(&link->leaving);
}

/* Fills the room that there is, and ends the posts that are done. False if it could do neither. */
bool outflow_poll(struct local_link *link);
/* Whether that would surely do nothing now. */
bool outflow_is_stuck(const struct local_link *link);
void outflow_forget_reads(struct local_link *link);

#endif
