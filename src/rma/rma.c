#include "rma/emulated.h"
#include "rma/rkeys.h"

/* The data of reads queues at the target ahead of later answers, and a cancel must wait for it. */
#define BASE_READ_WINDOW MIB

static void on_pinned(void *owner)
{
	struct rma *rma = owner;
	while (!list_empty(&rma->transfers_awaiting_pins)) {
		struct transfer *transfer = transfer_at(rma->transfers_awaiting_pins.next);
		peer_schedule_send(transfer->op.peer);
		transfer_schedule(transfer);
	}
	rkeys_answer_pinned(rma);
}

void rma_open(struct rma *rma, struct regions *regions)
{
	rma->regions = regions;
	regions->pinning.done = on_pinned;
	regions->pinning.owner = rma;
	list_init(&rma->transfers_awaiting_pins);
	list_init(&rma->exports_awaiting_pins);
	list_init(&rma->stragglers);
	table_init(&rma->pieces, sizeof(struct piece));
	table_init(&rma->imports, sizeof(struct import));
	table_enable_shrinking(&rma->imports, &regions->loop->timers);
	table_init(&rma->staged_copies, sizeof(struct staged_copy));
}

void rma_close(struct rma *rma)
{
	table_destroy(&rma->staged_copies);
	table_destroy(&rma->imports);
	table_destroy(&rma->pieces);
}

void rma_peer_init(struct peer *peer, struct rma *shared)
{
	struct rma_peer *rma = peer->rma;
	rma->shared = shared;
	rma->always_emulates = peer->loop->settings.rma == RMA_EMULATED;
	transfer_queue_init(&rma->write_queue);
	transfer_queue_init(&rma->read_queue);
	transfer_queue_init(&rma->fetch_queue);
	transfer_queue_init(&rma->native_queue);
	transfer_queue_init(&rma->mapped_queue);
	struct list *lists[] = {&rma->notify_queue,  &rma->pieces,	   &rma->fetched,
				&rma->paths_to_post, &rma->imports,	   &rma->imports_to_request,
				&rma->exports,	     &rma->revoked_exports};
	for (size_t i = 0; i < COUNT_OF(lists); i++)
		list_init(lists[i]);
}

void rma_path_init(struct path *path)
{
	struct rma_path *rma = path->rma;
	rma->path = path;
	list_init(&rma->in_paths_to_post);
	list_init(&rma->batch);
	list_init(&rma->in_flight);
	list_init(&rma->unconfirmed);
}

void rma_peer_up(struct peer *peer)
{
	const struct rail_set *rails = peer->paths.rails;
	for (unsigned i = 0; i < rails->count; i++)
		peer->rma->always_emulates |= rails->at[i]->caps->max_piece == 0;
	send_window_init(&peer->rma->read_window, BASE_READ_WINDOW, peer_may_be_slow(peer),
			 GAIN_NORMAL);
	for (enum transfer_size size = SMALL_TRANSFER; size <= LARGE_TRANSFER; size++) {
		struct list waiting;
		list_take(&waiting, &peer->rma->native_queue.by_size[size]);
		while (!list_empty(&waiting))
			transfer_schedule(transfer_at(waiting.next));
	}
}

void rma_peer_destroy(struct peer *peer)
{
	loop_timer_stop(peer->loop, &peer->rma->traffic.timer);
	list_each (node, &peer->rma->pieces)
		piece_free(peer, container_of(node, struct piece, in_peer));
	peer->keeps_rkeys = rkeys_destroy(peer);
}
