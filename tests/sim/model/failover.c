#include "model/failover.h"

#include "core/report.h"
#include "core/rng.h"
#include "system/outages.h"
#include "system/sockets.h"

/* ---- Which connections must survive ---- */

static bool runs_from(const struct side *side, struct link_filter where)
{
	return side->host == where.from.host &&
	       (where.to.host == ANY || side->remote->host == where.to.host);
}

/* If the listener restarts during a dial, the dialler gives up the local rail and uses the NICs. */
static bool may_fall_back(const struct connection *connection)
{
	return !connection->dialler.was_up && connection->listener_ended;
}

static bool is_within(const struct connection *connection, struct link_filter where)
{
	if (connection->provider == &hardware.providers[PROVIDER_LOCAL] &&
	    !may_fall_back(connection))
		return false;
	return runs_from(&connection->dialler, where) || runs_from(&connection->listener, where);
}

static bool has_outage(const struct connection *connection)
{
	list_each (node, &outages)
		if (is_within(connection, container_of(node, struct outage, node)->where))
			return true;
	return false;
}

/* A peer's first two links use different rails where they can, so one fault breaks only one
 * link. */
static bool has_spare(const struct connection *connection, struct link_filter where)
{
	bool is_one_link = where.to.index != ANY;
	return !connection->had_link_fault &&
	       (is_one_link ||
		(where.from.index != ANY && rail_count(where.from.host, connection->provider) > 1));
}

/* The dialler paces its retries by its own peer_timeout_ms. A side with a shorter timeout or watch
 * may give up before a link has reopened. */
static bool waits_for_reopening(const struct side *side)
{
	unsigned needed_ms = hosts[side->connection->dialler.host].peer_timeout_ms;
	return hosts[side->host].peer_timeout_ms >= needed_ms &&
	       (!side->watch_ms || side->watch_ms >= needed_ms);
}

static bool can_reopen(const struct connection *connection)
{
	return connection->had_healthy_link && !has_outage(connection) &&
	       links_all_have_errors(connection_port(connection)) &&
	       waits_for_reopening(&connection->dialler) &&
	       waits_for_reopening(&connection->listener);
}

/* Returns why the connection must survive the fault, or NULL if it may be lost. */
static const char *survival_reason(struct connection *connection, struct link_filter where)
{
	if (!connection_is_multipath(connection))
		return NULL;
	if (connection->provider->beside)
		return may_fall_back(connection) ? NULL : "by the local link";
	if (links_any_healthy(connection_port(connection)))
		return "by a healthy link";
	if (connection->has_lost_control)
		return NULL;
	if (has_spare(connection, where))
		return "by a spare link";
	if (!can_reopen(connection))
		return NULL;
	connection->has_had_to_reopen = true;
	return "by reopening";
}

static void decide_survival(struct connection *connection, struct link_filter where)
{
	const char *reason = survival_reason(connection, where);
	TRACE("  port %u must survive: %s", connection_port(connection),
	      reason ? reason : "not required");
	if (!connection->faults && !connection->dialler.is_down &&
	    connection_is_multipath(connection))
		tally("to survive", reason ? reason : "not required");
	/* The dialler may dial again, to fall back or after a reset. The listener can then count
	 * both attempts against max_peers. */
	if (!connection->had_link_fault && !connection->dialler.was_up &&
	    !connection->dialler.is_down)
		hosts[connection->listener.host].sides++;
	connection->had_link_fault = true;
	if (!reason)
		connection->faults |= FAULT_LOSS;
}

void failover_apply_outages(struct connection *connection)
{
	list_each (node, &outages) {
		struct link_filter where = container_of(node, struct outage, node)->where;
		if (is_within(connection, where))
			decide_survival(connection, where);
	}
}

void failover_note_watch(struct side *side)
{
	struct connection *connection = side->connection;
	if (connection->has_had_to_reopen && !waits_for_reopening(side) &&
	    !links_any_healthy(connection_port(connection)))
		connection->faults |= FAULT_LOSS;
}

bool failover_could_not_reopen(const struct connection *connection)
{
	return connection->has_had_to_reopen &&
	       links_were_slow_to_close(connection_port(connection));
}

/* ---- Injecting faults ---- */

/* Usually starts from an open link, and matches that link, its rail, or all links between its
 * hosts. */
