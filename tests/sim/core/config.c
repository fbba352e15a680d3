#include "core/config.h"

#include <stdio.h>

#include "core/report.h"
#include "core/rng.h"
#include "runtime/clock.h"
#include "wire/frame.h"

/* These are far below the shortest peer_timeout_ms, so that delay alone explains no failure. */
#define MAX_LATENCY (300 * MICROSECOND)
#define MAX_SPIKE (2 * MILLISECOND)
/* A run with long round trips scales its timeouts up with the latency. */
#define MAX_LONG_LATENCY (20 * MILLISECOND)
/* On the slowest links, the longest message takes this long, which is more than any timeout. */
#define MAX_MESSAGE_TIME (600 * MILLISECOND)

struct config config;

static unsigned chance_or_never(unsigned max)
{
	return rng_percent(30) ? 0 : (unsigned)rng_between(1, max);
}

/* The choices lie around the sizes of a small frame, a window of small frames, and a large
 * frame. */
static size_t choose_max_length(void)
{
	if (rng_percent(6))
		return MAX_LENGTH;
	if (rng_percent(20))
		return 48 * KIB;
	return rng_percent(50) ? 12 * KIB : 512;
}

static uint64_t choose_byte_time(void)
{
	uint64_t slowest = MAX_MESSAGE_TIME / max_u64(config.max_length, FRAME_SMALL);
	return 1 + (rng_percent(30) ? rng_below(slowest) : rng_scaled(slowest));
}

static void choose_network(void)
{
	config.latency = 10 * MICROSECOND + rng_scaled(MAX_LATENCY);
	if (rng_percent(15))
		config.latency = rng_between(MAX_LATENCY, MAX_LONG_LATENCY);
	config.time_scale = (unsigned)max_u64(config.latency / MAX_LATENCY, 1);
	config.byte_time = rng_percent(80) ? 0 : choose_byte_time();
	config.turn_delay = rng_scaled(MAX_LATENCY);
	config.spike_chance = chance_or_never(5);
	config.slice_end_chance = rng_percent(50) ? 0 : chance_or_never(90);
	config.post_refusal_chance = rng_percent(60) ? 0 : chance_or_never(30);
}

/* Some runs have many faults, all of which affect only links or rails. */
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
	config.slow_chance = rng_percent(85) ? 0 : (unsigned)rng_between(1, 100);
	config.time_scale += config.slow_chance ? 2 : 0;
	if (config.slow_chance) /* with so few turns, refusals would look like a silent link */
		config.post_refusal_chance = 0;
	config.device_chance =
		rng_percent(config.has_local_rail ? 75 : 12) ? (unsigned)rng_between(20, 80) : 0;
}

void config_choose(void)
{
	config.hosts = (unsigned)rng_between(1, MAX_HOSTS);
	config.actions = (unsigned)rng_between(20, 600);
	config.max_burst = rng_percent(15) ? 120 : 16;
	config.has_local_rail = rng_percent(25);
	choose_faults();
	config.max_length = choose_max_length();
	choose_network();
	choose_workload();
	tally("runs", config.faults ? "with faults" : "without");
	if (config.latency > 2 * MAX_LATENCY)
		tally("runs", "with long round trips");
	if (config.byte_time)
		tally("runs", "with a bandwidth limit");
}

