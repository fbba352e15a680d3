#include "core/lifecycle.h"

#include "core/dial.h"
#include "core/dispatch.h"
#include "core/drain.h"
#include "core/mapped.h"
#include "rma/native.h"
#include "rma/rkeys.h"
#include "runtime/heap.h"
#include "runtime/log.h"

/* One allocation holds every layer's state for a peer, and one for a path. */
struct whole_peer {
	struct peer peer;
	struct channel channel;
	struct am_peer am;
	struct rma_peer rma;
};

struct whole_path {
	struct path path;
	struct path_frames frames;
	struct rma_path rma;
};

/* ---- Path events ---- */

static struct path *new_path(void)
{
	struct whole_path *whole = heap_alloc_zeroed(sizeof *whole);
	if (!whole)
		return NULL;
	whole->path.frames = &whole->frames;
	whole->path.rma = &whole->rma;
	list_init(&whole->frames.posted);
	rma_path_init(&whole->path);
	return &whole->path;
}

static int on_link_created(struct path *path)
{
	native_link_created(path);
	return channel_post_receives(path);
}

/* Devices are synced here, because the link closed record that follows tells the peer that none of
 * its writes on the link can still take effect. */
static void on_link_closed(struct path *path)
{
	channel_link_closed(path);
	rkeys_sync_devices(path->peer);
	native_link_closed(path);
}

static void announce(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, announce);
	if (peer->was_up && !peer->is_announced) {
		peer->is_announced = true;
		peer_emit_now(peer, FABRT_EVENT_PEER_UP, (fabrt_result_t){0}, NULL);
	}
	dial_report(peer);
}

static void on_first_link_up(struct peer *peer)
{
	dial_stop(peer);
	peer_set_state(peer, PEER_UP);
	peer->was_up = true;
	sharing_start(peer);
	liveness_restart(peer);
	log_line(&peer->loop->settings, LOG_INFO, "peer %s is up", peer->address);
	loop_deliver(peer->loop, &peer->announce);
	op_queue_advance(peer);
	rma_peer_up(peer);
	dispatch_received(peer); /* frames may arrive before the rail reports that the link is up */
}

static const struct path_events path_events = {
	.new_path = new_path,
	.link_created = on_link_created,
	.link_closed = on_link_closed,
	.close_confirmed = native_repost,
	.first_link_up = on_first_link_up,
	.no_link = dial_no_link,
	.drain_received = dispatch_drain,
};

/* ---- Teardown ---- */

/* A link can take seconds to close, and other peers may be waiting for the buffer budget. */
static void release_budget(struct peer *peer)
{
	budget_end_turn(peer);
	am_discard_partial(peer);
	channel_discard_unsent(peer->channel);
	credit_discard(peer->channel);
}

static void close_connections(struct peer *peer)
{
	if (peer->was_up && (peer->status == -ECANCELED || peer->status == -ESHUTDOWN))
		dispatch_final_send(peer);
	dial_stop(peer);
	peer_set_state(peer, PEER_CLOSING);
	sharing_stop(peer);
	paths_close(peer);
	liveness_stop(peer);
	release_budget(peer);
	peer_continue_teardown(peer);
}

/* Whether a callback about the peer may still be due. If none can be, the loop frees the peer
 * without waiting for a step, because a target that only offers memory may never step. */
static bool may_have_callbacks(const struct peer *peer)
{
	return !peer->loop->progress_thread || peer->is_dialler || peer->op_queue.last_serial > 0 ||
	       peer->queued_events > 0 || !list_empty(&peer->loop->listeners);
}

/* No link or device copy touches memory for this peer any more, so buffers can be returned. */
static void end_operations(struct peer *peer)
{
	peer_set_state(peer, PEER_ENDING);
	loop_deliver(peer->loop, &peer->announce);
	op_queue_abort(peer);
	task_cancel(&peer->receive_task);
	task_cancel(&peer->handler_task);
	rma_peer_destroy(peer);
	serve_discard_requests(peer);
	channel_discard_unsent(peer->channel); /* answers of device copies that have ended since */
	channel_discard_received(peer->channel);
	paths_destroy(peer);
	if (may_have_callbacks(peer)) {
		loop_defer_callback(peer->loop, &peer->teardown); /* behind those callbacks */
	} else {
		peer->is_announced = false;
		task_cancel(&peer->announce);
		loop_defer(peer->loop, &peer->teardown);
	}
}

