/* The sending half of a channel: packs records into frames, and sends the frames. */
#include "channel/channel.h"

#include "wire/bytes.h"

enum {
	/* A record is not split to use less room than this. */
	MIN_PART = 1024,
	/* channel_fill does not split a record to use less room than this. */
	MIN_FILL = 8 * 1024,
	/* Records with no more data than this share small frames well, however many there are. */
	SMALL_DATA = 256,
	/* Credits do not bound a link's sends if the peer acks frames without reading them. */
	MAX_SENDS = LANES * LANE_CREDITS + MAX_HEADER_ONLY,
	/* A path that is not chosen loses 1/16 of its echo delay, so it is tried again later. */
	ECHO_DELAY_DECAY = 16,
};

static bool has_credit(const struct send_lane *lane)
{
	return lane->sent < lane->acked + LANE_CREDITS;
}

/* ---- Packing ---- */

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

/* A request frame is opened only if it can be sent at once. So a request that has been packed
 * counts as sent, and every other request can still be cancelled without effect. */
static int add_frame(struct channel *channel, struct send_lane *lane)
{
	if (lane == &channel->tx[LANE_REQUEST] && (!list_empty(&lane->unsent) || !has_credit(lane)))
		return -EAGAIN;
	struct frame *frame = frame_new(channel->shared, frame_size(channel));
	if (!frame)
		return -ENOMEM;
	list_append(&lane->unsent, &frame->node);
	lane->opened++;
	return 0;
}

/* For a record that does not fit in the open frame: adds a frame, shortens the record, or both. */
NOINLINE static int make_room(struct channel *channel, struct send_lane *lane,
			      struct record *record)
{
	size_t head = record_head_size[record->type];
	bool must_split = record->len > channel_max_data(channel, record->type);
	channel->wants_large |=
		must_split || (record->len > SMALL_DATA && !list_empty(&lane->unsent));
	if (!must_split || room_in(lane) < head + MIN_PART) {
		int rc = add_frame(channel, lane);
		if (rc < 0)
			return rc;
	}
	record->len = min_u64(record->len, room_in(lane) - head);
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
	else if (++frame->requests == channel->peer->paths.max_frame_requests)
		frame->size = frame->len;
}

int channel_put(struct channel *channel, struct record *record)
{
	enum lane which = record_lane(record->type);
	struct send_lane *lane = &channel->tx[which];
	int rc = fits(lane, record) ? 0 : make_room(channel, lane, record);
	if (rc == 0)
		append(channel, which, record);
	return rc;
}

/* A frame uses one credit however full it is. */
int channel_fill(struct channel *channel, struct record *record)
{
	size_t room = room_in(&channel->tx[record_lane(record->type)]);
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
	channel->hold_requests_until = channel->tx[LANE_ANSWER].opened;
	peer->op_queue.last_reply_frame = channel->hold_requests_until;
	peer_schedule_send(peer);
}

NOINLINE static void put_handled(struct channel *channel, uint64_t id)
{
	const struct send_lane *lane = &channel->tx[LANE_ANSWER];
	if (!channel_answer(channel,
			    &(struct record){.type = RECORD_HANDLED, .id = id, .value = 1}))
		return;
	channel->last_handled.frame = lane->opened;
	channel->last_handled.end = open_frame(lane)->len;
}

/* If the last unsent record is a RECORD_HANDLED, this increments its count in place. */
void channel_answer_handled(struct channel *channel, uint64_t id)
{
	const struct send_lane *lane = &channel->tx[LANE_ANSWER];
	if (list_empty(&lane->unsent) || channel->last_handled.frame != lane->opened ||
	    channel->last_handled.end != open_frame(lane)->len) {
		put_handled(channel, id);
		return;
	}
	uint8_t *count = open_frame(lane)->bytes + channel->last_handled.end - sizeof(uint64_t);
	put_u64(count, get_u64(count) + 1);
}

/* Removes the answers that were packed since the lane had these two counts. */
static void unpack_answers(struct channel *channel, uint64_t opened, size_t unsent_bytes)
{
	struct send_lane *lane = &channel->tx[LANE_ANSWER];
	for (; lane->opened > opened; lane->opened--) {
		struct frame *frame = open_frame(lane);
		channel->unsent_answer_bytes -= frame->len - FRAME_HEADER_SIZE;
		frame_release(frame);
	}
	size_t excess = channel->unsent_answer_bytes - unsent_bytes;
	if (excess > 0)
		open_frame(lane)->len -= (uint32_t)excess;
	channel->unsent_answer_bytes = unsent_bytes;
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
	uint64_t opened = channel->tx[LANE_ANSWER].opened;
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
	unpack_answers(channel, opened, unsent_bytes);
	return fail(-ENOMEM, "no memory to copy a reply");
}

