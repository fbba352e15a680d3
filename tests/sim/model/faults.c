#include "model/faults.h"

#include "core/dice.h"
#include "core/report.h"
#include "core/tally.h"
#include "model/failover.h"
#include "system/outages.h"
#include "system/sockets.h"

/* Several in a row are still far below any timeout. */
#define HARMLESS_STALL (5 * MILLISECOND)
/* A listener that has run out of fds rests for a while. */
#define SHORTAGE_LINGERS (60 * MILLISECOND)

static uint64_t over_at;

void faults_reset(void)
{
	over_at = 0;
}

uint64_t faults_over_at(void)
{
	return over_at;
}

static uint64_t lasting(uint64_t duration)
{
	over_at = max_u64(over_at, clock_now() + duration);
	return clock_now() + duration;
}

static void trouble_host(const struct node *node, enum trouble trouble, uint64_t until)
{
	struct host *host = node->host;
	host->trouble |= trouble;
	host->troubled_until = max_u64(host->troubled_until, until);
	connections_trouble(node_host(node), MAX_HOSTS, trouble, false);
}

/* ---- Links ---- */

static unsigned pick_neighbour(const struct node *node)
{
	const struct side *side = side_pick(node);
	return side ? side->twin->host : node_host(node);
}

static void sever(unsigned host, unsigned other_host, unsigned percent_told)
{
	TRACE("the links between hosts %u and %u are lost", host, other_host);
	struct sector where = {{host, ANY}, {other_host, ANY}};
	links_sever(where);
	links_tell_broken(where, percent_told, percent_told);
	connections_trouble(host, other_host, TROUBLE_LOSS, true);
}

static void break_links(struct node *node)
{
	sever(node_host(node), pick_neighbour(node), 80);
}

static void silence_links(struct node *node)
{
	sever(node_host(node), pick_neighbour(node), 0);
}

static void cut_off(unsigned host, unsigned other_host)
{
	sever(host, other_host, 0);
	sockets_cut(host, other_host, 0);
}

static void partition(struct node *node)
{
	cut_off(node_host(node), pick_neighbour(node));
}

/* ---- Processes ---- */

static void stall_until(struct node *node, uint64_t until)
{
	node->process.stalled_until = max_u64(node->process.stalled_until, until);
}

static void stall_briefly(struct node *node)
{
	stall_until(node, lasting(dice_between(1, HARMLESS_STALL)));
}

static void stall(struct node *node)
{
	stall_until(node, lasting(dice_between(50, 700) * MILLISECOND));
	trouble_host(node, TROUBLE_LOSS, node->process.stalled_until);
}

static void run_short(struct node *node)
{
	node->process.short_until = lasting(dice_scaled(300 * MILLISECOND) + plan.latency);
	node->process.shortage_chance = (unsigned)dice_between(1, dice_percent(70) ? 20 : 100);
	trouble_host(node, TROUBLE_SHORTAGE, node->process.short_until + SHORTAGE_LINGERS);
}

static void on_restart(struct timer *event)
{
	node_start((unsigned)(container_of(event, struct host, restart) - hosts));
}

static void restart_soon(struct host *host)
{
	agenda_alarm(&host->restart, lasting(dice_scaled(10 * MILLISECOND)), on_restart);
}

static void kill_process(struct node *node)
{
	node_kill(node);
	restart_soon(node->host);
}

/* Nobody hears of it. */
static void pull_plug(struct node *node)
{
	for (unsigned other = 0; other < plan.hosts; other++)
		cut_off(node_host(node), other);
	kill_process(node);
}

void faults_restart(struct node *node)
{
	tally("actions", "close in mid-flight");
	node_close(node);
	restart_soon(node->host);
}

void faults_strike(struct node *node)
{
	static const struct {
		const char *name;
		void (*strike)(struct node *node);
	} faults[] = {
		{"broken link", break_links}, {"silent link", silence_links},
		{"partition", partition},     {"short stall", stall_briefly},
		{"long stall", stall},	      {"shortage", run_short},
		{"shortage", run_short},      {"kill", kill_process},
		{"power loss", pull_plug},
	};
	if (dice_percent(plan.failover_chance)) {
		over_at = max_u64(over_at, failover_strike(node));
		return;
	}
	size_t pick = dice_below(COUNT_OF(faults));
	TRACE("FAULT on host %u: %s", node_host(node), faults[pick].name);
	tally("faults", faults[pick].name);
	faults[pick].strike(node);
}
