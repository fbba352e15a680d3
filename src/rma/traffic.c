#include "rma/traffic.h"

/* A report costs a frame. So reports are this far apart, except at the end of a burst of native
 * pieces that is large enough to hide the cost. */
#define REPORT_INTERVAL (10 * MILLISECOND)
#define LARGE_BURST MIB

/* The rail has already counted a write, when it took the post. */
void traffic_count(struct path *path, size_t len, bool is_write)
{
	struct peer *peer = path->peer;
	struct reporting *traffic = &peer->rma->traffic;
	if (is_write) {
		peer->tx_bytes += len;
		path->rma->unreported_written += len;
	} else {
		peer->rx_bytes += len;
		path->rail->rx_bytes += len;
		path->rma->unreported_read += len;
	}
	traffic->burst_bytes += len;
	traffic->is_unreported = peer->version >= 2;
}

void traffic_report(struct peer *peer)
{
	struct reporting *traffic = &peer->rma->traffic;
	if (!traffic->is_unreported)
		return;
	list_each (node, &peer->paths.all) {
		struct rma_path *rma = path_at(node)->rma;
		struct record record = {.type = RECORD_TRAFFIC,
					.id = path_at(node)->remote_index,
					.traffic = {rma->unreported_written, rma->unreported_read}};
		if (rma->unreported_written || rma->unreported_read)
			channel_answer(peer->channel, &record);
		rma->unreported_written = rma->unreported_read = 0;
	}
	traffic->is_unreported = false;
	traffic->next_report_at = peer->loop->now + REPORT_INTERVAL;
	loop_timer_stop(peer->loop, &traffic->timer);
}

static bool burst_has_ended(struct peer *peer)
{
	list_each (node, &peer->paths.all)
		if (path_at(node)->rma->posts > 0)
			return false;
	return transfer_queue_is_empty(&peer->rma->native_queue);
}

static void on_timer(struct timer *timer)
{
	peer_schedule_send(container_of(timer, struct reporting, timer)->peer);
}

NOINLINE void traffic_report_if_due(struct peer *peer)
{
	struct reporting *traffic = &peer->rma->traffic;
	bool is_due = peer->loop->now >= traffic->next_report_at;
	if (burst_has_ended(peer)) {
		is_due |= traffic->burst_bytes >= LARGE_BURST;
		traffic->burst_bytes = 0;
	}
	/* A NIC goes on serving for a process that has stopped, whose reports must not pile up. */
	if (peer->channel->unsent_answer_bytes > OWN_SHARE)
		return;
	if (is_due) {
		traffic_report(peer);
	} else if (!timer_running(&traffic->timer)) {
		traffic->peer = peer;
		timer_init(&traffic->timer, on_timer);
		loop_timer(peer->loop, &traffic->timer, traffic->next_report_at - peer->loop->now);
	}
}

NOINLINE void traffic_handle_report(struct peer *peer, const struct record *record)
{
	if (peer->version < 2 || record->id >= peer->paths.rails->count) {
		peer_drop_malformed(peer, "a report of traffic on a rail that does not exist");
		return;
	}
	struct rail *rail = peer->paths.rails->at[record->id];
	peer->rx_bytes += record->traffic.written;
	rail->rx_bytes += record->traffic.written;
	peer->tx_bytes += record->traffic.read;
	rail->tx_bytes += record->traffic.read;
}
