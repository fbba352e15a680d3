#include <string.h>

#include "peer/ordering.h"
#include "peer/peer.h"

/* ---- Queue limits ---- */

/* While the queue holds no bytes, an op of any size fits. Otherwise an op larger than queue_bytes
 * could never be submitted. */
static bool has_room(const struct peer *peer, size_t bytes)
{
	const struct op_queue *queue = &peer->op_queue;
	const struct settings *settings = &peer->loop->settings;
	return queue->ops < settings->queue_ops &&
	       (queue->bytes == 0 || bytes == 0 || queue->bytes + bytes <= settings->queue_bytes);
}

/* Messages stay queued for as long as the peer pauses this side. They must not keep out the write
 * or read that would end the pause, so a full queue still takes one transfer at a time. */
static bool admits(const struct peer *peer, const struct peer_op_type *type, size_t bytes)
{
	return has_room(peer, bytes) || (type->uses_caller_buffer && peer->op_queue.transfers == 0);
}

static bool is_writable(const struct peer *peer)
{
	const struct op_queue *queue = &peer->op_queue;
	if (!queue->refused_transfer && !queue->refused_other)
		return false;
	return has_room(peer, queue->refused_bytes) ||
	       (queue->refused_transfer && queue->transfers == 0);
}

NOINLINE static void note_refusal(struct peer *peer, const struct peer_op_type *type, size_t bytes)
{
	struct op_queue *queue = &peer->op_queue;
	queue->refused_transfer |= type->uses_caller_buffer;
	queue->refused_other |= !type->uses_caller_buffer;
	queue->refused_bytes = max_u64(queue->refused_bytes, bytes);
	error_set("the queue of peer %s is at its %s: wait for FABRT_EVENT_WRITABLE", peer->address,
		  queue->ops < peer->loop->settings.queue_ops ? "queue_bytes" : "queue_ops");
}

static void emit_writable(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, op_queue.writable);
	struct op_queue *queue = &peer->op_queue;
	if (peer_is_dropped(peer) || !is_writable(peer))
		return;
	queue->refused_transfer = false;
	queue->refused_other &= !has_room(peer, queue->refused_bytes);
	if (!queue->refused_other)
		queue->refused_bytes = 0;
	peer_emit(peer, FABRT_EVENT_WRITABLE, 0, NULL);
}

/* ---- Immediate operations ---- */

bool op_queue_admits_immediate(const struct peer *peer, bool has_fence)
{
	const struct op_queue *queue = &peer->op_queue;
	return has_room(peer, 0) && !peer_is_draining(peer) &&
	       (!has_fence || (list_empty(&queue->outstanding) && !ordering_fails_fences(queue)));
}

void op_queue_add_immediate(struct peer *peer, bool is_transfer)
{
	peer->op_queue.transfers += is_transfer;
	peer->op_queue.ops++;
	peer->op_queue.idle_ops++;
}

void op_queue_end_immediate(struct peer *peer, bool is_transfer)
{
	peer->op_queue.transfers -= is_transfer;
	peer->op_queue.ops--;
	peer->op_queue.idle_ops--;
	if (is_writable(peer))
		loop_defer(peer->loop, &peer->op_queue.writable);
	peer_wake_drain(peer);
}

/* ---- Peer ops ---- */

static void remove_outstanding(struct peer_op *op)
{
	struct peer *peer = op->peer;
	struct op_queue *queue = &peer->op_queue;
	queue->bytes -= op->bytes;
	op->bytes = 0;
	list_remove(&op->in_outstanding);
	if (op_queue_has_waiters(queue))
		op_queue_advance(peer);
	if (is_writable(peer))
		loop_defer(peer->loop, &queue->writable);
}

static void free_op(struct peer_op *op)
{
	peer_op_set_idle(op, false);
	op->peer->op_queue.ops--;
	op->peer->op_queue.transfers -= peer_op_type(op)->uses_caller_buffer;
	peer_wake_drain(op->peer);
	list_remove(&op->in_all);
	remove_outstanding(op);
	op_free(&op->op);
}

