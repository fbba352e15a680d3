#include "model/side.h"

#include <stdlib.h>
#include <string.h>

#include "core/arena.h"
#include "core/report.h"
#include "core/rng.h"
#include "model/failover.h"
#include "model/operation.h"
#include "system/endpoint.h"

/* Connection n dials this port plus n. */
enum {
	FIRST_PORT = 100
};

struct connection *connections[MAX_CONNECTIONS];
unsigned connection_count;

void connections_reset(void)
{
	connection_count = 0;
}

void connections_lose_host(unsigned host)
{
	for (unsigned i = 0; i < connection_count; i++) {
		struct connection *connection = connections[i];
		if (connection->listener.host != host)
			continue;
		connection->listener_ended = true;
		if (connection->provider && connection->provider->is_local &&
		    !connection->dialler.was_up)
			failover_apply_outages(connection);
	}
}

static bool joins(const struct side *side, unsigned host, unsigned other_host)
{
	return side->host == host && (side->remote->host == other_host || other_host == MAX_HOSTS);
}

void connections_mark(unsigned host, unsigned other_host, enum fault faults, bool is_cut)
{
	for (unsigned i = 0; i < connection_count; i++) {
		struct side *dialler = &connections[i]->dialler, *listener = dialler->remote;
		if (!joins(dialler, host, other_host) && !joins(listener, host, other_host))
			continue;
		connections[i]->faults |= faults;
		connections[i]->is_cut |= is_cut && dialler->was_up && listener->was_up &&
					  !connection_is_multipath(connections[i]);
	}
}

uint16_t connection_port(const struct connection *connection)
{
	return (uint16_t)(FIRST_PORT + connection->dialler.number / 2);
}

bool connection_is_multipath(const struct connection *connection)
{
	const struct provider *provider = connection->provider;
	return provider && (rail_count(connection->dialler.host, provider) > 1 ||
			    rail_count(connection->listener.host, provider) > 1);
}

struct side *side_numbered(unsigned number)
{
	struct connection *connection = connections[number / 2];
	return number % 2 ? &connection->listener : &connection->dialler;
}

void connections_check_closed(const struct node *node)
{
	for (unsigned i = 0; i < 2 * connection_count; i++)
		CHECK(side_numbered(i)->node != node || side_numbered(i)->is_down,
		      "fabrt_close has not reported PEER_DOWN for peer %u", i);
}

struct side *side_pick(const struct node *node)
{
	bool allow_stale = rng_percent(3);
	struct side *picked = NULL;
	for (unsigned i = 0, seen = 0; i < 2 * connection_count; i++) {
		struct side *side = side_numbered(i);
		if (side->node == node && (allow_stale || !side->is_down) && !rng_below(++seen))
			picked = side;
	}
	return picked;
}

/* ---- Which failures are allowed ---- */

static bool gave_up_connecting(const struct side *side, int status)
{
	return side->connect && !side->was_up &&
	       operation_explains_giving_up(side->connect, status);
}

/* A message or atomic ends at its timeout in any case, and so never drops its peer. */
static bool may_have_hit_hard_timeout(const struct side *side)
{
	list_each (node, &side->ops) {
		const struct operation *op = operation_in_side(node);
		if (op->options.flags & FABRT_HARD_TIMEOUT && !op->kind->is_ordered &&
		    op->deadline <= clock_now() && (!op->ended || op->status < 0))
			return true;
	}
	return false;
}

static bool has_closed(const struct side *side)
{
	return side->has_left || (side->node && side->node->state != NODE_OPEN) ||
	       may_have_hit_hard_timeout(side) || gave_up_connecting(side, -ECANCELED) ||
	       gave_up_connecting(side, -ETIMEDOUT);
}

static bool meets_defect(const struct connection *connection)
{
	const struct provider *first =
		common_provider(connection->dialler.host, connection->listener.host, false);
	return first && first->defect;
}

static bool is_paused(const struct connection *connection)
{
	return side_is_paused(&connection->dialler) || side_is_paused(&connection->listener);
}

bool connections_any_paused(void)
{
	for (unsigned i = 0; i < connection_count; i++)
		if (is_paused(connections[i]))
			return true;
	return false;
}

/* A connectionless link does not report that its remote end has gone. */
bool connection_may_be_delayed(const struct connection *connection)
{
	if (connection->faults || connection->had_link_fault || is_paused(connection) ||
	    (!connection->dialler.was_up && meets_defect(connection)))
		return true;
	return connection->provider && connection->provider->offer.connectionless &&
	       (has_closed(&connection->dialler) || has_closed(&connection->listener) ||
		(!connection->listener.node && connection->listener_ended));
}

