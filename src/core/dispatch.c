#include "core/dispatch.h"

#include "am/am.h"
#include "core/drain.h"
#include "rma/emulated.h"
#include "rma/native.h"
#include "rma/rkeys.h"
#include "rma/traffic.h"

/* ---- Receiving ---- */

static void dispatch_record(struct peer *peer, const struct record *record)
{
	switch (record->type) {
	case RECORD_SEND:
	case RECORD_CALL:
	case RECORD_REPLY:
		am_handle_message(peer, record);
		break;
	case RECORD_MESSAGE_PART:
	case RECORD_REPLY_PART:
		am_handle_part(peer, record);
		break;
	case RECORD_ATOMIC:
		serve_atomic(peer, record);
		break;
	case RECORD_GIVEN_UP:
		serve_handle_given_up(peer, record);
		break;
	case RECORD_DONE:
	case RECORD_CALL_PENDING:
		outbox_handle_answer(peer, record);
		break;
	case RECORD_HANDLED:
		outbox_handle_handled(peer, record);
		break;
	case RECORD_WRITE:
		emulated_handle_write(peer, record);
		break;
	case RECORD_READ:
		emulated_handle_read(peer, record);
		break;
	case RECORD_PIECE_DONE:
		emulated_handle_piece_done(peer, record);
		break;
	case RECORD_NOTIFY:
	case RECORD_NOTIFY_LAST:
	case RECORD_NOTIFY_FAILED:
		emulated_handle_notify(peer, record);
		break;
	case RECORD_NOTIFIED:
		transfer_handle_notified(peer, record);
		break;
	case RECORD_RKEY_REQUEST:
		rkeys_handle_request(peer, record);
		break;
	case RECORD_RKEY_REPLY:
		rkeys_handle_reply(peer, record);
		break;
	case RECORD_RKEY_REVOKE:
		rkeys_handle_revoke(peer, record);
		break;
	case RECORD_RKEY_RELEASE:
		rkeys_handle_release(peer, record);
		break;
	case RECORD_LINK_REQUEST:
	case RECORD_LINK_CLOSED:
		paths_handle_record(peer, record);
		break;
	case RECORD_TRAFFIC:
		traffic_handle_report(peer, record);
		break;
	case RECORD_DRAINING:
	case RECORD_DRAINED:
		drain_handle_record(peer, record);
		break;
	case RECORD_TYPES: /* record_decode accepts no other type */
		break;
	}
}

/* Beyond its own share, a peer's unsent answers may take a quarter of the buffer budget, so that
 * one peer which has stopped reading leaves room for the others. */
NOINLINE static bool may_exceed_answer_share(const struct peer *peer)
{
	const struct budget *budget = &peer->peers->budget;
	return !budget->is_short &&
	       peer->channel->unsent_answer_bytes <=
		       min_u64(peer->loop->settings.queue_bytes, budget->limit / 4);
}

/* While a lane is not accepted, its records stay in their frames and the peer soon runs out of
 * credit. That holds back a peer that does not read its answers, or that sends faster than a device
 * copies. */
static bool accepts(const struct peer *peer, enum lane lane)
{
	const struct channel *channel = peer->channel;
	bool is_paused = peer->am->is_paused && !peer->peers->drain_stage;
	if (lane == LANE_REQUEST && (is_paused || list_linked(&peer->in_budget_queue)))
		return false;
	if (lane == channel->transfer_lane &&
	    (peer->rma->target_copy_bytes > MAX_TARGET_COPY_BYTES ||
	     peer->queued_events >= MAX_QUEUED_EVENTS))
		return false;
	return channel->unsent_answer_bytes <= channel->answer_share ||
	       may_exceed_answer_share(peer);
}

static bool is_ready(const struct peer *peer, enum lane lane)
{
	return channel_has_unread(peer->channel, lane) && accepts(peer, lane) &&
	       (lane != LANE_REQUEST || peer->handlers == HANDLERS_IDLE);
}

/* Answers come first. Transfers come before messages, except after they have used up a time slice
 * or the room for answers. Returns LANE_NONE if no lane may be read. */
static enum lane next_lane(const struct peer *peer)
{
	if (channel_has_unread(peer->channel, LANE_ANSWER) || peer->am->sends_to_complete > 0)
		return LANE_ANSWER;
	if (is_ready(peer, LANE_TRANSFER) &&
	    !(peer->dispatches_requests_first && is_ready(peer, LANE_REQUEST)))
		return LANE_TRANSFER;
	return is_ready(peer, LANE_REQUEST) ? LANE_REQUEST : LANE_NONE;
}

/* Leaves the request lane to the handler task. That task handles only what has arrived by now, so
 * that a later message does not overtake a callback which is queued behind the task. */
NOINLINE static void queue_handlers(struct peer *peer)
{
	peer->handlers = HANDLERS_QUEUED;
	peer->handlers_end = peer->channel->rx[LANE_REQUEST].arrived;
	loop_defer_callback(peer->loop, &peer->handler_task);
}

