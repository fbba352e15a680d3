#include "runtime/op.h"

#include <stdio.h>

#include "runtime/error.h"
#include "runtime/heap.h"

static int check_options(const fabrt_op_t **options, uint32_t allowed_flags)
{
	static const fabrt_op_t none;
	if (!*options)
		*options = &none;
	const fabrt_op_t *op = *options;
	if (op->flags & ~allowed_flags)
		return fail(-EINVAL, "op->flags has 0x%x, which this call does not take",
			    op->flags & ~allowed_flags);
	if (op->reserved[0] | op->reserved[1])
		return fail(-EINVAL, "op->reserved must be zero");
	return 0;
}

int op_check(const fabrt_op_t **options, uint32_t allowed_flags)
{
	int rc = check_options(options, allowed_flags);
	if (rc == 0 && (*options)->after.id)
		return fail(-EINVAL, "only a send, call, atomic, write or read takes op->after");
	return rc;
}

static struct op *find_unreported(struct loop *loop, uint64_t ticket)
{
	struct op *op = table_find(&loop->ops, ticket);
	return op && !op->reported ? op : NULL;
}

int op_check_with_after(struct loop *loop, const fabrt_op_t **options, uint32_t allowed_flags)
{
	int rc = check_options(options, allowed_flags);
	if (rc == 0 && (*options)->after.id && !find_unreported(loop, (*options)->after.id))
		return fail(-ENOENT, "op->after names no operation that is under way");
	return rc;
}

/* ---- Chains ---- */

NOINLINE void op_run_successors(struct loop *loop)
{
	struct list *node;
	while ((node = list_pop(&loop->successors))) {
		struct task *task = container_of(node, struct task, queued);
		task->run(task);
	}
}

static void run_successors_task(struct task *task)
{
	op_run_successors(container_of(task, struct loop, successors_task));
}

/* The successors only join a list here, so a long chain of failures needs no recursion. */
NOINLINE static void release_successors(struct op *op)
{
	list_each (node, &op->successors) {
		struct successor *successor = container_of(node, struct successor, task.queued);
		successor->may_start = op->outcome == OP_SUCCEEDED;
		list_move(&op->loop->successors, node);
	}
	op->loop->successors_task.run = run_successors_task;
	loop_defer(op->loop, &op->loop->successors_task);
}

void op_settle(struct op *op, bool has_succeeded)
{
	if (op->outcome != OP_UNSETTLED)
		return;
	op->outcome = has_succeeded ? OP_SUCCEEDED : OP_FAILED;
	if (!list_empty(&op->successors))
		release_successors(op);
}

void op_add_successor(struct loop *loop, uint64_t ticket, struct successor *successor)
{
	struct op *op = find_unreported(loop, ticket);
	list_append(&op->successors, &successor->task.queued);
	if (op->outcome != OP_UNSETTLED)
		release_successors(op);
}

/* ---- An operation's life ---- */

static void on_timeout(struct timer *timer)
{
	struct op *op = container_of(timer, struct op, timeout);
	op->type->cancel(op, -ETIMEDOUT);
}

struct op *op_new(struct loop *loop, const struct op_type *type, void (*report)(struct task *task))
{
	struct op *op = table_add(&loop->ops);
	if (!op) {
		error_set("no memory for another %s", type->name);
		return NULL;
	}
	op->type = type;
	op->loop = loop;
	op->done = NULL;
	op->arg = NULL;
	op->status = 0;
	op->accepted = false;
	op->ended = false;
	op->reported = false;
	op->outcome = OP_UNSETTLED;
	list_init(&op->successors);
	task_init(&op->report, report);
	timer_init(&op->timeout, on_timeout);
	return op;
}

