/* A peer: the state that every layer shares about one connection to another runtime.
 *
 * src/core creates a peer and runs its teardown. docs/architecture.md has the state diagram. */
#ifndef FABRT_PEER_PEER_H
#define FABRT_PEER_PEER_H

#include "peer/budget.h"
#include "peer/completions.h"
#include "peer/control.h"
#include "peer/liveness.h"
#include "peer/op_queue.h"
#include "peer/paths.h"
#include "peer/sharing.h"
#include "runtime/error.h"
#include "runtime/pool.h"

enum {
	DETAIL_SIZE = ERROR_TEXT_SIZE + ADDRESS_TEXT_SIZE + 64,
	/* With this many events waiting for a step, a peer's transfers in frames wait too. */
	MAX_QUEUED_EVENTS = 65536,
};

enum peer_state {
	PEER_DIALLING,	/* this side is connecting */
	PEER_ACCEPTING, /* the dialler has proved the secret, and its first link is not up yet */
	PEER_UP,
	/* Teardown. In these states the peer's handle is stale. */
	PEER_DROPPED, /* the teardown task has yet to close the connections */
	PEER_CLOSING, /* waiting for the links to close and for device copies to end */
	PEER_ENDING,  /* the operations have ended, and their callbacks are queued */
};

/* The stages of fabrt_drain. core/drain.h describes how the two sides pass through them. */
enum drain_stage {
	DRAIN_NONE,
	DRAIN_FINISHING, /* messages to the draining side are refused, and other work goes on */
	DRAIN_PARTING,	 /* neither side starts any operation */
};

struct peer_drain {
	enum drain_stage told;	 /* what the peer has been told of this side's drain */
	enum drain_stage remote; /* what it has told of its own */
	uint64_t last_serial;	 /* of the op queue, when `remote` last changed */
	/* Only for a peer of wire version 1: */
	uint64_t awaited_answers;
	unsigned rounds;
};

struct peer {
	struct peers *peers;
	struct loop *loop;
	enum peer_state state;
	void *data; /* from fabrt_peer_attach */
	/* The state of the layers above, which lies in the same allocation. */
	struct channel *channel;
	struct am_peer *am;
	struct rma_peer *rma;

	struct op_queue op_queue;
	struct paths paths;
	struct liveness liveness;
	struct peer_drain drain;
	struct sharing sharing;
	uint64_t tx_bytes, rx_bytes; /* of frames and native transfers, whichever side began them */

	struct task send_task;	    /* packs and posts what is queued; runs no callback */
	struct timer send_retry;    /* runs while a rail refuses posts with -EAGAIN */
	unsigned send_retries;	    /* in a row */
	bool sends_transfers_first; /* ahead of messages, when the two compete for a frame or a link
				     */
	struct task
		receive_task; /* dispatches the records that could not be dispatched on arrival */
	bool dispatches_requests_first; /* ahead of transfers */
	uint8_t last_request_lane;	/* of the latest request that was dispatched */
	struct list in_budget_queue;	/* while the next request waits for the buffer budget */

	struct control *control;
	unsigned version;      /* the wire version; 0 until the handshake has ended */
	bool is_dialler;       /* this side called fabrt_connect */
	struct dial *dial;     /* until the callback of fabrt_connect has run; else NULL */
	struct list accepting; /* in peers->accepting, until the first connection request */

	struct task
		announce; /* emits FABRT_EVENT_PEER_UP, and runs the callback of fabrt_connect */

	/* Only with progress=thread: */
	struct task handler_task; /* runs the handlers of messages that have arrived */
	enum {
		HANDLERS_IDLE,
		HANDLERS_QUEUED,
		HANDLERS_RUNNING,
	} handlers;
	uint64_t handlers_end; /* the position in the request lane at which handler_task stops */
	size_t queued_events;

	struct task teardown;
	unsigned device_copies; /* in progress for this peer; teardown waits for them */
	bool was_up;
	bool is_announced; /* FABRT_EVENT_PEER_UP has been emitted */
	bool keeps_rkeys;  /* the peer may reach this side's memory even after teardown */
	int status;	   /* why the peer was dropped */
	/* The reason for the drop, as text. Until the drop, it holds the reason why the dial did
	 * not use the best transport, if there is one. */
	char why[ERROR_TEXT_SIZE];
	char address[ADDRESS_TEXT_SIZE];
};

