#include "peer/peer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtime/backoff.h"
#include "runtime/heap.h"
#include "runtime/log.h"

#define FIRST_SEND_RETRY (50 * MICROSECOND)
#define MAX_SEND_RETRY (5 * MILLISECOND)

void peer_set_state(struct peer *peer, enum peer_state next)
{
	static const unsigned may_become[] = {
		[PEER_DIALLING] = BIT(PEER_UP) | BIT(PEER_DROPPED),
		[PEER_ACCEPTING] = BIT(PEER_UP) | BIT(PEER_DROPPED),
		[PEER_UP] = BIT(PEER_DROPPED),
		[PEER_DROPPED] = BIT(PEER_CLOSING),
		[PEER_CLOSING] = BIT(PEER_ENDING),
		[PEER_ENDING] = 0,
	};
	assert(may_become[peer->state] & BIT(next));
	peer->state = next;
	list_remove(&peer->accepting);
}

void peer_drop(struct peer *peer, int status, const char *format, ...)
{
	if (peer_is_dropped(peer))
		return;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(peer->why, sizeof peer->why, format, arguments);
	va_end(arguments);
	log_line(&peer->loop->settings,
		 status == -ECANCELED || status == -ESHUTDOWN ? LOG_INFO : LOG_WARN,
		 "dropping peer %s: %s", peer->address, peer->why);
	/* Sent at once, or the dialler could use up its tries for a link before it learns why. */
	if (peer->state == PEER_ACCEPTING && status_is_shortage(status))
		control_send_shortage(peer->control, status);
	peer_set_state(peer, PEER_DROPPED);
	peer->status = status;
	peer->peers->open--;
	loop_defer(peer->loop, &peer->teardown);
}

NOINLINE void peer_drop_malformed(struct peer *peer, const char *what)
{
	peer_drop(peer, -EPROTO, "it broke the protocol with %s", what);
}

/* In the last stage of a drain, the end of the connection is expected, however the rail reports it.
 */
static void drop_as_closed(struct peer *peer, int status)
{
	if (peer->drain.remote == DRAIN_PARTING)
		peer_drop(peer, -ESHUTDOWN, "it has shut down");
	else if (peer->drain.told == DRAIN_PARTING)
		peer_drop(peer, -ESHUTDOWN, "this side has shut down");
	else if (status == -ECONNRESET || status == -EPIPE || status == -ENOTCONN)
		peer_drop(peer, -ECONNRESET, "it has closed the connection, or died");
	else
		peer_drop(peer, -ECONNRESET, "the link to its rail failed: %s",
			  status_text(status));
}

void peer_drop_disconnected(struct peer *peer, int status)
{
	struct liveness *life = &peer->liveness;
	if (life->end_status)
		status = life->end_status;
	else if (peer_is_leaving(peer))
		status = -ECONNRESET;
	if (!peer->peers->events->drain_received(peer) && status != -EPROTO) {
		life->end_status = status;
		/* The handler task shortens the wait when it has run. */
		loop_timer(peer->loop, &life->leave_timer,
			   peer->handlers == HANDLERS_IDLE ? 0 : peer_timeout(peer));
		return;
	}
	if (status == -ETIMEDOUT || status == -EHOSTUNREACH || status == -ENETUNREACH)
		peer_drop(peer, -EHOSTDOWN, "it has been cut off: %s", status_text(status));
	else if (status == -EPROTO)
		peer_drop_malformed(peer, "what it sent on the control connection or a local link");
	else if (status_is_shortage(status))
		peer_drop(peer, status, "its link lacks a resource here: %s", status_text(status));
	else
		drop_as_closed(peer, status);
}

void peer_continue_teardown(struct peer *peer)
{
	if (peer->state == PEER_CLOSING && peer->paths.links == 0 && peer->device_copies == 0)
		loop_defer(peer->loop, &peer->teardown);
}

