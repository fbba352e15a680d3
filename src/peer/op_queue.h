/* A peer's operations in submit order: the queue limits, fences, flushes and callbacks.
 *
 * A peer op is a send, call, atomic, write or read. Two independent things happen to it:
 *  - It ends: its status becomes final, and its callback is queued and then run ("reported").
 *  - It retires: src/am or src/rma has finished with it, and it can have no further effect.
 * The op is freed once it is both reported and retired. For example, a message that is cancelled
 * after it was sent ends at once, but retires only when the peer answers. Fences and flushes wait
 * until an op is freed, so one that is submitted before a failure is reported sees that failure.
 * A call is the exception: they stop waiting for it when it reaches its handler. */
#ifndef FABRT_PEER_OP_QUEUE_H
#define FABRT_PEER_OP_QUEUE_H

#include "runtime/op.h"
#include "runtime/ranges.h"

struct peer;
struct peer_op;

struct peer_op_type {
	struct op_type op;
	void (*start)(struct peer_op *op);   /* called once no fence holds the op back */
	void (*discard)(struct peer_op *op); /* the peer is gone: free what the op holds */
	bool uses_caller_buffer;
	bool is_call; /* a flush does not report the failure of a call */
	/* Called when a chained op takes its place in the order, before `start`. May be NULL. */
	void (*enqueue)(struct peer_op *op);
	/* Adds this type's fields to a result that peer_op_end has queued. May be NULL. */
	void (*fill_result)(struct peer_op *op, fabrt_result_t *result);
};

struct peer_op {
	struct op op;
	struct peer *peer;
	struct list in_all, in_outstanding, in_fenced, in_unreturned; /* see struct op_queue */
	uint64_t serial;					      /* position in submit order */
	size_t bytes;	   /* counted against queue_bytes */
	const char *why;   /* the reason for a failure; NULL if the status says enough */
	int pending_error; /* the status that the op ends with once its posts have drained; or 0 */
	bool in_doubt;	   /* the op may have had an effect on the peer */
	bool is_retired;
	bool is_sticky;		     /* FABRT_STICKY_FAILURE */
	bool is_idle;		     /* see peer_op_set_idle */
	bool is_chained, has_answer; /* which member of the union is in use */
	union {
		/* An op with `after`, until it takes its place in the order. */
		struct {
			struct successor successor;
			bool has_fence;
		} chain;
		/* With progress=thread, a copy of the answer, until the callback has run. */
		struct kept_answer {
			uint64_t value;
			void *data;
			size_t len;
		} answer;
	};
};

/* Formatted as "@what with peer P failed: @why". A NULL @why stands for the status's text. */
struct failure {
	int status;
	bool in_doubt;
	const char *what, *why;
};

struct op_queue {
	struct list all;	 /* the ops that have not been freed */
	struct list outstanding; /* the ops that fences and flushes must wait for */
	struct list fenced;	 /* the ops that have FABRT_FENCE and have not started */
	struct list unreturned;	 /* the ops without a callback whose buffer is still in use */
	struct list flushes;
	/* The flushes that no op's failure has reached yet, and no failure in doubt. */
	struct list unfailed_flushes, undoubted_flushes;
	struct ranges flushes_by_serial, cancelled_flushes;
	uint64_t last_serial;
	size_t idle_ops;
	size_t ops, bytes;   /* compared with queue_ops and queue_bytes */
	size_t transfers;    /* how many of those ops are writes and reads */
	size_t flush_count;  /* the flushes whose callbacks have not run */
	uint64_t failed_ops; /* a statistic */

	/* A failure is "unreported" if its op has no callback. The next flush must report it. */
	struct failure unflushed; /* the first unreported failure that has no later flush yet */
	unsigned flushes_with_unreported; /* how many flushes hold an unreported failure */
	/* Positions in the answer lane. A flush waits until the peer has acked the last reply. */
	uint64_t last_reply, acked_answers;

	/* What has got -EAGAIN since its last FABRT_EVENT_WRITABLE, and the most bytes among that.
	 */
	bool refused_transfer, refused_other;
	size_t refused_bytes;
	struct task writable;
};

void op_queue_init(struct op_queue *queue);
/* Ends every op and flush with the peer's status. The peer's links have closed. */
void op_queue_abort(struct peer *peer);
/* Starts the fenced op, and ends the flushes, that no longer have anything to wait for. */
void op_queue_advance(struct peer *peer);

/* Whether every op has retired, and every flush up to @serial has ended. Callbacks may be due. */
bool op_queue_has_finished(const struct op_queue *queue, uint64_t serial);

/* Whether a fence or flush is waiting. */
static inline bool op_queue_has_waiters(const struct op_queue *queue)
{
	return !list_empty(&queue->fenced) || !list_empty(&queue->flushes);
}

/* The answer lane has been numbered anew: every reply so far is before @position. */
void op_queue_move_replies(struct op_queue *queue, uint64_t position);
/* How far the peer must ack the answer lane for the waiting flushes to end; 0 if none is waiting.
 */
uint64_t op_queue_awaited_answers(const struct op_queue *queue);
/* Call after @op was cancelled with @status. If its hard timeout has expired and it has still not
 * ended, drops the peer. */
void peer_enforce_timeout(struct peer *peer, const struct op *op, int status);
int flush_submit(struct peer *peer, const fabrt_op_t *options);

/* An immediate operation has taken effect inside its submit: see peer/completions.h. The queue
 * counts it from its submit to its callback. */
bool op_queue_admits_immediate(const struct peer *peer, bool has_fence);
void op_queue_add_immediate(struct peer *peer, bool is_transfer);
void op_queue_end_immediate(struct peer *peer, bool is_transfer);

/* Allocates an op that copies @bytes; -EAGAIN if the queue is full. Fill in the rest of the op,
 * then call peer_op_submit; or call op_free to give up. */
int peer_op_new(struct peer *peer, const struct peer_op_type *type, size_t bytes,
		struct peer_op **made);
void peer_op_submit(struct peer_op *op, const fabrt_op_t *options);
/* Sets the final status and queues the callback. Does nothing if the op has already ended. */
void peer_op_end(struct peer_op *op, int status);
/* May free the op. */
void peer_op_retire(struct peer_op *op);
/* Ends and retires the op. Unless it had already ended, runs its callback now, with the status,
 * value and data of @result. With progress=thread, it copies those and queues the callback. */
void peer_op_finish(struct peer_op *op, fabrt_result_t *result);
/* A call has reached its handler, so fences and flushes no longer wait for it. */
void peer_op_reached_handler(struct peer_op *op);
/* Returns the op of @peer that has this id and has not retired, or NULL. */
struct peer_op *peer_op_find(const struct peer *peer, uint64_t id);

static inline const struct peer_op_type *peer_op_type(const struct peer_op *op)
{
	return container_of(op->op.type, const struct peer_op_type, op);
}

static inline bool peer_op_is_fenced(const struct peer_op *op)
{
	return list_linked(&op->in_fenced);
}

#endif
