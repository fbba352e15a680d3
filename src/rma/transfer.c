#include "rma/transfer.h"

#include "mem/mr.h"
#include "mem/staging.h"

#define MAX_SEGMENTS ((size_t)1 << 20)
/* Less is copied sooner than it is pinned. */
#define WORTH_PINNING (128 * KIB)

enum {
	REGIONS_AHEAD = 8
};

_Static_assert(sizeof(struct transfer) <= OP_SIZE,
	       "a transfer must fit in the table of operations");

static struct transfer *transfer_of(struct peer_op *peer_op)
{
	return container_of(peer_op, struct transfer, peer_op);
}

/* ---- Ending ---- */

static void forget_lost(struct transfer *transfer)
{
	list_each (node, &transfer->lost)
		piece_free(transfer_remote(transfer), container_of(node, struct piece, in_route));
}

/* Once no piece is under way, and after entry_end: a deregister ends behind those it waits for. */
static void release_spans(struct transfer *transfer)
{
	struct rma *rma = transfer_remote(transfer)->rma;
	if (!transfer->spans)
		return;
	forget_lost(transfer);
	spans_release(rma->regions, transfer->spans, transfer->count);
	if (transfer->spans != &transfer->only)
		buffers_put(&rma->am.buffers, transfer->spans, transfer->peer_op.bytes);
	transfer->spans = NULL;
}

static void queue_notice(struct transfer *transfer)
{
	transfer->notification = NOTIFICATION_QUEUED;
	list_move(&transfer_remote(transfer)->notifications, &transfer->queued);
	peer_schedule_send(transfer->peer_op.peer);
}

/* The write's caller does not wait for this: the peer may be stopped, or not even up. */
RARE static void announce_failure(struct transfer *transfer)
{
	struct record record = {.type = RECORD_NOTIFY_FAILED,
				.status = transfer->peer_op.pending_error,
				.value = transfer->notify};
	transfer->notification = NOTIFICATION_NONE;
	session_announce(&transfer_remote(transfer)->session, &record);
}

static void end_if_drained(struct transfer *transfer)
{
	struct peer_op *peer_op = &transfer->peer_op;
	if (transfer->pieces > 0 || (!peer_op->pending_error && transfer->ahead.span))
		return;
	if (transfer->must_flush &&
	    devices_sync(&transfer_remote(transfer)->rma->regions->devices) < 0 &&
	    !peer_op->pending_error)
		peer_op->pending_error = -EIO;
	if (transfer->notification == NOTIFICATION_OWED)
		(peer_op->pending_error ? announce_failure : queue_notice)(transfer);
	if (transfer->notification != NOTIFICATION_NONE)
		return;
	peer_op_end(peer_op, peer_op->pending_error);
	release_spans(transfer);
	peer_op_retire(peer_op);
}

/* Nothing of them has left, so there is nothing to wait for. */
static void drop_fetched(struct transfer *transfer)
{
	struct remote *remote = transfer_remote(transfer);
	list_each (node, &remote->fetched) {
		struct piece *piece = container_of(node, struct piece, in_route);
		if (piece->transfer != transfer)
			continue;
		piece_free(remote, piece);
		transfer->pieces--;
		peer_schedule_send(peer_of(remote));
	}
}

RARE void transfer_fail(struct transfer *transfer, int status)
{
	if (!transfer->peer_op.pending_error)
		transfer->peer_op.pending_error = status;
	if (transfer->notification == NOTIFICATION_QUEUED)
		transfer->notification = NOTIFICATION_OWED;
	list_remove(&transfer->queued);
	drop_fetched(transfer);
	end_if_drained(transfer);
}

static void cancel(struct op *op, int status)
{
	transfer_fail(container_of(op, struct transfer, peer_op.op), status);
}

static void discard(struct peer_op *peer_op)
{
	list_remove(&transfer_of(peer_op)->queued);
	release_spans(transfer_of(peer_op));
}

/* ---- Planning ---- */

bool remote_goes_native(struct remote *remote, const struct span *span)
{
	const struct rail_set *set = peer_of(remote)->paths.rails;
	const struct rail_caps *caps =
		set->at[span_takes_shortcut(span, set) ? set->count - 1 : 0]->caps;
	bool remote_is_device = key_is_for_device(&span->key);
	if (remote->emulates || (span->local && !mem_is_direct(span->local, caps)) ||
	    (remote_is_device && !caps->pins))
		return false;
	/* Any copy to or from a device takes longer than a NIC would. */
	if (remote->rma->loop->settings.rma == RMA_NATIVE || remote_is_device ||
	    span_is_on_device(span))
		return span->len > 0;
	if (peer_of(remote)->paths.is_multipath && span->len >= STRIPED_FROM)
		return true;
	return span->len >= (caps->pins && !span->local ? WORTH_PINNING : caps->min_native);
}

