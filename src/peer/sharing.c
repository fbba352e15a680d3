#include "peer/peer.h"

void sharing_start(struct peer *peer)
{
	const struct path *path = peer->paths.frame_paths[0];
	if (!path || !path->link->sharing.own || peer->loop->settings.rma == RMA_EMULATED)
		return;
	peer->sharing.link = path->link;
	peer->sharing.may_map = true;
}

void sharing_stop(struct peer *peer)
{
	struct sharing *sharing = &peer->sharing;
	if (!sharing->link)
		return;
	sharing->busy_socket = link_ops(sharing->link)->end_sharing(sharing->link);
	sharing_count_remote(peer);
	sharing->link = NULL;
	sharing->may_map = false;
}

static void count(struct peer *peer, uint64_t tx_bytes, uint64_t rx_bytes)
{
	struct rail *rail = peer->sharing.link->rail;
	peer->tx_bytes += tx_bytes;
	rail->tx_bytes += tx_bytes;
	peer->rx_bytes += rx_bytes;
	rail->rx_bytes += rx_bytes;
}

static uint64_t load(const _Atomic uint64_t *counter)
{
	return atomic_load_explicit(counter, memory_order_relaxed);
}

void sharing_count(struct peer *peer, uint64_t written, uint64_t read)
{
	struct sharing_activity *own = peer->sharing.link->sharing.own;
	count(peer, written, read);
	atomic_store_explicit(&own->written, load(&own->written) + written, memory_order_relaxed);
	atomic_store_explicit(&own->read, load(&own->read) + read, memory_order_relaxed);
}

void sharing_count_remote(struct peer *peer)
{
	struct sharing *sharing = &peer->sharing;
	if (!sharing->link)
		return;
	const struct sharing_activity *remote = sharing->link->sharing.remote;
	uint64_t written = load(&remote->written), read = load(&remote->read);
	count(peer, read - sharing->counted_read, written - sharing->counted_written);
	sharing->counted_written = written;
	sharing->counted_read = read;
}

void sharing_count_all_remote(struct peers *peers)
{
	struct peer *peer;
	for (size_t i = 0; (peer = table_next(&peers->table, &i));)
		sharing_count_remote(peer);
}
