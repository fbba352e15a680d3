#include "rma/spans.h"

#include <string.h>

#include "runtime/error.h"

/* The keys of many regions are scattered over the caller's memory, so they are prefetched. */
enum {
	KEYS_AHEAD = 8
};

static bool holds(const struct mem *mem, const fabrt_segment_t *segment)
{
	return range_fits((uintptr_t)segment->addr - (uintptr_t)mem->addr, segment->len, mem->len);
}

/* The region of the previous segment, which often holds the next segment too. */
struct recent {
	struct mem *mem;
	bool is_likely; /* it held the last two segments; checking it may cost a cache miss */
};

static int find_local(struct regions *regions, const fabrt_segment_t *segment,
		      struct recent *recent, struct mem **local)
{
	if (segment->mem.id) {
		*local = mem_find(regions, segment->mem);
		if (!*local)
			return -ENOENT;
		return holds(*local, segment) ? 0 : fail(-ERANGE, "it lies outside its mem");
	}
	if (recent->is_likely && holds(recent->mem, segment)) {
		*local = recent->mem;
		return 0;
	}
	*local = mem_find_address(regions, segment->addr, segment->len);
	*recent = (struct recent){*local, *local && *local == recent->mem};
	if (!*local && mem_touches_device(regions, segment->addr, segment->len))
		return fail(-ERANGE, "it lies only partly in a region of device memory");
	return 0;
}

static int copy_segment(struct regions *regions, const fabrt_segment_t *segment,
			struct recent *recent, struct span *span)
{
	if (segment->reserved || !segment->key)
		return fail(-EINVAL, "it needs a key, and its reserved field must be zero");
	/* A dmabuf, which the segment must name in mem, may begin at any address, even NULL. */
	if ((!segment->addr && segment->len > 0 && !segment->mem.id) ||
	    !range_fits((uintptr_t)segment->addr, segment->len, UINTPTR_MAX))
		return fail(-EINVAL, "%zu bytes at %p are no buffer", segment->len, segment->addr);
	if (!range_fits(segment->offset, segment->len, UINT64_MAX))
		return fail(-ERANGE, "its range reaches past the end of any memory");
	span->addr = segment->addr;
	span->len = segment->len;
	span->offset = segment->offset;
	int rc = key_decode(segment->key, &span->key);
	return rc < 0 ? rc : find_local(regions, segment, recent, &span->local);
}

int span_from_segment(struct regions *regions, const fabrt_segment_t *segment, struct span *span)
{
	return copy_segment(regions, segment, &(struct recent){0}, span);
}

static bool continues(const struct span *span, const struct span *before)
{
	return span->len > 0 && span->offset == before->offset + before->len &&
	       (uintptr_t)span->addr == (uintptr_t)before->addr + before->len &&
	       span->local == before->local &&
	       memcmp(&span->key, &before->key, sizeof span->key) == 0;
}

/* Keeps the span at @end, or merges it into the previous span. Returns the new end. */
static struct span *append(const struct span *first, struct span *end)
{
	if (end == first || !continues(end, end - 1))
		return end + 1;
	end[-1].len += end->len;
	return end;
}

/* This is a separate pass, so that the cache misses on many regions overlap. */
uint32_t spans_hold(const struct span *first, const struct span *end)
{
	for (const struct span *span = first; span < end; span++)
		if (span->local)
			mem_hold(span->local);
	return (uint32_t)(end - first);
}

FAST_PATH static int copy_segments(struct regions *regions, const fabrt_segment_t *segments,
				   size_t count, struct span *spans, uint32_t *copied)
{
	struct recent recent = {0};
	struct span *end = spans;
	for (size_t i = 0; i < count; i++) {
		if (i + KEYS_AHEAD < count)
			__builtin_prefetch(segments[i + KEYS_AHEAD].key);
		int rc = copy_segment(regions, &segments[i], &recent, end);
		if (rc < 0)
			return fail(rc, "segment %zu: %s", i, error_text());
		end = append(spans, end);
	}
	*copied = spans_hold(spans, end);
	return 0;
}

/* Returns false if the page's position overflows. */
static bool locate_page(uint64_t base, uint64_t index, uint64_t stride, uint64_t *at)
{
	return !__builtin_mul_overflow(index, stride, at) && !__builtin_add_overflow(*at, base, at);
}

static int describe_page(const fabrt_pages_t *pages, size_t i, fabrt_segment_t *segment)
{
	size_t local_stride = max_u64(pages->local_stride, pages->page_size);
	size_t remote_stride = max_u64(pages->remote_stride, pages->page_size);
	uint64_t addr;
	*segment = (fabrt_segment_t){.mem = pages->mem, .len = pages->page_size, .key = pages->key};
	if (!locate_page((uintptr_t)pages->addr, pages->local ? pages->local[i] : i, local_stride,
			 &addr) ||
	    !locate_page(pages->offset, pages->remote ? pages->remote[i] : i, remote_stride,
			 &segment->offset))
		return fail(-ERANGE, "it lies past the end of any memory");
	segment->addr = address_plus(NULL, addr);
	return 0;
}

static bool stride_is_valid(size_t stride, size_t page_size)
{
	return stride == 0 || stride >= page_size;
}

static int check_pages(const fabrt_pages_t *pages)
{
	if (pages->reserved[0] || pages->reserved[1] || pages->reserved[2])
		return fail(-EINVAL, "pages: the reserved fields must be zero");
	if (pages->page_size == 0 || !stride_is_valid(pages->local_stride, pages->page_size) ||
	    !stride_is_valid(pages->remote_stride, pages->page_size))
		return fail(-EINVAL, "pages: page_size must be above 0, and no stride below it");
	if (pages->count > 0 && !pages->addr && !pages->mem.id)
		return fail(-EINVAL, "pages: addr is NULL");
	return 0;
}

FAST_PATH NOINLINE static int copy_pages(struct regions *regions, const fabrt_pages_t *pages,
					 struct span *spans, uint32_t *copied)
{
	struct recent recent = {0};
	struct span *end = spans;
	int rc = check_pages(pages);
	if (rc < 0)
		return rc;
	for (size_t i = 0; i < pages->count; i++) {
		fabrt_segment_t segment;
		rc = describe_page(pages, i, &segment);
		if (rc == 0)
			rc = copy_segment(regions, &segment, &recent, end);
		if (rc < 0)
			return fail(rc, "page %zu: %s", i, error_text());
		end = append(spans, end);
	}
	*copied = spans_hold(spans, end);
	return 0;
}

int spans_copy(struct regions *regions, struct vector vector, struct span *spans, uint32_t *copied)
{
	return vector.pages ? copy_pages(regions, vector.pages, spans, copied)
			    : copy_segments(regions, vector.segments, vector.count, spans, copied);
}

void spans_release(struct regions *regions, const struct span *spans, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (spans[i].local)
			mem_release(regions, spans[i].local);
}
