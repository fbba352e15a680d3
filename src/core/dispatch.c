#include "core/dispatch.h"

#include "am/am.h"
#include "rma/emulated.h"
#include "rma/native.h"
#include "rma/rkeys.h"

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
	case RECORD_TYPES: /* record_decode accepts no other type */
		break;
	}
}

/* While this is false, requests stay in their frames and the peer soon runs out of credits. That
 * holds back a peer that does not read its answers, or that sends faster than a device copies. */
static bool accepts_requests(const struct peer *peer)
{
	return !peer->am->is_paused &&
	       peer->channel->unsent_answer_bytes <= peer->loop->settings.queue_bytes &&
	       peer->rma->target_copy_bytes <= MAX_TARGET_COPY_BYTES;
}

/* Dispatches one record, answers first. Returns false if there is none that may be dispatched. */
static bool dispatch_next(struct peer *peer)
{
	struct channel *channel = peer->channel;
	struct record record;
	if (!peer_is_up(peer))
		return false;
	if (peer->am->sends_to_complete > 0) {
		outbox_complete_send(peer);
		return true;
	}
	if (!(channel_has_unread(channel, LANE_ANSWER) &&
	      channel_next_record(channel, LANE_ANSWER, &record)) &&
	    !(peer_is_up(peer) && accepts_requests(peer) &&
	      channel_next_record(channel, LANE_REQUEST, &record)))
		return false;
	dispatch_record(peer, &record);
	return true;
}

/* When the time slice ends, the peer goes to the back of the task queue, so peers take turns. */
FAST_PATH NOINLINE void dispatch_received(struct peer *peer)
{
	peer_schedule_send(peer);
	while (dispatch_next(peer)) {
		if (!loop_has_time(peer->loop)) {
			loop_defer(peer->loop, &peer->receive_task);
			return;
		}
	}
}

void dispatch_receive_task(struct task *task)
{
	dispatch_received(container_of(task, struct peer, receive_task));
}

bool dispatch_drain(struct peer *peer)
{
	while (dispatch_next(peer))
		if (!loop_has_time(peer->loop))
			return false;
	return true;
}

void dispatch_on_frame(struct post *post, size_t len)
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
	peer->op_queue.acked_answer_frames = peer->channel->tx[LANE_ANSWER].acked;
	if (op_queue_has_waiters(&peer->op_queue))
		op_queue_advance(peer);
}

/* ---- Sending ---- */

/* Fills a request frame. Nothing may overtake a notification or an rkey request. Messages and
 * emulated pieces share the rest, and whichever of the two has filled one frame goes second in the
 * next. */
static int pack_requests(struct peer *peer)
{
	if (!rma_has_records(peer->rma))
		return outbox_pack(peer);
	int rc = transfer_pack_notifications(peer);
	if (rc == 0)
		rc = rkeys_pack_requests(peer);
	if (rc == 0)
		rc = peer->packs_messages_first ? outbox_pack(peer) : emulated_pack(peer);
	if (rc == 0)
		rc = peer->packs_messages_first ? emulated_pack(peer) : outbox_pack(peer);
	return rc;
}

static void send_requests(struct peer *peer)
{
	int rc;
	do {
		rc = channel_holds_requests(peer->channel) ? 0 : pack_requests(peer);
		if (!channel_send(peer->channel, LANE_REQUEST))
			break;
		peer->packs_messages_first = rc == -EAGAIN && !peer->packs_messages_first;
	} while (rc == -EAGAIN);
	if (rc == -ENOMEM)
		peer_drop(peer, rc, "there is no memory for a frame");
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

static void send_frames(struct peer *peer)
{
	send_answers(peer);
	send_requests(peer);
	channel_send_headers(peer->channel);
	if (channel_has_unread(peer->channel, LANE_REQUEST) && accepts_requests(peer))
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
	bool had_native = !list_empty(&peer->rma->native_queue);
	send_frames(peer);
	if (!had_native && !list_empty(&peer->rma->native_queue))
		peer_schedule_send(peer);
}

/* Frames go before native pieces, so that small operations do not wait behind this turn's bulk. */
static void send_all(struct peer *peer)
{
	struct rma_peer *rma = peer->rma;
	if (rma_may_fetch(rma))
		emulated_start_fetches(peer);
	send_frames(peer);
	if (rma_has_native_work(rma))
		send_native(peer);
	if (rma_may_fetch(rma))
		peer_schedule_send(peer);
}

void dispatch_send_task(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, send_task);
	const struct channel *channel = peer->channel;
	if (peer_is_up(peer))
		send_all(peer);
	if (!timer_running(&peer->send_retry))
		peer->send_retries = 0;
	if (!peer_is_dropped(peer))
		liveness_update(peer, channel->unsent_answer_bytes > 0 ||
					      channel_holds_requests(channel) ||
					      !list_empty(&peer->rma->revoked_exports));
}

/* This lets a handler reply and then disconnect. The ack tells a flush at the peer that its reply
 * has arrived. */
void dispatch_final_send(struct peer *peer)
{
	channel_ack_final(peer->channel);
	channel_send(peer->channel, LANE_ANSWER);
	channel_send_headers(peer->channel);
}
