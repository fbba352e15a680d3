/* The pairs of rails over which a span's native pieces may travel. */
#ifndef FABRT_RMA_PAIRS_H
#define FABRT_RMA_PAIRS_H

#include "rma/rkeys.h"

/* The two regions' lists of rails, paired by reach_pair. */
struct pairs {
	struct rail_indexes local;
	const struct rail_key *rkeys; /* by position in the remote list */
	struct rail_pairs chosen;
};

void pairs_init(struct pairs *pairs, const struct paths *paths, const struct span *span,
		const struct import *import);
/* Returns the path of pair number @n, as path_use does, and the rkey for its remote rail. The
 * numbers wrap around. */
struct path *pairs_path(struct peer *peer, const struct pairs *pairs, unsigned n,
			const struct rail_key **rkey);

#endif
