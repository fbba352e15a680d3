/* Spans: the segments of a write or read, checked and copied at submission. */
#ifndef FABRT_RMA_SPANS_H
#define FABRT_RMA_SPANS_H

#include <fabrt/rma.h>

#include "mem/regions.h"

#define MAX_SEGMENTS ((size_t)1 << 20)

/* One segment, or several that are adjacent in both local and remote memory. */
struct span {
	uint8_t *addr;
	uint64_t len;
	uint64_t offset;
	struct key key;
	struct mem *local; /* holds addr, and is held by the span; NULL if it is not registered */
};

/* Whether the span's local memory is on a device. */
static inline bool span_is_on_device(const struct span *span)
{
	return span->local && span->local->device && span->len > 0;
}

static inline enum traffic span_traffic(const struct span *span)
{
	return span_is_on_device(span) || key_is_for_device(&span->key) ? TRAFFIC_DEVICE
									: TRAFFIC_HOST;
}

/* The caller's description of a transfer. One of the pointers is set, unless the count is 0. */
struct vector {
	const fabrt_segment_t *segments;
	const fabrt_pages_t *pages;
	size_t count;
};

/* Fills in @spans and sets *copied to their count. On success, holds their regions. */
int spans_copy(struct regions *regions, struct vector vector, struct span *spans, uint32_t *copied);
/* Checks one segment and fills in @span, which does not hold its region yet. */
int span_from_segment(struct regions *regions, const fabrt_segment_t *segment, struct span *span);
/* Holds the regions of the spans, and returns the number of spans. */
uint32_t spans_hold(const struct span *first, const struct span *end);
void spans_release(struct regions *regions, const struct span *spans, uint32_t count);

#endif
