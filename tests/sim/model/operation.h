/* What the model knows of one operation, and what holds for every kind: one end each, a cause for
 * each failure, and an honest in_doubt. */
#ifndef SIM_MODEL_OPERATION_H
#define SIM_MODEL_OPERATION_H

#include "model/side.h"

struct operation;

/* Any function may be NULL. */
struct operation_kind {
	const char *name;
	bool is_queued;	 /* it counts against queue_ops, and has an effect */
	bool is_ordered; /* a send, call or atomic */
	bool is_call, is_flush, may_notify;
	bool has_local_effect;	/* its effect is on this side, so in_doubt says nothing of it */
	bool is_uncancellable;	/* it cannot be cancelled, and has no timeout */
	bool is_ended_by_close; /* though it has no peer */

	/* Whether some, or all, of its effect is there to see. */
	bool (*shows_effect)(const struct operation *op);
	bool (*is_complete)(const struct operation *op);
	/* Causes of its own: for a refusal by the call, and for a failure later. */
	bool (*explains_refusal)(const struct operation *op, int status);
	bool (*explains_failure)(const struct operation *op, int status);
	/* Whether it has a reason to go on when all is quiet. */
	bool (*may_wait)(const struct operation *op);
	/* The result of a silent success has only the status. */
	void (*check_end)(struct operation *op, const fabrt_result_t *result);
	/* Poisons the memory that it was lent. More than once is fine. */
	void (*reclaim)(struct operation *op);
};

/* A moment counts what the model has seen, so that no two are equal. 0 is never. */
typedef uint64_t seq_t;

struct operation {
	const struct operation_kind *kind;
	struct node *node;
	struct side *side; /* NULL if it has no peer */
	struct list in_node, in_side, unobserved;
	fabrt_op_t options;
	fabrt_ticket_t ticket;
	uint64_t deadline;

	seq_t submitted, ended;
	int status;
	bool in_doubt, cancelled;
	bool has_effect;
	bool effect_is_forbidden; /* it has had no effect, and may never have any */
	bool is_notified;
	/* Of a silent failure: by when a flush may have reported it, and by when one must have. */
	seq_t maybe_flushed, surely_flushed;
};

void operations_reset(void);
seq_t seq_next(void);

/* The first member of @size bytes, with options of chance's choosing. */
void *operation_new(size_t size, const struct operation_kind *kind, struct node *node,
		    struct side *side);
/* Takes the result of the call. Returns whether that has accepted it. */
bool operation_submitted(struct operation *op, int rc);
void operation_cancel_any(struct node *node);

void operation_handle_error(const fabrt_result_t *result);
/* Word has come that a silent job is over: since it has reported no failure, it has succeeded. */
void operation_conclude(struct operation *op);
/* All of a side's jobs must be over by now; with NULL, all of the node's. */
void operations_conclude(struct node *node, const struct side *side);

bool operation_explains_giving_up(const struct operation *op, int status);

static inline bool operation_is_given_up(const struct operation *op)
{
	return op->cancelled || op->deadline <= clock_now();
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

/* Names a job in a message. */
#define OP_FORMAT "%s #%u"
#define OP_ARGS(op) (op)->kind->name, (unsigned)(op)->submitted

#endif
