/* <fabrt/peer.h> */
#include <string.h>

#include "api/runtime.h"
#include "core/drain.h"
#include "core/lifecycle.h"
#include "core/listener.h"

static int check_may_add_peers(const fabrt_t *rt, const char *address)
{
	if (rt->peers.drain)
		return fail(-ESHUTDOWN, "the runtime is draining");
	return check_given(address, "address");
}

int fabrt_listen(fabrt_t *rt, const char *address)
{
	LOCK_RUNTIME(rt);
	int rc = check_running(rt);
	if (rc == 0)
		rc = check_may_add_peers(rt, address);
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
	int rc = check_submit(rt, &op, FABRT_WAIT_FOR_READY);
	if (rc == 0)
		rc = check_may_add_peers(rt, address);
	if (rc == 0)
		rc = peer_connect(rt, address, op, &made);
	if (peer)
		peer->id = rc == 0 ? table_id(made) : 0;
	return finish_call(rc);
}

int fabrt_drain(fabrt_t *rt, const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	int rc = check_submit(rt, &op, 0);
	if (rc == 0)
		rc = drain_start(&rt->peers, op);
	if (rc == 0)
		listeners_close(rt);
	return finish_call(rc);
}

/* No peer is freed outside a turn, so @fn may disconnect any of them. */
int fabrt_peers(fabrt_t *rt, void (*fn)(void *arg, fabrt_peer_t peer, void *peer_data), void *arg)
{
	LOCK_RUNTIME(rt);
	struct peer *peer;
	int rc = check_runtime(rt);
	if (rc < 0)
		return finish_call(rc);
	if (!fn)
		return finish_call(fail(-EINVAL, "fabrt_peers needs a function"));
	for (size_t i = 0; (peer = table_next(&rt->peers.table, &i));)
		if (peer_is_up(peer) && peer->is_announced)
			fn(arg, (fabrt_peer_t){table_id(peer)}, peer->data);
	return 0;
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

/* The lowest of the links' estimates, rounded up. 0 if there is none. */
static uint64_t round_trip_us(const struct peer *peer)
{
	uint64_t lowest = NEVER;
	list_each (node, &peer->paths.all) {
		uint64_t estimate = round_trip_min(&path_at(node)->frames->round_trip);
		if (estimate)
			lowest = min_u64(lowest, estimate);
	}
	return lowest == NEVER ? 0 : (lowest + MICROSECOND - 1) / MICROSECOND;
}

int fabrt_peer_stats(fabrt_t *rt, fabrt_peer_t peer,
		     void (*fn)(void *arg, const char *name, uint64_t value), void *arg)
{
	LOCK_RUNTIME(rt);
	struct peer *found;
	int rc = find_any_peer(rt, peer, &found);
	if (rc < 0)
		return finish_call(rc);
	if (!fn)
		return finish_call(fail(-EINVAL, "fabrt_peer_stats needs a function"));
	sharing_update_counters(found);
	fn(arg, "tx_bytes", found->tx_bytes);
	fn(arg, "rx_bytes", found->rx_bytes);
	fn(arg, "ops.outstanding", found->op_queue.ops);
	fn(arg, "ops.failed", found->op_queue.failed_ops);
	fn(arg, "bytes.queued", found->op_queue.bytes);
	fn(arg, "requests.open", found->am->request_count);
	fn(arg, "rtt_us", round_trip_us(found));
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
	int rc = check_submit(rt, &op, PEER_OP_FLAGS);
	if (rc < 0)
		return finish_call(rc);
	rc = find_peer(rt, peer, &found);
	return finish_call(rc < 0 ? rc : flush_submit(found, op));
}
