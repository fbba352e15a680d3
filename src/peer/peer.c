#include "peer/peer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "peer/barrier.h"
#include "peer/paths.h"
#include "runtime/log.h"

#define FIRST_PUMP_RETRY (50 * MICROSECOND)
#define SLOWEST_PUMP_RETRY (5 * MILLISECOND)

void peers_init(struct peers *peers, struct loop *loop, struct rails *rails,
		const struct peer_hooks *hooks)
{
	*peers = (struct peers){.loop = loop, .hooks = hooks, .rails = rails};
	table_init(&peers->table, hooks->size);
	list_init(&peers->expected);
}

void peers_drop_all(struct peers *peers)
{
	struct peer *peer;
	for (size_t i = 0; (peer = table_next(&peers->table, &i));)
		peer_drop(peer, -ECANCELED, "the runtime is closing");
}

void peers_destroy(struct peers *peers)
{
	table_destroy(&peers->table);
}

RARE const char *peer_explain(const struct peer *peer, const struct failure *failure,
			      char text[DETAIL_SIZE])
{
	snprintf(text, DETAIL_SIZE, "%s with peer %s failed: %s", failure->what, peer->address,
		 failure->why ? failure->why : status_text(failure->status));
	return text;
}

/* Teardown has three steps: close the connections; once the links have let go of all memory, end
 * the operations; and once their callbacks have run, say PEER_DOWN. */

static void free_peer(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, teardown);
	if (peer->was_up) {
		char detail[DETAIL_SIZE];
		struct failure failure = {.what = "the connection", .why = peer->why};
		fabrt_result_t result = {.status = peer->status,
					 .in_doubt = peer->keeps_keys,
					 .detail = peer_explain(peer, &failure, detail)};
		peer_fill_result(peer, &result);
		events_emit(peer->loop, FABRT_EVENT_PEER_DOWN, &result);
	}
	task_cancel(&peer->send_task);
	task_cancel(&peer->op_queue.writable);
	loop_timer_stop(peer->loop, &peer->send_retry);
	peer->peers->existing--;
	table_remove(&peer->peers->table, peer);
}

static void report_connect(struct peer *peer)
{
	struct dialler *dialler = peer->dialler;
	peer->dialler = NULL;
	if (dialler)
		dialler->report(dialler);
}

static void end_operations(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, teardown);
	report_connect(peer);
	op_queue_abort(peer);
	peer->peers->hooks->gone(peer);
	paths_destroy(peer);
	task->run = free_peer;
	loop_defer(peer->loop, task);
}

void peer_link_closed(struct peer *peer)
{
	if (peer->paths.links == 0 && peer->holds == 0)
		loop_defer(peer->loop, &peer->teardown);
}

void peer_release(struct peer *peer)
{
	peer->holds--;
	if (peer->state == PEER_DROPPED)
		peer_link_closed(peer);
}

static void close_connections(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, teardown);
	if (peer->was_up && peer->status == -ECANCELED)
		peer->peers->hooks->final_send(peer);
	if (peer->dialler)
		peer->dialler->halt(peer->dialler);
	task->run = end_operations;
	paths_close(peer);
	peer_link_closed(peer);
	control_close(peer->control);
	peer->control = NULL;
}

void peer_drop(struct peer *peer, int status, const char *format, ...)
{
	if (peer->state == PEER_DROPPED)
		return;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(peer->why, sizeof peer->why, format, arguments);
	va_end(arguments);
	log_line(&peer->loop->settings, status == -ECANCELED ? LOG_INFO : LOG_WARN,
		 "dropping peer %s: %s", peer->address, peer->why);
	peer->state = PEER_DROPPED;
	peer->status = status;
	peer->peers->open--;
	list_remove(&peer->expected);
	loop_timer_stop(peer->loop, &peer->liveness.tick);
	loop_timer_stop(peer->loop, &peer->hang_up);
	loop_defer(peer->loop, &peer->teardown);
}

RARE void peer_drop_malformed(struct peer *peer, const char *what)
{
	peer_drop(peer, -EPROTO, "it broke the protocol with %s", what);
}

void peer_lose(struct peer *peer, int status)
{
	if (peer->state == PEER_DIALLING && peer->dialler->has_fallback && status != -EPROTO) {
		paths_abandon(peer);
		return;
	}
	peer->peers->hooks->drain_received(peer);
	if (status == -ECONNRESET || status == -EPIPE || status == -ENOTCONN ||
	    timer_running(&peer->hang_up))
		peer_drop(peer, -ECONNRESET, "it has closed the connection, or died");
	else if (status == -ETIMEDOUT || status == -EHOSTUNREACH || status == -ENETUNREACH)
		peer_drop(peer, -EHOSTDOWN, "it has been cut off: %s", status_text(status));
	else if (status == -EPROTO)
		peer_drop_malformed(peer, "what it sent on the control connection or a local link");
	else
		peer_drop(peer, -ECONNRESET, "the link to its rail failed: %s",
			  status_text(status));
}

