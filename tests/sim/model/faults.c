#include "model/faults.h"

#include "core/report.h"
#include "core/rng.h"
#include "model/failover.h"
#include "system/outages.h"
#include "system/sockets.h"

/* Several such stalls in a row are still far below any timeout. */
#define HARMLESS_STALL (5 * MILLISECOND)
/* A listener that has run out of fds stops accepting for less than this. */
#define ACCEPT_PAUSE (60 * MILLISECOND)

static uint64_t over_at;

void faults_reset(void)
{
	over_at = 0;
}

uint64_t faults_over_at(void)
{
	return over_at;
}

static uint64_t fault_end(uint64_t duration)
{
	over_at = max_u64(over_at, clock_now() + duration);
	return clock_now() + duration;
}

static void mark_host(const struct node *node, enum fault faults, uint64_t until)
{
	struct host *host = node->host;
	host->faults |= faults;
	host->faults_until = max_u64(host->faults_until, until);
	connections_mark(node_host(node), MAX_HOSTS, faults, false);
}

/* ---- Links ---- */

static unsigned pick_remote_host(const struct node *node)
{
	const struct side *side = side_pick(node);
	return side ? side->remote->host : node_host(node);
}

static void cut_links(unsigned host, unsigned other_host, unsigned percent_told)
{
	TRACE("the links between hosts %u and %u are lost", host, other_host);
	struct link_filter where = {{host, ANY}, {other_host, ANY}, .has_local_rail = true};
	links_cut(where);
	links_report_broken(where, percent_told, percent_told);
	connections_mark(host, other_host, FAULT_LOSS, true);
}

static void break_links(struct node *node)
{
	cut_links(node_host(node), pick_remote_host(node), 80);
}

static void silence_links(struct node *node)
{
	cut_links(node_host(node), pick_remote_host(node), 0);
}

static void disconnect_hosts(unsigned host, unsigned other_host)
{
	cut_links(host, other_host, 0);
	sockets_cut(host, other_host, 0);
}

static void partition(struct node *node)
{
	disconnect_hosts(node_host(node), pick_remote_host(node));
}

/* ---- Processes ---- */

static void stall_until(struct node *node, uint64_t until)
{
	node->process.stalled_until = max_u64(node->process.stalled_until, until);
}

static void stall_briefly(struct node *node)
{
	stall_until(node, fault_end(rng_between(1, HARMLESS_STALL)));
}

static void stall(struct node *node)
{
	stall_until(node, fault_end(rng_between(50, 700) * MILLISECOND));
	mark_host(node, FAULT_LOSS, node->process.stalled_until);
}

static void start_shortage(struct node *node)
{
	node->process.short_until = fault_end(rng_scaled(300 * MILLISECOND) + config.latency);
	node->process.shortage_chance = (unsigned)rng_between(1, rng_percent(70) ? 20 : 100);
	mark_host(node, FAULT_SHORTAGE, node->process.short_until + ACCEPT_PAUSE);
}

static void on_restart(struct timer *event)
{
	node_start((unsigned)(container_of(event, struct host, restart) - hosts));
}

static void restart_soon(struct host *host)
{
	schedule_timer(&host->restart, fault_end(rng_scaled(10 * MILLISECOND)), on_restart);
}

static void kill_process(struct node *node)
{
	node_kill(node);
	restart_soon(node->host);
}

/* No other host gets a reset. */
static void lose_power(struct node *node)
{
	for (unsigned other = 0; other < config.hosts; other++)
		disconnect_hosts(node_host(node), other);
	kill_process(node);
}

void faults_restart(struct node *node)
{
	tally("actions", "close in mid-flight");
	node_close(node);
	restart_soon(node->host);
}

void faults_inject(struct node *node)
{
	static const struct {
		const char *name;
		void (*inject)(struct node *node);
	} faults[] = {
		{"broken link", break_links}, {"silent link", silence_links},
		{"partition", partition},     {"short stall", stall_briefly},
		{"long stall", stall},	      {"shortage", start_shortage},
		{"shortage", start_shortage}, {"kill", kill_process},
		{"power loss", lose_power},
	};
	if (rng_percent(config.failover_chance)) {
		over_at = max_u64(over_at, failover_inject(node));
		return;
	}
	size_t pick = rng_below(COUNT_OF(faults));
	TRACE("FAULT on host %u: %s", node_host(node), faults[pick].name);
	tally("faults", faults[pick].name);
	faults[pick].inject(node);
}
