/* How results reach the application: through event listeners, and through operations, which each
 * have a ticket, a timeout and exactly one callback.
 *
 * An operation goes through op_new, op_accept, op_end, its report task, and op_free. */
#ifndef FABRT_RUNTIME_OP_H
#define FABRT_RUNTIME_OP_H

#include <string.h>

#include "runtime/loop.h"

int events_listen(struct loop *loop, fabrt_event_fn fn, void *arg);
int events_unlisten(struct loop *loop, fabrt_event_fn fn, void *arg);
void events_clear(struct loop *loop);

/* Fills in result->rt and calls the listeners. Call it only where callbacks may run. */
void events_emit(struct loop *loop, fabrt_event_t event, fabrt_result_t *result);

/* The size of a slot in loop->ops. Every operation's struct begins with a struct op. */
enum {
	OP_SIZE = 528
};

struct op;

struct op_type {
	const char *name;
	/* Ends the operation early, without running a callback. NULL if it cannot be cancelled. */
	void (*cancel)(struct op *op, int status);
};

/* An operation that waits for another one, because of its `after`. */
struct successor {
	struct task task; /* runs soon after the other operation has settled */
	bool may_start;	  /* the other operation has succeeded */
};

struct op {
	const struct op_type *type;
	struct loop *loop;
	fabrt_done_fn done;
	void *arg;
	struct task report; /* runs the callback */
	int status;
	bool accepted;	       /* op_accept has counted the op in loop->op_count */
	bool ended;	       /* the status is final, and `report` is queued or has run */
	bool reported;	       /* the ticket is stale, even if the op is not freed yet */
	bool has_hard_timeout; /* valid once the timeout has been started */
	enum __attribute__((packed)) {
		OP_UNSETTLED,
		OP_SUCCEEDED,
		OP_FAILED
	} outcome;
	struct list successors; /* through task.queued */
	struct timer timeout;
};

/* An operation's callback, copied so that it can run after the operation has been freed. */
struct callback {
	fabrt_done_fn done;
	void *arg;
};

/* Validates the application's options. Replaces NULL with a pointer to all-zero options. */
int op_check(const fabrt_op_t **options, uint32_t allowed_flags);
/* Like op_check, for the operations that take `after`. */
int op_check_with_after(struct loop *loop, const fabrt_op_t **options, uint32_t allowed_flags);

/* Returns NULL, and sets the error text, if memory is short. */
struct op *op_new(struct loop *loop, const struct op_type *type, void (*report)(struct task *task));
/* Applies the options and hands out the ticket. Call it once the submit can no longer fail. */
void op_accept(struct op *op, const fabrt_op_t *options);
/* Sets the final status and queues the report task. Does nothing if the operation has ended. */
void op_end(struct op *op, int status);
/* Records whether the operation has succeeded, and releases its successors. Only the first call
 * counts. op_end makes that call, unless the caller has. */
void op_settle(struct op *op, bool has_succeeded);
/* @ticket has passed op_check_with_after. */
void op_add_successor(struct loop *loop, uint64_t ticket, struct successor *successor);
/* Starts or cancels the successors that have been released. This happens in a deferred task, and
 * before any callback, so that a successor is ahead of what its predecessor's callback submits. */
void op_run_successors(struct loop *loop);
void op_free(struct op *op);

/* Sets all fields but rt, peer, peer_data and op_arg, which are filled in before the callback. GCC
 * compiles an initialiser of this size to a loop, which would add 3% to a small operation. */
static inline void result_init(fabrt_result_t *result, int status)
{
	result->status = status;
	result->in_doubt = 0;
	result->detail = NULL;
	memset(&result->value, 0, sizeof *result - offsetof(fabrt_result_t, value));
}

static inline struct callback op_callback(const struct op *op)
{
	return (struct callback){op->done, op->arg};
}

/* Fills in rt and op_arg, and runs the callback. A failure without one goes to the listeners. */
static inline void callback_run(struct loop *loop, struct callback callback, fabrt_result_t *result)
{
	result->rt = loop->rt;
	result->op_arg = callback.arg;
	if (!list_empty(&loop->successors))
		op_run_successors(loop);
	if (callback.done) {
		loop_enter_callback(loop);
		callback.done(callback.arg, result);
		loop_leave_callback(loop);
	} else if (result->status < 0) {
		events_emit(loop, FABRT_EVENT_ERROR, result);
	}
}

/* Frees an operation that involves no peer, and runs its callback. */
void op_report_alone(struct op *op, uint64_t value);

int op_cancel(struct loop *loop, uint64_t ticket);
void op_cancel_all(struct loop *loop);

#endif
