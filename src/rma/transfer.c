#include "rma/transfer.h"

#include "mem/mr.h"

/* Unregistered memory below this size is faster to copy than to pin. */
#define MIN_PINNED (128 * KIB)

#define MAX_SMALL_TRANSFER (256 * KIB)
/* Reading the clock twice would be a noticeable part of a smaller transfer. */
#define MIN_TIMED (64 * KIB)

enum {
	PREFETCH_SPANS = 8,
	/* What a piece costs beside its data, in bytes, when a queue shares the link. */
	PIECE_OVERHEAD = 64,
	/* A large transfer that returns to a queue passes at most this many older ones in search
	 * of its position. Otherwise it joins the back, so that the cost stays constant. */
	MAX_POSITION_SEARCH = 64,
};

_Static_assert(sizeof(struct transfer) <= OP_SIZE,
	       "a transfer must fit in the table of operations");

static struct transfer *transfer_of(struct peer_op *op)
{
	return container_of(op, struct transfer, op);
}

/* ---- Ending ---- */

/* Call after peer_op_end: a deregister that waits for these regions must run its callback after the
 * transfer's. A second call does nothing. */
static void release_regions(struct transfer *transfer)
{
	spans_release(transfer->op.peer->rma->shared->regions, transfer->spans,
		      transfer->span_count);
	transfer->span_count = 0;
}

/* With progress=thread the callback may run much later, so the time is taken at the end. */
static void stop_clock(struct transfer *transfer)
{
	if (transfer->submitted_at)
		transfer->elapsed = clock_now() - transfer->submitted_at;
	transfer->submitted_at = 0;
}

static void fill_result(struct peer_op *op, fabrt_result_t *result)
{
	result->bytes = result->status == 0 ? transfer_of(op)->bytes : 0;
	result->elapsed_ns = transfer_of(op)->elapsed;
}

/* Call when no piece is in flight. */
static void release_spans(struct transfer *transfer)
{
	struct peer *peer = transfer->op.peer;
	if (!transfer->spans)
		return;
	list_each (node, &transfer->lost)
		piece_free(peer, piece_at(node));
	release_regions(transfer);
	if (transfer->spans != &transfer->single_span)
		buffers_put(&peer->peers->buffers, transfer->spans, transfer->op.bytes);
	transfer->spans = NULL;
}

void transfer_await_peer(struct transfer *transfer)
{
	peer_op_set_idle(&transfer->op, false);
	peer_schedule_send(transfer->op.peer);
}

static void queue_notification(struct transfer *transfer)
{
	transfer->notify = NOTIFY_QUEUED;
	list_move(&transfer->op.peer->rma->notify_queue, &transfer->node);
	transfer_await_peer(transfer);
}

/* The write's callback does not wait for this record, since the peer may be stopped or not up. */
NOINLINE static void notify_failure(struct transfer *transfer)
{
	struct record record = {.type = RECORD_NOTIFY_FAILED,
				.status = transfer->op.pending_error,
				.value = transfer->notify_value};
	transfer->notify = NOTIFY_NONE;
	channel_answer_before_requests(transfer->op.peer->channel, &record);
	peer_schedule_send(transfer->op.peer);
}

static bool uses_buffer(const struct transfer *transfer)
{
	if (transfer->is_abandoned)
		return transfer->nic_reads > 0 || transfer->stores > 0;
	return transfer->pieces > 0 || (!transfer->op.pending_error && transfer->cursor.span);
}

static void end_if_drained(struct transfer *transfer)
{
	struct peer_op *op = &transfer->op;
	if (uses_buffer(transfer))
		return;
	if (transfer->must_sync && devices_sync(&op->peer->rma->shared->regions->devices) < 0 &&
	    !op->pending_error)
		op->pending_error = -EIO;
	transfer->must_sync = false;
	if (transfer->notify == NOTIFY_WAITING)
		(op->pending_error ? notify_failure : queue_notification)(transfer);
	if (transfer->notify != NOTIFY_NONE)
		return;
	stop_clock(transfer);
	peer_op_end(op, op->pending_error);
	if (transfer->pieces > 0) {
		release_regions(transfer);
		return;
	}
	release_spans(transfer);
	peer_op_retire(op);
}

