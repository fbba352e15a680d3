#include <string.h>

#include "peer/peer.h"

struct flush {
	struct op op;
	struct peer *peer;
	struct list in_flushes, in_unfailed, in_undoubted; /* see struct op_queue */
	struct range by_serial, in_cancelled;
	uint64_t serial;
	uint64_t last_reply;	   /* the queue's, when the flush was submitted */
	struct failure first;	   /* the first failure among the ops that the flush waits for */
	struct failure unreported; /* the first unreported failure that the flush must report */
	int cancel_status;
};

_Static_assert(sizeof(struct flush) <= OP_SIZE, "a flush must fit in the table of operations");

static struct flush *flush_at(struct list *node)
{
	return container_of(node, struct flush, in_flushes);
}

/* ---- Failures ---- */

/* What a status means when an operation on a peer ends with it. */
static const char *explain_status(int status)
{
	switch (status) {
	case -EACCES:
		return "the key is wrong or revoked, or lacks the right";
	case -ERANGE:
		return "the range reaches past the end of the key's memory";
	case -EINVAL:
		return "the address is not aligned to the width";
	case -ENOSYS:
		return "no handler serves the method there";
	case -ENOTSUP:
		return "device memory takes no atomics, and a dmabuf that cannot be mapped needs a "
		       "NIC";
	case -EIO:
		return "a device has failed to copy or sync: log=warn on its side says why";
	case -EFAULT:
		return "the memory is gone on one side, as when a mapped file is truncated";
	case -ECONNABORTED:
		return "every link that carried it has broken: is the peer's memory still mapped?";
	case -EBUSY:
		return "it holds its max_requests of unanswered calls";
	case -ETIMEDOUT:
		return "its timeout_ms has passed";
	case -ESHUTDOWN:
		return "one side is shutting down, and takes no new work";
	case -ECANCELED:
		return "it has been cancelled";
	default:
		return status_text(status);
	}
}

static struct failure failure_of(const struct peer_op *op, int status)
{
	return (struct failure){status, op->in_doubt, op->op.type->name,
				op->why ? op->why : explain_status(status)};
}

/* Keeps the first failure, which becomes in doubt if any later one is. */
static void merge_failure(struct failure *first, const struct failure *failure)
{
	bool in_doubt = first->in_doubt || failure->in_doubt;
	if (!first->status)
		*first = *failure;
	first->in_doubt = in_doubt;
}

/* Returns the first flush submitted after @serial, or NULL. */
static struct flush *flush_after(struct op_queue *queue, uint64_t serial)
{
	struct range *next = ranges_next(&queue->flushes_by_serial, serial);
	return next ? container_of(next, struct flush, by_serial) : NULL;
}

/* Gives an unreported failure to the first flush after @serial, or keeps it for the next flush. */
static void add_unreported_failure(struct op_queue *queue, uint64_t serial,
				   const struct failure *failure)
{
	struct flush *flush = flush_after(queue, serial);
	if (!flush) {
		merge_failure(&queue->unflushed, failure);
		return;
	}
	queue->flushes_with_unreported += !flush->unreported.status;
	merge_failure(&flush->unreported, failure);
	merge_failure(&flush->first, failure);
}

/* Records a failure in every flush after @serial. Only a flush's first failure, and its first in
 * doubt, change its outcome. So N failures before N flushes cost O(N), in any order. */
static void fail_flushes_after(struct op_queue *queue, uint64_t serial,
			       const struct failure *failure)
{
	struct list *flushes =
		failure->in_doubt ? &queue->undoubted_flushes : &queue->unfailed_flushes;
	while (!list_empty(flushes)) {
		struct flush *flush =
			failure->in_doubt ? container_of(flushes->prev, struct flush, in_undoubted)
					  : container_of(flushes->prev, struct flush, in_unfailed);
		if (flush->serial < serial)
			return;
		merge_failure(&flush->first, failure);
		list_remove(&flush->in_unfailed);
		if (failure->in_doubt)
			list_remove(&flush->in_undoubted);
	}
}

static void cancel_fenced(struct peer_op *op)
{
	list_remove(&op->in_fenced);
	op->why = "an operation before its fence has failed";
	op->op.type->cancel(&op->op, -ECANCELED);
}

static void cancel_fenced_after(struct op_queue *queue, uint64_t serial)
{
	struct list *first = &queue->fenced;
	while (first->prev != &queue->fenced &&
	       container_of(first->prev, struct peer_op, in_fenced)->serial > serial)
		first = first->prev;
	while (first != &queue->fenced) {
		struct peer_op *op = container_of(first, struct peer_op, in_fenced);
		first = first->next;
		cancel_fenced(op);
	}
}