static bool faults_explain(unsigned faults, int status)
{
	if (status == -ECONNRESET || status == -EHOSTDOWN)
		return faults != 0;
	/* The wire has no code for -EMFILE, which therefore arrives as -EIO. */
	return (faults & FAULT_SHORTAGE) &&
	       (status == -ENOMEM || status == -EMFILE || status == -EIO);
}

static bool explains_failed_connect(const struct side *side, int status)
{
	const struct host *dialled = &hosts[side->remote->host];
	bool cannot_link = !side->connection->provider && meets_defect(side->connection);
	switch (status) {
	case -ENODEV:
		return !common_provider(side->host, side->remote->host, false);
	case -EHOSTDOWN: /* falling back takes more slow turns than may fit in the timeout */
		return cannot_link || (config.slow_chance && meets_defect(side->connection));
	case -ECONNREFUSED:
		return side->connection->listener_ended;
	case -ECONNRESET:
		return side->connection->listener_ended || cannot_link;
	case -EACCES:
		return dialled->secret != side->node->host->secret;
	case -EBUSY:
		return dialled->max_peers && dialled->sides > dialled->max_peers;
	default:
		return gave_up_connecting(side, status);
	}
}

/* peer_timeout_ms limits a connect, and may run out just after the listener's side has come up. */
static bool connect_has_timed_out(const struct side *side)
{
	return side->connect && !side->was_up && explains_failed_connect(side, -EHOSTDOWN) &&
	       !side_is_open(side);
}

bool side_explains(const struct side *side, int status)
{
	if (faults_explain(side->connection->faults, status))
		return true;
	if (failover_could_not_reopen(side->connection) && faults_explain(FAULT_LOSS, status))
		return true;
	if (status == -ECONNABORTED && may_have_hit_hard_timeout(side))
		return true;
	if (status == -ECANCELED && (side->has_left || side->node->state == NODE_CLOSING))
		return true;
	if (status == -ECONNRESET &&
	    (has_closed(side->remote) || connect_has_timed_out(side->remote)))
		return true;
	if (status == -EHOSTDOWN && has_closed(side->remote) && side->connection->has_lost_control)
		return true;
	/* The listener's runtime may have ended before its link came up. */
	if (status == -ECONNRESET && !side->remote->node && side->connection->listener_ended)
		return true;
	return !side->was_up && explains_failed_connect(side, status);
}

/* An oversized send is always refused, but with -EMSGSIZE only if the library still has the
 * peer. */
bool side_is_open(const struct side *side)
{
	return fabrt_send(side->node->rt, side->peer, 0, "", FABRT_MESSAGE_MAX + 1, NULL) ==
	       -EMSGSIZE;
}

bool side_may_be_reached(const struct side *side)
{
	if (!side->was_up || !side->connection->provider->offer.connectionless)
		return false;
	return side->is_down ? side->is_in_doubt
			     : side->node->state != NODE_OPEN || !side_is_open(side);
}

void side_note_result(struct side *side, int rc)
{
	CHECK(rc == 0 || rc == -ENOTCONN, "a call on peer %u gets %s", side->number,
	      status_name(rc));
	CHECK(rc < 0 || !(side->is_down || side->has_left || side->seen_gone),
	      "peer %u takes a call though it is gone", side->number);
	side->seen_gone |= rc < 0;
}

/* ---- Connecting ---- */

static void check_connected(struct operation *op, const fabrt_result_t *result)
{
	struct side *side = op->side;
	CHECK(side->was_up == (result->status == 0),
	      "the connect of peer %u ends with %s, which does not suit its PEER_UP", side->number,
	      status_name(result->status));
	side->is_down = result->status < 0;
}

static bool explains_refused_connect(const struct operation *op, int status)
{
	const struct host *host = op->node->host;
	return status == -EBUSY && host->max_peers && host->sides >= host->max_peers;
}

static void init_side(struct side *side, struct side *remote, unsigned number, unsigned host)
{
	*side = (struct side){.connection = connections[number / 2],
			      .remote = remote,
			      .number = number,
			      .host = host};
	list_init(&side->ops);
	list_init(&side->remote_buffers);
	hosts[host].sides++;
}

static struct side *add_connection(unsigned from, unsigned to)
{
	struct connection *made = arena_new(sizeof *made);
	unsigned number = 2 * connection_count;
	connections[connection_count++] = made;
	init_side(&made->dialler, &made->listener, number, from);
	init_side(&made->listener, &made->dialler, number + 1, to);
	made->provider = common_provider(from, to, true);
	made->listener_ended = !hosts[to].node;
	hosts[to].sides += meets_defect(made);
	failover_apply_outages(made);
	for (unsigned host = 0; host < config.hosts; host++)
		if (clock_now() <= hosts[host].faults_until)
			connections_mark(host, MAX_HOSTS, hosts[host].faults, false);
	return &made->dialler;
}

