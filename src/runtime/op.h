/* What all operations share: a ticket, a timeout and one callback. */
#ifndef FABRT_RUNTIME_OP_H
#define FABRT_RUNTIME_OP_H

#include "runtime/loop.h"

int events_listen(struct loop *loop, fabrt_event_fn fn, void *arg);
int events_unlisten(struct loop *loop, fabrt_event_fn fn, void *arg);
void events_clear(struct loop *loop);

/* Runs the listeners, so only where a callback may run. Fills in result->rt. */
void events_emit(struct loop *loop, fabrt_event_t event, fabrt_result_t *result);

/* The room that the loop's table has for an operation, whose struct begins with a struct op. */
enum {
	OP_SIZE = 400
};

struct op;

struct op_type {
	const char *name;
	/* Brings the operation to an early end, without running a callback. NULL if it has none. */
	void (*cancel)(struct op *op, int status);
};

struct op {
	const struct op_type *type;
	struct loop *loop;
	fabrt_done_fn done;
	void *arg;
	struct task report; /* runs the callback */
	int status;
	bool ended;    /* the status is final, and the report is due or over */
	bool reported; /* the ticket is stale, even if the operation lingers */
	struct timer timeout;
};

/* All that is needed to run the callback once the operation has been freed. */
struct callback {
	fabrt_done_fn done;
	void *arg;
};

/* Checks what the caller passed, and replaces NULL with all zero. */
int op_check(const fabrt_op_t **options, uint32_t allowed_flags);

/* NULL, with the reason recorded, if memory is short. */
struct op *op_new(struct loop *loop, const struct op_type *type, void (*report)(struct task *task));
/* Once nothing can refuse the operation any more: takes its options and hands out its ticket. */
void op_accept(struct op *op, const fabrt_op_t *options);
/* Fixes the status, unless it is fixed, and has the report run soon. */
void op_end(struct op *op, int status);
void op_free(struct op *op);

static inline struct callback op_callback(const struct op *op)
{
	return (struct callback){op->done, op->arg};
}

/* Runs the callback; or, for a failure without one, the listeners. Fills in rt and op_arg. */
static inline void callback_run(struct loop *loop, struct callback callback, fabrt_result_t *result)
{
	result->rt = loop->rt;
	result->op_arg = callback.arg;
	if (callback.done) {
		loop->callbacks++;
		callback.done(callback.arg, result);
	} else if (result->status < 0) {
		events_emit(loop, FABRT_EVENT_ERROR, result);
	}
}

/* Frees an operation that has no peer, and reports its end. */
void op_report_alone(struct op *op, uint64_t value);

int op_cancel(struct loop *loop, uint64_t ticket);
void op_cancel_all(struct loop *loop);

#endif
