#include "core/plan.h"

#include "core/dice.h"
#include "core/tally.h"
#include "runtime/clock.h"

/* Far below the shortest peer_timeout_ms, so that delay alone excuses no failure. */
#define MAX_LATENCY (300 * MICROSECOND)
#define MAX_SPIKE (2 * MILLISECOND)

struct config config;

static unsigned chance_or_never(unsigned max)
{
	return rng_percent(30) ? 0 : (unsigned)rng_between(1, max);
}

/* Around the sizes of a small frame, a window of those, and a large one. */
static size_t choose_max_length(void)
{
	if (rng_percent(6))
		return MAX_LENGTH;
	if (rng_percent(20))
		return 48 * KIB;
	return rng_percent(50) ? 12 * KIB : 512;
}

static void choose_network(void)
{
	config.latency = 10 * MICROSECOND + rng_scaled(MAX_LATENCY);
	config.turn_delay = rng_scaled(MAX_LATENCY);
	config.spike_chance = chance_or_never(5);
	config.slice_end_chance = rng_percent(50) ? 0 : chance_or_never(90);
	config.post_refusal_chance = rng_percent(60) ? 0 : chance_or_never(30);
}

/* Some runs have only what failover should hide, and much of that. */
static void choose_faults(void)
{
	bool only_failover = rng_percent(35);
	config.max_rails = !only_failover && rng_percent(40) ? 1 : (unsigned)rng_between(2, 4);
	config.faults = only_failover	  ? (unsigned)rng_between(1, 12)
			: rng_percent(40) ? 0
					  : (unsigned)rng_between(1, 4);
	config.failover_chance = only_failover ? 100 : config.max_rails > 1 ? 40 : 10;
	config.recovery_chance = only_failover ? (unsigned)rng_between(50, 100) : 0;
}

static void choose_workload(void)
{
	config.silent_chance = chance_or_never(40);
	config.fence_chance = chance_or_never(40);
	config.notify_chance = chance_or_never(80);
	config.timeout_chance = chance_or_never(20);
	config.mistake_chance = chance_or_never(12);
	config.hold_chance = chance_or_never(80);
	config.react_chance = chance_or_never(60);
}

void config_choose(void)
{
	config.hosts = (unsigned)rng_between(1, MAX_HOSTS);
	config.actions = (unsigned)rng_between(20, 600);
	config.max_burst = rng_percent(15) ? 120 : 16;
	choose_faults();
	config.max_length = choose_max_length();
	choose_network();
	choose_workload();
	tally("runs", config.faults ? "with faults" : "without");
}

uint64_t choose_arrival(void)
{
	if (!rng_percent(config.spike_chance))
		return clock_now() + rng_between(1, config.latency);
	tally("faults", "delay");
	return clock_now() + rng_between(1, MAX_SPIKE);
}

size_t choose_length(void)
{
	return rng_percent(25) ? rng_between(0, config.max_length) : rng_scaled(config.max_length);
}
