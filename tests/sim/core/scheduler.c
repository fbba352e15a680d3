#include "core/scheduler.h"

#include "core/config.h"
#include "core/rng.h"

static struct timers work, timers;
static uint64_t now;
static bool slice_has_ended;

uint64_t scheduler_now(void)
{
	return now;
}

void scheduler_reset(void)
{
	work = timers = (struct timers){0};
	now = SECOND;
}

void schedule_work(struct timer *event, uint64_t at, void (*fire)(struct timer *event))
{
	event->fire = fire;
	timers_start(&work, event, at);
}

void schedule_timer(struct timer *event, uint64_t at, void (*fire)(struct timer *event))
{
	event->fire = fire;
	if (at == NEVER)
		timers_stop(&timers, event);
	else
		timers_start(&timers, event, at);
}

bool scheduler_is_idle(void)
{
	return !work.soonest && timers_deadline(&timers) > now;
}

bool scheduler_run_next(void)
{
	struct timers *queue = timers_deadline(&work) <= timers_deadline(&timers) ? &work : &timers;
	struct timer *event = queue->soonest;
	if (!event)
		return false;
	now = max_u64(now, event->deadline);
	timers_stop(queue, event);
	event->fire(event);
	return true;
}

void scheduler_spend(uint64_t duration)
{
	now += duration;
}

void scheduler_set_slice_ended(bool has_ended)
{
	slice_has_ended = has_ended;
}

/* ---- The clock behind runtime/clock.h ---- */

uint64_t clock_now(void)
{
	return scheduler_now();
}

/* The library reads this clock only to see whether a turn's time slice is used up. Running ahead
 * ends the slice, as slow callbacks would, but brings no timeout closer. */
uint64_t clock_coarse(void)
{
	bool runs_ahead = slice_has_ended || rng_percent(config.slice_end_chance);
	return scheduler_now() + (runs_ahead ? 10 * MILLISECOND : 0);
}