static void report(struct peer_op *op, fabrt_result_t *result)
{
	struct peer *peer = op->peer;
	struct callback callback = op_callback(&op->op);
	char detail[DETAIL_SIZE];
	op->op.reported = true;
	list_remove(&op->in_unreturned);
	if (result->status < 0) {
		struct failure failure = peer_op_failure(op, result->status);
		peer->op_queue.failed_ops++;
		result->in_doubt = failure.in_doubt;
		result->detail = peer_format_failure(peer, &failure, detail);
		ordering_propagate_failure(op, result->status, !callback.done || op->is_sticky);
	}
	if (op->is_retired)
		free_op(op);
	else if (op_queue_has_waiters(&peer->op_queue))
		op_queue_advance(peer); /* a cancelled flush may have waited for the buffer */
	peer_fill_result(peer, result);
	callback_run(peer->loop, callback, result);
	result->detail = NULL;
}

NOINLINE static void report_kept_answer(struct peer_op *op)
{
	struct peers *peers = op->peer->peers;
	struct kept_answer answer = op->answer;
	report(op, &(fabrt_result_t){.status = op->op.status,
				     .value = answer.value,
				     .data = answer.data,
				     .len = answer.len});
	if (!answer.data)
		return;
	buffers_put(&peers->buffers, answer.data, answer.len);
	budget_release(&peers->budget, answer.len);
}

FAST_PATH static void report_ended(struct task *task)
{
	struct peer_op *op = container_of(task, struct peer_op, op.report);
	if (op->has_answer) {
		report_kept_answer(op);
		return;
	}
	fabrt_result_t result;
	result_init(&result, op->op.status);
	if (peer_op_type(op)->fill_result)
		peer_op_type(op)->fill_result(op, &result);
	report(op, &result);
}

int peer_op_new(struct peer *peer, const struct peer_op_type *type, size_t bytes,
		struct peer_op **made)
{
	if (!admits(peer, type, bytes)) {
		note_refusal(peer, type, bytes);
		return -EAGAIN;
	}
	struct op *base = op_new(peer->loop, &type->op, report_ended);
	if (!base)
		return -ENOMEM;
	struct peer_op *op = container_of(base, struct peer_op, op);
	op->peer = peer;
	op->bytes = bytes;
	op->why = NULL;
	op->pending_error = 0;
	op->in_doubt = false;
	op->is_retired = op->is_idle = op->is_chained = op->has_answer = false;
	list_init(&op->in_fenced);
	list_init(&op->in_unreturned);
	*made = op;
	return 0;
}

static void take_place_in_order(struct peer_op *op, bool has_fence)
{
	struct op_queue *queue = &op->peer->op_queue;
	const struct peer_op_type *type = peer_op_type(op);
	op->serial = ++queue->last_serial;
	list_append(&queue->outstanding, &op->in_outstanding);
	if (!op->op.done && type->uses_caller_buffer)
		list_append(&queue->unreturned, &op->in_unreturned);
	if (peer_is_parting(op->peer))
		type->op.cancel(&op->op, -ESHUTDOWN);
	else if (has_fence)
		ordering_submit_fenced(op);
	else
		type->start(op);
}

static void on_predecessor_settled(struct task *task)
{
	struct peer_op *op = container_of(task, struct peer_op, chain.successor.task);
	op->is_chained = false;
	if (peer_is_dropped(op->peer))
		return;
	if (op->chain.successor.may_start) {
		peer_op_set_idle(op, false);
		if (peer_op_type(op)->enqueue)
			peer_op_type(op)->enqueue(op);
		take_place_in_order(op, op->chain.has_fence);
		return;
	}
	op->why = "the operation that its `after` names has failed";
	op->op.type->cancel(&op->op, -ECANCELED);
}

NOINLINE static void submit_chained(struct peer_op *op, const fabrt_op_t *options)
{
	op->serial = ++op->peer->op_queue.last_serial; /* for a failure before it starts */
	list_init(&op->in_outstanding);
	peer_op_set_idle(op, true);
	op->is_chained = true;
	op->chain.has_fence = options->flags & FABRT_FENCE;
	task_init(&op->chain.successor.task, on_predecessor_settled);
	op_add_successor(op->op.loop, options->after.id, &op->chain.successor);
}