int channel_put_reply(struct channel *channel, uint64_t id, uint32_t code, const uint8_t *data,
		      size_t len)
{
	struct record whole = reply_record(id, code, data, len);
	if (fits(&channel->tx[LANE_ANSWER], &whole))
		append(channel, LANE_ANSWER, &whole);
	else if (put_reply_parts(channel, id, code, data, len) < 0)
		return -ENOMEM;
	channel->peer->op_queue.last_reply_frame = channel->tx[LANE_ANSWER].opened;
	return 0;
}

/* ---- Choosing a path ---- */

static bool is_bulk(const struct channel *channel, const struct frame *frame)
{
	return frame->len > channel->peer->paths.max_frame / 2;
}

/* Estimates how long one more bulk frame would take on @path. Counting unacked frames is not
 * enough: frames are acked in order, so a slow link's frames delay the acks of the other link's,
 * and both links would look equally busy. Echoes measure each link by itself. */
static uint64_t estimate_delay(const struct channel *channel, const struct path *path)
{
	uint64_t frames = 1;
	for (enum lane lane = 0; lane < LANES; lane++) {
		struct frame *const *retained = channel->tx[lane].retained;
		for (size_t i = 0; i < LANE_CREDITS; i++)
			frames += retained[i] && retained[i]->path == path;
	}
	return frames * (path->frames->echo_delay + 1);
}

/* Bulk frames use both frame paths, and others only the first. NULL if no link is up. */
static struct path *choose_path(const struct channel *channel, const struct frame *frame)
{
	struct path *const *paths = channel->peer->paths.frame_paths;
	if (!paths[1] || !is_bulk(channel, frame))
		return paths[0];
	bool second = estimate_delay(channel, paths[1]) < estimate_delay(channel, paths[0]);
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
	if (path->frames->sends-- == MAX_SENDS || !path_is_up(path))
		peer_schedule_send(path->peer);
}

static void write_header(const struct channel *channel, const struct path *path,
			 struct frame *frame, enum lane lane, uint64_t number)
{
	struct frame_header header = {
		.lane = lane,
		.flags = (channel->wants_large ? FRAME_WANTS_LARGE : 0) |
			 (channel->accepts_large ? FRAME_ACCEPTS_LARGE : 0) |
			 (path_owes_probe(path) ? FRAME_PROBE : 0) |
			 (path->probes.owes_echo ? FRAME_ECHO : 0),
		.number = (uint32_t)number,
		.consumed = {(uint32_t)channel->rx[LANE_REQUEST].consumed,
			     (uint32_t)channel->rx[LANE_ANSWER].consumed},
	};
	frame_header_encode(frame->bytes, &header);
}

/* Records that the header's acks, probe and echo have been sent. */
static void note_header_sent(struct channel *channel, struct path *path, const struct frame *frame)
{
	if (path_owes_probe(path)) {
		path->probes.sent++;
		path->frames->probe_sent_at = is_bulk(channel, frame) ? clock_now() : 0;
	}
	path->probes.owes_echo = channel->ack_due = false;
	channel->header_only_received = 0;
	for (enum lane lane = 0; lane < LANES; lane++)
		channel->rx[lane].acked = channel->rx[lane].consumed;
	channel->shared->frames_sent++;
}

/* Returns false, and leaves the frame where it was, if the link does not take it. */
static bool send_on(struct channel *channel, struct path *path, struct frame *frame, enum lane lane,
		    uint64_t number)
{
	if (!path || path->frames->sends == MAX_SENDS)
		return false;
	write_header(channel, path, frame, lane, number);
	frame->post.done = on_sent;
	int rc = link_ops(path->link)->send(path->link, &frame->post, frame->bytes, frame->len);
	if (rc < 0) {
		path_post_refused(path, rc);
		return false;
	}
	note_header_sent(channel, path, frame);
	frame->path = path;
	if (lane != LANE_NONE && channel->peer->paths.is_multipath) {
		frame->is_retained = true;
		channel->tx[lane].retained[number % LANE_CREDITS] = frame;
	}
	if (rc == LINK_SENT) {
		frame_release(frame);
	} else {
		list_move(&path->frames->posted, &frame->node);
		path->frames->sends++;
	}
	return true;
}

