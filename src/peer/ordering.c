#include "peer/ordering.h"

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

struct failure peer_op_failure(const struct peer_op *op, int status)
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

NOINLINE void ordering_propagate_failure(struct peer_op *op, int status, bool is_unreported)
{
	struct op_queue *queue = &op->peer->op_queue;
	struct failure failure = peer_op_failure(op, status);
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

NOINLINE void ordering_submit_fenced(struct peer_op *op)
{
	struct op_queue *queue = &op->peer->op_queue;
	if (ordering_fails_fences(queue)) {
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
	peer_wake_drain(peer);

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

/* The flushes stay listed, so that the failures that are reported before them reach them. */
void ordering_abort_flushes(struct peer *peer)
{
	list_each (node, &peer->op_queue.flushes)
		op_end(&flush_at(node)->op, peer->status);
}
