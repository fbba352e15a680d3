/* Ranges that are looked up far more often than they change. In a large tree each step of a search
 * misses the cache, so once enough searches have paid for it, they are also listed in an array. */
#ifndef FABRT_RUNTIME_RANGE_INDEX_H
#define FABRT_RUNTIME_RANGE_INDEX_H

#include "runtime/ranges.h"

/* All zero is empty. */
struct range_index {
	struct ranges ranges;
	size_t count;
	uint64_t *firsts; /* in order */
	struct listing *listings;
	size_t listed;
	bool has_unlisted;
	size_t slow_finds; /* since they were listed */
};

void range_index_destroy(struct range_index *range_index);
/* As in runtime/ranges.h. None can fail. */
void range_index_add(struct range_index *range_index, struct range *range, uint64_t first,
		     uint64_t last);
void range_index_remove(struct range_index *range_index, struct range *range);
struct range *range_index_find(struct range_index *range_index, uint64_t first, uint64_t last);

#endif
