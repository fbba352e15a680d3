#include "rma/emulated.h"

#include <string.h>

#include "am/staged.h"
#include "rma/transfer.h"

/* The data of reads queues at the target, ahead of later answers, and a cancel waits for it. */
#define MAX_BEING_READ ((size_t)2 * FRAME_WINDOW * FRAME_LARGE)

/* They take turns, so that none starves the others. */
enum turn {
	READS,
	WRITES,
	FETCHED,
	TURNS
};

/* ---- Packing ---- */

/* Shortens a write's piece to what has been packed, unless it has been fetched whole. */
static int put_piece(struct remote *remote, struct piece *piece, const void *data)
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
	struct channel *channel = &remote->session.channel;
	int rc = piece->is_unsent ? channel_put(channel, &record) : channel_fill(channel, &record);
	if (rc == 0 && is_write)
		piece->len = record.len;
	return rc;
}

static int pack_next_piece(struct remote *remote, struct list *transfers)
{
	struct transfer *transfer = list_first(transfers, struct transfer, queued);
	struct piece *piece = piece_new(transfer, transfer->is_write ? FRAME_LARGE : MAX_READ_SIZE);
	if (!piece)
		return 0;
	int rc = put_piece(remote, piece, piece_addr(piece));
	if (rc < 0) {
		piece_free(remote, piece);
		return rc;
	}
	if (!transfer->is_write)
		remote->bytes_being_read += piece->len;
	piece_posted(piece);
	return 0;
}

static int pack_fetched(struct remote *remote)
{
	struct piece *piece = list_first(&remote->fetched, struct piece, in_route);
	int rc = put_piece(remote, piece, piece->data);
	if (rc == 0)
		piece_sent(piece);
	return rc;
}

static bool is_ready(const struct remote *remote, enum turn turn)
{
	if (turn == READS)
		return !list_empty(&remote->reads) && remote->bytes_being_read < MAX_BEING_READ;
	return !list_empty(turn == WRITES ? &remote->writes : &remote->fetched);
}

FAST_PATH int emulated_pack(struct remote *remote)
{
	enum turn turn = remote->next_turn;

	for (unsigned passed = 0; passed < TURNS; turn = (turn + 1) % TURNS) {
		if (!is_ready(remote, turn)) {
			passed++;
			continue;
		}
		int rc = turn == FETCHED ? pack_fetched(remote)
					 : pack_next_piece(remote, turn == READS ? &remote->reads
										 : &remote->writes);
		if (rc < 0)
			return rc;
		passed = 0;
		remote->next_turn = (turn + 1) % TURNS;
		/* A trailing notice must come before the next write. */
		if (!list_empty(&remote->notifications) && (rc = notifications_pack(remote)) < 0)
			return rc;
	}
	return 0;
}

/* ---- Answers ---- */

static void finish_read_if_whole(struct remote *remote, struct piece *piece)
{
	if (!piece->is_answered || piece->copies > 0)
		return;
	remote->bytes_being_read -= piece->len;
	piece_finish(piece, piece->status);
}

static void on_stored(struct staged *staged, int status, const uint8_t *fetched)
{
	(void)fetched;
	struct remote *remote = remote_of(&staged->session->peer);
	struct piece *piece = table_find(&remote->rma->pieces, staged->id);
	piece->copies--;
	if (!piece->status)
		piece->status = status;
	finish_read_if_whole(remote, piece);
}

static int land(struct remote *remote, struct piece *piece, const struct record *record)
{
	uint8_t *to = address_plus(piece_addr(piece), piece->received);
	if (!span_is_on_device(piece->span)) {
		memcpy(to, record->data, record->len);
		return 0;
	}
	struct staged *staged;
	int rc = staged_start(&remote->session, piece->span->local, to, record->len, record->data,
			      &staged);
	if (rc < 0)
		return rc;
	staged->done = on_stored;
	staged->id = table_id(piece);
	piece->copies++;
	return 0;
}

static bool is_answer_to(const struct remote *remote, const struct piece *piece,
			 const struct record *record)
{
	if (!piece || piece->import || list_linked(&piece->in_route) || piece->is_unsent ||
	    piece->is_answered || transfer_remote(piece->transfer) != remote)
		return false;
	bool brings_data = !piece->transfer->is_write && record->status == 0;
	return record->len <= (brings_data ? piece->len - piece->received : 0);
}

void emulated_take(struct remote *remote, const struct record *record)
{
	struct piece *piece = table_find(&remote->rma->pieces, record->id);
	if (!is_answer_to(remote, piece, record)) {
		peer_drop_malformed(peer_of(remote), "an answer to no write or read");
		return;
	}
	if (piece->transfer->is_write) {
		piece_finish(piece, record->status);
		return;
	}
	int status = record->len > 0 ? land(remote, piece, record) : record->status;
	if (!piece->status)
		piece->status = status;
	piece->received += record->len;
	piece->is_answered = record->status < 0 || piece->received == piece->len;
	finish_read_if_whole(remote, piece);
}
