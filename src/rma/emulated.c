#include "rma/emulated.h"

#include <string.h>

#include "rma/transfer.h"

/* The data of reads queues at the target, ahead of later answers, and a cancel waits for it. */
#define MOST_BEING_READ ((size_t)2 * FRAME_WINDOW * FRAME_LARGE)

static int pack_piece(struct remote *remote, struct transfer *transfer)
{
	struct piece *piece = piece_new(transfer, transfer->is_write ? FRAME_LARGE : READ_MOST);
	if (!piece)
		return 0;
	const struct span *span = piece->span;
	struct record record;
	record.type = transfer->is_write ? RECORD_WRITE : RECORD_READ;
	record.status = 0;
	record.id = table_id(piece);
	record.data = piece_addr(piece);
	record.len = transfer->is_write ? piece->len : 0;
	record.access = (struct record_access){
		.key = span->key,
		.offset = span->offset + piece->at,
		.extent = span->len - piece->at,
		.wanted = piece->len,
	};
	int rc = channel_put(&remote->session.channel, &record);
	if (rc < 0) {
		piece_free(remote, piece);
		return rc;
	}
	if (transfer->is_write)
		piece->len = record.len;
	else
		remote->bytes_being_read += piece->len;
	piece_posted(piece);
	return 0;
}

/* Reads and writes alternate, so that neither starves the other. */
static struct transfer *next_in_turn(struct remote *remote)
{
	bool may_read = remote->bytes_being_read < MOST_BEING_READ && !list_empty(&remote->reads);
	if (may_read && (list_empty(&remote->writes) || !remote->read_went_last))
		return list_first(&remote->reads, struct transfer, queued);
	return list_empty(&remote->writes) ? NULL
					   : list_first(&remote->writes, struct transfer, queued);
}

int emulated_pack(struct remote *remote)
{
	struct transfer *transfer;
	while ((transfer = next_in_turn(remote))) {
		bool is_read = !transfer->is_write;
		int rc = pack_piece(remote, transfer);
		if (rc < 0)
			return rc;
		remote->read_went_last = is_read;
		/* A trailing notice must come before the next write. */
		if (!list_empty(&remote->notices) && (rc = notices_pack(remote)) < 0)
			return rc;
	}
	return 0;
}

static bool is_answer_to(const struct remote *remote, const struct piece *piece,
			 const struct record *record)
{
	if (!piece || piece->lease || list_linked(&piece->in_route) ||
	    transfer_remote(piece->transfer) != remote)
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
	if (!piece->transfer->is_write) {
		if (record->len > 0)
			memcpy(piece_addr(piece) + piece->received, record->data, record->len);
		piece->received += record->len;
		if (record->status == 0 && piece->received < piece->len)
			return;
		remote->bytes_being_read -= piece->len;
	}
	piece_finish(piece, record->status);
}
