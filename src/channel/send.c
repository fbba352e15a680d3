/* The sending half of a channel: sends the packed frames, and handles their acks. */
#include "channel/channel.h"

/* Four large frames. On loopback, more would no longer stay in the cache. */
#define BASE_WINDOW (512 * KIB)

enum {
	/* A lane that has filled its window this often carries a stream, not a burst. Large frames
	 * then save enough system calls to be worth the receiver's memory. */
	STREAM_ROUNDS = 32,
	/* The most sends that a link may hold. Credit alone would not limit them, because a faulty
	 * peer can ack frames that it has not taken from the link. */
	V1_MAX_SENDS = 15,
	MAX_SENDS = 64,
	/* An ack is requested at least this often, in blocks. It is below INITIAL_CREDIT, so that
	 * an idle lane has less than that unacked. */
	MAX_ACK_INTERVAL = 768,
	/* Past this many retained frames, a short one moves to a smaller buffer. */
	MAX_RETAINED_UNCOMPACTED = 4,
	/* A path that is not chosen loses 1/16 of its echo delay, so it is tried again later. */
	ECHO_DELAY_DECAY = 16,
};

/* ---- What may be sent ---- */

/* Whether a lane with @in_flight units may send another frame. A lane that awaits no ack may exceed
 * its send window by that frame, which then requests the ack that will reopen the window. */
static bool has_room_after(const struct send_lane *lane, uint64_t in_flight, bool awaits_ack)
{
	return in_flight < lane->credit &&
	       (in_flight * CREDIT_BLOCK < lane->window.limit || !awaits_ack);
}

NOINLINE static void note_blocked(struct channel *channel, struct send_lane *lane)
{
	if (!channel->counts_blocks)
		return;
	send_window_blocked(&lane->window, (lane->sent - lane->acked) * CREDIT_BLOCK);
	credit_request(channel, lane);
	channel->wants_large |= lane->window.rounds >= STREAM_ROUNDS;
}

bool channel_may_send(struct channel *channel, struct send_lane *lane)
{
	if (has_room_after(lane, lane->sent - lane->acked, lane->ack_requested > lane->acked))
		return true;
	note_blocked(channel, lane);
	return false;
}

/* Whether to request an ack for the frame that ends at @end. The frame that fills the window needs
 * one, and earlier acks keep the window moving. */
static bool needs_ack(const struct send_lane *lane, uint64_t end)
{
	uint64_t interval = min_u64(lane->window.size / CREDIT_BLOCK * 3 / 8, MAX_ACK_INTERVAL);
	return end - max_u64(lane->ack_requested, lane->acked) >= interval ||
	       !has_room_after(lane, end - lane->acked, true);
}

NOINLINE void channel_charge_answers(struct channel *channel)
{
	struct budget *budget = &channel->peer->peers->budget;
	size_t before = channel->charged_answer_bytes, unsent = channel->unsent_answer_bytes;
	channel->charged_answer_bytes = unsent > OWN_SHARE ? unsent - OWN_SHARE : 0;
	if (channel->charged_answer_bytes > before)
		budget_charge(budget, channel->charged_answer_bytes - before);
	else if (channel->charged_answer_bytes < before)
		budget_release(budget, before - channel->charged_answer_bytes);
}

/* ---- Choosing a path ---- */

/* Estimates how long one more bulk frame would take on @path. Counting unacked frames is not
 * enough: frames are acked in order, so a slow link's frames delay the acks of the other link's,
 * and both links would look equally busy. Echoes measure each link by itself. */
static uint64_t estimate_delay(const struct path *path)
{
	return (path->frames->retained + 1) * (path->frames->echo_delay + 1);
}

/* Bulk frames use both frame paths, and others only the first. NULL if no link is up. */
static struct path *choose_path(const struct channel *channel, const struct frame *frame)
{
	struct path *const *paths = channel->peer->paths.frame_paths;
	if (!paths[1] || !frame->is_bulk)
		return paths[0];
	bool second = estimate_delay(paths[1]) < estimate_delay(paths[0]);
	struct path_frames *other = paths[!second]->frames;
	other->echo_delay -= other->echo_delay / ECHO_DELAY_DECAY;
	path_probe(paths[second]);
	return paths[second];
}

/* ---- Sending ---- */

static void on_sent(struct post *post, size_t received)
{
	(void)received;
	struct frame *frame = container_of(post, struct frame, post);
	struct path *path = frame->path;
	frame_release(frame);
	if (path->frames->sends-- == path->peer->channel->max_sends || !path_is_up(path))
		peer_schedule_send(path->peer);
}

