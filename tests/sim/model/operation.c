#include "model/operation.h"

#include "core/arena.h"
#include "core/report.h"
#include "core/rng.h"
#include "model/order.h"

static seq_t last_seq;

void operations_reset(void)
{
	last_seq = 0;
}

seq_t seq_next(void)
{
	return ++last_seq;
}

/* ---- Ending ---- */

bool operation_explains_giving_up(const struct operation *op, int status)
{
	return (status == -ECANCELED && op->cancelled) ||
	       (status == -ETIMEDOUT && op->deadline <= clock_now());
}

static bool has_cause(const struct operation *op, int status)
{
	if (operation_explains_giving_up(op, status))
		return true;
	if (op->kind->explains_failure && op->kind->explains_failure(op, status))
		return true;
	if (!op->side)
		return status == -ECANCELED && op->node->state == NODE_CLOSING &&
		       op->kind->is_ended_by_close;
	return side_explains(op->side, status) ||
	       (status == -ECANCELED && order_may_cancel_fence(op));
}

static void check_failure(struct operation *op, const fabrt_result_t *result)
{
	CHECK(result->detail && *result->detail, OP_FORMAT " fails without a detail", OP_ARGS(op));
	CHECK(has_cause(op, result->status), OP_FORMAT " fails with %s for no cause: %s",
	      OP_ARGS(op), status_name(result->status), result->detail);
	if (op->kind->is_queued)
		tally("in doubt", result->in_doubt ? "yes" : "no");
}

static void check_success(struct operation *op)
{
	CHECK(!op->side || op->side->was_up, OP_FORMAT " succeeds on a peer that was never up",
	      OP_ARGS(op));
	CHECK(!op->kind->is_complete || op->kind->is_complete(op),
	      OP_FORMAT " succeeds before it has had all its effect", OP_ARGS(op));
}

static void end(struct operation *op, const fabrt_result_t *result)
{
	TRACE("host %u: " OP_FORMAT " ends: %s%s", node_host(op->node), OP_ARGS(op),
	      status_name(result->status), result->in_doubt ? ", in doubt" : "");
	CHECK(!op->ended, OP_FORMAT " ends twice, or though it was refused", OP_ARGS(op));
	CHECK(!op->side || !op->side->was_up || !op->side->is_down,
	      OP_FORMAT " ends after its PEER_DOWN", OP_ARGS(op));
	tally(op->kind->name, status_name(result->status));
	if (result->status < 0)
		check_failure(op, result);
	op->ended = seq_next();
	op->status = result->status;
	op->in_doubt = result->in_doubt;
	if (op->kind->reclaim)
		op->kind->reclaim(op);
	if (op->kind->check_end)
		op->kind->check_end(op, result);
	if (result->status == 0)
		check_success(op);
	if (op->kind->is_queued)
		order_note_end(op);
}

static void check_names(const struct operation *op, const fabrt_result_t *result)
{
	CHECK(result->op_arg == op && result->peer_data == op->side &&
		      result->peer.id == (op->side ? op->side->peer.id : 0),
	      "the result of " OP_FORMAT " names another operation or peer", OP_ARGS(op));
}

static void on_done(void *arg, const fabrt_result_t *result)
{
	struct operation *op = arg;
	node_enter_callback(op->node, result->rt);
	check_names(op, result);
	end(op, result);
	node_leave_callback(op->node, op->side);
}

void operation_handle_error(const fabrt_result_t *result)
{
	struct operation *op = result->op_arg;
	CHECK(op && operation_is_silent(op) && result->status < 0,
	      "an ERROR event is about no silent failure");
	check_names(op, result);
	tally("events", "error");
	end(op, result);
}

void operation_conclude(struct operation *op)
{
	if (op->ended)
		return;
	CHECK(operation_is_silent(op), OP_FORMAT " has not had its callback by now", OP_ARGS(op));
	end(op, &(fabrt_result_t){0});
}

void operations_conclude(struct node *node, const struct side *side)
{
	list_each (at, &node->ops) {
		struct operation *op = container_of(at, struct operation, in_node);
		if (!side || op->side == side)
			operation_conclude(op);
	}
}

/* ---- Submitting ---- */

static void choose_options(struct operation *op)
{
	const struct operation_kind *kind = op->kind;
	fabrt_op_t *options = &op->options;
	*options = (fabrt_op_t){.done = on_done, .arg = op, .ticket = &op->ticket};
	if ((kind->is_queued || kind->is_flush) && rng_percent(config.silent_chance))
		options->done = NULL;
	if (kind->is_queued && rng_percent(config.fence_chance))
		options->flags |= FABRT_FENCE;
	if (kind->may_notify && rng_percent(config.notify_chance)) {
		options->flags |= FABRT_NOTIFY;
		options->notify = op->submitted;
	}
	if (!kind->is_uncancellable && rng_percent(config.timeout_chance))
		options->timeout_ms = 1 + (uint32_t)rng_scaled(30);
	if (options->timeout_ms && (kind->is_queued || kind->is_flush) && rng_percent(3))
		options->flags |= FABRT_HARD_TIMEOUT;
	op->deadline =
		options->timeout_ms ? clock_now() + options->timeout_ms * MILLISECOND : NEVER;
}

