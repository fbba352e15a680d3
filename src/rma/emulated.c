#include "rma/emulated.h"

#include <string.h>

#include "rma/rkeys.h"
#include "runtime/log.h"

/* The three sources of pieces take turns, so that none starves the others. */
enum queue {
	READS,
	WRITES,
	FETCHED,
	QUEUES
};

/* ---- Device copies ---- */

static void on_copied(struct copy *copy, int status, const uint8_t *fetched)
{
	struct staged_copy *staged = container_of(copy, struct staged_copy, copy);
	struct peer *peer = staged->peer;
	struct rma *rma = peer->rma->shared;
	staged->done(staged, status, fetched);
	mem_release(rma->regions, staged->mem);
	table_remove(&rma->staged_copies, staged);
	peer_schedule_send(peer);
	peer->device_copies--;
	peer_continue_teardown(peer);
}

/* fabrt_register has logged the reason for a region that is staged for every peer. */
static void log_staging(struct peer *peer, const struct mem *mem)
{
	const struct rail_set *rails = peer->paths.rails;
	if (peer->rma->has_logged_staging || list_empty(&mem->region->mrs))
		return;
	peer->rma->has_logged_staging = true;
	const char *why =
		"the peer's memory is not pinned, or no link joins the two regions' rails";
	if (!rail_set_caps(rails, TRAFFIC_DEVICE)->reaches_devices)
		why = "that provider cannot access a device";
	else if (peer->rma->always_emulates)
		why = "the peer emulates all transfers";
	log_line(&peer->loop->settings, LOG_WARN, "staging transfers with peer %s on %s: %s",
		 peer->address, rails->transport->offer.provider, why);
}

/* Stores @data at @addr or, if @data is NULL, fetches from @addr. @len is not 0. The caller sets
 * `done` and `piece_id` in *started. */
NOINLINE static int start_copy(struct peer *peer, struct mem *mem, const uint8_t *addr, size_t len,
			       const void *data, struct staged_copy **started)
{
	struct rma *rma = peer->rma->shared;
	struct staged_copy *staged = table_add(&rma->staged_copies);
	if (!staged)
		return -ENOMEM;
	*staged = (struct staged_copy){.copy = {.region = mem->region,
						.addr = (uintptr_t)addr,
						.len = len,
						.done = on_copied},
				       .peer = peer,
				       .mem = mem};
	int rc = data ? staging_store(mem->device, &staged->copy, data)
		      : staging_fetch(mem->device, &staged->copy);
	if (rc < 0) {
		table_remove(&rma->staged_copies, staged);
		return rc;
	}
	mem_hold(mem);
	peer->device_copies++;
	rma->staged_bytes += len;
	log_staging(peer, mem);
	*started = staged;
	return 0;
}

/* ---- The initiator: writes from a device ---- */

static void on_write_fetched(struct staged_copy *staged, int status, const uint8_t *fetched)
{
	struct peer *peer = staged->peer;
	struct piece *piece = table_find(&peer->rma->shared->pieces, staged->piece_id);
	if (status == 0)
		status = piece->transfer->op.pending_error;
	if (status == 0 && !(piece->fetched = buffers_get(&peer->peers->buffers, piece->len)))
		status = -ENOMEM;
	if (status < 0) {
		piece_finish(piece, status);
		return;
	}
	memcpy(piece->fetched, fetched, piece->len);
	list_append(&peer->rma->fetched, &piece->node);
}

/* The piece fits in one record now, and will later too, because frames never become smaller. */
static void fetch_piece(struct peer *peer, struct transfer *transfer)
{
	struct piece *piece = piece_new(transfer, channel_max_data(peer->channel, RECORD_WRITE));
	if (!piece)
		return;
	struct staged_copy *staged;
	int rc = start_copy(peer, piece->span->local, piece_addr(piece), piece->len, NULL, &staged);
	if (rc < 0) {
		piece_free(peer, piece);
		transfer_fail(transfer, rc);
		return;
	}
	staged->done = on_write_fetched;
	staged->piece_id = table_id(piece);
	piece->is_unsent = true;
	peer->rma->fetch_bytes += piece->len + STAGING_COST_OF_A_COPY;
	piece_posted(piece);
}

