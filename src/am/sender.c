#include "am/sender.h"

#include "peer/paths.h"

enum {
	MAX_UNDER_WAY = LANES * FRAME_WINDOW + BARE_FRAMES,
	/* Each time that a line is passed over, this share of its lag is forgotten. */
	FORGETFULNESS = 16,
};

/* ---- Kept frames ---- */

static void stop_keeping(struct frame **slot)
{
	struct frame *frame = *slot;
	if (!frame)
		return;
	*slot = NULL;
	frame->is_kept = false;
	if (!list_linked(&frame->node))
		frame_release(frame);
}

/* Headers may overtake each other, so an old count is no error. */
bool sender_take_grants(struct channel *channel, const struct frame_header *header)
{
	for (enum lane i = 0; i < LANES; i++) {
		struct lane_state *lane = &channel->lanes[i];
		int32_t news = (int32_t)(header->consumed[i] - (uint32_t)lane->acknowledged);
		if (news > (int64_t)(lane->sent - lane->acknowledged))
			return false;
		for (; news > 0; news--)
			stop_keeping(&lane->kept[lane->acknowledged++ % FRAME_WINDOW]);
	}
	return true;
}

void sender_reclaim(struct line *line)
{
	struct channel *channel = line->channel;
	for (enum lane lane = 0; lane < LANES; lane++) {
		struct frame **kept = channel->lanes[lane].kept;
		for (size_t i = 0; i < FRAME_WINDOW; i++)
			if (kept[i] && kept[i]->path == &line->path)
				kept[i]->path = NULL;
	}
	frames_release(&line->posted);
	line->sending = 0;
	line->timed_from = 0;
	channel->must_grant = true; /* the last may have gone with it */
}

void sender_destroy(struct channel *channel)
{
	for (enum lane lane = 0; lane < LANES; lane++) {
		frames_release(&channel->lanes[lane].unsent);
		for (size_t i = 0; i < FRAME_WINDOW; i++)
			stop_keeping(&channel->lanes[lane].kept[i]);
	}
}

/* ---- Which link ---- */

static bool is_bulky(const struct channel *channel, const struct frame *frame)
{
	return frame->len > channel->peer->paths.max_frame / 2;
}

void sender_take_echo(struct line *line)
{
	if (line->timed_from)
		line->lag = (line->lag + (clock_now() - line->timed_from)) / 2;
	line->timed_from = 0;
}

/* Frames are acknowledged in order, so a slow link's would hold up the other's, and both would look
 * equally busy. Echoes tell them apart. */
static uint64_t time_to_carry(const struct line *line)
{
	uint64_t frames = 1;
	for (enum lane lane = 0; lane < LANES; lane++) {
		struct frame *const *kept = line->channel->lanes[lane].kept;
		for (size_t i = 0; i < FRAME_WINDOW; i++)
			frames += kept[i] && kept[i]->path == &line->path;
	}
	return frames * (line->lag + 1);
}

/* NULL if no link is up. */
static struct path *choose_path(const struct channel *channel, const struct frame *frame)
{
	struct path *const *frame_paths = channel->peer->paths.frame_paths;
	if (!frame_paths[1] || !is_bulky(channel, frame))
		return frame_paths[0];
	bool second =
		time_to_carry(line_of(frame_paths[1])) < time_to_carry(line_of(frame_paths[0]));
	struct line *passed_over = line_of(frame_paths[!second]);
	passed_over->lag -= passed_over->lag / FORGETFULNESS;
	path_probe(frame_paths[second]);
	return frame_paths[second];
}

/* ---- Sending ---- */

static void on_sent(struct post *post, size_t received)
{
	(void)received;
	struct frame *frame = container_of(post, struct frame, post);
	struct path *path = frame->path;
	frame_release(frame);
	if (line_of(path)->sending-- == MAX_UNDER_WAY || !path_is_up(path))
		peer_schedule_send(path->peer);
}

