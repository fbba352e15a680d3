/* The moves that wait to be posted on one link, and which of them ring its doorbell.
 *
 * Whether a post may leave the doorbell to the next is decided here alone, from what this very link
 * has in hand. So a link never ends on such a post, however a transfer was spread or cut short:
 * either the run is empty, or its first move is still to be posted. */
#ifndef FABRT_RAIL_RUN_H
#define FABRT_RAIL_RUN_H

#include "rail/rail.h"

enum {
	LONGEST_RUN = 16
};

struct run {
	struct list moves;
	unsigned length;
	unsigned unrung; /* posts since the last that rang */
	bool refused;	 /* the last post was */
};

static inline void run_init(struct run *run)
{
	*run = (struct run){0};
	list_init(&run->moves);
}

static inline void run_add(struct run *run, struct move *move)
{
	list_append(&run->moves, &move->staged);
	run->length++;
}

/* Posts the first move and gives it; or keeps it, and returns why the link has refused it. */
int run_post_next(struct run *run, struct link *link, struct move **posted);

#endif
