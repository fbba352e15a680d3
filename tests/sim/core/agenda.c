#include "core/agenda.h"

static struct timers traffic, alarms;
static uint64_t now;

uint64_t agenda_now(void)
{
	return now;
}

void agenda_reset(void)
{
	traffic = alarms = (struct timers){0};
	now = SECOND;
}

void agenda_traffic(struct timer *event, uint64_t at, void (*fire)(struct timer *event))
{
	event->fire = fire;
	timers_start(&traffic, event, at);
}

void agenda_alarm(struct timer *event, uint64_t at, void (*fire)(struct timer *event))
{
	event->fire = fire;
	if (at == NEVER)
		timers_stop(&alarms, event);
	else
		timers_start(&alarms, event, at);
}

bool agenda_is_idle(void)
{
	return !traffic.soonest && timers_deadline(&alarms) > now;
}

bool agenda_run_next(void)
{
	struct timers *queue =
		timers_deadline(&traffic) <= timers_deadline(&alarms) ? &traffic : &alarms;
	struct timer *event = queue->soonest;
	if (!event)
		return false;
	now = max_u64(now, event->deadline);
	timers_stop(queue, event);
	event->fire(event);
	return true;
}

void agenda_spend(uint64_t duration)
{
	now += duration;
}