/* A header has room for the ack of one of the two lanes of requests. */
static enum lane lane_to_ack(const struct channel *channel)
{
	const struct receive_lane *requests = &channel->rx[LANE_REQUEST];
	const struct receive_lane *transfers = &channel->rx[LANE_TRANSFER];
	if (channel->acks_due & (BIT(LANE_REQUEST) | BIT(LANE_TRANSFER)))
		return channel->acks_due & BIT(LANE_REQUEST) ? LANE_REQUEST : LANE_TRANSFER;
	return transfers->consumed - transfers->acked > requests->consumed - requests->acked
		       ? LANE_TRANSFER
		       : LANE_REQUEST;
}

static void write_header(const struct channel *channel, const struct path *path,
			 struct frame *frame, enum lane lane, enum lane acked)
{
	struct frame_header header = {
		.lane = lane,
		.flags = (channel->wants_large ? FRAME_WANTS_LARGE : 0) |
			 (channel->accepts_large ? FRAME_ACCEPTS_LARGE : 0) |
			 (path_owes_probe(path) ? FRAME_PROBE : 0) |
			 (path->probes.owes_echo ? FRAME_ECHO : 0) |
			 (frame->ack_now ? FRAME_ACK_NOW : 0) |
			 (acked == LANE_TRANSFER ? FRAME_ACKS_TRANSFERS : 0),
		.number = (uint32_t)frame->number,
		.consumed = {(uint32_t)channel->rx[acked].consumed,
			     (uint32_t)channel->rx[LANE_ANSWER].consumed},
	};
	frame_header_encode(frame->bytes, &header);
}

/* Records that the header's acks, probe and echo have been sent. */
static void note_header_sent(struct channel *channel, struct path *path, const struct frame *frame,
			     enum lane acked)
{
	if (path_owes_probe(path)) {
		path->probes.sent++;
		path->frames->probe_was_bulk = frame->is_bulk;
	}
	path->probes.owes_echo = path->probes.owes_header = false;
	channel->acks_due &= ~(BIT(acked) | BIT(LANE_ANSWER));
	channel->header_only_received = 0;
	channel->rx[acked].acked = channel->rx[acked].consumed;
	channel->rx[LANE_ANSWER].acked = channel->rx[LANE_ANSWER].consumed;
	channel->shared->frames_sent++;
	channel->peer->tx_bytes += frame->len;
}

/* Returns false, and leaves the frame where it was, if the link does not take it. */
static bool send_on(struct channel *channel, struct path *path, struct frame *frame, enum lane lane)
{
	if (!path)
		return false;
	if (path->frames->sends == channel->max_sends) {
		channel->link_was_full = true;
		return false;
	}
	enum lane acked = lane_to_ack(channel);
	write_header(channel, path, frame, lane, acked);
	if (path_owes_probe(path))
		path->frames->round_trip.probe_sent_at = clock_now();
	frame->post.done = on_sent;
	int rc = link_ops(path->link)->send(path->link, &frame->post, frame->bytes, frame->len);
	if (rc < 0) {
		channel->link_was_full = true;
		path_post_refused(path, rc);
		return false;
	}
	note_header_sent(channel, path, frame, acked);
	if (lane != LANE_NONE && channel->peer->paths.is_multipath) {
		if (!frame->is_retained) {
			frame->is_retained = true;
			list_append(&channel->tx[lane].retained, &frame->in_retained);
			channel->retained_count++;
		} else if (frame->path) {
			frame->path->frames->retained--;
		}
		path->frames->retained++;
	}
	frame->path = path;
	if (rc == LINK_SENT) {
		frame_release(frame);
	} else {
		list_move(&path->frames->posted, &frame->node);
		path->frames->sends++;
	}
	return true;
}

NOINLINE struct frame *frame_compact(struct channel *channel, struct frame *frame)
{
	size_t size = sizeof *frame + frame->len;
	struct pool *pool = buffers_pool(&channel->peer->peers->buffers, size);
	struct frame *copy = 2 * pool->size <= frame->pool->size ? pool_get(pool) : NULL;
	if (!copy)
		return frame;
	memcpy(copy, frame, size);
	copy->pool = pool;
	copy->size = copy->len;
	list_append(&frame->node, &copy->node);
	frame_release(frame);
	return copy;
}