/* A runtime's peers. */
struct peers {
	struct loop *loop;
	const struct path_events *events;
	struct table table;
	struct drain *drain; /* the operation of fabrt_drain, until its callback; or NULL */
	enum drain_stage drain_stage;
	struct budget budget;
	struct completions completions;
	struct buffers buffers; /* for copies of messages and of segment lists */
	size_t open;		/* peers that have not been dropped */
	size_t allocated;	/* peers that have not been freed */
	struct list accepting;	/* peers whose first link has not been requested, oldest first */
};

/* Asserts that the transition is allowed. */
void peer_set_state(struct peer *peer, enum peer_state next);

/* Starts the teardown. Safe anywhere, since the teardown runs later; only the first call counts. */
PRINTF_LIKE(3) COLD void peer_drop(struct peer *peer, int status, const char *format, ...);
/* Drops a peer that has sent @what, which the protocol does not allow. */
COLD void peer_drop_malformed(struct peer *peer, const char *what);
/* Drops a peer whose connection has ended with @status, after dispatching the records that have
 * already arrived. Runs callbacks. Records that do not fit in the time slice delay the drop. */
void peer_drop_disconnected(struct peer *peer, int status);
/* Call when a link has closed or a device copy has ended: the teardown may be waiting for that. */
void peer_continue_teardown(struct peer *peer);

static inline bool peer_is_up(const struct peer *peer)
{
	return peer->state == PEER_UP;
}

static inline bool peer_is_dropped(const struct peer *peer)
{
	return peer->state >= PEER_DROPPED;
}

/* Whether the peer has closed the control connection, and only its last frames may still arrive. */
static inline bool peer_is_leaving(const struct peer *peer)
{
	return timer_running(&peer->liveness.leave_timer);
}

/* These two ask about the drain of either side. */
static inline bool peer_is_draining(const struct peer *peer)
{
	return peer->peers->drain_stage | peer->drain.remote;
}

static inline bool peer_is_parting(const struct peer *peer)
{
	return peer->peers->drain_stage == DRAIN_PARTING || peer->drain.remote == DRAIN_PARTING;
}

static inline uint64_t peer_timeout(const struct peer *peer)
{
	return peer->loop->settings.peer_timeout_ms * MILLISECOND;
}

/* Runs the send task at the end of this turn. */
static inline void peer_schedule_send(struct peer *peer)
{
	loop_defer_send(peer->loop, &peer->send_task);
}

/* Call when an op has retired, or an op or flush is gone. A drain, which the send task advances,
 * may wait for that. */
static inline void peer_wake_drain(struct peer *peer)
{
	if (peer_is_draining(peer))
		peer_schedule_send(peer);
}

/* An idle op does not wait for the peer, but for another op, for this side's CPU or for its
 * callback. An op that stops being idle needs a send task, which watches the peer's liveness. */
static inline void peer_op_set_idle(struct peer_op *op, bool is_idle)
{
	if (op->is_idle == is_idle)
		return;
	size_t change = is_idle ? 1 : SIZE_MAX;
	op->is_idle = is_idle;
	op->peer->op_queue.idle_ops += change;
	op->op.loop->wait_count += change;
}

/* Runs the send task after a backoff. A rail does not report when it has room for a post again. */
void peer_schedule_send_retry(struct peer *peer);

/* Sets the result's peer and peer_data. */
static inline void peer_fill_result(const struct peer *peer, fabrt_result_t *result)
{
	result->peer.id = table_id(peer);
	result->peer_data = peer->data;
}

/* Formats a result's detail in @text, and returns @text. */
const char *peer_format_failure(const struct peer *peer, const struct failure *failure,
				char text[DETAIL_SIZE]);
/* Emits an event about the peer. Unless @failure is NULL, it supplies status, in_doubt and detail.
 * Call this only from a task of the callback queue. */
void peer_emit_now(struct peer *peer, fabrt_event_t event, fabrt_result_t result,
		   const struct failure *failure);
/* Like peer_emit_now, for use in a turn. With progress=thread the event is queued, so
 * @failure->why must be NULL or static. */
void peer_emit(struct peer *peer, fabrt_event_t event, uint64_t value,
	       const struct failure *failure);

/* What must happen once the listeners have seen an event, if the peer is still up by then. */
struct event_sequel {
	void (*run)(struct peer *peer, uint64_t arg); /* may be NULL */
	uint64_t arg;
};

void peer_emit_with_sequel(struct peer *peer, fabrt_event_t event, uint64_t value,
			   const struct failure *failure, struct event_sequel sequel);

#endif
