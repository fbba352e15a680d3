#include "peer/op_queue.h"

#include "peer/barrier.h"
#include "peer/peer.h"

/* With nothing copied, any size fits, or a large operation could never be submitted. */
static bool fits(const struct peer *peer, size_t bytes)
{
	const struct op_queue *op_queue = &peer->op_queue;
	const struct settings *settings = &peer->loop->settings;
	return op_queue->ops < settings->queue_ops &&
	       (op_queue->bytes == 0 || bytes == 0 ||
		op_queue->bytes + bytes <= settings->queue_bytes);
}

static void say_writable(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, op_queue.writable);
	struct op_queue *op_queue = &peer->op_queue;
	if (peer->state == PEER_DROPPED || !fits(peer, op_queue->refused_bytes))
		return;
	op_queue->refused = false;
	op_queue->refused_bytes = 0;
	fabrt_result_t result = {0};
	peer_fill_result(peer, &result);
	events_emit(peer->loop, FABRT_EVENT_WRITABLE, &result);
}

static void notice_room(struct peer *peer)
{
	if (peer->op_queue.refused && fits(peer, peer->op_queue.refused_bytes))
		loop_defer(peer->loop, &peer->op_queue.writable);
}

void op_queue_init(struct op_queue *op_queue)
{
	list_init(&op_queue->entries);
	list_init(&op_queue->unsettled);
	list_init(&op_queue->lent);
	list_init(&op_queue->cancelled_flushes);
	list_init(&op_queue->fences);
	list_init(&op_queue->flushes);
	task_init(&op_queue->writable, say_writable);
}

int op_queue_check_room(struct peer *peer, size_t bytes)
{
	struct op_queue *op_queue = &peer->op_queue;
	if (fits(peer, bytes))
		return 0;
	op_queue->refused = true;
	op_queue->refused_bytes = max_u64(op_queue->refused_bytes, bytes);
	return fail(-EAGAIN, "the queue of peer %s is at its %s: wait for FABRT_EVENT_WRITABLE",
		    peer->address,
		    op_queue->ops < peer->loop->settings.queue_ops ? "queue_bytes" : "queue_ops");
}

static void settle(struct peer_op *peer_op)
{
	struct peer *peer = peer_op->peer;
	peer->op_queue.bytes -= peer_op->bytes;
	peer_op->bytes = 0;
	list_remove(&peer_op->unsettled);
	if (barriers_waiting(&peer->op_queue))
		barriers_advance(peer);
	notice_room(peer);
}

static void free_entry(struct peer_op *peer_op)
{
	peer_op->peer->op_queue.ops--;
	list_remove(&peer_op->in_queue);
	settle(peer_op);
	op_free(&peer_op->op);
}

const char *status_why(int status)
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
		return "a device has failed to copy or flush: log=warn on its side says why";
	case -EBUSY:
		return "it holds its max_requests of unanswered calls";
	case -ETIMEDOUT:
		return "its timeout_ms has passed";
	case -ECANCELED:
		return "it has been cancelled";
	default:
		return status_text(status);
	}
}

static void report(struct peer_op *peer_op, fabrt_result_t *result)
{
	struct peer *peer = peer_op->peer;
	struct callback callback = op_callback(&peer_op->op);
	char detail[DETAIL_SIZE];
	peer_op->op.reported = true;
	list_remove(&peer_op->lent);
	if (result->status < 0) {
		struct failure failure = peer_op_failure(peer_op, result->status);
		result->in_doubt = failure.in_doubt;
		result->detail = peer_explain(peer, &failure, detail);
		barriers_fail(peer_op, &failure, !callback.done);
	}
	if (peer_op->retired)
		free_entry(peer_op);
	peer_fill_result(peer, result);
	callback_run(peer->loop, callback, result);
	result->detail = NULL;
}

FAST_PATH static void report_ended(struct task *task)
{
	struct peer_op *peer_op = container_of(task, struct peer_op, op.report);
	report(peer_op, &(fabrt_result_t){.status = peer_op->op.status});
}

struct peer_op *peer_op_new(struct peer *peer, const struct peer_op_type *type, size_t bytes)
{
	struct op *op = op_new(peer->loop, &type->op, report_ended);
	if (!op)
		return NULL;
	struct peer_op *peer_op = container_of(op, struct peer_op, op);
	peer_op->peer = peer;
	peer_op->bytes = bytes;
	peer_op->why = NULL;
	peer_op->pending_error = 0;
	peer_op->in_doubt = false;
	peer_op->retired = false;
	list_init(&peer_op->held);
	list_init(&peer_op->lent);
	return peer_op;
}

void peer_op_submit(struct peer_op *peer_op, const fabrt_op_t *options)
{
	struct op_queue *op_queue = &peer_op->peer->op_queue;
	op_accept(&peer_op->op, options);
	peer_op->serial = ++op_queue->submitted;
	op_queue->ops++;
	op_queue->bytes += peer_op->bytes;
	list_append(&op_queue->entries, &peer_op->in_queue);
	list_append(&op_queue->unsettled, &peer_op->unsettled);
	if (!options->done && peer_op_type(peer_op)->lends_buffer)
		list_append(&op_queue->lent, &peer_op->lent);
	peer_start_waiting(peer_op->peer);
	if (options->flags & FABRT_FENCE)
		fence_submit(peer_op);
	else
		peer_op_type(peer_op)->start(peer_op);
}

void peer_op_end(struct peer_op *peer_op, int status)
{
	list_remove(&peer_op->held);
	op_end(&peer_op->op, status);
}

void peer_op_retire(struct peer_op *peer_op)
{
	peer_op->retired = true;
	if (peer_op->op.reported)
		free_entry(peer_op);
}

void peer_op_finish(struct peer_op *peer_op, fabrt_result_t *result)
{
	if (!peer_op->op.ended) {
		peer_op->op.ended = true;
		peer_op->retired = true;
		report(peer_op, result);
		return;
	}
	/* Its caller has given up on it, but barriers that came since have waited for the outcome.
	 */
	if (result->status < 0) {
		struct failure failure = peer_op_failure(peer_op, result->status);
		barriers_fail(peer_op, &failure, false);
	}
	peer_op_retire(peer_op);
}

void peer_op_reached(struct peer_op *peer_op)
{
	if (peer_op->op.ended)
		peer_op_retire(peer_op);
	else
		settle(peer_op);
}

struct peer_op *peer_op_find(const struct peer *peer, uint64_t id)
{
	struct op *op = table_find(&peer->loop->ops, id);
	if (!op || op->report.run != report_ended)
		return NULL;
	struct peer_op *peer_op = container_of(op, struct peer_op, op);
	return peer_op->peer == peer && !peer_op->retired ? peer_op : NULL;
}

void op_queue_abort(struct peer *peer)
{
	list_each (node, &peer->op_queue.entries) {
		struct peer_op *peer_op = container_of(node, struct peer_op, in_queue);
		if (!peer_op->op.ended && !peer_op->pending_error)
			peer_op->why = peer->why;
		peer_op_end(peer_op,
			    peer_op->pending_error ? peer_op->pending_error : peer->status);
		if (!peer_op->retired) {
			peer_op_type(peer_op)->discard(peer_op);
			peer_op_retire(peer_op);
		}
	}
	flushes_abort(peer);
}