void transfer_stored(struct transfer *transfer)
{
	transfer->stores--;
	end_if_drained(transfer);
}

/* These pieces have not been sent, so there is no answer to wait for. */
static void drop_fetched_pieces(struct transfer *transfer)
{
	struct peer *peer = transfer->op.peer;
	list_each (node, &peer->rma->fetched) {
		if (piece_at(node)->transfer != transfer)
			continue;
		piece_free(peer, piece_at(node));
		transfer->pieces--;
		peer_schedule_send(peer);
	}
}

NOINLINE void transfer_fail(struct transfer *transfer, int status)
{
	if (!transfer->op.pending_error)
		transfer->op.pending_error = status;
	transfer->is_abandoned = !transfer->is_write;
	if (transfer->notify == NOTIFY_QUEUED)
		transfer->notify = NOTIFY_WAITING;
	list_remove(&transfer->node);
	drop_fetched_pieces(transfer);
	end_if_drained(transfer);
}

static void cancel(struct op *op, int status)
{
	struct transfer *transfer = container_of(op, struct transfer, op.op);
	transfer_fail(transfer, status);
	/* Dropping the peer would not end a copy to or from a local device any sooner. */
	if (transfer->is_write ? transfer->effects > 0 : transfer->nic_reads > 0)
		peer_enforce_timeout(transfer->op.peer, op, status);
}

static void discard(struct peer_op *op)
{
	stop_clock(transfer_of(op));
	list_remove(&transfer_of(op)->node);
	release_spans(transfer_of(op));
}

/* ---- Planning ---- */

bool span_goes_native(const struct peer *peer, const struct span *span)
{
	enum traffic traffic = span_traffic(span);
	const struct rail_caps *caps = rail_set_caps(peer->paths.rails, traffic);
	if (peer->rma->always_emulates || (span->local && !mem_is_direct(span->local, caps)) ||
	    (key_is_for_device(&span->key) && !caps->pins))
		return false;
	/* Staging device memory is slower than a NIC at any size. */
	if (peer->loop->settings.rma == RMA_NATIVE || traffic == TRAFFIC_DEVICE)
		return span->len > 0;
	if (peer->paths.is_multipath && span->len >= MIN_STRIPED)
		return true;
	return span->len >= (caps->pins && !span->local ? MIN_PINNED : caps->min_native);
}

/* Moves the cursor to the next lost piece or, if there is none, to the next span. */
static void advance_cursor(struct transfer *transfer)
{
	transfer->must_emulate = transfer->stays_emulated;
	if (!list_empty(&transfer->lost)) {
		struct piece *lost = piece_at(transfer->lost.next);
		transfer->cursor = (struct cursor){lost->span, lost->at, lost->at + lost->len};
		if (transfer->strided) {
			transfer->single_span = lost->slice;
			transfer->cursor.span = &transfer->single_span;
		}
		piece_free(transfer->op.peer, lost);
	} else if (transfer->next_span >= transfer->span_count) {
		transfer->cursor.span = NULL;
	} else if (transfer->strided) {
		struct span *slice = &transfer->single_span;
		transfer->next_span += strided_next(transfer->strided,
						    &transfer->spans[transfer->next_span], slice);
		transfer->cursor = (struct cursor){slice, 0, slice->len};
	} else {
		const struct span *span = &transfer->spans[transfer->next_span++];
		if (transfer->next_span + PREFETCH_SPANS < transfer->span_count)
			__builtin_prefetch(span[PREFETCH_SPANS].local);
		transfer->cursor = (struct cursor){span, 0, span->len};
	}
}

/* Until the peer is up its rails are unknown, so every transfer waits in the native queue. */
static struct transfer_queue *queue_for(struct transfer *transfer)
{
	struct peer *peer = transfer->op.peer;
	const struct span *span = transfer->cursor.span;
	if (!peer_is_up(peer) || !span)
		return &peer->rma->native_queue;
	if (span_goes_mapped(peer, span) && !transfer->must_emulate && !transfer->avoids_mappings)
		return &peer->rma->mapped_queue;
	if (!transfer->must_emulate && span_goes_native(peer, span))
		return &peer->rma->native_queue;
	if (!transfer->is_write)
		return &peer->rma->read_queue;
	return span_is_on_device(span) ? &peer->rma->fetch_queue : &peer->rma->write_queue;
}