/* Passes the failure of @op on to the fences and flushes that were submitted after it. */
NOINLINE static void propagate_failure(struct peer_op *op, int status, bool is_unreported)
{
	struct op_queue *queue = &op->peer->op_queue;
	struct failure failure = failure_of(op, status);
	bool is_outstanding = list_linked(&op->in_outstanding);
	if (is_outstanding && !peer_op_type(op)->is_call)
		fail_flushes_after(queue, op->serial, &failure);
	if (is_unreported)
		add_unreported_failure(queue, op->serial, &failure);
	if (is_outstanding || is_unreported)
		cancel_fenced_after(queue, op->serial);
}

/* ---- Fences and flushes ---- */

static uint64_t oldest_outstanding(const struct op_queue *queue)
{
	if (list_empty(&queue->outstanding))
		return UINT64_MAX;
	return list_first(&queue->outstanding, struct peer_op, in_outstanding)->serial;
}

/* Whether a failure has yet to be reported by a flush. */
static bool fails_fences(const struct op_queue *queue)
{
	return queue->unflushed.status || queue->flushes_with_unreported;
}

NOINLINE static void submit_fenced(struct peer_op *op)
{
	struct op_queue *queue = &op->peer->op_queue;
	if (fails_fences(queue)) {
		cancel_fenced(op);
	} else if (oldest_outstanding(queue) == op->serial) {
		peer_op_type(op)->start(op);
	} else {
		peer_op_set_idle(op, true);
		list_append(&queue->fenced, &op->in_fenced);
	}
}

static void unlink_flush(struct flush *flush)
{
	struct op_queue *queue = &flush->peer->op_queue;
	if (!list_linked(&flush->in_flushes))
		return;
	list_remove(&flush->in_flushes);
	list_remove(&flush->in_unfailed);
	list_remove(&flush->in_undoubted);
	ranges_remove(&queue->flushes_by_serial, &flush->by_serial);
	if (flush->cancel_status)
		ranges_remove(&queue->cancelled_flushes, &flush->in_cancelled);
}

static struct failure flush_outcome(const struct flush *flush)
{
	const struct peer *peer = flush->peer;
	struct failure failure = flush->first;
	if (flush->cancel_status)
		return (struct failure){flush->cancel_status, true, "flush",
					explain_status(flush->cancel_status)};
	if (flush->op.status < 0) { /* the peer is gone */
		bool in_doubt = flush->last_reply > peer->op_queue.acked_answers;
		merge_failure(&failure,
			      &(struct failure){flush->op.status, in_doubt, "flush", peer->why});
	}
	return failure;
}

/* A flush that is cancelled, or has no callback, leaves its failure to the next flush. */
static void end_flush(struct flush *flush)
{
	struct op_queue *queue = &flush->peer->op_queue;
	unlink_flush(flush);
	struct failure failure = flush_outcome(flush);
	op_settle(&flush->op, failure.status == 0);
	op_end(&flush->op, 0);
	if (flush->unreported.status && flush->cancel_status)
		add_unreported_failure(queue, flush->serial, &flush->unreported);
	if (failure.status < 0 && !flush->op.done) {
		add_unreported_failure(queue, flush->serial, &failure);
		cancel_fenced_after(queue, flush->serial);
	}
}

/* A cancelled flush still waits for the buffers that no other callback would return. */
static void end_cancelled_flushes(struct op_queue *queue)
{
	struct range *node;
	while ((node = ranges_next(&queue->cancelled_flushes, 0))) {
		struct flush *flush = container_of(node, struct flush, in_cancelled);
		if (!list_empty(&queue->unreturned) &&
		    list_first(&queue->unreturned, struct peer_op, in_unreturned)->serial <
			    flush->serial)
			return;
		end_flush(flush);
	}
}

NOINLINE void op_queue_advance(struct peer *peer)
{
	struct op_queue *queue = &peer->op_queue;
	if (peer_is_dropped(peer))
		return;
	end_cancelled_flushes(queue);
	uint64_t oldest = oldest_outstanding(queue);
	list_each (node, &queue->flushes) {
		struct flush *flush = flush_at(node);
		if (!peer_is_up(peer) || flush->serial > oldest ||
		    flush->last_reply > queue->acked_answers)
			break;
		end_flush(flush);
	}
	if (list_empty(&queue->fenced))
		return;
	struct peer_op *fenced = list_first(&queue->fenced, struct peer_op, in_fenced);
	if (fenced->serial == oldest) {
		list_remove(&fenced->in_fenced);
		peer_op_set_idle(fenced, false);
		peer_op_type(fenced)->start(fenced);
	}
}

bool op_queue_has_finished(const struct op_queue *queue, uint64_t serial)
{
	list_each (node, &queue->all) {
		const struct peer_op *op = container_of(node, struct peer_op, in_all);
		if (!op->is_retired && !op->is_chained)
			return false;
	}
	return list_empty(&queue->flushes) || flush_at(queue->flushes.next)->serial > serial;
}

/* Call when an op has retired, or an op or flush is gone. A drain, which the send task advances,
 * may wait for that. */
static void wake_drain(struct peer *peer)
{
	if (peer_is_draining(peer))
		peer_schedule_send(peer);
}

