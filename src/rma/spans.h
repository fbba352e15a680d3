/* The segments of a write or read, once they have been checked. */
#ifndef FABRT_RMA_SPANS_H
#define FABRT_RMA_SPANS_H

#include <fabrt/rma.h>

#include "mem/regions.h"

/* A segment, or several that are neighbours on both sides. */
struct span {
	uint8_t *addr;
	uint64_t len;
	uint64_t offset;
	struct key key;
	struct mem *local; /* held, if it is registered */
};

static inline bool span_is_on_device(const struct span *span)
{
	return span->local && span->local->device && span->len > 0;
}

/* What a caller has asked to move. One of the two pointers is set, unless the count is 0. */
struct vector {
	const fabrt_segment_t *segments;
	const fabrt_pages_t *pages;
	size_t count;
};

/* On success, holds their regions and sets *copied. */
int spans_copy(struct regions *regions, struct vector vector, struct span *spans, uint32_t *copied);
void spans_release(struct regions *regions, const struct span *spans, uint32_t count);

#endif