static struct link_filter choose_filter(const struct node *node)
{
	const struct side *side = side_pick(node);
	const struct endpoint *ep = side ? links_pick(connection_port(side->connection)) : NULL;
	if (!ep)
		return (struct link_filter){
			.from = {node_host(node), (unsigned)rng_below(config.max_rails)},
			.to = {ANY, ANY}};
	if (rng_percent(15))
		return (struct link_filter){.from = {ep->nic->id.host, ANY},
					    .to = {ep->remote.host, ANY}};
	return (struct link_filter){.from = ep->nic->id,
				    .to = rng_percent(60) ? ep->remote
							  : (struct rail_id){ANY, ANY}};
}

static void report_some_broken(struct link_filter where)
{
	unsigned chance = where.from.index == ANY ? 85 : 55;
	unsigned from_percent = rng_percent(chance) ? 100 : 0;
	links_report_broken(where, from_percent, rng_percent(chance) ? 100 : 0);
}

static uint64_t silence(struct link_filter where)
{
	bool lasts = rng_percent(8);
	uint64_t duration =
		rng_percent(30) ? rng_scaled(100 * MILLISECOND) : rng_between(1, 250) * MILLISECOND;
	unsigned directions =
		rng_percent(50) ? BOTH_DIRECTIONS : (unsigned)rng_between(OUTBOUND, INBOUND);
	TRACE("  blocked in directions %u for %zu us%s", directions,
	      (size_t)(duration / MICROSECOND), lasts ? ", and to the end" : "");
	outage_begin(where, directions, lasts ? NEVER : clock_now() + duration);
	return lasts ? 0 : clock_now() + duration;
}

static uint64_t apply_link_fault(struct link_filter where)
{
	if (rng_percent(where.from.index == ANY ? 3 : 15)) {
		tally("faults", "failing posts");
		links_fail_posts(where);
		return 0;
	}
	if (rng_percent(where.from.index == ANY ? 85 : 30)) {
		tally("faults", "broken links");
		links_cut(where);
		report_some_broken(where);
		return 0;
	}
	tally("faults", "outage");
	if (rng_percent(40))
		report_some_broken(where);
	return silence(where);
}

static void cut_control(struct link_filter where)
{
	TRACE("  and the control connections go with it");
	tally("faults", "lost control");
	for (unsigned host = 0; host < config.hosts; host++)
		if ((where.to.host == ANY || where.to.host == host) &&
		    !on_one_machine(where.from.host, host))
			sockets_cut(where.from.host, host, 40);
	for (unsigned i = 0; i < connection_count; i++) {
		struct connection *connection = connections[i];
		if (!is_within(connection, where) ||
		    on_one_machine(connection->dialler.host, connection->listener.host))
			continue;
		connection->has_lost_control = true;
	}
}

uint64_t failover_inject(struct node *node)
{
	struct link_filter where = choose_filter(node);
	TRACE("FAULT between %u.%u and %u.%u", where.from.host, where.from.index, where.to.host,
	      where.to.index);
	for (unsigned i = 0; i < connection_count; i++)
		connections[i]->had_healthy_link =
			links_any_healthy(connection_port(connections[i]));
	uint64_t over_at = apply_link_fault(where);
	if (rng_percent(8))
		cut_control(where);
	for (unsigned i = 0; i < connection_count; i++)
		if (is_within(connections[i], where))
			decide_survival(connections[i], where);
	return over_at;
}

/* ---- Events ---- */

void failover_check_event(struct side *side, fabrt_event_t event, const fabrt_result_t *result)
{
	const struct connection *connection = side->connection;
	struct rail_id at = {side->host, nic_index_of(side->host, result->value)};
	bool is_down = event == FABRT_EVENT_RAIL_DOWN;
	TRACE("  its rail %u", at.index);
	tally("events", is_down ? "rail down" : "rail up");
	CHECK(connection_is_multipath(connection),
	      "peer %u has a single path, but gets a rail event", side->number);
	CHECK(is_down == !(side->rails_down & 1U << at.index),
	      "peer %u gets the same event for rail %u twice, or RAIL_UP first", side->number,
	      at.index);
	CHECK(is_down ? result->status < 0 && result->detail : result->status == 0,
	      "peer %u gets an event for rail %u with %s", side->number, at.index,
	      status_name(result->status));
	CHECK(connection->faults || links_had_fault(connection_port(connection), at),
	      "rail %u of peer %u is down for no cause: %s", at.index, side->number,
	      result->detail);
	side->rails_down ^= 1U << at.index;
}

bool failover_owes_rail_up(const struct side *side)
{
	return side->rails_down && !has_outage(side->connection);
}
