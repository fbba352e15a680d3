/* What this side takes from the other's ring. An entry that no fabrt would write breaks the link.
 */
#ifndef FABRT_RAIL_LOCAL_INFLOW_H
#define FABRT_RAIL_LOCAL_INFLOW_H

#include "rail/local/local.h"

/* As in struct rail_ops. A link has one receive at a time. */
int inflow_receive(struct link *base, struct post *post, void *to, size_t size);

static inline bool inflow_has_entry(const struct local_link *link)
{
	return ring_peek(&link->in).kind != ENTRY_NONE;
}

/* Takes a bounded number of entries, and one frame at most: its answers leave before the next is
 * read, so that the two sides work at the same time. */
void inflow_poll(struct local_link *link);

#endif