static void on_send_retry(struct timer *timer)
{
	struct peer *peer = container_of(timer, struct peer, send_retry);
	peer->send_retries++;
	peer_schedule_send(peer);
}

void peer_schedule_send_retry(struct peer *peer)
{
	if (timer_running(&peer->send_retry))
		return;
	timer_init(&peer->send_retry, on_send_retry);
	loop_timer(peer->loop, &peer->send_retry,
		   backoff(FIRST_SEND_RETRY, MAX_SEND_RETRY, peer->send_retries));
}

NOINLINE const char *peer_format_failure(const struct peer *peer, const struct failure *failure,
					 char text[DETAIL_SIZE])
{
	snprintf(text, DETAIL_SIZE, "%s with peer %s failed: %s", failure->what, peer->address,
		 failure->why ? failure->why : status_text(failure->status));
	return text;
}

NOINLINE void peer_emit_now(struct peer *peer, fabrt_event_t event, fabrt_result_t result,
			    const struct failure *failure)
{
	char detail[DETAIL_SIZE];
	if (failure) {
		result.status = failure->status;
		result.in_doubt = failure->in_doubt;
		result.detail = peer_format_failure(peer, failure, detail);
	}
	peer_fill_result(peer, &result);
	events_emit(peer->loop, event, &result);
}

/* An event that waits for a step. Its peer outlives it, because the task that frees the peer joins
 * the callback queue later. */
struct queued_event {
	struct task task;
	struct peer *peer;
	fabrt_event_t event;
	uint64_t value;
	struct failure failure; /* its status is 0 if there is none */
	char what[32];
	struct event_sequel sequel;
};

static void emit_queued(struct task *task)
{
	struct queued_event *queued = container_of(task, struct queued_event, task);
	struct peer *peer = queued->peer;
	if (peer->queued_events-- == MAX_QUEUED_EVENTS)
		peer_schedule_send(peer);
	peer_emit_now(peer, queued->event, (fabrt_result_t){.value = queued->value},
		      queued->failure.status ? &queued->failure : NULL);
	if (queued->sequel.run && peer_is_up(peer)) {
		queued->sequel.run(peer, queued->sequel.arg);
		peer_schedule_send(peer);
	}
	heap_free(queued);
}

static void queue_event(struct peer *peer, fabrt_event_t event, uint64_t value,
			const struct failure *failure, struct event_sequel sequel)
{
	/* Events from the answer lane cannot wait, so they get some room beyond the limit. */
	struct queued_event *queued =
		peer->queued_events / 2 < MAX_QUEUED_EVENTS ? heap_alloc(sizeof *queued) : NULL;
	if (!queued) {
		peer_drop(peer, -ENOMEM, "there is no room to keep an event for the next step");
		return;
	}
	*queued = (struct queued_event){
		.peer = peer, .event = event, .value = value, .sequel = sequel};
	if (failure) {
		snprintf(queued->what, sizeof queued->what, "%s", failure->what);
		queued->failure = *failure;
		queued->failure.what = queued->what;
	}
	peer->queued_events++;
	task_init(&queued->task, emit_queued);
	loop_defer_callback(peer->loop, &queued->task);
}

/* An event that has no listener is not queued, since a target that only offers memory may never
 * step. */
NOINLINE void peer_emit_with_sequel(struct peer *peer, fabrt_event_t event, uint64_t value,
				    const struct failure *failure, struct event_sequel sequel)
{
	if (peer->loop->progress_thread && !list_empty(&peer->loop->listeners)) {
		queue_event(peer, event, value, failure, sequel);
		return;
	}
	if (!peer->loop->progress_thread)
		peer_emit_now(peer, event, (fabrt_result_t){.value = value}, failure);
	if (sequel.run)
		sequel.run(peer, sequel.arg);
}

void peer_emit(struct peer *peer, fabrt_event_t event, uint64_t value,
	       const struct failure *failure)
{
	peer_emit_with_sequel(peer, event, value, failure, (struct event_sequel){0});
}
