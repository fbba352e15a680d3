#include "system/outages.h"

#include "core/arena.h"
#include "core/dice.h"
#include "core/report.h"
#include "core/tally.h"
#include "system/moves.h"

/* Until what was stuck has arrived, an end may still give a healed link up. */
#define CONVALESCENCE (20 * MILLISECOND)

struct list outages;
static struct list stuck;

void outages_reset(void)
{
	list_init(&outages);
	list_init(&stuck);
}

static bool covers(struct spot pattern, struct spot spot)
{
	return (pattern.host == ANY || pattern.host == spot.host) &&
	       (pattern.place == ANY || pattern.place == spot.place);
}

static bool is_near_end(struct sector where, const struct plug *plug)
{
	return covers(where.near, plug->nic->spot) && covers(where.far, plug->far);
}

static bool is_far_end(struct sector where, const struct plug *plug)
{
	return covers(where.far, plug->nic->spot) && covers(where.near, plug->far);
}

/* ---- Silence ---- */

static unsigned ways_blocked(const struct plug *plug)
{
	unsigned ways = plug->severed ? BOTH_WAYS : 0;
	list_each (node, &outages) {
		const struct outage *outage = container_of(node, struct outage, node);
		if (is_near_end(outage->where, plug))
			ways |= outage->ways;
		if (is_far_end(outage->where, plug))
			ways |= outage->ways == BOTH_WAYS ? BOTH_WAYS : outage->ways ^ BOTH_WAYS;
	}
	return ways;
}

static void on_giving_up(struct timer *event)
{
	struct plug *plug = container_of(event, struct plug, give_up);
	TRACE("the NIC gives up on " PLUG, PLUG_OF(plug));
	tally("rail", "given up by the NIC");
	plug_sever(plug);
	plug_break(plug, -ETIMEDOUT);
	moves_drop_all(plug);
}

bool outages_let_pass(struct trip *trip, enum way way)
{
	struct plug *plug = trip->plug;
	if (!(ways_blocked(plug) & way))
		return true;
	plug->hit_at = clock_now();
	list_append(&stuck, &trip->stuck);
	if (plug_is_connectionless(plug) && plug->link && !timer_running(&plug->give_up))
		agenda_alarm(&plug->give_up, clock_now() + plug->nic->provider->gives_up_after,
			     on_giving_up);
	return false;
}

static void end_outage(struct timer *event)
{
	TRACE("an outage ends");
	list_remove(&container_of(event, struct outage, end)->node);
	list_each (node, &stuck) {
		struct trip *trip = container_of(node, struct trip, stuck);
		if (trip->plug->severed)
			continue;
		list_remove(node);
		trip->plug->hit_at = clock_now();
		agenda_alarm(&trip->plug->give_up, NEVER, NULL);
		agenda_traffic(&trip->timer, plan_arrival(), trip->timer.fire);
	}
}

void outage_begin(struct sector where, unsigned ways, uint64_t until)
{
	struct outage *outage = arena_new(sizeof *outage);
	*outage = (struct outage){.where = where, .ways = ways};
	list_append(&outages, &outage->node);
	agenda_alarm(&outage->end, until, end_outage);
}

void outages_heal(void)
{
	list_each (node, &outages) {
		struct outage *outage = container_of(node, struct outage, node);
		agenda_alarm(&outage->end, NEVER, NULL);
		end_outage(&outage->end);
	}
}

/* ---- Breakage ---- */

void links_sever(struct sector where)
{
	list_each (node, &all_plugs) {
		struct plug *plug = plug_at(node);
		if (!is_near_end(where, plug) && !is_far_end(where, plug))
			continue;
		plug_sever(plug);
		plug->hit_at = clock_now();
	}
}

void links_tell_broken(struct sector where, unsigned near_percent, unsigned far_percent)
{
	list_each (node, &all_plugs) {
		struct plug *plug = plug_at(node);
		bool is_near = is_near_end(where, plug);
		if (plug->closing || !(is_near || is_far_end(where, plug)) ||
		    !dice_percent(is_near ? near_percent : far_percent))
			continue;
		plug->hit_at = clock_now();
		plug_break(plug, dice_percent(70) ? -ECONNRESET : -ETIMEDOUT);
	}
}

void links_doom(struct sector where)
{
	list_each (node, &all_plugs) {
		struct plug *plug = plug_at(node);
		if (!is_near_end(where, plug))
			continue;
		plug->hit_at = clock_now();
		plug->fails_at = 1 + (unsigned)dice_scaled(20);
	}
}

/* ---- What is left ---- */

static bool is_sound(const struct plug *plug)
{
	return plug && plug->up && !plug->closing && !plug->broken && !plug->will_be_told &&
	       !plug->fails_at && !ways_blocked(plug) &&
	       (!plug->hit_at || plug->hit_at + CONVALESCENCE < clock_now());
}

bool links_have_sound_one(uint16_t port)
{
	list_each (node, &all_plugs)
		if (plug_at(node)->port == port && is_sound(plug_at(node)) &&
		    is_sound(plug_at(node)->other))
			return true;
	return false;
}

bool links_are_all_told(uint16_t port)
{
	list_each (node, &all_plugs) {
		const struct plug *plug = plug_at(node);
		if (plug->port == port && !plug->asker && !plug->closing && !plug->will_be_told)
			return false;
	}
	return true;
}

bool links_were_slow_to_close(uint16_t port)
{
	list_each (node, &all_plugs)
		if (plug_at(node)->port == port && plug_at(node)->closes_late)
			return true;
	return false;
}

bool links_were_hit(uint16_t port, struct spot at)
{
	list_each (node, &all_plugs) {
		const struct plug *plug = plug_at(node);
		if (plug->port == port && plug->hit_at &&
		    (spots_equal(plug->nic->spot, at) || spots_equal(plug->far, at)))
			return true;
	}
	return false;
}

const struct plug *links_pick(uint16_t port)
{
	const struct plug *picked = NULL;
	unsigned seen = 0;
	list_each (node, &all_plugs) {
		const struct plug *plug = plug_at(node);
		if (plug->port == port && !plug->closing && !dice_below(++seen))
			picked = plug;
	}
	return picked;
}
