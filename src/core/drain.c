#include "core/drain.h"

#include "am/am.h"

enum {
	/* A version 1 peer may send a new message after each refusal, and so never fall silent. */
	MAX_V1_ROUNDS = 16,
};

struct drain {
	struct op op;
	struct peers *peers;
	/* In the callback queue, so that it never runs between the end of an operation and a
	 * callback that submits the next one. */
	struct task check;
	int cancel_status;
};

_Static_assert(sizeof(struct drain) <= OP_SIZE, "a drain must fit in the table of operations");

/* ---- One peer ---- */

/* A handler that is running has not answered yet, and its answer must come first. */
void drain_tell(struct peer *peer)
{
	if (peer->handlers == HANDLERS_RUNNING)
		return;
	while (peer->drain.told < peer->peers->drain_stage) {
		bool is_first = ++peer->drain.told == DRAIN_FINISHING;
		if (peer->version >= 2)
			channel_answer_status(peer->channel,
					      is_first ? RECORD_DRAINING : RECORD_DRAINED, 0, 0);
	}
}

/* Each round is a probe. Its echo follows the messages that the peer has sent so far, and acks the
 * answers that have reached it. The peer is dropped after a round that brings no new message. */
static void part_from_v1(struct peer *peer)
{
	const struct send_lane *answers = &peer->channel->tx[LANE_ANSWER];
	struct peer_drain *drain = &peer->drain;
	struct path *path = peer->paths.frame_paths[0];
	if (!path || path->probes.echoed < path->probes.wanted)
		return;
	if (answers->acked >= drain->awaited_answers) {
		bool is_quiet = drain->rounds > 0 &&
				drain->awaited_answers == answers->packed_mark &&
				!channel_has_unread(peer->channel, LANE_REQUEST);
		if (is_quiet || drain->rounds++ == MAX_V1_ROUNDS) {
			peer_drop(peer, -ESHUTDOWN, "this side has shut down");
			return;
		}
		drain->awaited_answers = answers->packed_mark;
	}
	path_probe(path);
}

NOINLINE void drain_advance(struct peer *peer)
{
	if (peer->peers->drain_stage == DRAIN_FINISHING)
		drain_check_soon(peer->peers);
	if (!peer_is_up(peer))
		return;
	drain_tell(peer);
	if (peer->drain.remote == DRAIN_PARTING &&
	    op_queue_has_finished(&peer->op_queue, peer->drain.last_serial))
		peer_drop(peer, -ESHUTDOWN, "it has shut down");
	else if (peer->drain.told == DRAIN_PARTING && peer->version < 2)
		part_from_v1(peer);
}

NOINLINE void drain_handle_record(struct peer *peer, const struct record *record)
{
	enum drain_stage stage = record->type == RECORD_DRAINING ? DRAIN_FINISHING : DRAIN_PARTING;
	if (peer->version < 2 || stage != peer->drain.remote + 1) {
		peer_drop_malformed(peer, "a stage of a drain that is out of turn");
		return;
	}
	peer->drain.remote = stage;
	peer->drain.last_serial = peer->op_queue.last_serial;
	if (stage == DRAIN_FINISHING)
		outbox_refuse_unhandled(peer);
	peer_schedule_send(peer);
}

/* ---- The operation ---- */

/* A peer that this side is still dialling cannot be told, and has nothing to finish at the end. */
static void enter_stage(struct peers *peers, enum drain_stage stage)
{
	struct peer *peer;
	peers->drain_stage = stage;
	for (size_t i = 0; (peer = table_next(&peers->table, &i));) {
		if (peer_is_up(peer))
			peer_schedule_send(peer);
		else if (peer->state == PEER_DIALLING && stage == DRAIN_PARTING)
			peer_drop(peer, -ESHUTDOWN, "this side has shut down");
	}
}

/* All peers stay until then, because the answer to one peer may need an operation on another. */
static bool work_has_ended(struct peers *peers)
{
	const struct peer *peer;
	for (size_t i = 0; (peer = table_next(&peers->table, &i));)
		if (peer->am->request_count + peer->op_queue.ops + peer->op_queue.flush_count > 0)
			return false;
	return true;
}

static void check(struct task *task)
{
	struct drain *drain = container_of(task, struct drain, check);
	struct peers *peers = drain->peers;
	if (peers->allocated == 0)
		op_end(&drain->op, drain->cancel_status);
	else if (peers->drain_stage == DRAIN_FINISHING && work_has_ended(peers))
		enter_stage(peers, DRAIN_PARTING);
}

void drain_check_soon(struct peers *peers)
{
	if (peers->drain)
		loop_defer_callback(peers->loop, &peers->drain->check);
}

/* The operation still ends only after the last FABRT_EVENT_PEER_DOWN. */
static void cancel(struct op *op, int status)
{
	struct drain *drain = container_of(op, struct drain, op);
	struct peers *peers = drain->peers;
	struct peer *peer;
	if (drain->cancel_status || (status == -ETIMEDOUT && peers->open == 0))
		return;
	drain->cancel_status = status;
	peers->drain_stage = DRAIN_PARTING;
	for (size_t i = 0; (peer = table_next(&peers->table, &i));)
		peer_drop(peer, -ESHUTDOWN, "this side has shut down, and its drain %s",
			  status == -ETIMEDOUT ? "has timed out" : "has been cancelled");
}

static void report(struct task *task)
{
	struct drain *drain = container_of(task, struct drain, op.report);
	task_cancel(&drain->check);
	drain->peers->drain = NULL;
	drain->peers->drain_stage = DRAIN_NONE;
	op_report_alone(&drain->op, 0);
}

int drain_start(struct peers *peers, const fabrt_op_t *options)
{
	static const struct op_type type = {"drain", cancel};
	if (peers->drain)
		return fail(-EALREADY, "the runtime is already draining");
	struct op *op = op_new(peers->loop, &type, report);
	if (!op)
		return -ENOMEM;
	struct drain *drain = peers->drain = container_of(op, struct drain, op);
	drain->peers = peers;
	drain->cancel_status = 0;
	task_init(&drain->check, check);
	op_accept(op, options);
	enter_stage(peers, DRAIN_FINISHING);
	drain_check_soon(peers);
	return 0;
}
