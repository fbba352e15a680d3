#include "core/plan.h"

#include "core/dice.h"
#include "core/tally.h"
#include "runtime/clock.h"

/* Far below the shortest peer_timeout_ms, so that delay alone excuses no failure. */
#define LONGEST_HOP (300 * MICROSECOND)
#define LONGEST_SPIKE (2 * MILLISECOND)

struct plan plan;

static unsigned chance_or_never(unsigned most)
{
	return dice_percent(30) ? 0 : (unsigned)dice_between(1, most);
}

/* Around the sizes of a small frame, a window of those, and a large one. */
static size_t choose_most_bytes(void)
{
	if (dice_percent(6))
		return PLAN_MOST_BYTES;
	if (dice_percent(20))
		return 48 * KIB;
	return dice_percent(50) ? 12 * KIB : 512;
}

static void choose_network(void)
{
	plan.latency = 10 * MICROSECOND + dice_scaled(LONGEST_HOP);
	plan.turn_delay = dice_scaled(LONGEST_HOP);
	plan.spike_chance = chance_or_never(5);
	plan.slice_end_chance = dice_percent(50) ? 0 : chance_or_never(90);
	plan.post_refusal_chance = dice_percent(60) ? 0 : chance_or_never(30);
}

/* Some runs have only what failover should hide, and much of that. */
static void choose_faults(void)
{
	bool flaps = dice_percent(35);
	plan.most_rails = !flaps && dice_percent(40) ? 1 : (unsigned)dice_between(2, 4);
	plan.faults = flaps		 ? (unsigned)dice_between(1, 12)
		      : dice_percent(40) ? 0
					 : (unsigned)dice_between(1, 4);
	plan.failover_chance = flaps ? 100 : plan.most_rails > 1 ? 40 : 10;
	plan.respite_chance = flaps ? (unsigned)dice_between(50, 100) : 0;
}

static void choose_habits(void)
{
	plan.silent_chance = chance_or_never(40);
	plan.fence_chance = chance_or_never(40);
	plan.notify_chance = chance_or_never(80);
	plan.timeout_chance = chance_or_never(20);
	plan.mistake_chance = chance_or_never(12);
	plan.hold_chance = chance_or_never(80);
	plan.react_chance = chance_or_never(60);
}

void plan_choose(void)
{
	plan.hosts = (unsigned)dice_between(1, MAX_HOSTS);
	plan.actions = (unsigned)dice_between(20, 600);
	plan.longest_burst = dice_percent(15) ? 120 : 16;
	choose_faults();
	plan.most_bytes = choose_most_bytes();
	choose_network();
	choose_habits();
	tally("runs", plan.faults ? "with faults" : "without");
}

uint64_t plan_arrival(void)
{
	if (!dice_percent(plan.spike_chance))
		return clock_now() + dice_between(1, plan.latency);
	tally("faults", "delay");
	return clock_now() + dice_between(1, LONGEST_SPIKE);
}

size_t plan_length(void)
{
	return dice_percent(25) ? dice_between(0, plan.most_bytes) : dice_scaled(plan.most_bytes);
}