/* Whether the request, which has just been read, has to stay in its lane for now. */
static bool must_wait(struct peer *peer, const struct record *record)
{
	if (peer->loop->progress_thread && am_runs_handler(peer, record)) {
		queue_handlers(peer);
		return true;
	}
	return am_may_need_budget(peer, record) && !am_admit(peer, record);
}

/* Dispatches one of the lane's records. Returns false if there is none that may be dispatched. */
static bool dispatch_one(struct peer *peer, enum lane lane)
{
	struct record record;
	if (lane == LANE_ANSWER && peer->am->sends_to_complete > 0) {
		outbox_complete_send(peer);
		return true;
	}
	if ((lane != LANE_ANSWER && !accepts(peer, lane)) ||
	    !channel_next_record(peer->channel, lane, &record))
		return false;
	if (lane == LANE_REQUEST && must_wait(peer, &record)) {
		channel_unread_record(peer->channel, lane, &record);
		return false;
	}
	if (lane != LANE_ANSWER)
		peer->last_request_lane = lane;
	dispatch_record(peer, &record);
	return true;
}

/* No frame arrives meanwhile, so no other lane can gain priority. Returns false if the time slice
 * has ended. */
static bool dispatch_lane(struct peer *peer, enum lane lane)
{
	while (peer_is_up(peer) && dispatch_one(peer, lane))
		if (!loop_has_time(peer->loop))
			return false;
	return true;
}

/* Each call of dispatch_lane has a constant lane, so that the compiler removes the others' checks.
 */
FAST_PATH NOINLINE static bool dispatch_lanes(struct peer *peer)
{
	bool has_time = true;
	while (has_time && peer_is_up(peer)) {
		enum lane lane = next_lane(peer);
		if (lane == LANE_NONE)
			break;
		has_time = lane == LANE_ANSWER	  ? dispatch_lane(peer, LANE_ANSWER)
			   : lane == LANE_REQUEST ? dispatch_lane(peer, LANE_REQUEST)
						  : dispatch_lane(peer, LANE_TRANSFER);
	}
	return has_time;
}

/* When the time slice ends, the peer goes to the back of the task queue, so peers take turns. */
void dispatch_received(struct peer *peer)
{
	peer_schedule_send(peer);
	if (!dispatch_lanes(peer)) {
		peer->dispatches_requests_first = !peer->dispatches_requests_first;
		loop_defer(peer->loop, &peer->receive_task);
		return;
	}
	peer->dispatches_requests_first = peer->last_request_lane == LANE_TRANSFER &&
					  channel_has_unread(peer->channel, LANE_REQUEST);
}

void dispatch_receive_task(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, receive_task);
	dispatch_received(peer);
	if (peer->handlers == HANDLERS_IDLE)
		budget_end_turn(peer);
}

static void run_handlers(struct peer *peer)
{
	struct channel *channel = peer->channel;
	struct record record;
	while (peer_is_up(peer) && accepts(peer, LANE_REQUEST) &&
	       channel_next_record(channel, LANE_REQUEST, &record)) {
		if (channel_request_frame(channel)->number >= peer->handlers_end ||
		    (am_may_need_budget(peer, &record) && !am_admit(peer, &record))) {
			channel_unread_record(channel, LANE_REQUEST, &record);
			return;
		}
		peer->last_request_lane = LANE_REQUEST;
		dispatch_record(peer, &record);
		peer_schedule_send(peer); /* the next handler may be slow */
		if (!loop_has_time(peer->loop))
			return;
	}
}

void dispatch_handler_task(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, handler_task);
	bool was_up = peer_is_up(peer);
	peer->handlers = HANDLERS_RUNNING;
	run_handlers(peer);
	peer->handlers = HANDLERS_IDLE;
	budget_end_turn(peer);
	if (peer_is_up(peer))
		loop_defer(peer->loop, &peer->receive_task);
	else if (was_up)
		loop_defer(peer->loop, &peer->teardown);
	if (peer_is_up(peer) && peer->liveness.end_status)
		loop_timer(peer->loop, &peer->liveness.leave_timer, 0);
}

bool dispatch_drain(struct peer *peer)
{
	return dispatch_lanes(peer) && (peer->handlers == HANDLERS_IDLE || !peer_is_up(peer));
}

FAST_PATH void dispatch_on_frame(struct post *post, size_t len)
{
	struct frame *frame = container_of(post, struct frame, post);
	struct path *path = frame->path;
	struct peer *peer = path->peer;
	int flags = peer_is_dropped(peer) ? -ENOTCONN : channel_receive(frame, len);
	if (flags < 0)
		return;
	if (flags & FRAME_PROBE)
		rkeys_sync_devices(peer); /* the echo will confirm the peer's writes */
	if (flags & FRAME_ECHO)
		native_handle_echo(path);
	peer_schedule_send(peer);
	if (list_linked(&peer->receive_task.queued) || !loop_has_time(peer->loop))
		loop_defer(peer->loop, &peer->receive_task);
	else
		dispatch_received(peer);
	peer->op_queue.acked_answers = peer->channel->tx[LANE_ANSWER].acked;
	if (op_queue_has_waiters(&peer->op_queue))
		op_queue_advance(peer);
}

/* ---- Sending ---- */

