#include "peer/barrier.h"

#include "peer/peer.h"

struct flush {
	struct op op;
	struct peer *peer;
	struct list node;
	struct list cancelled;
	uint64_t serial;
	uint64_t replied;
	struct failure first;  /* what it will report */
	uint64_t told_from;    /* the earliest entry whose failure has reached it */
	uint64_t doubted_from; /* likewise, of those in doubt */
	struct failure owed;   /* the first of those that no other callback reports */
	int cancel_status;
};

_Static_assert(sizeof(struct flush) <= OP_SIZE, "a flush must fit in the table of operations");

static struct flush *flush_at(struct list *node)
{
	return container_of(node, struct flush, node);
}

static uint64_t first_unsettled(const struct op_queue *op_queue)
{
	if (list_empty(&op_queue->unsettled))
		return UINT64_MAX;
	return list_first(&op_queue->unsettled, struct peer_op, unsettled)->serial;
}

static void cancel_fence(struct peer_op *peer_op)
{
	list_remove(&peer_op->held);
	peer_op->why = "an operation before its fence has failed";
	peer_op->op.type->cancel(&peer_op->op, -ECANCELED);
}

RARE void fence_submit(struct peer_op *peer_op)
{
	struct op_queue *op_queue = &peer_op->peer->op_queue;
	if (op_queue->unflushed.status || op_queue->flushes_owing)
		cancel_fence(peer_op);
	else if (first_unsettled(op_queue) == peer_op->serial)
		peer_op_type(peer_op)->start(peer_op);
	else
		list_append(&op_queue->fences, &peer_op->held);
}

static void add_failure(struct failure *first, const struct failure *failure)
{
	bool in_doubt = first->in_doubt || failure->in_doubt;
	if (!first->status)
		*first = *failure;
	first->in_doubt = in_doubt;
}

/* Failures mostly come in order, so it is at or near the one found last. */
static struct flush *flush_after(struct op_queue *op_queue, uint64_t serial)
{
	struct list *end = &op_queue->flushes;
	struct list *node = op_queue->last_owing ? op_queue->last_owing : end->next;
	while (node->prev != end && flush_at(node->prev)->serial > serial)
		node = node->prev;
	while (node != end && flush_at(node)->serial <= serial)
		node = node->next;
	op_queue->last_owing = node != end ? node : list_empty(end) ? NULL : end->prev;
	return node != end ? flush_at(node) : NULL;
}

/* Gives the failure to the first flush after @serial, or keeps it for the next to come. */
static void owe(struct op_queue *op_queue, uint64_t serial, const struct failure *failure)
{
	struct flush *flush = flush_after(op_queue, serial);
	if (!flush) {
		add_failure(&op_queue->unflushed, failure);
		return;
	}
	op_queue->flushes_owing += !flush->owed.status;
	add_failure(&flush->owed, failure);
	add_failure(&flush->first, failure);
}

/* From the back, and no further than an earlier entry's failure has come: so a thousand failures
 * before a thousand flushes take a thousand steps. */
static void tell_flushes(struct op_queue *op_queue, uint64_t serial, const struct failure *failure)
{
	for (struct list *node = op_queue->flushes.prev; node != &op_queue->flushes;
	     node = node->prev) {
		struct flush *flush = flush_at(node);
		bool has_news = flush->told_from > serial ||
				(failure->in_doubt && flush->doubted_from > serial);
		if (flush->serial < serial || !has_news)
			return;
		add_failure(&flush->first, failure);
		flush->told_from = min_u64(flush->told_from, serial);
		if (failure->in_doubt)
			flush->doubted_from = min_u64(flush->doubted_from, serial);
	}
}

static void cancel_fences_after(struct op_queue *op_queue, uint64_t serial)
{
	struct list *first = &op_queue->fences;
	while (first->prev != &op_queue->fences &&
	       container_of(first->prev, struct peer_op, held)->serial > serial)
		first = first->prev;
	while (first != &op_queue->fences) {
		struct peer_op *peer_op = container_of(first, struct peer_op, held);
		first = first->next;
		cancel_fence(peer_op);
	}
}

RARE void barriers_fail(struct peer_op *peer_op, const struct failure *failure, bool silent)
{
	struct op_queue *op_queue = &peer_op->peer->op_queue;
	bool awaited = list_linked(&peer_op->unsettled);
	if (awaited && !peer_op_type(peer_op)->awaits_reply)
		tell_flushes(op_queue, peer_op->serial, failure);
	if (silent)
		owe(op_queue, peer_op->serial, failure);
	if (awaited || silent)
		cancel_fences_after(op_queue, peer_op->serial);
}

static void unlist(struct flush *flush)
{
	struct op_queue *op_queue = &flush->peer->op_queue;
	if (op_queue->last_owing == &flush->node)
		op_queue->last_owing = NULL;
	list_remove(&flush->node);
	list_remove(&flush->cancelled);
}

