#include "model/pattern.h"

#include "core/arena.h"
#include "core/dice.h"
#include "core/plan.h"

static uint8_t pattern_bytes[MAX_LENGTH + 64 * KIB];

void patterns_make(void)
{
	rng_seed(0);
	for (size_t i = 0; i < sizeof pattern_bytes; i++)
		do
			pattern_bytes[i] = (uint8_t)rng_next();
		while (pattern_bytes[i] == POISON || pattern_bytes[i] == BLANK);
}

const uint8_t *pattern_pick(void)
{
	return pattern_bytes + rng_below(sizeof pattern_bytes - MAX_LENGTH);
}
