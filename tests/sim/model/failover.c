#include "model/failover.h"

#include "core/dice.h"
#include "core/report.h"
#include "core/tally.h"
#include "system/outages.h"
#include "system/sockets.h"

/* ---- Who has to survive ---- */

static bool runs_from(const struct side *side, struct sector where)
{
	return side->host == where.near.host &&
	       (where.far.host == ANY || side->twin->host == where.far.host);
}

static bool is_within(const struct connection *connection, struct sector where)
{
	return runs_from(&connection->dialler, where) || runs_from(&connection->listener, where);
}

static bool has_outage(const struct connection *connection)
{
	list_each (node, &outages)
		if (is_within(connection, container_of(node, struct outage, node)->where))
			return true;
	return false;
}

/* A peer's first two links share no rail that they need not, so one fault takes only one. */
static bool has_spare(const struct connection *connection, struct sector where)
{
	bool is_one_link = where.far.place != ANY;
	return !connection->is_shaken &&
	       (is_one_link ||
		(where.near.place != ANY && gear_width(where.near.host, connection->provider) > 1));
}

/* The dialler takes its time from its own timeout, which a shorter one or a watch cuts short. */
static bool waits_for_reopening(const struct side *side)
{
	unsigned needed_ms = hosts[side->connection->dialler.host].peer_timeout_ms;
	return hosts[side->host].peer_timeout_ms >= needed_ms &&
	       (!side->watch_ms || side->watch_ms >= needed_ms);
}

static bool can_reopen(const struct connection *connection)
{
	return connection->had_sound_link && !has_outage(connection) &&
	       links_are_all_told(connection_port(connection)) &&
	       waits_for_reopening(&connection->dialler) &&
	       waits_for_reopening(&connection->listener);
}

/* NULL if it need not survive. */
static const char *way_to_survive(struct connection *connection, struct sector where)
{
	if (!connection_has_several_paths(connection))
		return NULL;
	if (links_have_sound_one(connection_port(connection)))
		return "by a sound link";
	if (connection->has_lost_control)
		return NULL;
	if (has_spare(connection, where))
		return "by a spare to come";
	if (!can_reopen(connection))
		return NULL;
	connection->has_had_to_reopen = true;
	return "by reopening";
}

static void judge(struct connection *connection, struct sector where)
{
	const char *way = way_to_survive(connection, where);
	TRACE("  port %u survives %s", connection_port(connection), way ? way : "by luck alone");
	if (!connection->trouble && !connection->dialler.is_down &&
	    connection_has_several_paths(connection))
		tally("to survive", way ? way : "by luck alone");
	connection->is_shaken = true;
	if (!way)
		connection->trouble |= TROUBLE_LOSS;
}

void failover_meet_outages(struct connection *connection)
{
	list_each (node, &outages) {
		struct sector where = container_of(node, struct outage, node)->where;
		if (is_within(connection, where))
			judge(connection, where);
	}
}

void failover_note_watch(struct side *side)
{
	struct connection *connection = side->connection;
	if (connection->has_had_to_reopen && !waits_for_reopening(side) &&
	    !links_have_sound_one(connection_port(connection)))
		connection->trouble |= TROUBLE_LOSS;
}

bool failover_could_not_reopen(const struct connection *connection)
{
	return connection->has_had_to_reopen &&
	       links_were_slow_to_close(connection_port(connection));
}

/* ---- Striking ---- */

/* Mostly where a link is: that link, its rail, or all between its two hosts. */
static struct sector choose_sector(const struct node *node)
{
	const struct side *side = side_pick(node);
	const struct plug *plug = side ? links_pick(connection_port(side->connection)) : NULL;
	if (!plug)
		return (struct sector){{node_host(node), (unsigned)dice_below(plan.most_rails)},
				       {ANY, ANY}};
	if (dice_percent(15))
		return (struct sector){{plug->nic->spot.host, ANY}, {plug->far.host, ANY}};
	return (struct sector){plug->nic->spot,
			       dice_percent(60) ? plug->far : (struct spot){ANY, ANY}};
}

static void tell_some(struct sector where)
{
	unsigned chance = where.near.place == ANY ? 85 : 55;
	unsigned near_percent = dice_percent(chance) ? 100 : 0;
	links_tell_broken(where, near_percent, dice_percent(chance) ? 100 : 0);
}

static uint64_t silence(struct sector where)
{
	bool lasts = dice_percent(8);
	uint64_t duration = dice_percent(30) ? dice_scaled(100 * MILLISECOND)
					     : dice_between(1, 250) * MILLISECOND;
	unsigned ways = dice_percent(50) ? BOTH_WAYS : (unsigned)dice_between(WAY_OUT, WAY_IN);
	TRACE("  silent in ways %u for %zu us%s", ways, (size_t)(duration / MICROSECOND),
	      lasts ? ", and to the end" : "");
	outage_begin(where, ways, lasts ? NEVER : clock_now() + duration);
	return lasts ? 0 : clock_now() + duration;
}

static uint64_t harm(struct sector where)
{
	if (dice_percent(where.near.place == ANY ? 3 : 15)) {
		tally("faults", "doomed links");
		links_doom(where);
		return 0;
	}
	if (dice_percent(where.near.place == ANY ? 85 : 30)) {
		tally("faults", "broken links");
		links_sever(where);
		tell_some(where);
		return 0;
	}
	tally("faults", "outage");
	if (dice_percent(40))
		tell_some(where);
	return silence(where);
}

static void take_control_along(struct sector where)
{
	TRACE("  and the control connections go with it");
	tally("faults", "lost control");
	for (unsigned host = 0; host < plan.hosts; host++)
		if (where.far.host == ANY || where.far.host == host)
			sockets_cut(where.near.host, host, 40);
	for (unsigned i = 0; i < connection_count; i++)
		connections[i]->has_lost_control |= is_within(connections[i], where);
}

uint64_t failover_strike(struct node *node)
{
	struct sector where = choose_sector(node);
	TRACE("FAULT between %u.%u and %u.%u", where.near.host, where.near.place, where.far.host,
	      where.far.place);
	for (unsigned i = 0; i < connection_count; i++)
		connections[i]->had_sound_link =
			links_have_sound_one(connection_port(connections[i]));
	uint64_t over_at = harm(where);
	if (dice_percent(8))
		take_control_along(where);
	for (unsigned i = 0; i < connection_count; i++)
		if (is_within(connections[i], where))
			judge(connections[i], where);
	return over_at;
}

/* ---- Events ---- */

void failover_check_event(struct side *side, fabrt_event_t event, const fabrt_result_t *result)
{
	const struct connection *connection = side->connection;
	struct spot at = {side->host, nic_place_of(side->host, result->value)};
	bool is_down = event == FABRT_EVENT_RAIL_DOWN;
	TRACE("  its rail %u", at.place);
	tally("events", is_down ? "rail down" : "rail up");
	CHECK(connection_has_several_paths(connection),
	      "peer %u has a single path, and hears of it", side->number);
	CHECK(is_down == !(side->rails_down & 1U << at.place),
	      "peer %u hears the same of rail %u twice, or that it is up first", side->number,
	      at.place);
	CHECK(is_down ? result->status < 0 && result->detail : result->status == 0,
	      "peer %u hears of rail %u with %s", side->number, at.place,
	      status_name(result->status));
	CHECK(connection->trouble || links_were_hit(connection_port(connection), at),
	      "rail %u of peer %u is down for no cause: %s", at.place, side->number,
	      result->detail);
	side->rails_down ^= 1U << at.place;
}

bool failover_owes_rail_up(const struct side *side)
{
	return side->rails_down && !has_outage(side->connection);
}
