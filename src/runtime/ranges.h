/* An intrusive index of ranges that may overlap. A range of one value makes it a map. */
#ifndef FABRT_RUNTIME_RANGES_H
#define FABRT_RUNTIME_RANGES_H

#include "runtime/base.h"

struct range {
	uint64_t first, last; /* inclusive */
	uint64_t reach;	      /* the greatest last in this subtree */
	uint64_t serial;
	struct range *left, *right;
};

/* All zero is empty. */
struct ranges {
	struct range *root;
	uint64_t added;
};

void ranges_add(struct ranges *ranges, struct range *range, uint64_t first, uint64_t last);
void ranges_remove(struct ranges *ranges, struct range *range);
/* Any range that covers all of [first, last], or NULL. */
struct range *ranges_find(const struct ranges *ranges, uint64_t first, uint64_t last);

#endif
