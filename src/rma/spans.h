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

/* On success, holds their regions and sets *copied. */
int spans_copy(struct regions *regions, const fabrt_segment_t *segments, size_t count,
	       struct span *spans, uint32_t *copied);
void spans_release(struct regions *regions, const struct span *spans, uint32_t count);

#endif
