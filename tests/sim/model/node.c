#include "model/node.h"

#include <stdio.h>
#include <string.h>

#include "core/arena.h"
#include "core/report.h"
#include "core/rng.h"
#include "model/actions.h"
#include "model/events.h"
#include "model/messages.h"
#include "model/order.h"
#include "model/region.h"

/* A run with slow callbacks scales its timeouts up, so that this is a fraction of the shortest. */
#define MAX_SLOW_CALLBACK (40 * MILLISECOND)

enum {
	OPTIONS_SIZE = 256
};

struct host hosts[MAX_HOSTS];

static unsigned small_or_default(unsigned percent, size_t max)
{
	return rng_percent(percent) ? 1 + (unsigned)rng_scaled(max - 1) : 0;
}

void hosts_reset(void)
{
	memset(hosts, 0, sizeof hosts);
	unsigned secret = (unsigned)rng_below(2);
	unsigned timeout_ms = rng_percent(50) ? (unsigned)rng_between(100, 400) : 0;
	for (struct host *host = hosts; host < hosts + config.hosts; host++) {
		host->secret = rng_percent(config.mistake_chance) ? 2 : secret;
		host->peer_timeout_ms = timeout_ms ? timeout_ms : (unsigned)rng_between(100, 400);
		host->peer_timeout_ms *= config.time_scale;
		host->queue_ops = small_or_default(30, 16);
		host->queue_bytes = small_or_default(30, 4 * config.max_length);
		host->buffer_bytes = small_or_default(40, 4 * config.max_length);
		host->max_requests = small_or_default(30, 4);
		host->max_peers = small_or_default(10, 6);
	}
}

/* ---- Turning ---- */

static void turn(struct process *process)
{
	struct node *node = container_of(process, struct node, process);
	TRACE("host %u turns", process->host);
	order_observe();
	running = process;
	node->turning = true;
	node->callbacks = 0;
	int callbacks = fabrt_step(node->rt, 0);
	node->turning = false;
	scheduler_set_slice_ended(false);
	CHECK(callbacks == node->callbacks, "fabrt_step returns %d after %d callbacks", callbacks,
	      node->callbacks);
	order_observe();
}

void node_enter_callback(struct node *node, const fabrt_t *rt)
{
	CHECK(node->turning && !node->in_callback,
	      "host %u runs a callback outside a turn, or within another", node_host(node));
	CHECK(rt == node->rt, "a callback names the wrong runtime");
	node->in_callback = true;
	node->callbacks++;
	order_observe();
}

/* Other processes must run during a slow callback. So the callback only ends the time slice, and
 * the process stalls after its turn. That is no fault, and explains no failure. */
static void run_slowly(struct node *node)
{
	if (node->state != NODE_OPEN || process_is_stalled(&node->process))
		return;
	tally("actions", "slow callbacks");
	scheduler_set_slice_ended(true);
	node->process.stalled_until = clock_now() + rng_between(1, MAX_SLOW_CALLBACK);
	process_wake(&node->process);
}

void node_leave_callback(struct node *node, struct side *side)
{
	if (config.slow_chance && rng_percent(config.slow_chance))
		run_slowly(node);
	if (rng_percent(2)) {
		int rc = rng_percent(50) ? fabrt_step(node->rt, 0) : fabrt_close(node->rt);
		CHECK(rc == -EDEADLK, "a callback may turn or close its runtime");
		scheduler_spend(rng_scaled(100 * MICROSECOND));
	}
	while (rng_percent(config.react_chance) && actions_take(node, side))
		tally("actions", "in a callback");
	node->in_callback = false;
}

bool node_explains_refusal(const struct node *node, int status)
{
	CHECK((status == -ESHUTDOWN) == (node->state == NODE_CLOSING),
	      "host %u gets %s, which does not suit the state of its runtime", node_host(node),
	      status_name(status));
	return status == -ESHUTDOWN ||
	       (status == -ENOMEM && clock_now() < node->process.short_until);
}

/* ---- Starting ---- */

