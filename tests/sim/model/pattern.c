#include "model/pattern.h"

#include "core/arena.h"
#include "core/dice.h"
#include "core/plan.h"

static uint8_t noise[PLAN_MOST_BYTES + 64 * KIB];

void patterns_make(void)
{
	dice_seed(0);
	for (size_t i = 0; i < sizeof noise; i++)
		do
			noise[i] = (uint8_t)dice_throw();
		while (noise[i] == POISON || noise[i] == BLANK);
}

const uint8_t *pattern_pick(void)
{
	return noise + dice_below(sizeof noise - PLAN_MOST_BYTES);
}