void peer_op_submit(struct peer_op *op, const fabrt_op_t *options)
{
	struct op_queue *queue = &op->peer->op_queue;
	queue->ops++;
	queue->transfers += peer_op_type(op)->uses_caller_buffer;
	queue->bytes += op->bytes;
	op->is_sticky = options->flags & FABRT_STICKY_FAILURE;
	list_append(&queue->all, &op->in_all);
	/* `ticket` may point at `after`, so `after` is read before the ticket is handed out. */
	bool is_chained = options->after.id != 0;
	if (is_chained)
		submit_chained(op, options);
	op_accept(&op->op, options);
	if (!is_chained)
		take_place_in_order(op, options->flags & FABRT_FENCE);
}

void peer_op_end(struct peer_op *op, int status)
{
	if (op->is_chained)
		task_cancel(&op->chain.successor.task);
	list_remove(&op->in_fenced);
	op_end(&op->op, status);
}

/* After a success, fences need not wait for the step, since there is no failure to pass on. */
NOINLINE static void await_step(struct peer_op *op)
{
	peer_op_set_idle(op, true);
	peer_wake_drain(op->peer);
	if (!op->op.ended || op->op.status < 0)
		return;
	list_remove(&op->in_unreturned);
	remove_outstanding(op);
}

void peer_op_retire(struct peer_op *op)
{
	op->is_retired = true;
	if (op->op.reported) {
		free_op(op);
	} else if (op->op.loop->progress_thread) {
		await_step(op);
	}
}

NOINLINE static void keep_answer(struct peer_op *op, const fabrt_result_t *result)
{
	void *copy = result->data ? buffers_get(&op->peer->peers->buffers, result->len) : NULL;
	if (copy) {
		memcpy(copy, result->data, result->len);
		budget_charge(&op->peer->peers->budget, result->len);
	}
	op->has_answer = copy || !result->data;
	op->answer = (struct kept_answer){result->value, copy, result->len};
	peer_op_end(op, op->has_answer ? result->status : -ENOMEM);
	peer_op_retire(op);
}

void peer_op_finish(struct peer_op *op, fabrt_result_t *result)
{
	if (!op->op.ended && op->op.loop->progress_thread) {
		keep_answer(op, result);
		return;
	}
	if (!op->op.ended) {
		op_settle(&op->op, result->status == 0);
		op->op.ended = true;
		op->is_retired = true;
		report(op, result);
		return;
	}
	/* The op was cancelled, but later fences and flushes have waited for its real outcome. */
	if (result->status < 0)
		ordering_propagate_failure(op, result->status, false);
	peer_op_retire(op);
}

void peer_op_reached_handler(struct peer_op *op)
{
	if (op->op.ended)
		peer_op_retire(op);
	else
		remove_outstanding(op);
}

struct peer_op *peer_op_find(const struct peer *peer, uint64_t id)
{
	struct op *base = table_find(&peer->loop->ops, id);
	if (!base || base->report.run != report_ended)
		return NULL;
	struct peer_op *op = container_of(base, struct peer_op, op);
	return op->peer == peer && !op->is_retired ? op : NULL;
}

void op_queue_init(struct op_queue *queue)
{
	list_init(&queue->all);
	list_init(&queue->outstanding);
	list_init(&queue->fenced);
	list_init(&queue->unreturned);
	list_init(&queue->flushes);
	list_init(&queue->unfailed_flushes);
	list_init(&queue->undoubted_flushes);
	task_init(&queue->writable, emit_writable);
}

void op_queue_abort(struct peer *peer)
{
	list_each (node, &peer->op_queue.all) {
		struct peer_op *op = container_of(node, struct peer_op, in_all);
		if (!op->op.ended && !op->pending_error)
			op->why = peer->why;
		peer_op_end(op, op->pending_error ? op->pending_error : peer->status);
		if (!op->is_retired) {
			peer_op_type(op)->discard(op);
			peer_op_retire(op);
		}
	}
	ordering_abort_flushes(peer);
}
