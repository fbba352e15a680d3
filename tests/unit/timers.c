#include "runtime/timers.h"

#include <criterion/criterion.h>

#include "random.h"

enum {
	TIMERS = 300
};

static struct timers timers;
static struct timer all[TIMERS];
static struct {
	uint64_t deadline, order;
} model[TIMERS];
static uint64_t now;
static unsigned fired, misfired;

static size_t soonest_in_model(void)
{
	size_t soonest = TIMERS;
	for (size_t i = 0; i < TIMERS; i++)
		if (model[i].deadline &&
		    (soonest == TIMERS || model[i].deadline < model[soonest].deadline ||
		     (model[i].deadline == model[soonest].deadline &&
		      model[i].order < model[soonest].order)))
			soonest = i;
	return soonest;
}

static void check_turn(struct timer *timer)
{
	size_t i = (size_t)(timer - all);
	misfired += i != soonest_in_model() || model[i].deadline > now;
	model[i].deadline = 0;
	fired++;
}

Test(timers, fire_by_deadline_then_by_start_and_never_once_stopped)
{
	uint64_t seed = 2;
	for (size_t i = 0; i < TIMERS; i++)
		timer_init(&all[i], check_turn);
	for (uint64_t step = 1; step < 50000; step++) {
		size_t i = random_below(&seed, TIMERS);
		model[i].deadline = random_below(&seed, 4) ? now + 1 + random_below(&seed, 50) : 0;
		model[i].order = step;
		if (model[i].deadline)
			timers_start(&timers, &all[i], model[i].deadline);
		else
			timers_stop(&timers, &all[i]);
		now += random_below(&seed, 8) == 0;
		timers_fire(&timers, now);
		i = soonest_in_model();
		misfired += timers_deadline(&timers) != (i < TIMERS ? model[i].deadline : NEVER) ||
			    timers_deadline(&timers) <= now;
	}
	cr_assert_eq(misfired, 0);
	cr_assert_gt(fired, 10000);
}

static void start_again(struct timer *timer)
{
	fired++;
	timers_start(&timers, timer, 1);
}

Test(timers, one_that_restarts_itself_waits_for_the_next_round)
{
	timer_init(&all[0], start_again);
	timers_start(&timers, &all[0], 1);
	cr_assert(timers_fire(&timers, 1));
	cr_assert_eq(fired, 1);
}
