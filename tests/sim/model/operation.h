/* What the model knows of one operation, and the checks for every kind of operation: each ends
 * once, each failure has a cause, and in_doubt is accurate. A silent operation has no callback. */
#ifndef SIM_MODEL_OPERATION_H
#define SIM_MODEL_OPERATION_H

#include "model/side.h"

struct operation;

/* Any function may be NULL. */
struct operation_kind {
	const char *name;
	bool is_queued;	 /* counts against queue_ops, and has an effect */
	bool is_ordered; /* a send, call or atomic */
	bool is_call, is_flush, may_notify;
	bool has_local_effect;	/* a read: in_doubt says nothing about its effect */
	bool is_uncancellable;	/* cannot be cancelled, and has no timeout */
	bool is_ended_by_close; /* fabrt_close cancels it, although it has no peer */

	/* Whether some of the operation's effect is visible, and whether all of it is. */
	bool (*shows_effect)(const struct operation *op);
	bool (*is_complete)(const struct operation *op);
	/* Whether this kind has its own cause for @status: as the call's result, or as a later
	 * failure. */
	bool (*explains_refusal)(const struct operation *op, int status);
	bool (*explains_failure)(const struct operation *op, int status);
	/* Whether the operation may still be pending when the scheduler is idle. */
	bool (*may_wait)(const struct operation *op);
	/* Checks the result. For a silent operation that has succeeded, only the status is set. */
	void (*check_end)(struct operation *op, const fabrt_result_t *result);
	/* Poisons the operation's buffers. May be called more than once. */
	void (*reclaim)(struct operation *op);
};

/* A sequence number orders what the model has seen. No two are equal, and 0 means never. */
typedef uint64_t seq_t;

struct operation {
	const struct operation_kind *kind;
	struct node *node;
	struct side *side; /* NULL if the operation has no peer */
	struct list in_node, in_side, unobserved;
	fabrt_op_t options;
	fabrt_ticket_t ticket;
	uint64_t deadline;

	seq_t submitted, ended;
	int status;
	bool in_doubt, cancelled;
	bool has_effect;
	bool effect_is_forbidden; /* it was reported to have had no effect, so none may follow */
	bool is_notified;
	/* For a silent operation that has failed: when a flush may have reported the failure, and
	 * when a flush must have. */
	seq_t maybe_flushed, surely_flushed;
};

void operations_reset(void);
seq_t seq_next(void);

/* Allocates @size bytes that start with an operation, and chooses random options for it. */
void *operation_new(size_t size, const struct operation_kind *kind, struct node *node,
		    struct side *side);
/* Checks the result of the submitting call. Returns whether the library has accepted the
 * operation. */
bool operation_submitted(struct operation *op, int rc);
void operation_cancel_any(struct node *node);

void operation_handle_error(const fabrt_result_t *result);
/* The operation must be over by now. If it is silent and has reported no failure, it has
 * succeeded. */
void operation_conclude(struct operation *op);
/* Concludes all operations of @side, or all of the node's if @side is NULL. */
void operations_conclude(struct node *node, const struct side *side);

bool operation_explains_giving_up(const struct operation *op, int status);

static inline bool operation_is_given_up(const struct operation *op)
{
	return op->cancelled || op->deadline <= clock_now();
}

static inline bool operation_is_transfer(const struct operation *op)
{
	return op->kind->is_queued && !op->kind->is_ordered;
}

static inline bool operation_is_silent(const struct operation *op)
{
	return !op->options.done;
}

static inline bool operation_has_failed(const struct operation *op)
{
	return op->ended && op->status < 0;
}

static inline struct operation *operation_in_side(struct list *node)
{
	return container_of(node, struct operation, in_side);
}

/* The format and the arguments that name an operation in a message. */
#define OP_FORMAT "%s #%u"
#define OP_ARGS(op) (op)->kind->name, (unsigned)(op)->submitted

#endif