void op_accept(struct op *op, const fabrt_op_t *options)
{
	op->accepted = true;
	op->loop->op_count++;
	op->done = options->done;
	op->arg = options->arg;
	if (options->ticket)
		options->ticket->id = table_id(op);
	if (options->timeout_ms && op->type->cancel) {
		op->has_hard_timeout = options->flags & FABRT_HARD_TIMEOUT;
		loop_timer(op->loop, &op->timeout, options->timeout_ms * MILLISECOND);
	}
}

void op_end(struct op *op, int status)
{
	if (op->ended)
		return;
	op->ended = true;
	op->status = status;
	loop_timer_stop(op->loop, &op->timeout);
	op_settle(op, status == 0);
	loop_defer_callback(op->loop, &op->report);
}

void op_free(struct op *op)
{
	loop_timer_stop(op->loop, &op->timeout);
	op->loop->op_count -= op->accepted;
	table_remove(&op->loop->ops, op);
}

void op_report_alone(struct op *op, uint64_t value)
{
	char detail[ERROR_TEXT_SIZE];
	fabrt_result_t result = {.status = op->status, .value = value};
	if (op->status < 0) {
		snprintf(detail, sizeof detail, "%s failed: %s", op->type->name,
			 status_text(op->status));
		result.detail = detail;
	}
	struct loop *loop = op->loop;
	struct callback callback = op_callback(op);
	op_free(op);
	callback_run(loop, callback, &result);
}

int op_cancel(struct loop *loop, uint64_t ticket)
{
	struct op *op = find_unreported(loop, ticket);
	if (!op)
		return fail(-ENOENT, "the ticket names no operation that is under way");
	if (!op->type->cancel)
		return fail(-EINVAL, "a %s cannot be cancelled", op->type->name);
	if (!op->ended)
		op->type->cancel(op, -ECANCELED);
	return 0;
}

void op_cancel_all(struct loop *loop)
{
	struct op *op;
	for (size_t i = 0; (op = table_next(&loop->ops, &i));)
		if (op->type->cancel && !op->ended)
			op->type->cancel(op, -ECANCELED);
}

/* ---- Event listeners ---- */

struct listener {
	struct list node;
	fabrt_event_fn fn; /* NULL once removed: events_emit may be iterating over the list */
	void *arg;
};

static void free_listeners(struct loop *loop, bool all)
{
	list_each (node, &loop->listeners) {
		struct listener *listener = container_of(node, struct listener, node);
		if (all || !listener->fn) {
			list_remove(node);
			heap_free(listener);
		}
	}
}

int events_listen(struct loop *loop, fabrt_event_fn fn, void *arg)
{
	struct listener *listener = heap_alloc(sizeof *listener);
	if (!listener)
		return fail(-ENOMEM, "no memory for a listener");
	*listener = (struct listener){.fn = fn, .arg = arg};
	list_append(&loop->listeners, &listener->node);
	return 0;
}

int events_unlisten(struct loop *loop, fabrt_event_fn fn, void *arg)
{
	list_each (node, &loop->listeners) {
		struct listener *listener = container_of(node, struct listener, node);
		if (listener->fn != fn || listener->arg != arg)
			continue;
		listener->fn = NULL;
		if (!loop->emitting)
			free_listeners(loop, false);
		return 0;
	}
	return fail(-ENOENT, "no listener has that function and argument");
}

void events_clear(struct loop *loop)
{
	free_listeners(loop, true);
}

NOINLINE void events_emit(struct loop *loop, fabrt_event_t event, fabrt_result_t *result)
{
	result->rt = loop->rt;
	loop->emitting = true;
	struct list *last = loop->listeners.prev; /* listeners added later miss this event */
	list_each (node, &loop->listeners) {
		struct listener *listener = container_of(node, struct listener, node);
		fabrt_event_fn fn = listener->fn;
		if (fn) {
			loop_enter_callback(loop);
			fn(listener->arg, event, result);
			loop_leave_callback(loop);
		}
		if (node == last)
			break;
	}
	loop->emitting = false;
	free_listeners(loop, false);
}
