/* The receiving half of a channel: puts frames in order, and reads their records. */
#include "channel/channel.h"

/* A link that has stalled while others carried the traffic delivers many old headers at once. */
enum {
	MAX_HEADER_ONLY_UNORDERED = 1 << 16
};

/* ---- Posting receives ---- */

/* The receive is large if the peer has asked for that and memory allows. */
static int post_receive(struct channel *channel, struct path *path)
{
	size_t max_frame = channel->peer->paths.max_frame;
	struct frame *frame = channel->posts_large ? frame_new(channel->shared, max_frame) : NULL;
	if (!frame && !channel->accepts_large)
		frame = frame_new(channel->shared, FRAME_SMALL);
	if (!frame)
		return -ENOMEM;
	channel->small_receives += frame->size < max_frame;
	frame->post.done = channel->shared->on_frame;
	frame->path = path;
	list_append(&path->frames->posted, &frame->node);
	int rc = link_ops(path->link)->receive(path->link, &frame->post, frame->bytes, frame->size);
	/* A receive queue is never full, so -EAGAIN means that the link has just broken. */
	return rc == -EAGAIN ? -ECONNRESET : rc;
}

int channel_post_receives(struct path *path)
{
	struct channel *channel = path->peer->channel;
	const struct paths *paths = &path->peer->paths;
	/* With several paths, a frame must fit whichever link it is sent on. */
	if (paths->is_multipath || paths->max_frame == FRAME_SMALL)
		channel->posts_large = channel->accepts_large = channel->may_send_large = true;
	channel->small_receives = 0;
	for (size_t i = 0; i < path->rail->caps->receives; i++) {
		int rc = post_receive(channel, path);
		if (rc < 0)
			return fail(rc, "cannot post a receive: %s", status_text(rc));
	}
	return 0;
}

/* A receive is replaced as soon as it completes, so that waiting requests never block an answer. */
static void replace_receive(struct channel *channel, struct path *path, size_t old_size)
{
	channel->small_receives -= old_size < channel->peer->paths.max_frame;
	int rc = post_receive(channel, path);
	if (rc < 0)
		path_post_refused(path, rc);
	else if (channel->small_receives == 0 && !channel->accepts_large)
		channel->accepts_large = channel->ack_due = true;
}

/* ---- Frames ---- */

static void handle_echo(struct path *path)
{
	struct path_frames *frames = path->frames;
	path->probes.echoed++;
	path->peer->paths.probes_due |= path_owes_probe(path);
	if (frames->probe_sent_at)
		frames->echo_delay =
			(frames->echo_delay + (clock_now() - frames->probe_sent_at)) / 2;
	frames->probe_sent_at = 0;
}

static void handle_flags(struct channel *channel, struct path *path, uint8_t flags)
{
	channel->posts_large |= (flags & FRAME_WANTS_LARGE) != 0;
	channel->may_send_large |= (flags & FRAME_ACCEPTS_LARGE) != 0;
	if (flags & FRAME_PROBE)
		path->probes.owes_echo = channel->peer->paths.probes_due = true;
	if (flags & FRAME_ECHO && path->probes.echoed < path->probes.sent)
		handle_echo(path);
}

static bool delivers_in_order(const struct path *path)
{
	return !path->peer->paths.is_multipath && !path->rail->caps->reorders;
}

static void put_in_order(struct receive_lane *lane, struct frame *frame, uint64_t number)
{
	list_remove(&frame->node);
	frame->cursor = FRAME_HEADER_SIZE;
	frame->arrived_at = frame->path->peer->loop->now;
	lane->early[number % LANE_CREDITS] = frame;
	while ((frame = lane->early[lane->arrived % LANE_CREDITS])) {
		lane->early[lane->arrived++ % LANE_CREDITS] = NULL;
		list_append(&lane->unread, &frame->node);
	}
}

/* Returns false if the frame's number breaks the protocol. */
static bool handle_numbered(struct channel *channel, struct frame *frame,
			    const struct frame_header *header)
{
	struct receive_lane *lane = &channel->rx[header->lane];
	int32_t ahead = (int32_t)(header->number - (uint32_t)lane->arrived);
	uint64_t number = lane->arrived + (uint64_t)ahead;
	if (ahead != 0 && delivers_in_order(frame->path))
		return false;
	if (ahead >= 0 && number >= lane->acked + LANE_CREDITS)
		return false;
	if (ahead >= 0 && !lane->early[number % LANE_CREDITS]) {
		put_in_order(lane, frame, number);
		return true;
	}
	/* A duplicate, sent after a failover. The peer has missed the ack. */
	frame_release(frame);
	channel->ack_due = true;
	return channel->peer->paths.is_multipath;
}

static bool handle_frame(struct channel *channel, struct frame *frame, struct frame_header *header)
{
	struct path *path = frame->path;
	if (!frame_header_decode(frame->bytes, frame->len, header) ||
	    !channel_handle_acks(channel, header))
		return false;
	handle_flags(channel, path, header->flags);
	size_t size = frame->size;
	if (header->lane == LANE_NONE)
		frame_release(frame); /* before replace_receive, so that a probe needs no memory */
	replace_receive(channel, path, size);
	if (header->lane != LANE_NONE)
		return handle_numbered(channel, frame, header);
	return ++channel->header_only_received <=
	       (delivers_in_order(path) ? 2 * MAX_HEADER_ONLY : MAX_HEADER_ONLY_UNORDERED);
}

int channel_receive(struct frame *frame, size_t len)
{
	struct peer *peer = frame->path->peer;
	struct frame_header header;
	frame->len = (uint32_t)len;
	peer->channel->shared->frames_received++;
	peer->liveness.heard = frame->path->heard = true;
	if (handle_frame(peer->channel, frame, &header))
		return header.flags;
	peer_drop_malformed(peer, "a frame's header");
	return -EPROTO;
}

/* ---- Records ---- */

bool channel_next_record(struct channel *channel, enum lane which, struct record *record)
{
	struct receive_lane *lane = &channel->rx[which];
	while (!list_empty(&lane->unread)) {
		struct frame *frame = list_first(&lane->unread, struct frame, node);
		if (frame->cursor < frame->len) {
			size_t size = record_decode(frame->bytes + frame->cursor,
						    frame->len - frame->cursor, which, record);
			if (size == 0)
				peer_drop_malformed(channel->peer, "a record");
			frame->cursor += (uint32_t)size;
			return size > 0;
		}
		frame_release(frame);
		channel->ack_due |= ++lane->consumed - lane->acked >= ACK_AFTER;
	}
	return false;
}

void channel_ack_final(struct channel *channel)
{
	struct receive_lane *lane = &channel->rx[LANE_ANSWER];
	if (!list_empty(&lane->unread)) {
		const struct frame *frame = list_first(&lane->unread, struct frame, node);
		lane->consumed += frame->cursor == frame->len;
	}
	channel->ack_due |= lane->consumed > lane->acked;
}

void channel_discard_received(struct channel *channel)
{
	for (enum lane which = 0; which < LANES; which++) {
		struct receive_lane *lane = &channel->rx[which];
		frames_release(&lane->unread);
		for (size_t i = 0; i < LANE_CREDITS; i++) {
			if (lane->early[i])
				frame_release(lane->early[i]);
			lane->early[i] = NULL;
		}
		lane->arrived = 0;
	}
	channel->posts_large = channel->accepts_large = channel->may_send_large = false;
	channel->header_only_received = 0;
}
