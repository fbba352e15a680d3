/* <fabrt/rma.h> */
#include "api/runtime.h"
#include "core/mapped.h"
#include "rma/transfer.h"

static int submit(fabrt_t *rt, fabrt_peer_t peer, bool is_write, struct vector vector,
		  const fabrt_op_t *op)
{
	struct peer *found;
	int rc = check_peer_submit(rt, peer, &op, is_write ? FABRT_NOTIFY : 0, &found);
	return rc < 0 ? rc : transfer_submit(found, is_write, vector, op);
}

static int submit_one(fabrt_t *rt, fabrt_peer_t peer, bool is_write, const fabrt_segment_t *segment,
		      const fabrt_op_t *op)
{
	struct peer *found;
	int rc = check_peer_submit(rt, peer, &op, is_write ? FABRT_NOTIFY : 0, &found);
	if (rc < 0 || (mapped_may_apply(found, segment->key) &&
		       mapped_copy_now(rt, found, is_write, segment, op)))
		return rc;
	return transfer_submit(found, is_write, (struct vector){.segments = segment, .count = 1},
			       op);
}

FAST_PATH int fabrt_write(fabrt_t *rt, fabrt_peer_t peer, const void *from, size_t len,
			  const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	fabrt_segment_t segment = {.addr = (void *)from, .len = len, .key = key, .offset = offset};
	return finish_call(submit_one(rt, peer, true, &segment, op));
}

FAST_PATH int fabrt_read(fabrt_t *rt, fabrt_peer_t peer, void *to, size_t len,
			 const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	fabrt_segment_t segment = {.addr = to, .len = len, .key = key, .offset = offset};
	return finish_call(submit_one(rt, peer, false, &segment, op));
}

int fabrt_writev(fabrt_t *rt, fabrt_peer_t peer, const fabrt_segment_t *segments, size_t count,
		 const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	return finish_call(
		submit(rt, peer, true, (struct vector){.segments = segments, .count = count}, op));
}

int fabrt_readv(fabrt_t *rt, fabrt_peer_t peer, const fabrt_segment_t *segments, size_t count,
		const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	return finish_call(
		submit(rt, peer, false, (struct vector){.segments = segments, .count = count}, op));
}

static int submit_pages(fabrt_t *rt, fabrt_peer_t peer, bool is_write, const fabrt_pages_t *pages,
			const fabrt_op_t *op)
{
	if (!pages)
		return fail(-EINVAL, "pages is NULL");
	return submit(rt, peer, is_write, (struct vector){.pages = pages, .count = pages->count},
		      op);
}

int fabrt_write_pages(fabrt_t *rt, fabrt_peer_t peer, const fabrt_pages_t *pages,
		      const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	return finish_call(submit_pages(rt, peer, true, pages, op));
}

int fabrt_read_pages(fabrt_t *rt, fabrt_peer_t peer, const fabrt_pages_t *pages,
		     const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	return finish_call(submit_pages(rt, peer, false, pages, op));
}

static int submit_strided(fabrt_t *rt, fabrt_peer_t peer, bool is_write,
			  const fabrt_strided_t *request, const fabrt_op_t *op)
{
	struct peer *found;
	int rc = check_peer_submit(rt, peer, &op, is_write ? FABRT_NOTIFY : 0, &found);
	if (rc == 0)
		rc = check_given(request, "request");
	return rc < 0 ? rc : transfer_submit_strided(found, is_write, request, op);
}

int fabrt_write_strided(fabrt_t *rt, fabrt_peer_t peer, const fabrt_strided_t *request,
			const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	return finish_call(submit_strided(rt, peer, true, request, op));
}

int fabrt_read_strided(fabrt_t *rt, fabrt_peer_t peer, const fabrt_strided_t *request,
		       const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	return finish_call(submit_strided(rt, peer, false, request, op));
}

FAST_PATH int fabrt_atomic(fabrt_t *rt, fabrt_peer_t peer, const fabrt_atomic_t *what,
			   const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	struct peer *found;
	int rc = check_peer_submit(rt, peer, &op, 0, &found);
	if (rc == 0)
		rc = check_given(what, "the atomic");
	if (rc == 0)
		rc = check_given(key, "key");
	if (rc == 0 &&
	    !(mapped_may_apply(found, key) && mapped_atomic_now(rt, found, what, key, offset, op)))
		rc = outbox_atomic(found, what, key, offset, op);
	return finish_call(rc);
}
