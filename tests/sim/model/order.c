#include "model/order.h"

#include "core/report.h"
#include "model/messages.h"

/* The operations that have shown no effect yet. The list is in submit order, so that effects which
 * appear together count as ordered. */
static struct list unobserved;

void order_reset(void)
{
	list_init(&unobserved);
}

void order_watch(struct operation *op)
{
	list_append(&unobserved, &op->unobserved);
}

void order_observe(void)
{
	list_each (node, &unobserved) {
		struct operation *op = container_of(node, struct operation, unobserved);
		if (op->kind->shows_effect(op))
			order_note_effect(op);
	}
}

/* ---- Barriers ---- */

static bool is_before(seq_t seq, seq_t other)
{
	return seq && seq < other;
}

/* A flush with a callback has already reported its failure to that callback. */
static bool has_failure_to_pass_on(const struct operation *op)
{
	return operation_has_failed(op) && (op->kind->is_queued || operation_is_silent(op));
}

bool order_may_fail(const struct operation *op, const struct operation *barrier)
{
	if (!has_failure_to_pass_on(op))
		return false;
	bool may_yet_be_refused = op->kind->is_ordered && op->in_doubt && !op->has_effect;
	return op->ended > barrier->submitted || may_yet_be_refused ||
	       (operation_is_silent(op) && !is_before(op->surely_flushed, barrier->submitted));
}

/* A barrier does not wait for a call's reply or for a flush, so it may miss their failures. */
bool order_must_fail(const struct operation *op, const struct operation *barrier)
{
	if (!has_failure_to_pass_on(op))
		return false;
	if (op->ended > barrier->submitted)
		return op->kind->is_queued && !op->kind->is_call;
	return operation_is_silent(op) && !op->maybe_flushed;
}

bool order_may_cancel_fence(const struct operation *op)
{
	if (!(op->options.flags & FABRT_FENCE))
		return false;
	for (struct list *node = op->in_side.prev; node != &op->side->ops; node = node->prev)
		if (order_may_fail(operation_in_side(node), op))
			return true;
	return false;
}

static void check_fence(const struct operation *fenced)
{
	tally("events", "fence passed");
	for (struct list *node = fenced->in_side.prev; node != &fenced->side->ops;
	     node = node->prev) {
		const struct operation *op = operation_in_side(node);
		bool flushed_too_late =
			op->ended < fenced->submitted && op->maybe_flushed > fenced->submitted;
		CHECK(!order_must_fail(op, fenced) && !flushed_too_late,
		      OP_FORMAT " passes its fence, though " OP_FORMAT " has failed",
		      OP_ARGS(fenced), OP_ARGS(op));
		bool failed_earlier = operation_has_failed(op) && op->ended < fenced->submitted;
		CHECK(op->kind->is_flush || failed_earlier || (op->ended && !op->status) ||
			      op->kind->is_complete(op),
		      OP_FORMAT " passes its fence before " OP_FORMAT " has taken effect",
		      OP_ARGS(fenced), OP_ARGS(op));
	}
}

/* ---- Effects ---- */

void order_check_notifications(const struct operation *op)
{
	for (struct list *node = op->in_side.prev; node != &op->side->ops; node = node->prev) {
		const struct operation *write = operation_in_side(node);
		CHECK(!(write->options.flags & FABRT_NOTIFY) || write->is_notified ||
			      !is_before(write->ended, op->submitted),
		      OP_FORMAT " overtakes the notification of " OP_FORMAT, OP_ARGS(op),
		      OP_ARGS(write));
	}
}

/* Even an operation that was cancelled or has timed out must not take effect after a later message,
 * atomic or fenced operation. */
static void check_order(const struct operation *op)
{
	for (struct list *node = op->in_side.next; node != &op->side->ops; node = node->next) {
		const struct operation *later = operation_in_side(node);
		bool follows = later->kind->is_ordered || (later->options.flags & FABRT_FENCE);
		CHECK(!follows || !later->has_effect, OP_FORMAT " takes effect after " OP_FORMAT,
		      OP_ARGS(op), OP_ARGS(later));
	}
}

void order_note_effect(struct operation *op)
{
	TRACE(OP_FORMAT " takes effect", OP_ARGS(op));
	CHECK(!op->has_effect, OP_FORMAT " takes effect twice", OP_ARGS(op));
	CHECK(!op->effect_is_forbidden,
	      OP_FORMAT " takes effect, though it was said to be over without one", OP_ARGS(op));
	CHECK(op->side->remote->was_up, OP_FORMAT " takes effect before PEER_UP", OP_ARGS(op));
	op->has_effect = true;
	list_remove(&op->unobserved);
	order_check_notifications(op);
	if (op->kind->is_ordered)
		check_order(op);
	if (op->options.flags & FABRT_FENCE)
		check_fence(op);
}

void order_note_end(struct operation *op)
{
	if (list_linked(&op->unobserved) && op->kind->shows_effect(op))
		order_note_effect(op);
	if (op->status == 0 || op->in_doubt)
		return;
	CHECK(!op->has_effect || op->kind->has_local_effect,
	      OP_FORMAT " has had an effect, but is not in doubt", OP_ARGS(op));
	op->effect_is_forbidden = true;
	/* A transfer's buffers are poisoned by now, which detects a late effect. */
	if (!op->kind->is_ordered)
		list_remove(&op->unobserved);
}

/* ---- Flushes ---- */

static bool flush_explains_failure(const struct operation *flush, int status)
{
	for (struct list *node = flush->in_side.prev; node != &flush->side->ops;
	     node = node->prev) {
		const struct operation *op = operation_in_side(node);
		if (!order_may_fail(op, flush))
			continue;
		/* A message that was cancelled or has timed out may be refused later. Only a
		 * barrier reports that. */
		if (op->status == status ||
		    (op->kind->is_ordered && op->kind->explains_failure(op, status)))
			return true;
	}
	return false;
}

/* A flush that was cancelled or has timed out has waited only for the buffers that it returns. */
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

/* If the flush was cancelled or has timed out, the next flush reports the failure. The flush's
 * status does not always show which case applies. */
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
