/* The receiving half of a channel: puts frames in order, and reads their records. */
#include "channel/channel.h"

#define ARRIVAL_REPORT_INTERVAL (20 * MILLISECOND)

enum {
	/* Version 1 acks after this many frames, even with no record to carry the ack. With half of
	 * the credit, one call at a time never needs an extra frame. */
	V1_ACK_AFTER = V1_CREDIT / 2,
	/* Header-only frames need no credit. Version 1 has at most 7 in flight on a link that keeps
	 * order: two acks for each lane, a probe, an echo, and FRAME_ACCEPTS_LARGE. */
	V1_MAX_HEADER_ONLY = 2 * 7,
	/* A link that has stalled while others carried the traffic delivers many at once. */
	MAX_HEADER_ONLY = 1 << 16,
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
	if (!channel->is_configured)
		channel_configure(channel);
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
	if (rc < 0) {
		path_post_refused(path, rc);
	} else if (channel->small_receives == 0 && !channel->accepts_large) {
		channel->accepts_large = true;
		channel->acks_due |= BIT(LANE_ANSWER); /* any header carries the flag */
	}
}

/* ---- Frames ---- */

NOINLINE static void handle_echo(struct path *path)
{
	struct path_frames *frames = path->frames;
	path->probes.echoed++;
	path->peer->paths.probes_due |= path_owes_probe(path);
	uint64_t delay = round_trip_echoed(path);
	if (frames->probe_was_bulk)
		frames->echo_delay = (frames->echo_delay + delay) / 2;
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

static struct frame *frame_at(struct list *node)
{
	return container_of(node, struct frame, node);
}

/* Returns -EEXIST if the lane already has this frame. Returns -EPROTO if the frame overlaps
 * another, since overlapping frames could hold more memory than the credit allows. */
NOINLINE static int add_early(const struct channel *channel, struct receive_lane *lane,
			      struct frame *frame)
{
	struct list *later = &lane->early;
	while (later->prev != &lane->early && frame_at(later->prev)->number > frame->number)
		later = later->prev;
	if (later->prev != &lane->early) {
		const struct frame *earlier = frame_at(later->prev);
		if (earlier->number + frame_units(channel, earlier) > frame->number)
			return earlier->number == frame->number ? -EEXIST : -EPROTO;
	}
	if (later != &lane->early &&
	    frame->number + frame_units(channel, frame) > frame_at(later)->number)
		return -EPROTO;
	list_move(later, &frame->node);
	return 0;
}

/* Returns false if a frame starts inside the one before it. */
static bool add_in_order(struct channel *channel, struct receive_lane *lane, struct frame *frame)
{
	do {
		if (frame->number != lane->arrived)
			return false;
		list_move(&lane->unread, &frame->node);
		lane->arrived += frame_units(channel, frame);
		if (list_empty(&lane->early))
			break;
		frame = frame_at(lane->early.next);
	} while (frame->number <= lane->arrived);
	return true;
}

/* Returns false if the frame's number breaks the protocol. */
static bool handle_numbered(struct channel *channel, struct frame *frame,
			    const struct frame_header *header)
{
	struct receive_lane *lane = &channel->rx[header->lane];
	int32_t ahead = (int32_t)(header->number - (uint32_t)lane->arrived);
	frame->number = lane->arrived + (uint64_t)ahead;
	frame->cursor = FRAME_HEADER_SIZE;
	frame->ack_now = header->flags & FRAME_ACK_NOW;
	frame->arrived_at = channel->peer->loop->now;
	if ((ahead != 0 && delivers_in_order(frame->path)) ||
	    (ahead >= 0 && frame->number >= lane->acked + lane->granted) ||
	    (header->lane == LANE_TRANSFER && !channel->counts_blocks))
		return false;
	if (ahead > 0 || (ahead == 0 && !list_empty(&lane->unread)))
		frame = frame_compact(channel, frame);
	if (ahead == 0)
		return add_in_order(channel, lane, frame);
	int rc = ahead > 0 ? add_early(channel, lane, frame) : -EEXIST;
	if (rc != -EEXIST)
		return rc == 0;
	/* A duplicate, sent after a failover. The peer has missed the ack. */
	frame_release(frame);
	channel->acks_due |= BIT(header->lane);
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
	if (header->lane != LANE_NONE) {
		replace_receive(channel, path, size);
		return handle_numbered(channel, frame, header);
	}
	if (frame->len > FRAME_HEADER_SIZE &&
	    !credit_handle_update(channel, frame->bytes + FRAME_HEADER_SIZE))
		return false;
	frame_release(frame); /* before replace_receive, so that a probe needs no memory */
	replace_receive(channel, path, size);
	bool is_strict = delivers_in_order(path) && !channel->counts_blocks;
	return ++channel->header_only_received <=
	       (is_strict ? V1_MAX_HEADER_ONLY : MAX_HEADER_ONLY);
}

/* Sends a header back on the link from time to time, so that the peer does not take a slow link for
 * a silent one. The peer may hear nothing else on that link: its probe waits behind its own frames,
 * and this side's acks may use another link. A tcp link needs no such header, because the peer
 * reads the link's progress from its kernel. */
NOINLINE static void report_arrival(struct path *path)
{
	struct peer *peer = path->peer;
	if (delivers_in_order(path) || link_ops(path->link)->progress ||
	    peer->loop->now < path->probes.next_header_at)
		return;
	path->probes.next_header_at = peer->loop->now + ARRIVAL_REPORT_INTERVAL;
	path->probes.owes_header = peer->paths.probes_due = true;
}

int channel_receive(struct frame *frame, size_t len)
{
	struct peer *peer = frame->path->peer;
	struct frame_header header;
	frame->len = (uint32_t)len;
	peer->channel->shared->frames_received++;
	peer->rx_bytes += len;
	frame->path->rail->rx_bytes += len;
	peer->liveness.heard = frame->path->heard = true;
	if (len > FRAME_SMALL / 2)
		report_arrival(frame->path);
	if (handle_frame(peer->channel, frame, &header))
		return header.flags;
	peer_drop_malformed(peer, "a frame's header");
	return -EPROTO;
}

/* ---- Records ---- */

/* A lane that has less credit than it wants gets more as soon as the budget has room. */
NOINLINE static void ack_soon(struct channel *channel, enum lane which, struct path *path)
{
	channel->acks_due |= BIT(which);
	if (channel->rx[which].granted < channel->rx[which].wanted)
		credit_grant(channel, &channel->rx[which]);
	if (channel->counts_blocks && path)
		credit_tell_link(path);
}

static void consume(struct channel *channel, enum lane which, struct frame *frame)
{
	struct receive_lane *lane = &channel->rx[which];
	lane->consumed = frame->number + frame_units(channel, frame);
	if (channel->counts_blocks ? frame->ack_now : lane->consumed - lane->acked >= V1_ACK_AFTER)
		ack_soon(channel, which, path_is_up(frame->path) ? frame->path : NULL);
	frame_release(frame);
}

bool channel_next_record(struct channel *channel, enum lane which, struct record *record)
{
	struct receive_lane *lane = &channel->rx[which];
	while (!list_empty(&lane->unread)) {
		struct frame *frame = frame_at(lane->unread.next);
		if (frame->cursor == frame->len) {
			consume(channel, which, frame);
			continue;
		}
		size_t size = record_decode(frame->bytes + frame->cursor,
					    frame->len - frame->cursor, record);
		if (size == 0 || record_lane(record->type, channel->transfer_lane) != which) {
			peer_drop_malformed(channel->peer, "a record");
			return false;
		}
		frame->cursor += (uint32_t)size;
		return true;
	}
	return false;
}

void channel_unread_record(struct channel *channel, enum lane lane, const struct record *record)
{
	frame_at(channel->rx[lane].unread.next)->cursor -=
		(uint32_t)record_size(record->type, record->len);
}

void channel_ack_final(struct channel *channel)
{
	struct receive_lane *lane = &channel->rx[LANE_ANSWER];
	if (!list_empty(&lane->unread)) {
		const struct frame *frame = frame_at(lane->unread.next);
		if (frame->cursor == frame->len)
			lane->consumed = frame->number + frame_units(channel, frame);
	}
	if (lane->consumed > lane->acked)
		channel->acks_due |= BIT(LANE_ANSWER);
}

void channel_discard_received(struct channel *channel)
{
	for (enum lane which = 0; which < LANES; which++) {
		struct receive_lane *lane = &channel->rx[which];
		frames_release(&lane->unread);
		frames_release(&lane->early);
		lane->arrived = 0;
	}
	channel->posts_large = channel->accepts_large = channel->may_send_large = false;
	channel->header_only_received = 0;
	credit_discard(channel);
	channel->is_configured = false;
}
