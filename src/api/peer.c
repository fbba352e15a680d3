/* <fabrt/peer.h> */
#include <string.h>

#include "api/runtime.h"
#include "core/lifecycle.h"
#include "core/listener.h"

int fabrt_listen(fabrt_t *rt, const char *address)
{
	LOCK_RUNTIME(rt);
	int rc = check_running(rt);
	if (rc == 0)
		rc = check_given(address, "address");
	return finish_call(rc < 0 ? rc : listener_add(rt, address));
}

int fabrt_unlisten(fabrt_t *rt, int port)
{
	LOCK_RUNTIME(rt);
	int rc = check_runtime(rt);
	return finish_call(rc < 0 ? rc : listener_remove(rt, port));
}

int fabrt_connect(fabrt_t *rt, const char *address, fabrt_peer_t *peer, const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	struct peer *made;
	int rc = check_submit(rt, &op, 0);
	if (rc == 0)
		rc = check_given(address, "address");
	if (rc == 0)
		rc = peer_connect(rt, address, op, &made);
	if (peer)
		peer->id = rc == 0 ? table_id(made) : 0;
	return finish_call(rc);
}

static int find_open_peer(fabrt_t *rt, fabrt_peer_t handle, struct peer **peer)
{
	int rc = check_runtime(rt);
	return rc < 0 ? rc : find_peer(rt, handle, peer);
}

/* Also finds a dropped peer whose callbacks have not all run yet. */
static int find_any_peer(fabrt_t *rt, fabrt_peer_t handle, struct peer **peer)
{
	int rc = check_runtime(rt);
	if (rc < 0)
		return rc;
	*peer = table_find(&rt->peers.table, handle.id);
	return *peer ? 0 : find_peer(rt, handle, peer);
}

int fabrt_disconnect(fabrt_t *rt, fabrt_peer_t peer)
{
	LOCK_RUNTIME(rt);
	struct peer *found;
	int rc = find_open_peer(rt, peer, &found);
	if (rc == 0)
		peer_drop(found, -ECANCELED, "this side has disconnected");
	return finish_call(rc);
}

int fabrt_peer_attach(fabrt_t *rt, fabrt_peer_t peer, void *peer_data)
{
	LOCK_RUNTIME(rt);
	struct peer *found;
	int rc = find_any_peer(rt, peer, &found);
	if (rc == 0)
		found->data = peer_data;
	return finish_call(rc);
}

int fabrt_peer_address(fabrt_t *rt, fabrt_peer_t peer, char *text, size_t size)
{
	LOCK_RUNTIME(rt);
	struct peer *found;
	int rc = find_any_peer(rt, peer, &found);
	if (rc == 0)
		rc = check_given(text, "text");
	if (rc < 0)
		return finish_call(rc);
	size_t needed = strlen(found->address) + 1;
	if (size < needed)
		return finish_call(
			fail(-ENOSPC, "the address needs %zu bytes, not %zu", needed, size));
	memcpy(text, found->address, needed);
	return 0;
}

int fabrt_peer_watch(fabrt_t *rt, fabrt_peer_t peer, uint32_t timeout_ms)
{
	LOCK_RUNTIME(rt);
	struct peer *found;
	int rc = find_open_peer(rt, peer, &found);
	if (rc == 0)
		liveness_watch(found, timeout_ms);
	return finish_call(rc);
}

int fabrt_flush(fabrt_t *rt, fabrt_peer_t peer, const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	struct peer *found;
	int rc = check_submit(rt, &op, FABRT_FENCE | FABRT_HIGH_PPS | FABRT_HARD_TIMEOUT);
	if (rc < 0)
		return finish_call(rc);
	rc = find_peer(rt, peer, &found);
	return finish_call(rc < 0 ? rc : flush_submit(found, op));
}
