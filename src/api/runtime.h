/* The locking and the argument checks with which the public functions begin. */
#ifndef FABRT_API_RUNTIME_H
#define FABRT_API_RUNTIME_H

#include <fabrt/fabrt.h>

#include "core/runtime.h"

/* Returns the lock that it has acquired, or NULL. In a forked child, the lock may belong to a
 * thread that does not exist there. */
static inline struct lock *lock_runtime(fabrt_t *rt)
{
	if (!rt || !rt->loop.lock || loop_inherited(&rt->loop))
		return NULL;
	lock_acquire(rt->loop.lock);
	return rt->loop.lock;
}

static inline void unlock_runtime(struct lock *const *held)
{
	if (*held)
		lock_release(*held);
}

/* With progress=thread, holds the runtime's lock until the end of the enclosing block. */
#define LOCK_RUNTIME(rt)                                                                           \
	struct lock *const held_lock __attribute__((cleanup(unlock_runtime), unused)) =            \
		lock_runtime(rt)

/* Every public function returns through this, so that fabrt_error explains its failure. */
static inline int finish_call(int rc)
{
	if (rc < 0)
		error_publish();
	return rc;
}

static inline int check_runtime(const fabrt_t *rt)
{
	if (!rt)
		return fail(-EINVAL, "the runtime is NULL");
	if (loop_inherited(&rt->loop))
		return fail(-ESHUTDOWN, "the runtime belongs to the parent of this forked process");
	return 0;
}

/* For a call that starts work. */
static inline int check_running(const fabrt_t *rt)
{
	int rc = check_runtime(rt);
	if (rc == 0 && rt->loop.closing)
		return fail(-ESHUTDOWN, "the runtime is closing");
	return rc;
}

/* For a call that starts an operation. Replaces NULL options with all-zero options. */
static inline int check_submit(const fabrt_t *rt, const fabrt_op_t **op, uint32_t allowed_flags)
{
	int rc = check_running(rt);
	return rc < 0 ? rc : op_check(op, allowed_flags);
}

static inline int check_given(const void *pointer, const char *name)
{
	return pointer ? 0 : fail(-EINVAL, "%s is NULL", name);
}

/* Finds a peer that has not been dropped. */
static inline int find_peer(fabrt_t *rt, fabrt_peer_t handle, struct peer **peer)
{
	*peer = table_find(&rt->peers.table, handle.id);
	if (!*peer)
		return fail(-ENOTCONN, "the handle names no peer of this runtime");
	if (peer_is_dropped(*peer))
		return fail(-ENOTCONN, "peer %s is gone: %s", (*peer)->address, (*peer)->why);
	return 0;
}

/* The flags that every operation on a peer takes. */
#define PEER_OP_FLAGS (FABRT_FENCE | FABRT_HIGH_PPS | FABRT_HARD_TIMEOUT | FABRT_STICKY_FAILURE)

/* For a call that starts an operation on a peer. */
static inline int check_peer_submit(fabrt_t *rt, fabrt_peer_t handle, const fabrt_op_t **op,
				    uint32_t more_flags, struct peer **peer)
{
	int rc = check_running(rt);
	if (rc == 0)
		rc = op_check_with_after(&rt->loop, op, PEER_OP_FLAGS | more_flags);
	return rc < 0 ? rc : find_peer(rt, handle, peer);
}

#endif
