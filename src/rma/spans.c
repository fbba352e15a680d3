#include "rma/spans.h"

#include <string.h>

#include "runtime/error.h"

static bool holds(const struct mem *mem, const fabrt_segment_t *segment)
{
	return range_fits((uintptr_t)segment->addr - (uintptr_t)mem->addr, segment->len, mem->len);
}

/* @recent is the region of the segment before, where the next one often is. */
static int find_local(struct regions *regions, const fabrt_segment_t *segment, struct mem **recent,
		      struct mem **local)
{
	if (segment->mem.id) {
		*local = mem_find(regions, segment->mem);
		if (!*local)
			return -ENOENT;
		return holds(*local, segment) ? 0 : fail(-ERANGE, "it lies outside its mem");
	}
	if (!*recent || !holds(*recent, segment))
		*recent = mem_find_address(regions, segment->addr, segment->len);
	*local = *recent;
	if (!*local && mem_touches_device(regions, segment->addr, segment->len))
		return fail(-ERANGE, "it lies only partly in a region of device memory");
	return 0;
}

static int copy_segment(struct regions *regions, const fabrt_segment_t *segment,
			struct mem **recent, struct span *span)
{
	if (segment->reserved || !segment->key)
		return fail(-EINVAL, "it needs a key, and its reserved field must be zero");
	/* A dmabuf, which is always named, may begin at any address. */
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

static bool continues(const struct span *span, const struct span *before)
{
	return span->len > 0 && span->offset == before->offset + before->len &&
	       (uintptr_t)span->addr == (uintptr_t)before->addr + before->len &&
	       span->local == before->local &&
	       memcmp(&span->key, &before->key, sizeof span->key) == 0;
}

FAST_PATH int spans_copy(struct regions *regions, const fabrt_segment_t *segments, size_t count,
			 struct span *spans, uint32_t *copied)
{
	struct mem *recent = NULL;
	for (size_t i = 0; i < count; i++) {
		struct span *span = &spans[*copied];
		int rc = copy_segment(regions, &segments[i], &recent, span);
		if (rc < 0)
			return fail(rc, "segment %zu: %s", i, error_text());
		if (*copied > 0 && continues(span, span - 1)) {
			span[-1].len += span->len;
			continue;
		}
		if (span->local)
			mem_hold(span->local);
		++*copied;
	}
	return 0;
}

void spans_release(struct regions *regions, const struct span *spans, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (spans[i].local)
			mem_release(regions, spans[i].local);
}
