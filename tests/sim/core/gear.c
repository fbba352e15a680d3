#include "core/gear.h"

#include "core/dice.h"
#include "runtime/clock.h"
#include "wire/frame.h"

struct gear gear;

static size_t choose_largest_frame(void)
{
	if (dice_percent(50))
		return FRAME_LARGE;
	return dice_percent(50) ? FRAME_SMALL : FRAME_SMALL + 8 * dice_scaled(2 * KIB);
}

/* Mostly cramped, and now and then with room for more than a whole run of moves. */
static struct rail_caps choose_facts(void)
{
	bool is_roomy = dice_percent(35);
	struct rail_caps caps = {.max_frame = choose_largest_frame()};
	caps.receives = dice_between(1, dice_percent(70) ? 4 : 12);
	caps.reorders = dice_percent(40);
	caps.max_piece = plan.most_bytes / dice_between(1, 24);
	caps.min_native = 1 + dice_scaled(plan.most_bytes / 2);
	caps.max_bytes_in_flight = caps.max_piece * dice_between(1, is_roomy ? 48 : 6);
	caps.max_posts_in_flight = dice_between(1, is_roomy ? 48 : 8);
	caps.delivery = (enum delivery)dice_below(CONFIRMED_BY_SEND_AFTER_COMPLETION + 1);
	caps.pins = dice_percent(50);
	return caps;
}

static void choose_provider(unsigned index)
{
	struct provider *provider = &gear.providers[index];
	*provider = (struct provider){.index = index, .offer.provider = "sim"};
	provider->offer.provider[3] = (char)('0' + index);
	provider->offer.connectionless = dice_percent(35);
	provider->follows_control = dice_percent(40);
	provider->inject_size = dice_percent(40) ? 0 : dice_percent(50) ? 128 : FRAME_LARGE;
	provider->rma_needs_cpu = dice_percent(50);
	provider->closes_slowly = dice_percent(50);
	provider->asker_is_up_first = dice_percent(20);
	provider->gives_up_after = dice_between(5, 300) * MILLISECOND;
}

static void fit(unsigned host, const struct provider *provider, struct rail_caps caps)
{
	struct fitting *fitting = &gear.fittings[host][provider->index];
	unsigned setting = gear.rails_setting[host];
	fitting->nics = provider->follows_control ? 0 : (unsigned)dice_between(1, plan.most_rails);
	fitting->width = setting ? setting : (unsigned)max_u64(fitting->nics, 1);
	fitting->caps = caps;
	if (dice_percent(20))
		fitting->caps.max_frame = choose_largest_frame();
	if (dice_percent(7))
		fitting->caps.max_piece = 0;
}

/* A dialler that falls back may leave the listener with a peer that is up for nothing. The model
 * has to know such a one from the start, so only a defect may make it. */
static void add_fallback(void)
{
	struct provider *best = &gear.providers[0];
	best->defect = (enum defect)dice_below(DEFECT_ONE_WAY + 1);
	best->asker_is_up_first = best->defect == DEFECT_NONE;
	for (unsigned host = 0; host < plan.hosts; host++) {
		gear.fittings[host][1].is_there = true;
		if (dice_percent(25))
			gear.fittings[host][dice_below(PROVIDERS)].is_there = false;
	}
}

void gear_choose(void)
{
	gear = (struct gear){0};
	for (unsigned host = 0; host < plan.hosts; host++) {
		gear.fittings[host][0].is_there = true;
		if (dice_percent(70))
			gear.rails_setting[host] = (unsigned)dice_between(1, plan.most_rails);
	}
	for (unsigned index = 0; index < PROVIDERS; index++) {
		choose_provider(index);
		struct rail_caps caps = choose_facts();
		for (unsigned host = 0; host < plan.hosts; host++)
			fit(host, &gear.providers[index], caps);
	}
	if (dice_percent(20))
		add_fallback();
}

const struct provider *gear_common(unsigned host, unsigned other_host, bool working)
{
	for (unsigned i = 0; i < PROVIDERS; i++)
		if (gear.fittings[host][i].is_there && gear.fittings[other_host][i].is_there &&
		    !(working && gear.providers[i].defect))
			return &gear.providers[i];
	return NULL;
}

const struct provider *gear_best(unsigned host)
{
	return gear_common(host, host, false);
}