/* Pieces are fetched before there is a frame for them, so the device and the network overlap. */
NOINLINE void emulated_start_fetches(struct peer *peer)
{
	while (rma_may_fetch(peer->rma) && peer_is_up(peer))
		fetch_piece(peer, transfer_queue_next(&peer->rma->fetch_queue));
}

/* ---- The initiator: packing ---- */

/* A write's piece is shortened to what fits in the frame. A fetched piece is packed whole. */
static int put_piece(struct peer *peer, struct piece *piece, const void *data)
{
	const struct span *span = piece->span;
	bool is_write = piece->transfer->is_write;
	struct record record;
	record.type = is_write ? RECORD_WRITE : RECORD_READ;
	record.status = 0;
	record.id = table_id(piece);
	record.data = data;
	record.len = is_write ? piece->len : 0;
	record.access = (struct record_access){
		.key = span->key,
		.offset = span->offset + piece->at,
		.extent = span->len - piece->at,
		.wanted = piece->len,
	};
	int rc = piece->is_unsent ? channel_put(peer->channel, &record)
				  : channel_fill(peer->channel, &record);
	if (rc == 0 && is_write)
		piece->len = record.len;
	return rc;
}

static int pack_next_piece(struct peer *peer, struct transfer_queue *queue)
{
	struct transfer *transfer = transfer_queue_next(queue);
	size_t max_len = transfer->is_write ? min_u64(peer->channel->tx[LANE_TRANSFER].window.piece,
						      FRAME_LARGE)
					    : min_u64(peer->rma->read_window.piece, MAX_READ_SIZE);
	struct piece *piece = piece_new(transfer, max_len);
	if (!piece)
		return 0;
	int rc = put_piece(peer, piece, piece_addr(piece));
	if (rc < 0) {
		piece_free(peer, piece);
		return rc;
	}
	if (!transfer->is_write)
		peer->rma->read_bytes += piece->len;
	piece_posted(piece);
	return 0;
}

static int pack_fetched(struct peer *peer)
{
	struct piece *piece = piece_at(peer->rma->fetched.next);
	int rc = put_piece(peer, piece, piece->fetched);
	if (rc == 0)
		piece_sent(piece);
	return rc;
}

/* With a version 1 peer the window is never measured, and so stays at its base. */
static bool may_read(struct peer *peer)
{
	struct rma_peer *rma = peer->rma;
	if (rma->read_bytes < rma->read_window.limit)
		return true;
	if (peer->channel->counts_blocks)
		send_window_blocked(&rma->read_window, rma->read_bytes);
	return false;
}

static bool is_ready(struct peer *peer, enum queue queue)
{
	if (queue == READS)
		return !transfer_queue_is_empty(&peer->rma->read_queue) && may_read(peer);
	return queue == WRITES ? !transfer_queue_is_empty(&peer->rma->write_queue)
			       : !list_empty(&peer->rma->fetched);
}

static enum queue queue_after(enum queue queue)
{
	return queue + 1 == QUEUES ? 0 : queue + 1;
}

FAST_PATH NOINLINE int emulated_pack(struct peer *peer)
{
	struct rma_peer *rma = peer->rma;
	enum queue queue = rma->next_queue;
	for (unsigned skipped = 0; skipped < QUEUES; queue = queue_after(queue)) {
		if (!is_ready(peer, queue)) {
			skipped++;
			continue;
		}
		struct transfer_queue *transfers =
			queue == READS ? &rma->read_queue : &rma->write_queue;
		int rc = queue == FETCHED ? pack_fetched(peer) : pack_next_piece(peer, transfers);
		if (rc < 0)
			return rc;
		skipped = 0;
		rma->next_queue = queue_after(queue);
		/* A RECORD_NOTIFY_LAST must come before the next RECORD_WRITE. */
		if (!list_empty(&rma->notify_queue) && (rc = transfer_pack_notifications(peer)) < 0)
			return rc;
	}
	return 0;
}

/* ---- The initiator: answers ---- */

static void update_read(struct peer *peer, struct piece *piece, int status)
{
	if (!piece->status)
		piece->status = status;
	if (!piece->is_answered || piece->copies > 0)
		return;
	peer->rma->read_bytes -= piece->len;
	send_window_delivered(&peer->rma->read_window, peer->paths.frame_paths[0], piece->len,
			      peer->rma->read_bytes);
	piece_finish(piece, piece->status);
}

