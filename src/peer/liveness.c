#include <inttypes.h>

#include "peer/peer.h"

enum {
	TICKS_PER_TIMEOUT = 8,
	LINK_CHECKS_PER_TIMEOUT = 16,
	MAX_MISSED_CHECKS = 3,
	/* A congested link loses packets, and then stands still until TCP sends them again. */
	MAX_MISSED_CHECKS_IF_SLOW = LINK_CHECKS_PER_TIMEOUT / 2,
};

/* A peer that is still dialling tries its next transport or its next round instead, if it has one.
 */
static void handle_disconnect(struct peer *peer, int status)
{
	if (peer->state == PEER_DIALLING && status != -EPROTO &&
	    (peer->paths.has_fallback || peer->liveness.dial_retries))
		paths_abandon(peer);
	else
		peer_drop_disconnected(peer, status);
}

static void probe_all_links(struct peer *peer)
{
	list_each (node, &peer->paths.all)
		if (path_is_up(path_at(node)))
			path_probe(path_at(node));
	peer_schedule_send(peer);
}

/* ---- Bytes that move ---- */

/* Samples a link on which nothing has been heard. Returns whether its bytes have moved since the
 * previous @round. The first sample of a silence has nothing to compare with.
 *
 * A stopped process's kernel still acknowledges bytes. So acks count only for the bytes ahead of
 * the probe, which explain why there is no echo yet. Later sends cannot hide a stopped peer. */
static bool bytes_have_moved(struct path *path, struct silence_sample *last, uint64_t round)
{
	struct link_progress now = {0};
	if (!path_is_up(path) || !link_ops(path->link)->progress ||
	    !link_ops(path->link)->progress(path->link, &now))
		return false;
	bool has_last = last->round && last->round + 1 == round;
	uint64_t probe_end = has_last ? last->probe_end : NEVER;
	bool probe_waits = probe_end == NEVER ? now.has_unsent : now.acked < probe_end;
	bool moved = has_last &&
		     (now.received > last->received || (now.acked > last->acked && probe_waits));
	if (probe_end == NEVER && !now.has_unsent && path->probes.sent > path->probes.echoed)
		probe_end = now.acked + now.unacked;
	*last = (struct silence_sample){round, now.received, now.acked, probe_end};
	return moved;
}

static bool any_bytes_have_moved(struct peer *peer)
{
	bool moved = false;
	list_each (node, &peer->paths.all)
		moved |= bytes_have_moved(path_at(node), &path_at(node)->liveness.at_tick,
					  peer->liveness.ticks);
	return moved;
}

/* ---- Silence of one link ---- */

static void schedule_link_check(struct peer *peer)
{
	struct timer *timer = &peer->liveness.link_check;
	if (peer->paths.is_multipath && peer_is_up(peer) && !timer_running(timer))
		loop_timer(peer->loop, timer, peer_timeout(peer) / LINK_CHECKS_PER_TIMEOUT);
}

/* A missed echo counts against a link only if the peer has shown in another way that it is alive.
 */
static void check_link(struct path *path, bool peer_is_alive)
{
	struct path_liveness *link = &path->liveness;
	struct peer *peer = path->peer;
	struct liveness *life = &peer->liveness;
	bool is_probed = path_is_up(path) && path->probes.wanted > path->probes.echoed;
	bool is_silent = is_probed && !path->heard;
	bool has_moved = is_silent && bytes_have_moved(path, &link->at_check, life->link_checks);
	bool echo_is_late = is_probed && path->probes.echoed < link->awaited_echo;
	if (echo_is_late && (path->heard || has_moved))
		life->slow_until = peer->loop->now + peer_timeout(peer);
	link->awaited_echo = path->probes.echoed + 1;
	path->heard = false;
	link->missed_checks = is_silent && !has_moved ? link->missed_checks + peer_is_alive : 0;
	unsigned limit =
		peer->loop->now < life->slow_until ? MAX_MISSED_CHECKS_IF_SLOW : MAX_MISSED_CHECKS;
	if (link->missed_checks >= limit && !path_is_essential(path))
		path_fail(path, -ETIMEDOUT);
}

/* Since the last link check. */
static bool any_link_was_heard(const struct peer *peer)
{
	list_each (node, &peer->paths.all)
		if (path_at(node)->heard)
			return true;
	return false;
}

/* When no link answers, a keepalive on the control connection tells failed links from a peer that
 * has stopped. */
static void on_link_check(struct timer *timer)
{
	struct peer *peer = container_of(timer, struct peer, liveness.link_check);
	struct liveness *life = &peer->liveness;
	bool any_heard = any_link_was_heard(peer);
	life->link_checks++;
	list_each (node, &peer->paths.all)
		check_link(path_at(node), any_heard || life->got_keepalive);
	life->got_keepalive = false;
	bool keeps_checking = peer_is_up(peer) && timer_running(&life->tick);
	life->silent_checks =
		keeps_checking && !any_heard ? life->silent_checks + !life->control_ended : 0;
	if (!keeps_checking)
		return;
	if (!any_heard)
		life->silent_check_at = peer->loop->now;
	probe_all_links(peer);
	schedule_link_check(peer);
	if (life->silent_checks > 1 && !life->control_ended)
		control_send_keepalive(peer->control);
}