uint64_t choose_arrival(void)
{
	if (!rng_percent(config.spike_chance))
		return clock_now() + rng_between(1, config.latency);
	tally("faults", "delay");
	return clock_now() + rng_between(1, MAX_SPIKE * config.time_scale);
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

/* Most providers get shallow queues. The others have room for more than one full post batch. */
static struct rail_caps choose_caps(void)
{
	bool is_deep = rng_percent(35);
	struct rail_caps caps = {.max_frame = choose_max_frame()};
	caps.receives = rng_between(1, rng_percent(70) ? 4 : 12);
	caps.reorders = rng_percent(40);
	caps.max_piece = config.max_length / rng_between(1, 24);
	caps.min_native = 1 + rng_scaled(config.max_length / 2);
	caps.base_window = caps.max_piece * rng_between(1, is_deep ? 48 : 6);
	caps.max_posts_in_flight = rng_between(1, is_deep ? 48 : 8);
	caps.delivery = (enum delivery)rng_below(CONFIRMED_BY_SEND_AFTER_COMPLETION + 1);
	caps.pins = rng_percent(50);
	caps.reaches_devices = rng_percent(75);
	return caps;
}

static void choose_provider(enum provider_index index)
{
	struct provider *provider = &hardware.providers[index];
	*provider = (struct provider){.index = index, .offer.provider = "sim"};
	provider->offer.provider[3] = (char)('0' + index - PROVIDER_FIRST);
	provider->offer.connectionless = rng_percent(35);
	provider->follows_control = rng_percent(config.has_local_rail ? 20 : 40);
	provider->inject_size = rng_percent(40) ? 0 : rng_percent(50) ? 128 : FRAME_LARGE;
	provider->rma_needs_cpu = rng_percent(50);
	provider->counts_bytes = !provider->offer.connectionless && rng_percent(70);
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

/* A dialler that falls back can leave the listener with a half-open peer. The model must expect
 * such a peer from the start, so only a defect may cause one: a provider that works and has a
 * fallback comes up at the requester first. */
static void add_fallback(void)
{
	struct provider *best = &hardware.providers[PROVIDER_FIRST];
	if (!config.has_local_rail)
		best->defect = (enum defect)rng_below(DEFECT_ONE_WAY + 1);
	best->requester_is_up_first = best->defect == DEFECT_NONE;
	for (unsigned host = 0; host < config.hosts; host++) {
		hardware.installed[host][PROVIDER_SECOND].is_present = true;
		if (rng_percent(25))
			hardware.installed[host][rng_between(PROVIDER_FIRST, PROVIDER_SECOND)]
				.is_present = false;
	}
}

/* The sizes vary as for any provider. The rest is as in src/rail/local. */
static struct rail_caps choose_local_caps(void)
{
	struct rail_caps caps = choose_caps();
	caps.receives = 1;
	caps.max_frame_requests = 1 + (uint32_t)rng_scaled(63);
	caps.delivery = CONFIRMED_BY_COMPLETION;
	caps.reorders = caps.pins = caps.reaches_devices = false;
	caps.abandons_reads = true;
	return caps;
}

/* The library must offer the local rail beside a host's best NICs if those reach device memory. */
static void install_local_beside_nics(unsigned host)
{
	const struct provider *best = best_provider(host);
	const struct host_provider *nics = &hardware.installed[host][best->index];
	if (hardware.emulates[host] || best->follows_control || !nics->caps.reaches_devices ||
	    nics->caps.max_piece == 0)
		return;
	enum provider_index index = best->index == PROVIDER_FIRST ? PROVIDER_LOCAL_AND_FIRST
								  : PROVIDER_LOCAL_AND_SECOND;
	struct provider *both = &hardware.providers[index];
	*both = (struct provider){.index = index,
				  .offer.connectionless = best->offer.connectionless,
				  .is_local = true,
				  .beside = best};
	struct offer offer = best->offer;
	snprintf(both->offer.provider, sizeof both->offer.provider, LOCAL_PROVIDER "+%.8s",
		 offer.provider);
	hardware.installed[host][index] =
		(struct host_provider){.is_present = true, .width = nics->width + 1};
}

static void add_local_rail(void)
{
	hardware.providers[PROVIDER_LOCAL] = (struct provider){
		.index = PROVIDER_LOCAL,
		.offer.provider = LOCAL_PROVIDER,
		.is_local = true,
		.inject_size = rng_percent(50) ? 128 : FRAME_LARGE,
		.rma_needs_cpu = true,
		.requester_is_up_first = true, /* see add_fallback */
	};
	struct rail_caps caps = choose_local_caps();
	for (unsigned host = 0; host < config.hosts; host++) {
		if (rng_percent(80))
			hardware.machine[host] = 0;
		if (rng_percent(10))
			continue;
		hardware.installed[host][PROVIDER_LOCAL] = (struct host_provider){
			.is_present = true, .nics = 1, .width = 1, .caps = caps};
		install_local_beside_nics(host);
	}
}

void hardware_choose(void)
{
	hardware = (struct hardware){0};
	for (unsigned host = 0; host < config.hosts; host++) {
		hardware.machine[host] = host;
		hardware.emulates[host] = rng_percent(20);
		hardware.installed[host][PROVIDER_FIRST].is_present = true;
		if (rng_percent(70))
			hardware.rails_setting[host] = (unsigned)rng_between(1, config.max_rails);
	}
	for (enum provider_index index = PROVIDER_FIRST; index < PROVIDERS; index++) {
		choose_provider(index);
		struct rail_caps caps = choose_caps();
		for (unsigned host = 0; host < config.hosts; host++)
			install(host, &hardware.providers[index], caps);
	}
	if (rng_percent(20))
		add_fallback();
	if (config.has_local_rail)
		add_local_rail();
}

const struct provider *common_provider(unsigned host, unsigned other_host, bool working)
{
	for (unsigned i = on_one_machine(host, other_host) ? 0 : PROVIDER_FIRST; i < PROVIDERS; i++)
		if (hardware.installed[host][i].is_present &&
		    hardware.installed[other_host][i].is_present &&
		    !(working && hardware.providers[i].defect))
			return &hardware.providers[i];
	return NULL;
}

const struct provider *best_provider(unsigned host)
{
	bool has_first = hardware.installed[host][PROVIDER_FIRST].is_present;
	return &hardware.providers[has_first ? PROVIDER_FIRST : PROVIDER_SECOND];
}

const struct provider *provider_of_offer(const struct offer *offer)
{
	for (unsigned i = 0; i < PROVIDERS; i++)
		if (offer_equal(&hardware.providers[i].offer, offer))
			return &hardware.providers[i];
	report_failure("a listener chooses %s, which no host should offer", offer->provider);
}
