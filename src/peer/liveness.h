/* Drops a peer that stays silent while something waits on it. */
#ifndef FABRT_PEER_LIVENESS_H
#define FABRT_PEER_LIVENESS_H

#include "runtime/timers.h"

struct peer;

struct liveness {
	struct timer tick;
	uint64_t due, period;
	uint64_t watch;	    /* the limit of silence even if nothing waits; 0: none */
	uint64_t silent;    /* for how long, counted in ticks, so that a stall here adds just one */
	uint64_t neglected; /* how much of that something has waited */
	bool heard;	    /* since the last tick */
	bool awaited;
	bool watch_is_new; /* it was set during this tick, which therefore does not count for it */
	bool forgiven;	   /* a stall has earned it more time, once */
};

void liveness_init(struct peer *peer);
/* Starts the count anew. */
void liveness_restart(struct peer *peer);
void liveness_watch(struct peer *peer, uint32_t timeout_ms);
void liveness_begin_waiting(struct peer *peer);

#endif