void side_connect(struct node *node)
{
	static const struct operation_kind kind = {.name = "connect",
						   .explains_refusal = explains_refused_connect,
						   .check_end = check_connected};
	if (connection_count >= MAX_DIALS)
		return;
	unsigned to = (unsigned)rng_below(config.hosts);
	if (to == node_host(node))
		to = (unsigned)rng_below(config.hosts);
	char address[ADDRESS_TEXT_SIZE];
	union ip ip = host_address(to, (uint16_t)(FIRST_PORT + connection_count));
	ip_format(&ip, address);

	fabrt_peer_t peer;
	struct operation *op = operation_new(sizeof *op, &kind, node, NULL);
	if (!operation_submitted(op, fabrt_connect(node->rt, address, &peer, &op->options)))
		return;
	struct side *side = add_connection(node_host(node), to);
	side->node = node;
	side->peer = peer;
	side->connect = op;
	op->side = side;
	TRACE("host %u: peer %u dials host %u", side->host, side->number, to);
	CHECK(fabrt_peer_attach(node->rt, peer, side) == 0, "a new peer takes no peer_data");
}

/* Adds a connection that is up only at the listener. Its dialler has gone on to another
 * provider. */
static struct side *add_half_open(const struct connection *real)
{
	struct side *dialler = add_connection(real->dialler.host, real->listener.host);
	dialler->is_down = dialler->has_left = true;
	dialler->connection->faults |= FAULT_LOSS;
	tally("events", "up on one side alone");
	return dialler->remote;
}

struct side *side_accepted(struct node *node, fabrt_peer_t peer)
{
	char address[ADDRESS_TEXT_SIZE];
	CHECK(fabrt_peer_address(node->rt, peer, address, sizeof address) == 0,
	      "a peer that has come up has no address");
	unsigned long index =
		strtoul(strrchr(address, ':') + 1, NULL, 10) % PORTS_PER_HOST - FIRST_PORT;
	CHECK(index < connection_count && connections[index]->listener.host == node_host(node),
	      "host %u accepts %s, which has not dialled it", node_host(node), address);
	struct side *side = endpoint_coming_up()->defect ? add_half_open(connections[index])
							 : &connections[index]->listener;
	CHECK(!side->node, "host %u accepts %s twice", node_host(node), address);
	side->node = node;
	side->peer = peer;
	CHECK(fabrt_peer_attach(node->rt, peer, side) == 0, "a new peer takes no peer_data");
	return side;
}

void side_disconnect(struct side *side)
{
	int rc = fabrt_disconnect(side->node->rt, side->peer);
	TRACE("host %u disconnects peer %u: %s", side->host, side->number, status_name(rc));
	tally("disconnect", status_name(rc));
	side_note_result(side, rc);
	side->has_left |= rc == 0;
}

void side_watch(struct side *side)
{
	uint32_t timeout_ms =
		rng_percent(80) ? (uint32_t)rng_between(80, 500) * config.time_scale : 0;
	int rc = fabrt_peer_watch(side->node->rt, side->peer, timeout_ms);
	TRACE("host %u watches peer %u for %u ms: %s", side->host, side->number, timeout_ms,
	      status_name(rc));
	side_note_result(side, rc);
	side->watch_ms = timeout_ms;
	failover_note_watch(side);
}

static void on_resume(struct timer *event)
{
	struct side *side = container_of(event, struct side, resume);
	struct node *node = side->node;
	if (node_has_ended(node))
		return;
	if (process_is_stalled(&node->process)) {
		schedule_timer(event, node->process.stalled_until, on_resume);
		return;
	}
	running = &node->process;
	int rc = fabrt_peer_resume(node->rt, side->peer);
	TRACE("host %u resumes peer %u: %s", side->host, side->number, status_name(rc));
	side_note_result(side, rc);
}

void side_pause(struct side *side)
{
	int rc = fabrt_peer_pause(side->node->rt, side->peer);
	TRACE("host %u pauses peer %u: %s", side->host, side->number, status_name(rc));
	tally("pause", status_name(rc));
	side_note_result(side, rc);
	uint64_t max = 600 * MILLISECOND * config.time_scale;
	uint64_t duration = rng_percent(15) ? rng_between(1, max) : rng_scaled(max);
	if (rc == 0)
		schedule_timer(&side->resume, clock_now() + duration, on_resume);
}
