#include "run.h"

#include "core/arena.h"
#include "core/report.h"
#include "core/rng.h"
#include "model/actions.h"
#include "model/faults.h"
#include "model/messages.h"
#include "model/order.h"
#include "model/progress.h"
#include "model/region.h"
#include "system/bandwidth.h"
#include "system/device.h"
#include "system/mr.h"
#include "system/outages.h"
#include "system/posts.h"
#include "system/sockets.h"

/* Covers a peer's timeout, the time for the remote side to notice, and as much again. */
#define TIME_TO_SETTLE (2 * SECOND * config.time_scale)

enum {
	MAX_EVENTS = 1000000
};

static struct timer next_burst;
static unsigned faults_left, events;
static uint64_t recovery_until; /* no fault starts before this, so that links can recover */

static void reset(uint64_t seed)
{
	rng_seed(seed);
	arena_reset();
	scheduler_reset();
	config_choose();
	hardware_choose();
	descriptors_reset();
	sockets_reset();
	nics_reset();
	mrs_reset();
	device_reset();
	endpoints_reset();
	outages_reset();
	posts_reset();
	bandwidth_reset();
	hosts_reset();
	connections_reset();
	operations_reset();
	order_reset();
	actions_reset();
	faults_reset();
	next_burst = (struct timer){0};
	faults_left = config.faults;
	events = 0;
	recovery_until = 0;
}

/* Runs the next event. Returns false if there is none. */
static bool advance(void)
{
	CHECK(++events < MAX_EVENTS, "the run does not end");
	if (!scheduler_run_next())
		return false;
	if (!scheduler_is_idle())
		return true;
	posts_check_doorbells();
	const char *overdue = progress_overdue(TOLERATE_FAULTS);
	CHECK(!overdue, "the scheduler is idle, but %s", overdue);
	return true;
}

/* Makes the host's process the running one. Returns NULL if the host has no runtime, or is
 * stalled. */
static struct node *enter_host(unsigned host)
{
	struct node *node = hosts[host].node;
	if (!node || process_is_stalled(&node->process))
		return NULL;
	running = &node->process;
	return node;
}

/* ---- Taking actions ---- */

/* Faults are spread over the run. Each comes just after a burst, when the most work is in
 * flight. */
static bool maybe_inject(unsigned burst)
{
	struct node *node = hosts[rng_below(config.hosts)].node;
	unsigned actions_left = config.actions - actions_taken();
	if (!node || clock_now() < recovery_until ||
	    rng_below(actions_left + 1) >= (uint64_t)2 * faults_left * burst)
		return false;
	faults_left--;
	faults_inject(node);
	return true;
}

static uint64_t choose_pause(void)
{
	if (clock_now() < recovery_until && rng_percent(50))
		return rng_between(1, 120) * MILLISECOND;
	if (rng_percent(2))
		return rng_scaled(300 * MILLISECOND);
	return rng_between(0, rng_percent(70) ? config.latency : 12 * config.latency);
}

static void on_burst(struct timer *event)
{
	unsigned burst = 1 + (unsigned)rng_scaled(config.max_burst - 1);
	struct node *node = enter_host((unsigned)rng_below(config.hosts));
	struct side *side = node ? side_pick(node) : NULL;
	for (unsigned i = 0; node && i < burst && actions_take(node, side); i++)
		tally("actions", "from outside");
	if (node && rng_below(150) == 0)
		faults_restart(node);
	if (maybe_inject(burst) && rng_percent(config.recovery_chance))
		recovery_until =
			max_u64(faults_over_at(), clock_now()) + rng_between(1, 200) * MILLISECOND;
	if (!actions_are_over())
		schedule_timer(event, clock_now() + choose_pause(), on_burst);
}

static void act(void)
{
	for (unsigned host = 0; host < config.hosts; host++)
		node_start(host);
	schedule_timer(&next_burst, clock_now(), on_burst);
	while (timer_running(&next_burst))
		advance();
}

/* ---- Ending ---- */

static void on_time_passed(struct timer *event)
{
	(void)event;
}

static void wait_out_faults(void)
{
	schedule_timer(&next_burst, max_u64(faults_over_at(), clock_now()) + 1, on_time_passed);
	while (timer_running(&next_burst))
		advance();
}

/* Data that crosses a slow link, slow callbacks and pauses all take time without being stuck. */
static uint64_t busy_until(void)
{
	uint64_t until = connections_any_paused() ? clock_now() : bandwidth_busy_until();
	for (unsigned host = 0; host < config.hosts; host++)
		until = max_u64(until, hosts[host].node->process.stalled_until);
	return until;
}

static void settle(void)
{
	uint64_t start = clock_now();
	const char *overdue;
	while ((overdue = progress_overdue(TOLERATE_NOTHING))) {
		start = max_u64(start, busy_until());
		CHECK(clock_now() < start + TIME_TO_SETTLE && advance(),
		      "the faults are over, but %s", overdue);
		/* With probes on many links that refuse posts, the scheduler may never be idle. */
		uint64_t enough = clock_now() + TIME_TO_SETTLE / 20;
		while (!scheduler_is_idle() && clock_now() < enough)
			advance();
	}
}

/* Enters a host, which must have a runtime, after any slow callback of it has ended. */
static struct node *await_host(unsigned host)
{
	while (!enter_host(host))
		advance();
	return hosts[host].node;
}

static void answer_held_calls(void)
{
	for (unsigned host = 0; host < config.hosts; host++)
		for (struct node *node = await_host(host); messages_reply_later(node);)
			continue;
}

/* When a peer has no other work, only a watch or a deregister can detect that the peer is lost. */
static void inject_when_idle(void)
{
	faults_inject(hosts[rng_below(config.hosts)].node);
	wait_out_faults();
}

static void deregister_all(void)
{
	for (unsigned host = 0; host < config.hosts; host++)
		regions_deregister_all(await_host(host));
}

/* Only a flush shows that silent operations have ended. */
static void flush_all(void)
{
	for (unsigned i = 0; i < 2 * connection_count; i++) {
		struct side *side = side_numbered(i);
		if (side_is_up(side) && enter_host(side->host))
			flush_start(side);
	}
}

static void close_all(void)
{
	for (unsigned host = 0; host < config.hosts; host++) {
		node_close(hosts[host].node);
		for (uint64_t left = rng_scaled(100); left > 0 && advance(); left--)
			continue;
	}
	while (advance())
		continue;
}

/* Each step settles before the next starts. Otherwise the next step's wake-ups would hide a wake-up
 * that the library has lost. */
static void wind_down(void)
{
	TRACE("the actions are over");
	wait_out_faults();
	answer_held_calls();
	settle();
	if (config.faults && rng_percent(50))
		inject_when_idle();
	if (rng_percent(50))
		deregister_all();
	settle();
	if (rng_percent(70))
		flush_all();
	settle();
	outages_heal();
	settle();
}

uint64_t run_seed(uint64_t seed)
{
	reset(seed);
	act();
	wind_down();
	close_all();
	order_observe();
	arena_audit();
	return rng_next() ^ clock_now() ^ seq_next();
}
