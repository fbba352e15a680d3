#include "peer/peer.h"

void sharing_start(struct peer *peer)
{
	const struct path *path = peer->paths.frame_paths[0];
	if (!path || !path->link->sharing.own || peer->loop->settings.rma == RMA_EMULATED)
		return;
	peer->sharing.link = path->link;
	peer->sharing.words = path->link->sharing;
	peer->sharing.may_map = true;
}

void sharing_stop(struct peer *peer)
{
	struct sharing *sharing = &peer->sharing;
	if (!sharing->link)
		return;
	sharing->busy_socket = link_ops(sharing->link)->end_sharing(sharing->link);
	sharing_update_counters(peer);
	sharing->link = NULL;
	sharing->may_map = false;
}

void sharing_update_counters(struct peer *peer)
{
	struct sharing *sharing = &peer->sharing;
	if (!sharing->link)
		return;
	const struct link_sharing *words = &sharing->words;
	struct rail *rail = sharing->link->rail;
	uint64_t tx = words->own->written + words->remote->read - sharing->counted_tx;
	uint64_t rx = words->own->read + words->remote->written - sharing->counted_rx;
	sharing->counted_tx += tx;
	sharing->counted_rx += rx;
	peer->tx_bytes += tx;
	peer->rx_bytes += rx;
	rail->tx_bytes += tx;
	rail->rx_bytes += rx;
}

void sharing_update_all_counters(struct peers *peers)
{
	struct peer *peer;
	for (size_t i = 0; (peer = table_next(&peers->table, &i));)
		sharing_update_counters(peer);
}
