#include "am/channel.h"

#include <stdalign.h>

enum {
	/* Half a window, so that one call at a time never needs a frame just for its grant. */
	GRANT_AFTER = FRAME_WINDOW / 2,
	/* Bare headers need no credit, but only so many can be under way: the grants of one window
	 * in each lane, a probe, an echo, and the news that large frames are taken. */
	BARE_FRAMES = LANES * FRAME_WINDOW / GRANT_AFTER + 3,
	MOST_UNDER_WAY = LANES * FRAME_WINDOW + BARE_FRAMES,
	/* Less of a record's data than this is not worth a split. */
	SHORTEST_PART = 1024,
	/* Records this small share a small frame well, however many there are. */
	SMALL_DATA = 256,
};

struct frame {
	struct post post;
	struct list node;
	struct channel *channel;
	uint32_t size;
	uint32_t len;	 /* packed, or received */
	uint32_t cursor; /* read so far */
	alignas(8) uint8_t bytes[];
};

void frames_init(struct frames *frames)
{
	pool_init(&frames->small, sizeof(struct frame) + FRAME_SMALL);
	pool_init(&frames->large, sizeof(struct frame) + FRAME_LARGE);
}

void frames_destroy(struct frames *frames)
{
	pool_destroy(&frames->small);
	pool_destroy(&frames->large);
}

static struct frame *new_frame(struct channel *channel, bool large)
{
	struct frame *frame = pool_get(large ? &channel->frames->large : &channel->frames->small);
	if (!frame)
		return NULL;
	list_init(&frame->node);
	frame->channel = channel;
	frame->size = large ? FRAME_LARGE : FRAME_SMALL;
	frame->len = FRAME_HEADER_SIZE;
	return frame;
}

static void free_frame(struct frame *frame)
{
	struct frames *frames = frame->channel->frames;
	list_remove(&frame->node);
	pool_put(frame->size == FRAME_LARGE ? &frames->large : &frames->small, frame);
}

static void free_frames(struct list *list)
{
	list_each (node, list)
		free_frame(container_of(node, struct frame, node));
}

void channel_init(struct channel *channel, struct peer *peer, struct frames *frames,
		  void (*on_frame)(struct channel *channel))
{
	channel->peer = peer;
	channel->frames = frames;
	channel->on_frame = on_frame;
	list_init(&channel->posted);
	for (enum lane lane = 0; lane < LANES; lane++) {
		list_init(&channel->lanes[lane].unsent);
		list_init(&channel->lanes[lane].unread);
	}
}

void channel_reclaim(struct channel *channel)
{
	free_frames(&channel->posted);
	for (enum lane lane = 0; lane < LANES; lane++)
		free_frames(&channel->lanes[lane].unread);
}

void channel_destroy(struct channel *channel)
{
	for (enum lane lane = 0; lane < LANES; lane++)
		free_frames(&channel->lanes[lane].unsent);
}

/* ---- Receiving ---- */

static void on_received(struct post *post, size_t len);

/* Large if the sender has asked for that, and memory allows. */
static int post_receive(struct channel *channel)
{
	struct link *link = channel->peer->link;
	struct frame *frame = channel->growing ? new_frame(channel, true) : NULL;
	if (!frame && !channel->takes_large)
		frame = new_frame(channel, false);
	if (!frame)
		return -ENOMEM;
	channel->small_receives += frame->size == FRAME_SMALL;
	frame->post.done = on_received;
	list_append(&channel->posted, &frame->node);
	int rc = link_ops(link)->receive(link, &frame->post, frame->bytes, frame->size);
	/* Its queue is never full: a link that has just broken says that. */
	return rc == -EAGAIN ? -ECONNRESET : rc;
}

int channel_post_receives(struct channel *channel)
{
	size_t enough = channel->peer->link->rail->facts->enough_receives;
	channel->small_receives = 0;
	for (size_t i = 0; i < (enough ? enough : MOST_UNDER_WAY); i++) {
		int rc = post_receive(channel);
		if (rc < 0)
			return fail(rc, "cannot post a receive: %s", status_text(rc));
	}
	return 0;
}

/* At once, so that requests which have to wait keep no answer out. */
static void replace_receive(struct channel *channel, const struct frame *filled)
{
	channel->small_receives -= filled->size == FRAME_SMALL;
	int rc = post_receive(channel);
	if (rc < 0)
		peer_post_refused(channel->peer, rc);
	else if (channel->small_receives == 0 && !channel->takes_large)
		channel->takes_large = channel->must_grant = true;
}

