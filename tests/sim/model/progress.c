#include "model/progress.h"

#include <stdio.h>

#include "model/failover.h"
#include "model/operation.h"
#include "peer/budget.h"

static char description[128];

static const char *describe_operation(const struct operation *op, const char *what)
{
	snprintf(description, sizeof description, OP_FORMAT " on host %u %s", OP_ARGS(op),
		 node_host(op->node), what);
	return description;
}

static const char *describe_side(const struct side *side, const char *what)
{
	snprintf(description, sizeof description, "peer %u on host %u %s", side->number, side->host,
		 what);
	return description;
}

static bool has_side_on(const struct connection *connection, unsigned host)
{
	return connection->dialler.host == host || connection->listener.host == host;
}

/* A delayed connection can hold all of a small buffer budget with one large message. */
static bool may_wait_for_budget(const struct connection *connection)
{
	for (unsigned i = 0; config.max_length > OWN_SHARE && i < 2 * connection_count; i++) {
		unsigned host = side_numbered(i)->host;
		if (hosts[host].buffer_bytes && has_side_on(connection, host) &&
		    connection_may_be_delayed(connections[i / 2]))
			return true;
	}
	return false;
}

/* A deregister has no peer, but may wait for any peer of its node. */
static bool may_be_delayed(const struct operation *op)
{
	if (op->side)
		return connection_may_be_delayed(op->side->connection) ||
		       may_wait_for_budget(op->side->connection);
	for (unsigned i = 0; op->kind->is_uncancellable && i < 2 * connection_count; i++)
		if (side_numbered(i)->node == op->node &&
		    connection_may_be_delayed(connections[i / 2]))
			return true;
	return false;
}

/* Whether the operation is a read in frames or on the local rail. */
static bool can_be_abandoned(const struct operation *op)
{
	const struct provider *provider = op->side->connection->provider;
	return op->kind->has_local_effect &&
	       (hardware.emulates[op->side->host] ||
		(provider && provider->is_local && !provider->beside));
}

static bool is_late(const struct operation *op, enum tolerance tolerance)
{
	const struct operation_kind *kind = op->kind;
	bool given_up = operation_is_given_up(op);
	bool ends_at_once = given_up && (kind->is_ordered || !op->side || can_be_abandoned(op));
	if (op->ended || (tolerance == TOLERATE_FAULTS && may_be_delayed(op) && !ends_at_once))
		return false;
	if (operation_is_silent(op) && (kind->is_flush || kind->is_complete(op)))
		return false;
	return given_up || tolerance == TOLERATE_NOTHING || !kind->may_wait || !kind->may_wait(op);
}

static bool owes_notification(const struct operation *op, enum tolerance tolerance)
{
	return (op->options.flags & FABRT_NOTIFY) && !op->is_notified && side_is_up(op->side) &&
	       (tolerance == TOLERATE_NOTHING || !may_be_delayed(op));
}

static const char *overdue_operation(struct node *node, enum tolerance tolerance)
{
	list_each (at, &node->ops) {
		const struct operation *op = container_of(at, struct operation, in_node);
		if (is_late(op, tolerance))
			return describe_operation(op, "has not ended");
		if (owes_notification(op, tolerance))
			return describe_operation(op, "has not been notified");
	}
	return NULL;
}

/* A call stays in the queue while its handler holds the reply. */
static bool is_full_of_calls(struct side *side)
{
	unsigned calls = 0, queue_ops = side->node->host->queue_ops;
	list_each (node, &side->ops) {
		const struct operation *op = operation_in_side(node);
		calls += op->kind->is_call && !op->ended && op->kind->may_wait(op);
	}
	return queue_ops && calls >= queue_ops;
}

static const char *overdue_event(struct side *side)
{
	if (!side_is_up(side))
		return NULL;
	if (side->has_left || side->seen_gone || !side_is_up(side->remote))
		return describe_side(side, "has had no PEER_DOWN");
	if (side->watch_ms && side->connection->is_cut)
		return describe_side(side, "is watched and cut off, but still up");
	if (failover_owes_rail_up(side))
		return describe_side(side, "has a rail that has not rejoined");
	if (side->awaits_writable && !is_full_of_calls(side))
		return describe_side(side, "has not become writable");
	return NULL;
}

const char *progress_overdue(enum tolerance tolerance)
{
	const char *overdue = NULL;
	for (unsigned host = 0; host < config.hosts && !overdue; host++)
		if (hosts[host].node)
			overdue = overdue_operation(hosts[host].node, tolerance);
	for (unsigned i = 0; i < 2 * connection_count && !overdue; i++)
		if (tolerance == TOLERATE_NOTHING ||
		    !(connection_may_be_delayed(connections[i / 2]) ||
		      may_wait_for_budget(connections[i / 2])))
			overdue = overdue_event(side_numbered(i));
	return overdue;
}