static void add_setting(char options[OPTIONS_SIZE], const char *key, unsigned value)
{
	size_t len = strlen(options);
	if (value)
		snprintf(options + len, OPTIONS_SIZE - len, " %s=%u", key, value);
}

static void choose_options(const struct host *host, char options[OPTIONS_SIZE])
{
	const char *rma = hardware.emulates[host - hosts] ? "emulated"
			  : rng_percent(50)		  ? "auto"
							  : "native";
	snprintf(options, OPTIONS_SIZE, "spin_us=0 allow_anyone=1 log=%s rma=%s",
		 tracing ? "debug" : "off", rma);
	add_setting(options, "rails", hardware.rails_setting[host - hosts]);
	add_setting(options, "secret", host->secret);
	add_setting(options, "peer_timeout_ms", host->peer_timeout_ms);
	add_setting(options, "queue_ops", host->queue_ops);
	add_setting(options, "queue_bytes", host->queue_bytes);
	add_setting(options, "buffer_bytes", host->buffer_bytes);
	add_setting(options, "max_requests", host->max_requests);
	add_setting(options, "max_peers", host->max_peers);
}

static int open_runtime(struct node *node)
{
	char options[OPTIONS_SIZE], address[ADDRESS_TEXT_SIZE];
	choose_options(node->host, options);
	TRACE("host %u opens with %s", node_host(node), options);
	union ip at = host_address(node_host(node), 1);
	ip_format(&at, address);
	int rc = fabrt_open(&node->rt, options);
	if (rc == 0)
		rc = fabrt_on_event(node->rt, events_handle, node);
	if (rc == 0)
		rc = fabrt_listen(node->rt, address);
	if (rc >= 0)
		rc = messages_serve(node);
	return rc < 0 ? rc : fabrt_fd(node->rt);
}

static struct node *new_node(unsigned host)
{
	struct node *node = arena_new(sizeof *node);
	process_start(&node->process, host, turn);
	node->host = &hosts[host];
	list_init(&node->ops);
	list_init(&node->held);
	running = &node->process;
	return node;
}

/* Starts a runtime while allocations fail. However far the start gets, it must leak nothing. */
static void start_short_of_memory(unsigned host)
{
	struct node *node = new_node(host);
	node->process.short_until = NEVER;
	node->process.shortage_chance = 20;
	int rc = open_runtime(node);
	CHECK(rc >= 0 || rc == -ENOMEM || rc == -EMFILE, "a start without memory fails with %s",
	      status_name(rc));
	fabrt_close(node->rt);
	process_exit(&node->process);
}

void node_start(unsigned host)
{
	if (config.faults && rng_percent(5))
		start_short_of_memory(host);
	struct node *node = new_node(host);
	CHECK(open_runtime(node) >= 0, "host %u cannot start: %s", host, fabrt_error());
	hosts[host].node = node;
	region_register(node);
}

/* ---- Ending ---- */

static void reclaim_memory(struct node *node)
{
	order_observe();
	list_each (at, &node->ops) {
		struct operation *op = container_of(at, struct operation, in_node);
		if (op->kind->reclaim)
			op->kind->reclaim(op);
	}
	regions_reclaim(node);
}

static void begin_ending(struct node *node, enum node_state state)
{
	node->state = state;
	node->host->node = NULL;
	connections_lose_host(node_host(node));
}

void node_close(struct node *node)
{
	TRACE("host %u closes", node_host(node));
	begin_ending(node, NODE_CLOSING);
	running = &node->process;
	node->turning = true;
	CHECK(fabrt_close(node->rt) == 0, "fabrt_close fails: %s", fabrt_error());
	node->turning = false;
	operations_conclude(node, NULL);
	connections_check_closed(node);
	node->state = NODE_CLOSED;
	reclaim_memory(node);
	process_exit(&node->process);
}

void node_kill(struct node *node)
{
	TRACE("host %u is killed", node_host(node));
	begin_ending(node, NODE_KILLED);
	reclaim_memory(node);
	process_kill(&node->process);
}