static bool take_grants(struct channel *channel, const struct frame_header *header)
{
	for (enum lane i = 0; i < LANES; i++) {
		struct lane_state *lane = &channel->lanes[i];
		uint32_t news = header->consumed[i] - (uint32_t)lane->acknowledged;
		if (news > lane->sent - lane->acknowledged)
			return false;
		lane->acknowledged += news;
	}
	return true;
}

static void take_flags(struct channel *channel, uint8_t flags)
{
	channel->growing |= (flags & FRAME_WANTS_LARGE) != 0;
	channel->may_send_large |= (flags & FRAME_TAKES_LARGE) != 0;
	channel->echo_due |= (flags & FRAME_PROBE) != 0;
	if (flags & FRAME_ECHO)
		channel->probe_out = false;
}

static bool take_frame(struct channel *channel, struct frame *frame)
{
	struct frame_header header;
	if (!frame_header_decode(frame->bytes, frame->len, &header) ||
	    !take_grants(channel, &header))
		return false;
	take_flags(channel, header.flags);
	replace_receive(channel, frame);
	if (header.lane == LANE_NONE) {
		free_frame(frame);
		return ++channel->bare_received <= 2 * BARE_FRAMES;
	}
	struct lane_state *lane = &channel->lanes[header.lane];
	if (header.number != (uint32_t)lane->arrived ||
	    lane->arrived >= lane->granted + FRAME_WINDOW)
		return false;
	lane->arrived++;
	frame->cursor = FRAME_HEADER_SIZE;
	list_move(&lane->unread, &frame->node);
	return true;
}

static void on_received(struct post *post, size_t len)
{
	struct frame *frame = container_of(post, struct frame, post);
	struct channel *channel = frame->channel;
	if (channel->peer->state == PEER_DROPPED)
		return;
	frame->len = (uint32_t)len;
	channel->frames->received++;
	channel->peer->liveness.heard = true;
	if (take_frame(channel, frame))
		channel->on_frame(channel);
	else
		peer_drop_malformed(channel->peer, "a frame's header");
}

bool channel_next(struct channel *channel, enum lane which, struct record *record)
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
		free_frame(frame);
		channel->must_grant |= ++lane->consumed - lane->granted >= GRANT_AFTER;
	}
	return false;
}

void channel_own_up(struct channel *channel)
{
	struct lane_state *lane = &channel->lanes[LANE_ANSWER];
	if (!list_empty(&lane->unread)) {
		const struct frame *frame = list_first(&lane->unread, struct frame, node);
		lane->consumed += frame->cursor == frame->len;
	}
	channel->must_grant |= lane->consumed > lane->granted;
}

/* ---- Packing ---- */

static bool has_credit(const struct lane_state *lane)
{
	return lane->sent < lane->acknowledged + FRAME_WINDOW;
}

static int open_frame(struct channel *channel, struct lane_state *lane)
{
	/* So a request that has been packed has as good as left, and the rest can be cancelled. */
	if (lane == &channel->lanes[LANE_REQUEST] &&
	    (!list_empty(&lane->unsent) || !has_credit(lane)))
		return -EAGAIN;
	struct frame *frame = new_frame(channel, channel->may_send_large);
	if (!frame)
		return -ENOMEM;
	list_append(&lane->unsent, &frame->node);
	lane->opened++;
	return 0;
}

static struct frame *last_frame(const struct lane_state *lane)
{
	return list_last(&lane->unsent, struct frame, node);
}

static size_t room_in(const struct lane_state *lane)
{
	return list_empty(&lane->unsent) ? 0 : last_frame(lane)->size - last_frame(lane)->len;
}

/* For a record that does not fit as things stand: opens a frame, shortens the record, or both. */
static int make_room(struct channel *channel, struct lane_state *lane, struct record *record)
{
	size_t head = record_head_size[record->type];
	size_t most = (channel->may_send_large ? FRAME_LARGE : FRAME_SMALL) - FRAME_HEADER_SIZE;
	bool must_split = head + record->len > most;
	channel->wants_large |=
		must_split || (record->len > SMALL_DATA && !list_empty(&lane->unsent));
	if (!must_split || room_in(lane) < head + SHORTEST_PART) {
		int rc = open_frame(channel, lane);
		if (rc < 0)
			return rc;
	}
	record->len = min_u64(record->len, room_in(lane) - head);
	return 0;
}

