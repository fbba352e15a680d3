/* Intrusive timers in order of deadline. Starting one cannot fail. */
#ifndef FABRT_RUNTIME_TIMERS_H
#define FABRT_RUNTIME_TIMERS_H

#include "runtime/base.h"
#include "runtime/clock.h"

struct timer {
	void (*fire)(struct timer *timer);
	uint64_t deadline; /* 0 while stopped */
	uint64_t serial;
	struct timer *child, *sibling;
	struct timer **holder; /* the pointer that points to this timer */
};

/* All zero is empty. */
struct timers {
	struct timer *soonest;
	uint64_t started;
};

static inline void timer_init(struct timer *timer, void (*fire)(struct timer *timer))
{
	timer->fire = fire;
	timer->deadline = 0;
}

static inline bool timer_running(const struct timer *timer)
{
	return timer->deadline != 0;
}

static inline uint64_t timers_deadline(const struct timers *timers)
{
	return timers->soonest ? timers->soonest->deadline : NEVER;
}

/* Starts or moves the timer. Equal deadlines fire in the order in which they were set. */
void timers_start(struct timers *timers, struct timer *timer, uint64_t deadline);
/* Does nothing if the timer is stopped. */
void timers_stop(struct timers *timers, struct timer *timer);
/* Fires the due timers, except those started during this call. Returns whether any fired. */
bool timers_fire(struct timers *timers, uint64_t now);

#endif
