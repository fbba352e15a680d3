/* The pairs of rails over which a span's native pieces may travel. */
#ifndef FABRT_RMA_PAIRS_H
#define FABRT_RMA_PAIRS_H

#include "rma/rkeys.h"

/* The two regions' lists of rails are paired by index, and the shorter list wraps around. */
struct pairs {
	const struct mem *mem; /* the span's local memory */
	struct rail_range local;
	const struct rail_key *rkeys;
	unsigned own_count, remote_count, count;
};

struct pairs pairs_for(const struct paths *paths, const struct span *span,
		       const struct import *import);
/* Returns the path of pair number @n, as path_use does, and the rkey for its remote rail. */
struct path *pairs_path(struct peer *peer, const struct pairs *pairs, unsigned n,
			const struct rail_key **rkey);

#endif
