/* <fabrt/message.h> */
#include "api/runtime.h"

int fabrt_serve(fabrt_t *rt, uint32_t method, fabrt_handler_fn fn, void *arg)
{
	LOCK_RUNTIME(rt);
	int rc = check_runtime(rt);
	return finish_call(rc < 0 ? rc : serve_method(&rt->am, method, fn, arg));
}

static int check_payload(const fabrt_t *rt, const void *data, size_t len)
{
	if (mem_touches_device(&rt->regions, data, len))
		return fail(-EINVAL, "a message cannot be in device memory: write it instead");
	if (len > FABRT_MESSAGE_MAX)
		return fail(-EMSGSIZE,
			    "a message holds up to 16 MiB, not %zu bytes: write the rest", len);
	return len > 0 ? check_given(data, "data") : 0;
}

static int submit(fabrt_t *rt, fabrt_peer_t peer, enum record_type type, uint32_t method,
		  const void *data, size_t len, const fabrt_op_t *op)
{
	struct peer *found;
	int rc = check_peer_submit(rt, peer, &op, 0, &found);
	if (rc == 0)
		rc = check_payload(rt, data, len);
	return rc < 0 ? rc : outbox_message(found, type, method, data, len, op);
}

FAST_PATH int fabrt_send(fabrt_t *rt, fabrt_peer_t peer, uint32_t method, const void *data,
			 size_t len, const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	return finish_call(submit(rt, peer, RECORD_SEND, method, data, len, op));
}

FAST_PATH int fabrt_call(fabrt_t *rt, fabrt_peer_t peer, uint32_t method, const void *data,
			 size_t len, const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	return finish_call(submit(rt, peer, RECORD_CALL, method, data, len, op));
}

FAST_PATH int fabrt_reply(fabrt_t *rt, fabrt_request_t request, uint32_t code, const void *data,
			  size_t len)
{
	LOCK_RUNTIME(rt);
	int rc = check_running(rt);
	if (rc == 0)
		rc = check_payload(rt, data, len);
	return finish_call(rc < 0 ? rc : serve_reply(&rt->am, request, code, data, len));
}

int fabrt_request_attach(fabrt_t *rt, fabrt_request_t request, void *arg)
{
	LOCK_RUNTIME(rt);
	int rc = check_runtime(rt);
	return finish_call(rc < 0 ? rc : serve_attach(&rt->am, request, arg));
}

static int set_paused(fabrt_t *rt, fabrt_peer_t peer, bool is_paused)
{
	struct peer *found;
	int rc = check_runtime(rt);
	if (rc == 0)
		rc = find_peer(rt, peer, &found);
	if (rc < 0)
		return rc;
	found->am->is_paused = is_paused;
	/* On a resume, the send task schedules the requests that have waited. */
	if (is_paused)
		am_uncharge_message(found);
	else
		peer_schedule_send(found);
	return 0;
}

int fabrt_peer_pause(fabrt_t *rt, fabrt_peer_t peer)
{
	LOCK_RUNTIME(rt);
	return finish_call(set_paused(rt, peer, true));
}

int fabrt_peer_resume(fabrt_t *rt, fabrt_peer_t peer)
{
	LOCK_RUNTIME(rt);
	return finish_call(set_paused(rt, peer, false));
}
