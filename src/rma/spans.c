#include "rma/spans.h"

#include <string.h>

#include "runtime/error.h"

/* Keys of many regions lie all over the caller's memory. */
enum {
	KEYS_AHEAD = 8
};

static bool holds(const struct mem *mem, const fabrt_segment_t *segment)
{
	return range_fits((uintptr_t)segment->addr - (uintptr_t)mem->addr, segment->len, mem->len);
}

/* The region of the segment before, where the next one often is. */
struct recent {
	struct mem *mem;
	bool is_likely; /* and so worth a look, which may have to wait for memory */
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
	struct recent recent = {0};
	struct span *span = spans;
	for (size_t i = 0; i < count; i++) {
		if (i + KEYS_AHEAD < count)
			__builtin_prefetch(segments[i + KEYS_AHEAD].key);
		int rc = copy_segment(regions, &segments[i], &recent, span);
		if (rc < 0)
			return fail(rc, "segment %zu: %s", i, error_text());
		if (span > spans && continues(span, span - 1))
			span[-1].len += span->len;
		else
			span++;
	}
	/* Apart, so that the waits for many regions' memory overlap. */
	*copied = (uint32_t)(span - spans);
	for (uint32_t i = 0; i < *copied; i++)
		if (spans[i].local)
			mem_hold(spans[i].local);
	return 0;
}

void spans_release(struct regions *regions, const struct span *spans, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (spans[i].local)
			mem_release(regions, spans[i].local);
}
