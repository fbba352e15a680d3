#include "core/config.h"

#include "core/report.h"
#include "core/rng.h"
#include "runtime/clock.h"
#include "wire/frame.h"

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

/* ---- The hardware ---- */

struct hardware hardware;

static size_t choose_max_frame(void)
{
	if (rng_percent(50))
		return FRAME_LARGE;
	return rng_percent(50) ? FRAME_SMALL : FRAME_SMALL + 8 * rng_scaled(2 * KIB);
}

/* Mostly cramped, and now and then with room for more than a whole run of moves. */
static struct rail_caps choose_caps(void)
{
	bool is_deep = rng_percent(35);
	struct rail_caps caps = {.max_frame = choose_max_frame()};
	caps.receives = rng_between(1, rng_percent(70) ? 4 : 12);
	caps.reorders = rng_percent(40);
	caps.max_piece = config.max_length / rng_between(1, 24);
	caps.min_native = 1 + rng_scaled(config.max_length / 2);
	caps.max_bytes_in_flight = caps.max_piece * rng_between(1, is_deep ? 48 : 6);
	caps.max_posts_in_flight = rng_between(1, is_deep ? 48 : 8);
	caps.delivery = (enum delivery)rng_below(CONFIRMED_BY_SEND_AFTER_COMPLETION + 1);
	caps.pins = rng_percent(50);
	return caps;
}

static void choose_provider(unsigned index)
{
	struct provider *provider = &hardware.providers[index];
	*provider = (struct provider){.index = index, .offer.provider = "sim"};
	provider->offer.provider[3] = (char)('0' + index);
	provider->offer.connectionless = rng_percent(35);
	provider->follows_control = rng_percent(40);
	provider->inject_size = rng_percent(40) ? 0 : rng_percent(50) ? 128 : FRAME_LARGE;
	provider->rma_needs_cpu = rng_percent(50);
	provider->closes_slowly = rng_percent(50);
	provider->requester_is_up_first = rng_percent(20);
	provider->retry_timeout = rng_between(5, 300) * MILLISECOND;
}

static void install(unsigned host, const struct provider *provider, struct rail_caps caps)
{
	struct host_provider *installed = &hardware.installed[host][provider->index];
	unsigned setting = hardware.rails_setting[host];
	installed->nics =
		provider->follows_control ? 0 : (unsigned)rng_between(1, config.max_rails);
	installed->width = setting ? setting : (unsigned)max_u64(installed->nics, 1);
	installed->caps = caps;
	if (rng_percent(20))
		installed->caps.max_frame = choose_max_frame();
	if (rng_percent(7))
		installed->caps.max_piece = 0;
}

/* A dialler that falls back may leave the listener with a peer that is up for nothing. The model
 * has to know such a one from the start, so only a defect may make it. */
static void add_fallback(void)
{
	struct provider *best = &hardware.providers[0];
	best->defect = (enum defect)rng_below(DEFECT_ONE_WAY + 1);
	best->requester_is_up_first = best->defect == DEFECT_NONE;
	for (unsigned host = 0; host < config.hosts; host++) {
		hardware.installed[host][1].is_present = true;
		if (rng_percent(25))
			hardware.installed[host][rng_below(PROVIDERS)].is_present = false;
	}
}

void hardware_choose(void)
{
	hardware = (struct hardware){0};
	for (unsigned host = 0; host < config.hosts; host++) {
		hardware.installed[host][0].is_present = true;
		if (rng_percent(70))
			hardware.rails_setting[host] = (unsigned)rng_between(1, config.max_rails);
	}
	for (unsigned index = 0; index < PROVIDERS; index++) {
		choose_provider(index);
		struct rail_caps caps = choose_caps();
		for (unsigned host = 0; host < config.hosts; host++)
			install(host, &hardware.providers[index], caps);
	}
	if (rng_percent(20))
		add_fallback();
}

const struct provider *common_provider(unsigned host, unsigned other_host, bool working)
{
	for (unsigned i = 0; i < PROVIDERS; i++)
		if (hardware.installed[host][i].is_present &&
		    hardware.installed[other_host][i].is_present &&
		    !(working && hardware.providers[i].defect))
			return &hardware.providers[i];
	return NULL;
}

const struct provider *best_provider(unsigned host)
{
	return common_provider(host, host, false);
}
