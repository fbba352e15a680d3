#include "probe.h"

#include "../clock.h"

#include <fabrt/fabrt.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>

/* A process has one probe, which the signal handler must reach. */
static fabrt_t *rt;
static fabrt_peer_t peer;

static void fail(struct probe *probe, int status, const char *error)
{
	probe->status = status;
	snprintf(probe->error, sizeof probe->error, "%s", error);
	probe->is_over = true;
	fabrt_stop(rt);
}

static bool accepted(struct probe *probe, int rc)
{
	if (rc < 0)
		fail(probe, rc, fabrt_error());
	return rc >= 0;
}

/* Closing the runtime cancels whatever is outstanding, which is no failure. */
static bool goes_on(struct probe *probe, const fabrt_result_t *result)
{
	if (!probe->is_over && result->status < 0)
		fail(probe, result->status, result->detail);
	return !probe->is_over;
}

static void on_answer(void *arg, const fabrt_result_t *result);

static void ping(void *arg, const fabrt_result_t *before)
{
	struct probe *probe = arg;
	fabrt_op_t op = {.done = on_answer, .arg = probe, .timeout_ms = probe->timeout_ms};

	if (!goes_on(probe, before))
		return;
	probe->since_ns = now_ns();
	accepted(probe, fabrt_ping(rt, peer, &op));
}

static void count_answer(struct probe *probe, uint64_t ns)
{
	if (probe->round_trips.samples == 0 || ns < probe->least_ns)
		probe->least_ns = ns;
	if (ns > probe->most_ns)
		probe->most_ns = ns;
	latency_add(&probe->round_trips, ns);
	if (probe->answered)
		probe->answered(probe, ns);
}

static void on_answer(void *arg, const fabrt_result_t *result)
{
	struct probe *probe = arg;

	if (!goes_on(probe, result))
		return;
	count_answer(probe, now_ns() - probe->since_ns);
	if (probe->round_trips.samples == probe->count)
		fabrt_stop(rt);
	else if (probe->interval_us == 0)
		ping(probe, result);
	else
		accepted(probe, fabrt_after(rt, probe->interval_us,
					    &(fabrt_op_t){.done = ping, .arg = probe}));
}

static void keep_connection(void *arg, const fabrt_connection_t *connection)
{
	struct probe *probe = arg;

	snprintf(probe->provider, sizeof probe->provider, "%s", connection->provider);
	snprintf(probe->endpoint, sizeof probe->endpoint, "%s", connection->endpoint);
	probe->rails_here = connection->rail_count;
	probe->rails_there = connection->far_rail_count;
}

static void on_connected(void *arg, const fabrt_result_t *result)
{
	struct probe *probe = arg;

	if (!goes_on(probe, result) ||
	    !accepted(probe, fabrt_peer_describe(rt, peer, keep_connection, probe)))
		return;
	probe->connect_ns = now_ns() - probe->since_ns;
	probe->stage = STAGE_PINGING;
	if (probe->connected)
		probe->connected(probe);
	ping(probe, result);
}

static void stop(int signal_number)
{
	(void)signal_number;
	fabrt_stop(rt);
}

static void on_stop_signals(void (*handler)(int))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static void connect_and_ping(struct probe *probe)
{
	fabrt_op_t op = {.done = on_connected, .arg = probe, .timeout_ms = probe->timeout_ms};

	probe->stage = STAGE_ADDRESSING;
	probe->since_ns = now_ns();
	if (!accepted(probe, fabrt_connect(rt, probe->address, &peer, &op)))
		return;
	probe->stage = STAGE_CONNECTING;
	if (accepted(probe, fabrt_run(rt)) && !probe->is_over && probe->round_trips.samples == 0)
		fail(probe, -EINTR, "interrupted before any answer");
}

void probe_run(struct probe *probe)
{
	if (!accepted(probe, fabrt_open(&rt, probe->settings)))
		return;
	on_stop_signals(stop);
	connect_and_ping(probe);
	on_stop_signals(SIG_IGN); /* fabrt_stop must not meet a closed runtime */
	probe->is_over = true;
	fabrt_close(rt);
}
