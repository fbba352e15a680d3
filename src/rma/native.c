#include "rma/native.h"

#include "rma/leases.h"
#include "rma/transfer.h"

/* How many spans ahead a transfer that must wait for one key asks for others too. */
enum {
	LOOK_AHEAD = 256
};

static void on_piece_done(struct post *post, size_t received)
{
	(void)received;
	struct piece *piece = container_of(post, struct piece, post);
	struct remote *remote = transfer_remote(piece->transfer);
	remote->native_bytes -= piece->len;
	remote->native_posts--;
	peer_of(remote)->liveness.heard = true;
	peer_wake(peer_of(remote));
	lease_piece_done(piece->lease);
	piece_finish(piece, 0);
}

static void await_lease(struct remote *remote, struct transfer *transfer, struct lease *lease)
{
	list_move(&lease->waiting, &transfer->queued);
	uint64_t end = min_u64(transfer->count, (uint64_t)transfer->next + LOOK_AHEAD);
	for (uint32_t i = transfer->next + 1; i < end; i++)
		if (remote_goes_native(remote, transfer->spans[i].len))
			lease_get(remote, &transfer->spans[i].key);
}

/* False if the link takes no more for now. */
static bool post_piece(struct remote *remote, struct transfer *transfer, struct lease *lease)
{
	struct link *link = peer_of(remote)->link;
	struct piece *piece = piece_new(transfer, link->rail->facts->piece_size);
	if (!piece)
		return true;
	uint64_t key = lease->grant.rail_key;
	uint64_t at =
		lease->grant.rail_address + transfer_span(transfer)->offset + transfer->posted;
	piece->post.done = on_piece_done;
	int rc = transfer->is_write ? link_ops(link)->write(link, &piece->post, piece->addr,
							    piece->len, key, at)
				    : link_ops(link)->read(link, &piece->post, piece->addr,
							   piece->len, key, at);
	if (rc < 0) {
		piece_free(remote, piece);
		peer_post_refused(peer_of(remote), rc);
		return false;
	}
	piece->lease = lease;
	lease->pieces++;
	remote->native_bytes += piece->len;
	remote->native_posts++;
	piece_posted(piece);
	return true;
}

static bool advance(struct remote *remote, struct transfer *transfer)
{
	const struct span *span = transfer_span(transfer);
	struct lease *lease =
		remote_goes_native(remote, span->len) ? lease_get(remote, &span->key) : NULL;
	if (!lease) {
		transfer->must_emulate = true;
		transfer_schedule(transfer);
		return true;
	}
	if (lease->state != LEASE_GRANTED) {
		await_lease(remote, transfer, lease);
		return true;
	}
	int status = access_check(lease->grant.rights, lease->grant.len,
				  transfer->is_write ? FABRT_REMOTE_WRITE : FABRT_REMOTE_READ,
				  span->offset, span->len);
	if (status == 0)
		return post_piece(remote, transfer, lease);
	transfer_fail(transfer, status);
	return true;
}

static bool has_room(struct remote *remote)
{
	const struct rail_facts *facts = peer_of(remote)->link->rail->facts;
	return !session_is_held(&remote->session) &&
	       remote->native_bytes < facts->bytes_in_flight &&
	       remote->native_posts < facts->posts_in_flight;
}

void native_post(struct remote *remote)
{
	while (!list_empty(&remote->natives) && has_room(remote))
		if (!advance(remote, list_first(&remote->natives, struct transfer, queued)))
			return;
}
