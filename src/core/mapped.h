/* Carries out a peer's operations on mapped memory: in a task, or inside their submit. */
#ifndef FABRT_CORE_MAPPED_H
#define FABRT_CORE_MAPPED_H

#include "core/runtime.h"

/* Runs peer->sharing.task. */
void mapped_task(struct task *task);

static inline bool mapped_may_apply(const struct peer *peer, const fabrt_key_t *key)
{
	return peer->sharing.may_map && key && key_bytes_are_mappable(key);
}

/* These two carry out a small operation at once, and queue its callback. They return false, and do
 * nothing, if the operation could fail or wait, or needs a ticket. The caller then submits it as
 * usual. @options have been checked, and mapped_may_apply is true. */
bool mapped_copy_now(fabrt_t *rt, struct peer *peer, bool is_write, const fabrt_segment_t *segment,
		     const fabrt_op_t *options);
bool mapped_atomic_now(fabrt_t *rt, struct peer *peer, const fabrt_atomic_t *what,
		       const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *options);

#endif
