/* The sending half of a channel: packs records into frames, and sends the frames. */
#include "channel/channel.h"

#include "wire/bytes.h"

/* Four large frames. On loopback, more would no longer stay in the cache. */
#define BASE_WINDOW (512 * KIB)

enum {
	/* A record is not split to use less room than this. */
	MIN_PART = 1024,
	/* channel_fill does not split a record to use less room than this. */
	MIN_FILL = 8 * 1024,
	/* Records with no more data than this share small frames well, however many there are. */
	SMALL_DATA = 256,
	/* A lane that has filled its window this often carries a stream, not a burst. Large frames
	 * then save enough system calls to be worth the receiver's memory. */
	STREAM_ROUNDS = 32,
	/* Credit does not bound a link's sends if the peer acks frames without reading them. */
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

/* A lane may exceed its window while it has requested no ack, since no ack might come otherwise. */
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

/* Call only when there is a frame to send. */
static bool may_send(struct channel *channel, struct send_lane *lane)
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

/* Brings the buffer budget up to date with the unsent answers. */
NOINLINE static void charge_answers(struct channel *channel)
{
	struct budget *budget = &channel->peer->peers->budget;
	size_t before = channel->charged_answer_bytes, unsent = channel->unsent_answer_bytes;
	channel->charged_answer_bytes = unsent > OWN_SHARE ? unsent - OWN_SHARE : 0;
	if (channel->charged_answer_bytes > before)
		budget_charge(budget, channel->charged_answer_bytes - before);
	else if (channel->charged_answer_bytes < before)
		budget_release(budget, before - channel->charged_answer_bytes);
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
	bool is_answer = lane == &channel->tx[LANE_ANSWER];
	if (!is_answer && (!list_empty(&lane->unsent) || !may_send(channel, lane)))
		return -EAGAIN;
	struct frame *frame = frame_new(channel->shared, frame_size(channel));
	if (!frame)
		return -ENOMEM;
	frame->number = list_empty(&lane->unsent)
				? lane->sent
				: open_frame(lane)->number + frame_units(channel, open_frame(lane));
	list_append(&lane->unsent, &frame->node);
	lane->opened = frame->number + 1;
	if (is_answer && channel->unsent_answer_bytes > OWN_SHARE)
		charge_answers(channel);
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
		/* On a slow link, a short frame delays a message in another lane less. */
		size_t needed = FRAME_HEADER_SIZE + record_size(record->type, record->len);
		if (lane == &channel->tx[LANE_TRANSFER])
			open_frame(lane)->size = (uint32_t)min_u64(
				open_frame(lane)->size, max_u64(lane->window.piece, needed));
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
	enum lane which = record_lane(record->type, channel->transfer_lane);
	struct send_lane *lane = &channel->tx[which];
	int rc = fits(lane, record) ? 0 : make_room(channel, lane, record);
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
	channel->hold_requests_until = channel->tx[LANE_ANSWER].opened;
	peer->op_queue.last_reply = channel->hold_requests_until;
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
	while (!list_empty(&lane->unsent) && open_frame(lane)->number >= opened) {
		struct frame *frame = open_frame(lane);
		channel->unsent_answer_bytes -= frame->len - FRAME_HEADER_SIZE;
		frame_release(frame);
	}
	size_t excess = channel->unsent_answer_bytes - unsent_bytes;
	if (excess > 0)
		open_frame(lane)->len -= (uint32_t)excess;
	channel->unsent_answer_bytes = unsent_bytes;
	lane->opened = opened;
	charge_answers(channel);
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
	channel->peer->op_queue.last_reply = channel->tx[LANE_ANSWER].opened;
	return 0;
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
	while (!list_empty(&lane->unsent) && may_send(channel, lane) && send_first(channel, which))
		continue;
	if (which == LANE_ANSWER && channel->charged_answer_bytes > 0)
		charge_answers(channel);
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

void channel_resend(struct channel *channel)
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

static bool send_header_only(struct channel *channel, struct path *path)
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

static void stop_retaining(struct channel *channel, struct frame *frame)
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
		lane->opened = number + 1;
		number += frame_units(channel, frame);
	}
	channel->hold_requests_until = lane->opened;
	op_queue_move_replies(&channel->peer->op_queue, lane->opened);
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
	charge_answers(channel);
}