void peer_come_up(struct peer *peer)
{
	if (peer->dialler)
		peer->dialler->halt(peer->dialler);
	peer->state = PEER_UP;
	peer->was_up = true;
	list_remove(&peer->expected);
	liveness_restart(peer);
	paths_each(node, peer) if (path_at(node)->state == PATH_IDLE) path_resume(path_at(node));
	log_line(&peer->loop->settings, LOG_INFO, "peer %s is up", peer->address);
	fabrt_result_t result = {0};
	peer_fill_result(peer, &result);
	events_emit(peer->loop, FABRT_EVENT_PEER_UP, &result);
	report_connect(peer);
	barriers_advance(peer);
	peer->peers->hooks->up(peer);
}

void peer_start_over(struct peer *peer)
{
	loop_timer_stop(peer->loop, &peer->hang_up);
	control_close(peer->control);
	peer->control = NULL;
	peer->control_ended = false;
	paths_destroy(peer);
	peer->peers->hooks->redial(peer);
}

/* This loop may have spent the grace elsewhere, while the last frames lay ready. */
static void on_hang_up(struct timer *timer)
{
	struct peer *peer = container_of(timer, struct peer, hang_up);
	const struct path *frame_path = peer->paths.frame_paths[0];
	if (frame_path && frame_path->link->has_ended)
		loop_timer(peer->loop, timer, LAST_FRAMES_GRACE);
	else
		peer_lose(peer, -ECONNRESET);
}

/* The control connection runs over one NIC, and need not take the others with it. A process that
 * leaves ends it in good order; and from now on probes stand in for its keepalive. */
static bool outlives_control(const struct peer *peer, int status)
{
	/* Unless it dies with a knock unread. */
	bool has_died = peer->control->ended_in_order ||
			(status == -ECONNRESET && peer->paths.silent_checks > 1);
	return peer->paths.is_multipath && peer_is_up(peer) && paths_alive(peer) && !has_died &&
	       status != -EPROTO;
}

static void on_control_ended(void *owner, int status)
{
	struct peer *peer = owner;
	loop_unwatch(peer->loop, &peer->control->watch);
	peer->control_ended = true;
	if (peer->state == PEER_DROPPED)
		return;
	if (outlives_control(peer, status))
		peer_start_waiting(peer);
	else if (status == -ECONNRESET && paths_alive(peer))
		loop_timer(peer->loop, &peer->hang_up, LAST_FRAMES_GRACE);
	else
		peer_lose(peer, status);
}

static void on_keepalive(void *owner)
{
	paths_take_knock(owner);
}

void peer_adopt_control(struct peer *peer, struct control *control)
{
	static const struct control_events events = {.ended = on_control_ended,
						     .keepalive = on_keepalive};
	control->events = &events;
	control->owner = peer;
	peer->control = control;
}

static void run_pump(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, send_task);
	if (peer_is_up(peer))
		peer->peers->hooks->send_task(peer);
	if (!timer_running(&peer->send_retry))
		peer->pump_retry_delay = FIRST_PUMP_RETRY;
}

/* The delay grows for as long as each retry is refused too. */
static void on_pump_retry(struct timer *timer)
{
	struct peer *peer = container_of(timer, struct peer, send_retry);
	peer->pump_retry_delay = min_u64(2 * peer->pump_retry_delay, SLOWEST_PUMP_RETRY);
	peer_schedule_send(peer);
}

void peer_schedule_send_later(struct peer *peer)
{
	if (!timer_running(&peer->send_retry))
		loop_timer(peer->loop, &peer->send_retry, peer->pump_retry_delay);
}

int peer_new(struct peers *peers, enum peer_state state, struct peer **made)
{
	if (peers->open >= peers->loop->settings.max_peers)
		return fail(-EBUSY, "this runtime has %zu peers, which is max_peers", peers->open);
	struct peer *peer = table_add(&peers->table);
	if (!peer)
		return fail(-ENOMEM, "no memory for another peer");
	memset(peer, 0, peers->hooks->size);
	peer->peers = peers;
	peer->loop = peers->loop;
	peer->state = state;
	peer->dialled = state == PEER_DIALLING;
	peer->pump_retry_delay = FIRST_PUMP_RETRY;
	paths_init(peer);
	op_queue_init(&peer->op_queue);
	task_init(&peer->send_task, run_pump);
	task_init(&peer->teardown, close_connections);
	timer_init(&peer->send_retry, on_pump_retry);
	timer_init(&peer->hang_up, on_hang_up);
	list_init(&peer->expected);
	if (state == PEER_EXPECTED)
		list_append(&peers->expected, &peer->expected);
	liveness_init(peer);
	peers->open++;
	peers->existing++;
	peers->hooks->made(peer);
	*made = peer;
	return 0;
}
