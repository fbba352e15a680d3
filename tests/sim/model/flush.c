#include "model/flush.h"

#include "core/report.h"
#include "model/messages.h"
#include "model/order.h"

static bool flush_explains_failure(const struct operation *flush, int status)
{
	for (struct list *node = flush->in_side.prev; node != &flush->side->ops;
	     node = node->prev) {
		const struct operation *op = operation_in_side(node);
		if (!order_may_fail(op, flush))
			continue;
		/* A message that was given up may be refused later, which only barriers hear of. */
		if (op->status == status ||
		    (op->kind->is_ordered && op->kind->explains_failure(op, status)))
			return true;
	}
	return false;
}

/* A flush that was cut short has waited only for the buffers that it returns. */
static void check_waited_for(struct operation *op, const struct operation *flush,
			     bool maybe_aborted)
{
	if (op->kind->is_call)
		CHECK(maybe_aborted || op->ended || op->has_effect,
		      OP_FORMAT " ends before " OP_FORMAT " has reached its handler",
		      OP_ARGS(flush), OP_ARGS(op));
	else if (!maybe_aborted || (operation_is_silent(op) && op->kind->reclaim))
		operation_conclude(op);
	if (flush->status == 0 && op->kind->is_ordered && !op->has_effect)
		op->effect_is_forbidden = true;
}

static void check_reported(const struct operation *op, const struct operation *flush)
{
	if (!order_must_fail(op, flush))
		return;
	CHECK(flush->status < 0, OP_FORMAT " succeeds, though " OP_FORMAT " has failed",
	      OP_ARGS(flush), OP_ARGS(op));
	CHECK(flush->in_doubt || !op->in_doubt || op->ended < flush->submitted,
	      OP_FORMAT " is not in doubt, though " OP_FORMAT " is", OP_ARGS(flush), OP_ARGS(op));
}

/* If the flush was cut short, the failure falls to the next. Its status does not always tell. */
static void note_flushed(struct operation *op, const struct operation *flush, bool surely_aborted)
{
	if (!operation_is_silent(op) || !operation_has_failed(op))
		return;
	if (!op->maybe_flushed && flush->status < 0 && !surely_aborted)
		op->maybe_flushed = flush->ended;
	if (!op->surely_flushed && !operation_is_given_up(flush) && op->ended < flush->submitted)
		op->surely_flushed = flush->ended;
}

static void check_flush_end(struct operation *flush, const fabrt_result_t *result)
{
	bool maybe_aborted = operation_explains_giving_up(flush, result->status);
	bool surely_aborted = maybe_aborted && !flush_explains_failure(flush, result->status);
	for (struct list *node = flush->side->ops.next; node != &flush->in_side;
	     node = node->next) {
		struct operation *op = operation_in_side(node);
		if (op->kind->is_flush && !operation_is_silent(op))
			continue;
		check_waited_for(op, flush, maybe_aborted);
		check_reported(op, flush);
		note_flushed(op, flush, surely_aborted);
	}
	if (result->status == 0)
		messages_check_replies_arrived(flush->side, flush->submitted);
}

void flush_start(struct side *side)
{
	static const struct operation_kind kind = {.name = "flush",
						   .is_flush = true,
						   .explains_failure = flush_explains_failure,
						   .check_end = check_flush_end};
	struct operation *op = operation_new(sizeof *op, &kind, side->node, side);
	operation_submitted(op, fabrt_flush(side->node->rt, side->peer, &op->options));
}
