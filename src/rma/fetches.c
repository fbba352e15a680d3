#include "rma/fetches.h"

#include <string.h>

#include "am/staged.h"

static void on_fetched(struct staged *staged, int status, const uint8_t *fetched)
{
	struct remote *remote = remote_of(&staged->session->peer);
	struct piece *piece = table_find(&remote->rma->pieces, staged->id);
	if (status == 0)
		status = piece->transfer->peer_op.pending_error;
	if (status == 0 && !(piece->data = buffers_get(&remote->rma->am.buffers, piece->len)))
		status = -ENOMEM;
	if (status < 0) {

		piece_finish(piece, status);
		return;
	}
	memcpy(piece->data, fetched, piece->len);
	list_append(&remote->fetched, &piece->in_route);
}

/* Each is small enough for one record, and frames never shrink. */
static void fetch_piece(struct remote *remote, struct transfer *transfer)
{
	struct piece *piece =
		piece_new(transfer, channel_most_data(&remote->session.channel, RECORD_WRITE));
	if (!piece)
		return;
	struct staged *staged;
	int rc = staged_start(&remote->session, piece->span->local, piece_addr(piece), piece->len,
			      NULL, &staged);
	if (rc < 0) {
		piece_free(remote, piece);
		transfer_fail(transfer, rc);
		return;
	}
	staged->done = on_fetched;
	staged->id = table_id(piece);
	piece->is_unsent = true;
	remote->bytes_being_fetched += piece->len + STAGING_COST_OF_A_COPY;
	piece_posted(piece);
}

bool fetches_may_start(const struct remote *remote)
{
	return !list_empty(&remote->fetches) && remote->bytes_being_fetched < STAGING_BUFFER_SIZE;
}

void fetches_start(struct remote *remote)
{
	while (fetches_may_start(remote) && peer_is_up(peer_of(remote)))
		fetch_piece(remote, list_first(&remote->fetches, struct transfer, queued));
}