/* Returns the node of @list before which the transfer stands in submit order. */
NOINLINE static struct list *position_by_serial(struct list *list, const struct transfer *transfer)
{
	if (list_empty(list) || transfer_at(list->prev)->op.serial < transfer->op.serial)
		return list;
	struct list *node = list->next;
	for (unsigned i = 0; i < MAX_POSITION_SEARCH; i++, node = node->next)
		if (transfer_at(node)->op.serial > transfer->op.serial)
			return node;
	return list;
}

/* Returns whether the transfer has joined the mapped queue, which needs no send task. */
static bool enqueue(struct transfer *transfer)
{
	struct peer *peer = transfer->op.peer;
	transfer->queue = queue_for(transfer);
	struct list *list = &transfer->queue->by_size[transfer->size];
	if (transfer->size == LARGE_TRANSFER)
		list = position_by_serial(list, transfer);
	list_append(list, &transfer->node);
	if (transfer->queue != &peer->rma->mapped_queue)
		return false;
	peer_op_set_idle(&transfer->op, transfer->pieces == 0);
	loop_defer(peer->loop, &peer->sharing.task);
	return true;
}

void transfer_schedule(struct transfer *transfer)
{
	list_remove(&transfer->node);
	if (transfer->cursor.span || !transfer->op.peer->was_up) {
		enqueue(transfer);
		return;
	}
	/* If only the piece that was just packed is in flight, the target will know the write's
	 * outcome. The notification can then follow that piece, which saves a round trip. */
	if (transfer->notify == NOTIFY_WAITING && transfer->pieces == 1 &&
	    transfer->last_was_packed) {
		transfer->notifies_with_last = true;
		queue_notification(transfer);
	}
	end_if_drained(transfer);
}

/* ---- Pieces ---- */

struct piece *piece_new(struct transfer *transfer, size_t max_len)
{
	struct rma_peer *rma = transfer->op.peer->rma;
	struct piece *piece = table_add(&rma->shared->pieces);
	if (!piece) {
		transfer_fail(transfer, -ENOMEM);
		return NULL;
	}
	list_append(&rma->pieces, &piece->in_peer);
	list_init(&piece->node);
	piece->transfer = transfer;
	piece->span = transfer->cursor.span;
	if (transfer->strided) {
		piece->slice = *piece->span;
		piece->span = &piece->slice;
	}
	piece->at = transfer->cursor.at;
	piece->len = min_u64(max_len, transfer->cursor.end - piece->at);
	piece->import = NULL;
	piece->fetched = NULL;
	piece->is_unsent = piece->is_answered = false;
	piece->received = 0;
	piece->copies = 0;
	piece->status = 0;
	piece->temporary_mr.rail = NULL;
	return piece;
}

static void close_temporary_mr(struct piece *piece)
{
	if (piece->temporary_mr.rail)
		piece->temporary_mr.rail->ops->deregister(&piece->temporary_mr);
	piece->temporary_mr.rail = NULL;
}

static void free_fetched_data(struct peer *peer, struct piece *piece)
{
	peer->rma->fetch_bytes -= piece->len + STAGING_COST_OF_A_COPY;
	if (piece->fetched)
		buffers_put(&peer->peers->buffers, piece->fetched, piece->len);
	list_remove(&piece->node);
	piece->is_unsent = false;
}

void piece_free(struct peer *peer, struct piece *piece)
{
	close_temporary_mr(piece);
	if (piece->is_unsent)
		free_fetched_data(peer, piece);
	list_remove(&piece->node);
	list_remove(&piece->in_peer);
	table_remove(&peer->rma->shared->pieces, piece);
}

static void count_effects(struct transfer *transfer, int change)
{
	transfer->effects += (uint64_t)change;
	transfer->op.in_doubt = transfer->is_write && transfer->effects > 0;
}

/* For the counters ops.native and ops.emulated. */
static void count_kind(struct transfer *transfer, bool is_native)
{
	struct rma *rma = transfer->op.peer->rma->shared;
	rma->native_ops += is_native && !transfer->was_native;
	rma->emulated_ops += !is_native && !transfer->was_emulated;
	transfer->was_native |= is_native;
	transfer->was_emulated |= !is_native;
}