static struct failure outcome_of(const struct flush *flush)
{
	const struct peer *peer = flush->peer;
	struct failure failure = flush->first;
	if (flush->cancel_status)
		failure = (struct failure){flush->cancel_status, true, "flush",
					   status_why(flush->cancel_status)};
	else if (flush->op.status < 0) /* the peer is gone */
		add_failure(&failure,
			    &(struct failure){flush->op.status,
					      flush->replied > peer->op_queue.replies_received,
					      "flush", peer->why});
	return failure;
}

/* A failure that this flush will not show to a callback falls to the next. */
static void end_flush(struct flush *flush)
{
	struct op_queue *op_queue = &flush->peer->op_queue;
	unlist(flush);
	op_end(&flush->op, 0);
	if (flush->owed.status && flush->cancel_status)
		owe(op_queue, flush->serial, &flush->owed);
	struct failure failure = outcome_of(flush);
	if (failure.status < 0 && !flush->op.done) {
		owe(op_queue, flush->serial, &failure);
		cancel_fences_after(op_queue, flush->serial);
	}
}

/* Each waits only for the buffers that no other callback would return. */
static void end_cancelled_flushes(struct op_queue *op_queue)
{
	list_each (node, &op_queue->cancelled_flushes) {
		struct flush *flush = container_of(node, struct flush, cancelled);
		if (!list_empty(&op_queue->lent) &&
		    list_first(&op_queue->lent, struct peer_op, lent)->serial < flush->serial)
			return;
		end_flush(flush);
	}
}

RARE void barriers_advance(struct peer *peer)
{
	struct op_queue *op_queue = &peer->op_queue;
	if (peer->state == PEER_DROPPED)
		return;
	end_cancelled_flushes(op_queue);
	uint64_t first = first_unsettled(op_queue);
	list_each (node, &op_queue->flushes) {
		struct flush *flush = flush_at(node);
		if (!peer_is_up(peer) || flush->serial > first ||
		    flush->replied > op_queue->replies_received)
			break;
		end_flush(flush);
	}
	if (list_empty(&op_queue->fences))
		return;
	struct peer_op *fenced = list_first(&op_queue->fences, struct peer_op, held);
	if (fenced->serial == first) {
		list_remove(&fenced->held);
		peer_op_type(fenced)->start(fenced);
	}
}

uint64_t barriers_await_replies(const struct op_queue *op_queue)
{
	return list_empty(&op_queue->flushes) ? 0 : flush_at(op_queue->flushes.prev)->replied;
}

static void cancel_flush(struct op *op, int status)
{
	struct flush *flush = container_of(op, struct flush, op);
	if (flush->cancel_status)
		return;
	flush->cancel_status = status;
	struct list *cancelled = &flush->peer->op_queue.cancelled_flushes, *later = cancelled;
	while (later->prev != cancelled &&
	       container_of(later->prev, struct flush, cancelled)->serial > flush->serial)
		later = later->prev;
	list_append(later, &flush->cancelled);
	barriers_advance(flush->peer);
}

/* They stay in the list, where the failures that are reported before them still reach them. */
void flushes_abort(struct peer *peer)
{
	list_each (node, &peer->op_queue.flushes)
		op_end(&flush_at(node)->op, peer->status);
}

static void report_flush(struct task *task)
{
	struct flush *flush = container_of(task, struct flush, op.report);
	struct peer *peer = flush->peer;
	struct failure failure = outcome_of(flush);
	struct callback callback = op_callback(&flush->op);
	peer->op_queue.flushes_owing -= flush->owed.status != 0;
	unlist(flush);
	op_free(&flush->op);

	char detail[DETAIL_SIZE];
	fabrt_result_t result = {.status = failure.status, .in_doubt = failure.in_doubt};
	if (failure.status < 0)
		result.detail = peer_explain(peer, &failure, detail);
	peer_fill_result(peer, &result);
	callback_run(peer->loop, callback, &result);
}

int flush_submit(struct peer *peer, const fabrt_op_t *options)
{
	static const struct op_type type = {"flush", cancel_flush};
	struct op_queue *op_queue = &peer->op_queue;
	struct op *op = op_new(peer->loop, &type, report_flush);
	if (!op)
		return -ENOMEM;
	struct flush *flush = container_of(op, struct flush, op);
	flush->peer = peer;
	flush->serial = ++op_queue->submitted;
	flush->replied = op_queue->replied;
	flush->first = flush->owed = op_queue->unflushed;
	flush->told_from = flush->doubted_from = UINT64_MAX;
	flush->cancel_status = 0;
	list_init(&flush->cancelled);
	op_queue->flushes_owing += flush->owed.status != 0;
	op_queue->unflushed = (struct failure){0};
	list_append(&op_queue->flushes, &flush->node);
	op_accept(op, options);
	peer_start_waiting(peer);
	peer_schedule_send(peer);
	barriers_advance(peer);
	return 0;
}