static bool send_first(struct channel *channel, enum lane which)
{
	struct send_lane *lane = &channel->tx[which];
	struct frame *frame = list_first(&lane->unsent, struct frame, node);
	if (channel->retained_count >= MAX_RETAINED_UNCOMPACTED)
		frame = frame_compact(channel, frame);
	uint64_t end = frame->number + frame_units(channel, frame);
	size_t packed = frame->len - FRAME_HEADER_SIZE;
	bool ack_now = frame->ack_now = channel->counts_blocks && needs_ack(lane, end);
	frame->is_bulk =
		2 * frame->len > min_u64(channel->peer->paths.max_frame, lane->window.piece);
	struct path *path = choose_path(channel, frame);
	/* A path's first frame finds no queue, so it carries the first sample of the round trip. */
	if (path && !path->frames->round_trip.clean_probe && channel->counts_blocks)
		round_trip_sample(path);
	if (!send_on(channel, path, frame, which))
		return false;
	lane->sent = end;
	if (ack_now) {
		lane->ack_requested = end;
		lane->peak = max_u64(lane->peak, end - lane->acked);
	}
	if (which == LANE_ANSWER)
		channel->unsent_answer_bytes -= packed;
	return true;
}

bool channel_send(struct channel *channel, enum lane which)
{
	struct send_lane *lane = &channel->tx[which];
	uint64_t before = lane->sent;
	while (!list_empty(&lane->unsent) && channel_may_send(channel, lane) &&
	       send_first(channel, which))
		continue;
	if (which == LANE_ANSWER && channel->charged_answer_bytes > 0)
		channel_charge_answers(channel);
	return lane->sent != before;
}

static struct frame *retained_at(struct list *node)
{
	return container_of(node, struct frame, in_retained);
}

/* A frame that the failed link still holds must wait until that link has closed. */
static bool needs_resending(const struct frame *frame)
{
	return !list_linked(&frame->node) && (!frame->path || !path_is_up(frame->path));
}

NOINLINE void channel_resend(struct channel *channel)
{
	struct path *const *paths = channel->peer->paths.frame_paths;
	if (!paths[0] ||
	    channel->retained_count ==
		    paths[0]->frames->retained + (paths[1] ? paths[1]->frames->retained : 0))
		return;
	for (enum lane lane = 0; lane < LANES; lane++) {
		list_each (node, &channel->tx[lane].retained) {
			struct frame *frame = retained_at(node);
			if (!needs_resending(frame))
				continue;
			if (!send_on(channel, choose_path(channel, frame), frame, lane))
				return;
			channel->shared->frames_resent++;
		}
	}
}

NOINLINE static bool send_header_only(struct channel *channel, struct path *path)
{
	struct frame *frame = frame_new(channel->shared, FRAME_SMALL);
	if (!frame) {
		peer_drop(channel->peer, -ENOMEM, "there is no memory for a frame");
		return false;
	}
	frame->number = 0;
	frame->ack_now = frame->is_bulk = false;
	bool has_update =
		channel->credits.update_due && path == channel->peer->paths.frame_paths[0];
	if (has_update) {
		credit_write_update(channel, frame->bytes + frame->len);
		frame->len += CREDIT_UPDATE_SIZE;
	}
	if (!send_on(channel, path, frame, LANE_NONE)) {
		frame_release(frame);
		return false;
	}
	channel->credits.update_due &= !has_update;
	return true;
}

void channel_send_headers(struct channel *channel)
{
	struct paths *paths = &channel->peer->paths;
	if (paths->probes_due) {
		paths->probes_due = false;
		list_each (node, &paths->all) {
			struct path *path = path_at(node);
			if (path_is_up(path) && (path_owes_probe(path) || path->probes.owes_echo ||
						 path->probes.owes_header))
				paths->probes_due |= !send_header_only(channel, path);
		}
	}
	while ((channel->acks_due || channel->credits.update_due) && paths->frame_paths[0] &&
	       send_header_only(channel, paths->frame_paths[0]))
		continue;
}

/* ---- Acks, and frames that are retained until their ack ---- */

NOINLINE static void stop_retaining(struct channel *channel, struct frame *frame)
{
	list_remove(&frame->in_retained);
	frame->is_retained = false;
	channel->retained_count--;
	if (frame->path)
		frame->path->frames->retained--;
	if (!list_linked(&frame->node)) /* else the link still holds it, and on_sent frees it */
		frame_release(frame);
}

