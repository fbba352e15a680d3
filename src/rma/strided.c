#include "rma/strided.h"

#include <string.h>

#include "runtime/error.h"

/* ---- Expanding ---- */

static uint64_t position(const struct layout *layout, uint64_t page, uint64_t slice)
{
	return (layout->pages ? layout->pages[page] : page) * layout->page_stride +
	       slice * layout->slice_stride;
}

NOINLINE bool strided_next(struct strided *strided, const struct span *layer, struct span *span)
{
	uint64_t local = position(&strided->local, strided->page, strided->slice);
	uint64_t remote = position(&strided->remote, strided->page, strided->slice);
	uint64_t len = 0;
	do {
		len += strided->slice_size;
		if (++strided->slice == strided->slice_count) {
			strided->slice = 0;
			strided->page++;
		}
	} while (strided->page < strided->page_count &&
		 position(&strided->local, strided->page, strided->slice) == local + len &&
		 position(&strided->remote, strided->page, strided->slice) == remote + len);
	*span = *layer;
	span->addr = address_plus(layer->addr, local);
	span->offset += remote;
	span->len = len;
	if (strided->page < strided->page_count)
		return false;
	strided->page = 0;
	return true;
}

/* ---- Checking and copying ---- */

int strided_size(const fabrt_strided_t *request, size_t *size)
{
	if (request->layer_count > MAX_SEGMENTS || request->page_count > MAX_SEGMENTS)
		return fail(-E2BIG,
			    "a request holds up to %zu layers and as many pages, not %zu and %zu",
			    MAX_SEGMENTS, request->layer_count, request->page_count);
	size_t lists = (request->local.pages != NULL) + (request->remote.pages != NULL);
	*size = request->layer_count * sizeof(struct span) + sizeof(struct strided) +
		lists * request->page_count * sizeof(uint32_t);
	return 0;
}

static bool stride_is_valid(size_t stride, size_t slice_size)
{
	return stride == 0 || stride >= slice_size;
}

static bool layout_is_valid(const fabrt_layout_t *layout, size_t slice_size)
{
	return stride_is_valid(layout->page_stride, slice_size) &&
	       stride_is_valid(layout->slice_stride, slice_size);
}

static int check_request(const fabrt_strided_t *request, uint64_t *bytes)
{
	if (request->reserved[0] | request->reserved[1] | request->reserved[2])
		return fail(-EINVAL, "a request whose reserved fields are not zero");
	if (request->layer_count > 0 && !request->layers)
		return fail(-EINVAL, "a request whose layers are NULL");
	if (request->slice_size == 0 || !layout_is_valid(&request->local, request->slice_size) ||
	    !layout_is_valid(&request->remote, request->slice_size))
		return fail(-EINVAL, "slices: slice_size must be above 0, and no stride below it");
	*bytes = (uint64_t)request->layer_count * request->page_count;
	if (__builtin_mul_overflow(*bytes, max_u64(request->slice_count, 1), bytes) ||
	    __builtin_mul_overflow(*bytes, request->slice_size, bytes))
		return fail(-E2BIG, "a request of 2^64 bytes or more");
	return 0;
}

/* Copies the page indexes to *room and advances that pointer. Returns false if a position
 * overflows. The request is not empty. */
static bool copy_layout(const struct strided *strided, const fabrt_layout_t *from,
			struct layout *to, uint32_t **room)
{
	uint64_t lowest = 0, highest = strided->page_count - 1, in_page;
	*to = (struct layout){.page_stride = from->page_stride,
			      .slice_stride = max_u64(from->slice_stride, strided->slice_size)};
	if (from->pages) {
		to->pages = memcpy(*room, from->pages, strided->page_count * sizeof **room);
		*room += strided->page_count;
		lowest = highest = to->pages[0];
		for (uint64_t i = 1; i < strided->page_count; i++) {
			lowest = min_u64(lowest, to->pages[i]);
			highest = max_u64(highest, to->pages[i]);
		}
	}
	if (to->page_stride == 0 &&
	    __builtin_mul_overflow(strided->slice_count, to->slice_stride, &to->page_stride))
		return false;
	to->first = lowest * to->page_stride;
	return !__builtin_mul_overflow(strided->slice_count - 1, to->slice_stride, &in_page) &&
	       !__builtin_add_overflow(in_page, strided->slice_size, &in_page) &&
	       !__builtin_mul_overflow(highest, to->page_stride, &to->end) &&
	       !__builtin_add_overflow(to->end, in_page, &to->end);
}

static int copy_shape(const fabrt_strided_t *request, struct strided *strided)
{
	uint32_t *room = (uint32_t *)(strided + 1);
	if (!copy_layout(strided, &request->local, &strided->local, &room))
		return fail(-ERANGE, "local pages that reach past the end of any memory");
	if (!copy_layout(strided, &request->remote, &strided->remote, &room))
		return fail(-ERANGE, "remote pages that reach past the end of any memory");
	/* Adjacent slices count as one, so that strided_next does not have to step over each. */
	if (strided->local.slice_stride == strided->slice_size &&
	    strided->remote.slice_stride == strided->slice_size) {
		strided->slice_size *= strided->slice_count;
		strided->slice_count = 1;
	}
	return 0;
}

/* All slices of a layer count as one segment for the choice of its local region. */
static int copy_layer(struct regions *regions, const struct strided *strided,
		      const fabrt_layer_t *layer, struct span *span)
{
	const struct layout *local = &strided->local;
	if (!layer->addr && !layer->mem.id)
		return fail(-EINVAL, "its addr is NULL");
	if (!range_fits((uintptr_t)layer->addr, local->end, UINTPTR_MAX) ||
	    !range_fits(layer->offset, strided->remote.end, UINT64_MAX))
		return fail(-ERANGE, "its pages reach past the end of any memory");
	fabrt_segment_t bounds = {.mem = layer->mem,
				  .addr = address_plus(layer->addr, local->first),
				  .len = local->end - local->first,
				  .key = layer->key,
				  .reserved = layer->reserved};
	int rc = span_from_segment(regions, &bounds, span);
	span->addr = layer->addr;
	span->offset = layer->offset;
	return rc;
}

int strided_copy(struct regions *regions, const fabrt_strided_t *request, struct span *layers,
		 uint32_t *count, struct strided **copy)
{
	struct strided *strided = *copy = (struct strided *)(layers + request->layer_count);
	*strided = (struct strided){.page_count = request->page_count,
				    .slice_count = max_u64(request->slice_count, 1),
				    .slice_size = request->slice_size};
	int rc = check_request(request, &strided->bytes);
	if (rc < 0 || strided->bytes == 0 || (rc = copy_shape(request, strided)) < 0)
		return rc;
	for (size_t i = 0; i < request->layer_count; i++)
		if ((rc = copy_layer(regions, strided, &request->layers[i], &layers[i])) < 0)
			return fail(rc, "layer %zu: %s", i, error_text());
	/* A layer has the length of its first span, which shows whether it will need rkeys. */
	struct strided preview = *strided;
	struct span first;
	strided_next(&preview, layers, &first);
	for (size_t i = 0; i < request->layer_count; i++)
		layers[i].len = first.len;
	*count = spans_hold(layers, layers + request->layer_count);
	return 0;
}
