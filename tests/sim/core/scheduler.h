/* The simulated clock and its events. Time jumps from one event to the next. */
#ifndef SIM_CORE_SCHEDULER_H
#define SIM_CORE_SCHEDULER_H

#include "runtime/clock.h"
#include "runtime/timers.h"

void scheduler_reset(void);
uint64_t scheduler_now(void);

/* Schedules work that is under way, such as a packet in flight or a turn that is about to start.
 * The scheduler is not idle while any is pending. */
void schedule_work(struct timer *event, uint64_t at, void (*fire)(struct timer *event));
/* Schedules a timer, which does not count as work. A second call moves it, and NEVER stops it. */
void schedule_timer(struct timer *event, uint64_t at, void (*fire)(struct timer *event));

/* Whether no work is pending and no timer is due yet. */
bool scheduler_is_idle(void);
/* Returns false if there is no event. */
bool scheduler_run_next(void);
/* Advances the clock without running events, as slow code would. */
void scheduler_spend(uint64_t duration);
/* While this is set, clock_coarse says that the time slice is used up. */
void scheduler_set_slice_ended(bool has_ended);

#endif
