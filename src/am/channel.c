#include "am/channel.h"

#include "am/receiver.h"
#include "am/sender.h"
#include "wire/bytes.h"

enum {
	/* Less of a record's data than this is not worth a split. */
	SHORTEST_PART = 1024,
	/* Records this small share a small frame well, however many there are. */
	SMALL_DATA = 256,
	/* Where a split is only to fill a frame. */
	SHORTEST_FILLING = 8 * 1024,
};

void channel_init(struct channel *channel, struct peer *peer, struct frames *frames,
		  const struct channel_events *events)
{
	channel->peer = peer;
	channel->frames = frames;
	channel->events = events;
	for (enum lane lane = 0; lane < LANES; lane++) {
		list_init(&channel->lanes[lane].unsent);
		list_init(&channel->lanes[lane].unread);
	}
}

void line_init(struct line *line, struct channel *channel)
{
	line->channel = channel;
	list_init(&line->posted);
}

void channel_destroy(struct channel *channel)
{
	sender_destroy(channel);
	receiver_reset(channel);
}

/* Until the peer is up, it may yet move to another provider. */
static size_t frame_size(const struct channel *channel)
{
	const struct peer *peer = channel->peer;
	return channel->may_send_large && peer->was_up ? peer->paths.max_frame : FRAME_SMALL;
}

size_t channel_most_data(const struct channel *channel, enum record_type type)
{
	return frame_size(channel) - FRAME_HEADER_SIZE - record_head_size[type];
}

static int open_frame(struct channel *channel, struct lane_state *lane)
{
	/* So a request that has been packed has as good as left, and the rest can be cancelled. */
	if (lane == &channel->lanes[LANE_REQUEST] &&
	    (!list_empty(&lane->unsent) || !lane_has_credit(lane)))
		return -EAGAIN;
	struct frame *frame = frame_new(channel->frames, frame_size(channel));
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
RARE static int make_room(struct channel *channel, struct lane_state *lane, struct record *record)
{
	size_t head = record_head_size[record->type];
	bool must_split = record->len > channel_most_data(channel, record->type);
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

int channel_fill(struct channel *channel, struct record *record)
{
	size_t room = room_in(&channel->lanes[record_lane(record->type)]);
	size_t head = record_head_size[record->type];
	if (record->len > SHORTEST_FILLING && room >= head + SHORTEST_FILLING)
		record->len = min_u64(record->len, room - head);
	return channel_put(channel, record);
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
	else if (++frame->requests == channel->peer->paths.max_frame_requests)
		frame->size = frame->len;
	return 0;
}

bool channel_extend_handled(struct channel *channel)
{
	struct lane_state *lane = &channel->lanes[LANE_ANSWER];
	if (list_empty(&lane->unsent) || channel->last_handled.frame != lane->opened ||
	    channel->last_handled.end != last_frame(lane)->len)
		return false;
	uint8_t *count = last_frame(lane)->bytes + channel->last_handled.end - sizeof(uint64_t);
	put_u64(count, get_u64(count) + 1);
	return true;
}

void channel_note_handled(struct channel *channel)
{
	struct lane_state *lane = &channel->lanes[LANE_ANSWER];
	channel->last_handled.frame = lane->opened;
	channel->last_handled.end = last_frame(lane)->len;
}

RARE void channel_rewind(struct channel *channel, struct channel_mark mark)
{
	struct lane_state *lane = &channel->lanes[LANE_ANSWER];
	for (; lane->opened > mark.opened; lane->opened--) {
		struct frame *frame = last_frame(lane);
		channel->unsent_answers -= frame->len - FRAME_HEADER_SIZE;
		frame_release(frame);
	}
	size_t excess = channel->unsent_answers - mark.unsent_answers;
	if (excess > 0)
		last_frame(lane)->len -= (uint32_t)excess;
	channel->unsent_answers = mark.unsent_answers;
}