static void look_ahead(struct transfer *transfer)
{
	transfer->must_emulate = false;
	if (!list_empty(&transfer->lost)) {
		struct piece *lost = list_first(&transfer->lost, struct piece, in_route);
		transfer->ahead = (struct stretch){lost->span, lost->at, lost->at + lost->len};
		piece_free(transfer_remote(transfer), lost);
	} else if (transfer->next < transfer->count) {
		const struct span *span = &transfer->spans[transfer->next++];
		if (transfer->next + REGIONS_AHEAD < transfer->count)
			__builtin_prefetch(span[REGIONS_AHEAD].local);
		transfer->ahead = (struct stretch){span, 0, span->len};
	} else {
		transfer->ahead.span = NULL;
	}
}

/* Before the peer is up nothing is known of its rail, so everything waits among the natives. */
static struct list *queue_for(struct transfer *transfer)
{
	struct remote *remote = transfer_remote(transfer);
	if (!peer_is_up(peer_of(remote)) || !transfer->ahead.span ||
	    (!transfer->must_emulate && remote_goes_native(remote, transfer->ahead.span)))
		return &remote->natives;
	if (!transfer->is_write)
		return &remote->reads;
	return span_is_on_device(transfer->ahead.span) ? &remote->fetches : &remote->writes;
}

void transfer_schedule(struct transfer *transfer)
{
	if (transfer->ahead.span || !transfer->peer_op.peer->was_up) {
		list_move(queue_for(transfer), &transfer->queued);
		return;
	}
	list_remove(&transfer->queued);
	/* If the last piece is the only one in doubt, the target can tell the outcome by itself. */
	if (transfer->notification == NOTIFICATION_OWED && transfer->pieces == 1 &&
	    transfer->last_was_packed) {
		transfer->notification_trails = true;
		queue_notice(transfer);
	}
	end_if_drained(transfer);
}

static void start(struct peer_op *peer_op)
{
	peer_schedule_send(peer_op->peer);
	transfer_schedule(transfer_of(peer_op));
}

/* ---- Pieces ---- */

struct piece *piece_new(struct transfer *transfer, size_t most)
{
	struct remote *remote = transfer_remote(transfer);
	struct piece *piece = table_add(&remote->rma->pieces);
	if (!piece) {
		transfer_fail(transfer, -ENOMEM);
		return NULL;
	}
	list_append(&remote->pieces, &piece->node);
	piece->transfer = transfer;
	piece->span = transfer->ahead.span;
	piece->at = transfer->ahead.at;
	piece->len = min_u64(most, transfer->ahead.end - piece->at);
	piece->received = 0;
	piece->import = NULL;
	list_init(&piece->in_route);
	piece->pin.rail = NULL;
	piece->data = NULL;
	piece->is_unsent = piece->is_answered = false;
	piece->copies = 0;
	piece->status = 0;
	return piece;
}

static void unpin(struct piece *piece)
{
	if (piece->pin.rail)
		piece->pin.rail->ops->deregister(&piece->pin);
	piece->pin.rail = NULL;
}

static void forget_fetch(struct remote *remote, struct piece *piece)
{
	remote->bytes_being_fetched -= piece->len + STAGING_COST_OF_A_COPY;
	if (piece->data)
		buffers_put(&remote->rma->am.buffers, piece->data, piece->len);
	list_remove(&piece->in_route);
	piece->is_unsent = false;
}

void piece_free(struct remote *remote, struct piece *piece)
{
	unpin(piece);
	if (piece->is_unsent)
		forget_fetch(remote, piece);
	list_remove(&piece->in_route);
	list_remove(&piece->node);
	table_remove(&remote->rma->pieces, piece);
}

static void count_effects(struct transfer *transfer, int change)
{
	transfer->effects += (uint64_t)change;
	transfer->peer_op.in_doubt = transfer->is_write && transfer->effects > 0;
}

static void count_kind(struct transfer *transfer, bool native)
{
	struct rma *rma = transfer_remote(transfer)->rma;
	rma->native_ops += native && !transfer->was_native;
	rma->emulated_ops += !native && !transfer->was_emulated;
	transfer->was_native |= native;
	transfer->was_emulated |= !native;
}

void piece_posted(struct piece *piece)
{
	struct transfer *transfer = piece->transfer;
	transfer->pieces++;
	count_effects(transfer, !piece->is_unsent);
	count_kind(transfer, piece->import != NULL);
	transfer->last_was_packed = !piece->import && !piece->is_unsent;
	transfer->ahead.at += piece->len;
	if (transfer->ahead.at == transfer->ahead.end)
		look_ahead(transfer);
	transfer_schedule(transfer);
}

void piece_sent(struct piece *piece)
{
	forget_fetch(transfer_remote(piece->transfer), piece);
	count_effects(piece->transfer, +1);
}

