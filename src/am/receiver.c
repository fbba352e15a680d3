#include "am/receiver.h"

#include "am/sender.h"

/* A link that has stalled, while the talk went on elsewhere, brings many old ones at once. */
enum {
	MAX_BARE_OUT_OF_ORDER = 1 << 16
};

static void on_received(struct post *post, size_t len);

/* Large if the sender has asked for that, and memory allows. */
static int post_receive(struct line *line)
{
	struct channel *channel = line->channel;
	struct link *link = line->path.link;
	size_t largest = channel->peer->paths.max_frame;
	struct frame *frame = channel->growing ? frame_new(channel->frames, largest) : NULL;
	if (!frame && !channel->takes_large)
		frame = frame_new(channel->frames, FRAME_SMALL);
	if (!frame)
		return -ENOMEM;
	channel->small_receives += frame->size < largest;
	frame->post.done = on_received;
	frame->path = &line->path;
	list_append(&line->posted, &frame->node);
	int rc = link_ops(link)->receive(link, &frame->post, frame->bytes, frame->size);
	/* Its queue is never full: a link that has just broken says that. */
	return rc == -EAGAIN ? -ECONNRESET : rc;
}

int receiver_post_receives(struct line *line)
{
	struct channel *channel = line->channel;
	const struct paths *paths = &channel->peer->paths;
	/* With several, a frame must fit whichever link it is sent on. */
	if (paths->is_multipath || paths->max_frame == FRAME_SMALL)
		channel->growing = channel->takes_large = channel->may_send_large = true;
	channel->small_receives = 0;
	for (size_t i = 0; i < line->path.rail->caps->receives; i++) {
		int rc = post_receive(line);
		if (rc < 0)
			return fail(rc, "cannot post a receive: %s", status_text(rc));
	}
	return 0;
}

/* At once, so that requests which have to wait keep no answer out. */
static void replace_receive(struct line *line, size_t size)
{
	struct channel *channel = line->channel;
	channel->small_receives -= size < channel->peer->paths.max_frame;
	int rc = post_receive(line);
	if (rc < 0)
		path_post_refused(&line->path, rc);
	else if (channel->small_receives == 0 && !channel->takes_large)
		channel->takes_large = channel->must_grant = true;
}

static void take_flags(struct line *line, uint8_t flags)
{
	struct channel *channel = line->channel;
	struct path *path = &line->path;
	channel->growing |= (flags & FRAME_WANTS_LARGE) != 0;
	channel->may_send_large |= (flags & FRAME_ACCEPTS_LARGE) != 0;
	if (flags & FRAME_PROBE) {
		path->echo_due = channel->peer->paths.owe_frames = true;
		channel->events->probe(channel);
	}
	if (flags & FRAME_ECHO && path->echoes < path->probes) {
		path->echoes++;
		channel->peer->paths.owe_frames |= path_owes_probe(path);
		sender_take_echo(line);
		channel->events->echo(path);
	}
}

static bool comes_in_order(const struct line *line)
{
	return !line->path.peer->paths.is_multipath && !line->path.rail->caps->reorders;
}

static void put_in_order(struct lane_state *lane, struct frame *frame, uint64_t number)
{
	list_remove(&frame->node);
	frame->cursor = FRAME_HEADER_SIZE;
	frame->arrived_at = frame->path->peer->loop->now;
	lane->early[number % FRAME_WINDOW] = frame;
	while ((frame = lane->early[lane->arrived % FRAME_WINDOW])) {
		lane->early[lane->arrived++ % FRAME_WINDOW] = NULL;
		list_append(&lane->unread, &frame->node);
	}
}

static bool take_numbered(struct line *line, struct frame *frame, const struct frame_header *header)
{
	struct channel *channel = line->channel;
	struct lane_state *lane = &channel->lanes[header->lane];
	int32_t ahead = (int32_t)(header->number - (uint32_t)lane->arrived);
	uint64_t number = lane->arrived + (uint64_t)ahead;
	if (ahead != 0 && comes_in_order(line))
		return false;
	if (ahead >= 0 && number >= lane->granted + FRAME_WINDOW)
		return false;
	if (ahead >= 0 && !lane->early[number % FRAME_WINDOW]) {
		put_in_order(lane, frame, number);
		return true;
	}
	frame_release(frame);
	channel->must_grant = true; /* the sender has missed it, or it would not repeat itself */
	return channel->peer->paths.is_multipath;
}

static bool take_frame(struct line *line, struct frame *frame)
{
	struct channel *channel = line->channel;
	struct frame_header header;
	if (!frame_header_decode(frame->bytes, frame->len, &header) ||
	    !sender_take_grants(channel, &header))
		return false;
	take_flags(line, header.flags);
	size_t size = frame->size;
	if (header.lane == LANE_NONE)
		frame_release(frame); /* first, so that a probe needs no memory */
	replace_receive(line, size);
	if (header.lane != LANE_NONE)
		return take_numbered(line, frame, &header);
	return ++channel->bare_received <=
	       (comes_in_order(line) ? 2 * BARE_FRAMES : MAX_BARE_OUT_OF_ORDER);
}

static void on_received(struct post *post, size_t len)
{
	struct frame *frame = container_of(post, struct frame, post);
	struct line *line = line_of(frame->path);
	struct channel *channel = line->channel;
	if (channel->peer->state == PEER_DROPPED)
		return;
	frame->len = (uint32_t)len;
	channel->frames->received++;
	channel->peer->liveness.heard = line->path.heard = true;
	if (take_frame(line, frame))
		channel->events->frame(channel);
	else
		peer_drop_malformed(channel->peer, "a frame's header");
}

bool receiver_next(struct channel *channel, enum lane which, struct record *record)
{
	struct lane_state *lane = &channel->lanes[which];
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
		channel->must_grant |= ++lane->consumed - lane->granted >= GRANT_AFTER;
	}
	return false;
}

void receiver_own_up(struct channel *channel)
{
	struct lane_state *lane = &channel->lanes[LANE_ANSWER];
	if (!list_empty(&lane->unread)) {
		const struct frame *frame = list_first(&lane->unread, struct frame, node);
		lane->consumed += frame->cursor == frame->len;
	}
	channel->must_grant |= lane->consumed > lane->granted;
}

void receiver_reset(struct channel *channel)
{
	for (enum lane which = 0; which < LANES; which++) {
		struct lane_state *lane = &channel->lanes[which];
		frames_release(&lane->unread);
		for (size_t i = 0; i < FRAME_WINDOW; i++) {
			if (lane->early[i])
				frame_release(lane->early[i]);
			lane->early[i] = NULL;
		}
		lane->arrived = 0;
	}
	channel->growing = channel->takes_large = channel->may_send_large = false;
	channel->bare_received = 0;
}
