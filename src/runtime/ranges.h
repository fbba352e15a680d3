/* Intrusive indexes of ranges that may overlap. With ranges of one value, an index is a map. */
#ifndef FABRT_RUNTIME_RANGES_H
#define FABRT_RUNTIME_RANGES_H

#include "runtime/base.h"

struct range {
	uint64_t first, last; /* inclusive */
	uint64_t max_last;    /* the greatest `last` in this subtree */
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
/* Returns any range that covers all of [first, last], or NULL. */
struct range *ranges_find(const struct ranges *ranges, uint64_t first, uint64_t last);
/* Returns the range with the lowest `first` above @value, or NULL. */
struct range *ranges_next(const struct ranges *ranges, uint64_t value);

/* Returns any range that shares a value with [first, last], or NULL. */
static inline struct range *ranges_find_overlap(const struct ranges *ranges, uint64_t first,
						uint64_t last)
{
	/* ranges_find looks for a range that starts by its first value and reaches its second. */
	return ranges_find(ranges, last, first); /* NOLINT(readability-suspicious-call-argument) */
}

/* For ranges that are looked up far more often than they change. Each step of a search in a large
 * tree misses the cache, so after enough searches the index also copies the tree to sorted arrays.
 * All zero is empty. */
struct range_index {
	struct ranges ranges;
	size_t count;
	uint64_t *firsts; /* the sorted `first` values, parallel to `sorted` */
	struct sorted_range *sorted;
	size_t sorted_count;
	bool is_stale;	   /* the tree has ranges that the arrays lack */
	size_t slow_finds; /* searches of the tree since the arrays were built */
};

void range_index_destroy(struct range_index *index);
/* These three work like ranges_add, ranges_remove and ranges_find. None can fail. */
void range_index_add(struct range_index *index, struct range *range, uint64_t first, uint64_t last);
void range_index_remove(struct range_index *index, struct range *range);
struct range *range_index_find(struct range_index *index, uint64_t first, uint64_t last);

#endif