static void on_read_stored(struct staged_copy *staged, int status, const uint8_t *fetched)
{
	(void)fetched;
	struct piece *piece = table_find(&staged->peer->rma->shared->pieces, staged->piece_id);
	piece->copies--;
	transfer_stored(piece->transfer);
	update_read(staged->peer, piece, status);
}

/* A large read must not raise SIGBUS because a long link has made it emulated. So its memory gets
 * the check that a native read has. The two sides measure slightly different round trips. */
NOINLINE static int check_mapped(const struct peer *peer, void *addr, size_t len, bool is_source)
{
	const struct path *path = peer->paths.frame_paths[0];
	if (!path || !path->rail->ops->is_mapped || len == 0 ||
	    round_trip_min(&path->frames->round_trip) < LONG_ROUND_TRIP / 2)
		return 0;
	struct rma_request request = {.local = addr, .len = len, .is_write = is_source};
	return path->rail->ops->is_mapped(&request) ? 0 : -EFAULT;
}

static int store_read_data(struct peer *peer, struct piece *piece, const struct record *record)
{
	if (piece->transfer->is_abandoned)
		return 0;
	uint8_t *to = address_plus(piece_addr(piece), piece->received);
	if (!span_is_on_device(piece->span)) {
		if (piece->span->len > MAX_READ_SIZE &&
		    check_mapped(peer, to, record->len, false) < 0)
			return -EFAULT;
		memcpy(to, record->data, record->len);
		return 0;
	}
	struct staged_copy *staged;
	int rc = start_copy(peer, piece->span->local, to, record->len, record->data, &staged);
	if (rc < 0)
		return rc;
	staged->done = on_read_stored;
	staged->piece_id = table_id(piece);
	piece->copies++;
	piece->transfer->stores++;
	return 0;
}

static bool is_valid_answer(const struct peer *peer, const struct piece *piece,
			    const struct record *record)
{
	if (!piece || piece->import || list_linked(&piece->node) || piece->is_unsent ||
	    piece->is_answered || piece->transfer->op.peer != peer)
		return false;
	bool has_data = !piece->transfer->is_write && record->status == 0;
	return record->len <= (has_data ? piece->len - piece->received : 0);
}

FAST_PATH NOINLINE void emulated_handle_piece_done(struct peer *peer, const struct record *record)
{
	struct piece *piece = table_find(&peer->rma->shared->pieces, record->id);
	if (!is_valid_answer(peer, piece, record)) {
		peer_drop_malformed(peer, "an answer to no write or read");
		return;
	}
	if (piece->transfer->is_write) {
		piece_finish(piece, record->status);
		return;
	}
	int status = record->len > 0 ? store_read_data(peer, piece, record) : record->status;
	piece->received += record->len;
	piece->is_answered = record->status < 0 || piece->received == piece->len;
	update_read(peer, piece, status);
}

/* ---- The target ---- */

static void answer_notified(struct peer *peer, uint64_t id)
{
	channel_answer_status(peer->channel, RECORD_NOTIFIED, id, 0);
}

static struct event_sequel then_answer(uint64_t id)
{
	return (struct event_sequel){answer_notified, id};
}

static void emit_notification(struct peer *peer, uint64_t value, int status,
			      struct event_sequel sequel)
{
	struct failure failure = {.status = status, .in_doubt = true, .what = "an incoming write"};
	peer_emit_with_sequel(peer, FABRT_EVENT_NOTIFY, value, status < 0 ? &failure : NULL,
			      sequel);
}

static void answer_read(struct peer *peer, uint64_t id, const uint8_t *from, size_t len)
{
	struct record answer;
	answer.type = RECORD_PIECE_DONE;
	answer.status = 0;
	answer.id = id;
	size_t done = 0;
	do {
		answer.data = done ? from + done : from;
		answer.len = len - done;
	} while (channel_answer(peer->channel, &answer) && (done += answer.len) < len);
}

