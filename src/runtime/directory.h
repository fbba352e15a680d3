/* Ranges that are looked up far more often than they change. In a large tree each step of a search
 * misses the cache, so once enough searches have paid for it, they are also listed in an array. */
#ifndef FABRT_RUNTIME_DIRECTORY_H
#define FABRT_RUNTIME_DIRECTORY_H

#include "runtime/ranges.h"

/* All zero is empty. */
struct directory {
	struct ranges ranges;
	size_t count;
	uint64_t *firsts; /* in order */
	struct listing *listings;
	size_t listed;
	bool has_unlisted;
	size_t slow_finds; /* since they were listed */
};

void directory_destroy(struct directory *directory);
/* As in runtime/ranges.h. None can fail. */
void directory_add(struct directory *directory, struct range *range, uint64_t first, uint64_t last);
void directory_remove(struct directory *directory, struct range *range);
struct range *directory_find(struct directory *directory, uint64_t first, uint64_t last);

#endif
