/* Packs records into the frames of a channel. */
#include "channel/channel.h"

#include "wire/bytes.h"

enum {
	/* A record that must be split starts in a new frame if the open frame has less room. */
	MIN_PART = 1024,
	/* channel_fill leaves the end of the open frame unused if it is shorter than this. */
	MIN_FILL = 8 * 1024,
	/* Records with no more data than this do not make the sender ask for large frames. */
	SMALL_DATA = 256,
	/* For a shorter burst of operations, a second frame costs more than it saves. */
	MIN_SPLIT_BURST = 96,
};

/* Frames are small until the peer is up, since it may still move to another transport. */
static size_t frame_size(const struct channel *channel)
{
	const struct peer *peer = channel->peer;
	return channel->may_send_large && peer->was_up ? peer->paths.max_frame : FRAME_SMALL;
}

size_t channel_max_data(const struct channel *channel, enum record_type type)
{
	return frame_size(channel) - FRAME_HEADER_SIZE - record_head_size[type];
}

static struct frame *open_frame(const struct send_lane *lane)
{
	return list_last(&lane->unsent, struct frame, node);
}

static size_t room_in(const struct send_lane *lane)
{
	return list_empty(&lane->unsent) ? 0 : open_frame(lane)->size - open_frame(lane)->len;
}

/* If a whole burst left in one frame, its answers would return in one, and the two sides would only
 * take turns. So the first frame on an idle lane takes half of the burst. */
static uint32_t max_requests(const struct channel *channel, const struct send_lane *lane)
{
	const struct peer *peer = channel->peer;
	size_t burst = peer->op_queue.ops;
	if (peer->paths.max_frame_requests || burst < MIN_SPLIT_BURST || lane->sent != lane->acked)
		return peer->paths.max_frame_requests;
	return (uint32_t)(burst / 2);
}

/* A request frame is added only if it can be sent at once. So a request that has been packed
 * counts as sent, and every other request can still be cancelled without effect. */
NOINLINE FAST_PATH static int add_frame(struct channel *channel, struct send_lane *lane)
{
	bool is_answer = lane == &channel->tx[LANE_ANSWER];
	if (!is_answer && (!list_empty(&lane->unsent) || !channel_may_send(channel, lane)))
		return -EAGAIN;
	struct frame *frame = frame_new(channel->shared, frame_size(channel));
	if (!frame)
		return -ENOMEM;
	frame->number = list_empty(&lane->unsent)
				? lane->sent
				: open_frame(lane)->number + frame_units(channel, open_frame(lane));
	frame->requests_left = is_answer ? 0 : max_requests(channel, lane);
	list_append(&lane->unsent, &frame->node);
	lane->packed_mark = frame->number + 1;
	if (is_answer && channel->unsent_answer_bytes > OWN_SHARE)
		channel_charge_answers(channel);
	return 0;
}

/* For a record that does not fit in the open frame: adds a frame, shortens the record, or both. */
NOINLINE static int make_room(struct channel *channel, struct send_lane *lane,
			      enum record_type type, size_t *len)
{
	size_t head = record_head_size[type];
	bool must_split = *len > channel_max_data(channel, type);
	channel->wants_large |= must_split || (*len > SMALL_DATA && !list_empty(&lane->unsent));
	if (!must_split || room_in(lane) < head + MIN_PART) {
		int rc = add_frame(channel, lane);
		if (rc < 0)
			return rc;
		/* On a slow link, a short frame delays a message in another lane less. */
		size_t needed = FRAME_HEADER_SIZE + record_size(type, *len);
		if (lane == &channel->tx[LANE_TRANSFER])
			open_frame(lane)->size = (uint32_t)min_u64(
				open_frame(lane)->size, max_u64(lane->window.piece, needed));
	}
	*len = min_u64(*len, room_in(lane) - head);
	return 0;
}

static bool fits(const struct send_lane *lane, const struct record *record)
{
	return record_size(record->type, record->len) <= room_in(lane);
}

static void append(struct channel *channel, enum lane which, const struct record *record)
{
	struct frame *frame = open_frame(&channel->tx[which]);
	size_t size = record_size(record->type, record->len);
	record_encode(frame->bytes + frame->len, record);
	frame->len += (uint32_t)size;
	if (which == LANE_ANSWER)
		channel->unsent_answer_bytes += size;
	else if (--frame->requests_left == 0)
		frame->size = frame->len;
}

/* No function that stays out of line gets @record, so the compiler can keep it in registers. */
int channel_put(struct channel *channel, struct record *record)
{
	enum lane which = record_lane(record->type, channel->transfer_lane);
	struct send_lane *lane = &channel->tx[which];
	int rc = 0;
	if (!fits(lane, record) && record->len <= SMALL_DATA && which != LANE_TRANSFER) {
		rc = add_frame(channel, lane);
	} else if (!fits(lane, record)) {
		size_t len = record->len;
		rc = make_room(channel, lane, record->type, &len);
		record->len = len;
	}
	if (rc == 0)
		append(channel, which, record);
	return rc;
}

