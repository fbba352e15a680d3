#include "am/session.h"

#include <string.h>

#include "am/outbox.h"
#include "am/receiver.h"
#include "am/sender.h"
#include "am/serve.h"
#include "am/staged.h"
#include "am/target.h"
#include "peer/barrier.h"
#include "peer/paths.h"

/* More than a fabrt ever asks to read at once, so that reads hold up no message. */
#define MAX_BEING_COPIED (2 * STAGING_BUFFER_SIZE)

void am_open(struct am *am, struct loop *loop, struct regions *regions,
	     const struct am_hooks *hooks)
{
	*am = (struct am){.loop = loop, .regions = regions, .hooks = hooks};
	frames_init(&am->frames);
	buffers_init(&am->buffers);
	table_init(&am->copies, sizeof(struct staged));
	serve_open(am);
}

void am_close(struct am *am)
{
	serve_close(am);
	table_destroy(&am->copies);
	buffers_destroy(&am->buffers);
	frames_destroy(&am->frames);
}

/* ---- From frames to records ---- */

static void take_whole(struct session *session, const struct record *record)
{
	if (record->type == RECORD_REPLY)
		outbox_take(session, record);
	else
		serve_take(session, record);
}

static void close_assembly(struct session *session, struct assembly *assembly)
{
	if (assembly->bytes)
		buffers_put(&session->am->buffers, assembly->bytes, assembly->first.message.total);
	*assembly = (struct assembly){0};
}

RARE static void take_part(struct session *session, const struct record *part)
{
	struct assembly *assembly = &session->assemblies[record_lane(part->type)];
	struct record *whole = &assembly->first;
	if (!assembly->open || part->id != whole->id ||
	    part->len > whole->message.total - assembly->len) {
		peer_drop_malformed(&session->peer, "a stray part of a message");
		return;
	}
	if (assembly->bytes)
		memcpy(assembly->bytes + assembly->len, part->data, part->len);
	assembly->len += (uint32_t)part->len;
	if (assembly->len < whole->message.total)
		return;
	whole->status = assembly->bytes ? 0 : -ENOMEM;
	whole->data = assembly->bytes;
	whole->len = assembly->len;
	take_whole(session, whole);
	close_assembly(session, assembly);
}

static void take_message(struct session *session, const struct record *record)
{
	struct assembly *assembly = &session->assemblies[record_lane(record->type)];
	if (assembly->open || record->status < 0) {
		peer_drop_malformed(&session->peer, "the start of a message");
	} else if (record->len == record->message.total) {
		take_whole(session, record);
	} else {
		assembly->open = true;
		assembly->first = *record;
		assembly->bytes = buffers_get(&session->am->buffers, record->message.total);
		take_part(session, record);
	}
}

static void take_record(struct session *session, const struct record *record)
{
	switch (record->type) {
	case RECORD_SEND:
	case RECORD_CALL:
		if (record->message.timeout_ms)
			session->message_arrived_at = channel_arrival(&session->channel);
		take_message(session, record);
		break;
	case RECORD_REPLY:
		take_message(session, record);
		break;
	case RECORD_MESSAGE_PART:
	case RECORD_REPLY_PART:
		take_part(session, record);
		break;
	case RECORD_DONE:
	case RECORD_CALL_PENDING:
		outbox_take(session, record);
		break;
	case RECORD_HANDLED:
		outbox_take_handled(session, record);
		break;
	case RECORD_GIVEN_UP:
		serve_take_given_up(session, record);
		break;
	case RECORD_ATOMIC:
		target_atomic(session, record);
		break;
	case RECORD_WRITE:
		target_write(session, record);
		break;
	case RECORD_READ:
		target_read(session, record);
		break;
	case RECORD_NOTIFY:
	case RECORD_NOTIFY_LAST:
	case RECORD_NOTIFY_FAILED:
		target_notify(session, record);
		break;
	case RECORD_LINK_REQUEST:
	case RECORD_LINK_CLOSED:
		paths_take_record(&session->peer, record);
		break;
	default:
		session->am->hooks->take(session, record);
		break;
	}
}

/* A peer that does not take its answers, or outruns a device, soon runs out of credits. */
static bool takes_requests(const struct session *session)
{
	return !session->is_paused &&
	       session->channel.unsent_answers <= session->am->loop->settings.queue_bytes &&
	       session->being_copied <= MAX_BEING_COPIED;
}

static bool take_next(struct session *session)
{
	struct channel *channel = &session->channel;
	struct record record;
	if (!peer_is_up(&session->peer))
		return false;
	if (session->sends_handled > 0) {
		outbox_finish_send(session);
		return true;
	}
	if (!(channel_has_unread(channel, LANE_ANSWER) &&
	      receiver_next(channel, LANE_ANSWER, &record)) &&
	    !(peer_is_up(&session->peer) && takes_requests(session) &&
	      receiver_next(channel, LANE_REQUEST, &record)))
		return false;
	take_record(session, &record);
	return true;
}

/* What does not fit in the slice goes to the back of the tasks, so that peers take turns. */
FAST_PATH RARE static void take_records(struct session *session)
{
	struct peer *peer = &session->peer;
	peer_schedule_send(peer);
	while (take_next(session)) {
		if (!loop_has_time(peer->loop)) {
			loop_defer(peer->loop, &session->resume);
			return;
		}
	}
}