void piece_lose(struct piece *piece)
{
	struct transfer *transfer = piece->transfer;
	unpin(piece);
	list_move(&transfer->lost, &piece->in_route);
	transfer->pieces--;
	if (transfer->peer_op.pending_error) {
		end_if_drained(transfer);
	} else if (!transfer->ahead.span) {
		look_ahead(transfer);
		transfer_schedule(transfer);
	}
}

void piece_finish(struct piece *piece, int status)
{
	struct transfer *transfer = piece->transfer;
	bool was_sent = !piece->is_unsent;
	piece_free(transfer_remote(transfer), piece);
	transfer->pieces--;
	if (status == 0) {
		end_if_drained(transfer);
		return;
	}
	/* A copy that has failed at the target may have changed some of its bytes. */
	if (status != -EIO && was_sent)
		count_effects(transfer, -1);
	transfer_fail(transfer, status);
}

/* ---- Notices ---- */

int notifications_pack(struct remote *remote)
{
	while (!list_empty(&remote->notifications)) {
		struct transfer *transfer =
			list_first(&remote->notifications, struct transfer, queued);
		struct record record = {
			.type = transfer->notification_trails ? RECORD_NOTIFY_LAST : RECORD_NOTIFY,
			.id = table_id(transfer),
			.value = transfer->notify,
		};
		int rc = channel_put(&remote->session.channel, &record);
		if (rc < 0)
			return rc;
		if (!transfer->notification_trails)
			count_effects(transfer, +1);
		transfer->notification = NOTIFICATION_SENT;
		list_remove(&transfer->queued);
	}
	return 0;
}

void notification_acknowledged(struct remote *remote, uint64_t id)
{
	struct peer_op *peer_op = peer_op_find(peer_of(remote), id);
	if (!peer_op || peer_op->op.type->cancel != cancel ||
	    transfer_of(peer_op)->notification != NOTIFICATION_SENT) {
		peer_drop_malformed(peer_of(remote), "an answer to no notice");
		return;
	}
	struct transfer *transfer = transfer_of(peer_op);
	transfer->notification = NOTIFICATION_NONE;
	end_if_drained(transfer);
}

/* ---- Submitting ---- */

static int copy_vector(struct transfer *transfer, struct vector vector)
{
	size_t count = vector.count;
	struct rma *rma = transfer_remote(transfer)->rma;
	transfer->count = 0;
	transfer->spans = count <= 1 ? &transfer->only
				     : buffers_get(&rma->am.buffers, transfer->peer_op.bytes);
	if (!transfer->spans)
		return fail(-ENOMEM, "no memory to copy %zu segments", count);
	int rc = spans_copy(rma->regions, vector, transfer->spans, &transfer->count);
	return rc < 0 ? fail(rc, "cannot %s %s", transfer->peer_op.op.type->name, error_text()) : 0;
}

static void init_progress(struct transfer *transfer, bool is_write, const fabrt_op_t *options)
{
	list_init(&transfer->queued);
	list_init(&transfer->lost);
	transfer->next = transfer->pieces = 0;
	transfer->effects = 0;
	transfer->notify = options->notify;
	transfer->notification =
		options->flags & FABRT_NOTIFY ? NOTIFICATION_OWED : NOTIFICATION_NONE;
	transfer->notification_trails = false;
	transfer->is_write = is_write;
	transfer->high_pps = options->flags & FABRT_HIGH_PPS;
	transfer->last_was_packed = transfer->must_flush = false;
	transfer->was_native = transfer->was_emulated = false;
}

int transfer_submit(struct remote *remote, bool is_write, struct vector vector,
		    const fabrt_op_t *options)
{
	static const struct peer_op_type write = {{"write", cancel}, start, discard, true, false};
	static const struct peer_op_type read = {{"read", cancel}, start, discard, true, false};
	size_t count = vector.count;
	if (count > MAX_SEGMENTS)
		return fail(-E2BIG, "a vector holds up to %zu segments, not %zu", MAX_SEGMENTS,
			    count);
	if (count > 0 && !vector.segments && !vector.pages)
		return fail(-EINVAL, "segments is NULL");
	size_t bytes = count > 1 ? count * sizeof(struct span) : 0;
	int rc = op_queue_check_room(peer_of(remote), bytes);
	if (rc < 0)
		return rc;
	struct peer_op *peer_op = peer_op_new(peer_of(remote), is_write ? &write : &read, bytes);
	if (!peer_op)
		return -ENOMEM;
	struct transfer *transfer = transfer_of(peer_op);
	init_progress(transfer, is_write, options);
	rc = copy_vector(transfer, vector);
	if (rc < 0) {
		release_spans(transfer);
		op_free(&peer_op->op);
		return rc;
	}
	look_ahead(transfer);
	peer_op_submit(peer_op, options);
	return 0;
}
