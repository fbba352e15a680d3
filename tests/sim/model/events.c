#include "model/events.h"

#include "core/report.h"
#include "core/rng.h"
#include "model/buffer.h"
#include "model/failover.h"
#include "model/messages.h"
#include "model/transfers.h"
#include "system/endpoint.h"

static unsigned count_open_sides(const struct node *node)
{
	unsigned count = 0;
	for (unsigned i = 0; i < 2 * connection_count; i++)
		count += side_numbered(i)->node == node && side_is_open(side_numbered(i));
	return count;
}

/* To a dialler, a listener that restarts looks like a provider that does not work. */
static void check_provider(struct connection *connection, const struct provider *provider)
{
	static const char *const names[PROVIDERS] = {
		[PROVIDER_LOCAL_AND_FIRST] = "local+first",
		[PROVIDER_LOCAL_AND_SECOND] = "local+second",
		[PROVIDER_LOCAL] = "local",
		[PROVIDER_FIRST] = "first provider",
		[PROVIDER_SECOND] = "second provider",
	};
	tally("peer up", names[provider->index]);
	if (provider == connection->provider)
		return;
	CHECK(connection->faults || connection->listener_ended,
	      "port %u is not on the best provider that works", connection_port(connection));
	connection->provider = provider;
	if (connection->had_link_fault) /* its survival was decided for the other provider */
		connection->faults |= FAULT_LOSS;
}

static void check_up(struct side *side)
{
	const struct host *host = side->node->host;
	CHECK(!side->was_up && !side->is_down && !side->has_left,
	      "peer %u comes up twice, or after its end", side->number);
	CHECK(host->secret == hosts[side->remote->host].secret,
	      "peer %u comes up without the secret", side->number);
	CHECK(!host->max_peers || count_open_sides(side->node) <= host->max_peers,
	      "host %u has more than max_peers", side->host);
	check_provider(side->connection, endpoint_coming_up());
	side->was_up = true;
}

static void check_down(struct side *side, const fabrt_result_t *result)
{
	CHECK(side_explains(side, result->status), "peer %u is down with %s for no cause: %s",
	      side->number, status_name(result->status), result->detail);
	CHECK(!result->in_doubt || side->connection->provider->offer.connectionless,
	      "peer %u may still touch memory", side->number);
	tally("peer down", status_name(result->status));
	operations_conclude(side->node, side);
	side->is_down = true;
	side->is_in_doubt = result->in_doubt;
	if (result->in_doubt) {
		tally("peer down", "in doubt");
		return;
	}
	list_each (node, &side->remote_buffers)
		buffer_reclaim(container_of(node, struct buffer, in_side));
}

static void check_writable(struct side *side)
{
	CHECK(side->refused_transfer || side->refused_other,
	      "peer %u is writable, but has refused nothing", side->number);
	size_t len = side->max_refused;
	bool is_for_messages = !side->refused_transfer;
	side->refused_other &= !is_for_messages;
	side->awaits_writable = side->refused_transfer = false;
	side->max_refused = 0;
	tally("events", "writable");
	if (is_for_messages && rng_percent(50))
		messages_send_what_fits(side, len);
}

static struct side *side_of(struct node *node, fabrt_event_t event, const fabrt_result_t *result)
{
	struct side *side = result->peer_data;
	if (!side && event == FABRT_EVENT_PEER_UP)
		side = side_accepted(node, result->peer);
	CHECK(side && side->node == node && side->peer.id == result->peer.id,
	      "event %d on host %u names the wrong peer", event, node_host(node));
	return side;
}

static void check_event(struct side *side, fabrt_event_t event, const fabrt_result_t *result)
{
	/* A peer that is not up yet already has a queue, and its operations can fail. */
	bool needs_peer_up = event != FABRT_EVENT_PEER_UP && event != FABRT_EVENT_WRITABLE &&
			     event != FABRT_EVENT_ERROR;
	CHECK(!needs_peer_up || side_is_up(side), "peer %u is not up for event %d", side->number,
	      event);
	switch (event) {
	case FABRT_EVENT_PEER_UP:
		check_up(side);
		break;
	case FABRT_EVENT_PEER_DOWN:
		check_down(side, result);
		break;
	case FABRT_EVENT_WRITABLE:
		check_writable(side);
		break;
	case FABRT_EVENT_NOTIFY:
		transfers_check_notification(side, result);
		break;
	case FABRT_EVENT_ERROR:
		operation_handle_error(result);
		break;
	case FABRT_EVENT_RAIL_DOWN:
	case FABRT_EVENT_RAIL_UP:
		failover_check_event(side, event, result);
		break;
	case FABRT_EVENT_GIVEN_UP:
		messages_check_given_up(side, result);
		break;
	default:
		report_failure("host %u gets event %d", side->host, event);
	}
}

void events_handle(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	static const char *const names[] = {"?",     "PEER_UP",	  "PEER_DOWN", "WRITABLE", "NOTIFY",
					    "ERROR", "RAIL_DOWN", "RAIL_UP",   "GIVEN_UP"};
	struct node *node = arg;
	node_enter_callback(node, result->rt);
	struct side *side = side_of(node, event, result);
	TRACE("host %u gets %s of peer %u: %s", side->host,
	      names[event < COUNT_OF(names) ? event : 0], side->number,
	      status_name(result->status));
	check_event(side, event, result);
	node_leave_callback(node, side);
}