static void free_peer(struct peer *peer)
{
	if (peer->is_announced)
		peer_emit_now(peer, FABRT_EVENT_PEER_DOWN, (fabrt_result_t){0},
			      &(struct failure){peer->status, peer->keeps_rkeys, "the connection",
						peer->why});
	task_cancel(&peer->send_task);
	task_cancel(&peer->sharing.task);
	task_cancel(&peer->op_queue.writable);
	loop_timer_stop(peer->loop, &peer->send_retry);
	peer->peers->allocated--;
	drain_check_soon(peer->peers);
	table_remove(&peer->peers->table, peer);
}

static void run_teardown(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, teardown);
	if (peer->handlers == HANDLERS_RUNNING)
		return; /* a handler uses the peer's frames; its task resumes the teardown */
	if (peer->state == PEER_DROPPED)
		close_connections(peer);
	else if (peer->state == PEER_CLOSING)
		end_operations(peer);
	else
		free_peer(peer);
}

/* ---- Creation ---- */

static int new_peer(fabrt_t *rt, enum peer_state state, struct peer **made)
{
	struct peers *peers = &rt->peers;
	if (peers->open >= rt->loop.settings.max_peers)
		return fail(-EBUSY, "this runtime has %zu peers, which is max_peers", peers->open);
	struct whole_peer *whole = table_add(&peers->table);
	if (!whole)
		return fail(-ENOMEM, "no memory for another peer");
	*whole = (struct whole_peer){.peer = {.peers = peers,
					      .loop = &rt->loop,
					      .state = state,
					      .is_dialler = state == PEER_DIALLING,
					      .sharing.busy_socket = -1,
					      .channel = &whole->channel,
					      .am = &whole->am,
					      .rma = &whole->rma}};
	struct peer *peer = &whole->peer;
	list_init(&peer->accepting);
	list_init(&peer->in_budget_queue);
	task_init(&peer->send_task, dispatch_send_task);
	task_init(&peer->receive_task, dispatch_receive_task);
	task_init(&peer->handler_task, dispatch_handler_task);
	task_init(&peer->sharing.task, mapped_task);
	task_init(&peer->announce, announce);
	task_init(&peer->teardown, run_teardown);
	paths_init(peer);
	op_queue_init(&peer->op_queue);
	liveness_init(peer);
	channel_init(peer->channel, peer, &rt->channels);
	am_peer_init(peer, &rt->am);
	rma_peer_init(peer, &rt->rma);
	peers->open++;
	peers->allocated++;
	*made = peer;
	return 0;
}

int peer_connect(fabrt_t *rt, const char *address, const fabrt_op_t *options, struct peer **made)
{
	struct dial *dial;
	int rc = dial_new(&rt->rails, address, &dial);
	if (rc < 0)
		return rc;
	rc = new_peer(rt, PEER_DIALLING, made);
	if (rc < 0)
		dial_free(dial);
	else
		dial_start(dial, *made, options);
	return rc;
}

int peer_accept(fabrt_t *rt, struct control *control, struct peer **made)
{
	int rc = new_peer(rt, PEER_ACCEPTING, made);
	if (rc < 0)
		return rc;
	struct peer *peer = *made;
	list_append(&rt->peers.accepting, &peer->accepting);
	ip_format(&control->remote, peer->address);
	liveness_adopt_control(peer, control);
	return 0;
}

void peers_open(fabrt_t *rt)
{
	rt->peers = (struct peers){.loop = &rt->loop, .events = &path_events};
	table_init(&rt->peers.table, sizeof(struct whole_peer));
	budget_init(&rt->peers.budget, rt->loop.settings.buffer_bytes);
	buffers_init(&rt->peers.buffers);
	completions_init(&rt->peers.completions);
	list_init(&rt->peers.accepting);
}

void peers_drop_all(fabrt_t *rt)
{
	struct peer *peer;
	for (size_t i = 0; (peer = table_next(&rt->peers.table, &i));)
		peer_drop(peer, -ECANCELED, "the runtime is closing");
}

void peers_close(fabrt_t *rt)
{
	completions_destroy(&rt->peers.completions);
	buffers_destroy(&rt->peers.buffers);
	table_destroy(&rt->peers.table);
}
