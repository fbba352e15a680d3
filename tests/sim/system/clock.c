/* The clock behind runtime/clock.h. */
#include "core/agenda.h"
#include "core/dice.h"
#include "core/plan.h"

uint64_t clock_now(void)
{
	return scheduler_now();
}

/* The library asks this only whether a turn's slice of time is used up. Running ahead tells it so,
 * as slow callbacks would, without eating into every timeout. */
uint64_t clock_coarse(void)
{
	return scheduler_now() + (rng_percent(config.slice_end_chance) ? 10 * MILLISECOND : 0);
}
