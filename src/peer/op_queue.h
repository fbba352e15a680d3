/* A peer's operations, in submit order: limits, fences, flushes, and each one's callback.
 *
 * Three things happen to an entry, in any order but for the last:
 *  - it ends: its status is fixed, and then reported;
 *  - it retires: the folder that carries it out is done with it, and it has had all its effect;
 *  - it is freed, once reported and retired.
 * A cancelled message that has left ends long before it retires. Fences and flushes wait until an
 * entry is freed, so one that is submitted before a failure has been reported still sees it. */
#ifndef FABRT_PEER_OP_QUEUE_H
#define FABRT_PEER_OP_QUEUE_H

#include "runtime/op.h"

struct peer;
struct peer_op;

struct peer_op_type {
	struct op_type op;
	void (*start)(struct peer_op *peer_op);	  /* its fence, if any, has been passed */
	void (*discard)(struct peer_op *peer_op); /* the peer is gone: free what it holds */
	bool lends_buffer;
	bool awaits_reply; /* so a flush does not answer for it */
};

struct peer_op {
	struct op op;
	struct peer *peer;
	struct list in_queue;
	struct list unsettled; /* while fences and flushes must wait for it */
	struct list held;      /* while it waits behind its fence */
	struct list lent;      /* while only a flush would return its buffer */
	uint64_t serial;
	size_t bytes;	   /* its charge against queue_bytes */
	const char *why;   /* what the status alone does not say of a failure, or NULL */
	int pending_error; /* the failure with which it will end, once its posts have drained; or 0
			    */
	bool in_doubt;	   /* it may have had an effect on the peer */
	bool retired;
};

struct failure {
	int status;
	bool in_doubt;
	const char *what, *why;
};

struct op_queue {
	struct list entries, unsettled, lent, fences, flushes, cancelled_flushes;
	uint64_t submitted;
	size_t ops, bytes;

	struct failure unflushed; /* of an operation without a callback; no flush has it yet */
	unsigned flushes_owing;	  /* that have such a failure to report */
	struct list
		*last_owing; /* the flush that took the last one, or NULL: a place to search from */
	/* In src/am's own unit: where the last reply is, and how far the peer has them. */
	uint64_t replied, replies_received;

	bool refused; /* a writable event is due once refused_bytes fit */
	size_t refused_bytes;
	struct task writable;
};

void op_queue_init(struct op_queue *op_queue);
/* The peer is gone, and touches no memory any more: ends everything with its status. */
void op_queue_abort(struct peer *peer);

/* -EAGAIN unless another operation with @bytes of copies fits. */
int op_queue_check_room(struct peer *peer, size_t bytes);
/* Fill the rest in, then call entry_submit; or op_free, to go back. NULL if memory is short. */
struct peer_op *peer_op_new(struct peer *peer, const struct peer_op_type *type, size_t bytes);
void peer_op_submit(struct peer_op *peer_op, const fabrt_op_t *options);

/* Has its end reported soon. Does nothing if it has ended. */
void peer_op_end(struct peer_op *peer_op, int status);
/* Ends and retires it and, unless it had ended, runs its callback now, with @result's status,
 * value and data. */
void peer_op_finish(struct peer_op *peer_op, fabrt_result_t *result);
/* May free it. */
void peer_op_retire(struct peer_op *peer_op);
/* A call has reached its handler. */
void peer_op_reached(struct peer_op *peer_op);
/* The entry of @peer that has this id and has not retired; or NULL. */
struct peer_op *peer_op_find(const struct peer *peer, uint64_t id);

static inline const struct peer_op_type *peer_op_type(const struct peer_op *peer_op)
{
	return container_of(peer_op->op.type, const struct peer_op_type, op);
}

/* What a status means when an operation on a peer ends with it. */
const char *status_why(int status);

static inline struct failure peer_op_failure(const struct peer_op *peer_op, int status)
{
	return (struct failure){status, peer_op->in_doubt, peer_op->op.type->name,
				peer_op->why ? peer_op->why : status_why(status)};
}

static inline bool peer_op_is_fenced(const struct peer_op *peer_op)
{
	return list_linked(&peer_op->held);
}

#endif