void op_queue_move_replies(struct op_queue *queue, uint64_t position)
{
	queue->last_reply = position;
	list_each (node, &queue->flushes)
		if (flush_at(node)->last_reply)
			flush_at(node)->last_reply = position;
}

uint64_t op_queue_awaited_answers(const struct op_queue *queue)
{
	return list_empty(&queue->flushes) ? 0 : flush_at(queue->flushes.prev)->last_reply;
}

void peer_enforce_timeout(struct peer *peer, const struct op *op, int status)
{
	if (status == -ETIMEDOUT && op->has_hard_timeout && !op->ended)
		peer_drop(peer, -ECONNABORTED, "a %s with FABRT_HARD_TIMEOUT has timed out",
			  op->type->name);
}

static void start_cancelling(struct flush *flush, int status)
{
	flush->cancel_status = status;
	ranges_add(&flush->peer->op_queue.cancelled_flushes, &flush->in_cancelled, flush->serial,
		   flush->serial);
	op_queue_advance(flush->peer);
}

/* An op that has ended no longer uses its buffer, although the flush waits for its report. */
static bool awaits_buffer_in_use(const struct flush *flush)
{
	list_each (node, &flush->peer->op_queue.unreturned) {
		const struct peer_op *op = container_of(node, struct peer_op, in_unreturned);
		if (!op->op.ended)
			return op->serial < flush->serial;
	}
	return false;
}

static void cancel_flush(struct op *op, int status)
{
	struct flush *flush = container_of(op, struct flush, op);
	if (!flush->cancel_status)
		start_cancelling(flush, status);
	if (status == -ETIMEDOUT && op->has_hard_timeout && awaits_buffer_in_use(flush))
		peer_enforce_timeout(flush->peer, op, status);
}

static void report_flush(struct task *task)
{
	struct flush *flush = container_of(task, struct flush, op.report);
	struct peer *peer = flush->peer;
	struct failure failure = flush_outcome(flush);
	struct callback callback = op_callback(&flush->op);
	peer->op_queue.flushes_with_unreported -= flush->unreported.status != 0;
	unlink_flush(flush);
	op_free(&flush->op);
	peer->op_queue.flush_count--;
	wake_drain(peer);

	char detail[DETAIL_SIZE];
	fabrt_result_t result = {.status = failure.status, .in_doubt = failure.in_doubt};
	if (failure.status < 0)
		result.detail = peer_format_failure(peer, &failure, detail);
	peer_fill_result(peer, &result);
	callback_run(peer->loop, callback, &result);
}

int flush_submit(struct peer *peer, const fabrt_op_t *options)
{
	static const struct op_type type = {"flush", cancel_flush};
	struct op_queue *queue = &peer->op_queue;
	struct op *op = op_new(peer->loop, &type, report_flush);
	if (!op)
		return -ENOMEM;
	struct flush *flush = container_of(op, struct flush, op);
	flush->peer = peer;
	flush->serial = ++queue->last_serial;
	flush->last_reply = queue->last_reply;
	flush->first = flush->unreported = queue->unflushed;
	flush->cancel_status = 0;
	queue->flushes_with_unreported += flush->unreported.status != 0;
	queue->unflushed = (struct failure){0};
	list_append(&queue->flushes, &flush->in_flushes);
	list_append(&queue->unfailed_flushes, &flush->in_unfailed);
	list_append(&queue->undoubted_flushes, &flush->in_undoubted);
	ranges_add(&queue->flushes_by_serial, &flush->by_serial, flush->serial, flush->serial);
	queue->flush_count++;
	op_accept(op, options);
	peer_schedule_send(peer);
	op_queue_advance(peer);
	return 0;
}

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
	       (!has_fence || (list_empty(&queue->outstanding) && !fails_fences(queue)));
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
	wake_drain(peer);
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

void peer_op_set_idle(struct peer_op *op, bool is_idle)
{
	if (op->is_idle == is_idle)
		return;
	size_t change = is_idle ? 1 : SIZE_MAX;
	op->is_idle = is_idle;
	op->peer->op_queue.idle_ops += change;
	op->op.loop->wait_count += change;
}

static void free_op(struct peer_op *op)
{
	peer_op_set_idle(op, false);
	op->peer->op_queue.ops--;
	op->peer->op_queue.transfers -= peer_op_type(op)->uses_caller_buffer;
	wake_drain(op->peer);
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
		struct failure failure = failure_of(op, result->status);
		peer->op_queue.failed_ops++;
		result->in_doubt = failure.in_doubt;
		result->detail = peer_format_failure(peer, &failure, detail);
		propagate_failure(op, result->status, !callback.done || op->is_sticky);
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
		submit_fenced(op);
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
	wake_drain(op->peer);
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
		propagate_failure(op, result->status, false);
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
	/* The flushes stay listed, so that the failures that are reported before them reach them.
	 */
	list_each (node, &peer->op_queue.flushes)
		op_end(&flush_at(node)->op, peer->status);
}