static void on_target_stored(struct staged_copy *staged, int status, const uint8_t *fetched)
{
	(void)fetched;
	struct peer *peer = staged->peer;
	peer->rma->target_copy_bytes -= staged->copy.len + STAGING_COST_OF_A_COPY;
	if (peer->rma->last_write == staged) {
		peer->rma->last_write = NULL;
		peer->rma->last_write_status = status;
	}
	if (!peer_is_up(peer))
		return;
	channel_answer_status(peer->channel, RECORD_PIECE_DONE, staged->piece_id, status);
	if (staged->has_notification)
		emit_notification(peer, staged->notify_value, status,
				  then_answer(staged->notify_id));
}

static void on_target_fetched(struct staged_copy *staged, int status, const uint8_t *fetched)
{
	struct peer *peer = staged->peer;
	peer->rma->target_copy_bytes -= staged->copy.len + STAGING_COST_OF_A_COPY;
	if (!peer_is_up(peer))
		return;
	if (status < 0)
		channel_answer_status(peer->channel, RECORD_PIECE_DONE, staged->piece_id, status);
	else
		answer_read(peer, staged->piece_id, fetched, staged->copy.len);
}

static int start_target_copy(struct peer *peer, struct mem *mem, const struct record *record)
{
	bool is_write = record->type == RECORD_WRITE;
	size_t len = is_write ? record->len : record->access.wanted;
	/* The piece may repeat a native write that landed after this side had closed the link.
	 * Without a sync, that write could reach the device after the piece has been answered. */
	if (is_write && peer->rma->has_lost_link)
		rkeys_sync_devices(peer);
	struct staged_copy *staged;
	int rc = start_copy(peer, mem, address_plus(mem->addr, record->access.offset), len,
			    is_write ? record->data : NULL, &staged);
	if (rc < 0)
		return rc;
	staged->done = is_write ? on_target_stored : on_target_fetched;
	staged->piece_id = record->id;
	peer->rma->target_copy_bytes += len + STAGING_COST_OF_A_COPY;
	if (is_write)
		peer->rma->last_write = staged;
	return 0;
}

void emulated_handle_write(struct peer *peer, const struct record *record)
{
	const struct record_access *access = &record->access;
	struct mem *mem;
	int status = mem_check_access(peer->rma->shared->regions, &access->key, FABRT_REMOTE_WRITE,
				      true, access->offset, access->extent, &mem);
	peer->rma->last_write = NULL;
	if (status == 0 && !mem->device)
		memcpy(mem->addr + access->offset, record->data, record->len);
	else if (status == 0 && record->len > 0 &&
		 (status = start_target_copy(peer, mem, record)) == 0)
		return;
	peer->rma->last_write_status = status;
	channel_answer_status(peer->channel, RECORD_PIECE_DONE, record->id, status);
}

/* Host memory is copied into answers at once, so nothing needs to hold the region. */
void emulated_handle_read(struct peer *peer, const struct record *record)
{
	const struct record_access *access = &record->access;
	struct mem *mem;
	int status = mem_check_access(peer->rma->shared->regions, &access->key, FABRT_REMOTE_READ,
				      false, access->offset, access->extent, &mem);
	peer->rma->has_large_reads |= access->extent > access->wanted;
	if (status == 0 && !mem->device && peer->rma->has_large_reads)
		status = check_mapped(peer, mem->addr + access->offset, access->wanted, true);
	if (status == 0 && !mem->device)
		answer_read(peer, record->id, mem->addr + access->offset, access->wanted);
	else if (status < 0 || access->wanted == 0 ||
		 (status = start_target_copy(peer, mem, record)) < 0)
		channel_answer_status(peer->channel, RECORD_PIECE_DONE, record->id, status);
}

NOINLINE void emulated_handle_notify(struct peer *peer, const struct record *record)
{
	struct rma_peer *rma = peer->rma;
	if (record->type == RECORD_NOTIFY_FAILED) {
		emit_notification(peer, record->value, record->status < 0 ? record->status : -EIO,
				  (struct event_sequel){0});
		return;
	}
	bool follows_write = record->type == RECORD_NOTIFY_LAST;
	if (follows_write && rma->last_write) {
		rma->last_write->has_notification = true;
		rma->last_write->notify_id = record->id;
		rma->last_write->notify_value = record->value;
		return;
	}
	emit_notification(peer, record->value, follows_write ? rma->last_write_status : 0,
			  then_answer(record->id));
}