/* A frame costs a system call however full it is. */
int channel_fill(struct channel *channel, struct record *record)
{
	size_t room = room_in(&channel->tx[record_lane(record->type, channel->transfer_lane)]);
	size_t head = record_head_size[record->type];
	if (record->len > MIN_FILL && room >= head + MIN_FILL)
		record->len = min_u64(record->len, room - head);
	return channel_put(channel, record);
}

bool channel_answer(struct channel *channel, struct record *record)
{
	if ((record->type == RECORD_PIECE_DONE ? channel_fill(channel, record)
					       : channel_put(channel, record)) == 0)
		return true;
	peer_drop(channel->peer, -ENOMEM, "there is no memory for an answer");
	return false;
}

void channel_answer_status(struct channel *channel, enum record_type type, uint64_t id, int status)
{
	struct record record;
	record.type = type;
	record.status = status;
	record.id = id;
	record.len = 0;
	record.value = 0;
	channel_answer(channel, &record);
}

void channel_answer_before_requests(struct channel *channel, struct record *record)
{
	struct peer *peer = channel->peer;
	if (peer_is_dropped(peer) || !channel_answer(channel, record))
		return;
	channel->hold_requests_until = channel->tx[LANE_ANSWER].packed_mark;
	peer->op_queue.last_reply = channel->hold_requests_until;
	peer_schedule_send(peer);
}

NOINLINE static void put_handled(struct channel *channel, uint64_t id)
{
	const struct send_lane *lane = &channel->tx[LANE_ANSWER];
	if (!channel_answer(channel,
			    &(struct record){.type = RECORD_HANDLED, .id = id, .value = 1}))
		return;
	channel->last_handled.frame = lane->packed_mark;
	channel->last_handled.end = open_frame(lane)->len;
}

/* If the last unsent record is a RECORD_HANDLED, this increments its count in place. */
void channel_answer_handled(struct channel *channel, uint64_t id)
{
	const struct send_lane *lane = &channel->tx[LANE_ANSWER];
	if (list_empty(&lane->unsent) || channel->last_handled.frame != lane->packed_mark ||
	    channel->last_handled.end != open_frame(lane)->len) {
		put_handled(channel, id);
		return;
	}
	uint8_t *count = open_frame(lane)->bytes + channel->last_handled.end - sizeof(uint64_t);
	put_u64(count, get_u64(count) + 1);
}

/* Removes the answers that were packed since the lane had these two counts. */
static void unpack_answers(struct channel *channel, uint64_t packed_mark, size_t unsent_bytes)
{
	struct send_lane *lane = &channel->tx[LANE_ANSWER];
	while (!list_empty(&lane->unsent) && open_frame(lane)->number >= packed_mark) {
		struct frame *frame = open_frame(lane);
		channel->unsent_answer_bytes -= frame->len - FRAME_HEADER_SIZE;
		frame_release(frame);
	}
	size_t excess = channel->unsent_answer_bytes - unsent_bytes;
	if (excess > 0)
		open_frame(lane)->len -= (uint32_t)excess;
	channel->unsent_answer_bytes = unsent_bytes;
	lane->packed_mark = packed_mark;
	channel_charge_answers(channel);
}

static struct record reply_record(uint64_t id, uint32_t code, const uint8_t *data, size_t len)
{
	return (struct record){.type = RECORD_REPLY,
			       .id = id,
			       .data = data,
			       .len = len,
			       .message = {.code = code, .total = (uint32_t)len}};
}

NOINLINE static int put_reply_parts(struct channel *channel, uint64_t id, uint32_t code,
				    const uint8_t *data, size_t len)
{
	uint64_t packed_mark = channel->tx[LANE_ANSWER].packed_mark;
	size_t unsent_bytes = channel->unsent_answer_bytes;
	struct record record = reply_record(id, code, data, len);
	while (channel_put(channel, &record) == 0) {
		len -= record.len;
		if (len == 0)
			return 0;
		data += record.len;
		record = (struct record){
			.type = RECORD_REPLY_PART, .id = id, .data = data, .len = len};
	}
	unpack_answers(channel, packed_mark, unsent_bytes);
	return -ENOMEM;
}

int channel_put_reply(struct channel *channel, uint64_t id, uint32_t code, const uint8_t *data,
		      size_t len)
{
	struct record whole = reply_record(id, code, data, len);
	int rc = len <= SMALL_DATA ? channel_put(channel, &whole)
				   : put_reply_parts(channel, id, code, data, len);
	if (rc < 0)
		return fail(rc, "no memory to copy a reply");
	channel->peer->op_queue.last_reply = channel->tx[LANE_ANSWER].packed_mark;
	return 0;
}