static void on_frame(struct channel *channel)
{
	struct session *session = container_of(channel, struct session, channel);
	struct peer *peer = &session->peer;
	peer_schedule_send(peer);
	if (list_linked(&session->resume.queued) || !loop_has_time(peer->loop))
		loop_defer(peer->loop, &session->resume);
	else
		take_records(session);
	peer->op_queue.replies_received = channel->lanes[LANE_ANSWER].acknowledged;
	if (barriers_waiting(&peer->op_queue))
		barriers_advance(peer);
}

static void on_probe(struct channel *channel)
{
	struct session *session = container_of(channel, struct session, channel);
	session->am->hooks->probed(session);
}

static void on_echo(struct path *path)
{
	session_of(path->peer)->am->hooks->echo(path);
}

static void resume(struct task *task)
{
	take_records(container_of(task, struct session, resume));
}

void session_pause(struct session *session, bool is_paused)
{
	session->is_paused = is_paused;
	if (!is_paused)
		peer_schedule_send(&session->peer); /* the pump sees what has waited */
}

/* ---- From records to frames ---- */

bool session_answer(struct session *session, struct record *record)
{
	struct channel *channel = &session->channel;
	if ((record->type == RECORD_PIECE_DONE ? channel_fill(channel, record)
					       : channel_put(channel, record)) == 0)
		return true;
	peer_drop(&session->peer, -ENOMEM, "there is no memory for an answer");
	return false;
}

void session_acknowledge(struct session *session, enum record_type type, uint64_t id, int status)
{
	struct record record;
	record.type = type;
	record.status = status;
	record.id = id;
	record.len = 0;
	record.value = 0;
	session_answer(session, &record);
}

void session_announce(struct session *session, struct record *record)
{
	if (session->peer.state == PEER_DROPPED || !session_answer(session, record))
		return;
	session->held_until = session->channel.lanes[LANE_ANSWER].opened;
	session->peer.op_queue.replied = session->held_until;
	peer_schedule_send(&session->peer);
}

/* Whichever of messages and bulk has filled a frame goes second in the next. */
static int pack_frame(struct session *session)
{
	const struct am_hooks *hooks = session->am->hooks;
	int rc = hooks->pack_urgent(session);
	if (rc == 0)
		rc = session->messages_first ? outbox_pack(session) : hooks->pack_bulk(session);
	if (rc == 0)
		rc = session->messages_first ? hooks->pack_bulk(session) : outbox_pack(session);
	return rc;
}

static void send_requests(struct session *session)
{
	int rc;
	do {
		rc = session_is_held(session) ? 0 : pack_frame(session);
		if (!sender_send(&session->channel, LANE_REQUEST))
			break;
		session->messages_first = rc == -EAGAIN && !session->messages_first;
	} while (rc == -EAGAIN);
	if (rc == -ENOMEM)
		peer_drop(&session->peer, rc, "there is no memory for a frame");
}

static void mend_paths(struct session *session)
{
	struct record record;
	sender_resend(&session->channel);
	while (session->peer.paths.owe_records && paths_next_record(&session->peer, &record))
		session_answer(session, &record);
}

void session_pump(struct peer *peer)
{
	struct session *session = session_of(peer);
	struct channel *channel = &session->channel;
	const struct lane_state *answers = &channel->lanes[LANE_ANSWER];
	if (peer->paths.is_multipath)
		mend_paths(session);
	sender_send(channel, LANE_ANSWER);
	/* Grants are lazy, so whatever waits for answers to arrive has to ask. */
	uint64_t awaited = max_u64(barriers_await_replies(&peer->op_queue), session->held_until);
	if (min_u64(awaited, answers->sent) > answers->acknowledged && peer->paths.frame_paths[0])
		path_probe(peer->paths.frame_paths[0]);
	send_requests(session);
	sender_send_due(channel);
	if (session_awaited(peer))
		peer_start_waiting(peer);
	if (channel_has_unread(channel, LANE_REQUEST) && takes_requests(session))
		loop_defer(peer->loop, &session->resume);
}

/* ---- The peer's life ---- */

void session_init(struct peer *peer, struct am *am)
{
	static const struct channel_events events = {on_frame, on_probe, on_echo};
	struct session *session = session_of(peer);
	session->am = am;
	channel_init(&session->channel, peer, &am->frames, &events);
	list_init(&session->outbox);
	list_init(&session->sends);
	list_init(&session->requests);
	task_init(&session->resume, resume);
}

void session_path_made(struct path *path)
{
	line_init(line_of(path), &session_of(path->peer)->channel);
}

int session_link_made(struct path *path)
{
	return receiver_post_receives(line_of(path));
}

void session_link_closed(struct path *path)
{
	sender_reclaim(line_of(path));
}

void session_redial(struct peer *peer)
{
	receiver_reset(&session_of(peer)->channel);
}

/* Frames may have come before the news that the link is up. */
void session_up(struct peer *peer)
{
	take_records(session_of(peer));
}

bool session_awaited(struct peer *peer)
{
	return session_of(peer)->channel.unsent_answers > 0 || session_is_held(session_of(peer));
}

/* So that a handler can reply and then disconnect, and a flush there learns that its reply came. */
void session_parting(struct peer *peer)
{
	struct channel *channel = &session_of(peer)->channel;
	receiver_own_up(channel);
	sender_send(channel, LANE_ANSWER);
	sender_send_due(channel);
}

/* Credits bound it, so it needs no slice. */
void session_hear_out(struct peer *peer)
{
	while (take_next(session_of(peer)))
		continue;
}

void session_destroy(struct peer *peer)
{
	struct session *session = session_of(peer);
	task_cancel(&session->resume);
	serve_forget(session);
	for (enum lane lane = 0; lane < LANES; lane++)
		close_assembly(session, &session->assemblies[lane]);
	channel_destroy(&session->channel);
}
