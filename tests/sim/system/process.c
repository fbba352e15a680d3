#include "system/process.h"

#include <arpa/inet.h>

#include "core/dice.h"
#include "core/plan.h"
#include "core/report.h"
#include "core/tally.h"
#include "system/descriptor.h"
#include "system/heap.h"

enum {
	FIRST_ADDRESS = 10 << 24 | 1
};

struct process *running;

void process_start(struct process *process, unsigned host, void (*turn)(struct process *process))
{
	*process = (struct process){.host = host, .turn = turn};
	list_init(&process->blocks);
	list_init(&process->descriptors);
}

bool process_is_stalled(const struct process *process)
{
	return clock_now() < process->stalled_until;
}

static void on_wake_up(struct timer *event)
{
	struct process *process = container_of(event, struct process, wake_up);
	if (process->ended)
		return;
	if (process_is_stalled(process))
		schedule_work(event, process->stalled_until, on_wake_up);
	else
		process->turn(process);
}

void process_wake(struct process *process)
{
	if (!timer_running(&process->wake_up))
		schedule_work(&process->wake_up, clock_now() + 1 + rng_scaled(config.turn_delay),
			      on_wake_up);
}

void process_exit(struct process *process)
{
	CHECK(list_empty(&process->descriptors), "host %u has leaked an fd", process->host);
	CHECK(list_empty(&process->blocks), "host %u has leaked memory", process->host);
	process_kill(process);
}

void process_kill(struct process *process)
{
	process->ended = true;
	schedule_timer(&process->timer, NEVER, NULL);
	descriptors_reclaim(process);
	heap_reclaim(process);
}

bool process_is_denied(const char *what)
{
	if (clock_now() >= running->short_until || !rng_percent(running->shortage_chance))
		return false;
	TRACE("host %u is denied: %s", running->host, what);
	tally("denied", what);
	return true;
}

union ip host_address(unsigned host, uint16_t port)
{
	union ip address = {0};
	address.v4.sin_family = AF_INET;
	address.v4.sin_addr.s_addr = htonl(FIRST_ADDRESS + host);
	ip_set_port(&address, port);
	return address;
}

unsigned host_at(const union ip *address)
{
	unsigned host = ntohl(address->v4.sin_addr.s_addr) - FIRST_ADDRESS;
	CHECK(host < config.hosts, "the library names a host that it was never told of");
	return host;
}
