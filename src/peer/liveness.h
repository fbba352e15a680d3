/* Failure detection: decides when a peer, or one of its links, has failed. It has three inputs.
 *
 *  - Silence of the peer. While something waits on the peer, a timer ticks. A tick at which nothing
 *    has been heard probes every link, and silence for peer_timeout_ms drops the peer.
 *  - Silence of one link. With several paths, a faster timer checks the links. A link that misses
 *    its echo in three checks, while the peer is known to be alive, is failed. If a link of the
 *    peer has lately been congested, eight checks are needed.
 *  - The end of the control connection, which normally means that the peer has left.
 *
 * Probes travel on the links, so an echo shows that both the peer's loop and the data path work.
 * The fast path only sets the `heard` flags. On a slow link an echo can take longer than any
 * timeout, so a link on which nothing has been heard still counts as alive while its bytes move. */
#ifndef FABRT_PEER_LIVENESS_H
#define FABRT_PEER_LIVENESS_H

#include "runtime/timers.h"

struct control;
struct peer;

/* What a link's byte counts were when a timer last found the link silent. */
struct silence_sample {
	uint64_t round; /* the tick or link check that took the sample; 0: none */
	uint64_t received, acked;
	uint64_t probe_end; /* the probe has arrived once `acked` reaches this; NEVER until known */
};

/* path->liveness */
struct path_liveness {
	unsigned missed_checks; /* link checks in a row with a probe unanswered */
	uint64_t awaited_echo;	/* the number of the probe that the last check has requested */
	struct silence_sample at_tick, at_check;
};

struct liveness {
	bool heard;	     /* a frame or completion has come since the last tick */
	bool is_waiting;     /* something waits on the peer, as of the last tick or send task */
	bool awaits_answers; /* a layer above waits for an answer that belongs to no peer op */
	struct timer tick;
	uint64_t tick_due, tick_period;
	uint64_t ticks, link_checks; /* how often each timer has fired */
	/* Silence is summed in tick periods, so a stall of this process adds only one period. */
	uint64_t silence;
	uint64_t silence_while_waiting;
	uint64_t watch;	   /* the timeout of fabrt_peer_watch; or 0 */
	bool has_extended; /* a stall of this process has already earned the peer more time */
	bool watch_is_new; /* set during the current tick period, which adds no silence */

	struct timer link_check;
	uint64_t slow_until;	  /* a link has lately proved to be slow, and not dead */
	uint64_t silent_check_at; /* the last link check at which no link had been heard */
	unsigned silent_checks;	  /* such checks in a row, until the control connection ends */
	bool got_keepalive;	  /* since the last link check */

	bool dial_retries; /* see liveness_leave_to_dial */
	bool control_ended;
	struct timer leave_timer; /* runs from the first sign that the peer has left */
	int end_status; /* why the connection has ended, while its last records are dispatched */
};

/* Gives the peer peer_timeout_ms to come up. */
void liveness_init(struct peer *peer);
/* The dial tries again after a failure. So until the peer is up, neither silence nor the end of the
 * control connection drops it. */
void liveness_leave_to_dial(struct peer *peer);
/* The peer has come up: counts its silence from now. */
void liveness_restart(struct peer *peer);
void liveness_stop(struct peer *peer);

/* Makes @control the peer's control connection, whose end is then the end of the peer. */
void liveness_adopt_control(struct peer *peer, struct control *control);
/* Closes the control connection, so that dialling can start again. */
void liveness_close_control(struct peer *peer);

/* Call from each send task: starts the timer if something has begun to wait on the peer. */
void liveness_update(struct peer *peer, bool awaits_answers);
void liveness_watch(struct peer *peer, uint32_t timeout_ms);

#endif