bool channel_send(struct channel *channel, enum lane which)
{
	struct send_lane *lane = &channel->tx[which];
	uint64_t before = lane->sent;
	while (!list_empty(&lane->unsent) && has_credit(lane)) {
		struct frame *frame = list_first(&lane->unsent, struct frame, node);
		size_t packed = frame->len - FRAME_HEADER_SIZE;
		if (!send_on(channel, choose_path(channel, frame), frame, which, lane->sent))
			break;
		lane->sent++;
		if (which == LANE_ANSWER)
			channel->unsent_answer_bytes -= packed;
	}
	return lane->sent != before;
}

/* A frame that the failed link still holds must wait until that link has closed. */
static bool needs_resending(const struct frame *frame)
{
	return frame && !list_linked(&frame->node) && (!frame->path || !path_is_up(frame->path));
}

void channel_resend(struct channel *channel)
{
	for (enum lane which = 0; which < LANES; which++) {
		struct send_lane *lane = &channel->tx[which];
		for (uint64_t number = lane->acked; number < lane->sent; number++) {
			struct frame *frame = lane->retained[number % LANE_CREDITS];
			if (needs_resending(frame))
				channel->shared->frames_resent += send_on(
					channel, choose_path(channel, frame), frame, which, number);
		}
	}
}

static bool send_header_only(struct channel *channel, struct path *path)
{
	struct frame *frame = frame_new(channel->shared, FRAME_SMALL);
	if (!frame) {
		peer_drop(channel->peer, -ENOMEM, "there is no memory for a frame");
		return false;
	}
	bool sent = send_on(channel, path, frame, LANE_NONE, 0);
	if (!sent)
		frame_release(frame);
	return sent;
}

void channel_send_headers(struct channel *channel)
{
	struct paths *paths = &channel->peer->paths;
	if (paths->probes_due) {
		paths->probes_due = false;
		list_each (node, &paths->all) {
			struct path *path = path_at(node);
			if (path_is_up(path) && (path_owes_probe(path) || path->probes.owes_echo))
				paths->probes_due |= !send_header_only(channel, path);
		}
	}
	if (channel->ack_due && paths->frame_paths[0])
		send_header_only(channel, paths->frame_paths[0]);
}

/* ---- Acks, and frames that are retained until their ack ---- */

static void stop_retaining(struct frame **slot)
{
	struct frame *frame = *slot;
	if (!frame)
		return;
	*slot = NULL;
	frame->is_retained = false;
	if (!list_linked(&frame->node)) /* else the link still holds it, and on_sent frees it */
		frame_release(frame);
}

/* Headers may overtake each other, so an ack that is out of date is no error. */
bool channel_handle_acks(struct channel *channel, const struct frame_header *header)
{
	for (enum lane i = 0; i < LANES; i++) {
		struct send_lane *lane = &channel->tx[i];
		int32_t newly_acked = (int32_t)(header->consumed[i] - (uint32_t)lane->acked);
		if (newly_acked > (int64_t)(lane->sent - lane->acked))
			return false;
		for (; newly_acked > 0; newly_acked--)
			stop_retaining(&lane->retained[lane->acked++ % LANE_CREDITS]);
	}
	return true;
}

void channel_link_closed(struct path *path)
{
	struct channel *channel = path->peer->channel;
	for (enum lane lane = 0; lane < LANES; lane++) {
		struct frame **retained = channel->tx[lane].retained;
		for (size_t i = 0; i < LANE_CREDITS; i++)
			if (retained[i] && retained[i]->path == path)
				retained[i]->path = NULL;
	}
	frames_release(&path->frames->posted);
	path->frames->sends = 0;
	path->frames->probe_sent_at = 0;
	channel->ack_due = true; /* the last ack may have been lost with the link */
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
	for (enum lane lane = 0; lane < LANES; lane++) {
		list_init(&channel->tx[lane].unsent);
		list_init(&channel->rx[lane].unread);
	}
}

void channel_discard_unsent(struct channel *channel)
{
	for (enum lane lane = 0; lane < LANES; lane++) {
		frames_release(&channel->tx[lane].unsent);
		for (size_t i = 0; i < LANE_CREDITS; i++)
			stop_retaining(&channel->tx[lane].retained[i]);
	}
}
