/* The simulated clock, and what is due on it. Time passes only from one event to the next. */
#ifndef SIM_CORE_SCHEDULER_H
#define SIM_CORE_SCHEDULER_H

#include "runtime/clock.h"
#include "runtime/timers.h"

void scheduler_reset(void);
uint64_t scheduler_now(void);

/* Traffic is work under way: bytes on a wire, or a host that is about to turn its loop. */
void schedule_work(struct timer *event, uint64_t at, void (*fire)(struct timer *event));
/* An alarm is somebody's timer. Calling this again moves it, and NEVER stops it. */
void schedule_timer(struct timer *event, uint64_t at, void (*fire)(struct timer *event));

/* Whether nothing more happens until an alarm rings, some time from now. */
bool scheduler_is_idle(void);
/* False if there is no event. */
bool scheduler_run_next(void);
/* As slow code would. */
void scheduler_spend(uint64_t duration);

#endif