/* ---- Silence of the peer ---- */

static void schedule_tick(struct peer *peer)
{
	struct liveness *life = &peer->liveness;
	uint64_t limit = min_u64(life->is_waiting ? peer_timeout(peer) : NEVER,
				 life->watch && peer_is_up(peer) ? life->watch : NEVER);
	if (limit == NEVER || peer_is_dropped(peer)) {
		loop_timer_stop(peer->loop, &life->tick);
		return;
	}
	life->tick_period = limit / TICKS_PER_TIMEOUT;
	loop_timer(peer->loop, &life->tick, life->tick_period);
	life->tick_due = life->tick.deadline;
	schedule_link_check(peer);
}

static void reset_silence(struct liveness *life)
{
	life->silence = life->silence_while_waiting = 0;
	life->heard = life->has_extended = false;
}

/* Returns the timeout that the silence has reached, or 0. */
static uint64_t expired_timeout(const struct peer *peer)
{
	const struct liveness *life = &peer->liveness;
	if (life->silence_while_waiting >= peer_timeout(peer))
		return peer_timeout(peer);
	return peer_is_up(peer) && life->silence >= life->watch ? life->watch : 0;
}

static void count_silence(struct peer *peer)
{
	struct liveness *life = &peer->liveness;
	if (any_bytes_have_moved(peer)) {
		reset_silence(life);
		probe_all_links(peer);
		return;
	}
	life->silence += life->watch_is_new ? 0 : life->tick_period;
	life->silence_while_waiting =
		life->is_waiting ? life->silence_while_waiting + life->tick_period : 0;
	uint64_t timeout = expired_timeout(peer);
	/* If this tick is late, this process has stalled and may not have read the echo yet. */
	if (timeout && !life->has_extended &&
	    peer->loop->now > life->tick_due + life->tick_period) {
		life->has_extended = true;
		life->silence /= 2;
		life->silence_while_waiting /= 2;
		timeout = 0;
	}
	if (timeout && peer_is_leaving(peer))
		handle_disconnect(peer, -ECONNRESET);
	else if (timeout)
		peer_drop(peer, -EHOSTDOWN, "it %s %" PRIu64 " ms",
			  peer_is_up(peer) ? "has been silent for" : "has not come up within",
			  timeout / MILLISECOND);
	else if (peer_is_up(peer))
		probe_all_links(peer);
}

/* A peer without a frame path or a control connection counts as waited on, because nothing but its
 * silence would show that it is gone. */
static bool is_waited_on(const struct peer *peer)
{
	const struct op_queue *queue = &peer->op_queue;
	return queue->ops > queue->idle_ops ||
	       op_queue_awaited_answers(queue) > queue->acked_answers ||
	       peer->liveness.awaits_answers || !peer->paths.frame_paths[0] ||
	       peer->liveness.control_ended;
}

static void on_tick(struct timer *timer)
{
	struct peer *peer = container_of(timer, struct peer, liveness.tick);
	struct liveness *life = &peer->liveness;
	life->is_waiting = is_waited_on(peer);
	life->ticks++;
	if (life->heard)
		reset_silence(life);
	else if (life->is_waiting || life->watch)
		count_silence(peer);
	life->watch_is_new = false;
	schedule_tick(peer);
}

NOINLINE static void start_waiting(struct peer *peer)
{
	struct liveness *life = &peer->liveness;
	if (life->is_waiting)
		return;
	if (life->heard)
		reset_silence(life);
	life->is_waiting = true;
	life->silence_while_waiting = 0;
	schedule_tick(peer);
}

void liveness_update(struct peer *peer, bool awaits_answers)
{
	struct liveness *life = &peer->liveness;
	life->awaits_answers = awaits_answers;
	if (!life->is_waiting && is_waited_on(peer))
		start_waiting(peer);
	if (life->control_ended && !paths_have_open_link(peer)) /* nothing more can arrive */
		loop_timer(peer->loop, &life->leave_timer, 0);
}

/* Never postpones a tick. Otherwise a watch that is set repeatedly would hide the silence. */
void liveness_watch(struct peer *peer, uint32_t timeout_ms)
{
	struct liveness *life = &peer->liveness;
	uint64_t watch = timeout_ms * MILLISECOND;
	if (watch == life->watch)
		return;
	life->watch = watch;
	life->silence = 0;
	life->watch_is_new = timer_running(&life->tick) &&
			     (!watch || life->tick_due <= clock_now() + watch / TICKS_PER_TIMEOUT);
	if (peer_is_up(peer) && !life->watch_is_new)
		schedule_tick(peer);
}