void *operation_new(size_t size, const struct operation_kind *kind, struct node *node,
		    struct side *side)
{
	struct operation *op = arena_new(size);
	*op = (struct operation){.kind = kind, .node = node, .side = side, .submitted = seq_next()};
	list_init(&op->unobserved);
	choose_options(op);
	return op;
}

/* The library's count can be higher: it includes silent operations, and those that stay queued
 * after their callback. */
static unsigned count_queued(struct side *side)
{
	unsigned count = 0;
	list_each (node, &side->ops) {
		const struct operation *op = operation_in_side(node);
		count += op->kind->is_queued && !op->ended && !operation_is_silent(op);
	}
	return count;
}

static bool has_had_transfer(const struct side *side)
{
	list_each (node, &side->ops)
		if (operation_is_transfer(operation_in_side(node)))
			return true;
	return false;
}

static bool explains_full_queue(const struct operation *op)
{
	const struct host *host = op->node->host;
	if (operation_is_transfer(op) && !has_had_transfer(op->side))
		return false;
	return op->kind->is_queued && !list_empty(&op->side->ops) &&
	       (host->queue_ops || host->queue_bytes);
}

static void check_refusal(struct operation *op, int rc)
{
	if (op->kind->explains_refusal && op->kind->explains_refusal(op, rc))
		return;
	if (node_explains_refusal(op->node, rc))
		return;
	if (op->side && rc == -ENOTCONN) {
		side_note_result(op->side, rc);
		return;
	}
	CHECK(op->side && rc == -EAGAIN && explains_full_queue(op),
	      OP_FORMAT " is refused with %s for no cause: %s", OP_ARGS(op), status_name(rc),
	      fabrt_error());
	op->side->awaits_writable = true;
	op->side->refused_transfer |= operation_is_transfer(op);
	op->side->refused_other |= !operation_is_transfer(op);
}

static void refuse(struct operation *op, int rc)
{
	check_refusal(op, rc);
	tally("refused", status_name(rc));
	op->ended = seq_next();
	op->status = rc;
	op->effect_is_forbidden = true;
	if (op->kind->reclaim)
		op->kind->reclaim(op);
}

static void join_side(struct operation *op)
{
	struct side *side = op->side;
	unsigned queue_ops = op->node->host->queue_ops;
	side_note_result(side, 0);
	list_append(&side->ops, &op->in_side);
	/* A full queue still takes one transfer. */
	CHECK(!queue_ops || count_queued(side) <= queue_ops + !op->kind->is_ordered,
	      "peer %u takes more than queue_ops", side->number);
}

bool operation_submitted(struct operation *op, int rc)
{
	const fabrt_op_t *options = &op->options;
	TRACE("host %u: " OP_FORMAT " on peer %d%s%s%s, timeout %u: %s", node_host(op->node),
	      OP_ARGS(op), op->side ? (int)op->side->number : -1, options->done ? "" : ", silent",
	      options->flags & FABRT_FENCE ? ", fence" : "",
	      options->flags & FABRT_NOTIFY ? ", notify" : "", options->timeout_ms,
	      status_name(rc));
	if (rc < 0) {
		refuse(op, rc);
		return false;
	}
	list_append(&op->node->ops, &op->in_node);
	if (op->side) {
		node_explains_refusal(op->node, rc);
		join_side(op);
	}
	if (op->kind->shows_effect)
		order_watch(op);
	return true;
}

/* ---- Cancelling ---- */

static struct operation *pick_operation(struct node *node)
{
	bool allow_stale = rng_percent(10);
	struct operation *picked = NULL;
	unsigned seen = 0;
	list_each (at, &node->ops) {
		struct operation *op = container_of(at, struct operation, in_node);
		if (op->ticket.id && (allow_stale || !op->ended) && !rng_below(++seen))
			picked = op;
	}
	return picked;
}

void operation_cancel_any(struct node *node)
{
	struct operation *op = pick_operation(node);
	if (!op)
		return;
	int rc = fabrt_cancel(node->rt, op->ticket);
	TRACE("host %u cancels " OP_FORMAT ": %s", node_host(node), OP_ARGS(op), status_name(rc));
	tally("cancel", status_name(rc));
	if (rc == -ENOENT && operation_is_silent(op))
		operation_conclude(op);
	int expected = op->kind->is_uncancellable ? -EINVAL : 0;
	CHECK(rc == (op->ended ? -ENOENT : expected), "cancelling " OP_FORMAT " gets %s",
	      OP_ARGS(op), status_name(rc));
	op->cancelled |= rc == 0;
}