/* Headers may overtake each other, so an ack that is out of date is no error. */
static bool handle_ack(struct channel *channel, struct send_lane *lane, uint32_t consumed)
{
	int32_t newly_acked = (int32_t)(consumed - (uint32_t)lane->acked);
	if (newly_acked <= 0)
		return true;
	if ((uint64_t)newly_acked > lane->sent - lane->acked)
		return false;
	lane->acked += (uint64_t)newly_acked;
	list_each (node, &lane->retained) {
		if (retained_at(node)->number >= lane->acked)
			break;
		stop_retaining(channel, retained_at(node));
	}
	send_window_delivered(&lane->window, channel->peer->paths.frame_paths[0],
			      (uint64_t)newly_acked * CREDIT_BLOCK,
			      (lane->sent - lane->acked) * CREDIT_BLOCK);
	return true;
}

bool channel_handle_acks(struct channel *channel, const struct frame_header *header)
{
	enum lane first =
		header->flags & FRAME_ACKS_TRANSFERS ? channel->transfer_lane : LANE_REQUEST;
	return handle_ack(channel, &channel->tx[first], header->consumed[0]) &&
	       handle_ack(channel, &channel->tx[LANE_ANSWER], header->consumed[1]);
}

void channel_link_closed(struct path *path)
{
	struct channel *channel = path->peer->channel;
	struct path_frames *frames = path->frames;
	for (enum lane lane = 0; lane < LANES; lane++)
		list_each (node, &channel->tx[lane].retained)
			if (retained_at(node)->path == path)
				retained_at(node)->path = NULL;
	frames_release(&frames->posted);
	frames->sends = 0;
	frames->retained = frames->expected_blocks = 0;
	frames->round_trip.clean_probe = 0;
	/* The last acks, and the last credit update, may have been lost with the link. */
	channel->acks_due |= BIT(LANE_REQUEST) | BIT(channel->transfer_lane);
	channel->credits.update_due |= channel->credits.serial || channel->credits.remote_serial;
}

/* ---- Setting up ---- */

void channels_init(struct channels *shared, void (*on_frame)(struct post *post, size_t len))
{
	*shared = (struct channels){.on_frame = on_frame};
	pool_init(&shared->small_frames, sizeof(struct frame) + FRAME_SMALL);
	pool_init(&shared->large_frames, sizeof(struct frame) + FRAME_LARGE);
}

void channels_destroy(struct channels *shared)
{
	pool_destroy(&shared->small_frames);
	pool_destroy(&shared->large_frames);
}

void channel_init(struct channel *channel, struct peer *peer, struct channels *shared)
{
	channel->peer = peer;
	channel->shared = shared;
	channel->answer_share = min_u64(OWN_SHARE, peer->loop->settings.queue_bytes);
	for (enum lane lane = 0; lane < LANES; lane++) {
		list_init(&channel->tx[lane].unsent);
		list_init(&channel->tx[lane].retained);
		list_init(&channel->rx[lane].unread);
		list_init(&channel->rx[lane].early);
	}
}

/* The notifications of writes that failed before the handshake were packed without knowing the
 * lane's units. */
static void renumber_answers(struct channel *channel)
{
	struct send_lane *lane = &channel->tx[LANE_ANSWER];
	uint64_t number = 0;
	list_each (node, &lane->unsent) {
		struct frame *frame = container_of(node, struct frame, node);
		frame->number = number;
		lane->packed_mark = number + 1;
		number += frame_units(channel, frame);
	}
	channel->hold_requests_until = lane->packed_mark;
	op_queue_move_replies(&channel->peer->op_queue, lane->packed_mark);
}

void channel_configure(struct channel *channel)
{
	bool counts_blocks = channel->counts_blocks = channel->peer->version >= 2;
	channel->transfer_lane = counts_blocks ? LANE_TRANSFER : LANE_REQUEST;
	channel->max_sends = counts_blocks ? MAX_SENDS : V1_MAX_SENDS;
	channel->acks_due = 0;
	channel->is_configured = true;
	for (enum lane i = 0; i < LANES; i++) {
		struct send_lane *tx = &channel->tx[i];
		struct receive_lane *rx = &channel->rx[i];
		tx->credit = tx->wanted = rx->granted = rx->wanted =
			counts_blocks ? INITIAL_CREDIT : V1_CREDIT;
		send_window_init(&tx->window, BASE_WINDOW, peer_may_be_slow(channel->peer),
				 i == LANE_ANSWER ? GAIN_LOOSE : GAIN_NORMAL);
	}
	renumber_answers(channel);
}

void channel_discard_unsent(struct channel *channel)
{
	for (enum lane lane = 0; lane < LANES; lane++) {
		frames_release(&channel->tx[lane].unsent);
		list_each (node, &channel->tx[lane].retained)
			stop_retaining(channel, retained_at(node));
	}
	channel->unsent_answer_bytes = 0;
	channel_charge_answers(channel);
}