/* ---- The control connection ---- */

/* The listener answers a keepalive. The dialler acts on it, since only it can open other links. */
static void on_keepalive(void *owner)
{
	struct peer *peer = owner;
	if (!peer->is_dialler) {
		control_send_keepalive(peer->control);
		return;
	}
	if (!peer_is_up(peer) || !peer->paths.is_multipath)
		return;
	peer->liveness.got_keepalive = true;
	start_waiting(peer);
	probe_all_links(peer);
}

/* Whether the peer's only link is busy. A busy link can congest the network until the control
 * connection loses its TCP keepalives, although the peer is alive. A link that has received within
 * the last half timeout counts as busy: TCP keepalive needs longer than that to fail, so the
 * network still worked after the keepalives began to be lost. */
static bool has_busy_link(const struct peer *peer)
{
	const struct path *path = peer->paths.frame_paths[0];
	struct link_progress now = {.received_ago = NEVER};
	return path && link_ops(path->link)->progress &&
	       link_ops(path->link)->progress(path->link, &now) &&
	       ((peer->liveness.is_waiting && now.unacked > 0) ||
		now.received_ago < peer_timeout(peer) / 2);
}

/* Whether this side has sent a keepalive, and no link has been heard since. */
static bool awaits_keepalive(const struct peer *peer)
{
	return peer->liveness.silent_checks > 1 && !any_link_was_heard(peer);
}

/* The control connection uses one NIC, and the failure of that NIC need not end the other links. A
 * process that leaves closes the connection with FIN. A process that exits with a keepalive byte
 * unread sends RST instead, so RST after a keepalive also counts as its death, unless a link is
 * heard before the grace period ends. */
static bool survives_control_loss(const struct peer *peer, int status)
{
	bool has_left = peer->control->got_fin || (status == -ECONNRESET && awaits_keepalive(peer));
	return peer_is_up(peer) && paths_have_open_link(peer) && !has_left && status != -EPROTO &&
	       (peer->paths.is_multipath || has_busy_link(peer));
}

static void on_control_ended(void *owner, int status)
{
	struct peer *peer = owner;
	loop_unwatch(peer->loop, &peer->control->watch);
	peer->liveness.control_ended = true;
	if (peer_is_dropped(peer) || peer->liveness.end_status)
		return;
	if (survives_control_loss(peer, status)) /* from now on, probes replace TCP keepalive */
		start_waiting(peer);
	else if (status == -ECONNRESET && paths_have_open_link(peer))
		loop_timer(peer->loop, &peer->liveness.leave_timer, LAST_FRAMES_GRACE);
	else
		handle_disconnect(peer, status);
}

/* This loop may have been busy for the whole grace period. A link that knows that the peer has gone
 * breaks by itself once its last frames have been read, so the timer waits for that. */
static void on_leave_timer(struct timer *timer)
{
	struct peer *peer = container_of(timer, struct peer, liveness.leave_timer);
	const struct path *path = peer->paths.frame_paths[0];
	bool is_in_grace = path && !peer->liveness.end_status;
	if (is_in_grace && path->link->has_ended)
		loop_timer(peer->loop, timer, LAST_FRAMES_GRACE);
	else if (is_in_grace && peer->paths.is_multipath &&
		 survives_control_loss(peer, -ECONNRESET))
		start_waiting(peer);
	else
		handle_disconnect(peer, -ECONNRESET);
}

void liveness_adopt_control(struct peer *peer, struct control *control)
{
	static const struct control_events events = {.ended = on_control_ended,
						     .keepalive = on_keepalive};
	control->events = &events;
	control->owner = peer;
	peer->control = control;
	peer->version = control->version;
}

void liveness_close_control(struct peer *peer)
{
	loop_timer_stop(peer->loop, &peer->liveness.leave_timer);
	control_close(peer->control);
	peer->control = NULL;
	peer->liveness.control_ended = false;
}

/* ---- Starting and stopping ---- */

void liveness_init(struct peer *peer)
{
	struct liveness *life = &peer->liveness;
	*life = (struct liveness){.is_waiting = true};
	timer_init(&life->tick, on_tick);
	timer_init(&life->link_check, on_link_check);
	timer_init(&life->leave_timer, on_leave_timer);
	schedule_tick(peer);
}

void liveness_leave_to_dial(struct peer *peer)
{
	peer->liveness.dial_retries = true;
	loop_timer_stop(peer->loop, &peer->liveness.tick);
}

void liveness_restart(struct peer *peer)
{
	reset_silence(&peer->liveness);
	schedule_tick(peer);
}

void liveness_stop(struct peer *peer)
{
	loop_timer_stop(peer->loop, &peer->liveness.tick);
	loop_timer_stop(peer->loop, &peer->liveness.link_check);
	liveness_close_control(peer);
}