/* Counts a piece in the queue's small_lead. The count restarts while only one size of transfer
 * waits. */
static void count_share(const struct transfer *transfer, size_t len)
{
	struct transfer_queue *queue = transfer->queue;
	bool is_small = transfer->size == SMALL_TRANSFER;
	int64_t cost = (int64_t)len + PIECE_OVERHEAD;
	if (list_empty(&queue->by_size[is_small ? LARGE_TRANSFER : SMALL_TRANSFER]))
		queue->small_lead = 0;
	else
		queue->small_lead += is_small ? cost : -cost;
}

static void move_cursor(struct transfer *transfer, size_t len)
{
	transfer->cursor.at += len;
	if (transfer->cursor.at == transfer->cursor.end)
		advance_cursor(transfer);
}

void transfer_copied(struct transfer *transfer, size_t len)
{
	count_share(transfer, len);
	count_effects(transfer, +1);
	transfer->op.peer->rma->shared->mapped_ops += !transfer->was_mapped;
	transfer->was_mapped = true;
	transfer->last_was_packed = false;
	move_cursor(transfer, len);
}

void piece_posted(struct piece *piece)
{
	struct transfer *transfer = piece->transfer;
	count_share(transfer, piece->len);
	transfer->pieces++;
	count_effects(transfer, !piece->is_unsent);
	count_kind(transfer, piece->import != NULL);
	transfer->last_was_packed = !piece->import && !piece->is_unsent;
	move_cursor(transfer, piece->len);
	transfer_schedule(transfer);
}

void piece_sent(struct piece *piece)
{
	free_fetched_data(piece->transfer->op.peer, piece);
	count_effects(piece->transfer, +1);
}

void piece_lost(struct piece *piece)
{
	struct transfer *transfer = piece->transfer;
	close_temporary_mr(piece);
	list_move(&transfer->lost, &piece->node);
	transfer->pieces--;
	if (transfer->op.pending_error) {
		end_if_drained(transfer);
	} else if (!transfer->cursor.span) {
		advance_cursor(transfer);
		transfer_schedule(transfer);
	}
}

void piece_finish(struct piece *piece, int status)
{
	struct transfer *transfer = piece->transfer;
	bool was_sent = !piece->is_unsent;
	piece_free(transfer->op.peer, piece);
	transfer->pieces--;
	if (status == 0) {
		end_if_drained(transfer);
		return;
	}
	/* A refused piece has had no effect. But -EIO is a failed device copy at the target, which
	 * may have changed some bytes. */
	if (status != -EIO && was_sent)
		count_effects(transfer, -1);
	transfer_fail(transfer, status);
}

/* ---- Notifications ---- */

int transfer_pack_notifications(struct peer *peer)
{
	while (!list_empty(&peer->rma->notify_queue)) {
		struct transfer *transfer = transfer_at(peer->rma->notify_queue.next);
		struct record record = {
			.type = transfer->notifies_with_last ? RECORD_NOTIFY_LAST : RECORD_NOTIFY,
			.id = table_id(transfer),
			.value = transfer->notify_value,
		};
		int rc = channel_put(peer->channel, &record);
		if (rc < 0)
			return rc;
		if (!transfer->notifies_with_last)
			count_effects(transfer, +1);
		transfer->notify = NOTIFY_SENT;
		list_remove(&transfer->node);
	}
	return 0;
}

NOINLINE void transfer_handle_notified(struct peer *peer, const struct record *record)
{
	struct peer_op *op = peer_op_find(peer, record->id);
	if (!op || op->op.type->cancel != cancel || transfer_of(op)->notify != NOTIFY_SENT) {
		peer_drop_malformed(peer, "an answer to no notification");
		return;
	}
	transfer_of(op)->notify = NOTIFY_NONE;
	end_if_drained(transfer_of(op));
}

/* ---- Submitting ---- */

FAST_PATH static void start(struct peer_op *op)
{
	struct transfer *transfer = transfer_of(op);
	if (!transfer->cursor.span)
		transfer_schedule(transfer);
	else if (enqueue(transfer))
		return;
	peer_schedule_send(op->peer);
}

