#include "system/outages.h"

#include "core/arena.h"
#include "core/report.h"
#include "core/rng.h"
#include "system/posts.h"

/* After an outage, the library may still close a link until the blocked packets have arrived. */
#define RECOVERY_TIME (20 * MILLISECOND * config.time_scale)

struct list outages;
static struct list blocked;

void outages_reset(void)
{
	list_init(&outages);
	list_init(&blocked);
}

static bool covers(struct rail_id pattern, struct rail_id id)
{
	return (pattern.host == ANY || pattern.host == id.host) &&
	       (pattern.index == ANY || pattern.index == id.index);
}

static bool admits(struct link_filter where, const struct endpoint *ep)
{
	return where.has_local_rail || !endpoint_is_local(ep);
}

static bool matches_from(struct link_filter where, const struct endpoint *ep)
{
	return admits(where, ep) && covers(where.from, ep->nic->id) && covers(where.to, ep->remote);
}

static bool matches_to(struct link_filter where, const struct endpoint *ep)
{
	return admits(where, ep) && covers(where.to, ep->nic->id) && covers(where.from, ep->remote);
}

/* ---- Outages ---- */

static unsigned blocked_directions(const struct endpoint *ep)
{
	unsigned directions = ep->is_cut ? BOTH_DIRECTIONS : 0;
	list_each (node, &outages) {
		const struct outage *outage = container_of(node, struct outage, node);
		if (matches_from(outage->where, ep))
			directions |= outage->directions;
		if (matches_to(outage->where, ep))
			directions |= outage->directions == BOTH_DIRECTIONS
					      ? BOTH_DIRECTIONS
					      : outage->directions ^ BOTH_DIRECTIONS;
	}
	return directions;
}

static void on_retry_timeout(struct timer *event)
{
	struct endpoint *ep = container_of(event, struct endpoint, retry_timer);
	TRACE("the NIC gives up on " LINK_FORMAT, LINK_ARGS(ep));
	tally("rail", "given up by the NIC");
	endpoint_cut(ep);
	endpoint_break(ep, -ETIMEDOUT);
	posts_drop_rmas(ep);
}

bool outages_affect(const struct endpoint *ep)
{
	return blocked_directions(ep) != 0;
}

bool outages_let_pass(struct packet *packet, enum link_direction direction)
{
	struct endpoint *ep = packet->ep;
	if (!(blocked_directions(ep) & direction))
		return true;
	ep->faulted_at = clock_now();
	list_append(&blocked, &packet->blocked);
	if (endpoint_is_connectionless(ep) && ep->link && !timer_running(&ep->retry_timer))
		schedule_timer(&ep->retry_timer, clock_now() + ep->nic->provider->retry_timeout,
			       on_retry_timeout);
	return false;
}

static void end_outage(struct timer *event)
{
	TRACE("an outage ends");
	list_remove(&container_of(event, struct outage, end)->node);
	list_each (node, &blocked) {
		struct packet *packet = container_of(node, struct packet, blocked);
		if (packet->ep->is_cut)
			continue;
		list_remove(node);
		packet->ep->faulted_at = clock_now();
		schedule_timer(&packet->ep->retry_timer, NEVER, NULL);
		schedule_work(&packet->timer, choose_arrival(), packet->timer.fire);
	}
}

void outage_begin(struct link_filter where, unsigned directions, uint64_t until)
{
	struct outage *outage = arena_new(sizeof *outage);
	*outage = (struct outage){.where = where, .directions = directions};
	list_append(&outages, &outage->node);
	schedule_timer(&outage->end, until, end_outage);
}

void outages_heal(void)
{
	list_each (node, &outages) {
		struct outage *outage = container_of(node, struct outage, node);
		schedule_timer(&outage->end, NEVER, NULL);
		end_outage(&outage->end);
	}
}

/* ---- Broken links ---- */

void links_cut(struct link_filter where)
{
	list_each (node, &all_endpoints) {
		struct endpoint *ep = endpoint_at(node);
		if (!matches_from(where, ep) && !matches_to(where, ep))
			continue;
		endpoint_cut(ep);
		ep->faulted_at = clock_now();
	}
}

void links_report_broken(struct link_filter where, unsigned from_percent, unsigned to_percent)
{
	list_each (node, &all_endpoints) {
		struct endpoint *ep = endpoint_at(node);
		bool is_from = matches_from(where, ep);
		if (ep->closing || !(is_from || matches_to(where, ep)))
			continue;
		/* Shared memory cannot go silent, and so the library never times out a local link
		 * while other links answer. */
		if (!rng_percent(is_from ? from_percent : to_percent) && !endpoint_is_local(ep))
			continue;
		ep->faulted_at = clock_now();
		endpoint_break(ep, rng_percent(70) ? -ECONNRESET : -ETIMEDOUT);
	}
}

void links_fail_posts(struct link_filter where)
{
	list_each (node, &all_endpoints) {
		struct endpoint *ep = endpoint_at(node);
		if (!matches_from(where, ep))
			continue;
		ep->faulted_at = clock_now();
		ep->fails_at = 1 + (unsigned)rng_scaled(20);
	}
}

/* ---- The state of a peer's links ---- */

static bool is_healthy(const struct endpoint *ep)
{
	return ep && ep->up && !ep->closing && !ep->broken && !ep->error_pending && !ep->fails_at &&
	       !blocked_directions(ep) &&
	       (!ep->faulted_at || ep->faulted_at + RECOVERY_TIME < clock_now());
}

bool links_any_healthy(uint16_t port)
{
	list_each (node, &all_endpoints)
		if (endpoint_at(node)->port == port && is_healthy(endpoint_at(node)) &&
		    is_healthy(endpoint_at(node)->other))
			return true;
	return false;
}

bool links_all_have_errors(uint16_t port)
{
	list_each (node, &all_endpoints) {
		const struct endpoint *ep = endpoint_at(node);
		if (ep->port == port && !ep->requester && !ep->closing && !ep->error_pending)
			return false;
	}
	return true;
}

bool links_were_slow_to_close(uint16_t port)
{
	list_each (node, &all_endpoints)
		if (endpoint_at(node)->port == port && endpoint_at(node)->closes_late)
			return true;
	return false;
}

bool links_had_fault(uint16_t port, struct rail_id at)
{
	list_each (node, &all_endpoints) {
		const struct endpoint *ep = endpoint_at(node);
		if (ep->port == port && ep->faulted_at &&
		    (rail_ids_equal(ep->nic->id, at) || rail_ids_equal(ep->remote, at)))
			return true;
	}
	return false;
}

const struct endpoint *links_pick(uint16_t port)
{
	const struct endpoint *picked = NULL;
	unsigned seen = 0;
	list_each (node, &all_endpoints) {
		const struct endpoint *ep = endpoint_at(node);
		if (ep->port == port && !ep->closing && !endpoint_is_local(ep) &&
		    !rng_below(++seen))
			picked = ep;
	}
	return picked;
}