static void write_header(const struct line *line, struct frame *frame, enum lane lane,
			 uint64_t number)
{
	const struct channel *channel = line->channel;
	struct frame_header header = {
		.lane = lane,
		.flags = (channel->wants_large ? FRAME_WANTS_LARGE : 0) |
			 (channel->takes_large ? FRAME_ACCEPTS_LARGE : 0) |
			 (path_owes_probe(&line->path) ? FRAME_PROBE : 0) |
			 (line->path.echo_due ? FRAME_ECHO : 0),
		.number = (uint32_t)number,
		.consumed = {(uint32_t)channel->lanes[LANE_REQUEST].consumed,
			     (uint32_t)channel->lanes[LANE_ANSWER].consumed},
	};
	frame_header_encode(frame->bytes, &header);
}

static void header_has_left(struct line *line, const struct frame *frame)
{
	struct channel *channel = line->channel;
	if (path_owes_probe(&line->path)) {
		line->path.probes++;
		line->timed_from = is_bulky(channel, frame) ? clock_now() : 0;
	}
	line->path.echo_due = channel->must_grant = false;
	channel->bare_received = 0;
	for (enum lane lane = 0; lane < LANES; lane++)
		channel->lanes[lane].granted = channel->lanes[lane].consumed;
	channel->frames->sent++;
}

/* False if nothing has become of the frame. */
static bool send_on(struct path *path, struct frame *frame, enum lane lane, uint64_t number)
{
	struct line *line = line_of(path);
	/* Credits alone would not bound this, against a peer that grants them without reading. */
	if (line->sending == MAX_UNDER_WAY)
		return false;
	write_header(line, frame, lane, number);
	frame->post.done = on_sent;
	int rc = link_ops(path->link)->send(path->link, &frame->post, frame->bytes, frame->len);
	if (rc < 0) {
		path_post_refused(path, rc);
		return false;
	}
	header_has_left(line, frame);
	frame->path = path;
	if (lane != LANE_NONE && path->peer->paths.is_multipath) {
		frame->is_kept = true;
		line->channel->lanes[lane].kept[number % FRAME_WINDOW] = frame;
	}
	if (rc == LINK_SENT) {
		frame_release(frame);
	} else {
		list_move(&line->posted, &frame->node);
		line->sending++;
	}
	return true;
}

static bool send_frame(struct channel *channel, struct frame *frame, enum lane lane,
		       uint64_t number)
{
	struct path *path = choose_path(channel, frame);
	return path && send_on(path, frame, lane, number);
}

bool sender_send(struct channel *channel, enum lane which)
{
	struct lane_state *lane = &channel->lanes[which];
	uint64_t before = lane->sent;
	while (!list_empty(&lane->unsent) && lane_has_credit(lane)) {
		struct frame *frame = list_first(&lane->unsent, struct frame, node);
		size_t packed = frame->len - FRAME_HEADER_SIZE;
		if (!send_frame(channel, frame, which, lane->sent))
			break;
		lane->sent++;
		if (which == LANE_ANSWER)
			channel->unsent_answers -= packed;
	}
	return lane->sent != before;
}

/* One that the old link still holds has to wait for that to close. */
static bool needs_resending(const struct frame *frame)
{
	return frame && !list_linked(&frame->node) && (!frame->path || !path_is_up(frame->path));
}

void sender_resend(struct channel *channel)
{
	for (enum lane which = 0; which < LANES; which++) {
		struct lane_state *lane = &channel->lanes[which];
		for (uint64_t number = lane->acknowledged; number < lane->sent; number++) {
			struct frame *frame = lane->kept[number % FRAME_WINDOW];
			if (needs_resending(frame))
				channel->frames->resent +=
					send_frame(channel, frame, which, number);
		}
	}
}

static bool send_bare(struct channel *channel, struct path *path)
{
	struct frame *frame = frame_new(channel->frames, FRAME_SMALL);
	if (!frame) {
		peer_drop(channel->peer, -ENOMEM, "there is no memory for a frame");
		return false;
	}
	bool sent = send_on(path, frame, LANE_NONE, 0);
	if (!sent)
		frame_release(frame);
	return sent;
}

void sender_send_due(struct channel *channel)
{
	struct paths *paths = &channel->peer->paths;
	if (paths->owe_frames) {
		paths->owe_frames = false;
		paths_each(node, channel->peer)
		{
			struct path *path = path_at(node);
			if (path_is_up(path) && (path_owes_probe(path) || path->echo_due))
				paths->owe_frames |= !send_bare(channel, path);
		}
	}
	if (channel->must_grant && paths->frame_paths[0])
		send_bare(channel, paths->frame_paths[0]);
}