/* Nothing may overtake a notification or an rkey request. */
static int pack_transfers(struct peer *peer)
{
	int rc = transfer_pack_notifications(peer);
	if (rc == 0)
		rc = rkeys_pack_requests(peer);
	return rc < 0 ? rc : emulated_pack(peer);
}

/* Packs and sends one frame's worth of messages, or of transfers. Returns whether a frame was sent
 * and more is waiting. In wire version 1 both go into the same lane, and may share a frame. */
static bool send_some(struct peer *peer, bool transfers)
{
	struct channel *channel = peer->channel;
	int rc = 0;
	if (!channel_holds_requests(channel))
		rc = transfers ? pack_transfers(peer) : outbox_pack(peer);
	if (rc == -ENOMEM)
		peer_drop(peer, rc, "there is no memory for a frame");
	return channel_send(channel, transfers ? channel->transfer_lane : LANE_REQUEST) &&
	       rc == -EAGAIN;
}

/* Messages and transfers take turns, frame by frame. Whichever was the last to get a frame sent
 * goes second next time, since the two may compete for credit or for room on the link. */
static void send_requests(struct peer *peer)
{
	struct channel *channel = peer->channel;
	if (!rma_has_records(peer->rma) && list_empty(&channel->tx[LANE_TRANSFER].unsent)) {
		while (send_some(peer, false))
			continue;
		return;
	}
	bool has_more[2] = {true, true};
	for (bool transfers = peer->sends_transfers_first; has_more[0] || has_more[1];
	     transfers = !transfers) {
		if (has_more[transfers] && (has_more[transfers] = send_some(peer, transfers)))
			peer->sends_transfers_first = !transfers;
	}
}

static void send_answers(struct peer *peer)
{
	struct channel *channel = peer->channel;
	const struct send_lane *answers = &channel->tx[LANE_ANSWER];
	if (peer->paths.is_multipath) {
		struct record record;
		channel_resend(channel);
		while (peer->paths.records_due && paths_next_record(peer, &record))
			channel_answer(channel, &record);
	}
	channel_send(channel, LANE_ANSWER);
	/* The peer delays its acks. If a flush or a request waits for one, a probe forces it. */
	uint64_t awaited =
		max_u64(op_queue_awaited_answers(&peer->op_queue), channel->hold_requests_until);
	if (min_u64(awaited, answers->sent) > answers->acked && peer->paths.frame_paths[0])
		path_probe(peer->paths.frame_paths[0]);
}

/* Answers go first. But on a link that is full they would take all the room that comes free, so
 * there requests go first in every other send task. */
static void send_frames(struct peer *peer)
{
	struct channel *channel = peer->channel;
	bool requests_first = channel->link_was_full && !channel->sent_requests_first;
	channel->link_was_full = false;
	channel->sent_requests_first = requests_first;
	if (requests_first) {
		channel_send_headers(channel);
		send_requests(peer);
	}
	send_answers(peer);
	send_requests(peer);
	channel_send_headers(channel);
	if (is_ready(peer, LANE_REQUEST) || is_ready(peer, LANE_TRANSFER))
		loop_defer(peer->loop, &peer->receive_task);
}

/* The span after a native one may be emulated, and the reverse. So frames are sent once more, and
 * the task runs again if need be. */
NOINLINE static void send_native(struct peer *peer)
{
	if (peer_is_up(peer))
		native_post(peer);
	if (!peer_is_up(peer))
		return;
	bool had_native = !transfer_queue_is_empty(&peer->rma->native_queue);
	send_frames(peer);
	if (!had_native && !transfer_queue_is_empty(&peer->rma->native_queue))
		peer_schedule_send(peer);
}

/* Frames go before native pieces, so that small operations do not wait behind this turn's bulk. */
static void send_all(struct peer *peer)
{
	struct rma_peer *rma = peer->rma;
	if (rma_may_fetch(rma))
		emulated_start_fetches(peer);
	if (traffic_is_unreported(rma))
		traffic_report_if_due(peer);
	send_frames(peer);
	if (rma_has_native_work(rma))
		send_native(peer);
	if (rma_may_fetch(rma))
		peer_schedule_send(peer);
}

FAST_PATH void dispatch_send_task(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, send_task);
	const struct channel *channel = peer->channel;
	if (peer_is_draining(peer))
		drain_advance(peer);
	if (peer_is_up(peer))
		send_all(peer);
	if (!timer_running(&peer->send_retry))
		peer->send_retries = 0;
	if (!peer_is_dropped(peer))
		liveness_update(peer, channel->unsent_answer_bytes > 0 ||
					      channel_holds_requests(channel) ||
					      am_awaits_parts(peer->am) ||
					      peer->drain.told == DRAIN_PARTING ||
					      !list_empty(&peer->rma->revoked_exports));
}

/* This lets a handler reply and then disconnect. The ack tells a flush at the peer that its reply
 * has arrived. */
void dispatch_final_send(struct peer *peer)
{
	traffic_report(peer);
	drain_tell(peer);
	channel_ack_final(peer->channel);
	channel_send(peer->channel, LANE_ANSWER);
	channel_send_headers(peer->channel);
}