int channel_put(struct channel *channel, struct record *record)
{
	enum lane which = record_lane(record->type);
	struct lane_state *lane = &channel->lanes[which];
	if (record_size(record->type, record->len) > room_in(lane)) {
		int rc = make_room(channel, lane, record);
		if (rc < 0)
			return rc;
	}
	struct frame *frame = last_frame(lane);
	size_t size = record_size(record->type, record->len);
	record_encode(frame->bytes + frame->len, record);
	frame->len += (uint32_t)size;
	if (which == LANE_ANSWER)
		channel->unsent_answers += size;
	return 0;
}

void channel_rewind(struct channel *channel, struct channel_mark mark)
{
	struct lane_state *lane = &channel->lanes[LANE_ANSWER];
	for (; lane->opened > mark.opened; lane->opened--) {
		struct frame *frame = last_frame(lane);
		channel->unsent_answers -= frame->len - FRAME_HEADER_SIZE;
		free_frame(frame);
	}
	size_t excess = channel->unsent_answers - mark.unsent_answers;
	if (excess > 0)
		last_frame(lane)->len -= (uint32_t)excess;
	channel->unsent_answers = mark.unsent_answers;
}

/* ---- Sending ---- */

static void on_sent(struct post *post, size_t received)
{
	(void)received;
	struct frame *frame = container_of(post, struct frame, post);
	struct channel *channel = frame->channel;
	free_frame(frame);
	if (channel->sending-- == MOST_UNDER_WAY)
		peer_wake(channel->peer);
}

static void write_header(const struct channel *channel, struct frame *frame, enum lane lane)
{
	struct frame_header header = {
		.lane = lane,
		.flags = (channel->wants_large ? FRAME_WANTS_LARGE : 0) |
			 (channel->takes_large ? FRAME_TAKES_LARGE : 0) |
			 (channel->probe_due ? FRAME_PROBE : 0) |
			 (channel->echo_due ? FRAME_ECHO : 0),
		.number = lane == LANE_NONE ? 0 : (uint32_t)channel->lanes[lane].sent,
		.consumed = {(uint32_t)channel->lanes[LANE_REQUEST].consumed,
			     (uint32_t)channel->lanes[LANE_ANSWER].consumed},
	};
	frame_header_encode(frame->bytes, &header);
}

static void header_has_left(struct channel *channel)
{
	channel->bare_received = 0;
	channel->probe_out |= channel->probe_due;
	channel->probe_due = channel->echo_due = channel->must_grant = false;
	for (enum lane lane = 0; lane < LANES; lane++)
		channel->lanes[lane].granted = channel->lanes[lane].consumed;
	channel->frames->sent++;
}

/* False if the frame is still the caller's. */
static bool send_frame(struct channel *channel, struct frame *frame, enum lane lane)
{
	struct link *link = channel->peer->link;
	/* Credits alone would not bound this, against a peer that grants them without reading. */
	if (channel->sending == MOST_UNDER_WAY)
		return false;
	write_header(channel, frame, lane);
	frame->post.done = on_sent;
	int rc = link_ops(link)->send(link, &frame->post, frame->bytes, frame->len);
	if (rc < 0) {
		peer_post_refused(channel->peer, rc);
		return false;
	}
	header_has_left(channel);
	if (rc == LINK_SENT) {
		free_frame(frame);
	} else {
		list_move(&channel->posted, &frame->node);
		channel->sending++;
	}
	return true;
}

bool channel_send(struct channel *channel, enum lane which)
{
	struct lane_state *lane = &channel->lanes[which];
	uint64_t before = lane->sent;
	while (!list_empty(&lane->unsent) && has_credit(lane)) {
		struct frame *frame = list_first(&lane->unsent, struct frame, node);
		size_t packed = frame->len - FRAME_HEADER_SIZE;
		if (!send_frame(channel, frame, which))
			break;
		lane->sent++;
		if (which == LANE_ANSWER)
			channel->unsent_answers -= packed;
	}
	return lane->sent != before;
}

void channel_send_due(struct channel *channel)
{
	if (!channel->must_grant && !channel->probe_due && !channel->echo_due)
		return;
	struct frame *frame = new_frame(channel, false);
	if (!frame)
		peer_drop(channel->peer, -ENOMEM, "there is no memory for a frame");
	else if (!send_frame(channel, frame, LANE_NONE))
		free_frame(frame);
}

void channel_probe(struct channel *channel)
{
	channel->probe_due |= !channel->probe_out;
}
