/* The callbacks of operations that have succeeded inside their submit, on mapped memory.
 *
 * Such an operation has no struct op. No fence or flush need wait for it, and it only counts
 * against queue_ops until its callback. Consecutive ones share one task of the callback queue, so
 * their callbacks keep the place that a task of their own would have. */
#ifndef FABRT_PEER_COMPLETIONS_H
#define FABRT_PEER_COMPLETIONS_H

#include "runtime/op.h"
#include "runtime/pool.h"

struct peer;

struct completion {
	struct callback callback;
	struct peer *peer;
	uint64_t value, bytes; /* of the result; only an atomic has no bytes */
};

/* peers->completions */
struct completions {
	struct completion_batch *open; /* may take more if it is last in the queue; or NULL */
	struct pool batches;
};

void completions_init(struct completions *completions);
void completions_destroy(struct completions *completions);

/* Returns false if memory is short. Otherwise the next completions_add has room. */
bool completions_reserve(struct peer *peer);
void completions_add(struct completion completion);

#endif