static void init_transfer(struct transfer *transfer, bool is_write, const fabrt_op_t *options)
{
	list_init(&transfer->node);
	list_init(&transfer->lost);
	transfer->strided = NULL;
	transfer->span_count = transfer->next_span = transfer->pieces = transfer->links_lost = 0;
	transfer->nic_reads = transfer->stores = 0;
	transfer->effects = transfer->lost_at = transfer->elapsed = 0;
	transfer->notify_value = options->notify;
	transfer->notify = options->flags & FABRT_NOTIFY ? NOTIFY_WAITING : NOTIFY_NONE;
	transfer->notifies_with_last = false;
	transfer->is_write = is_write;
	transfer->high_pps = options->flags & FABRT_HIGH_PPS;
	transfer->is_abandoned = transfer->last_was_packed = transfer->must_sync = false;
	transfer->was_native = transfer->was_emulated = transfer->stays_emulated = false;
	transfer->was_mapped = transfer->avoids_mappings = false;
}

static int new_transfer(struct peer *peer, bool is_write, size_t copied, const fabrt_op_t *options,
			struct transfer **made)
{
	static const struct peer_op_type write = {.op = {"write", cancel},
						  .start = start,
						  .discard = discard,
						  .uses_caller_buffer = true,
						  .fill_result = fill_result};
	static const struct peer_op_type read = {.op = {"read", cancel},
						 .start = start,
						 .discard = discard,
						 .uses_caller_buffer = true,
						 .fill_result = fill_result};
	struct peer_op *op;
	int rc = peer_op_new(peer, is_write ? &write : &read, copied, &op);
	if (rc < 0)
		return rc;
	struct transfer *transfer = *made = transfer_of(op);
	transfer->spans =
		copied == 0 ? &transfer->single_span : buffers_get(&peer->peers->buffers, copied);
	if (!transfer->spans) {
		op_free(&op->op);
		return fail(-ENOMEM, "no memory to copy the segments of a %s",
			    is_write ? "write" : "read");
	}
	init_transfer(transfer, is_write, options);
	return 0;
}

/* Frees a transfer whose spans could not be copied. */
NOINLINE static int refuse(struct transfer *transfer, int rc)
{
	error_set("cannot %s %s", transfer->op.op.type->name, error_text());
	release_spans(transfer);
	op_free(&transfer->op.op);
	return rc;
}

static void submit(struct transfer *transfer, uint64_t bytes, const fabrt_op_t *options)
{
	transfer->bytes = bytes;
	transfer->size = bytes > MAX_SMALL_TRANSFER ? LARGE_TRANSFER : SMALL_TRANSFER;
	transfer->submitted_at = bytes >= MIN_TIMED ? clock_now() : 0;
	advance_cursor(transfer);
	peer_op_submit(&transfer->op, options);
}

int transfer_submit(struct peer *peer, bool is_write, struct vector vector,
		    const fabrt_op_t *options)
{
	size_t count = vector.count;
	if (count > MAX_SEGMENTS)
		return fail(-E2BIG, "a vector holds up to %zu segments, not %zu", MAX_SEGMENTS,
			    count);
	if (count > 0 && !vector.segments && !vector.pages)
		return fail(-EINVAL, "segments is NULL");
	struct transfer *transfer;
	int rc = new_transfer(peer, is_write, count > 1 ? count * sizeof(struct span) : 0, options,
			      &transfer);
	if (rc < 0)
		return rc;
	rc = spans_copy(peer->rma->shared->regions, vector, transfer->spans, &transfer->span_count);
	if (rc < 0)
		return refuse(transfer, rc);
	uint64_t bytes = 0;
	for (uint32_t i = 0; i < transfer->span_count; i++)
		bytes += transfer->spans[i].len;
	submit(transfer, bytes, options);
	return 0;
}

int transfer_submit_strided(struct peer *peer, bool is_write, const fabrt_strided_t *request,
			    const fabrt_op_t *options)
{
	struct transfer *transfer;
	size_t size;
	int rc = strided_size(request, &size);
	if (rc < 0 || (rc = new_transfer(peer, is_write, size, options, &transfer)) < 0)
		return rc;
	rc = strided_copy(peer->rma->shared->regions, request, transfer->spans,
			  &transfer->span_count, &transfer->strided);
	if (rc < 0)
		return refuse(transfer, rc);
	submit(transfer, transfer->strided->bytes, options);
	return 0;
}
