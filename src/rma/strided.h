/* A strided request keeps one span for each layer, and the shape that all layers share. The spans
 * of its slices are made one at a time, as the transfer posts them. */
#ifndef FABRT_RMA_STRIDED_H
#define FABRT_RMA_STRIDED_H

#include "rma/spans.h"

/* Where the slices of a layer are, in local or in remote memory. */
struct layout {
	const uint32_t *pages; /* NULL: 0, 1, 2... */
	uint64_t page_stride, slice_stride;
	uint64_t first, end; /* the bounds of all slices, relative to the layer's start */
};

struct strided {
	struct layout local, remote;
	uint64_t page_count, slice_count, slice_size;
	uint64_t bytes;	      /* of all layers */
	uint64_t page, slice; /* the next to post, in the current layer */
};

/* Checks the counts of @request, and sets *size to the memory that strided_copy needs. */
int strided_size(const fabrt_strided_t *request, size_t *size);
/* Copies @request into the memory at @layers, which then starts with *count spans and also holds
 * **copy. On success, the spans hold their regions. */
int strided_copy(struct regions *regions, const fabrt_strided_t *request, struct span *layers,
		 uint32_t *count, struct strided **copy);
/* Sets *span to the next slice of @layer, joined with the slices that are adjacent on both sides.
 * Returns true if those were the layer's last, so that the next call starts another layer. */
bool strided_next(struct strided *strided, const struct span *layer, struct span *span);

#endif
